# SPDX-License-Identifier: GPL-3.0-or-later
# The pieces that a boot can ask for, by name.
# shellcheck shell=bash

# provide NAME: prepare a piece and show it to dom0 as /lab/NAME.
provide() {
	local dir

	case $1 in
	qemu) dir=$(qemu_piece) ;;
	xen) dir=$(xen_piece "${OPT[series]}" "${OPT[xen]}") ;;
	dom0) dir=$(dom0_piece "${OPT[series]}") ;;
	dom0-kernel) dir=$(kernel_piece "dom0-${OPT[series]}") ;;
	driver) dir=$(driver_piece "dom0-${OPT[series]}") ;;
	driver-*) dir=$(driver_piece "${1#*-}") ;;
	guest-*) dir=$(guest_piece "${1#*-}") ;;
	vmlinux-*) dir=$(vmlinux_piece "${1#*-}") ;;
	hvm) dir=$(hvm_piece "${OPT[series]}") ;;
	payload) dir=$(payload_piece "${OPT[series]}") ;;
	floor) dir=$(instead_piece floor tests/bench/floor.c) ;;
	probe) dir=$(instead_piece probe tests/lab/probe.c) ;;
	misfits) dir=$(misfits_piece) ;;
	debs) dir=$(debs_piece "${OPT[series]}") ;;
	debian) dir=$(debian_piece "${OPT[series]}") ;;
	xen-source) dir=$(xen_source_piece "${OPT[series]}") ;;
	disk) dir=$(disk_piece) ;;
	runtimes) dir=$(runtimes_piece) ;;
	snapshot-*) dir=$(snapshot_piece "${1#*-}") ;;
	hostile) dir=$(hostile_piece) ;;
	perf) dir=$(perf_piece) ;;
	perf-6.12) dir=$(newer_perf_piece) ;;
	systemd) dir=$(systemd_piece) ;;
	*) die "the lab has no piece named '$1'" ;;
	esac
	ln -sfn "$dir" "$RUN/$1"
}
