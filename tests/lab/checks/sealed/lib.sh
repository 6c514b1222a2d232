# shellcheck shell=sh disable=SC2016
# What the checks on sealed guests share. Each works on the recording $file and the domain $domain.
# shellcheck source=tests/lab/checks/lib.sh
. /checks/lib.sh
# shellcheck source=tests/lab/checks/naming-lib.sh
. /checks/naming-lib.sh

# shellcheck disable=SC2034 # for the scripts that source this
in_guest='sh /checks/sealed/in-guest.sh'
has_name='.symbol | test("^(0x|\\[|$)|[+]0x") | not'

# sealed_guest NAME [OPTION...]
sealed_guest() {
	lab-guest "$@" --file /checks/sealed/in-guest.sh && lab-exec "$1" "$in_guest prepare"
}

# record_all COMMAND-LINE: into $file, with no options.
record_all() {
	xenprof record -o "$file" -- sh -ec "$1"
}

# misnamed KERNEL: how many samples in the kernel's own text are not inside the function that they
# are named for, by the /proc/kallsyms of that kernel's snapshot. Prints nothing if there are none to judge.
misnamed() {
	json_report "$file" '.rows[] | select(.image == "kernel" and ('"$has_name"')) |
		"\(.address) \(.symbol) \(.samples)"' --by=image,address,symbol --domain="$domain" --layer=kernel |
		lab-native awk 'function low(hex, i, n) {
			for (i = length(hex) - 7; i <= length(hex); i++)
				n = n * 16 + index("0123456789abcdef", substr(hex, i, 1)) - 1
			return n
		}
		FILENAME == "-" { address[NR] = low($1) - low("81000000"); name[NR] = $2; samples[NR] = $3; next }
		$3 == "_text" { text = low($1) }
		$2 ~ /^[tTwW]$/ && NF == 3 { start[++count] = low($1); found[$3] = found[$3] " " count }
		END {
			for (row in name) {
				right = 0
				for (i = split(found[name[row]], places); i; i--) {
					for (next_one = at = places[i]; start[next_one] == start[at];) next_one++
					right += start[at] <= text + address[row] && text + address[row] < start[next_one]
				}
				if (!right) print "# misnamed:", name[row] >"/dev/stderr"
				wrong += right ? 0 : samples[row]
			}
			print wrong
		}' - "$(realpath "/lab/snapshot-$1/kallsyms")"
}

# The checks below are of "in-guest.sh mixed".

# check_kernel_names KERNEL
check_kernel_names() {
	select_rows image,symbol --layer=kernel
	between "$domain: percent of kernel samples with a name" "$(percent "$has_name" true)" 99 100
	same "$domain: none differs from the kernel's own /proc/kallsyms" "$(misnamed "$1")" 0
	between "$domain: samples in the module that hashes" \
		"$(samples '(.image | test("sha3|wp512")) and (.symbol | test("keccak|sha3|wp512"))')" 50 1e9
	between "$domain: samples in the BPF program" "$(samples '.symbol | test("^bpf_prog_[0-9a-f]+_planted$")')" 50 1e9
}

# check_pingpong PING PONG THREADS: their pids. Nothing else runs on that vCPU but the kernel's threads.
# A stack's user frames come from the sampled stack itself, so they tell ping from pong.
check_pingpong() {
	count_processes --vcpu=1
	select_work process,pid --vcpu=1
	between "$domain: percent of a ping-pong's samples with the right process" "$(samples "
		.pid == $1 and (.process | test(\"^(sh|taskset|planted|pingpong|ping)$\")) or
		.pid == $2 and (.process | test(\"^(pingpong|pong)$\")) or
		(.pid | IN($3))" |
		awk -v crossed="$crossed" -v all="$(samples true)" '{ printf "%.1f", 100 * ($1 - crossed) / all }')" 99 100
	same "$domain: none has the other player's stack" "$crossed" 0
	between "$domain: percent of those in a pipe's code that are a player's" \
		"$(stack_percent '^[^;]*;(ping|pong|pingpong);' 'pipe_(read|write)')" 99 100
	for player in ping pong; do
		between "$domain: percent that are $player's, by its stack too" \
			"$(stack_percent ";$player;.*;main;run_pingpong;${player}_work" .)" 30 60
	done
}

# The twins work at different addresses. In another process, theirs would be in no file, or in a
# function that never runs. The vCPU's other loads are left out, unless they lack a process.
check_spawn() {
	select_work process,symbol --vcpu=0
	between "$domain: percent with the right process under short-lived programs" "$(percent \
		'(.process | test("^($|[[])") | not) and (.symbol | test("^(0x.{1,12}$|twin_._never)") | not)' \
		'.process | test("^(module|bpf|chain|xz|secret)$") | not')" 99 100
	same "$domain: none has the other twin's" "$(confused_twins)" 0
	select_rows process,pid,symbol --layer=user --process='twin-*'
	for twin in a b; do
		between "$domain: lives of twin-$twin that are named at their work" "$(echo "$rows" | natively jq "
			map(select(.process == \"twin-$twin\" and .symbol == \"twin_${twin}_work\")) | length")" 5 1e9
	done
	same "$domain: no pid is given to both" \
		"$(echo "$rows" | natively jq 'group_by(.pid) | map(select(map(.process) | unique | length > 1)) | length')" 0
}

check_container() {
	select_work cgroup,process
	in_scope='.cgroup | test("^/system.slice/docker-(fedcba9876543210){4}[.]scope$")'
	between "$domain: percent of a container's samples with its cgroup" "$(percent "$in_scope" '.process == "chain"')" 99 100
	same "$domain: no other load has it" "$(samples "($in_scope) and (.process | test(\"^(p.ng|twin|spawn|bpf|module)\"))")" 0
}

check_stacks() {
	select_stacks --vcpu=0
	between "$domain: a chain of 30 calls comes out exactly" "$(stack_percent \
		";_start;[^;]*;[^;]*;main;run_chain;$(seq 30 | sed 's/^/link_/' | tr '\n' ';' | sed 's/;$//') " 'link_30 ')" 99 100
	between "$domain: stacks go from main into a module" \
		"$(stack_percent ';main;run_module;.*;do_syscall_64;.*;hash_sendmsg;' ';[^;]*(keccak|sha3_|wp512_)[^;]*$')" 95 100
	between "$domain: and into a BPF program" \
		"$(stack_percent ';main;run_bpf;.*;do_syscall_64;' ';bpf_prog_[0-9a-f][^;]*$')" 95 100
}

# check_mixed KERNEL: of a load whose output is in /tmp/$domain.pids.
check_mixed() {
	read -r ping pong threads <"/tmp/$domain.pids"
	check_kernel_names "$1"
	check_pingpong "$ping" "$pong" "$threads"
	check_spawn
	check_container
	check_stacks
}

# check_kaslr_and_kpti: of an HVM guest that was booted with pti=on.
check_kaslr_and_kpti() {
	facts=$(lab-exec "$domain" 'grep -m 1 -w _stext /proc/kallsyms; grep -m 1 -ow pti /proc/cpuinfo')
	check "$domain: its kernel is moved by KASLR" expr "$facts" : 'ffffffff[89ab]' '&' "${facts%% *}" != ffffffff81000000
	check "$domain: and isolates its page tables" expr "$facts" : '.*pti$'
}
