#!/bin/sh
# `xenprof record` with no Xen: what it measures.
. tests/cli/perf/common

file=shares.data
check "an ordinary user records a command" as-user xenprof record -F 997 -o $file -- shares 1
shares_hold "through a thread, a fork and an exec"
select_stacks
between "a thread's stacks are whole, in percent" "$(stack_percent '^[^[]*;in_thread;fifty' fifty)" 99 100
between "a forked child's" "$(stack_percent ';_start;[^[]*;main;in_child;thirty' thirty)" 99 100
between "an executed program's" "$(stack_percent ';_start;[^[]*;main;twenty' twenty)" 99 100
same "each has its own process" "$(query $file pid,symbol '[.rows[] | select(.symbol | test("^(fif|thir|twen)ty")).pid] | unique | length')" 3
between "the time is the command's own, in ms" "$(json_report $file .ms)" 950 1e4
if grep -q '^counters  *no' verdicts; then
	prints "it says that it uses the timer" '^Source: +perf \(timer, as there are no hardware counters\), cpu-clock at 997 Hz' xenprof report $file
fi

same "its report speaks of neither domains nor Xen" "$(xenprof report $file | grep -ciE 'domain|\<xen\>')" 0
if grep -q '^kernel  *no' verdicts; then
	as-user xenprof record -q -o hidden.data -- dd if=/dev/zero of=/dev/null bs=1M count=5000 status=none
	between "the kernel's time is unobserved, and not the program's, in percent" \
		"$(query hidden.data layer '.rows[] | select(.layer == "unobserved").percent')" 70 100
	prints "and the report says why" '^Note: +the kernel is not sampled, as .*; .' xenprof report hidden.data
fi

file=short.data
as-user xenprof record -q -o $file -- planted spawn 0.5 3e7
select_rows process,symbol --layer=user
named "short-lived programs are named" '.process == "twin-a" and (.symbol | test("twin_a"))'
same "and none by another's names" "$(samples '.process == "twin-b" and (.symbol | test("twin_a"))')" 0

file=chain.data
as-user xenprof record -q -o $file -- planted chain 0.3
select_stacks
between "a chain of 30 calls with no frame pointers, in percent" \
	"$(stack_percent ";main;run_chain;$(seq -s ';' -f 'link_%g' 30)[; ]" link_30)" 100 100

file=flat.data
as-user xenprof record -q --no-stacks -o $file -- planted chain 0.2
select_rows process,symbol
named "--no-stacks keeps the names" '.process == "chain" and .symbol == "link_30"'

file=faults.data
as-user xenprof record -q -e page-faults:u:10 -o $file -- awk 'BEGIN { for (i = 0; i < 1e5; i++) a[i] = i }'
select_rows event,process
named "another event" '.event == "page-faults:u" and .process == "awk"'

# It has two threads when we attach, and its children come later.
file=pid.data
as-user shares 1.5 &
await 20 grep -q '^Threads:.2' /proc/$!/status
check "--pid ends with its process" as-user xenprof record --pid=$! -o $file
wait
select_stacks
between "a thread that was already running has whole stacks, in percent" \
	"$(stack_percent '^[^[]*;in_thread;fifty' 'fifty')" 99 100
between "and so has a later child" "$(stack_percent ';_start;[^[]*;main;twenty' twenty)" 99 100

file=late.data
mkfifo begin
as-user late_threads <begin &
process=$!
exec 3>begin
await 20 grep -q '^Threads:.1001' /proc/$process/status
as-user xenprof record -q -F 997 --pid=$process -o $file 3>&- &
# Its first event is open, and most are still to come.
until ! kill -0 $! || [ -n "$(find /proc/$!/fd -name 20)" ]; do :; done 2>/dev/null
exec 3>&-
await 20 test -s $file
touch go
wait
if xenprof report $file | grep -q '^Note: .*threads may be missing'; then
	skip "threads that begin while --pid attaches" "they went on beginning, and the report says so"
else
	same "threads that begin while --pid attaches are sampled" \
		"$(query $file tid,symbol '[.rows[] | select(.symbol == "late_work")] | length')" 60
fi

if [ "$(id -u)" != 0 ] || ! xenprof check | grep -q '^whole machine  *yes'; then
	skip "the kernel, and the whole machine" "they need root"
	finish
fi
file=all.data
xenprof record -q --system-wide -o $file -- dd if=/dev/zero of=/dev/null bs=1M count=10000 status=none
select_rows process,layer
named "the whole machine, with its kernel" '.process == "dd" and .layer == "kernel"'
if xenprof check | grep -q "^kernel's symbols  *yes"; then
	select_stacks --process=dd
	between "stacks run from a program into the kernel, in percent" \
		"$(stack_percent ';__libc_start_main.*;vfs_read' ';vfs_read')" 95 100
fi
finish
