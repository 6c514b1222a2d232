# SPDX-License-Identifier: GPL-3.0-or-later
# The checkout's Debian packages, and the live patch that they would build on a real host.
# shellcheck shell=bash

# A root in which Debian's hypervisor looks installed.
make_installed_xen() {
	local package=xen-hypervisor-4.17-amd64

	unpack bookworm "$1" "$package"
	mkdir -p "$1/var/lib/dpkg"
	printf '%s\n' "Package: $package" 'Status: install ok installed' 'Source: xen' \
		"Version: $(xen_version 4.17)" 'Architecture: amd64' 'Maintainer: -' 'Description: -' \
		>"$1/var/lib/dpkg/status"
}

build_debs() {
	local stock=$1

	mkdir source
	tar -c -C "$ROOT" --exclude=./build --exclude=./.git . | tar -x -C source
	(cd source && nice dpkg-buildpackage --build=binary --no-sign)
	rm -r source ./*dbgsym*

	# The lab's dom0 has no compiler and no network, so this step of installing runs here.
	dpkg-deb -x xenprof_*.deb installed
	make_installed_xen installed
	DPKG_ROOT=$PWD/installed nice installed/usr/share/xenprof/hypervisor-patch/live/build \
		--build-id "$(build_id "$stock/xen-syms")" --output "$PWD/sampler.livepatch"
	rm -r installed
}

debs_piece() {
	local stock

	stock=$(xen_piece 4.17 stock)
	piece debs "$stock $(digest_files . '(' -name build -type d -o -name .git -o -name tests ')' -prune -o)" \
		build_debs "$stock"
}

# A Debian with what the packages depend on and recommend, and nothing that only their build needs.
build_debian() {
	local release=$1 packages

	shift
	make_root root
	mkdir -p root/var/lib/dpkg/info
	packages=$(closure_of bookworm '?essential' mawk "linux-headers-$release" "$@")
	# shellcheck disable=SC2086 # a list of package names
	unpack bookworm root $packages
	# What their own installation would have left.
	ln -s mawk root/usr/bin/awk
	cp root/usr/share/base-passwd/passwd.master root/etc/passwd
	cp root/usr/share/base-passwd/group.master root/etc/group
}

debian_piece() {
	local debs release needs

	debs=$(debs_piece)
	release=$(kernel_release dom0-4.17)
	# shellcheck disable=SC2016 # dpkg expands it
	mapfile -t needs < <(for deb in "$debs"/*.deb; do
		dpkg-deb -W --showformat '${Depends},${Recommends},' "$deb"
	done | tr , '\n' | awk 'NF && $1 !~ /^xenprof/ { print $1 }' | sort -u)
	piece debian "$release ${needs[*]}" build_debian "$release" "${needs[@]}"
}
