# shellcheck shell=sh disable=SC2016,SC2317
# Runs in the lab's dom0 with one CPU, where a nanosecond is one instruction: what surveys of blocked
# threads cost. At one sample a second, they are all that a worker or an agent does.
# shellcheck source=tests/lab/checks/sessions/off-cpu-lib.sh
. /checks/sessions/off-cpu-lib.sh
cd /tmp || exit
seconds=10

# Both print nanoseconds. The coordinator's other threads are the workers' readers.
sealed_time() {
	coordinator=$(grep -l '^xenprof-coord' /proc/[0-9]*/comm | cut -d/ -f3 | head -n 1)
	for thread in "/proc/$(pidof xenprof-worker)" "/proc/$coordinator"/task/*; do
		[ "${thread##*/}" = "$coordinator" ] || cat "$thread/schedstat"
	done | awk '{ ns += $1 } END { printf "%.0f\n", ns }'
}

# The broker's threads end, so its time is that of the whole process.
active_time() {
	lab-exec db 'off-cpu time $(pidof xenprof-agent)'
}

# measure KIND NAME MOST
measure() {
	sleep 4
	before=$("$1_time")
	sleep $seconds
	between "$1, $2: percent of a CPU" \
		"$(awk "BEGIN { printf \"%.4f\", ($("$1_time") - $before) / $seconds / 1e7 }")" 0.0001 "$3"
}

lab-guest db --type pvh --memory 512 --disk --agent
install_payload
await_agent db
xl sched-credit2 -d 0 -w 65535
slow_disk db 20
lab-exec db 'setsid off-cpu idle 3000 >/tmp/idle.log 2>&1 </dev/null &'
await 60 lab-exec db grep ready /tmp/idle.log
for kind in sealed active; do
	keep_busy db
	xenprof start -q -F 1 -o $kind.xp "--$(echo $kind | sed s/sealed/passive/)-domains=db"
	measure $kind "3,000 threads, none blocked" 0.03
	keep_busy db 'off-cpu write /dev/xvdb'
	measure $kind "and one that is always blocked" 0.1
	xenprof stop 2>/dev/null
	cp $kind.xp /share/
	file=$kind.xp domain=db
	select_stacks --blocked
	between "$kind: percent of blocked time that has the writer's stack" \
		"$(stack_percent write_journal .)" 90 100
	select_stacks --blocked --unit=samples
	between "$kind: surveys that found it" "$(awk '{ n += $NF } END { print n }' "$stacks")" 14 200
done
finish
