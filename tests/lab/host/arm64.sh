# SPDX-License-Identifier: GPL-3.0-or-later
# Debian for Arm64: a sysroot to cross-build against, kernels, and the files of a small machine.
# shellcheck shell=bash

ARM64=aarch64-linux-gnu
# Those of debian/control. Xen's are left out, as on a machine that has no Xen.
ARM64_LIBRARIES=(binutils-dev lib{archive,bpf,bz2,c6,curl4-openssl,dw,elf,glib2.0,iberty,json-c}-dev
	lib{lz4,lzma,microhttpd,ncurses,pfm4,popt,protobuf-c,unistring,xxhash,zstd}-dev uthash-dev zlib1g-dev)

fetch_arm64_sysroot() {
	local link

	unpack_sysroot bookworm-arm64 . "$@"
	# Else the linker would follow them out of the sysroot.
	find . -lname '/*' | while read -r link; do
		ln -sfnr ".$(readlink "$link")" "$link"
	done
}

arm64_sysroot_piece() {
	local packages=("${ARM64_LIBRARIES[@]}" busybox-static linux-perf)

	piece arm64-sysroot "$(package_field bookworm-arm64 libc6 Version) ${packages[*]}" \
		fetch_arm64_sysroot "${packages[@]}"
}

fetch_arm64_extras() {
	unpack bookworm-arm64 . "$@"
	rm -r usr/share
	find usr/bin ! -type d ! -name '*objdump' -delete
	find "usr/lib/$ARM64" -mindepth 1 -maxdepth 1 \( -type d -o -name '*gprofng*' \) -exec rm -r {} +
}

# An objdump for x86-64's code, and the interpreters that perf links.
arm64_extras_piece() {
	local packages=(binutils-x86-64-linux-gnu libperl5.36 libpython3.11)

	piece arm64-extras "$(package_field bookworm-arm64 libc6 Version) ${packages[*]}" \
		fetch_arm64_extras "${packages[@]}"
}

# fetch_arm64_kernel SUITE PACKAGE
fetch_arm64_kernel() {
	unpack_file "$1" "$2" "/boot/vmlinuz-${2#linux-image-}" >vmlinuz
}

# arm64_kernel_piece 4k|16k: by the size of its pages. Debian 12 has no kernel with the second.
arm64_kernel_piece() {
	local suite=bookworm-arm64 meta=linux-image-cloud-arm64 package

	[ "$1" = 4k ] || suite=trixie-arm64 meta=linux-image-arm64-16k
	package=$(package_field "$suite" "$meta" Depends | sed 's/.*\(linux-image-[^ ]*\).*/\1/')
	piece "arm64-linux-$1" "$package" fetch_arm64_kernel "$suite" "$package"
}

# make_arm64_programs SYSROOT ROOT: the checkout's, by way of links to it from a tree of their own.
make_arm64_programs() (
	local tree
	tree=$CACHE/arm64-tree-$(digest <<<"$ROOT $1")

	lock "${tree##*/}"
	mkdir -p "$tree"
	find "$ROOT" -mindepth 1 -maxdepth 1 ! -name build ! -name '.*' -exec ln -sfn -t "$tree" {} +
	export PKG_CONFIG_SYSROOT_DIR=$1 PKG_CONFIG_LIBDIR=$1/usr/lib/$ARM64/pkgconfig:$1/usr/share/pkgconfig
	nice make -s -C "$tree" -j "$(nproc)" CC="$ARM64-gcc --sysroot=$1" AR="$ARM64-ar" \
		LDFLAGS="-Wl,-rpath-link=$1/usr/lib/$ARM64" all >&2
	cp -a "$tree/build/bin/." "$2/usr/local/bin/"
)

# copy_arm64_libraries SYSROOT ROOT: those that ROOT's programs need. No ldd can run them here.
copy_arm64_libraries() {
	local from=$1/usr/lib/$ARM64 to=$2/usr/lib/$ARM64 name is_whole=

	mkdir -p "$to"
	ln -s "$ARM64/ld-linux-aarch64.so.1" "$2/usr/lib/"
	until [ -n "$is_whole" ]; do
		is_whole=yes
		for name in $(find "$2" -type f -exec readelf -d {} + 2>/dev/null |
			sed -n 's/.*(NEEDED).*\[\(.*\)\]/\1/p' | sort -u); do
			[ ! -e "$to/$name" ] || continue
			cp -L "$from/$name" "$to/"
			is_whole=
		done
	done
}
