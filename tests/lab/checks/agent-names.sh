# shellcheck shell=sh disable=SC2016
# lab:
# Active domains: the names of processes and programs, stacks into Xen, and an agent's own life.
# shellcheck source=tests/lab/checks/lib.sh
. /checks/lib.sh
# shellcheck source=tests/lab/checks/naming-lib.sh
. /checks/naming-lib.sh

lab-guest web --agent --type pv
lab-guest db --agent --type pvh
lab-guest plain
await_agent web db

file=/tmp/together.xp
xenprof start -q -o $file --active-domains=web,db --passive-domains=plain \
	--passive-images="$(lab-image plain)"
lab-exec plain 'head -c 10000000 /dev/urandom >/dev/null'
# Long enough that 2 points are well over three standard deviations.
planted ratio 12
lab-exec web "planted ratio 12; $name_workloads"
lab-exec db 'planted ratio 12; twin-a 5e7 & twin-b 5e7; wait; planted secret 1'
xenprof stop >/dev/null
xl destroy plain

for domain in Domain-0 db web; do
	check_ratio
done
check_names
check_user_stacks
domain=plain
select_rows symbol
named "the passive guest beside them has its kernel's names" '.symbol | test("chacha")'
unpack-recording <$file >/tmp/unpacked
check "the unpacked recording names the function with a secret" grep -q run_secret /tmp/unpacked
same "but has not the secret on its stack" "$(grep -c STACK-4242 /tmp/unpacked)" 0

domain=db
record_steady cpuid 2
check_complete "under a CPUID loop"
select_stacks --process=cpuid --layer=xen
between "db: a CPUID loop goes from main into Xen's exit handler" \
	"$(stack_percent ';main;run_cpuid;.exit [^;]*;.*svm_vmexit_handler' .)" 20 100

domain=web
record_steady fork 3
check_fork_loop
check "an agent in an unlisted domain says what would admit it" \
	grep -q -e --active-domains=db /var/log/xen/guest-db.log
refuses "a second agent is refused" 'another agent, with pid' lab-exec web xenprof-agent

for domain in web db; do
	for load in pingpong spawn; do
		record_workload $load "planted $load 2"
		count_processes
		between "$domain: the right process under $load" "$right_percent" 99 100
	done
done

# An agent with no driver joins a running session, and keeps a recording of its own.
end_agent='kill $(pidof xenprof-agent); while pidof xenprof-agent >/dev/null; do sleep 0.1; done'
record_workload joined "$end_agent"'; rmmod xenprof; rm /lib/modules/*/extra/xenprof.ko
	xenprof-agent -o /tmp/own.xp >/dev/console 2>&1 &
	until [ -e /tmp/own.xp ]; do sleep 0.2; done; planted ratio 1' --no-stacks
check "the report says that there was no driver" sh -c "xenprof report $file | grep -q 'db: .*no driver'"
select_rows symbol
in_dom0=$(samples '.symbol == "three_parts"')
file=/tmp/own.xp
lab-exec db 'base64 /tmp/own.xp' | base64 -d >$file
select_rows symbol
named "an agent that joined late keeps its own recording" '.symbol == "three_parts"'
same "db: it has the samples that dom0's has" "$(samples '.symbol == "three_parts"')" "$in_dom0"
same "db: it is whole once the session ends" "$(query $file layer .complete)" true

for load in pingpong spawn; do
	record_workload bare-$load "planted $load 2"
	count_processes
	same "db: with no driver, $right_percent% of $load has its process, and none a wrong one" "$crossed" 0
done
record_workload ended "$end_agent; base64 /tmp/own.xp" | base64 -d >/tmp/own.xp
same "db: its own recording is whole after SIGTERM too" "$(query /tmp/own.xp layer .complete)" true
xl destroy db

# A restore breaks the channel, and in a PV guest moves the driver's pages.
file=/tmp/restored.xp
xenprof start -q -o $file --active-domains=web --no-stacks
xl save web /tmp/web.saved >/dev/null 2>&1 && xl restore /tmp/web.saved >/dev/null 2>&1
await_agent web
warnings=$(lab-exec web 'sleep 1; planted chain 1; dmesg | grep -c WARNING')
xenprof stop >/dev/null
domain=$(xl domid web)
select_rows process,symbol
named "a restored guest's agent comes back" '.process == "chain" and .symbol == "link_30"'
same "its kernel has not warned" "$warnings" 0
finish
