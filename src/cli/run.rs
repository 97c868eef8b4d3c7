//! `qpcliff run`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use super::output::print;
use super::site_args::SiteArgs;
use crate::base::text::slug;
use crate::base::{Error, Kind, Result, interrupt, note};
use crate::experiment::{Choices, Experiment, builtin};
use crate::report;
use crate::results::folder::{self, Lock};
use crate::results::record::{RunPart, RunRecord};
use crate::results::suite::SuiteRecord;
use crate::sweep::{Ledger, Plan, Sweep, resume};
use crate::workload::{Point, QueueTuning};

/// Measures an experiment, prints its cliffs and draws them
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  qpcliff run quick\n  qpcliff run connections --hosts node0,node1 --set size=64,4K"
)]
pub struct Args {
    /// An experiment file, a name from `qpcliff list`, or `guidelines` for that whole suite
    experiment: String,
    /// The run folder [default: results/NAME-TIMESTAMP]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Overrides a key of the experiment; commas make a list
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
    #[command(flatten)]
    site: SiteArgs,
    /// Measures only what the folder in --out lacks
    #[arg(long, requires = "out")]
    resume: bool,
    /// Starts lost agents again, up to N times
    #[arg(long, value_name = "N", default_value_t = 0)]
    retries: u32,
    /// Then runs the controls of `qpcliff explain`, while the hosts are still there
    #[arg(long)]
    explain: bool,
    /// Runs the points that fit the hosts, instead of refusing the experiment
    #[arg(long)]
    skip_infeasible: bool,
    /// Leaves the plots and the report to `qpcliff plot`
    #[arg(long)]
    no_plots: bool,
    /// Shows the points, the time and the memory, and starts nothing
    #[arg(long)]
    dry_run: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    if args.experiment == builtin::SUITE && !Path::new(builtin::SUITE).is_file() {
        return run_suite(&args);
    }
    let experiment = Experiment::load(&args.experiment, &args.site.overrides(&args.set))?;
    if args.dry_run {
        return describe(&experiment).map(|()| ExitCode::SUCCESS);
    }
    let out = args.out.clone().unwrap_or_else(|| default_folder(&experiment.name));
    let all_well = measure(&args, experiment, &out, &out)?;
    finish(&args, &out, all_well)
}

fn describe(experiment: &Experiment) -> Result<()> {
    print(&super::dry_run::describe(experiment, &Plan::of(&experiment.points)))
}

