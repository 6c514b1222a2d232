# shellcheck shell=sh
# The loads of the checks on sealed guests. This runs in a guest: sh in-guest.sh FUNCTION ARG...
set -e

# Load a module, and a BPF program whose process waits to be continued. From now on, vCPU 1 runs
# only what is put there.
prepare() {
	load-hash-module
	planted bpf 1000 &
	until grep -qs prog_id /proc/$!/fdinfo/*; do sleep 0.02; done
	kill -STOP $!
	for pid in /proc/[0-9]*; do
		[ ! -e "$pid/exe" ] || taskset -p 1 "${pid#/proc/}" || :
	done
} >/dev/null 2>&1

# in_container COMMAND...: in namespaces and a cgroup of its own, as Docker would run it.
in_container() {
	[ -e /sys/fs/cgroup/cgroup.procs ] || mount -t cgroup2 cgroup2 /sys/fs/cgroup
	scope=/sys/fs/cgroup/system.slice/docker-$(echo fedcba9876543210 | sed 's/.*/&&&&/').scope
	mkdir -p "$scope"
	(echo 0 >"$scope/cgroup.procs" && exec unshare -m -p -u -f "$@")
}

# mixed SECONDS: vCPU 1 has the ping-pong to itself, while vCPU 0 runs the rest in turn. Prints the
# pids of ping and of pong, and a list of the kernel's threads.
mixed() {
	taskset 2 planted pingpong 1000 &
	ping=$!
	planted module 0.5
	killall -CONT bpf
	sleep 0.5
	killall -STOP bpf
	in_container planted chain 0.5
	planted spawn "$1"
	pong=$(pidof pong) threads=0
	for pid in /proc/[0-9]*; do
		[ -e "$pid/exe" ] || threads=$threads,${pid#/proc/}
	done
	kill "$ping" "$pong"
	echo "$ping $pong $threads"
}

# Puts a marker in a stack, a command line, an environment, a program's file, and a file that is
# being read. Prints in how many of the last four it then finds it.
secrets() {
	marker=HIDDEN-$((4000 + 242))
	yes "$marker" | head -c 100000 >/tmp/data
	{ cat "$(which planted)" && head -c 1000 /tmp/data; } >/tmp/marked
	chmod +x /tmp/marked
	SECRET=$marker /tmp/marked secret 1000 "$marker" &
	timeout 1 sh -c 'while :; do cat /tmp/data | cat; done >/dev/null' 2>/dev/null || :
	grep -l "$marker" /proc/$!/cmdline /proc/$!/environ /proc/$!/exe /tmp/data | wc -l
	kill $!
}

# start_servers [NGINX'S CPU MASK]
start_servers() {
	mkdir -p /tmp/nginx
	head -c 4096 /dev/urandom >/tmp/nginx/index.html
	cat >/tmp/nginx/nginx.conf <<-END
		pid pid; events {}
		http {
			access_log off; server { root .; }
			$(printf '%s_temp_path temp; ' client_body proxy fastcgi uwsgi scgi)
		}
	END
	taskset 1 from-disk redis-server --save '' --daemonize yes
	taskset "${1:-2}" from-disk nginx -e stderr -p /tmp/nginx -c nginx.conf
	until [ "$(netstat -ltn | grep -cE ' 0.0.0.0:(80|6379) ')" = 2 ]; do sleep 0.1; done
} >/dev/console 2>&1

# As on a host that has been up for long, only what programs have mapped stays in memory.
drop_caches() {
	sync
	echo 3 >/proc/sys/vm/drop_caches
}

# servers SECONDS: each server shares a vCPU with its client.
servers() {
	taskset 1 timeout "$1" from-disk redis-benchmark -q -l -c 4 -P 16 -r 1000 -t set,get,lpush,lpop -n 1000 &
	taskset 2 from-disk wrk -t 1 -c 4 -d "$1" http://127.0.0.1:80/
	wait
} >/dev/null

# compress SECONDS
compress() {
	while cat /disk/usr/bin/redis-server; do :; done 2>/dev/null |
		timeout "$1" from-disk xz -1 -T 2 >/dev/null || :
} 2>/dev/console

load_hostile() {
	grep -E ' (__start_(rodata|BTF|orc_unwind|orc_unwind_ip)|bpf_kallsyms)$' /proc/kallsyms |
		awk '{ sub(/__start_/, "", $3); sub(/_unwind/, "", $3); print tolower($3) "=0x" $1 }' |
		xargs insmod /tmp/hostile.ko
}

# spoil HOW: for ever. Each turn has a new process and file, which nobody has looked into yet.
spoil() {
	for seed in $(seq 1000); do
		{ cat "$(which spoiler)" && echo "$1 $seed"; } >/tmp/spoiler
		chmod +x /tmp/spoiler
		in_container /tmp/spoiler "$1 $seed 700"
		rm /tmp/spoiler
	done
}

"$@"
