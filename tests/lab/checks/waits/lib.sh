# shellcheck shell=sh
# What the checks and the benchmark of waits share.

# waiter NAME POOL CPUS COMMAND-LINE: a paused guest of tests/programs/workloads/waiter.c.
waiter() {
	rm -f "/var/log/xen/guest-$1.log"
	echo "name = '$1'; type = 'pv'; kernel = '$(which waiter)'; memory = 8
		pool = '$2'; cmdline = '$4'" >"/tmp/$1.cfg"
	xl create -q -p -e "/tmp/$1.cfg"
	# Joining a pool forgets a configured affinity.
	[ "$3" = all ] || xl vcpu-pin "$1" 0 "$3"
}

# said NAME: wait for the line that it prints.
cat >/tmp/said <<'END'
#!/bin/sh
for _ in $(seq 100); do
	! grep -q . "/var/log/xen/guest-$1.log" 2>/dev/null || break
	sleep 0.2
done
tr -d '\r' <"/var/log/xen/guest-$1.log"
END
chmod +x /tmp/said

# each XL-COMMAND GUEST...
each() {
	each_command=$1
	shift
	for each_guest; do
		xl "$each_command" "$each_guest" &
	done
	wait
}
