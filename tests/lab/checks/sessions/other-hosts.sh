# shellcheck shell=sh disable=SC2016
# lab-more: --xen stock --dom0-args xenstored=oxenstored --need 'hvm payload'
# What XCP-ng and Qubes do otherwise than Debian: oxenstored, xapi's records and labels, tapdisk,
# stub domains, polling for stacks, and a dom0 in which the agent cannot run.
# shellcheck source=tests/lab/checks/lib.sh
. /checks/lib.sh
# shellcheck source=tests/lab/checks/naming-lib.sh
. /checks/naming-lib.sh
cd /tmp || exit

uuid_of() {
	basename "$(xenstore-read "/local/domain/$1/vm")"
}

# spinner PATH: prints a command line that makes a busy program with that name.
spinner() {
	echo "{ echo '#!/bin/sh'; echo 'while :; do :; done'; } >$1 && chmod +x $1"
}

check_xapi_backends() {
	sh -c "$(spinner /tmp/tapdisk); $(spinner /tmp/qemu-system-i386)"
	lab-exec one "$(spinner /tmp/qemu)"
	# What a guest can write proves nothing.
	xenstore-write "/local/domain/$two/device/9pfs/0/backend" "/local/domain/$one/backend/9pfs/$two/0"
	await_agent one
	file=bills.xp domain=''
	xenprof start -q -o $file --no-stacks --active-domains="$(uuid_of "$one")"
	./tapdisk &
	tapdisk=$!
	mkdir -p /dev/shm/td3-$tapdisk
	touch /dev/shm/td3-$tapdisk/vdi-0 "/dev/shm/td3-$tapdisk/vbd-$two-768"
	lab-exec one "timeout 1 /tmp/qemu -xen-domid $two" >/dev/null
	timeout 1 ./qemu-system-i386 -machine pc-i440fx-2.10,accel=xen -xen-domid "$one" -xen-domid-restrict
	xenprof stop >/dev/null
	kill $tapdisk
	select_work domain,serves,process,layer
	between "tapdisk is billed by its files" "$(percent '.serves == "two"' '.process == "tapdisk" and .layer == "user"')" 99 100
	between "QEMU is billed by xapi's arguments" \
		"$(percent '.serves == "one"' '(.process | test("^qemu-system")) and .layer == "user"')" 99 100
	named "under oxenstored, an agent names a guest that is listed by UUID" '.domain == "one" and .process == "qemu"'
	same "which cannot bill a guest by that guest's own keys" "$(samples '.domain == "one" and .serves != ""')" 0

	xenstore-rm "/local/domain/$two/device/9pfs"
	xenstore-write "/xenops/domain/$two/device/vbd/768/backend" "/local/domain/$one/backend/vbd3/$two/768"
	await_agent one
	xenprof record -q -o $file --no-stacks --active-domains=one -- \
		sh -c 'lab-exec one "timeout 1 /tmp/qemu -xen-domid $0; sleep 1" >/dev/null' "$two"
	select_work domain,serves,process,layer
	between "and can by xapi's record of its disk" "$(percent '.serves == "two"' '.process == "qemu" and .layer == "user"')" 99 100
}

check_labels() {
	label='my vm, old' typed='my vm\, old' uuid=$(uuid_of "$two")
	xenstore-write "/local/domain/$one/name" "$label" "/local/domain/$two/name" "$label"
	refuses "a twin is refused by name" "$uuid" xenprof record -d 1 --passive-domains="$typed"
	# xapi's first step of a migration.
	check "and taken by its UUID" xenprof record -q -o twins.xp --passive-domains="$uuid" -- \
		sh -c 'sleep 1; set-uuid $0 "${1%-*}-000000000000"; sleep 2' "$two" "$uuid"
	set-uuid "$two" "$uuid"
	same "it alone is listed, and is one domain though its handle changed" \
		"$(value twins.xp '[.domains[] | select(.name | test("my vm")) | "\(.mode) \(.domid)"] | sort | join(", ")')" \
		"passive $two, unlisted $one"
	refuses "a report refuses the name too" "$uuid" xenprof report twins.xp --domain="$typed"
	xenstore-write "/local/domain/$one/name" one "/local/domain/$two/name" two
}

