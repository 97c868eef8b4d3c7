//! `qpcliff compare`.

use std::process::ExitCode;

use serde_json::{Value, json};

use super::figure_args::FigureArgs;
use super::output::print;
use crate::analysis::comparison::CurvePair;
use crate::analysis::finding::findings;
use crate::analysis::ranking::Ranking;
use crate::analysis::regression::{Regression, Tolerance};
use crate::analysis::set_up::SetUps;
use crate::base::error::suggest;
use crate::base::text::normal_name;
use crate::base::{Error, Result, note};
use crate::report::{self, Purpose};
use crate::workload::Keyed;

/// Says which NIC scales best, or whether a run is worse than an earlier one
#[derive(clap::Args)]
#[command(after_help = "Without --out, the files go to comparison/; with --check or --json, none are written.\n\n\
                        Examples:\n  qpcliff compare published\n  qpcliff compare results/cx5 results/cx6 --where size=64\n  \
                        qpcliff compare results/monday results/tuesday --check --tolerance mops=10%")]
pub struct Args {
    /// Exits with 1 if a later input is worse than the first in throughput, knee or p99, or lacks one of its points
    #[arg(long)]
    check: bool,
    /// How much worse each figure may be [default: mops=5%,knee=20%,p99_us=25%]
    #[arg(long, value_name = "FIGURE=SHARE", value_delimiter = ',')]
    tolerance: Vec<String>,
    /// Prints an object with the rankings and the regressions
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    figure: FigureArgs,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let tolerance = tolerance(&args.tolerance).map_err(|error| error.at("--tolerance"))?;
    let purpose = Purpose::Comparison(&tolerance);
    if !args.check && !args.json {
        return args.figure.draw(purpose, "comparison".into());
    }
    let dataset = args.figure.load()?;
    let pairs = CurvePair::all(&dataset);
    if args.check && pairs.is_empty() {
        return Err(Error::input(
            "--check needs an old and a new input that both have rows, and published figures are neither",
        )
        .help("write `qpcliff compare OLD NEW --check`"));
    }
    let regressions = Regression::all(&pairs, &tolerance);
    if let Some(out) = &args.figure.out {
        args.figure.write(&dataset, purpose, out)?;
        note!("The files are in {}.", out.display());
    }
    if args.json {
        let findings = findings(&dataset);
        let rankings = Ranking::all(&findings, &SetUps::of(&dataset));
        let object = json!({
            "answer": report::topics::ranking::answer(&rankings),
            "rankings": rankings.iter().map(Ranking::to_json).collect::<Value>(),
            "regressions": regressions.iter().map(Regression::to_json).collect::<Value>(),
        });
        print(&format!("{object:#}\n"))?;
    } else {
        print(&(report::topics::changes::verdict(&pairs, &regressions).join("\n") + "\n"))?;
    }
    Ok(if args.check && !regressions.is_empty() { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

fn tolerance(terms: &[String]) -> Result<Tolerance> {
    let pair = |term: &String| {
        let (figure, share) =
            term.split_once('=').map_or((normal_name(term), ""), |(figure, share)| (normal_name(figure), share.trim()));
        if !Tolerance::has(&figure) {
            let known = Tolerance::keys().iter().map(|key| key.name);
            return Err(Error::input(format!("`{figure}` is not checked")).help(suggest(&figure, known)));
        }
        // Read as a share, `p99_us=25` would let latency grow 26-fold.
        if !share.ends_with('%') && !share.parse().is_ok_and(|share: f64| share < 1.0) {
            return Err(
                Error::input(format!("`{term}` gives no percentage")).help(format!("write it like {figure}=10%"))
            );
        }
        Ok((figure, share.to_string()))
    };
    Tolerance::from_pairs(&terms.iter().map(pair).collect::<Result<Vec<_>>>()?)
}
