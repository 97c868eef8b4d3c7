//! Agents as steps of the Slurm allocation that the coordinator runs in.

use std::process::Command;

use crate::experiment::cluster::Host;

/// srun takes these for options. With one that asks for CPUs it ignores `--whole`, and the others clash with `--mem`.
const REQUESTS: [&str; 9] = [
    "SLURM_CPUS_PER_TASK",
    "SRUN_CPUS_PER_TASK",
    "SLURM_TRES_PER_TASK",
    "SLURM_CPUS_PER_GPU",
    "SLURM_THREADS_PER_CORE",
    "SLURM_EXACT",
    "SLURM_MEM_PER_CPU",
    "SLURM_MEM_PER_GPU",
    "SLURM_MEM_PER_NODE",
];

/// `srun`, up to the agent's arguments. The step may use every CPU that the job has on its node, beside other
/// steps, and is not bound, since workers pin themselves. `--whole` and `--overlap` need Slurm 20.11.
pub fn command(host: &Host, binary: &str) -> Command {
    let mut command = Command::new("srun");
    command.args(["--nodes=1", "--ntasks=1", "--whole", "--overlap", "--cpu-bind=none", "--mpi=none", "--quiet"]);
    // Before Slurm 22.05, steps that overlap share no memory unless each asks for all of it.
    command.arg("--mem=0");
    for variable in REQUESTS {
        command.env_remove(variable);
    }
    // A login node's low locked-memory limit must not follow the job to its nodes.
    command.args(["--propagate=NONE", "--export=ALL", "--job-name=qpcliff-agent"]);
    command.arg(format!("--nodelist={}", host.name)).arg("--").arg(binary);
    command
}
