#!/bin/sh
# `operf`, and `opcontrol` with no Xen.
. tests/cli/perf/common
ln -s xenprof bin/operf

cat >work.c <<'END'
#include <time.h>
#define WORK(name) __attribute__((noipa)) void name(int ms) { \
	for (clock_t end = clock() + ms * 1000; clock() < end;) for (volatile int i = 0; i < 100000; i++); }
WORK(big) WORK(small)
int main(int count, char **words) { do big(60), small(40); while (count > 1 && *words[1] == 'f'); }
END
cc -O1 -g work.c -o work
export XDG_CONFIG_HOME="$PWD/config"

# count SYMBOL SELECTOR...
count() {
	count_symbol=$1
	shift
	opreport -ln "$@" 2>/dev/null | awk -v symbol="$count_symbol" '$NF == symbol { sum += $1 } END { print sum + 0 }'
}
# shellcheck disable=SC2317 # await calls it
has_work() {
	[ "$(count big "$@")" -gt 0 ]
}

prints "operf ends with its command, whose options are its own" '^Profiling done' as-user operf -g -e TIMER:500000 ./work -x --help
check "as they are with record" as-user xenprof record -o own true -o
prints "opreport finds its samples" '^Profiling through timer interrupt' opreport
first=$(count big ./work)
between "and a binary by its relative path" "$first" 1 100000
prints "opannotate" '^ +[0-9]+ +[0-9.]+ :WORK' opannotate --source
opgprof work 2>/dev/null
same "gprof has the same counts, and a caller" "$(gprof -b -q work | awk '$NF ~ /^\[/ && $(NF - 1) == "big" && !/^\[/ { print $1 + 0 }')" "$first"

as-user operf --append -e TIMER:500000 ./work 2>/dev/null
both=$(count big)
between "--append adds" $((both - first)) 1 100000
refuses "but only the same events" 'current samples are of' as-user operf -a ./work
parts=$(ls oprofile_data/samples)
as-user operf -a -e TIMER:500000 ./absent 2>/dev/null
same "an append that fails to start changes nothing" "$(ls oprofile_data/samples)" "$parts"
oparchive -o archive 2>/dev/null
same "an archive has all parts" "$(count big archive:archive)" "$both"

as-user operf ./work 2>/dev/null
same "the next run keeps them as the previous" "$(count big session:previous)" "$both"
latest=$(count big)
refuses "and they are not left in an archive of less" 'longer session' oparchive -o archive
refuses "a command that is not there" 'cannot run' as-user operf ./nothing
refuses "an unknown event" 'NO_SUCH' as-user operf -e NO_SUCH:100000 ./work
refuses "nothing to profile" 'nothing to profile' as-user operf -g
same "cost neither session" "$(count big) $(count big session:previous)" "$latest $both"
prints "ophelp lists what needs no counter" '^  cpu-clock' ophelp
as-user operf -d other sh -c 'exit 3' 2>/dev/null
same "the command's status is operf's" $? 3

for signal in INT TERM; do
	as-user operf -d $signal ./work forever 2>/dev/null &
	await 60 has_work --session-dir=$signal
	[ $signal != INT ] || refuses "a directory has one operf" 'another operf' as-user operf -d $signal true
	kill -$signal $!
	wait $!
	same "SIG$signal ends it well, and saves" "$? $(json_report $signal/samples/current.xenprof .complete)" "0 true"
done

as-user ./work forever &
work=$!
as-user operf -d attached --pid $work >said 2>&1 &
check "--pid samples a running process" await 60 has_work --session-dir=attached tgid:$work
check "and says how to stop" grep "kill -SIGINT $!" said
kill -INT $!
wait $!

if xenprof record --system-wide -o tried -- true 2>/dev/null && [ ! -e /sys/hypervisor/version ]; then
	operf -d all --system-wide >/dev/null 2>&1 &
	check "--system-wide" await 60 has_work --session-dir=all
	kill -INT $!
	wait $!
	if opcontrol --status | grep -q 'not running'; then
		prints "opcontrol starts" 'Profiler running' opcontrol --no-vmlinux --session-dir=daemon --event=TIMER --start
		check "and samples" await 60 has_work --session-dir=daemon
		prints "and stops" 'Stopping' opcontrol --shutdown
		prints "in timer mode" '^Profiling through timer interrupt' opreport --session-dir=daemon
		refuses "it has no domains" "dom0 chooses" opcontrol --passive-domains=1
	else
		skip opcontrol "a session of this machine's is running"
	fi
else
	skip "--system-wide and opcontrol" "they need a Linux with no Xen, and the right to sample all of it"
fi
kill $work
finish
