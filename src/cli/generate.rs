//! `qpcliff generate`, for packagers.

use std::path::PathBuf;
use std::process::ExitCode;

use clap_complete::Shell;

use crate::base::{Context, Result};

/// Writes the manual pages and the shell completions
#[derive(clap::Args)]
#[command(after_help = "Example:\n  qpcliff generate ~/.local/share")]
pub struct Args {
    /// The `share` folder of an installation
    share: PathBuf,
}

pub fn run(args: Args, mut command: clap::Command) -> Result<ExitCode> {
    let folder = |name: &str| {
        let path = args.share.join(name);
        std::fs::create_dir_all(&path).cannot(format_args!("create {}", path.display())).map(|()| path)
    };
    clap_mangen::generate_to(command.clone(), folder("man/man1")?).cannot("write the manual pages")?;
    let shells = [
        (Shell::Bash, "bash-completion/completions"),
        (Shell::Zsh, "zsh/site-functions"),
        (Shell::Fish, "fish/vendor_completions.d"),
    ];
    for (shell, name) in shells {
        clap_complete::generate_to(shell, &mut command, "qpcliff", folder(name)?).cannot("write the completions")?;
    }
    Ok(ExitCode::SUCCESS)
}
