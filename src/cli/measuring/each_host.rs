//! `under_test = "each"`: every host in turn, with the next as its peer and all at one load, into one folder.

use std::collections::BTreeMap;
use std::process::ExitCode;

use super::{Job, claim};
use crate::base::{Error, Kind, Result, interrupt, note};
use crate::cli::dry_run;
use crate::cli::output::print;
use crate::experiment::Experiment;
use crate::results::folder;
use crate::results::record::{RunPart, RunRecord};
use crate::sweep::{Ledger, Plan, resume};

/// What the turns so far have come to.
#[derive(Default)]
struct Turns {
    /// `None` in a new run, until a pair has been started.
    record: Option<RunRecord>,
    has_begun: bool,
    failures: usize,
    unreachable: BTreeMap<String, String>,
}

impl Job<'_> {
    pub(super) fn run_each_host(&self, experiment: &Experiment) -> Result<ExitCode> {
        if self.args.explain {
            return Err(Error::input("--explain needs one host under test")
                .help("find the bad hosts first, and then run each with --explain and a sound peer"));
        }
        if self.args.dry_run {
            return self.describe_turns(experiment).map(|()| ExitCode::SUCCESS);
        }
        let (_lock, record) = claim(self.out, experiment, self.resumes)?;
        let mut turns = Turns { record, ..Turns::default() };
        let mut outcome = Ok(());
        for (at, host) in experiment.cluster.hosts.iter().enumerate() {
            if let Err(error) = interrupt::check() {
                outcome = Err(error);
                break;
            }
            note!("{} is under test, {} of {}:", host.name, at + 1, experiment.cluster.hosts.len());
            if let Err(error) = self.take_turn(experiment, at, &mut turns) {
                note!("error: {}: {error}", host.name);
                outcome = Err(Error::failed(format!("the turn of {} did not end", host.name)));
            }
        }
        let Some(mut record) = turns.record.filter(|_| turns.has_begun) else {
            return Err(Error::input("no pair of hosts could be measured").help("see the errors above"));
        };
        record.unreachable = turns.unreachable;
        self.end(&mut record, self.out, &outcome, turns.failures)?;
        self.finish(outcome.is_ok() && turns.failures == 0 && record.unreachable.is_empty())
    }

    /// Measures a host with the next one that can be started.
    fn take_turn(&self, experiment: &Experiment, host: usize, turns: &mut Turns) -> Result<()> {
        let hosts = &experiment.cluster.hosts;
        for peer in (1..hosts.len()).map(|step| (host + step) % hosts.len()) {
            if [host, peer].iter().any(|&at| turns.unreachable.contains_key(&hosts[at].name)) {
                continue;
            }
            let pair = experiment.on(experiment.cluster.pair(host, peer));
            let mut measurer = match self.args.site.start(&pair, self.args.retries) {
                Ok(measurer) => measurer,
                Err(error) if self.finds_unreachable(experiment, [host, peer], turns)? => {
                    note!("warning: {}", error.summary());
                    continue;
                }
                Err(error) => return Err(error),
            };
            let testbed = measurer.hosts(&pair.points);
            let earlier = turns.record.as_ref();
            if let Some(change) = earlier.and_then(|earlier| resume::changed_namesake(earlier, &testbed)) {
                return Err(resume::refuse(change));
            }
            let (choices, plan) = self.plan(&pair, &mut *measurer, earlier)?;
            let record = match turns.record.take() {
                Some(mut record) if turns.has_begun => {
                    record.add_hosts(testbed);
                    record
                }
                Some(earlier) => earlier.resumed_by(RunPart::now(testbed)),
                None => RunRecord::new(RunPart::now(testbed)),
            };
            let record = turns.record.insert(record);
            turns.has_begun = true;
            record.experiment = Some(experiment.record());
            record.chosen = Some(choices);
            let (outcome, failures) = self.sweep(&pair, &mut *measurer, plan, record, self.out)?;
            turns.failures += failures;
            return outcome;
        }
        Ok(())
    }

    /// Starts each host of a pair that did not start by itself, to see which is at fault. Says whether either is.
    fn finds_unreachable(&self, experiment: &Experiment, pair: [usize; 2], turns: &mut Turns) -> Result<bool> {
        let known = turns.unreachable.len();
        for at in pair {
            let alone = experiment.on(experiment.cluster.pair(at, at));
            let error = self.args.site.start(&alone, 0).err();
            interrupt::check().map_err(|error| error.kind(Kind::Failed))?;
            turns.unreachable.extend(error.map(|error| (experiment.cluster.hosts[at].name.clone(), error.summary())));
        }
        Ok(turns.unreachable.len() > known)
    }

    fn describe_turns(&self, experiment: &Experiment) -> Result<()> {
        let turns = experiment.cluster.turns();
        let pair = |at: usize| experiment.cluster.pair(at, (at + 1) % turns);
        let one_turn = dry_run::describe(&experiment.on(pair(0)), &Plan::of(&experiment.points), None, false);
        print(&format!("Each of {turns} hosts is under test in turn. One turn has:\n{one_turn}"))?;
        if !(self.resumes && folder::holds_a_run(self.out)) {
            return Ok(());
        }
        let (_lock, earlier) = claim(self.out, experiment, true)?;
        let plan = Plan::of(&experiment.points_with(&earlier.unwrap_or_default().choices(), true));
        let mut left = 0;
        for cluster in (0..turns).map(pair) {
            let ledger = Ledger::of_copy(self.out, &experiment.app_columns(), Some(&cluster.site.label))?;
            left += ledger.lacks(&plan, experiment.method.repeats).0;
        }
        print(&format!("left: {left} samples over all turns\n"))
    }
}
