# shellcheck shell=sh
# Checks of an agent's names and stacks, shared by the lab and the native tests. Each works on the
# recording $file and the domain $domain, and follows lib.sh.

: "${file=}" "${domain=}" "${rows=}" "${stacks=}"

# A command line that runs each workload that check_names looks for.
# shellcheck disable=SC2016,SC2034 # for the shell that runs it
name_workloads='
	for workload in jit vdso dlopen mangled thread bpf chain; do planted $workload 0.6; done
	twin-a 1e8 & twin-b 1e8; wait
	twin-a 1e8 twin-b 1e8
	twin-stripped 1e8
	dir=$(mktemp -d)
	cp "$(command -v twin-stripped)" "$dir/no-symbols"
	"$dir/no-symbols" 1e8
	unshare -m -p -f sh -c "mount -t tmpfs tmpfs $dir && cp $(command -v twin-a) $dir/contained &&
		cp $(command -v planted) $dir && mount --bind $dir /tmp &&
		/tmp/contained 1e8 && /tmp/planted jit 0.6 && sleep 1"
	rm -r "$dir"'

confused_twins() {
	samples '.symbol | test("^twin_._never")'
}

check_ratio() {
	select_rows symbol --process=ratio
	between "$domain: a function with 75% of the work is reported within 2 points" \
		"$(percent '.symbol == "three_parts"' '.symbol == "three_parts" or .symbol == "one_part"')" 73 77
}

check_names() {
	select_rows process,pid,thread,image,build_id,symbol --layer=user
	named "JIT code, by the latest line of its perf map" '.symbol == "LazyCompile:*hot loop.js:7"'
	same "$domain: so too in a container, with its own /tmp and pids" \
		"$(echo "$rows" | natively jq 'map(select(.image == "[jit]").pid) | unique | length')" 2
	named "the vDSO" '.image == "[vdso]" and (.symbol | endswith("time"))'
	named "a library from dlopen" '(.image | endswith("libm.so.6")) and (.symbol | startswith("erfc"))'
	named "a C++ name" '.symbol == "shapes::Circle<double>::area"'
	named "a Rust name" '.symbol == "ledger::entry::post"'
	named "a Rust v0 name" '.symbol == "ledger::audit::check"'
	named "a thread that outlives its leader" \
		'.process == "thread" and .thread == "helper" and .symbol == "in_handler"'
	named "the first of two programs at one address" '.process == "twin-a" and .symbol == "twin_a_work"'
	named "the second" '.process == "twin-b" and .symbol == "twin_b_work"'
	same "$domain: the two are never confused, side by side or across an exec" \
		"$(confused_twins)" 0
	named "a stripped program, from its debug file" \
		'.process == "twin-stripped" and .symbol == "twin_a_work"'
	named "with no debug file, the build-id that is wanted" \
		'.process == "no-symbols" and (.build_id | test("^[0-9a-f]{40}$")) and (.symbol | contains("+0x"))'
	named "a process that has left its own mount and pid namespaces" \
		'.process == "contained" and .symbol == "twin_a_work"'
	select_rows symbol --process=bpf
	named "a BPF program" '.symbol | test("^bpf_prog_[0-9a-f]+_planted$")'
}

check_user_stacks() {
	select_stacks
	between "$domain: a chain of 30 calls comes out exactly" "$(stack_percent \
		";_start;[^;]*;[^;]*;main;run_chain;$(seq 30 | sed 's/^/link_/' | tr '\n' ';' | sed 's/;$//') " \
		'link_30 ')" 99 100
	between "$domain: stacks go on through a signal handler" \
		"$(stack_percent 'in_thread;.*;in_handler ' 'in_handler ')" 99 100
	between "$domain: and through JIT code" \
		"$(stack_percent ';main;run_jit;LazyCompile' 'LazyCompile[^;]*$')" 95 100
}

# record_workload NAME COMMAND-LINE [OPTION...]: into a new $file, while $domain runs the command.
record_workload() {
	file=/tmp/$domain-$1.xp
	workload=$2
	shift 2
	xenprof record -q -o "$file" --active-domains="$domain" "$@" -- lab-exec "$domain" "$workload"
}

# record_steady WORKLOAD SECONDS: the same, with only `planted WORKLOAD` running. The lab's shell has
# no unwind data, so it is kept out.
record_steady() {
	file=/tmp/$domain-$1.xp
	steady=$(lab-exec "$domain" "planted $1 60 >/dev/console 2>&1 & echo \$!")
	xenprof record -q -o "$file" --active-domains="$domain" -d "$2"
	lab-exec "$domain" "kill $steady"
}

select_work() {
	select_rows "$@" --layer=xen,kernel,user
}

# Sets $crossed to the samples with the wrong one of ping and pong or of the twins, and
# $right_percent to the share of the work that has a process and is not among those. A stack's user
# frames come from the sampled stack itself, so they tell ping from pong.
# shellcheck disable=SC2034,SC2120 # it takes filters
count_processes() {
	select_work process "$@"
	select_stacks "$@"
	crossed=$(awk '/;ping;.*pong_work|;pong;.*ping_work|twin_._never/ { n += $NF } END { print n + 0 }' "$stacks")
	right_percent=$(echo "$rows" | natively jq "(map(select(.process != \"\").samples) | add - $crossed) * 1000 /
		(map(.samples) | add) | floor / 10")
}

check_complete() {
	select_work end
	between "$domain: stacks reach their entry point $1" "$(percent '.end == "complete"' true)" 95 100
}

# For a PV guest. How much of the loop is Xen's depends on the machine, so most of this is about the
# samples that are.
check_fork_loop() {
	check_complete "under a fork loop"
	select_stacks --process=fork
	into_xen=';.hypercall [^;]*mmu.*;[^;]*(_page|_l[1-4])'
	between "$domain: work on Xen's page tables that comes from main through libc and the fork path" \
		"$(stack_percent ";main;run_fork;[^;]*fork;.*;kernel_clone;.*$into_xen" ";kernel_clone;.*$into_xen")" 95 100
	between "$domain: its share of the fork path" "$(stack_percent "$into_xen" ';kernel_clone;')" 10 80
	between "$domain: the fork path's share of the loop" "$(stack_percent ';kernel_clone;' .)" 15 60
}

# check_parser NAME STATUS: STATUS is what /proc/PID/status says of a process that parses.
check_parser() {
	same "$1 is nobody, with no capability and no way to gain one" \
		"$(echo "$2" | awk '/^(Uid|Gid|Groups|Cap(Inh|Prm|Eff|Amb)|NoNewPrivs|Seccomp):/ { $1 = ""; print }' | xargs)" \
		"$(echo 65534 | awk '{ for (i = 0; i < 8; i++) print; for (i = 0; i < 4; i++) printf "%016d\n", 0; print 1, 2 }' | xargs)"
}

# A command line that prints the status of each process that has the file $1 open.
status_of_readers() {
	echo "for fd in /proc/[0-9]*/fd/*; do [ ! \$fd -ef $1 ] || echo \${fd%/fd/*}/status; done | uniq | xargs -r cat"
}
