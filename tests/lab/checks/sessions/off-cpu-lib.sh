# shellcheck shell=sh
# What the checks and the benchmark of time off the CPU share.
# shellcheck source=tests/lab/checks/lib.sh
. /checks/lib.sh

# slow_disk GUEST WRITES: let the guest's xvdb take only so many writes a second.
slow_disk() {
	slow_id=$(xl domid "$1")
	slow_group=/sys/fs/cgroup/slow-$slow_id
	grep -q cgroup2 /proc/mounts || mount -t cgroup2 none /sys/fs/cgroup
	echo +io >/sys/fs/cgroup/cgroup.subtree_control
	mkdir -p "$slow_group"
	slow_device=$(xenstore-read "/local/domain/0/backend/vbd/$slow_id/51728/physical-device-path")
	echo "$(cat "/sys/block/${slow_device#/dev/}/dev") wiops=$2" >"$slow_group/io.max"
	grep -l "^$slow_id.xvdb" /proc/[0-9]*/comm | cut -d/ -f3 >"$slow_group/cgroup.procs"
}
