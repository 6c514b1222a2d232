# shellcheck shell=sh
# Runs in the lab's dom0 for tests/bench/side-by-side, where a nanosecond is one instruction. With one
# CPU, a guest's slowdown is all that the host spends on it: in Xen, in dom0 and in the guest.
# shellcheck source=tests/lab/checks/lib.sh
. /checks/lib.sh
cd /share || exit

loads='user kernel spawn'
domain=web
lab-guest web --type pvh --agent
await_agent web
xenprof sampler load "$(lab-image xen livepatch)"

# cpu_ms PROCESS-NAME: of all their threads.
cpu_ms() {
	for pid in $(pidof "$1"); do cat /proc/"$pid"/task/*/schedstat; done |
		awk '{ ns += $1 } END { printf "%.1f", ns / 1e6 }'
}

# pace NAME LOAD SECONDS: the rings are drained once a second, so the timed seconds have whole
# drains of this load's samples. The first looks at its programs fall before them.
pace() {
	lab-exec web pace "$2" "$3" >"$1.$2"
}

# slowdown NAME LOAD
slowdown() {
	awk '{ ns[NR] = $1 } END { printf "%.2f", 100 * (ns[2] / ns[1] - 1) }' "alone.$2" "$1.$2"
}

# measure NAME: the session that is running, which this ends.
measure() {
	# dom0's own first looks, at its kernel and at Xen, are the same for both.
	for _ in 1 2 3; do lab-exec web 'pace spawn 0.2; sleep 2' >/dev/null; done
	for load in $loads; do pace "$1" "$load" 4; done
	# With the coordinator stopped, only Xen's part is left.
	pid=$(xenprof status | awk '/^pid/ { print $2 }')
	kill -STOP "$pid"
	pace "$1-in-xen" user 2.2
	kill -CONT "$pid"
	xenprof stop
	echo "# $1: percent by which Xen's part slows the user load: $(slowdown "$1-in-xen" user)"
}

for load in $loads; do pace alone "$load" 2.2; done
xenprof start -q -o active.xp --active-domains=web
measure active

keep_busy web 'pace user 100'
command time -f %e -o unlooked xenprof start -q -o private.xp --private-domains=web
xenprof stop
command time -f %e -o looked xenprof start -q -o sealed.xp 2>/dev/null
between "seconds that a first look adds to start's $(cat unlooked), while the guest competes for the CPU" \
	"$(cat looked unlooked | awk '{ s[NR] = $1 } END { print s[1] - s[2] }')" 0.01 1
between "the worker's CPU time for that look, in ms" "$(cpu_ms xenprof-worker)" 1 1000
keep_busy web
measure sealed

for file in active.xp sealed.xp; do
	select_rows process,end --layer=kernel,user
	between "percent of whole stacks with a process, in $file" \
		"$(percent '.end == "complete" and (.process | test("^(pace|twin-a)$"))' true)" 90 100
done
for load in $loads; do
	active=$(slowdown active "$load")
	between "percent by which a sealed guest's $load load slows; an active one's, $active" \
		"$(slowdown sealed "$load")" 0.01 "$active"
done

xenprof start -q -o flat.xp --no-stacks 2>/dev/null
pace flat user 5
xenprof stop
echo "# percent by which a sealed guest's user load slows with --no-stacks: $(slowdown flat user)"
finish