fn finish(args: &Args, out: &Path, all_well: bool) -> Result<ExitCode> {
    print(&report::publish(out, !args.no_plots).map_err(|error| error.kind(Kind::Failed))?)?;
    Ok(if all_well { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Each guideline is a run in a folder of its own. One that cannot be measured does not stop the others.
fn run_suite(args: &Args) -> Result<ExitCode> {
    let experiments = Experiment::load_suite(&builtin::GUIDELINES, args.site.overrides(&args.set))?;
    if args.dry_run {
        return experiments.iter().try_for_each(|(_, experiment)| describe(experiment)).map(|()| ExitCode::SUCCESS);
    }
    let out = args.out.clone().unwrap_or_else(|| default_folder(builtin::SUITE));
    let _lock = Lock::take(&out)?;
    if folder::holds_a_run(&out) && !(args.resume && out.join(folder::SUITE).exists()) {
        return Err(taken(&out));
    }
    for (name, experiment) in experiments.iter().filter(|(name, _)| folder::holds_a_run(&out.join(name))) {
        resume::check_experiment(&RunRecord::read(&out.join(name))?, experiment).map_err(|error| error.at(name))?;
    }
    let suite = SuiteRecord::new(builtin::SUITE, &experiments);
    suite.write(&out)?;
    let mut all_well = true;
    for (at, (name, experiment)) in experiments.into_iter().enumerate().take_while(|_| interrupt::check().is_ok()) {
        note!("{name}, {} of {}:", at + 1, suite.members.len());
        let measured = measure(args, experiment, &out.join(name), &out);
        let published =
            measured.and_then(|all_well| report::publish(&out.join(name), !args.no_plots).map(|_| all_well));
        all_well &= published.inspect_err(|error| note!("error: {name}: {error}")).unwrap_or(false);
    }
    finish(args, &out, all_well && interrupt::check().is_ok())
}

/// Measures an experiment into a folder, and says whether all went well. `to_resume` is the folder that --resume takes.
fn measure(args: &Args, mut experiment: Experiment, out: &Path, to_resume: &Path) -> Result<bool> {
    if let Some(Ok(record)) = args.resume.then(|| RunRecord::read(out)) {
        experiment = resume::as_begun(&record, experiment);
    }
    // An existing run is claimed before any agent starts. A new folder is made only once the hosts have passed.
    let claim = || claim(out, &experiment, args.resume);
    let claimed = (folder::holds_a_run(out) || out.is_file()).then(claim).transpose()?;
    let mut measurer = args.site.start(&experiment, args.retries)?;
    let hosts = measurer.hosts(&experiment.points);
    let earlier = claimed.as_ref().and_then(|(_, earlier)| earlier.as_ref());
    if let Some(change) = earlier.and_then(|earlier| resume::changed_hosts(&earlier.first.testbed, &hosts)) {
        return Err(resume::refuse(change));
    }
    let mut choices = earlier.map(RunRecord::choices).unwrap_or_default();
    let without_tuning = measurer.without_tuning().filter(|_| experiment.points.iter().any(is_tuned));
    if let Some(device) = &without_tuning {
        note!("warning: the provider of {device} has no thread or parent domains, so `queues` falls back to plain");
        choices.queues = Some(QueueTuning::Plain);
    }
    let plan_with = |choices: &Choices| Plan::of(&experiment.points_with(choices, without_tuning.is_none()));
    let plan = measurer.admit(plan_with(&choices), args.skip_infeasible)?;
    let (_lock, earlier) = claimed.map_or_else(claim, Ok)?;
    let mut record = match earlier {
        Some(earlier) => earlier.resumed_by(RunPart::now(hosts)),
        None => RunRecord::new(RunPart::now(hosts)),
    };
    record.experiment = Some(experiment.record());
    record.chosen = Some(choices);
    record.finished = Some(false);
    record.write(out)?;

    let mut ledger = Ledger::open(out, &experiment.app_columns())?;
    // A model's load is the file's, and a resumed run keeps the load of its samples.
    let may_raise_load = !measurer.is_instant() && !ledger.has_samples();
    let mut sweep = Sweep::new(&mut *measurer, &mut ledger, &experiment.method);
    let raised = if may_raise_load { sweep.choose_load(choices, plan_with) } else { Ok(choices) };
    let mut outcome = raised.and_then(|raised| {
        if raised == choices {
            return sweep.run(&plan);
        }
        sweep.say(format_args!("The default load does not saturate the NIC, so this run uses {raised}."));
        record.chosen = Some(raised);
        record.write(out)?;
        let plan = sweep.admit(plan_with(&raised), args.skip_infeasible)?;
        sweep.run(&plan)
    });
    if args.explain {
        outcome = outcome.and_then(|()| sweep.study(&super::explain::studies(out, &experiment, &record)?));
    }
    let failures = sweep.failures;
    drop(sweep);
    if let Err(error) = &outcome {
        note!(
            "error: {error}\nThe finished rows are in {}; add --resume --out with that folder to go on.",
            to_resume.display()
        );
    } else if failures > 0 {
        note!(
            "error: {failures} samples failed; their rows in {} give the reasons",
            out.join(folder::SAMPLES).display()
        );
    }
    if outcome.is_ok() {
        record.finished = Some(true);
        record.write(out)?;
    }
    Ok(outcome.is_ok() && failures == 0)
}

fn is_tuned(point: &Point) -> bool {
    point.uses_verbs() && point.queues == QueueTuning::Tuned
}

fn default_folder(name: &str) -> PathBuf {
    let stamp = folder::now().replace(['-', ':', 'Z'], "").replace('T', "-");
    let name = Some(slug(name)).filter(|name| !name.is_empty()).unwrap_or_else(|| "run".into());
    let named = |suffix: String| Path::new("results").join(format!("{name}-{stamp}{suffix}"));
    (2..)
        .map(|n| format!("-{n}"))
        .scan(String::new(), |last, next| Some(named(std::mem::replace(last, next))))
        .find(|path| !path.exists())
        .unwrap_or_default()
}

fn taken(out: &Path) -> Error {
    Error::input(format!("{} already holds a run", out.display()))
        .help("add --resume to go on with it, or choose another --out")
}

/// Locks the folder, and returns the record of the run that is to be resumed there.
fn claim(out: &Path, experiment: &Experiment, resume: bool) -> Result<(Lock, Option<RunRecord>)> {
    let lock = Lock::take(out)?;
    if !folder::holds_a_run(out) {
        return Ok((lock, None));
    }
    if !resume {
        return Err(taken(out));
    }
    let earlier = RunRecord::read(out)?;
    resume::check_experiment(&earlier, experiment)?;
    Ok((lock, Some(earlier)))
}
