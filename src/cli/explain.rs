//! `qpcliff explain`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use serde_json::Value;

use super::counter_args::CounterArgs;
use super::output::print;
use super::site_args::SiteArgs;
use crate::analysis::explanation::Explanation;
use crate::analysis::finding::findings;
use crate::base::{Error, Result, note};
use crate::experiment::Experiment;
use crate::report;
use crate::results::dataset::Dataset;
use crate::results::folder::{self, Lock};
use crate::results::journal;
use crate::results::record::RunRecord;
use crate::results::suite::SuiteRecord;
use crate::sweep::controls::Hosts;
use crate::sweep::study::Study;
use crate::sweep::{Ledger, Measure, Sweep, resume};

/// Runs control experiments on a run's hosts, and names the likely cause of each fall
#[derive(clap::Args)]
#[command(
    after_help = "Controls that the run already holds are not measured again.\n\nExample:\n  qpcliff explain results/mine"
)]
pub struct Args {
    /// A folder that `qpcliff run` wrote
    run: PathBuf,
    /// Prints an array with an object for each series
    #[arg(long)]
    json: bool,
    /// Leaves the plots and the report to `qpcliff plot`
    #[arg(long)]
    no_plots: bool,
    #[command(flatten)]
    site: SiteArgs,
    #[command(flatten)]
    counters: CounterArgs,
}

pub fn studies(run: &Path, experiment: &Experiment, record: &RunRecord) -> Result<Vec<Study>> {
    let hosts =
        Hosts { count: experiment.cluster.hosts.len(), auto_workers: record.first.testbed.auto_workers.unwrap_or(1) };
    Ok(Study::all(&Dataset::of_journal(run)?, &journal::read(&run.join(folder::CONTROLS))?, hosts))
}

/// The hosts for the controls, which must be like the run's own.
fn start_hosts<'a>(args: &Args, experiment: &'a Experiment, record: &RunRecord) -> Result<Box<dyn Measure + 'a>> {
    let measurer = args.site.start(experiment, 0)?;
    match resume::changed_hosts(&record.first.testbed, &measurer.hosts(&experiment.points)) {
        Some(change) => Err(Error::input(format!("cannot explain: {change}"))
            .help("controls need hosts like the run's own; see --hosts")),
        None => Ok(measurer),
    }
}

pub fn run(args: Args) -> Result<ExitCode> {
    if let Some(member) = SuiteRecord::read(&args.run)?.and_then(|suite| suite.members.into_iter().next()) {
        return Err(Error::input(format!("{} holds a suite, whose runs are explained one by one", args.run.display()))
            .help(format!("give one of its folders, such as {}", args.run.join(member.name).display())));
    }
    let mut record =
        RunRecord::read(&args.run).map_err(|error| error.help("give a folder that `qpcliff run` wrote"))?;
    let mut experiment = record.experiment(&args.site.overrides(&[])).map_err(|e| e.at(args.run.display()))?;
    experiment.cluster.counters = args.counters.parse()?;
    if experiment.cluster.turns() > 1 {
        return Err(Error::input(format!("{} has each host under test in turn", args.run.display()))
            .help("run the host that you doubt with --explain and a sound peer"));
    }
    let _lock = Lock::take(&args.run)?;
    let studies = studies(&args.run, &experiment, &record)?;
    if studies.is_empty() {
        return Err(Error::input(format!("{} holds no curve", args.run.display()))
            .help("sweep `connections`, `memory`, `regions` or `window`"));
    }
    let mut ledger = Ledger::open(&args.run, &experiment.app_columns())?;
    let dataset = Dataset::of_journal(&args.run)?;
    let findings = findings(&dataset);
    let stored = || {
        let controls = journal::read(&args.run.join(folder::CONTROLS))?;
        Ok::<_, Error>(Explanation::of_input(controls, &dataset, &dataset.inputs[0].name, &findings))
    };
    let mut all_well = true;
    // The connections are closed only once the results have been printed.
    let mut hosts = None;
    if studies.iter().any(|study| study.missing(&ledger, &experiment.method) > 0) {
        let stored = stored()?;
        let has_verdict = |study: &Study| stored.iter().any(|one| one.series == study.series && one.has_both_ends());
        match start_hosts(&args, &experiment, &record) {
            Ok(measurer) => {
                let mut sweep = Sweep::new(&mut **hosts.insert(measurer), &mut ledger, &experiment.method);
                let outcome = sweep.study(&studies).inspect_err(|error| note!("error: {error}"));
                all_well = outcome.is_ok() && sweep.failures == 0;
            }
            Err(error) if studies.iter().all(|study| study.controls.is_empty() || has_verdict(study)) => {
                note!("warning: only the stored controls count, since no more can be measured: {}", error.summary());
            }
            Err(error) => return Err(error),
        }
    }

    if let Some(time) = hosts.as_ref().and_then(|hosts| hosts.simulated_time()) {
        record.add_simulated_time(Some(time));
        record.write(&args.run)?;
    }

    let mut stored = stored()?;
    let explain = |study: &Study| match stored.iter().position(|one| one.series == study.series) {
        Some(at) => stored.remove(at),
        None if study.controls.is_empty() => {
            Explanation::without_controls(&study.series, "the curve has no fall to explain").beside(&findings)
        }
        None => Explanation::without_controls(&study.series, "no control could be measured").beside(&findings),
    };
    let explanations: Vec<Explanation> = studies.iter().map(explain).collect();
    report::publish(&args.run, !args.no_plots)?;
    print(&match args.json {
        true => format!("{:#}\n", explanations.iter().map(Explanation::to_json).collect::<Value>()),
        false if args.no_plots => report::describe_causes(&explanations),
        false => {
            format!("{}\nreport: {}\n", report::describe_causes(&explanations), args.run.join("report.html").display())
        }
    })?;
    Ok(if all_well { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
