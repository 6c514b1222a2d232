# shellcheck shell=sh disable=SC2016
# lab-more: --xen stock --need 'payload guest-no-btf snapshot-no-btf guest-text-symbols snapshot-text-symbols'
# Sealed guests whose kernels have no BTF, or only functions in kallsyms.
# shellcheck source=tests/lab/checks/sealed/lib.sh
. /checks/sealed/lib.sh
cd /share || exit

sealed_guest no-btf --type pvh --kernel no-btf --vcpus 2 &
sealed_guest text-symbols --type pvh --kernel text-symbols --vcpus 2
install_payload
wait

file=fewer-tables.xp
check "a session with no options runs" record_all "
	lab-exec no-btf 'taskset 2 planted pingpong 3; taskset 1 dd if=/dev/urandom of=/dev/null bs=1M count=30'
	lab-exec text-symbols $in_guest mixed 3 >/tmp/text-symbols.pids"

domain=no-btf
select_rows symbol --layer=kernel
between "$domain: percent of kernel samples with a name" "$(percent "$has_name" true)" 99 100
same "$domain: none differs from the kernel's own /proc/kallsyms" "$(misnamed $domain)" 0
select_stacks
between "$domain: percent of ChaCha that is under read()" "$(stack_percent 'do_syscall_64;.*vfs_read;' chacha)" 95 100
select_work space --vcpu=1
for rank in 0 1; do
	between "$domain: percent of a ping-pong in its address space number $rank" \
		"$(echo "$rows" | natively jq "100 * .[$rank].samples / (map(.samples) | add)")" 35 60
done
check "$domain: the report says what is missing" sh -c "xenprof report $file | grep '$domain.*BTF'"

domain=text-symbols
select_rows image,symbol --layer=kernel
between "$domain: percent of samples in the kernel's own text with a name" "$(percent "$has_name" '.image == "kernel"')" 99 100
same "$domain: none differs from the kernel's own /proc/kallsyms" "$(misnamed $domain)" 0
finish
