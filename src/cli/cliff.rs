//! `qpcliff cliff`.

use std::path::PathBuf;
use std::process::ExitCode;

use serde_json::Value;

use super::output::print;
use crate::analysis::finding::{Finding, findings};
use crate::base::Result;
use crate::base::note;
use crate::report;
use crate::results::dataset::Dataset;

/// Finds the cliff of each series in runs or CSV files
#[derive(clap::Args)]
#[command(after_help = "Example:\n  qpcliff cliff results/quick-20250101-120000 --json")]
pub struct Args {
    /// Run folders, CSV files with the columns `connections` and `mops`, `published` or `published:SERIES`
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// Prints an array with an object for each series
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let dataset = Dataset::load_all(&args.inputs)?;
    dataset.require_rows()?;
    let findings = findings(&dataset);
    if args.json {
        let failed: usize = dataset.points.iter().map(|point| point.failures.len()).sum();
        if failed > 0 {
            note!("warning: rows that failed or have no `mops` are left out: {failed}");
        }
        print(&format!("{:#}\n", findings.iter().map(Finding::to_json).collect::<Value>()))?;
    } else {
        print(&report::describe(&dataset, &findings))?;
    }
    Ok(if findings.is_empty() { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}
