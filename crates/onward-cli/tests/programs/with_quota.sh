#!/bin/sh
# with_quota.sh PERCENT COMMAND...: shows the command a CPU quota, in both versions of cgroups.
# Run it under `unshare --map-root-user --mount`.
set -e
quota=$(($1 * 1000))
shift
mount -t tmpfs none /sys/fs/cgroup
cut -d: -f3- /proc/self/cgroup | while read -r group; do
    mkdir -p "/sys/fs/cgroup/cpu$group" "/sys/fs/cgroup$group"
    echo "$quota" >"/sys/fs/cgroup/cpu$group/cpu.cfs_quota_us"
    echo 100000 >"/sys/fs/cgroup/cpu$group/cpu.cfs_period_us"
    echo cpu >"/sys/fs/cgroup$group/cgroup.controllers"
    echo "$quota 100000" >"/sys/fs/cgroup$group/cpu.max"
done
exec "$@"
