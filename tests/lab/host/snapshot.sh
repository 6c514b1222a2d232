# SPDX-License-Identifier: GPL-3.0-or-later
# The RAM and registers of a real Linux, stopped in plain QEMU, for the native tests.
# shellcheck shell=bash

snapshot_files() {
	local sysroot=$1 kernel=$2 disk=$3

	fill_base "$sysroot" root
	cp -a "$kernel/root/." "$LAB/snapshot/." root/
	(
		lock "make-$(digest <<<"$ROOT")"
		make -s -C "$ROOT" -j "$(nproc)" build/lab/planted
	)
	cp "$ROOT/build/lab/planted" root/usr/local/bin/
	cp "$disk/image" root/disk.image
	archive root >initramfs
	rm root/disk.image
	cp -a "$disk/root/disk" root/
}

# await_console WORD
await_console() {
	local line

	while read -r -t 600 -u "$console" line; do
		echo "$line"
		[[ $line != *"$1"* ]] || return 0
		[[ $line != *'end Kernel panic'* ]] || break
	done
	false
}

# Stop the machine, and print a line for each CPU: CPL, CR3, IP, SP, BP, the IDT, and the base of GS.
stop_cpus() {
	printf '%s\n' stop 'info registers -a' 'info status' >monitor.in
	sed -u '/VM status/q' <&"$monitor" | tr -d '\r' | awk '
		{ gsub(/ ?= */, " "); for (i = 1; i < NF; i++) value[$i] = $(i + 1) }
		$1 == "GS" { gs = $3 }
		$1 == "EFER" { print value["CPL"], value["CR3"], value["RIP"], value["RSP"], value["RBP"], value["IDT"], gs }'
}

# Whether each CPU in the file $1 is where snapshot.h promises.
cpus_are_in_place() {
	awk '{ place = place ($1 == 3 ? "user" : $3 ~ /^ffffffffc/ ? "module" : "kernel") " " }
		END { exit place != "kernel user module module user " }' "$1"
}

take_snapshot() {
	local qemu=$1 kernel=$3 console monitor machine tries=0

	snapshot_files "${@:2}"
	unpack_file bookworm qemu-system-data /usr/share/qemu/linuxboot_dma.bin >linuxboot_dma.bin
	mkfifo {console,monitor}.{in,out}
	exec {console}<>console.out {monitor}<>monitor.out
	setpriv --pdeathsig KILL "$qemu/qemu-system-x86_64" -L "$qemu" -L . -nodefaults -display none \
		-no-reboot -accel tcg,thread=single -cpu qemu64 -smp 5 -m 256 \
		-machine q35,sata=off,smbus=off,memory-backend=ram \
		-object memory-backend-file,id=ram,mem-path=memory,size=256M,share=on \
		-serial pipe:console -serial file:truth.tar.gz -monitor pipe:monitor \
		-kernel "$kernel/vmlinuz" -initrd initramfs -append "${KERNEL_ARGS/hvc0/ttyS0} pti=on panic=0" &
	machine=$!

	await_console @@idle
	until stop_cpus >idle && [ "$(grep -c '^0 .* ffff[0-9a-f]*$' idle)" = 5 ]; do
		echo cont >monitor.in
		((++tries < 100))
	done
	echo cont >monitor.in
	echo >console.in
	await_console @@busy
	until sleep 0.3 && stop_cpus >busy && cpus_are_in_place busy; do
		echo cont >monitor.in
		((++tries < 200))
	done
	echo quit >monitor.in
	wait "$machine"

	# In user mode, GS's base is the program's.
	paste -d ' ' busy idle | cut -d ' ' -f 1-6,14 >cpus
	cp --sparse=always memory ram
	tar -xf truth.tar.gz
	ln -s "$kernel/vmlinuz" .
	rm {console,monitor}.{in,out} idle busy memory truth.tar.gz initramfs linuxboot_dma.bin
}

snapshot_piece() {
	local qemu sysroot kernel disk inputs

	qemu=$(qemu_piece)
	sysroot=$(sysroot_piece 4.17)
	kernel=$(kernel_piece "$1")
	disk=$(disk_piece)
	inputs=$(digest_files tests/lab/{base,snapshot,host/snapshot.sh} tests/programs/workloads/{planted.c,burn.h})
	piece "snapshot-$1" "$sysroot $kernel $disk $inputs" take_snapshot "$qemu" "$sysroot" "$kernel" "$disk"
}

# link_snapshots KERNEL...
link_snapshots() {
	local name dir

	mkdir -p "$ROOT/build/snapshots"
	for name; do
		dir=$(snapshot_piece "$name")
		ln -sfn "$dir" "$ROOT/build/snapshots/$name"
	done
}
