# SPDX-License-Identifier: GPL-3.0-or-later
# Debian's QEMU with our performance counters.
# shellcheck shell=bash

QEMU_OPTIONS=(
	--target-list=x86_64-softmmu --without-default-features --without-default-devices
	--with-devices-x86_64=lab --enable-tcg --enable-virtfs --enable-attr --enable-cap-ng
	--enable-fdt=system --disable-debug-info --disable-werror --disable-qom-cast-debug
	--disable-stack-protector --disable-pie --disable-install-blobs
	--with-git-submodules=ignore --extra-ldflags=-no-pie
)

build_qemu() {
	local tree=$CACHE/qemu-tree

	source_tree "$tree" bookworm qemu-system-x86 "$1"
	update_patch "$tree" "$LAB"/qemu/*.patch
	install -C -m 644 "$LAB/qemu/lab-pmu.c" "$tree/src/target/i386/tcg/sysemu/"
	install -C -m 644 "$LAB/qemu/lab-pmu.h" "$tree/src/include/hw/i386/"
	install -C -m 644 "$LAB/qemu/devices.mak" "$tree/src/configs/devices/x86_64-softmmu/lab.mak"
	if [ ! -e "$tree/build/build.ninja" ]; then
		rm -rf "$tree/build"
		mkdir "$tree/build"
		(cd "$tree/build" && ../src/configure "${QEMU_OPTIONS[@]}")
	fi
	nice ninja -C "$tree/build" -j "$(nproc)" qemu-system-x86_64
	cp "$tree/build/qemu-system-x86_64" .

	unpack bookworm root qemu-system-data seabios
	cp root/usr/share/seabios/bios-256k.bin root/usr/share/qemu/{kvmvapic,multiboot_dma}.bin .
	rm -r root
}

qemu_piece() {
	local settings

	settings="$(package_field bookworm qemu-system-x86 Version) ${QEMU_OPTIONS[*]}"
	piece qemu "$settings $(digest_files tests/lab/qemu)" build_qemu "$settings"
}
