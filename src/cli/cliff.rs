//! `qpcliff cliff`.

use std::path::PathBuf;
use std::process::ExitCode;

use serde_json::Value;

use super::column_args::ColumnArgs;
use super::output::print;
use crate::analysis::capacity::Capacity;
use crate::analysis::finding::{Finding, findings};
use crate::base::Result;
use crate::base::note;
use crate::base::units::parse_duration;
use crate::report;

/// Finds the cliff of each series in runs or CSV files
#[derive(clap::Args)]
#[command(after_help = "Example:\n  qpcliff cliff results/quick-20250101-120000 --json")]
pub struct Args {
    /// Run folders, CSV files with the columns `connections` and `mops`, `published` or `published:SERIES`
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    #[command(flatten)]
    columns: ColumnArgs,
    /// Adds the most connections up to which p99 stays within a time, such as 20us
    #[arg(long, value_name = "TIME")]
    p99: Option<String>,
    /// Prints an array with an object for each series
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let target = args
        .p99
        .as_deref()
        .map(parse_duration)
        .transpose()
        .map_err(|error| error.at("--p99").help("give it a unit, as in 20us"))?;
    let capacity = |finding: &Finding| target.map(|target| Capacity::of(&finding.series, target));
    let dataset = args.columns.load(&args.inputs)?;
    let findings = findings(&dataset);
    if args.json {
        let failed: usize = dataset.points.iter().map(|point| point.failures.len()).sum();
        if failed > 0 {
            note!("warning: rows that failed or have no `mops` are left out: {failed}");
        }
        print(&format!(
            "{:#}\n",
            findings.iter().map(|finding| to_json(finding, capacity(finding))).collect::<Value>()
        ))?;
    } else {
        let sentence = |finding: &Finding| Some(format!("{}: {}\n", finding.name, capacity(finding)?.sentence()));
        let capacities: String = findings.iter().filter_map(sentence).collect();
        let gap = if capacities.is_empty() { "" } else { "\n" };
        print(&format!("{capacities}{gap}{}", report::describe(&dataset, &findings)))?;
    }
    Ok(if findings.is_empty() { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

fn to_json(finding: &Finding, capacity: Option<Capacity>) -> Value {
    let mut object = finding.to_json();
    if let Some(capacity) = capacity {
        object["p99_target_us"] = capacity.target_us.into();
        object["max_connections"] = capacity.max_connections.into();
        object["max_connections_is_lower_bound"] = capacity.is_lower_bound().into();
    }
    object
}
