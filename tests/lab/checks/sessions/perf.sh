# shellcheck shell=sh disable=SC2016
# lab-more: --need guest-5.10
# The perf source: in guests that profile themselves, and in dom0.
# shellcheck source=tests/lab/checks/lib.sh
. /checks/lib.sh
cd /tmp || exit

mkdir tools
cp "$(command -v xenprof)" "$(command -v xenprof-agent)" "$(command -v xenprof-coordinator-linux)" tools
guest() {
	lab-guest "$@" --memory 384 --file /tmp/tools/xenprof --file /tmp/tools/xenprof-agent \
		--file /tmp/tools/xenprof-coordinator-linux -- sleep 1000
}
# record_in GUEST ARGUMENTS: the recording becomes $file.
record_in() {
	file=/tmp/$1.data
	check "$1: record $2" lab-exec "$1" "cd /tmp && tools/xenprof record -F 199 $2"
	lab-exec "$1" base64 /tmp/xenprof.data | base64 -d >"$file"
}
# Its kernel still has a hypercall page.
guest pv --kernel 5.10 &
guest pvh --type pvh --vcpus 2 &
wait

record_in pv '--system-wide -- sh -c "planted fork 2; sleep 2"'
check "the report says where it ran" sh -c "xenprof report $file | grep 'a guest of Xen 4'"
select_rows layer,process,symbol
named "hypercall stubs are named" '.layer == "kernel" and (.symbol | test("^xen_hypercall_(mmu|multicall|update_va)"))'
between "idle is apart, in percent" "$(percent '.layer == "idle"' true)" 25 70
between "and is not the kernel's work" "$(percent '.layer == "kernel" and .symbol == "xen_hypercall_sched_op"' true)" 0 3
select_stacks --process=fork
between "stacks run from a program to its hypercalls, and show what Linux could not unwind, in percent" \
	"$(stack_percent ';main;run_fork;.*;.unknown callers.;xen_hypercall' ';_Fork;.*xen_hypercall')" 90 100

record_in pvh '-- shares 3'
select_rows symbol --layer=user
between "fifty" "$(percent '.symbol == "fifty"' true)" 46 54
between "twenty" "$(percent '.symbol == "twenty"' true)" 16 24

online=/sys/devices/system/cpu/cpu1/online
lab-exec pvh "echo 0 >$online"
record_in pvh "--system-wide -- sh -c 'echo 1 >$online; sleep 2; taskset 2 planted chain 2'"
select_rows cpu,symbol
named "a CPU that comes online is sampled" '(.cpu | tostring) == "1" and .symbol == "link_30"'
record_in pvh "--system-wide -- sh -c 'echo 0 >$online; echo 1 >$online; sleep 2; taskset 2 planted chain 2'"
select_rows cpu,symbol
named "and one that goes and comes back" '(.cpu | tostring) == "1" and .symbol == "link_30"'

file=/tmp/dom0.data
xenprof record -q -o $file -- true
same "in dom0, a command has the whole host sampled" "$(json_report $file .xen_observed)" true
planted chain 1000 &
xenprof record -q -o $file -d 1 --pid=$!
kill $!
same "but --pid is by perf" "$(json_report $file .source)" perf
select_rows process,symbol
named "which names it" '.process == "chain" and .symbol == "link_30"'
finish
