//! `qpcliff plot`.

use std::path::PathBuf;
use std::process::ExitCode;

use crate::base::Result;
use crate::report::{self, figure::Style};
use crate::results::dataset::Dataset;

/// Draws plots, tables and report.html from the samples alone
#[derive(clap::Args)]
#[command(after_help = "Example:\n  qpcliff plot results/quick-20250101-120000")]
pub struct Args {
    /// Run folders, or CSV files with the columns `connections` and `mops`
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// Where the files go [default: the run folder if that is the only input, else plots]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let dataset = Dataset::load_all(&args.inputs)?;
    dataset.require_rows()?;
    let out = args.out.unwrap_or_else(|| match &args.inputs[..] {
        [folder] if folder.is_dir() => folder.clone(),
        _ => "plots".into(),
    });
    super::print(&report::write(&dataset, &out, Some(&Style::default()))?)?;
    let measured = dataset.points.iter().any(|point| !point.samples.is_empty());
    Ok(if measured { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
