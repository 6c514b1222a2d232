# SPDX-License-Identifier: GPL-3.0-or-later
# The checkout's own programs, as initramfs layers made afresh for each boot.
# shellcheck shell=bash

# Xen's headers and libraries alone: the rest of another suite must stay out.
fetch_libxen() {
	local suite libraries

	suite=$(suite_of_series "$1")
	mapfile -t libraries < <(libraries_of "$suite" libxen-dev | grep ^libxen)
	unpack "$suite" . "${libraries[@]}"
}

# It is large, so only a script that runs it gets it.
compares_xen_stacks() {
	grep -qs compare-xen-stacks "${OPT[script]}"
}

make_programs() {
	local series=$1 sysroot make=(make -s -C "$ROOT" -j "$(nproc)")

	# Two runs of one checkout must not write the same objects.
	lock "make-$(digest <<<"$ROOT")"
	"${make[@]}" all lab-programs >&2
	if [ "$series" != 4.17 ]; then
		sysroot=$(piece "libxen-$series" "$(xen_version "$series")" fetch_libxen "$series")
		# Not into build/bin, whose programs must all run on this machine.
		make+=(XEN_SERIES="$series" XEN_SYSROOT="$sysroot"
			COORDINATOR="build/xen-$series/xenprof-coordinator-$series")
		"${make[@]}" >&2
	fi
	! compares_xen_stacks || "${make[@]}" "build/xen-$series/compare-xen-stacks" >&2
}

# add_programs ROOT PATH...: put those that exist on the layer's PATH.
add_programs() {
	local root=$1 path

	shift
	for path; do
		[ ! -f "$path" ] || cp -P "$path" "$root/usr/local/bin/"
	done
}

# add_libraries ROOT DIR...: what the programs in the layer and in DIR need.
add_libraries() {
	local root=$1

	shift
	# ldd fails on scripts and static programs, which need nothing.
	{ find "$root/usr/local/bin" "$@" -maxdepth 3 -type f -executable -exec ldd {} + 2>/dev/null || :; } |
		found_libraries | xargs -r -d '\n' cp -L -t "$root/$LIBDIR"
}

# pack_programs RUN SHARE: write RUN/initramfs for dom0, and RUN/programs for guests.
pack_programs() {
	local run=$1 share=$2

	make_root "$run/layer"
	add_programs "$run/layer" "$ROOT"/build/lab/* "$ROOT/build/bin/xenprof-agent"
	# Each guest's boot copies this layer three times.
	strip --strip-debug "$run/layer/usr/local/bin/xenprof-agent"
	rm "$run/layer/usr/local/bin/plant_samples" # it is large, and for the native tests alone
	add_libraries "$run/layer" "$share"
	ls "$run/layer/$LIBDIR" >"$run/libraries"
	rm -f "$run/layer/$LIBDIR"/lib{c,m}.so.6
	archive "$run/layer" >"$run/programs"

	add_programs "$run/layer" "$ROOT"/build/bin/* "$ROOT"/build/xen-*/xenprof-coordinator-*
	! compares_xen_stacks || add_programs "$run/layer" "$ROOT/build/xen-${OPT[series]}/compare-xen-stacks"
	cp "$ROOT/build/bin/xenprof" "$run/xenprof"
	add_libraries "$run/layer"
	cp -r "$LAB/checks" "$run/layer/checks"
	mkdir "$run/layer/manual"
	(cd "$ROOT" && cp -r --parents README.md docs/*.md tests/manual tests/lab/checks/lib.sh "$run/layer/manual")
	# Debian's files come last, so that dom0 has one C library and its own Xen's.
	archive "$run/layer" | cat - "$run/dom0/initramfs" >"$run/initramfs"
	rm -r "$run/layer"
}
