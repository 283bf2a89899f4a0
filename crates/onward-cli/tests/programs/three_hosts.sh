#!/bin/bash
# Runs `mpirun ARGUMENT...` over three hosts, which are network namespaces with names of their own.
# Run it under `unshare --net --mount`, so that nothing of them is seen outside or outlives it.
set -euo pipefail

if [[ $1 == --enter ]]; then # Stands in for ssh.
    exec ip netns exec "$2" unshare --uts sh -c "hostname $2; ${*:3}"
fi

mount -t tmpfs none /run
ip link set lo up
ip link add switch type bridge
ip address add 10.0.0.254/24 dev switch
ip link set switch up
for n in 1 2 3; do
    ip netns add "node$n"
    ip link add "port$n" type veth peer name eth0 netns "node$n"
    ip link set "port$n" master switch up
    ip -n "node$n" address add "10.0.0.$n/24" dev eth0
    ip -n "node$n" link set eth0 up
    ip -n "node$n" link set lo up
done
exec mpirun.openmpi --allow-run-as-root --host node1:2,node2:2,node3:2 \
    --map-by node --bind-to none \
    --mca plm_rsh_agent "$0 --enter" --mca plm_rsh_no_tree_spawn 1 --mca if_base_do_not_resolve 1 \
    --mca btl self,tcp --mca mpi_yield_when_idle 1 -x ONWARD_CACHE_DIR "$@"
