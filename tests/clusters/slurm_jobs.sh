#!/bin/bash
# Jobs of the manual's batch script, with Open MPI, for scripts/test-clusters.
source "$(dirname "$0")/checks.sh"

export OMPI_MCA_btl=self,tcp OMPI_MCA_mpi_yield_when_idle=1 OMPI_MCA_if_base_do_not_resolve=1

# submit SOURCE [TIMEOUT]
submit() {
    mpicc.openmpi -g -O2 -fopenmp "$here/$1" "$here/settle.c" -o app
    sed -n '/^#!\/bin\/bash/,/^```/ { /^```/d; s/ 10m/ 2s/; s/1430m/'"${2:-&}"'/; p }' \
        "$here/../../docs/clusters.md" >job.sh
    rm --force log
    job=$(sbatch --parsable --nodes 3 --ntasks-per-node 2 --output log job.sh)
}

await_start() {
    until grep --quiet --no-messages started log; do sleep 0.1; done
}

# Waits for the job's end. One that a signal has killed gets that signal's number.
status() {
    while [[ $(squeue --noheader --jobs "$job") ]]; do sleep 0.2; done
    echo $(($(scontrol show job "$job" | sed -En 's/.* ExitCode=([0-9]+):([0-9]+).*/\1 + \2/p')))
}

submit ../hangs/mpi_collective_mismatch.c
check 'a skipped collective' "$(status)" 124 \
    'rank 0 waits in MPI_Allreduce, while ranks 1-5 wait in MPI_Barrier'
onward run --timeout 5s -- srun --nodes 3 ./app 2>log && status=0 || status=$?
check 'the same, watched from outside srun' "$status" 124 "out of Onward's sight"

submit ../hangs/mpi_hybrid_lock_cycle.c
check 'a deadlock in one rank' "$(status)" 123 'hung: in rank 1, '
onward explain "onward-$job" &>log && status=0 || status=$?
check 'its snapshots' "$status" 123 'hung: in rank 1, '

submit ../hangs/healthy_mpi_slow_rank.c
check 'a slow rank' "$(status)" 0

submit checkpoint.c 5s
check 'the time limit' "$(status)" 124 'of rank 0 polls `warnings`'

submit checkpoint.c
await_start
scancel "$job"
check 'a cancelled job' "$(status)" 15

submit checkpoint.c 15s
await_start
scontrol suspend "$job"
sleep 16
scontrol resume "$job"
sleep 2
scancel --signal USR1 "$job"
check 'a job that is suspended past its limit, and then gets one signal' "$(status)" 0
