//! Agents as steps of the Slurm allocation that the coordinator runs in.

use std::process::Command;

use crate::experiment::cluster::Host;

/// `srun`, up to the agent's arguments. The step may use every CPU that the job has on its node, beside other
/// steps, and is not bound, since workers pin themselves. `--whole` and `--overlap` need Slurm 20.11.
pub fn command(host: &Host, binary: &str) -> Command {
    let mut command = Command::new("srun");
    command.args(["--nodes=1", "--ntasks=1", "--whole", "--overlap", "--cpu-bind=none", "--mpi=none", "--quiet"]);
    // A login node's low locked-memory limit must not follow the job to its nodes.
    command.args(["--propagate=NONE", "--export=ALL", "--job-name=qpcliff-agent"]);
    command.arg(format!("--nodelist={}", host.name)).arg("--").arg(binary);
    command
}