# without_agent HOW CAUSE [SCRIPT]: record beside an agent that is this script, or beside none.
without_agent() {
	rm -rf bin && mkdir bin && cp /usr/local/bin/xenprof /usr/local/bin/xenprof-coordinator-* bin
	[ -z "${3-}" ] || { printf '#!/bin/sh\n%s\n' "$3" >bin/xenprof-agent && chmod +x bin/xenprof-agent; }
	rm -f alone.xp
	check "a session goes on when dom0's agent $1" sh -c 'bin/xenprof record -q -o alone.xp -- \
		dd if=/dev/urandom of=/dev/null bs=1M count=20 2>said || { cat said; false; }'
	same "and says why once" "$(grep -c "$2" said)" 1
	check "as does the report" sh -c 'xenprof report alone.xp | grep "$0"' "$2"
	same "dom0's kernel has names" "$(hottest alone.xp Domain-0)" chacha_permute
}

# The lab's Linux and Debian's QEMU, by the protocol in Xen's docs/misc/stubdom.txt.
make_stub_domain() {
	sysroot=$(realpath /usr/lib/xen-*/boot/../../../..)
	cp "$sysroot"/usr/lib/xen-*/bin/vchan-socket-proxy /usr/bin/
	cp "$sysroot"/usr/lib/x86_64-linux-gnu/libxenvchan.so.* /usr/lib/x86_64-linux-gnu/
	mkdir -p stub/root/etc/lab stub/root/qemu stub/bin
	cp -r /lab/hvm/root/usr/bin/* /lab/hvm/root/usr/lib/x86_64-linux-gnu/* /lab/hvm/keymaps \
		/usr/bin/vchan-socket-proxy /usr/lib/x86_64-linux-gnu/libxenvchan.so.* stub/root/qemu/
	rm stub/root/qemu/libc.so.*
	echo stub >stub/root/etc/hostname
	cat >stub/root/etc/lab/command <<-'END'
		# Debian's QEMU does not start under the limits that newer kernels put on a guest's privcmd.
		rmmod xen-privcmd
		modprobe xen-privcmd unrestricted=1
		modprobe xen-blkfront
		until [ -e /dev/xvda ]; do sleep 0.1; done
		target=$(xenstore-read target)
		argv=$(xenstore-read "/local/domain/$target/vm")/image/dm-argv
		for n in $(xenstore-list "$argv" | sort); do set -- "$@" "$(xenstore-read -R "$argv/$n")"; done
		export LD_LIBRARY_PATH=/qemu
		/qemu/xen-qemu-system-i386 -L /qemu "$@" -chardev socket,id=qmp,path=/tmp/qmp,server=on,wait=off \
			-mon chardev=qmp,mode=control &
		until [ -e /tmp/qmp ]; do sleep 0.1; done
		exec /qemu/vchan-socket-proxy --mode=server 0 \
			"/local/domain/$(xenstore-read domid)/device-model/$target/qmp-vchan" /tmp/qmp
	END
	(cd stub/root && find . | cpio -o -H newc 2>/dev/null) | cat /lab/guest-6.1/initramfs - >stub/initramfs
	cat >stub/config <<-END
		device_model_stubdomain_override = 1; stubdomain_memory = 320
		stubdomain_kernel = '$(realpath /lab/guest-6.1/kernel)'; stubdomain_ramdisk = '/tmp/stub/initramfs'
		stubdomain_cmdline = '$(cat /lab/kernel-args)'
	END
	# lab-guest finds this xl first.
	cat >stub/bin/xl <<-'END'
		#!/bin/sh
		[ "$1" != create ] || { sed -i s/backendtype=qdisk/script=lab-block/ "$3"; cat /tmp/stub/config >>"$3"; }
		exec /usr/bin/xl "$@"
	END
	chmod +x stub/bin/xl
	modprobe -a loop xen-blkback
}

check_stub_domain() {
	make_stub_domain
	file=stub.xp domain=''
	check "libxl boots an HVM guest with a Linux stub domain" xenprof record -q -o $file --no-stacks \
		--passive-domains=one -- env PATH="/tmp/stub/bin:$PATH" timeout 80 lab-guest hvm --type hvm
	check "in which its QEMU runs" lab-exec hvm-dm 'grep -s xen-qemu /proc/[0-9]*/comm | grep .'
	select_work domain,bill
	named "the stub domain has samples" '.domain == "hvm-dm (for hvm)"'
	between "all of which are on its guest's bill" "$(percent '.bill == "hvm"' '.domain == "hvm-dm (for hvm)"')" 100 100
	between "whose backends took, as a percentage of the stub domain's time by Xen's account" "$(value $file \
		'100 * (.bill[] | select(.domain == "hvm").backend_ms) / (.domains[] | select(.name | test("^hvm-dm")).running_ms)')" 90 200
	same "nothing is on its own" "$(value $file '[.bill[] | select(.domain | test("-dm")).total_ms] | add // 0 | . == 0')" true
}

