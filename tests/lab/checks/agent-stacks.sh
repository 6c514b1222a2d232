# shellcheck shell=sh disable=SC2016
# lab:
# Stacks from a program into Xen, on each kernel that the driver supports.
# shellcheck source=tests/lab/checks/lib.sh
. /checks/lib.sh
# shellcheck source=tests/lab/checks/naming-lib.sh
. /checks/naming-lib.sh

start_guest pv --type pv --cpus 1
start_guest pvh --type pvh --perf --memory 400 --cpus 1
start_guest old --type pv --kernel 5.10 --cpus 1
start_guest new --type pvh --kernel 6.12 --vcpus 2
wait

for domain in pv old new; do
	record_workload fork 'planted fork 4'
	check_complete "under a fork loop"
	between "$domain: and have their process" "$(right_process_percent | cut -d ' ' -f 1)" 99 100
	[ $domain != new ] || continue
	select_stacks --process=fork
	between "$domain: from main through libc, the fork path and a hypercall into Xen's page tables" \
		"$(stack_percent ';main;run_fork;[^;]*fork;.*;kernel_clone;.*;mmu(ext_op|_update)[^;]*;.*(page|l[1-4]_)' .)" 2 100
done

for domain in old new; do
	record_workload module 'modprobe dummy && ip link set dummy0 up && planted udp 3; planted chain 1'
	select_stacks
	between "$domain: a module is named, and unwound to main" \
		"$(stack_percent ';main;run_udp;.*;dummy_xmit' ';dummy_xmit')" 90 100
	between "$domain: a chain of calls reaches its entry" "$(stack_percent ';_start;.*;link_1;' 'link_30 ')" 99 100
done

domain=pvh
record_workload cpuid 'planted cpuid 2; planted secret 2'
check_complete "under a CPUID loop"
select_stacks --process=cpuid --layer=xen
between "pvh: from main into Xen's exit handler" \
	"$(stack_percent ';main;run_cpuid;.*svm_vmexit_handler' .)" 20 100
unpack-recording <"$file" >/tmp/unpacked
check "the unpacked recording has the names of the program with a secret" grep -q run_secret /tmp/unpacked
same "but not the secret on its stack" "$(grep -c STACK-4242 /tmp/unpacked)" 0

# Paths from main on, as percentages. perf names aliases otherwise, and stops at thunks.
share_paths() {
	sed -n 's/.*;main;/main;/p' | sed -E 's/;[^; ]*thunk[^; ]*//g; s/;_+(GI_+|libc_)?/;/g; s/_\[k\]//g' |
		awk '{ paths[$1] += $NF; all += $NF } END { for (p in paths) print 100 * paths[p] / all, p }' |
		sort -rn
}

lab-exec pvh 'perf record -q -F 499 --call-graph dwarf,2048 -o /tmp/perf.data planted steady 8 &&
	perf script -i /tmp/perf.data --no-inline -F ip,sym 2>/dev/null | awk "
		NF { path = \$2 \";\" path }
		!NF { paths[path]++; path = \"\" }
		END { for (p in paths) print \";\" substr(p, 1, length(p) - 1), paths[p] }"' |
	share_paths >/tmp/perf.paths
record_workload steady 'planted steady 8'
select_rows layer --process=steady
echo "# pvh: Xen has $(percent '.layer == "xen"' true)% of the steady workload, which perf cannot see"
select_stacks --process=steady --layer=kernel,user
share_paths <"$stacks" >/tmp/our.paths
head -n 10 /tmp/perf.paths | while read -r theirs path; do
	awk -v theirs="$theirs" -v path="$path" '$2 == path { ours = $1 }
		END { printf "%.1f %.1f %s\n", theirs, ours, path }' /tmp/our.paths
done >/tmp/compared
sed 's/^/# perf, xenprof: /' /tmp/compared
same "pvh: perf's ten heaviest paths are all among ours" "$(awk '$2 > 0' /tmp/compared | wc -l)" 10
between "pvh: each within 3 points" \
	"$(awk '{ d = $1 > $2 ? $1 - $2 : $2 - $1; if (d > most) most = d } END { print most }' /tmp/compared)" 0 3
finish
