//! The command line that starts an agent.

use crate::base::{Context, Result};
use crate::cluster::registry::RunAccess;
use crate::experiment::cluster::{AUTO, Host};
use crate::workload::counter::Counter;

/// The arguments of `qpcliff agent`. The secret is never among them.
pub fn agent_arguments(
    registry: &str,
    access: &RunAccess,
    rank: usize,
    secret_file: &str,
    counters: &[Counter],
) -> Vec<String> {
    let mut words =
        ["agent", "--registry", registry, "--run", &access.run, "--rank", &rank.to_string()].map(String::from).to_vec();
    words.extend(access.secret.iter().flat_map(|_| ["--secret-file".into(), secret_file.into()]));
    words.extend(counters.iter().map(|Counter { name, command }| format!("--counter={name}={command}")));
    words
}

/// A host's `binary`, or else this program.
pub fn binary_for(host: &Host) -> Result<String> {
    if host.settings.binary != AUTO {
        return Ok(host.settings.binary.clone());
    }
    Ok(std::env::current_exe().cannot("find this program")?.display().to_string())
}
