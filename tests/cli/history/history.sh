#!/bin/sh
# Clock times, series, histories and several hosts, through the commands.
# shellcheck disable=SC2016,SC2317
. tests/cli/common
export TZ=UTC
make -s -C "$root" build/tools/busy_host

# Five minutes from 2027-01-01 00:00 UTC. guest9 has a spike for 5 s from 00:03:45.
"$root/build/tools/busy_host" history/ 30000 10 300
"$root/build/tools/busy_host" one.data 30000 10 300
cp "$root/tests/data/manual/xenprof.data" other.data

for source in history one.data; do
	xenprof report $source --by=time >series
	prints "the first command finds the spike ($source)" '^Busiest:  5 s from 2027-01-01 00:03:45 UTC' cat series
	same "and the one that it prints names it" \
		"$(sh -c "$(sed -n 's/^Name it: *//p' series) --by=domain,symbol -n 1 -f csv" | cut -d, -f1,2 | tail -n 1)" \
		"$(xenprof report one.data --time=225-230 --by=domain,symbol -n 1 -f csv | cut -d, -f1,2 | grep '^guest9,')"
	prints "as diff does" 'more +guest9 ' xenprof diff $source --time=00:03:45+5s --against=before
	prints "the other way round too" 'less +guest9 ' xenprof diff $source --last=30s --against=00:03:45-00:03:50
done

series() {
	xenprof report "$@" --by=time -f json | jq -c '[.rows[] | [.time, .seconds, .samples, (.ms | round)]]'
}
same "a history's series is that of one file" "$(series history --interval=5s)" "$(series one.data --interval=5s)"
same "a row is its window" "$(series history --interval=1m | jq -c '.[3]')" \
	"$(xenprof report history --time=00:03 --layer=xen,kernel,user,unobserved -f json |
		jq -c '[.window_start, .window_ms / 1000, .samples, (.ms | round)]')"
same "--top gives the heaviest rows" "$(xenprof report history --by=time,domain --interval=5s -n 1 -f csv | cut -d, -f1,6)" \
	"$(printf 'time,domain\n2027-01-01T00:03:45.000Z,guest9')"
same "any key goes with time" "$(xenprof report history --by=symbol,time --interval=5s -n 1 -f json | jq -r '.rows[0].time')" \
	2027-01-01T00:03:45.000Z
prints "a range in seconds gives a series in seconds" '^Name it: .* --time=225-230 ' \
	xenprof report one.data --by=time --interval=5s --time=200-250

window() {
	xenprof report "$@" -f json | jq -r '.window_start + " " + .window_end'
}
same "JSON has absolute times" "$(window one.data --last=90s)" "2027-01-01T00:03:30.000Z 2027-01-01T00:05:00.000Z"
same "a clock time is local" "$(TZ=EST5 window history --time=19:01-19:02)" "2027-01-01T00:01:00.000Z 2027-01-01T00:02:00.000Z"
prints "and so is the header" 'from 2026-12-31 19:00:00 EST' env TZ=EST5 xenprof report one.data
prints "diff words both times alike" '^Before: .* from 2027-01-01 00:03:40' xenprof diff one.data --time=00:03:45+5s --against=before
same "diff's JSON has both sides'" "$(xenprof diff history --last=1m --against=before -f json | jq -r .before_start)" \
	2027-01-01T00:03:00.000Z
same "a file with no index takes clock times" "$(rows other.data domain --last=1h)" "$(rows other.data domain)"

same "hosts add up" "$(rows history host other.data)" "$(rows one.data host) $(rows other.data host)"
same "--host picks one" "$(rows history domain other.data --host=dom0)" "$(rows other.data domain)"
for format in folded perf-script; do
	same "an export of a history is that of one file ($format)" \
		"$(xenprof export history --time=00:00:50+20s -f $format | grep -c function_)" \
		"$(xenprof export one.data --time=50-70 -f $format | grep -c function_)"
done
rate() {
	xenprof diff "$1" "$1" --by=domain --all -f json 2>/dev/null | jq '.rows[] | select(.domain == "db").after'
}
same "a side of diff may be a list, in which each host has its own rate" "$(rate history,other.data)" "$(rate other.data)"
named_guests old.data web db && named_guests new.data shop db
same "diff knows a renamed guest by its UUID" \
	"$(xenprof diff old.data new.data --by=domain --all -f json 2>/dev/null | jq -c '[.rows[].domain] | sort')" '["db","shop"]'
mkdir fleet && cp one.data other.data fleet && echo PERFILE2 >fleet/perf.data
same "a directory's recordings are found" "$(xenprof report fleet -f json | jq .recordings)" 2

for file in a.HTML:html a.folded:folded a.pb.gz:pprof a.speedscope.json:speedscope a.perf:perf-script; do
	xenprof export history --last=5s -o "${file%:*}"
	xenprof export history --last=5s -f "${file#*:}" -o expected
	check "-o ${file%:*} is ${file#*:}" cmp "${file%:*}" expected
done
refuses "a name that tells no format" 'needs a format' xenprof export history -o a.out
refuses "an output that is an input" 'input as well' xenprof export one.data other.data -f folded -o other.data
refuses "or would become one" 'taken for a recording' xenprof export fleet -f folded -o fleet/one.data

rm history/20270101T000100.000Z.*
echo 'the disk was full' >history/20270101T000100.000Z.gap
prints "a gap is explained" '^Note: +nothing was recorded for 1 min from .*00:01:00 UTC: the disk was full' xenprof report history
prints "and is no quiet time" '00:01:00 UTC .*not recorded' xenprof report history --by=time
prints "nor part of a rate" '^After:  3[12][0-9]{3}\.. CPU ms per second, in 120.00 s' \
	xenprof diff history --time=00:00-00:03 --against=00:04
refuses "a window in it" 'gap at .*the disk was full' xenprof report history --time=00:01:10+5s
refuses "a time that was not recorded" 'between 2027-01-01 00:00:00 UTC and' xenprof report history --time=03:00-04:00
refuses "seconds in a history" 'no one start' xenprof report history --time=2-3
refuses "--time with --last" 'give one' xenprof report history --time=00:01 --last=1m
refuses "an interval with no series" 'by=time' xenprof report history --interval=5s
refuses "too many intervals" 'at most' xenprof report history --by=time --interval=1ms
refuses "a file given twice" 'same samples' xenprof report one.data fleet
refuses "an unknown host" 'such as big' xenprof report history --host=small
refuses "an empty directory" 'holds no recording' sh -c 'mkdir empty && xenprof report empty'
refuses "diff with one side" 'against' xenprof diff history

# Runs a command with the history in serve's place, which only this process sees.
as_served() {
	unshare --mount sh -c 'mount -t tmpfs none /var/lib && mkdir -p /var/lib/xenprof/history &&
		cp history/* /var/lib/xenprof/history && chmod 700 /var/lib/xenprof/history && "$@"' - "$@"
}
if as_served true 2>/dev/null; then
	prints "with no file, report reads serve's history" '^Recorded: 240.00 s in 4 files' as_served xenprof report
	prints "and says so" "last 10 min of serve's history" as_served xenprof export -o served.html
	prints "diff reads it too" 'more +guest9 ' as_served xenprof diff --time=00:03:45+5s --against=before
	cp other.data xenprof.data
	prints "a recording in the default place comes first" "reading ./xenprof.data; for serve's" as_served xenprof report
else
	skip "serve's history is the default" "it needs a mount namespace, and so root"
fi
finish
