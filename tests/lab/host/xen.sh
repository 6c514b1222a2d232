# SPDX-License-Identifier: GPL-3.0-or-later
# The hypervisor: Debian's binary, or Debian's source with the sampler.
# Each piece holds xen, xen-syms, xen-syms.map and config.
# shellcheck shell=bash

suite_of_series() {
	case $1 in
	4.17) echo bookworm ;;
	4.20) echo trixie ;;
	esac
}

xen_version() {
	package_field "$(suite_of_series "$1")" "xen-hypervisor-$1-amd64" Version
}

fetch_stock_xen() {
	local series=$1

	unpack "$(suite_of_series "$series")" root "xen-hypervisor-$series-amd64"{,-dbg}
	cp "root/boot/xen-$series-amd64.gz" xen.gz
	gunzip -k xen.gz
	cp "root/boot/xen-$series-amd64.config" config
	cp "root/usr/lib/debug/boot/xen-syms-$series-amd64" xen-syms
	cp "root/usr/lib/debug/boot/xen-syms-$series-amd64.map" xen-syms.map
	rm -r root
}

build_xen() {
	local series=$1 flavour=$2 version=$3 tree=$CACHE/xen-tree-$1-$2 stock
	local hooks=$ROOT/hypervisor-patch/hooks/xen.patch
	local make=(nice make -C "$tree/src/xen" -j "$(nproc)" XEN_BUILD_PE=n)

	stock=$(xen_piece "$series" stock)
	source_tree "$tree" "$(suite_of_series "$series")" "xen-hypervisor-$series-amd64" "$version"
	# Applied here, so that another checkout's hooks come out first.
	update_patch "$tree" "$hooks"
	"$ROOT/hypervisor-patch/install" "$tree/src"
	{
		cat "$stock/config"
		printf 'CONFIG_%s=y\n' EXPERT XENPROF FRAME_POINTER DEBUG_INFO UNSUPPORTED SCHED_NULL
		[ "$flavour" != debug ] || echo CONFIG_DEBUG=y
	} >"$tree/src/xen/.config"
	"${make[@]}" olddefconfig
	"${make[@]}" build
	cp "$tree"/src/xen/{xen,xen-syms,xen-syms.map} .
	cp "$tree/src/xen/.config" config
}

# xen_piece SERIES stock|patched|debug|DIR/
xen_piece() {
	local series=$1 flavour=$2 version sampler

	if [[ $flavour = */* ]]; then
		ready_xen_piece
		return
	fi
	version=$(xen_version "$series")
	if [ "$flavour" = stock ]; then
		piece "xen-$series-stock" "$version" fetch_stock_xen "$series"
		return
	fi
	sampler=$(digest_files hypervisor-patch abi -name livepatch -prune -o)
	piece "xen-$series-$flavour" "$version $sampler" build_xen "$series" "$flavour" "$version"
}

build_id() {
	readelf -n "$1" | sed -n 's/.*Build ID: //p'
}

xen_source_piece() {
	local version

	version=$(xen_version "$1")
	piece "xen-$1-source" "$version" unpack_source "$(suite_of_series "$1")" \
		"xen-hypervisor-$1-amd64" src
}

build_payload() {
	local series=$1 stock=$2 source

	shift 2
	source=$(xen_source_piece "$series")
	nice "$ROOT/hypervisor-patch/livepatch/build" --output "$PWD/sampler.livepatch" \
		--build-id "$(build_id "$stock/xen-syms")" --source "$source/src" --config "$stock/config" "$@"
}

# With the compiler's own view of each file, for tests/sampler-static.
build_sampler() {
	mkdir gimple
	EXTRA_CFLAGS_XEN_CORE="-fdump-tree-optimized -dumpdir $PWD/gimple/" build_payload "$@" --named "$PWD/named"
}

# The sampler as a live patch for Debian's binary.
payload_piece() {
	local stock

	if [[ ${OPT[xen]} = */* ]]; then
		ready_payload_piece
		return
	fi
	stock=$(xen_piece "$1" stock)
	piece "payload-$1" "$stock $(digest_files hypervisor-patch abi)" build_sampler "$1" "$stock"
}

# instead_piece NAME FILE: a live patch for Debian's 4.17, of one C file in place of the sampler.
instead_piece() {
	local stock

	stock=$(xen_piece 4.17 stock)
	piece "$1" "$stock $(digest_files hypervisor-patch/livepatch/{build,notes.c,payload.*} hypervisor-patch/common/compat.h "$2")" \
		build_payload 4.17 "$stock" --instead "$ROOT/$2"
}

# Each line of the list is NAME|HEADER|THE LINE TO ADD A FIELD BEFORE|ITS BYTES|THE REFUSAL.
build_misfits() {
	local name header line bytes source

	source=$(xen_source_piece 4.17)
	cp "$LAB/extra-fields.txt" .
	while IFS='|' read -r name header line bytes _; do
		cp -al "$source/src" src
		sed -i "/$line/i char vendors_field[$bytes];" "src/xen/$header"
		build_payload 4.17 "$1" --source src --output "$PWD/$name.livepatch" </dev/null
		rm -r src
	done <extra-fields.txt
}

# The sampler for Debian's 4.17, built from sources that each have one field more.
misfits_piece() {
	local stock

	stock=$(xen_piece 4.17 stock)
	piece misfits "$stock $(digest_files hypervisor-patch abi tests/lab/extra-fields.txt)" build_misfits "$stock"
}
