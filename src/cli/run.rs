//! `qpcliff run`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use super::measuring::{Job, MeasuringArgs};
use crate::base::Result;
use crate::base::text::slug;
use crate::experiment::{Experiment, Overrides, builtin};
use crate::results::folder;
use crate::results::record::RunRecord;
use crate::sweep::resume;

/// Measures an experiment, prints its cliffs and draws them
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  qpcliff run quick\n  qpcliff run connections --device sim:cx6 --explain\n  qpcliff run connections --hosts node0,node1 --set size=64,4K"
)]
pub struct Args {
    /// An experiment file, a name from `qpcliff list`, or `guidelines` for that whole suite
    experiment: String,
    /// The run folder [default: results/NAME-TIMESTAMP]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Measures only what the folder in --out lacks
    #[arg(long, requires = "out")]
    resume: bool,
    #[command(flatten)]
    measuring: MeasuringArgs,
}

pub fn run(args: Args) -> Result<ExitCode> {
    args.measuring.warn_of_doubts();
    let overrides = args.measuring.overrides();
    let folder = |name: &str| args.out.clone().unwrap_or_else(|| default_folder(name));
    let is_built_in = !Path::new(&args.experiment).is_file();
    let as_begun = |experiment: Experiment, run: &Path, overrides: &Overrides| match RunRecord::read(run) {
        Ok(record) if args.resume && is_built_in => resume::as_begun(&record, experiment, overrides),
        _ => experiment,
    };
    if args.experiment == builtin::SUITE && is_built_in {
        let out = &folder(builtin::SUITE);
        let shared = Overrides { are_shared: true, ..args.measuring.overrides() };
        let members = Experiment::load_suite(&builtin::GUIDELINES, overrides)?.into_iter();
        let members = members.map(|(name, experiment)| (name, as_begun(experiment, &out.join(name), &shared)));
        return Job { args: &args.measuring, out, resumes: args.resume }.run_suite(members.collect());
    }
    let experiment = Experiment::load(&args.experiment, &overrides)?;
    let out = &folder(&experiment.name);
    Job { args: &args.measuring, out, resumes: args.resume }.run(as_begun(experiment, out, &overrides))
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