# shellcheck disable=SC2317 # called through check
is_not_paused() {
	xl list "$1" | awk 'NR == 2 { print; exit $5 ~ /p/ }'
}

# shellcheck disable=SC2317 # called through check
runs_while_stopped() {
	for _ in $(seq 25); do
		kill -STOP "$1"
		sleep 0.05
		is_not_paused one || break
		kill -CONT "$1"
		sleep 0.05
	done
	is_not_paused one
}

check_polling() {
	# Reads and writes take turns so quickly that a stack copied at another moment would mix them.
	for guest in one two hvm; do
		load $guest 'dd if=/dev/urandom of=/dev/null bs=1k'
		file=poll-$guest.xp domain=$guest
		while_running $guest xenprof record -q -d 4 --source=poll -o $file --passive-domains=$guest \
			--passive-images="$(lab-image $guest vmlinuz)" 2>/dev/null
		select_stacks --layer=kernel
		# An emulated CPU is so slow that some copies miss their deadline.
		sed -i '/not captured/d' "$stacks"
		# busybox has no unwind data, so they end in its first frame.
		between "$guest: polled stacks that reach dd" \
			"$(awk '/;dd;.*;busybox[+]/ { n += $NF } END { print n + 0 }' "$stacks")" 3 1e9
		between "$guest: as a percentage of those that were copied" "$(stack_percent ';dd;.*;busybox[+]' .)" 85 100
		select_stacks
		between "$guest: those in ChaCha come from read()" \
			"$(stack_percent 'do_syscall_64;ksys_read;vfs_read;|asm_' 'do_syscall_64.*chacha')" 100 100
	done
	xl unpause one
	xenprof start -q -F 1000 --source=poll -o killed.xp --passive-domains=one
	pid=$(xenprof status | awk '/^pid/ { print $2 }')
	check "a guest runs on whenever the session is stopped" runs_while_stopped "$pid"
	kill -CONT "$pid"
	sleep 0.2
	kill -9 "$pid"
	sleep 0.2
	check "or killed" is_not_paused one
	xenprof start -q -F 1000 --source=poll -o destroyed.xp --passive-domains=one 2>/dev/null
	sleep 1
	xl destroy one
	check "a guest that is destroyed while it is polled leaves nothing behind" await 3 sh -c "! xl list $one"
	check "and the session goes on" xenprof stop
}

install_payload
lab-guest one --agent &
lab-guest two --type pvh
wait
one=$(xl domid one) two=$(xl domid two)
same "the store is oxenstored" "$(cat /proc/[0-9]*/comm 2>/dev/null | grep xenstored)" oxenstored
check_xapi_backends
check_labels
without_agent "is missing" "not installed"
without_agent exits "no such system call" 'echo "xenprof-agent: no such system call" >&2; exit 1'
without_agent hangs "does not answer" 'exec sleep 100'
check_stub_domain
check_polling
finish
