# shellcheck shell=sh disable=SC2016
# Runs in the lab's dom0 for tests/bench/side-by-side, where a nanosecond is one instruction. With one
# CPU, a guest's slowdown is all that the host spends on it: in Xen, in dom0 and in the guest.
# shellcheck source=tests/lab/checks/lib.sh
. /checks/lib.sh
programs='' columns='' seconds=''
# shellcheck disable=SC1091 # written by tests/bench/side-by-side
. /share/settings
# Not in /share, where a write costs far more than on a disk.
cd /tmp || exit

in_guest() {
	lab-exec web sh /share/side-by-side-guest.sh "$@"
}

start_column() {
	case $1 in
	alone) ;;
	active) xenprof start -q -o active.xp --active-domains=web ;;
	sealed) xenprof start -q -o sealed.xp 2>/dev/null ;;
	no-waits) xenprof start -q -o no-waits.xp --no-waits 2>/dev/null ;;
	no-stacks) xenprof start -q -o no-stacks.xp --no-stacks 2>/dev/null ;;
	perf-g) in_guest start_perf -g ;;
	perf-dwarf) in_guest start_perf --call-graph dwarf ;;
	*) sh "/share/extra/$1.start" ;;
	esac
}

stop_column() {
	case $1 in
	alone) ;;
	active | sealed | no-waits | no-stacks) xenprof stop ;;
	perf-*) in_guest stop_perf ;;
	*) sh "/share/extra/$1.stop" ;;
	esac
}

# NAME=PID for each of dom0's processes that may work for a session.
processes() {
	grep -E '^(xenprof|xenstored)' /proc/[0-9]*/comm 2>/dev/null | awk -F '[/:]' '
		{ print ($5 ~ /worker/ ? "worker" : $5 ~ /agent/ ? "dom0-agent" : $5 ~ /xenstored/ ? $5 : "coordinator") "=" $3 }'
}

# keep COLUMN PROGRAM SECONDS
keep() {
	{ cat guest.times dom0.times && echo "seconds $3"; } >"figures/$1.$2"
	[ "$1" = alone ] || echo "# $1, $2: $(slowdown "$1" "$2")%; $(shares "$1" "$2")"
}

# run COLUMN PROGRAM QUIET WARM SECONDS: keeps its time, and then each process's.
run() {
	# shellcheck disable=SC2046 # a list
	cpu-times $(($3 + $4)) "$5" $(processes) >dom0.times &
	in_guest timed "$3" "$4" "$5" "$2" >guest.times
	wait $!
	keep "$1" "$2" "$5"
}

# start_with_job COLUMN: the job begins as soon as the column has started.
start_with_job() {
	go=/local/domain/$(xl domid web)/data/go
	in_guest job >guest.times &
	job=$!
	sleep 3
	start_column "$1"
	# shellcheck disable=SC2046 # a list
	cpu-times 0 5 $(processes) >dom0.times &
	xenstore-write "$go" "$1"
	wait $job $!
	keep "$1" job 5
}

# measure COLUMN PROGRAM. Before a steady load, the host goes quiet. The rings are drained at least
# once a second, so after one second of it the timed ones have whole drains of its samples.
measure() {
	case $1:$2 in
	*:job) ;;
	alone:*) run "$1" "$2" 1 0 "$seconds" ;;
	perf-*) run "$1" "$2" 1 0 1 ;;
	*)
		[ "$2" = loop ] || in_guest steady "$2" 0.1 0.2 >/dev/null
		run "$1" "$2" 4 1 "$seconds"
		;;
	esac
}

# slowdown COLUMN PROGRAM, in percent.
slowdown() {
	awk 'FNR == 1 { ns[++n] = $1 } END { printf "%.3f", 100 * (ns[2] / ns[1] - 1) }' \
		"figures/alone.$2" "figures/$1.$2"
}

# shares COLUMN PROGRAM: the slowdown's points by process. The rest is Xen's sampling and switching.
shares() {
	awk -F '[= ]' -v rest="$(slowdown "$1" "$2")" 'NF == 3 { ns[$1] += $3 } $1 == "seconds" { seconds = $2 }
		END {
			split("coordinator worker agent dom0-agent xenstored", names, " ")
			for (i = 1; i in names; i++) {
				points = ns[names[i]] / seconds / 1e7
				rest -= points
				if (points) printf "%s %.3f, ", names[i], points
			}
			printf "the rest %.3f", rest
		}' "figures/$1.$2"
}

