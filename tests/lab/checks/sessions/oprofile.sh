# shellcheck shell=sh disable=SC2016
# lab-more: --timeout 900
# xenoprof's two sequences, as its users type them.
# shellcheck source=tests/lab/checks/lib.sh
. /checks/lib.sh
cd /tmp || exit

mkdir tools
cp "$(command -v xenprof)" "$(command -v xenprof-coordinator-linux)" "$(command -v xenprof-agent)" tools
guest() {
	lab-guest "$@" --memory 384 --file /tmp/tools/xenprof --file /tmp/tools/xenprof-coordinator-linux \
		--file /tmp/tools/xenprof-agent -- "$urandom_loop"
	lab-exec "$1" 'for name in opcontrol operf opreport; do ln -s /tmp/tools/xenprof /usr/bin/$name; done'
}
guest guest_0
mkdir -p /boot
ln -s "$(lab-image Domain-0)" /boot/vmlinux-dom0
ln -s "$(lab-image xen)" /boot/xen-syms
ln -s "$(lab-image guest_0)" /boot/vmlinux-domU

check "--shutdown when nothing runs" opcontrol --shutdown
refuses "a missing image fails the setting" /no/vmlinux opcontrol --vmlinux=/no/vmlinux
refuses "an unknown event fails the setting" "unknown event" opcontrol --event=NO_SUCH:100000
check "an option with no meaning says so" sh -c 'opcontrol --buffer-size=65536 2>&1 | grep "no meaning"'
check "an event is taken" opcontrol --event=CPU_CLK_UNHALTED:5000000

check "the passive sequence starts" sh -ec '
	opcontrol --init
	opcontrol --vmlinux=/boot/vmlinux-dom0
	opcontrol --xen=/boot/xen-syms
	opcontrol --reset
	opcontrol --passive-domains=1 --passive-images=/boot/vmlinux-domU --start'
sleep 2
check "a report on a running session says so" sh -c 'opcontrol --dump && opreport 2>&1 | grep -i running'
check "and stops" sh -ec 'opcontrol --stop; opcontrol --dump'
check "opreport -l has the guest's ChaCha on top" \
	sh -c 'opreport -l | head -n 20 | grep domain1 | head -n 1 | grep "domain1-kernel .*chacha_permute"'
check "--save keeps it" sh -c 'opcontrol --save=first && opreport session:first | grep domain1-kernel'
refuses "--save refuses a name in use" "in use" opcontrol --save=first
opcontrol --shutdown >/dev/null

check "the active sequence starts dom0's daemon, with one guest still to come" sh -ec '
	opcontrol --reset
	opcontrol --no-vmlinux
	opcontrol --start-daemon --active-domains=guest_0,guest_1'
guest guest_1 --type pvh
for name in guest_0 guest_1; do
	check "$name takes part" lab-exec $name sh -ec 'opcontrol --reset; opcontrol --no-vmlinux; opcontrol --start'
done
check "dom0 starts" opcontrol --start
sleep 6
check "and shuts down" opcontrol --shutdown
for name in guest_0 guest_1; do
	check "$name's own opreport has ChaCha on top" \
		lab-exec $name sh -c 'opreport -l -n | head -n 1 | grep chacha_permute'
	check "$name shuts down" lab-exec $name opcontrol --shutdown
done
between "dom0's opreport has ChaCha from the guests" "$(opreport -l | head -n 12 | grep -c chacha_permute)" 1 2

check "a guest profiles itself by the timer, with no session in dom0" lab-exec guest_1 sh -ec '
	opcontrol --reset --event=TIMER --start
	sleep 2
	opcontrol --event=default --shutdown
	opreport | grep "Profiling through timer interrupt"
	opreport -l -n | head -n 1 | grep chacha_permute'
own_command='cd /tmp; operf -g dd if=/dev/urandom of=/dev/null bs=1M count=40; opreport -l -n | head -n 1 | grep chacha_permute'
check "operf in a PV guest" lab-exec guest_0 sh -ec "$own_command"
check "and in dom0" sh -ec "$own_command"
finish
