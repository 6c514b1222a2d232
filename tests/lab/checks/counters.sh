# shellcheck shell=sh disable=SC2016
# lab: --cpu zen --xen-args watchdog
# lab: --cpu intel --xen-args watchdog
# Counters on today's CPUs, beside Xen's watchdog.
# shellcheck source=tests/lab/checks/lib.sh
. /checks/lib.sh
cd /tmp || exit

lab-guest web -- "$urandom_loop"

check "two events at once" xenprof record -d 4 -e CPU_CLK_UNHALTED -e instructions:3000000 -o two.xp
check "kept plus lost equals taken" is_whole two.xp
for event in CPU_CLK_UNHALTED instructions; do
	same "$event finds ChaCha" "$(xenprof report two.xp --event=$event --domain=web --layer=kernel \
		--by=symbol --format=json | jq -r '.rows[0].symbol')" chacha_permute
done
between "cycles agree with Xen's account, in percent" "$(sampled_percent two.xp web)" 97 103

began=$(date +%s)
refuses "a counter that never advances is noticed" "not advanced" \
	xenprof record -d 100 -e branch-misses -o stuck.xp
between "after this many ms of sampling" "$(value stuck.xp .duration_ms)" 0 2000
between "and the session ends, in seconds" $(($(date +%s) - began)) 0 50

before=$(nmis)
xenprof record -q -d 4 -F 3 --no-stacks -o slow.xp
between "the watchdog ticks during a session" $(($(nmis) - before - $(value slow.xp .taken))) 4 1000
sleep 1
before=$(nmis)
sleep 2
between "and after it" $(($(nmis) - before)) 2 100
finish
