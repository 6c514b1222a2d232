# shellcheck shell=sh disable=SC2016
# The guest's part of tests/bench/side-by-side: sh side-by-side-guest.sh FUNCTION ARG...
set -e

start_servers() {
	pace job sh /checks/sealed/in-guest.sh start_servers 1
}

# About five seconds of a database, at a billion instructions a second. It waits for a word from
# dom0, which costs far less than lab-exec.
job() {
	xenstore-watch -n 2 data/go >/dev/null
	watch_agent 0 5
	pace job from-disk redis-benchmark -q -c 4 -P 16 -r 1000 -t set,get,lpush,lpop -n 150000
	wait
	cat /tmp/times
}

# steady PROGRAM WARM SECONDS: the nanoseconds for a unit of its work.
steady() {
	case $1 in
	redis) pace "$(pidof redis-server)" "$2" "$3" from-disk redis-benchmark -q -t get -P 16 -c 4 -n 2000000000 ;;
	nginx) pace reads "$2" "$3" from-disk wrk -t 1 -c 4 -d 1000 http://127.0.0.1:80/ ;;
	# The text is exactly one block, so each turn is the same work.
	xz) pace lines "$2" "$3" sh -c 'exec 3>&1
		text=$(strings /disk/usr/bin/redis-server | head -c 65535).
		while printf %s "$text"; do echo >&3; done | from-disk xz --block-size=${#text} >/dev/null' ;;
	compile) pace lines "$2" "$3" sh -c 'cd /share/compiler
		while ./gcc -B . -O2 -c source.i -o /tmp/source.o; do echo; done' ;;
	fork) pace lines "$2" "$3" sh -c 'while :; do
		for _ in 1 2 3 4 5 6 7 8; do twin-a 1e6; done; echo; done' ;;
	loop) pace lines "$2" "$3" fixed-loop 10 again ;;
	esac
}

# watch_agent DELAY SECONDS
watch_agent() {
	# shellcheck disable=SC2046 # a list
	cpu-times "$1" "$2" $(pidof xenprof-agent | sed 's/[0-9]*[0-9]/agent=&/g') >/tmp/times &
}

# timed QUIET WARM SECONDS PROGRAM: its time, and then the agent's.
timed() {
	watch_agent $(($1 + $2)) "$3"
	sleep "$1"
	steady "$4" "$2.1" "$3"
	wait
	cat /tmp/times
}

# The guest has no counters, so perf samples by a timer.
start_perf() {
	perf record -q -B -N -a -F 499 -o /tmp/perf.data "$@" >/dev/console 2>&1 &
	until [ -s /tmp/perf.data ]; do sleep 0.1; done
}

stop_perf() {
	killall -KILL perf
	rm /tmp/perf.data
}

"$@"
