# What the native benchmarks share.
# shellcheck shell=bash disable=SC2034

samples=${1:-1000000}
root=$PWD
work=$root/build/bench/report-$samples
PATH=$root/build/bin:$root/build/lab:$PATH
failed=0

# measure RUNS COMMAND...: sets seconds (CPU time, the least of RUNS) and megabytes.
measure() {
	local runs=$1 TIMEFORMAT='%3U %3S'
	shift
	for _ in $(seq "$runs"); do
		{ time command time -f %M -o memory "$@" >/dev/null 2>errors; } 2>cpu ||
			{ cat errors >&2 && exit 1; }
		paste cpu memory
	done >timings
	read -r seconds megabytes < <(awk '{ printf "%.3f %.0f\n", $1 + $2, $3 / 1024 }' timings | sort -n)
}

# target TEXT CONDITION
target() {
	if awk "BEGIN { exit !($2) }"; then
		echo "ok - $1"
	else
		echo "not ok - $1"
		failed=1
	fi
}
