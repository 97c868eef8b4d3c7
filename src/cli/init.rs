//! `qpcliff init`.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use super::output::print;
use crate::base::text::shell_word;
use crate::base::{Context, Kind, Result};
use crate::experiment::builtin;

/// Writes a commented copy of a built-in experiment, to edit
#[derive(clap::Args)]
#[command(after_help = "Example:\n  qpcliff init connections --out study.toml")]
pub struct Args {
    /// A name from `qpcliff list`
    name: String,
    /// The file to write, or - for standard output [default: NAME.toml]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let content = builtin::commented(&args.name)?;
    let path = args.out.unwrap_or_else(|| format!("{}.toml", args.name.rsplit('/').next().unwrap_or_default()).into());
    if path.as_os_str() == "-" {
        return print(&content).map(|()| ExitCode::SUCCESS);
    }
    let written = std::fs::File::create_new(&path).and_then(|mut file| file.write_all(content.as_bytes()));
    written
        .cannot(format_args!("create {}", path.display()))
        .map_err(|e| e.kind(Kind::Input).help("choose another file with --out"))?;
    let shown = path.display().to_string();
    print(&format!("Wrote {shown}. Edit it, then: qpcliff run {}\n", shell_word(&shown)))?;
    Ok(ExitCode::SUCCESS)
}
