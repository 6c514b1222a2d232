# SPDX-License-Identifier: GPL-3.0-or-later
# The files of dom0 and of the guests, as initramfs layers.
# shellcheck shell=bash

LIBDIR=usr/lib/x86_64-linux-gnu

make_root() {
	local dir

	mkdir -p "$1"/{usr/{bin,sbin,lib64,local/bin},$LIBDIR,dev,etc,proc,run,sys,tmp,var/log}
	for dir in bin sbin lib lib64; do
		ln -s "usr/$dir" "$1/$dir"
	done
}

# archive DIR: print it as an initramfs layer.
archive() {
	(cd "$1" && find . | cpio --quiet -o -H newc -R 0:0)
}

# Read the output of ldd, and print the libraries that it found.
found_libraries() {
	sed -n 's|.* => \(/.*\) (0x.*|\1|p' | sort -u
}

# copy_programs SYSROOT ROOT FILE...: put them in /usr/bin, with their libraries.
copy_programs() {
	local sysroot=$1 root=$2 file

	shift 2
	cp -L "$@" "$root/usr/bin/"
	for file; do
		"$sysroot/$LIBDIR/ld-linux-x86-64.so.2" --inhibit-cache --library-path \
			"$sysroot/$LIBDIR:$sysroot/$LIBDIR/pulseaudio" --list "$file"
	done | found_libraries | xargs -d '\n' cp -L -t "$root/$LIBDIR"
}

# unpack_sysroot SUITE DIR PACKAGE...: these and the libraries that they need.
unpack_sysroot() {
	local suite=$1 dir=$2 libraries

	shift 2
	libraries=$(libraries_of "$suite" "$@")
	make_root "$dir"
	# shellcheck disable=SC2086 # a list of package names
	unpack "$suite" "$dir" "$@" $libraries
}

fetch_sysroot() {
	local series=$1

	unpack_sysroot "$(suite_of_series "$series")" . "xen-utils-$series" xen-utils-common \
		xenstore-utils libxen-dev busybox-static jq libc-bin ncurses-base tmux util-linux
}

# Xen's tools and libraries for a series, unpacked.
sysroot_piece() {
	local version

	version=$(xen_version "$1")
	piece "sysroot-$1" "$version" fetch_sysroot "$1"
}

# What dom0 and guests share: busybox, the C library and the xenstore tools.
fill_base() {
	local sysroot=$1 root=$2 name

	make_root "$root"
	cp "$sysroot/bin/busybox" "$root/usr/bin/"
	for name in $("$sysroot/bin/busybox" --list | grep -vx busybox); do
		ln -s busybox "$root/usr/bin/$name"
	done
	copy_programs "$sysroot" "$root" "$sysroot"/usr/bin/xenstore-{chmod,exists,list,ls,read,rm,watch,write}
	cp -L "$sysroot/$LIBDIR"/{ld-linux-x86-64.so.2,libm.so.6,libgcc_s.so.1} "$root/$LIBDIR/"
	ln -s "/$LIBDIR/ld-linux-x86-64.so.2" "$root/usr/lib64/"
	cp -a "$LAB/base/." "$root/"
	printf '%s\n' root:x:0:0::/:/bin/sh nobody:x:65534:65534::/:/bin/false >"$root/etc/passwd"
	printf '%s\n' root:x:0: nogroup:x:65534: >"$root/etc/group"
}

build_dom0() {
	local series=$1 sysroot=$2 kernel=$3 tools=usr/lib/xen-$1 release

	release=$(cat "$kernel/release")
	fill_base "$sysroot" root
	copy_programs "$sysroot" root "$sysroot"/usr/{bin/jq,bin/flock,bin/tmux,sbin/xenhypfs} \
		"$sysroot/$tools"/bin/{xl,xentop,{,o}xenstored,xenconsoled,xenconsole,xenctx,xenpm} \
		"$sysroot/$tools"/bin/{xen-{init-dom0,livepatch,hptool,cpuid,diag,ucode},libxl-save-helper} \
		"$sysroot/$tools/bin/xentrace" "$(find "$sysroot/usr" -type f -name xenalyze)"
	install -D -m 644 -t root/etc/xen "$sysroot/etc/xen/oxenstored.conf"
	[ -z "${OPT[tools]}" ] || add_ready_tools root
	mkdir -p root/{"$tools",boot,usr/share/terminfo/l}
	cp -r "$sysroot/usr/lib/locale" root/usr/lib/
	ln -s /usr/bin "root/$tools/bin"
	ln -s "$sysroot/$tools/boot" "root/$tools/boot"
	find "$sysroot" -path '*/terminfo/l/linux' -exec cp {} root/usr/share/terminfo/l/ \;
	cp -a "$kernel/root/." "$LAB/dom0/." root/
	ln -s "$kernel/vmlinuz" "root/boot/vmlinuz-$release"
	ln -s /lab/driver/xenprof.ko "root/usr/lib/modules/$release/extra/"
	archive root >initramfs
	ls "root/$LIBDIR" >libraries
	rm -r root
}

