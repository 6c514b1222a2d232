# shellcheck shell=sh disable=SC2016
# lab-pending:
# Agents on each kernel, beside perf; and dom0's work for guests' networks and disks, on their bills.
# shellcheck source=tests/lab/checks/lib.sh
. /checks/lib.sh
# shellcheck source=tests/lab/checks/naming-lib.sh
. /checks/naming-lib.sh

sink='nc -ll -p 5001 -e dd of=/dev/null bs=64k 2>/dev/null'
lab-guest sender --agent --type pv --kernel 5.10 --net --kernel-args ipv6.disable=1
lab-guest receiver --agent --type pvh --kernel 6.12 --net --kernel-args ipv6.disable=1
lab-guest writer --agent --type pvh --disk --perf --memory 400
lab-guest idle --net --disk --kernel-args ipv6.disable=1
await_agent sender receiver writer

for domain in sender receiver writer; do
	record_workload module 'modprobe dummy && ip link set dummy0 up && planted udp 3 && rmmod dummy'
	select_stacks
	between "$domain: a module that came and went is named, and unwound to main" \
		"$(stack_percent ';main;run_udp;.*;dummy_xmit' ';dummy_xmit')" 90 100
done
for domain in receiver sender; do
	record_steady fork 2
	count_processes
	between "$domain: a fork loop's samples have their process" "$right_percent" 99 100
	[ $domain = sender ] || check_complete "under a fork loop"
done
check_fork_loop

domain=writer
# Paths from main on, as percentages. perf's timer cannot fire in Xen or with interrupts off, so it
# gives that time to the code that resumes; ours is folded likewise. Aliases and thunks are evened out.
share_paths() {
	sed -n 's/.*;main;/main;/p' |
		sed -E 's/;(\[|asm_sysvec_).* / /; s/;entry_SYSCALL.*exit_to_user_mode.* / /
			s/;[^; ]*thunk[^; ]*//g; s/;_+(GI_+|libc_)?/;/g' |
		awk '{ paths[$1] += $NF; all += $NF } END { for (p in paths) print 100 * paths[p] / all, p }' |
		sort -rn
}

lab-exec writer 'perf record -q -F 499 --call-graph dwarf,2048 -o /tmp/perf.data planted steady 8 &&
	perf script -i /tmp/perf.data --no-inline -F ip,sym 2>/dev/null | awk "
		NF { path = \$2 \";\" path }
		!NF { paths[path]++; path = \"\" }
		END { for (p in paths) print \";\" substr(p, 1, length(p) - 1), paths[p] }"' |
	share_paths >/tmp/perf.paths
record_workload steady 'planted steady 8'
select_rows layer --process=steady
echo "# writer: Xen has $(percent '.layer == "xen"' true)% of the steady workload, which perf gives to the guest"
select_stacks --process=steady
share_paths <"$stacks" >/tmp/our.paths
head -n 10 /tmp/perf.paths | while read -r theirs path; do
	awk -v theirs="$theirs" -v path="$path" '$2 == path { ours = $1 }
		END { printf "%.1f %.1f %s\n", theirs, ours, path }' /tmp/our.paths
done >/tmp/compared
sed 's/^/# perf, xenprof: /' /tmp/compared
same "writer: perf's ten heaviest paths are all among ours" "$(awk '$2 > 0' /tmp/compared | wc -l)" 10
between "writer: each within 3 points" \
	"$(awk '{ d = $1 > $2 ? $1 - $2 : $2 - $1; if (d > most) most = d } END { print most }' /tmp/compared)" 0 3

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
