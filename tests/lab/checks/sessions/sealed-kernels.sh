# shellcheck shell=sh disable=SC2016
# lab-more: --need guest-fp
# Sealed kernels: stacks by frame pointers, and modules that take turns at one address.
# shellcheck source=tests/lab/checks/lib.sh
. /checks/lib.sh

lab-guest pvh --type pvh --kernel fp &
lab-guest pv --type pv --kernel fp &
lab-guest turns --type pv &
wait

prepare='modprobe dummy && ip link set dummy0 up && ip link set lo up'
work='planted udp 1; planted fork 1; timeout 1 ping -q -A 127.0.0.1; true'
lab-exec pvh "$prepare"
lab-exec pv "$prepare"
file=/tmp/kernels.xp
xenprof start -q -F 1999 -o $file
lab-exec pvh "$work" &
lab-exec pv "$work"
wait
lab-exec turns 'modprobe algif_hash
	for seconds in 1.5 0.3 0.1 0.03 0.03; do
		modprobe dummy && ip link set dummy0 up && planted udp $seconds
		rmmod dummy
		modprobe sha3_generic && planted module $seconds
		rmmod sha3_generic
	done'
xenprof stop >/dev/null

for domain in pvh pv; do
	select_stacks --process=udp
	between "$domain: frame pointers lead from a module through the system call to main" \
		"$(stack_percent ';main;run_udp;.*;entry_SYSCALL_64.*;dummy_xmit' ';dummy_xmit')" 97 100
	between "$domain: and from an interrupt to what it interrupted" \
		"$(stack_percent ';main;.*(asm_sysvec_|hypervisor_callback)' 'asm_sysvec_|hypervisor_callback')" 90 100
	select_stacks --process=ping
	between "$domain: and from a softirq to the system call that raised it" \
		"$(stack_percent ';entry_SYSCALL_64.*;do_softirq.*;net_rx_action' ';do_softirq.*;net_rx_action')" 95 100
done
select_stacks --process=fork
between "pv: a hypercall, which makes no frame, keeps its caller" \
	"$(stack_percent ';xen_mc_flush;xen_hypercall_pv;.hypercall multicall' ';xen_hypercall_pv;.hypercall multicall')" 97 100

domain=turns
select_stacks --process=udp
between "turns: a module that is loaded during the session is named" "$(stack_percent ';dummy_xmit' .)" 0.5 100
select_rows process,image --layer=kernel
named "and so is the one that takes its place" '.image == "[sha3_generic]"'
same "turns: neither has a sample of the other" "$(samples '(.process == "udp" and .image == "[sha3_generic]") or
	(.process == "module" and .image == "[dummy]")')" 0
finish
