//! `qpcliff resume`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use super::measuring::{Job, MeasuringArgs};
use crate::base::{Error, Result};
use crate::experiment::{Choices, Experiment, ExperimentRecord, Overrides};
use crate::results::folder::{self, RECORD, SUITE};
use crate::results::record::RunRecord;
use crate::results::suite::{SuiteMember, SuiteRecord};

/// Measures what a run or a suite still lacks, with the experiment that its folder records
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  qpcliff resume results/mine\n  qpcliff resume results/mine --set repeats=5 --dry-run"
)]
pub struct Args {
    /// A folder that `qpcliff run` wrote
    folder: PathBuf,
    #[command(flatten)]
    measuring: MeasuringArgs,
}

pub fn run(args: Args) -> Result<ExitCode> {
    args.measuring.warn_of_doubts();
    let job = Job { args: &args.measuring, out: &args.folder, resumes: true };
    let overrides = args.measuring.overrides();
    let Some(suite) = SuiteRecord::read(&args.folder)? else { return job.run(recorded(&args.folder, &overrides)?) };
    let overrides = Overrides { are_shared: true, ..overrides };
    let experiment = |member: &SuiteMember| match (args.folder.join(&member.name), &member.experiment) {
        (run, _) if folder::holds_a_run(&run) => recorded(&run, &overrides),
        (_, Some(record)) => reopened(record.clone(), &Choices::default(), SUITE, &overrides),
        (_, None) => Err(Error::input(format!("{} does not record how to run {}", args.folder.display(), member.name))
            .help("give the suite's own `qpcliff run` command again, with --resume --out")),
    };
    let members = suite.members.iter().map(|member| Ok((member.name.as_str(), experiment(member)?)));
    job.run_suite(members.collect::<Result<_>>()?)
}

fn recorded(run: &Path, overrides: &Overrides) -> Result<Experiment> {
    let help = "give a folder that `qpcliff run` wrote";
    if !run.join(RECORD).exists() {
        return Err(Error::input(format!("{} holds no {RECORD}", run.display())).help(help));
    }
    let record = RunRecord::read(run)?;
    let none = || Error::input(format!("{} records no experiment", run.display())).help(help);
    reopened(record.experiment.clone().ok_or_else(none)?, &record.choices(), RECORD, overrides)
}

fn reopened(mut record: ExperimentRecord, choices: &Choices, file: &str, overrides: &Overrides) -> Result<Experiment> {
    if std::env::var_os("SLURM_JOB_NODELIST").is_some() {
        record.forget_allocation();
    }
    Experiment::from_record(&record, choices, file, overrides)
}