dom0_piece() {
	local sysroot kernel tools=''

	sysroot=$(sysroot_piece "$1")
	kernel=$(kernel_piece "dom0-$1")
	[ -z "${OPT[tools]}" ] || tools="$(digest_directory "${OPT[tools]}") $(declare -f add_ready_tools)"
	piece "dom0-$1" "$sysroot $kernel $tools $(declare -f fill_base) $(digest_files tests/lab/{base,dom0})" \
		build_dom0 "$1" "$sysroot" "$kernel"
}

build_guest() {
	local sysroot=$1 kernel=$2

	fill_base "$sysroot" root
	cp -a "$kernel/root/." "$LAB/guest/." root/
	archive root >initramfs
	ls "root/$LIBDIR" >libraries
	ln -s "$kernel"/{kernel,vmlinuz,release} .
	rm -r root
}

guest_piece() {
	local sysroot kernel

	sysroot=$(sysroot_piece 4.17)
	kernel=$(kernel_piece "$1")
	piece "guest-$1" "$sysroot $kernel $(declare -f fill_base) $(digest_files tests/lab/{base,guest})" \
		build_guest "$sysroot" "$kernel"
}

build_perf() {
	unpack_sysroot bookworm sysroot linux-perf libpython3.11 libperl5.36
	make_root root
	copy_programs "$PWD/sysroot" root sysroot/usr/bin/perf
	archive root >initramfs
	rm -r sysroot
}

perf_piece() {
	local version

	version=$(package_field bookworm linux-perf Version)
	piece perf "$version" build_perf
}

build_newer_perf() {
	unpack_sysroot trixie sysroot linux-perf libpython3.13 libperl5.40
	make_root root
	copy_programs "$PWD/sysroot" root sysroot/usr/bin/perf
	cp -L "sysroot/$LIBDIR/ld-linux-x86-64.so.2" "root/$LIBDIR/"
	rm -r sysroot
}

# For the benchmarks, which run it outside the lab.
newer_perf_piece() {
	local version

	version=$(package_field trixie linux-perf Version)
	piece perf-6.12 "$version" build_newer_perf
}

build_systemd() {
	unpack_sysroot bookworm root systemd
	rm -r root/usr/share/{doc,locale,man} "root/$LIBDIR/gconv"
	archive root >initramfs
	rm -r root
}

systemd_piece() {
	local version

	version=$(package_field bookworm systemd Version)
	piece systemd "$version" build_systemd
}

# Debian's stripped programs with their libraries: a file system for /disk, and its files.
build_disk() {
	local PATH=$PATH:/usr/sbin:/sbin

	unpack_sysroot bookworm sysroot "$@"
	make_root root/disk
	copy_programs "$PWD/sysroot" root/disk sysroot/usr/{bin/{redis-{server,benchmark},wrk,xz},sbin/nginx}
	cp -L "sysroot/$LIBDIR"/{ld-linux-x86-64.so.2,libgcc_s.so.1} "root/disk/$LIBDIR/"
	ln -s "/$LIBDIR/ld-linux-x86-64.so.2" root/disk/usr/lib64/
	mke2fs -q -t ext4 -O ^has_journal -b 4096 -d root/disk image 32M
	rm -r sysroot
}

disk_piece() {
	local name packages=(redis-{server,tools} nginx wrk xz-utils) versions=''

	for name in "${packages[@]}"; do
		versions+=$(package_field bookworm "$name" Version)
	done
	piece disk "$versions" build_disk "${packages[@]}"
}

# The device model, and a boot disk whose GRUB reads a tar file 1 MiB into the
# disk. Xen's direct kernel boot goes through an I/O port, which takes minutes.
build_hvm() {
	local grub=sysroot/usr/lib/grub/i386-pc

	unpack_sysroot "$(suite_of_series "$1")" sysroot qemu-system-xen qemu-system-data seabios
	make_root root
	copy_programs "$PWD/sysroot" root sysroot/usr/libexec/xen-qemu-system-i386
	cp -r sysroot/usr/share/{seabios/bios-256k.bin,qemu/keymaps} .

	rm -r sysroot
	unpack_sysroot bookworm sysroot grub-common grub-pc-bin
	printf '%s\n' 'loopback files (hd0)2048+1000000' 'source (files)/grub.cfg' boot >early.cfg
	"sysroot/$LIBDIR/ld-linux-x86-64.so.2" --library-path "sysroot/$LIBDIR" \
		sysroot/usr/bin/grub-mkimage -O i386-pc -d "$grub" -p '(hd0)' -c early.cfg \
		-o core.img biosdisk loopback tar linux configfile
	cat "$grub/boot.img" core.img >boot-disk
	truncate -s 1M boot-disk
	rm -r sysroot core.img early.cfg
}

hvm_piece() {
	local version

	version=$(xen_version "$1")
	piece "hvm-$1" "$version" build_hvm "$1"
}
