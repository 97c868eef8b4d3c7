#!/bin/sh
# An example batch script: sbatch scripts/sweep.sbatch [EXPERIMENT [OPTION...]]
# A requeued job has the same id, so it goes on in the same folder.
#SBATCH --job-name=qpcliff
#SBATCH --nodes=2
#SBATCH --exclusive
#SBATCH --time=02:00:00
#SBATCH --requeue
#SBATCH --signal=B:TERM@60
set -eu

[ $# -gt 0 ] || set -- connections
exec qpcliff run "$@" --launcher slurm --resume --retries 2 --out "results/job-$SLURM_JOB_ID"
