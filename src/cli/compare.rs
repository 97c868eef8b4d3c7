//! `qpcliff compare`.

use std::process::ExitCode;

use super::figure_args::FigureArgs;
use crate::base::Result;
use crate::report::Purpose;

/// Sets NICs or runs side by side
#[derive(clap::Args)]
#[command(after_help = "Without --out, the files go to comparison/.\n\nExamples:\n  qpcliff compare published\n  \
                        qpcliff compare results/mine published:storm19 --where size=64")]
pub struct Args {
    #[command(flatten)]
    figure: FigureArgs,
}

pub fn run(args: Args) -> Result<ExitCode> {
    args.figure.draw(Purpose::Comparison, "comparison".into())
}
