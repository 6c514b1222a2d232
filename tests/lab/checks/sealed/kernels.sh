# shellcheck shell=sh
# lab-more: --xen stock --need 'payload hvm guest-5.10 snapshot-5.10' --dom0-args kernel=5.10
# lab-more: --xen stock --need 'payload hvm snapshot-6.1' --dom0-args kernel=6.1
# lab-more: --xen stock --need 'payload hvm guest-6.12 snapshot-6.12' --dom0-args kernel=6.12
# lab-more: --xen stock --need 'payload hvm guest-newest snapshot-newest' --dom0-args kernel=newest
# lab-more: --xen stock --need 'payload hvm guest-fp snapshot-fp' --dom0-args kernel=fp
# A sealed guest of each type on one kernel, in a session with no options.
# shellcheck source=tests/lab/checks/sealed/lib.sh
. /checks/sealed/lib.sh
cd /share || exit

: "${kernel:?give it in --dom0-args}"
sealed_guest "hvm-$kernel" --type hvm --kernel "$kernel" --vcpus 2 --kernel-args pti=on &
sealed_guest "pvh-$kernel" --type pvh --kernel "$kernel" --vcpus 2
sealed_guest "pv-$kernel" --kernel "$kernel" --vcpus 2
install_payload
wait

file=$kernel.xp
check "$kernel: a session with no options runs" record_all "
	for type in pv pvh hvm; do
		lab-exec \$type-$kernel $in_guest mixed 3 >/tmp/\$type-$kernel.pids
	done"
check "$kernel: kept plus lost equals taken" is_whole "$file"
for domain in "pv-$kernel" "pvh-$kernel" "hvm-$kernel"; do
	check_mixed "$kernel"
done
check_kaslr_and_kpti

# Code is named from the drain that finds it to the last one that still does.
xl destroy "pv-$kernel"
xl destroy "pvh-$kernel"
file=$kernel-late.xp
lab-exec "$domain" 'killall -9 bpf; rmmod wp512 || rmmod sha3_generic || rmmod sha3 libsha3' >/dev/null
record_all "lab-exec $domain 'load-hash-module; taskset 2 planted module 2 & planted bpf 2; wait'" >/dev/null 2>&1
select_rows process,symbol --layer=kernel
for load in module bpf; do
	between "$domain: percent named of code that is loaded in the session: $load" \
		"$(percent "$has_name" ".process == \"$load\"")" 75 100
done
finish
