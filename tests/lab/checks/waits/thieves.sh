# shellcheck shell=sh disable=SC2016
# lab-more: --xen stock --need payload --smp 3
# lab-more: --smp 3
# Waits and their thieves under each scheduler, against what a sleeper measures and Xen counts.
# Debian's Xen lacks the null scheduler. Ours has it.
# shellcheck source=tests/lab/checks/lib.sh
. /checks/lib.sh
# shellcheck source=tests/lab/checks/waits/lib.sh
. /checks/waits/lib.sh
cd /share || exit

xenhypfs cat /xenprof >/dev/null 2>&1 || xenprof sampler load "$(lab-image xen livepatch)"
xl cpupool-cpu-remove Pool-0 1,2

record() {
	xenprof record -q --no-stacks -F 100 -o "$file" "$@"
}

thieves() {
	json_report "$file" "$1" --waiting --by=domain,thief
}

# share DOMAIN THIEF-PATTERN
share() {
	thieves "[.rows[] | select(.domain == \"$1\" and (.thief | test(\"$2\"))).share] | add // 0"
}

# The most that a domain's waits differ from Xen's count, in percent, among those with 50 ms.
disagreement() {
	thieves '.rows as $rows | [.domains[] | select(.domid < 32767 and .waiting_ms > 50) | .name as $name |
		100 * ([$rows[] | select(.domain == $name).ms] | add) / .waiting_ms - 100 | fabs] | max'
}

judge() {
	read -r median longest <<-END
		$(/tmp/said sleeper)
	END
	between "$1: the sleeper's wait is laid on the hogs, in percent" "$(share sleeper ^hog)" 95 100.001
	same "$1: and none on the bystander" "$(share sleeper bystander)" 0
	between "$1: which ran meanwhile, in percent" \
		"$(value "$file" '.vcpus[] | select(.domain == "bystander").running_percent')" 20 100
	for figure in "median $median" "longest $longest"; do
		between "$1: its ${figure% *} wait, in percent of the ${figure#* } us that it measured" \
			"$(value "$file" ".vcpus[] | select(.domain == \"sleeper\") | 100 * .${figure% *}_us / ${figure#* }")" 90 110
	done
	between "$1: every domain's waits add up to its runstates, within this percentage" "$(disagreement)" 0 1
}

# start_guests pinned|unpinned SLEEPS: unpinned hogs fill their pool, so the bystander is in dom0's.
start_guests() {
	if [ "$1" = pinned ]; then
		hogs=hog cpus=1
		waiter bystander test 2 spin
	else
		hogs='hog hog2 hog3' cpus=all
		waiter bystander Pool-0 all spin
	fi
	waiter sleeper test $cpus "sleep $2"
	for hog in $hogs; do
		waiter "$hog" test $cpus spin
	done
}

# The rate limit keeps a hog on its CPU for 100 ms or more. That dwarfs the few ms by which an
# emulated timer is late, which the sleeper measures too.
# shellcheck disable=SC2086 # a list
take_turns() {
	start_guests "$1" '20 3000000'
	# Beforehand, as it cannot time the wait for its first instruction.
	xl unpause sleeper
	record -- sh -c "for guest in $hogs bystander; do xl unpause \$guest & done; /tmp/said sleeper" >/dev/null
	each destroy $hogs bystander sleeper
}

# Here a vCPU keeps its CPU for good. So the sleeper leaves, and comes back to find it taken.
# shellcheck disable=SC2086 # a list
starve() {
	start_guests "$1" '1 7000000'
	xl unpause sleeper
	each unpause $hogs
	xl cpupool-migrate sleeper Pool-0
	xl cpupool-migrate sleeper test
	xl vcpu-pin sleeper 0 $cpus
	xl unpause bystander
	record -- sh -c "sleep 7; for guest in $hogs; do xl cpupool-migrate \$guest Pool-0; xl pause \$guest; done
		/tmp/said sleeper" >/dev/null
	each destroy $hogs bystander sleeper
}

check_cap() {
	file=$1-cap.xp
	waiter capped test 1 spin
	xl "sched-$1" -d capped -c 20
	xl unpause capped
	record -d 2
	between "$1: a capped guest's wait is laid on its cap, in percent" "$(share capped cap)" 95 100.001
	between "$1: and is all the time that it did not run, in percent" \
		"$(thieves '([.rows[] | select(.domain == "capped").percent] | add) +
			(.vcpus[] | select(.domain == "capped").running_percent)')" 99 101
	record -- sh -c 'xl pause capped; sleep 2; xl unpause capped'
	between "$1: but a pause is no wait, in ms" "$(thieves '(.vcpus[] | select(.domain == "capped") |
		.offline_ms + .waiting_ms) - ([.rows[] | select(.domain == "capped").ms] | add)')" 1900 9000
	xl destroy capped
}

check_loss_and_merging() {
	xl sched-credit2 -s -p test -r 0
	waiter ping test 1 'yield 1000000000 2000'
	waiter pong test 1 'yield 1000000000 2000'
	each unpause ping pong
	file=lossy.xp
	record --ring-pages=1 -- sh -c 'sleep 0.5; kill -STOP $PPID; sleep 1; kill -CONT $PPID; sleep 0.5'
	between "a full ring's loss is counted" "$(thieves .schedule.lost)" 1000 1e9
	between "its waits have no thief, in percent" "$(share ping unknown)" 20 100
	between "but still add up, within this percentage" "$(disagreement)" 0 1
	file=merged.xp
	record -d 2 --schedule-rate=0
	between "merged waits add up too" "$(disagreement)" 0 1
	between "and keep their thief, in percent" "$(share ping pong)" 95 100.001
	between "dom0's vCPUs wait for each other, in percent" "$(share Domain-0 own)" 20 100.001
	for option in --no-waits --source=poll; do
		record -d 0.2 "$option"
		same "with $option, waits are unknown" \
			"$(thieves '[.schedule, (.rows[] | select(.domain == "ping") | .thief, .ms, .waits)] | tojson')" \
			'[null,"[unknown]",null,null]'
	done
	each destroy ping pong
}

for scheduler in ${SCHEDULERS:-credit2 credit null}; do
	if ! xl cpupool-create 'name="test"' "sched=\"$scheduler\"" 'cpus="1,2"' >/dev/null 2>&1; then
		skip "$scheduler" "this Xen was built without it"
		continue
	fi
	case $scheduler in
	credit2) xl sched-credit2 -s -p test -r 300000 ;;
	credit) xl sched-credit -s -p test -t 100 -r 100000 ;;
	esac
	for pinning in pinned unpinned; do
		file=$scheduler-$pinning.xp
		if [ "$scheduler" = null ]; then starve $pinning; else take_turns $pinning; fi
		judge "$scheduler, $pinning"
	done
	case $scheduler in
	credit2) xl sched-credit2 -s -p test -r 1000 && check_cap credit2 && check_loss_and_merging ;;
	credit) xl sched-credit -s -p test -t 30 -r 1000 && check_cap credit ;;
	esac
	xl cpupool-destroy test
done
finish
