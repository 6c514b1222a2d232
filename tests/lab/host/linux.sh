# SPDX-License-Identifier: GPL-3.0-or-later
# Debian's kernels, their debug images, and our driver built for each.
# A guest's kernel is named 5.10, 6.1, 6.12, newest, or as in own-linux.sh; dom0's is dom0-SERIES.
# shellcheck shell=bash

XEN_MODULES=(xen-evtchn xen-gntdev xen-gntalloc xen-privcmd xenfs loop xen-blkback)
GUEST_MODULES=("${XEN_MODULES[@]}" xen-netfront xen-blkfront dummy algif_hash crypto-sha3-256)
DOM0_MODULES=("${XEN_MODULES[@]}" xen-netback bridge tun overlay
	virtio_pci virtio_console 9pnet_virtio 9p)

suite_of_kernel() {
	case $1 in
	5.10) echo bullseye ;;
	newest) newest_suite ;;
	*) echo bookworm ;;
	esac
}

# Experimental has a kernel only at times, and then a newer one than sid's.
newest_suite() {
	need_index experimental
	if run_apt experimental apt-cache show linux-image-cloud-amd64 &>/dev/null; then
		echo experimental
	else
		echo sid
	fi
}

# The kernel's "uname -r". Cloud kernels boot faster, but cannot be dom0.
kernel_release() {
	local meta

	case $1 in
	5.10 | 6.1 | newest) meta=cloud-amd64 ;;
	6.12) meta=6.12-cloud-amd64 ;;
	dom0-4.17) meta=amd64 ;;
	dom0-4.20) meta=6.12-amd64 ;;
	*) die "the lab has no packages for a kernel named '$1'" ;;
	esac
	package_field "$(suite_of_kernel "$1")" "linux-image-$meta" Depends |
		sed 's/.*linux-image-\([^ ]*\).*/\1/'
}

# boot_header VMLINUZ OFFSET BYTES: a field of Linux's x86 boot protocol.
boot_header() {
	od -An -j "$2" -N "$3" -t "u$3" "$1"
}

# Print the ELF file inside a vmlinuz: emulated CPUs take seconds to unpack it.
decompress_kernel() {
	local start length tool

	start=$((($(boot_header "$1" 0x1f1 1) + 1) * 512 + $(boot_header "$1" 0x248 4)))
	length=$(($(boot_header "$1" 0x24c 4) - 4))
	case $(($(boot_header "$1" "$start" 1))) in
	2) tool=lz4 ;;
	40) tool=zstd ;;
	*) tool=xz ;;
	esac
	dd if="$1" iflag=skip_bytes,count_bytes skip="$start" count="$length" bs=1M | "$tool" -dc
}

# trim_kernel RELEASE MODULE...: given vmlinuz and all/lib/modules, leaves vmlinuz, the ELF file
# inside it as kernel, and these modules under root/.
trim_kernel() {
	local release=$1 modules=root/usr/lib/modules/$1
	local PATH=$PATH:/usr/sbin:/sbin

	shift
	mkdir -p "$modules/extra"
	decompress_kernel vmlinuz >kernel

	depmod -b all "$release"
	modprobe -C /dev/null -d all -S "$release" -a --show-depends "$@" |
		sed -n 's/^insmod \(.*[^ ]\) *$/\1/p' | sort -u | xargs -r -d '\n' cp -t "$modules"
	find "$modules" -name '*.xz' -exec unxz {} +
	cp "all/lib/modules/$release"/modules.{builtin*,order} "$modules"
	depmod -b root/usr "$release"
	echo extra/xenprof.ko: >>"$modules/modules.dep"
	echo "$release" >release
	rm -r all
}

fetch_kernel() {
	local kernel=$1 release=$2

	shift 2
	mkdir -p all/usr/lib
	ln -s usr/lib all/lib
	if [ "$kernel" = newest ]; then
		unpack "$(suite_of_kernel "$kernel")" all linux-{base,binary,modules}-"$release"
	else
		unpack "$(suite_of_kernel "$kernel")" all "linux-image-$release"
	fi
	find all -name 'vmlinuz*' -type f -exec cp {} vmlinuz \;
	trim_kernel "$release" "$@"
}

is_ready_built() {
	[[ $1 = dom0-* && -n ${OPT[dom0-kernel]} ]]
}

kernel_piece() {
	local release modules=("${GUEST_MODULES[@]}")

	[[ $1 != dom0-* ]] || modules=("${DOM0_MODULES[@]}")
	[ "$1" != 6.12 ] || modules+=(wp512)
	if is_ready_built "$1"; then
		ready_kernel_piece "${modules[@]}"
		return
	fi
	if is_own_kernel "$1"; then
		own_kernel_piece "$1" "${modules[@]}"
		return
	fi
	release=$(kernel_release "$1")
	piece "linux-$1" "$release ${modules[*]}" fetch_kernel "$1" "$release" "${modules[@]}"
}

fetch_vmlinux() {
	unpack_file "$(suite_of_kernel "$1")" "linux-image-$2-dbg" \
		"/usr/lib/debug/boot/vmlinux-$2" >vmlinux
}

vmlinux_piece() {
	local release

	if is_own_kernel "$1"; then
		built_kernel "$1"
		return
	fi
	release=$(kernel_release "$1")
	piece "vmlinux-$1" "$release" fetch_vmlinux "$1" "$release"
}

fetch_headers() {
	local suite release=$2 packages

	suite=$(suite_of_kernel "$1")
	mapfile -t packages < <(package_field "$suite" "linux-headers-$release" Depends |
		grep -oE 'linux-(headers|kbuild)-[^ ,]*')
	mkdir -p usr/lib
	ln -s usr/lib lib
	unpack "$suite" . "linux-headers-$release" "${packages[@]}"
	# Debian's makefile finds the common headers by their installed path.
	sed -i 's|/usr/src/|../|' "usr/src/linux-headers-$release/Makefile"
}

# compile_driver BUILD-TREE
compile_driver() {
	cp -r "$ROOT/linux-driver" "$ROOT/abi" .
	make -C "$1" M="$PWD/linux-driver" CC=gcc CONFIG_DEBUG_INFO_BTF_MODULES= modules
	mv linux-driver/xenprof.ko .
	rm -r linux-driver abi
}

build_driver() {
	local headers

	headers=$(piece "headers-$1" "$2" fetch_headers "$1" "$2")
	compile_driver "$headers/usr/src/linux-headers-$2"
}

driver_piece() {
	local release

	if is_ready_built "$1"; then
		ready_driver_piece
		return
	fi
	release=$(kernel_release "$1")
	piece "driver-$1" "$release $(digest_files linux-driver abi)" build_driver "$1" "$release"
}

build_hostile() {
	local headers

	headers=$(piece headers-6.1 "$1" fetch_headers 6.1 "$1")
	cp "$LAB/linux/hostile.c" .
	echo 'obj-m := hostile.o' >Kbuild
	make -C "$headers/usr/src/linux-headers-$1" M="$PWD" CC=gcc KCFLAGS=-Werror \
		CONFIG_DEBUG_INFO_BTF_MODULES= modules
}

hostile_piece() {
	local release

	release=$(kernel_release 6.1)
	piece hostile "$release $(digest_files tests/lab/linux/hostile.c)" build_hostile "$release"
}
