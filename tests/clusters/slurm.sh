#!/bin/bash
# Runs a command on a Slurm cluster of its own, whose nodes are those of three_hosts.sh.
# Run it in a pid namespace as well, so that the daemons end with it.
set -euo pipefail

state=/run/slurm
mkdir -p $state/node{1,2,3}
export SLURM_CONF=$state/slurm.conf
# Nobody can reach these daemons from outside the namespaces, so they need no key.
cat >$SLURM_CONF <<END
ClusterName=test
SlurmctldHost=$(hostname --short)(10.0.0.254)
AuthType=auth/none
CredType=cred/none
ProctrackType=proctrack/linuxproc
MpiDefault=pmix
TmpFS=$state/%n
StateSaveLocation=$state
SlurmctldLogFile=$state/controller.log
SlurmdLogFile=$state/%n.log
SlurmdPidFile=$state/%n.pid
SlurmdSpoolDir=$state/%n
SlurmdParameters=config_overrides
NodeName=node[1-3] CPUs=2
PartitionName=all Nodes=ALL Default=YES
END

slurmctld
for node in node{1,2,3}; do
    "$(dirname "$0")/three_hosts.sh" --enter "$node" slurmd -N "$node"
done
srun --quiet --nodes 3 true || { tail $state/*.log >&2 && exit 1; }
"$@"
