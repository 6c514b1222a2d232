#!/bin/sh
# SPDX-License-Identifier: GPL-3.0-or-later
# The sampler as a live patch in Debian's own Xen, and what a careless one would do to it.
# lab: --xen stock --xen-args watchdog=force --need payload --timeout 1200 --dom0-args xenstored=oxenstored
# lab-more: --xen stock --xen-args watchdog=force --need payload --timeout 1200 --dom0-args 'xenstored=oxenstored cycles=100'
# lab-more: --xen stock --xen-args watchdog=force --series 4.20
# shellcheck source=tests/lab/checks/lib.sh disable=SC2317
. /checks/lib.sh

series=4.$(xl info xen_minor)
cycles=$(sed -n 's/.* cycles=\([0-9]*\).*/\1/p' /proc/cmdline)
cycles=${cycles:-10}
payload=$(lab-image xen livepatch)

free_pages() {
	xl debug-keys H
	xl dmesg -c | awk '/heap\[node/ { sum += $(NF - 1) } END { print sum }'
}

record() {
	xenprof record --no-stacks "$@" 2>&1
}

lab-guest busy -- 'while :; do /bin/true; done'
root_listing=$(xenhypfs ls /)

refuses "with no payload, load says how to get one" 'sampler build' xenprof sampler load
refuses "unload says when nothing is loaded" 'not loaded' xenprof sampler unload
id=$(xl info build_id)
xxd -p "$payload" | tr -d '\n' | sed "s/$id/$(echo "$id" | tr 0-9a-f 1-9a-f0)/g" | xxd -r -p >other.livepatch
refuses "a payload for another build is refused" 'not a live patch for this Xen' \
	xenprof sampler load other.livepatch
check "and Xen itself refuses it" sh -c '! xen-livepatch upload other other.livepatch'

install_payload
for source in counters timer; do
	file=$source.xp
	check "record loads the payload by itself ($source)" xenprof record -d 3 --source=$source -o $file
	same "and leaves no patch behind" "$(patches)" ''
	select_rows symbol,hypercall,xen_end --layer=xen
	named "Xen's functions are named" '.symbol | test("page|mmu|l1e")'
	named "and its hypercalls" '.hypercall | tostring | test("mmu")'
	between "percent of its stacks that are whole, with no file" "$(percent '.xen_end == "complete"' true)" 95 100
	[ $source = timer ] ||
		between "and samples with whole stacks in the patch's own code" \
			"$(samples '(.symbol | test("s sampler]$")) and .xen_end == "complete"')" 1 1e9
done
same "hypfs is as it was" "$(xenhypfs ls /)" "$root_listing"
refuses "a session that cannot start fails" 'event' xenprof record -e no-such-event -d 1 -o bad.xp
same "and unloads its payload" "$(patches)" ''

check "a detached session starts" xenprof start --no-stacks -o detached.xp
refuses "unloading is refused while sampling" 'already running' xenprof sampler unload
check "Xen refuses to revert it too" sh -c '! xen-livepatch revert xenprof-session'
xen-hptool cpu-offline 1 >/dev/null
xen-hptool cpu-online 1 >/dev/null
check "the session survives both, and a CPU that goes and returns" xenprof stop
same "and unloads at its end" "$(patches)" ''

xen-hptool cpu-offline 1 >/dev/null
xenprof start --no-stacks -o online.xp 2>/dev/null
xen-hptool cpu-online 1 >/dev/null
xl vcpu-pin busy 0 1
sleep 2
xenprof stop >/dev/null 2>&1
xl vcpu-pin busy 0 all
file=online.xp
select_rows cpu --cpu=1
between "a CPU that comes online is sampled" "$(samples true)" 10 1e9

has_patches() {
	[ "$(patches)" = "$1" ]
}

# kill_session: kill -9 all of a session's processes that go by our name.
kill_session() {
	xenprof start -q --no-stacks -o killed.xp
	same "a session has its payload" "$(patches)" xenprof-session
	grep -l xenprof /proc/[0-9]*/comm | cut -d / -f 3 | xargs kill -9
}

kill_session
check "after kill -9 the payload goes by itself" await 10 has_patches ''
kill_session
check "or the next session starts at once" record -d 1 -o next.xp
check "and takes it out" await 10 has_patches ''
check "no guard is left" await 10 sh -c '! grep -q sampler-guard /proc/[0-9]*/comm'

check "load keeps the payload" xenprof sampler load
refuses "and will not load a second" 'already has' xenprof sampler load
record -d 0.2 -o kept.xp >/dev/null
same "through a session" "$(patches)" xenprof
check "and refuses microcode" microcode_update_says 'unload the sampler'
check "until unload" xenprof sampler unload
check "after which an update is tried" microcode_update_says 'Late loading aborted'

before=$(free_pages) failed=0
between "Xen tells its free pages" "$before" 1000 1e9
for cycle in $(seq "$cycles"); do
	source=counters
	[ $((cycle % 2)) = 0 ] || source=timer
	# Naming no domain keeps a cycle short.
	record --source=$source -F 1000 -d 0.1 --passive-domains=absent --allow-absent -o cycle.xp >cycle.log ||
		{ failed=$((failed + 1)) && cat cycle.log; }
done
same "$cycles cycles of load, sample and unload under load" "$failed failed, patches: $(patches)" '0 failed, patches: '
between "leave Xen's free pages as they were" $(($(free_pages) - before)) 0 0

xl destroy busy
check "each CPU's watchdog still ticks" watchdog_is_alive

# shellcheck source=tests/lab/checks/install/packages.sh
[ "$series" != 4.17 ] || . /checks/install/packages.sh
finish
