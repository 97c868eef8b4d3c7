//! `qpcliff agent`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use super::counter_args::CounterArgs;
use crate::base::{Context, Error, Result, interrupt, text};
use crate::cluster::registry::RunAccess;
use crate::cluster::{agent, registry_from_environment};
use crate::experiment::cluster::registry;
use crate::workload::MAX_HOSTS;

/// Runs one host's part of a run; a launcher starts it, or you do with --launcher manual
#[derive(clap::Args)]
#[command(
    after_help = "Example, as `qpcliff run --launcher manual` prints it:\n  qpcliff agent --registry node0:11211 --run 5f0c9e7a --rank 1"
)]
pub struct Args {
    /// The run's memcached [default: $HRD_REGISTRY_IP, port 11211]
    #[arg(long, value_name = "HOST:PORT")]
    registry: Option<String>,
    /// The run's id
    #[arg(long, value_name = "ID")]
    run: String,
    /// This host's place in the run's hosts, from 0
    #[arg(long, value_parser = clap::value_parser!(u64).range(..MAX_HOSTS))]
    rank: u64,
    /// A file with memcached's password, or - for standard input [default: $QPCLIFF_SECRET, if set]
    #[arg(long, value_name = "FILE")]
    secret_file: Option<PathBuf>,
    #[command(flatten)]
    counters: CounterArgs,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let address = args.registry.map_or_else(registry_from_environment, |address| registry(&address).map(Some))?;
    let address = address.ok_or_else(|| {
        Error::input("no registry is named").help("pass --registry HOST:PORT, or set HRD_REGISTRY_IP")
    })?;
    let secret =
        args.secret_file.as_deref().map(read_secret).transpose()?.or_else(|| std::env::var("QPCLIFF_SECRET").ok());
    let is_token = |text: &str| (1..=64).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_alphanumeric());
    if !is_token(&args.run) || !secret.as_deref().is_none_or(is_token) {
        return Err(
            Error::input("the run's id or its secret is malformed").help("use the line that `qpcliff run` printed")
        );
    }
    interrupt::catch()?;
    agent::run(&RunAccess { address, run: args.run, secret }, args.rank as usize, &args.counters.parse()?)
        .map(|()| ExitCode::SUCCESS)
}

fn read_secret(path: &Path) -> Result<String> {
    let mut secret = String::new();
    if path.as_os_str() == "-" {
        std::io::stdin().read_line(&mut secret).cannot("read the secret")?;
    } else {
        secret = text::read(path, 1024)?;
    }
    Ok(secret.trim().into())
}
