//! The nodes of the Slurm allocation that this process runs in.

use std::process::Command;

use crate::base::{Context, Error, Kind, Result};

/// The allocation's nodes. A single node is named twice, for a loopback run.
pub fn allocated_hosts() -> Result<Vec<String>> {
    let nodes = std::env::var("SLURM_JOB_NODELIST").map_err(|_| {
        Error::input("the slurm launcher needs an allocation, and SLURM_JOB_NODELIST is not set")
            .help("run it under sbatch or salloc; scripts/sweep.sbatch is an example")
    })?;
    let output = Command::new("scontrol").args(["show", "hostnames", &nodes]).output();
    let output = output.cannot("run scontrol").map_err(|e| e.kind(Kind::Input).help("put Slurm's commands on PATH"))?;
    let hosts: Vec<String> = String::from_utf8_lossy(&output.stdout).lines().map(String::from).collect();
    match hosts.as_slice() {
        [] => Err(Error::input(format!("scontrol cannot expand {nodes}: {}", String::from_utf8_lossy(&output.stderr)))
            .help("name the nodes with --hosts")),
        [only] => Ok(vec![only.clone(); 2]),
        _ => Ok(hosts),
    }
}
