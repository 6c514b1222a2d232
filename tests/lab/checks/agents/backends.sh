# shellcheck shell=sh
# lab-more:
# dom0's work for guests' networks and disks, on their bills.
# shellcheck source=tests/lab/checks/lib.sh
. /checks/lib.sh
# shellcheck source=tests/lab/checks/naming-lib.sh
. /checks/naming-lib.sh

sink='nc -ll -p 5001 -e dd of=/dev/null bs=64k 2>/dev/null'
# Broadcasts would be work for the idle guest, and rightly billed.
echo 1 >/proc/sys/net/ipv6/conf/default/disable_ipv6
lab-guest idle --net --kernel-args ipv6.disable=1 &
lab-guest receiver --type pvh --kernel 6.12 --net --kernel-args ipv6.disable=1 &
lab-guest writer --type pvh --disk &
lab-guest store --agent &
await 300 xl domid idle
misleading=vif$(xl domid idle)-q1-sending # and as long as a name can be
lab-guest sender --type pv --kernel 5.10 --net --vifname "$misleading" --kernel-args ipv6.disable=1
wait
for kind in unicast multicast broadcast; do
	echo 0 >"/sys/class/net/vif$(xl domid idle).0/brport/${kind}_flood"
done

domain=Domain-0 file=/tmp/between.xp
in_poll='.symbol | test("^xenvif_(poll|tx_)")'
# These two run in any guest's poll or interrupt, on top of whichever thread was running.
in_rx_thread='.symbol | test("^xenvif_rx_(?!queue_tail|interrupt)")'
lab-exec receiver "$sink >/dev/null &"
lab-exec sender "ping -c 1 10.99.0.$(xl domid receiver); ping -c 1 10.99.0.254" >/dev/null
xenprof start -q -o $file --no-stacks -F 2000
lab-exec sender "timeout 8 nc 10.99.0.$(xl domid receiver) 5001 </dev/zero" >/dev/null
lab-exec writer 'timeout 3 dd if=/dev/zero of=/dev/xvdb bs=4k oflag=direct' >/dev/null
xenprof stop >/dev/null
select_work serves,process,symbol
between "netback's polling is billed to the two guests that talk" \
	"$(percent '.serves == "sender" or .serves == "receiver"' "$in_poll")" 95 100
between "netback's thread for the receiver is billed to it" "$(percent '.serves == "receiver"' \
	"(.process | startswith(\"vif$(xl domid receiver).\")) and ($in_rx_thread)")" 100 100
between "blkback is billed to the guest that writes" \
	"$(percent '.serves == "writer"' '(.process | test("xvdb")) and (.symbol | test("blk"))')" 100 100
named "there is work that stays shared" '.serves == ""'
for guest in sender receiver writer; do
	between "$guest's bill has milliseconds of dom0's" \
		"$(query $file domain ".bill[] | select(.domain == \"$guest\").backend_ms")" 20 1e9
done
same "the idle guest is billed nothing" "$(samples '.serves == "idle"')" 0
# Sampling starts first. Linux calls kallsyms_show_value() to open /proc/modules too, as the agent
# does for each batch.
select_rows symbol --process=xenprof-agent --time=7-
named "dom0's agent is at work late in the session" true
same "but has read its kernel's symbols at the start" "$(echo "$rows" | natively jq -c '
	map(.symbol | select(test("kallsyms"))) - ["kallsyms_show_value"]')" '[]'

# With dom0 as the other end, whatever netback polls is the sender's. blkback's thread for the
# writer would go on waking ten times a second, which is rightly billed.
xl destroy writer
file=/tmp/alone.xp
sh -c "exec $sink" &
listener=$!
xenprof start -q -o $file --no-stacks -F 2000
lab-exec sender "timeout 8 nc 10.99.0.254 5001 </dev/zero" >/dev/null
xenprof stop >/dev/null
kill $listener
select_work serves,process,symbol
between "polling under any thread is billed to the guest that sent" \
	"$(percent '.serves == "sender"' "$in_poll")" 95 100
check "whose interrupts are named as if they were the idle guest's" grep -w "$misleading-q0-tx" /proc/interrupts
between "netback's thread for its renamed interface is billed to it" "$(percent '.serves == "sender"' \
	"(.process | startswith(\"$misleading\")) and ($in_rx_thread)")" 100 100
same "and nothing to any other" "$(samples '.serves != "sender" and .serves != ""')" 0

# A driver domain may bill the guest whose disk it holds, and no other.
lab-exec store 'modprobe -a loop xen-blkback && truncate -s 16M /tmp/disk && losetup /dev/loop0 /tmp/disk'
xl block-attach idle vdev=xvdc,backend=store,backendtype=phy,target=/dev/loop0
lab-exec store xenstore-write "backend/vbd/$(xl domid idle)/51744/physical-device" 7:0
lab-exec idle 'modprobe xen-blkfront; until [ -e /dev/xvdc ]; do sleep 0.1; done'
lab-exec store "printf '%s\n' '#!/bin/sh' 'while :; do :; done' >/tmp/qemu && chmod +x /tmp/qemu"
await_agent store
domain=store file=/tmp/driver-domain.xp
xenprof start -q -o $file --no-stacks -F 2000 --active-domains=store
lab-exec idle 'timeout 3 dd if=/dev/xvdc of=/dev/null bs=512 iflag=direct' >/dev/null
lab-exec store "timeout 1 /tmp/qemu -xen-domid $(xl domid sender)" >/dev/null
xenprof stop >/dev/null
select_work serves,process,symbol
between "a driver domain's blkback is billed to its guest" \
	"$(percent '.serves == "idle"' '(.process | test("xvdc")) and (.symbol | test("blk"))')" 95 100
named "it claims to be another guest's QEMU" '.process == "qemu"'
same "and is not believed" "$(samples '.serves == "sender"')" 0
finish
