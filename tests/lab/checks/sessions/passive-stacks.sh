#!/bin/sh
# Stacks of passive guests: Linux of each type and version, unikernels, and bad stack pointers.
# lab-more: --xen patched
# shellcheck source=tests/lab/checks/lib.sh
. /checks/lib.sh

fold() {
	file=$1
	select_stacks --unit=samples
}

# has_stack DOMAIN PATTERN
# shellcheck disable=SC2317 # called through check
has_stack() {
	grep "^$1;" "$stacks" | grep -qE "$2"
}

# reaching FILE DOMAIN KEY: the share of the domain's stacks whose end, by KEY, is an entry point.
reaching() {
	query "$1" "domain,$3" "[.rows[] | select(.domain == \"$2\" and (.$3 // \"\") != \"\")] |
		(map(select(.$3 == \"complete\" or .$3 == \"no user stack\").samples) | add) * 100 /
		(map(.samples) | add)"
}

# crossing_kernel DOMAIN: the share of its stacks that are not cut inside the kernel. Busybox's own
# code has no CFI, so many are cut there.
crossing_kernel() {
	awk -v domain="$1;" 'index($0, domain) == 1 { all += $NF
		if (!/;\[cut: / || /;\[cut: no user stack\]|;busybox[+]/) some += $NF }
		END { print 100 * some / all }' "$stacks"
}

# boot NAME TYPE PROGRAM [CONFIGURATION]
boot() {
	config="kernel = '$(which "$3")'"
	[ "$2" != hvm ] || config="firmware_override = '$(which "$3")'; vga = 'none'; vnc = 0
		bios = 'seabios'; bios_path_override = '/lab/hvm/bios-256k.bin'; nographic = 1
		device_model_version = 'qemu-xen'
		device_model_override = '/usr/local/lib/lab-device-model'"
	echo "name = '$1'; type = '$2'; ${4:-memory = 32}; $config" >/tmp/config
	xl create -q /tmp/config
}

# Each guest that is named forks for three seconds, in turn.
cat >/tmp/fork-in-turn <<'END'
for guest; do
	lab-exec "$guest" "timeout 3 sh -c 'while :; do (:); done'" 2>/dev/null
done
true
END

lab-guest hvm-6.1 --type hvm --memory 192 --kernel-args pti=on &
lab-guest pv-5.10 --kernel 5.10 --memory 192
lab-guest pv-6.1 --memory 192
lab-guest pv-6.12 --kernel 6.12 --memory 192
lab-guest pvh-5.10 --type pvh --kernel 5.10 --memory 192
wait
set -- pv-5.10 pv-6.1 pv-6.12 pvh-5.10 hvm-6.1

text=$(lab-exec hvm-6.1 grep -m 1 -w _stext /proc/kallsyms)
check "the HVM guest's kernel is moved by KASLR ($text)" test "${text%% *}" != ffffffff81000000
lab-exec pv-6.1 "grep ' [tTW] ' /proc/kallsyms | gzip -1 | base64" | base64 -d >/tmp/kallsyms.gz

images=$(for guest; do echo "$guest=$(lab-image "$guest" vmlinuz)"; done | xargs | tr ' ' ,)
check "five guests are recorded" xenprof record -o /share/linux.xp \
	--passive-domains="$(echo "$@" | tr ' ' ,)" --passive-images="$images" -- \
	sh /tmp/fork-in-turn "$@"
fold /share/linux.xp
for guest; do
	between "$guest: stacks reach the kernel's entry point, in percent" \
		"$(crossing_kernel "$guest")" 95 100
	check "$guest: a stack runs from the system call entry through fork" has_stack "$guest" \
		';entry_SYSCALL_64[^;]*;do_syscall_64;([^;]*;){1,2}kernel_clone;copy_process;'
	check "$guest: a stack crosses a page fault" has_stack "$guest" \
		';asm_exc_page_fault;exc_page_fault;.*handle_mm_fault'
done
check "a stack leaves the interrupt stack for the task's" has_stack hvm-6.1 \
	';entry_SYSCALL_64.*;asm_sysvec_[^;]*;sysvec_[^;]*;'
into_xen=';xen_mc_flush;xen_hypercall_[^;]*;[^;]*;lstar_enter;pv_hypercall;do_mmu(ext_op|_update);'
check "a stack runs through hypercall_page, then by Xen's frame pointers" \
	has_stack pv-5.10 "$into_xen"
between "Xen's stacks are complete by frame pointers, in percent" \
	"$(reaching /share/linux.xp pv-6.1 xen_end)" 95 100

check "a guest is recorded with xen-syms" xenprof record -o /share/cfi.xp \
	--xen="$(lab-image xen)" --passive-domains=pv-5.10 -- sh /tmp/fork-in-turn pv-5.10
fold /share/cfi.xp
check "a stack runs through hypercall_page, then by Xen's CFI" has_stack pv-5.10 "$into_xen"
between "Xen's stacks are complete by CFI, in percent" \
	"$(reaching /share/cfi.xp pv-5.10 xen_end)" 95 100

names() {
	xenprof report /share/linux.xp --by=domain,address,symbol --format=csv "$@" | md5sum
}
same "a vmlinuz gives the names that its vmlinux does" "$(names)" \
	"$(names --passive-images="pv-5.10=$(lab-image pv-5.10),hvm-6.1=$(lab-image hvm-6.1)")"
refuses "another kernel's kallsyms is refused" 'not the kernel' \
	xenprof report /share/linux.xp --passive-images=pv-5.10=/tmp/kallsyms.gz
check "a kallsyms saved at another slide fits" \
	xenprof report /share/linux.xp --passive-images=hvm-6.1=/tmp/kallsyms.gz
for guest; do
	xl destroy "$guest"
done

# shellcheck disable=SC2317 # called through check
resolvers_are() {
	is_same "$(grep -lx xenprof-resolve /proc/[0-9]*/comm 2>/dev/null | wc -l)" "$1"
}
lab-guest one --type pvh --memory 192
lab-guest two --type pvh --memory 192
cp "$(lab-image one vmlinuz)" /tmp/copy
xenprof start -q -o /share/copies.xp --passive-domains=one,two --passive-images="$(lab-image one vmlinuz),/tmp/copy"
check "copies of a kernel share a resolver" resolvers_are 1
xl destroy one
xl destroy two
check "which ends after its guests" await 45 resolvers_are 0
check "and the session goes on" xenprof stop

# The second kernel has another slide, so the first one's would give it wrong names.
lab-guest again --type hvm --disk -- "$urandom_loop"
prepare_kexec again
xenprof start -q --no-stacks -o /share/kexec.xp --passive-images="again=$(lab-image again vmlinuz)"
sleep 1
kexec_guest again "$urandom_loop"
# shellcheck disable=SC2317 # await calls it
has_two_lives() {
	sleep 2 && [ "$(query /share/kexec.xp domain,symbol \
		'[.rows[] | select(.symbol == "chacha_permute" and .samples > 100)] | length')" = 2 ]
}
check "after a kexec a guest is a new life, with its names at the new slide" await 90 has_two_lives
xenprof stop
between "and the two have no more time than passed, in percent" "$(value /share/kexec.xp \
	'100 * ([.domains[] | select(.name | startswith("again")).running_ms] | add) / .duration_ms')" 10 101
xl destroy again

for guest in unikernel unikernel-fp; do
	boot $guest pv $guest
	check "$guest is recorded" xenprof record -d 1 -o /share/$guest.xp --passive-domains=$guest
	xl destroy $guest
	fold /share/$guest.xp
	between "$guest: stacks have the planted callers, in percent" \
		"$(stack_percent ';_start;unikernel_main[ ;]' ^$guest)" 97 100
	between "$guest: the innermost function is under them, in percent" \
		"$(stack_percent ';_start;unikernel_main;outer;middle;inner ' ^$guest)" 30 100
	check "$guest: so is the hypercall" has_stack $guest ';outer;middle;[^;]*xen_version'
done
refuses "another unikernel's file is refused" 'its code differs' \
	xenprof report /share/unikernel.xp --passive-images="unikernel=$(which unikernel-fp)"

for type in pv pvh hvm; do
	boot $type $type bad-stacks
	check "$type: bad stack pointers are recorded" xenprof record -d 1 -o /share/bad.xp \
		--passive-domains=$type --passive-images="$(which bad-stacks)"
	check "$type: the guest is unharmed" sh -c "xl list $type | grep -E ' [-r]----- '"
	xl destroy $type
	fold /share/bad.xp
	same "$type: each bad stack is sampled, and is one frame deep" \
		"$(sed -n "s/^$type;\(\[[^;]*;\)*spin_\([a-z_]*\) .*/\2/p" "$stacks" | sort -u | xargs)" \
		"ballooned in_xen mmio non_canonical unmapped unpopulated wrapping"
	same "$type: no stack has a second frame of the guest" "$(grep -c "^$type;.*spin_.*spin_" "$stacks")" 0
done

# Touching a page of a guest that populates on demand uses up one of the few that it has.
unpopulated_pages() {
	xl dmesg -c >/dev/null
	xl debug-keys q
	xl dmesg | sed -n 's/.*PoD entries=\([1-9][0-9]*\) .*/\1/p'
}
boot demand pvh bad-stacks 'memory = 16; maxmem = 512'
sleep 1
before=$(unpopulated_pages)
xenprof record -q -d 2 -o /share/demand.xp --passive-domains=demand \
	--passive-images="$(which bad-stacks)"
fold /share/demand.xp
check "a guest with few pages to spare is named, with its stack on an unpopulated page" \
	has_stack demand spin_unpopulated
same "and nothing of it is populated" "$(unpopulated_pages)" "${before:-some}"
xl destroy demand
xenprof record -q -o /share/demand.xp --allow-absent --passive-domains=demand -- sh -c \
	'lab-guest demand --type pvh --memory 300 --maxmem 1200'
file=/share/demand.xp domain=demand
select_rows symbol --layer=kernel
between "Linux is named while it boots, in percent" "$(percent '.symbol // "" | test("^[a-z_]")' true)" 60 100
domain=''
xl destroy demand
check "no domain lingers" await 5 sh -c 'xl list | wc -l | grep -qx 2'
finish
