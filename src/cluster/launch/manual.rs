//! Agents that the user starts, from lines that are printed for them.

use std::io::Write;

use tempfile::NamedTempFile;

use super::command_line::{agent_arguments, binary_for};
use crate::base::text::shell_line;
use crate::base::{Context, Result, note};
use crate::cluster::registry::RunAccess;
use crate::experiment::cluster::Cluster;

/// Prints each host's line. The secret lies in a file that only the user can read, for as long as that is kept.
pub fn announce(cluster: &Cluster, access: &RunAccess) -> Result<Option<NamedTempFile>> {
    let file = access.secret.as_deref().map(secret_file).transpose()?;
    let path = file.as_ref().map(|file| file.path().display().to_string()).unwrap_or_default();
    note!("Start an agent on each host:");
    for (rank, host) in cluster.hosts.iter().enumerate() {
        let words = [vec![binary_for(host)?], agent_arguments(&access.address, access, rank, &path, &cluster.counters)]
            .concat();
        note!("# on {}\n{}", host.name, shell_line(words));
    }
    if file.is_some() {
        note!("Where a host does not share {path}, copy it there with `scp -p`, or pipe it to `--secret-file -`.");
    }
    Ok(file)
}

/// In the home folder, which the hosts of a cluster usually share.
fn secret_file(secret: &str) -> Result<NamedTempFile> {
    let create = |folder| tempfile::Builder::new().prefix(".qpcliff-secret-").tempfile_in(folder);
    let at_home = std::env::home_dir().and_then(|home| create(home).ok());
    let mut file = at_home.map_or_else(|| create(std::env::temp_dir()), Ok).cannot("create a file for the secret")?;
    writeln!(file, "{secret}").cannot("write the secret")?;
    Ok(file)
}
