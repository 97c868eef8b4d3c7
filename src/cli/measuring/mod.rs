//! What `run` and `resume` share: measuring an experiment or a suite into a folder, and printing the results.

mod each_host;

use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

use super::counter_args::CounterArgs;
use super::dry_run;
use super::output::print;
use super::site_args::{SiteArgs, model_of};
use crate::base::text::shell_word;
use crate::base::{Error, Kind, Result, interrupt, note};
use crate::experiment::{Choices, Experiment, Overrides, builtin};
use crate::report;
use crate::results::folder::{self, Lock};
use crate::results::record::{RunPart, RunRecord};
use crate::results::suite::SuiteRecord;
use crate::sim::SimulatedAgents;
use crate::sweep::progress::whole_seconds;
use crate::sweep::{Cores, Ledger, Measure, Plan, Sweep, resume};
use crate::workload::{Point, QueueTuning};

#[derive(clap::Args)]
pub struct MeasuringArgs {
    /// Overrides a key of the experiment; commas make a list
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
    #[command(flatten)]
    site: SiteArgs,
    #[command(flatten)]
    counters: CounterArgs,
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

impl MeasuringArgs {
    pub fn overrides(&self) -> Overrides<'_> {
        self.site.overrides(&self.set)
    }

    pub fn warn_of_doubts(&self) {
        self.overrides().doubts().for_each(|doubt| note!("warning: {doubt}"));
    }
}

/// One start of `run` or `resume`.
pub struct Job<'a> {
    pub args: &'a MeasuringArgs,
    /// The folder of the run or of the suite.
    pub out: &'a Path,
    pub resumes: bool,
}

