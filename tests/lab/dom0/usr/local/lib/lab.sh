# SPDX-License-Identifier: GPL-3.0-or-later
# What the lab's commands in dom0 share.
# shellcheck shell=sh

die() {
	echo "${0##*/}: $*" >&2
	exit 125
}

# need NAME: have the host prepare /lab/NAME. It ends the boot if it cannot.
need() {
	[ -e "/lab/$1" ] || echo "@@lab provide $1" >/run/lab/output
	until [ -e "/lab/$1" ]; do
		sleep 0.1
	done
}

# run_from_cache PIECE PROGRAM ARG...: become a program too large for the initramfs.
run_from_cache() {
	need "$1"
	root=$(realpath "/lab/$1/root") program=$2
	shift 2
	LD_LIBRARY_PATH=$root/usr/lib/x86_64-linux-gnu exec "$root/usr/bin/$program" "$@"
}

# Print the arguments as a command line. A single one already is one.
command_line() {
	if [ $# = 1 ]; then
		printf '%s\n' "$1"
		return
	fi
	for word; do
		printf "'%s' " "$(printf %s "$word" | sed "s/'/'\\\\''/g")"
	done
}

# await DOMID KEY: sleep until the guest writes data/lab/KEY. Fails if it dies.
await() (
	home=/local/domain/$1
	events=/run/lab/events.$$
	mkfifo "$events"
	xenstore-watch "$home/data/lab/$2" >"$events" &
	trap 'kill $!; rm "$events"' EXIT
	while read -r _; do
		! xenstore-exists "$home/data/lab/$2" || exit 0
		xenstore-exists "$home/name" || break
	done <>"$events"
	exit 1
)
