//! `qpcliff run`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use super::measuring::{Job, MeasuringArgs};
use crate::base::Result;
use crate::base::text::slug;
use crate::experiment::{Experiment, builtin};
use crate::results::folder;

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
    if args.experiment == builtin::SUITE && !Path::new(builtin::SUITE).is_file() {
        let job = Job { args: &args.measuring, out: &folder(builtin::SUITE), resumes: args.resume };
        return job.run_suite(Experiment::load_suite(&builtin::GUIDELINES, overrides)?);
    }
    let experiment = Experiment::load(&args.experiment, &overrides)?;
    Job { args: &args.measuring, out: &folder(&experiment.name), resumes: args.resume }.run(experiment)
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