# has COLUMN PROGRAM
has() {
	[ -e "figures/$1.$2" ]
}

print_table() {
	# shellcheck disable=SC2086 # a list
	echo "# slowdown, in % $(printf '%12s' $columns)"
	for program in $programs; do
		printf '# %-15s' "$program"
		for column in $columns; do
			printf '%12s' "$(if has "$column" "$program"; then slowdown "$column" "$program"; else echo -; fi)"
		done
		echo
	done
}

check_budgets() {
	for column in active sealed; do
		has $column "$1" || continue
		between "$1, $column: percent slower" "$(slowdown $column "$1")" 0.01 \
			"$([ "$1" = job ] && echo 1 || echo 0.5)"
		! has perf-dwarf "$1" || between "$1, $column: as a percentage of perf's dwarf mode" \
			"$(awk "BEGIN { printf \"%.0f\", 100 * $(slowdown $column "$1") / $(slowdown perf-dwarf "$1") }")" 1 50
	done
	! has active "$1" || ! has sealed "$1" ||
		between "$1: sealed is no slower than active's $(slowdown active "$1")" \
			"$(slowdown sealed "$1")" 0.01 "$(slowdown active "$1")"
	! has no-waits "$1" || ! has sealed "$1" || between "$1: points that waits add" \
		"$(awk "BEGIN { printf \"%.3f\", $(slowdown sealed "$1") - $(slowdown no-waits "$1") }")" -0.1 0.1
	! has no-stacks "$1" || between "$1, without stacks: percent slower" "$(slowdown no-stacks "$1")" 0 0.05
}

# A profile that has lost its samples or its stacks would be cheap too.
check_recording() {
	file=$1 domain=web
	same "$file: no sample is lost" "$(value "$file" .lost)" 0
	select_rows process,end --layer=kernel,user
	between "$file: percent of whole stacks with a process" \
		"$(percent '.end == "complete" and (.process | test("^[a-z]"))' true)" 90 100
}

check_first_look() {
	keep_busy web 'fixed-loop 10 again >/dev/null'
	command time -f %e -o unlooked xenprof start -q -o look.xp --private-domains=web
	xenprof stop
	command time -f %e -o looked xenprof start -q -o look.xp 2>/dev/null
	between "seconds that a first look adds to start's $(cat unlooked), while the guest competes for the CPU" \
		"$(cat looked unlooked | awk '{ s[NR] = $1 } END { print s[1] - s[2] }')" 0.01 1
	between "the worker's CPU time for that look, in ms" \
		"$(awk '{ printf "%.1f", $1 / 1e6 }' "/proc/$(pidof xenprof-worker)/schedstat")" 1 1000
	xenprof stop
}

mkdir figures
set -- /share/side-by-side-guest.sh /checks/sealed/in-guest.sh /share/compiler/*
[ -e "$3" ] || set -- "$1" "$2"
# shellcheck disable=SC2046 # a list
lab-guest web --type pvh --agent --programs --memory 768 $(printf -- '--file %s ' "$@") \
	$(case $columns in *perf-*) echo --perf ;; esac)
await_agent web
xenprof sampler load "$(lab-image xen livepatch)"
# Or blkback would drop its grants a minute from now, in some column's time.
echo 0 >/sys/module/xen_blkback/parameters/persistent_grant_unused_seconds
in_guest start_servers >/dev/null
# Once untimed, to bring the programs in from the disk.
for program in $programs; do
	in_guest steady "$(echo "$program" | sed s/job/redis/)" 0.02 0.05 >/dev/null
done
sleep 10

for column in alone $columns; do
	case "$column: $programs " in
	no-stacks:* | perf-*) start_column "$column" ;;
	*' job '*) start_with_job "$column" ;;
	*) start_column "$column" ;;
	esac
	for program in $programs; do measure "$column" "$program"; done
	stop_column "$column"
done
cp -r figures ./*.xp /share/ 2>/dev/null

print_table
for program in $programs; do check_budgets "$program"; done
for column in active sealed; do
	[ ! -e $column.xp ] || check_recording $column.xp
done
! has sealed job || check_first_look
finish