impl Job<'_> {
    pub fn run(&self, mut experiment: Experiment) -> Result<ExitCode> {
        experiment.cluster.counters = self.args.counters.parse()?;
        self.check_gains(&experiment)?;
        if experiment.cluster.turns() > 1 {
            return self.run_each_host(&experiment);
        }
        if self.args.dry_run {
            return self.describe(&experiment, self.out).map(|()| ExitCode::SUCCESS);
        }
        // The hosts close their connections once this is dropped, which is after the results have been printed.
        let (all_well, _hosts) = self.measure(&experiment, self.out, None)?;
        self.finish(all_well)
    }

    /// Each guideline is a run in a folder of its own. One that cannot be measured does not stop the others.
    pub fn run_suite(&self, mut experiments: Vec<(&str, Experiment)>) -> Result<ExitCode> {
        let counters = self.args.counters.parse()?;
        experiments.iter_mut().for_each(|(_, experiment)| experiment.cluster.counters = counters.clone());
        let out = self.out;
        if experiments.iter().any(|(_, experiment)| experiment.cluster.turns() > 1) {
            return Err(Error::input("a suite cannot have each host under test").help("run one of its experiments"));
        }
        let _lock = (!self.args.dry_run).then(|| Lock::take(out)).transpose()?;
        let is_checked = self.resumes || !self.args.dry_run;
        if is_checked && folder::holds_a_run(out) && !(self.resumes && out.join(folder::SUITE).exists()) {
            return Err(taken(out));
        }
        experiments.iter().try_for_each(|(_, experiment)| self.check_gains(experiment))?;
        for (name, experiment) in
            experiments.iter().filter(|(name, _)| is_checked && folder::holds_a_run(&out.join(name)))
        {
            resume::check_experiment(&RunRecord::read(&out.join(name))?, experiment).map_err(|error| error.at(name))?;
        }
        if self.args.dry_run {
            experiments.iter().try_for_each(|(name, experiment)| self.describe(experiment, &out.join(name)))?;
            return Ok(ExitCode::SUCCESS);
        }
        SuiteRecord::new(builtin::SUITE, &experiments).write(out)?;
        let mut all_well = true;
        for (at, (name, experiment)) in experiments.iter().enumerate().take_while(|_| interrupt::check().is_ok()) {
            note!("{name}, {} of {}:", at + 1, experiments.len());
            let first_run = experiments.iter().find_map(|(name, _)| RunRecord::read(&out.join(name)).ok());
            let measured = self.measure(experiment, &out.join(name), first_run.as_ref());
            let published = measured
                .and_then(|(all_well, _)| report::publish(&out.join(name), !self.args.no_plots).map(|_| all_well));
            all_well &= published.inspect_err(|error| note!("error: {name}: {error}")).unwrap_or(false);
        }
        self.finish(all_well && interrupt::check().is_ok())
    }

    /// A gain that `--set` has emptied is no fault of the file.
    fn check_gains(&self, experiment: &Experiment) -> Result<()> {
        for error in experiment.empty_gains() {
            if self.args.dry_run && self.args.set.is_empty() && !self.resumes {
                return Err(error);
            }
            note!("warning: {error}");
        }
        Ok(())
    }

    fn describe(&self, experiment: &Experiment, out: &Path) -> Result<()> {
        let model = match SimulatedAgents::are_wanted(experiment) {
            true => Some(self.args.site.start(experiment, 0)?.hosts(&experiment.points)),
            false => model_of(experiment)?.map(|model| model.hosts(&experiment.points)),
        };
        let explains = self.args.explain;
        let Some((_lock, Some(earlier))) =
            (self.resumes && folder::holds_a_run(out)).then(|| claim(out, experiment, true)).transpose()?
        else {
            return print(&dry_run::describe(experiment, &Plan::of(&experiment.points), None, explains));
        };
        let change = match model {
            Some(model) => resume::changed_hosts(&earlier.first.testbed, &model),
            None => resume::changed_outline(&earlier.first.testbed, None, experiment.cluster.hosts.len()),
        };
        change.map_or(Ok(()), |change| Err(resume::refuse(change)))?;
        let plan = Plan::of(&experiment.points_with(&earlier.choices(), true));
        let lacking = Ledger::of_copy(out, &experiment.app_columns(), None)?.lacks(&plan, experiment.method.repeats);
        print(&dry_run::describe(experiment, &plan, Some(lacking), explains))
    }

    fn finish(&self, all_well: bool) -> Result<ExitCode> {
        print(&report::publish(self.out, !self.args.no_plots).map_err(|error| error.kind(Kind::Failed))?)?;
        Ok(if all_well { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }

    /// Measures an experiment into a folder, and says whether all went well. The hosts still have their connections.
    /// In a suite, they must be like those of its `first_run`.
    fn measure<'e>(
        &self,
        experiment: &'e Experiment,
        out: &Path,
        first_run: Option<&RunRecord>,
    ) -> Result<(bool, Box<dyn Measure + 'e>)> {
        let args = self.args;
        // An existing run is claimed before any agent starts. A new folder is made only once the hosts have passed.
        let claim = || claim(out, experiment, self.resumes);
        let claimed = (folder::holds_a_run(out) || out.is_file()).then(claim).transpose()?;
        let mut measurer = args.site.start(experiment, args.retries)?;
        let hosts = measurer.hosts(&experiment.points);
        let earlier = claimed.as_ref().and_then(|(_, earlier)| earlier.as_ref());
        let in_suite = first_run.and_then(|first| resume::changed_hardware(&first.first.testbed, &hosts));
        if let Some(change) =
            earlier.and_then(|earlier| resume::changed_hosts(&earlier.first.testbed, &hosts)).or(in_suite)
        {
            return Err(resume::refuse(change));
        }
        let (choices, plan) = self.plan(experiment, &mut *measurer, earlier)?;
        let (_lock, earlier) = claimed.map_or_else(claim, Ok)?;
        let mut record = match earlier {
            Some(earlier) => earlier.resumed_by(RunPart::now(hosts)),
            None => RunRecord::new(RunPart::now(hosts)),
        };
        record.experiment = Some(experiment.record());
        record.chosen = Some(choices);
        let (outcome, failures) = self.sweep(experiment, &mut *measurer, plan, &mut record, out)?;
        self.end(&mut record, out, &outcome, failures)?;
        Ok((outcome.is_ok() && failures == 0, measurer))
    }

    /// What the run has chosen before any probe, and the points that follow from that.
    fn plan(
        &self,
        experiment: &Experiment,
        measurer: &mut dyn Measure,
        earlier: Option<&RunRecord>,
    ) -> Result<(Choices, Plan)> {
        let mut choices =
            earlier.map_or_else(|| Choices::of_new_run(measurer.can_relax_ordering()), RunRecord::choices);
        if let Some(device) = measurer.without_tuning().filter(|_| experiment.points.iter().any(is_tuned)) {
            note!("warning: the provider of {device} has no thread or parent domains, so `queues` falls back to plain");
            choices.queues = Some(QueueTuning::Plain);
        }
        let plan = Plan::of(&experiment.points_with(&choices, measurer.without_tuning().is_none()));
        Ok((choices, measurer.admit(plan, self.args.skip_infeasible)?))
    }

    /// Chooses the load if the run has none yet, and measures. Returns how that ended, and the samples that failed.
    fn sweep(
        &self,
        experiment: &Experiment,
        measurer: &mut dyn Measure,
        plan: Plan,
        record: &mut RunRecord,
        out: &Path,
    ) -> Result<(Result<()>, usize)> {
        let args = self.args;
        record.finished = Some(false);
        record.write(out)?;
        let choices = record.choices();
        let can_tune = measurer.without_tuning().is_none();
        let turn = Some(experiment.cluster.site.label.as_str()).filter(|_| !experiment.cluster.taking_turns.is_empty());
        let mut ledger = Ledger::of_turn(out, &experiment.app_columns(), turn)?;
        // A run keeps the load of its samples.
        let has_load = ledger.had_samples || choices != choices.without_load();
        let cores = measurer.cores();
        let mut sweep = Sweep::new(measurer, &mut ledger, &experiment.method);
        sweep.set_work_left(&plan);
        let chosen = if has_load { Ok(choices.clone()) } else { sweep.choose_load(&plan, choices.clone()) };
        let mut outcome = chosen.and_then(|chosen| {
            if chosen == choices {
                return sweep.run(&plan);
            }
            sweep.say(announcement(&chosen, cores));
            let plan = sweep.admit(Plan::of(&experiment.points_with(&chosen, can_tune)), args.skip_infeasible)?;
            record.chosen = Some(chosen);
            record.write(out)?;
            sweep.run(&plan)
        });
        if args.explain {
            outcome = outcome.and_then(|()| sweep.study(&super::explain::studies(out, experiment, record)?));
        }
        let failures = sweep.failures;
        drop(sweep);
        record.add_simulated_time(measurer.simulated_time());
        Ok((outcome, failures))
    }

    /// Says how the run ended, and records it.
    fn end(&self, record: &mut RunRecord, out: &Path, outcome: &Result<()>, failures: usize) -> Result<()> {
        if let Err(error) = outcome {
            note!(
                "error: {error}\nThe finished rows are in {0}; `qpcliff resume {0}` goes on from them.",
                shell_word(&self.out.to_string_lossy())
            );
        } else if failures > 0 {
            note!(
                "error: {failures} samples failed; their rows in {} give the reasons",
                out.join(folder::SAMPLES).display()
            );
        }
        record.finished = Some(outcome.is_ok());
        // After a failure, such as a full disk, the record on file already says that the run has not finished.
        record.write(out).or_else(|error| if outcome.is_ok() { Err(error) } else { Ok(()) })?;
        if let Some(seconds) = record.simulated_seconds {
            note!("On real hosts, this would have taken about {}.", whole_seconds(Duration::from_secs_f64(seconds)));
        }
        Ok(())
    }
}

fn announcement(chosen: &Choices, cores: Option<Cores>) -> String {
    let far = chosen.workers.zip(cores).map_or(0, |(workers, cores)| workers.saturating_sub(cores.near));
    let far = (far > 0)
        .then(|| format!(" The cores beside the NIC are too few, so {far} of the workers run on other NUMA nodes."));
    format!(
        "The NIC does better with another load than the default, so this run uses {}.{}",
        chosen.load_in_words(),
        far.unwrap_or_default()
    )
}

fn is_tuned(point: &Point) -> bool {
    point.uses_verbs() && point.queues == QueueTuning::Tuned
}

fn taken(out: &Path) -> Error {
    Error::input(format!("{} already holds a run", out.display()))
        .help("go on with it by `qpcliff resume` or --resume, or choose another --out")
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
