# shellcheck shell=sh disable=SC2016
# lab: --xen stock --need 'payload hvm disk guest-6.12 snapshot-6.1 snapshot-6.12'
# Guests with nothing installed, and a session with no options: names, processes, stacks and secrets.
# shellcheck source=tests/lab/checks/sealed/lib.sh
. /checks/sealed/lib.sh
cd /share || exit

sealed_guest hvm --type hvm --vcpus 2 --programs --kernel-args pti=on &
sealed_guest pv --kernel 6.12 --vcpus 2
install_payload
wait

file=essentials.xp
check "a session with no options runs" record_all "
	lab-exec pv $in_guest mixed 2 >/tmp/pv.pids
	lab-exec hvm $in_guest mixed 2 >/tmp/hvm.pids
	lab-exec hvm '$in_guest drop_caches; $in_guest compress 2; $in_guest secrets' >/tmp/found"
check "kept plus lost equals taken" is_whole $file
domain=pv
check_mixed 6.12
domain=hvm
check_kaslr_and_kpti
check_mixed 6.1

select_work end --process=xz
between "percent of stacks of Debian's xz, from a disk, that reach their entry point" "$(percent '.end == "complete"' true)" 95 100
select_rows image --process=xz --layer=user
between "percent of its own time that is in its library on that disk" \
	"$(percent '.image == "/disk/usr/lib/x86_64-linux-gnu/liblzma.so.5"' true)" 80 100

same "a guest has a marker in a command line, an environment, a program and a file" "$(cat /tmp/found)" 4
select_stacks --process=secret
between "the program with another on its stack is unwound, in percent" "$(stack_percent ';main;run_secret' .)" 95 100
unpack-recording <$file >/tmp/unpacked
check "the unpacked recording names its function" grep -q run_secret /tmp/unpacked
same "and has neither marker" "$(grep -cE 'STACK-4242|HIDDEN-4242' /tmp/unpacked)" 0
finish
