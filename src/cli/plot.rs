//! `qpcliff plot`.

use std::process::ExitCode;

use super::figure_args::FigureArgs;
use crate::base::Result;
use crate::report::Purpose;

/// Draws plots, tables and report.html from the samples alone
#[derive(clap::Args)]
#[command(after_help = "Without --out, a lone run's files go into its folder (with --where, --x or --y, into figure/ \
                        there), and all others to plots/.\n\nExamples:\n  qpcliff plot results/mine\n  \
                        qpcliff plot results/mine --where verb=read --y mops --width 3.3in --font-size 7 --no-title")]
pub struct Args {
    #[command(flatten)]
    figure: FigureArgs,
}

pub fn run(Args { figure }: Args) -> Result<ExitCode> {
    let folder = match &figure.inputs[..] {
        [run] if run.is_dir() && figure.is_partial() => run.join("figure"),
        [run] if run.is_dir() => run.clone(),
        _ => "plots".into(),
    };
    figure.draw(Purpose::Report, folder)
}
