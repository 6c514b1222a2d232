#!/bin/sh
# SPDX-License-Identifier: GPL-3.0-or-later
# The main job, in one short boot, for any Xen: with the sampler built in, or as a live patch.
# lab-more: --series 4.20
# shellcheck source=tests/lab/checks/lib.sh
. /checks/lib.sh

echo "# Xen $(xl info xen_version), $(xl info xen_scheduler) scheduler, Linux $(uname -r)"
lab-guest pv -- "$fork_loop" &
lab-guest pvh --type pvh --agent -- dd if=/dev/urandom of=/dev/null &
wait
xl pause pv
xl pause pvh
image=$(lab-image pv) xen=$(lab-image xen) root_listing=$(xenhypfs ls /)
xenhypfs cat /xenprof >/dev/null 2>&1 ||
	check "the payload is installed" xenprof sampler install "$(lab-image xen livepatch)"

# Xen's own account, to 100 ms.
pv_ms() {
	xl list pv | awk 'END { print $NF * 1000 }'
}

for source in counters timer; do
	file=$source.xp before=$(pv_ms)
	check "$source: record runs" while_running pvh xenprof record --source=$source -o $file \
		--active-domains=0,pvh --passive-domains=pv --passive-images="$image" --xen="$xen" \
		-- sh -c 'xl unpause pv && sleep 3 && xl pause pv'
	same "$source: and leaves no patch behind" "$(patches)" ''
	check "$source: kept plus lost equals taken" is_whole $file
	between "$source: the rows, as a percentage of both CPUs' time" \
		"$(value $file '100 * ([.rows[].ms] | add) / (2 * .duration_ms)')" 99.5 100.5
	between "$source: the PVH guest's samples times their period, as a percentage of its time" \
		"$(sampled_percent $file pvh)" 90 110
	between "$source: the PV guest's time, less Xen's own account of it, in ms" \
		"$(value $file ".domains[] | select(.name == \"pv\").running_ms - $(($(pv_ms) - before))")" -110 110

	select_rows domain,layer,process,symbol,hypercall,xen_end
	named "$source: Xen's functions are named" '.layer == "xen" and (.symbol | test("page|mmu|l1e"))'
	named "$source: and dom0's kernel's" '.domain == "Domain-0" and .layer == "kernel" and (.symbol | test("^[a-z_]"))'
	named "$source: and dom0's processes" '.domain == "Domain-0" and (.process | tostring | test("^(xl|xenprof)"))'
	named "$source: and the PV guest's" '.domain == "pv" and .layer == "kernel" and (.symbol | test("page"))'
	named "$source: and its hypercalls" '.domain == "pv" and (.hypercall | tostring | test("mmu"))'
	between "$source: percent of the PVH guest's samples that are dd's, in ChaCha" \
		"$(percent '.process == "dd" and (.symbol | test("chacha"))' '.domain == "pvh"')" 20 100
	between "$source: percent of stacks in Xen that are whole" \
		"$(percent '.xen_end == "complete"' '.layer == "xen" and .domain == "pv"')" 95 100
	select_stacks --domain=pv,pvh
	between "$source: percent of the PVH guest's ChaCha that is under read()" \
		"$(stack_percent 'sys_read;' '^pvh;.*chacha')" 90 100
	between "$source: percent of the PV guest's mmu_update that is under its kernel's callers" \
		"$(stack_percent 'xen_.*;.*do_mmu_update' '^pv;.*do_mmu_update')" 80 100
done
same "hypfs is as it was" "$(xenhypfs ls /)" "$root_listing"

# From Linux 6.12, no record tells a new kernel thread's name.
case $(uname -r) in 6.12.*) ;; *) finish ;; esac
xl destroy pv
xl destroy pvh
file=xenprof.data
xenprof start -q --no-stacks -F 2000
lab-guest writer --type pvh --disk
lab-exec writer 'timeout 3 dd if=/dev/zero of=/dev/xvdb bs=4k oflag=direct' >/dev/null
xenprof stop
select_rows serves,process
named "a backend that starts in a session is billed to its guest" '.serves == "writer" and (.process | test("xvdb"))'
finish
