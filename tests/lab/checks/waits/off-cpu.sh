# shellcheck shell=sh disable=SC2016
# lab-more: --xen stock --need 'payload hvm guest-6.12'
# Time off the CPU: writers on slow disks, waits for QEMU, and a lock holder that is preempted.
# shellcheck source=tests/lab/checks/sessions/off-cpu-lib.sh
. /checks/sessions/off-cpu-lib.sh
cd /share || exit

# sleep_of DOMAIN FILTER: a jq filter over its row of `report --blocked`.
sleep_of() {
	json_report "$file" ".sleep[] | select(.domain == \"$1\") | $2" --blocked
}

lab-guest db --type hvm --memory 512 --disk --kernel-args iomem=relaxed &
lab-guest mail --disk --agent --kernel 6.12 &
lab-guest web --type pvh --vcpus 2 &
lab-guest vault --type pvh --disk &
install_payload
wait
for guest in db mail vault; do slow_disk $guest 20; done
keep_busy db 'off-cpu write /dev/xvdb 2000'
keep_busy mail 'off-cpu write /dev/xvdb'
keep_busy vault 'off-cpu write /dev/xvdb'
await 60 lab-exec db grep ready /tmp/load.log
await_agent mail

file=blocked.xp
check "a session runs" xenprof record -d 10 -o $file --active-domains=mail --passive-domains=all --private-domains=vault
for domain in db mail; do
	select_stacks --blocked
	between "$domain: percent of blocked time in the writer's whole stack" \
		"$(stack_percent ';main;commit_transactions;write_journal;.*pwrite.*;blkdev_write_iter;' .)" 70 100
	between "$domain: percent of the surveyed time that a thread is blocked" \
		"$(sleep_of $domain '.threads_ms / .surveyed_percent')" 80 110
	between "$domain: percent of the time that is surveyed" "$(sleep_of $domain .surveyed_percent)" 40 100
	between "$domain: percent of its sleep that is I/O wait" \
		"$(sleep_of $domain '100 * .io_wait_ms / (.io_wait_ms + .idle_ms)')" 80 100
done
same "an idle guest has no blocked thread, and no I/O wait" \
	"$(sleep_of web '[.threads_ms, .io_wait_ms, .idle_ms > 10000] | tojson')" '[0,0,true]'
same "a private guest's are unknown" \
	"$(sleep_of vault '[.threads_ms, .io_wait_ms, .note] | tojson')" '[null,null,"unknown: private"]'
same "a writer has the finding on disks, and the idle guest has not" \
	"$(json_report $file '[.findings[] | select(.kind == "io").domain] - ["db"] | join(" ")')" mail
check "kept plus lost equals taken" is_whole $file
between "db: blocked time is no CPU time, in ms" \
	"$(json_report $file '[.rows[].ms] | add' --by=layer --domain=db)" 1 3000
xl destroy vault
xl destroy mail

# The platform device's port is QEMU's. So is its memory, past the grant tables at its start.
mmio=$(lab-exec db awk '/xen-platform-pci/ { sub(/-.*/, "", $1); print "0x" $1 }' /proc/iomem)
mmio=$(printf 0x%x $((mmio + 0x800000)))
keep_busy db "off-cpu port 0x10 & off-cpu mmio $mmio"
file=qemu.xp domain=db
xenprof record -d 6 -o $file
select_stacks --blocked
between "percent of waits for QEMU that have the port, below its reader" \
	"$(stack_percent ';main;read_port;.qemu port 0x10. ' 'qemu')" 20 80
between "and that have the address, below its reader" \
	"$(stack_percent ";main;read_mmio;.qemu mmio $mmio. " 'qemu')" 20 80
between "they make up this percent of its offline time" \
	"$(json_report $file '100 * .sleep[0].qemu_ms / .vcpus[0].offline_ms' --blocked --domain=db)" 65 100.1

xl vcpu-pin db 0 1
xl vcpu-pin web 0 1
xl vcpu-pin web 1 0
xl vcpu-pin 0 all 0
keep_busy db 'off-cpu phases'
keep_busy web 'off-cpu lock'
file=lock.xp domain=web
xenprof record -d 10 -o $file
select_stacks --waiting --vcpu=0
between "percent of a preempted vCPU's waiting that is in the lock's holder" \
	"$(stack_percent ';contend;hold_lock' .)" 70 100
same "while its CPU time goes to those who spin" \
	"$(json_report $file '.rows[0].symbol' --by=symbol --domain=web)" spin_for_lock
between "waiting by symbol adds up to Xen's account, in percent" \
	"$(json_report $file '100 * ([.rows[].ms] | add) / ([.vcpus[].waiting_ms] | add)' \
		--waiting --by=symbol --domain=web)" 99.9 100.1
domain=db
select_stacks --waiting
between "percent of waiting in a function that runs three quarters of the time" \
	"$(stack_percent long_phase _phase)" 55 92
domain=web
select_stacks --wall-clock
between "a wall-clock graph has the holder waiting" "$(stack_percent 'hold_lock.*;.waiting. ' .)" 10 35
between "and the spinner running" "$(stack_percent 'spin_for_lock [0-9]' .)" 25 65
finish
