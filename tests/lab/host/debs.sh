# SPDX-License-Identifier: GPL-3.0-or-later
# The checkout's packages, and the live patch that they would build on a real host.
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

copy_checkout() {
	mkdir source
	tar -c -C "$ROOT" --exclude=./build --exclude=./.git . | tar -x -C source
}

# build_installed_payload DEB STOCK-XEN: the lab's dom0 has no compiler and no network, so this
# step of installing runs here.
build_installed_payload() {
	dpkg-deb -x "$1" installed
	make_installed_xen installed
	DPKG_ROOT=$PWD/installed nice installed/usr/share/xenprof/hypervisor-patch/livepatch/build \
		--build-id "$(build_id "$2/xen-syms")" --output "$PWD/sampler.livepatch"
	rm -r installed
}

copy_here() {
	cp "$@" .
}

# The tarball and debs of "make dist", and the live patch that those debs build.
dist_piece() (
	local stock payload files

	lock "make-$(digest <<<"$ROOT")"
	make -s -C "$ROOT" -j "$(nproc)" dist >&2
	stock=$(xen_piece 4.17 stock)
	payload=$(piece installed-payload "$stock $(digest_files build/static/root/usr/share/xenprof)" \
		build_installed_payload "$ROOT"/build/dist/xenprof_*.deb "$stock")
	files=("$ROOT"/build/dist/*.{deb,tar.gz} "$payload/sampler.livepatch")
	piece debs "$(cksum "${files[@]}")" copy_here "${files[@]}"
)

# build_debs_in ROOT: with another Debian's compiler and libraries. This needs user namespaces.
build_debs_in() {
	copy_checkout
	# shellcheck disable=SC2016 # for the inner shell
	nice unshare --map-root-user --mount sh -ec '
		mount --rbind /dev "$0/dev"
		mount --rbind /proc "$0/proc"
		mount --bind . "$0/tmp"
		PATH=/usr/sbin:/usr/bin chroot "$0" env -C /tmp/source dpkg-buildpackage --build=binary --no-sign' "$1"
	rm -r source ./*dbgsym*
}

# For 4.20 they come from dpkg-buildpackage in Debian 13, so that this way is checked too.
debs_piece() {
	local series=$1 sources base needs

	if [ "$series" = 4.17 ]; then
		dist_piece
		return
	fi
	sources=$(digest_files . '(' -name build -type d -o -name .git -o -name tests ')' -prune -o)
	# Build-Depends and no more, so that a missing one shows.
	mapfile -t needs < <(sed -n '/^Build-Depends:/,/^Standards/p' "$ROOT/debian/control" |
		sed '$d; s/^Build-Depends://; s/([^)]*)//g; s/\[amd64\]//g' | tr , ' ' | xargs -n 1)
	base=$(piece "builder-$series" "${needs[*]}" build_debian "$series" build-essential "${needs[@]}")
	piece "debs-$series" "$base $sources" build_debs_in "$base/root"
}

# build_debian SERIES PACKAGE...: a Debian with only these and what they depend on.
build_debian() {
	local suite packages

	suite=$(suite_of_series "$1")
	shift
	make_root root
	mkdir -p root/var/lib/dpkg/info
	packages=$(closure_of "$suite" '?essential' mawk "$@")
	# shellcheck disable=SC2086 # a list of package names
	unpack "$suite" root $packages
	# What their own installation would have left.
	ln -s mawk root/usr/bin/awk
	ln -s gcc root/usr/bin/cc
	cp root/usr/share/base-passwd/passwd.master root/etc/passwd
	cp root/usr/share/base-passwd/group.master root/etc/group
}

# A Debian with what the packages depend on and recommend, and nothing that only their build needs.
debian_piece() {
	local series=$1 debs release needs

	debs=$(debs_piece "$series")
	# The lab's dom0 for 4.20 runs Debian 12's build of the kernel, so DKMS gets Debian 13's.
	release=amd64
	[ "$series" != 4.17 ] || release=$(kernel_release dom0-4.17)
	# shellcheck disable=SC2016 # dpkg expands it
	mapfile -t needs < <(for deb in "$debs"/*.deb; do
		dpkg-deb -W --showformat '${Depends},${Recommends},' "$deb"
	done | tr , '\n' | awk 'NF && $1 !~ /^xenprof/ { print $1 }' | sort -u)
	piece "debian-$series" "$release ${needs[*]}" build_debian "$series" "linux-headers-$release" "${needs[@]}"
}
