# shellcheck shell=sh
# Runs in the lab's dom0 for tests/bench/off-cpu/waits, on one CPU where a nanosecond is one instruction.
# Two guests work a little and yield to each other. What a tool adds to their running time is its
# cost in Xen, and what it adds to the time that passes is its cost on the whole host.
# shellcheck source=tests/lab/checks/lib.sh
. /checks/lib.sh
# shellcheck source=tests/lab/checks/waits/lib.sh
. /checks/waits/lib.sh
# shellcheck source=tests/lab/checks/stat-lib.sh
. /checks/stat-lib.sh
cd /share || exit

rounds=40000 # of two switches each, in two seconds
# Under credit2, a yield takes a varying number of switches.
xl sched-credit -s -r 0

# A session's first looks come before. dom0 sleeps meanwhile, as looking for their end would cost more than what is measured.
cat >/tmp/play <<'END'
sleep 3
xl unpause ping & xl unpause pong
sleep 5
END

# The same two serve throughout, as a new pair's switch can cost 300 instructions more or less.
waiter ping Pool-0 all "yield $rounds 60000"
waiter pong Pool-0 all "yield $rounds 60000"

# measure COMMAND...: prints a switch's nanoseconds in the guests, and in all. COMMAND runs its arguments.
measure() {
	truncate -s 0 /var/log/xen/guest-ping.log /var/log/xen/guest-pong.log
	"$@" sh /tmp/play >/dev/null 2>&1
	{ /tmp/said ping && /tmp/said pong; } |
		awk -v switches=$((2 * rounds)) '{ ran += $1; passed += $2 / 2 } END { print ran / switches, passed / switches }' |
		tee /tmp/figures
	echo "# $*: $(cat /tmp/figures)" >&2
	each pause ping pong
}

# The least that tells who waited for whom: the changes of runstate.
# shellcheck disable=SC2317 # called through measure
traced() {
	start_xentrace 0x21000 /tmp/trace
	"$@"
	stop_xentrace
}

# calculate EXPRESSION FIGURES...
calculate() {
	expression=$1
	shift
	echo "$@" | awk "{ printf \"%.3f\", $expression }"
}

# shellcheck disable=SC2016,SC2086 # awk's fields, and pairs of numbers
{
	alone=$(measure env)
	xenprof sampler load "$(lab-image xen livepatch)"
	without=$(measure xenprof record -F 10 -o without.xp --no-waits --)
	with=$(measure xenprof record -F 10 -o with.xp --)
	xenprof sampler unload
	peer=$(measure traced)
	again=$(measure env)
	echo "# the method's error: with no tool, a switch now differs by $(calculate '$3 - $1' $alone $again) instructions"
	# In Xen, all that a session adds. In dom0, what it adds over one without waits.
	ours=$(calculate '$5 - $1 + ($6 - $5) - ($4 - $3)' $alone $without $with)
	theirs=$(calculate '$4 - $2' $alone $peer)

	switches=$(value with.xp .schedule.switches)
	between "switches that were recorded, as a part of the guests' yields" "$(calculate '$1 / (3.5 * $2)' $switches $rounds)" 0.95 1.1
	same "none was lost or merged" "$(value with.xp '.schedule | .lost + .merged_ms == 0')" true
	between "instructions that waits add to a switch, in Xen" "$(calculate '$3 - $1' $alone $with)" 1 150
	between "and on the whole host" "$ours" 1 1e9
	between "xentrace's, in Xen" "$(calculate '$3 - $1' $alone $peer)" 1 1e9
	between "and on the whole host" "$theirs" 1 1e9
	between "ours as a part of that" "$(calculate '$1 / $2' $ours $theirs)" 0.01 0.5

	bytes="$(wc -c <with.xp) $(wc -c <without.xp) $(wc -c </tmp/trace) $switches"
	between "our bytes a switch" "$(calculate '($1 - $2) / $4' $bytes)" 0.1 1e9
	between "xentrace's" "$(calculate '$3 / $4' $bytes)" 1 1e9
	between "ours as a part of those" "$(calculate '($1 - $2) / $3' $bytes)" 0.001 0.1
}
finish
