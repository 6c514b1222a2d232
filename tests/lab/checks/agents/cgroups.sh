# shellcheck shell=sh disable=SC2016
# lab-more: --timeout 200
# Cgroups and containers, from an agent and from a guest's memory, with --active-domains=all.
# shellcheck source=tests/lab/checks/lib.sh
. /checks/lib.sh

lab-guest asked --type pvh --agent &
lab-guest sealed --type pvh &
wait
await_agent asked

id=$(printf '0123456789abcdef%.0s' 1 2 3 4)
for guest in asked sealed; do
	lab-exec $guest 'mount -t cgroup2 none /sys/fs/cgroup && cd /sys/fs/cgroup &&
		echo +pids >cgroup.subtree_control && mkdir -p system.slice/old.service'
done
# One program stays in a cgroup that is older than the session. Short-lived ones run in a container
# that comes and goes.
work='cd /sys/fs/cgroup/system.slice
	(echo 0 >old.service/cgroup.procs; exec timeout 2 md5sum /dev/zero)
	mkdir docker-'$id'.scope
	(echo 0 >docker-'$id'.scope/cgroup.procs; for i in $(seq 60); do sha1sum /bin/busybox; done >/dev/null)
	rmdir docker-'$id'.scope'

file=/tmp/cgroups.xp
xenprof start -q --active-domains=all -o $file
lab-exec asked "$work" &
lab-exec sealed "$work"
wait
xenprof stop >/dev/null
same "all uses the one agent, and reads the other guest" \
	"$(value $file '[.domains[] | select(.domid > 0 and .mode != "host") | "\(.name) \(.mode) \(.look)"] | sort | join(",")')" \
	"asked active ,sealed passive linux"
for domain in asked sealed; do
	select_rows process,cgroup,container
	between "$domain: a program has its cgroup" \
		"$(percent '.cgroup == "/system.slice/old.service" and .container == ""' '.process == "md5sum"')" 99 100
	between "$domain: short-lived ones have their container" \
		"$(percent '.container == "0123456789ab"' '.process == "sha1sum"')" 98 100
	same "$domain: and nothing else is in it" \
		"$(samples '.container == "0123456789ab" and (.process | test("^(md5sum|xenprof|kworker|swapper)"))')" 0
done
xenprof record -d 1 -o /tmp/unused.xp 2>/tmp/said
check "a default session points out the agent" grep 'xenprof-agent runs in asked, but is not used' /tmp/said
xl destroy asked
xl destroy sealed
finish
