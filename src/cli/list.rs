//! `qpcliff list`.

use std::process::ExitCode;

use super::output::print;
use crate::base::Result;
use crate::experiment::{Experiment, Overrides, builtin};

/// Lists the built-in experiments
#[derive(clap::Args)]
#[command(after_help = "Example:\n  qpcliff list")]
pub struct Args {}

pub fn run(_args: Args) -> Result<ExitCode> {
    let all = builtin::all();
    let width = all.iter().map(|(name, _)| name.len()).max().unwrap_or(0);
    for (name, content) in all {
        let description = Experiment::parse(&name, content, &Overrides::default())?.description;
        print(&format!("{name:width$}  {description}\n"))?;
    }
    Ok(ExitCode::SUCCESS)
}
