# shellcheck shell=sh
# What check scripts share, in the lab's dom0 and in tests/cli. They print TAP for tests/run.

failures=0

# check NAME COMMAND...: passes if COMMAND does. Its output is shown on failure.
check() {
	check_name=$1
	shift
	if check_output=$("$@" 2>&1); then
		echo "ok - $check_name"
	else
		echo "not ok - $check_name"
		echo "$check_output" | head -n 40 | sed 's/^/#   /'
		failures=$((failures + 1))
	fi
}

skip() {
	echo "skip - $1: $2"
}

# between NAME VALUE LOW HIGH: passes if VALUE is a number in that range, and shows it.
between() {
	check "$1 ($2)" awk -v value="$2" -v low="$3" -v high="$4" \
		'BEGIN { exit !(value ~ /^-?[0-9.e+-]+$/ && value + 0 >= low && value + 0 <= high) }'
}

# same NAME VALUE EXPECTED
same() {
	check "$1" is_same "$2" "$3"
}

is_same() {
	[ "$1" = "$2" ] || { echo "got '$1', expected '$2'" && false; }
}

# refuses NAME PATTERN COMMAND...: passes if COMMAND fails with PATTERN and a remedy.
refuses() {
	refusal_name=$1
	shift
	check "$refusal_name" is_refused "$@"
}

is_refused() {
	refusal_pattern=$1
	shift
	refusal=$("$@" 2>&1) && { echo "succeeded: $refusal" && return 1; }
	echo "$refusal"
	echo "$refusal" | grep -qE -e "$refusal_pattern" && echo "$refusal" | grep -q 'remedy: '
}

# query FILE KEYS FILTER: a jq filter over the report's JSON.
query() {
	xenprof report "$1" --by="$2" --format=json | jq -r "$3"
}

# await SECONDS COMMAND...: waits until COMMAND succeeds.
await() {
	await_end=$(($(date +%s) + $1))
	shift
	until "$@" >/dev/null 2>&1; do
		[ "$(date +%s)" -lt "$await_end" ] || return 1
		sleep 0.2
	done
}

# Ends a script. Without this line tests/run counts it as cut short.
finish() {
	echo "# finished"
	[ "$failures" = 0 ]
	exit
}
