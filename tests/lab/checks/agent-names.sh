# shellcheck shell=sh disable=SC2016
# lab:
# Active domains: the names of processes, programs and modules, and an agent's own life.
# shellcheck source=tests/lab/checks/lib.sh
. /checks/lib.sh
# shellcheck source=tests/lab/checks/naming-lib.sh
. /checks/naming-lib.sh

start_guest web --type pv --cpus 1
start_guest db --type pvh --cpus 1
start_guest bare --type pvh --no-driver --cpus 1
lab-guest plain --cpus 0 -- 'while :; do head -c 1000000 /dev/urandom >/dev/null; sleep 0.5; done'
wait

file=/tmp/together.xp
xenprof start -q -o $file --active-domains=web,db --passive-domains=plain \
	--passive-images="$(lab-image plain vmlinuz)"
for domain in web db Domain-0; do
	run_in $domain 'planted ratio 6'
done
for domain in web db; do
	lab-exec $domain "$name_workloads"
done
lab-exec web 'modprobe dummy && ip link set dummy0 up && planted udp 3 && rmmod dummy'
xenprof stop >/dev/null
xl destroy plain

for domain in web db Domain-0; do
	check_ratio
done
domain=plain
select_rows symbol
named "the passive guest beside them has its kernel's names" '.symbol | test("chacha")'
for domain in db web; do
	check_names
	check_user_stacks
done
between "web: a module that came and went is named, and unwound to main" \
	"$(stack_percent ';main;run_udp;.*;dummy_xmit' ';dummy_xmit')" 90 100
check "an agent in an unlisted domain says what would admit it" \
	grep -q -e --active-domains=bare /var/log/xen/guest-bare.log

for domain in web db bare; do
	for workload in pingpong spawn; do
		record_workload $workload "planted $workload 4"
		read -r right wrong <<-EOF
			$(right_process_percent)
		EOF
		if [ $domain = bare ]; then
			same "bare: with no driver, $right% of $workload has its process and none a wrong one" "$wrong" 0
		else
			between "$domain: the right process under $workload" "$right" 99 100
		fi
	done
done
check "the report says that there was no driver" sh -c "xenprof report $file | grep -q 'no driver'"

refuses "a second agent is refused" 'another agent, with pid' lab-exec web xenprof-agent

# An agent that joins a running session, with a recording of its own.
domain=db
restart_agent='kill $(pidof xenprof-agent); while pidof xenprof-agent; do sleep 0.1; done
	xenprof-agent -o /tmp/own.xp >/dev/console 2>&1 &
	until [ -e /tmp/own.xp ]; do sleep 0.2; done'
record_workload joined "$restart_agent; planted ratio 2; sleep 1; planted chain 1" --no-stacks >/dev/null
select_rows symbol
in_dom0=$(samples '.symbol == "three_parts"')
file=/tmp/own.xp
lab-exec db 'base64 /tmp/own.xp' | base64 -d >$file
select_rows symbol
named "an agent that joined late keeps its own recording" '.symbol == "three_parts"'
same "db: it has the samples that dom0's has" "$(samples '.symbol == "three_parts"')" "$in_dom0"
same "db: it is whole once the session ends" "$(query $file layer .complete)" true
record_workload ended 'planted chain 2; kill $(pidof xenprof-agent)
	while pidof xenprof-agent; do sleep 0.1; done; base64 /tmp/own.xp >/tmp/own.txt' >/dev/null
file=/tmp/own.xp
lab-exec db 'cat /tmp/own.txt' | base64 -d >$file
same "db: and when SIGTERM comes first" "$(query $file layer .complete)" true

# A restore breaks the channel, and in a PV guest moves the driver's pages.
domain=web file=/tmp/restored.xp
xenprof start -q -o $file --active-domains=web
xl save web /tmp/web.saved >/dev/null 2>&1 && xl restore -q /tmp/web.saved >/dev/null 2>&1
rm /tmp/web.saved
await 30 xenstore-exists "/local/domain/$(xl domid web)/data/xenprof/agent"
lab-exec web 'sleep 2; planted chain 2'
xenprof stop >/dev/null
domain=$(xl domid web)
select_rows process,symbol
named "a restored guest's agent comes back" '.process == "chain" and .symbol == "link_30"'
same "its kernel has not warned" "$(lab-exec web 'dmesg | grep -c WARNING')" 0
finish
