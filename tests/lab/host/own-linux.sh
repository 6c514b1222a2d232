# SPDX-License-Identifier: GPL-3.0-or-later
# Kernels configured as none of Debian's is, built from Debian's source.
# shellcheck shell=bash

# build_variant NAME [OPTION-TO-TURN-OFF...]: leave in NAME/ what a kernel's packages would hold.
build_variant() {
	local name=$1 option make=(nice make -s -C src -j "$(nproc)" CC=gcc)

	shift
	"${make[@]}" KCONFIG_ALLCONFIG="$LAB/linux/small.config" allnoconfig
	for option; do
		src/scripts/config --file src/.config --disable "$option"
	done
	"${make[@]}" olddefconfig
	"${make[@]}" bzImage modules
	"${make[@]}" INSTALL_MOD_PATH="$PWD/$name" INSTALL_MOD_STRIP=1 DEPMOD=true modules_install
	rm "$name"/lib/modules/*/{build,source}
	cp src/{vmlinux,.config,include/config/kernel.release} src/arch/x86/boot/bzImage "$name/"
}

# build_own_kernels fp|no-btf
build_own_kernels() {
	mkdir src
	unpack_file bookworm linux-source-6.1 /usr/src/linux-source-6.1.tar.xz |
		tar -xJ -C src --strip-components=1
	if [ "$1" = no-btf ]; then
		build_variant no-btf DEBUG_INFO_BTF DEBUG_INFO_DWARF5
	else
		build_variant fp
		# In the same tree, as a fifth of the files differ.
		build_variant text-symbols KALLSYMS_ALL
	fi
	rm -r src
}

# built_kernel NAME: print the directory that build_variant left.
built_kernel() {
	local tree=${1/text-symbols/fp} version dir

	version=$(package_field bookworm linux-source-6.1 Version)
	dir=$(piece "built-$tree" "$version $(declare -f build_variant) $(grep '^CONFIG' "$LAB/linux/small.config")" \
		build_own_kernels "$tree")
	echo "$dir/$1"
}

is_own_kernel() {
	[[ $1 = @(fp|text-symbols|no-btf) ]]
}

# trim_own_kernel BUILT MODULE...
trim_own_kernel() {
	local built=$1

	shift
	mkdir all
	cp -r "$built/lib" all/
	cp "$built/bzImage" vmlinuz
	trim_kernel "$(cat "$built/kernel.release")" "$@"
}

# own_kernel_piece NAME MODULE...
own_kernel_piece() {
	local name=$1 built

	shift
	built=$(built_kernel "$name")
	piece "linux-$name" "$built $*" trim_own_kernel "$built" "$@"
}
