# shellcheck shell=sh
# lab-more:
# dom0's work for guests' networks and disks, on their bills.
# shellcheck source=tests/lab/checks/lib.sh
. /checks/lib.sh
# shellcheck source=tests/lab/checks/naming-lib.sh
. /checks/naming-lib.sh

sink='nc -ll -p 5001 -e dd of=/dev/null bs=64k 2>/dev/null'
lab-guest sender --type pv --kernel 5.10 --net --kernel-args ipv6.disable=1
lab-guest receiver --type pvh --kernel 6.12 --net --kernel-args ipv6.disable=1
lab-guest writer --type pvh --disk
lab-guest idle --net --disk --kernel-args ipv6.disable=1

domain=Domain-0 file=/tmp/between.xp
in_poll='.symbol | test("^xenvif_(poll|tx_)")'
lab-exec receiver "$sink >/dev/null &"
lab-exec sender "ping -c 1 10.99.0.$(xl domid receiver); ping -c 1 10.99.0.254" >/dev/null
xenprof start -q -o $file --no-stacks
lab-exec sender "timeout 4 nc 10.99.0.$(xl domid receiver) 5001 </dev/zero" >/dev/null
lab-exec writer 'timeout 3 dd if=/dev/zero of=/dev/xvdb bs=4k oflag=direct' >/dev/null
xenprof stop >/dev/null
select_work serves,process,symbol
between "netback's polling is billed to the two guests that talk" \
	"$(percent '.serves == "sender" or .serves == "receiver"' "$in_poll")" 95 100
between "netback's thread for the receiver is billed to it" "$(percent '.serves == "receiver"' \
	"(.process | startswith(\"vif$(xl domid receiver).\")) and (.symbol | test(\"^xenvif_rx\"))")" 100 100
between "blkback is billed to the guest that writes" \
	"$(percent '.serves == "writer"' '(.process | test("xvdb")) and (.symbol | test("blk"))')" 100 100
named "there is work that stays shared" '.serves == ""'
for guest in sender receiver writer; do
	between "$guest's bill has milliseconds of dom0's" \
		"$(query $file domain ".bill[] | select(.domain == \"$guest\").backend_ms")" 20 1e9
done
same "the idle guest is billed nothing" "$(samples '.serves == "idle"')" 0

# With dom0 as the other end, whatever netback polls is the sender's.
file=/tmp/alone.xp
sh -c "exec $sink" &
listener=$!
xenprof start -q -o $file --no-stacks
lab-exec sender "timeout 3 nc 10.99.0.254 5001 </dev/zero" >/dev/null
xenprof stop >/dev/null
kill $listener
select_work serves,symbol
between "polling under any thread is billed to the guest that sent" \
	"$(percent '.serves == "sender"' "$in_poll")" 95 100
same "and to no other" "$(samples '.serves != "sender" and .serves != ""')" 0

# An HVM guest's QEMU is busy while it boots.
xl destroy idle
file=/tmp/hvm.xp
xenprof record -q -o $file --no-stacks -- lab-guest emulated --type hvm
select_work serves,process
between "QEMU is billed to its guest" "$(percent '.serves == "emulated"' '.process | test("^qemu")')" 99 100
finish
