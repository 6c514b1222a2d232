# SPDX-License-Identifier: GPL-3.0-or-later
# shellcheck shell=sh
# For checks and benchmarks of `xenprof stat`, with guests that run planted-calls.

# start_planter NAME [OPTION...]: Linux lets a guest's programs make hypercalls only if told to.
start_planter() {
	lab-guest "$@" --kernel-args xen_privcmd.unrestricted=1 -- planted-calls &&
		await 30 xenstore-exists "/local/domain/$(xl domid "$1")/data/planted"
}

# "plant GUEST KIND COUNT..." prints the nanoseconds that it took. It is a program, for stat to run.
cat >/usr/local/bin/plant <<'END'
#!/bin/sh
data=/local/domain/$(xl domid "$1")/data
shift
xenstore-rm "$data/planted"
xenstore-write "$data/plant" "$*"
until xenstore-read "$data/planted" 2>/dev/null; do sleep "${PLANT_POLL:-0.2}"; done
END
chmod +x /usr/local/bin/plant

# figure FILE FILTER: a jq filter over stat's JSON, which may use row(DOMAIN; NAME) and of(DOMAIN).
figure() {
	# shellcheck disable=SC2016 # jq's
	natively jq -r 'def row($domain; $name): .rows[] | select(.domain == $domain and .name == $name);
		def of($domain): .domains[] | select(.domain == $domain); '"$2" <"$1"
}

# The essentials, with no guest.
check_dom0s_count() {
	planted-calls &
	planter=$!
	await 30 xenstore-exists /local/domain/0/data/planted
	xenprof stat --format=json -o /tmp/dom0.json -- plant Domain-0 vm_assist 1234 >/dev/null
	same "stat counts dom0's planted hypercalls exactly" "$(figure /tmp/dom0.json 'row("Domain-0"; "vm_assist").count')" 1234
	kill $planter
}

# start_xentrace MASK FILE: returns once Xen is tracing. Its buffers can never be freed.
start_xentrace() {
	xentrace -D -e "$1" -S 2048 -s 50 "$2" >/dev/null 2>&1 &
	xentrace=$!
	await 30 test -s "$2"
}

stop_xentrace() {
	kill -INT "$xentrace"
	wait "$xentrace"
}
