#!/bin/bash
# Runs a command beside three hosts, node1 to node3, which are network namespaces with names of
# their own. Run it under `unshare --net --mount`, so that nothing of them is seen outside.
#
#     three_hosts.sh COMMAND...
#     three_hosts.sh --enter HOST COMMAND...    stands in for ssh, within that
set -euo pipefail

if [[ $1 == --enter ]]; then
    exec nsenter --net="/run/netns/$2" unshare --uts sh -c "hostname $2; ${*:3}"
fi

mount -t tmpfs none /run
ip link set lo up
ip link add switch type bridge
ip address add 10.0.0.254/24 dev switch
ip link set switch up
printf '127.0.0.1 localhost\n10.0.0.254 %s\n' "$(hostname)" >/run/hosts
for n in 1 2 3; do
    ip netns add "node$n"
    ip link add "port$n" type veth peer name eth0 netns "node$n"
    ip link set "port$n" master switch up
    ip -n "node$n" address add "10.0.0.$n/24" dev eth0
    ip -n "node$n" link set eth0 up
    ip -n "node$n" link set lo up
    echo "10.0.0.$n node$n" >>/run/hosts
done
mount --bind /run/hosts /etc/hosts
exec "$@"
