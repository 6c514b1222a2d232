#!/bin/sh
# Recording on Arm64 under QEMU, and reading here. $PAGES may choose one kernel, 4k or 16k.
# shellcheck disable=SC2119 # select_stacks needs no options
. tests/cli/common

# cross NAME SOURCE OPTION...
cross() {
	cross_name=$1 cross_source=$root/tests/programs/workloads/$2
	shift 2
	# shellcheck disable=SC2046 # a list of options
	aarch64-linux-gnu-gcc -O2 -g -D_GNU_SOURCE -I "$root" "$cross_source" \
		$(sed -n 's|^// build: ||p' "$cross_source") "$@" -o "$cross_name"
}

# The chain's stacks that are not whole, or skip or repeat a link. An interrupt may be on top.
wrong_chains() {
	awk '/;link_[0-9]/ {
		rest = $1; n = 0; seen = 1
		if (!sub(/^[^[]*;_start;[^[]*;main;run_chain/, "", rest)) { wrong += $2; next }
		while (sub("^;link_" (n + 1) "(;|$)", ";", rest)) n++
		if (rest != ";" && rest !~ /^;el0t_64_irq;/) wrong += $2
	} END { if (seen) print wrong + 0 }' "$stacks"
}

# "THEIRS OURS PATH" for perf's ten heaviest. In the kernel it misses the caller of a frameless leaf.
compare_paths() {
	awk 'function from_main(path) { sub(/^.*;main;/, "", path); return path }
		NR == FNR && NF { path = ";" $2 path; next }
		NR == FNR { if (path) { theirs[from_main(path)]++; all_theirs++ } path = ""; next }
		{
			path = from_main($1); all_ours += $2
			if (!(path in theirs) && path ~ /;el0t_64_/ && match(path, /;[^;]*;[^;]*$/))
				path = substr(path, 1, RSTART) substr(path, match(path, /[^;]*$/))
			ours[path] += $2
		}
		END { for (path in theirs) printf "%.1f %.1f %s\n", 100 * theirs[path] / all_theirs,
			100 * ours[path] / all_ours, path }' "$1" "$stacks" | sort -rn | head -n 10
}

check_event() {
	file=shares-$1.data
	same "$at$1 is what was sampled" "$(json_report "$file" '.architecture + " " + .event')" "arm64 $1"
	shares_hold "$at$1, through a thread, a fork and an exec"
	for build in plain frames signed; do
		file=chain-$build-$1.data
		select_stacks
		same "$at$1, $build: each stack in the chain is exact" "$(wrong_chains)" 0
		between "$at$1, $build: all 30 deep, in percent" "$(stack_percent ';link_30' ';link_[0-9]')" 10 90
	done
	file=steady-$1.data
	select_stacks
	compare_paths "steady-$1.perf" >compared
	sed 's/^/# perf, xenprof: /' compared
	same "$at$1: perf's ten heaviest paths are all among ours" "$(awk '$2 > 0' compared | wc -l)" 10
	between "$at$1: each within 3 points" \
		"$(awk '{ d = $1 > $2 ? $1 - $2 : $2 - $1; if (d > most) most = d } END { print most }' compared)" 0 3
	has_path "$1: the kernel's frameless leaf has its caller" ';read_zero;__arch_clear_user' 'vfs_read.*;__arch_clear_user '
}

has_path() {
	between "$at$1, in percent" "$(stack_percent "$2" "$3")" "${4:-99}" 100
}

check_stacks() {
	file=thread.data && select_stacks
	has_path "a signal's handler has the code that it interrupted" '^[^[]*;in_thread;.*raise;.*;in_handler' in_handler
	file=vdso.data && select_stacks
	has_path "the vDSO has its callers" '^[^[]*;main;run_vdso;time;' __kernel_clock_gettime
	has_path "and so has the PLT" '^[^[]*;main;run_vdso;time@plt' @plt
	file=jit.data && select_stacks
	has_path "generated code has its callers" '^[^[]*;_start;[^[]*;main;run_jit;LazyCompile' LazyCompile
	file=dlopen.data && select_stacks
	has_path "a library's code has its callers" '^[^[]*;_start;[^[]*;main;run_dlopen' erfc
	file=go.data && select_stacks
	has_path "Go's chain is exact" ';runtime.goexit;main.main.func1;main.repeat;main.outer;main.middle;main.inner[; ]' 'main.middle;'
	has_path "a fault in Go has the function that made it" ';main.repeat;main.main.func2;main.fault;runtime.sigpanic' sigpanic 95
	select_rows end --layer=user
	between "${at}Go's stacks are complete, in percent" "$(percent '.end == "complete"' true)" 90 100
}

check_reading() {
	same "${at}opreport of the archive is as it was there" "$(opreport -l archive:archive 2>/dev/null)" "$(cat opreport.there)"
	prints "${at}which names the program's functions" 'three_parts$' cat opreport.there
	opgprof archive:archive planted-plain 2>/dev/null
	prints "${at}and gprof reads what opgprof makes of it" ' three_parts$' aarch64-linux-gnu-gprof -b -p planted-plain
	prints "${at}annotate counts its instructions there" '^ +[0-9]+ +[0-9.]+ : +[0-9a-f]+:  mul ' cat annotate.there
	same "${at}and does the same here" \
		"$(xenprof annotate steady-cycles.data three_parts --binaries=planted-plain | grep -E ' [0-9a-f]+:  ')" \
		"$(grep -E ' [0-9a-f]+:  ' annotate.there)"
	prints "${at}an x86-64 recording is annotated there" '^  1600 .*imul' cat x86.there
	same "${at}as it is here" "$(xenprof annotate x86.data three_parts --binaries=x86 | grep -E ' [0-9a-f]+:  ')" \
		"$(grep -E ' [0-9a-f]+:  ' x86.there)"
	file=stripped.data
	select_rows symbol
	same "${at}a stripped program has no names there" "$(samples '.symbol == "three_parts"')" 0
	select_rows symbol --binaries=../stripped.debug
	between "${at}a debug file gives them here, in percent" "$(percent '.symbol == "three_parts"' true)" 60 85
}

mkdir programs && cd programs || exit
cross shares shares.c
cross planted-plain planted.c
cross planted-frames planted.c -fno-omit-frame-pointer
cross planted-signed planted.c -mbranch-protection=pac-ret+leaf
aarch64-linux-gnu-objcopy --only-keep-debug planted-frames ../stripped.debug
aarch64-linux-gnu-strip planted-frames -o stripped
CGO_ENABLED=0 GOARCH=arm64 go build -ldflags='-s -w' -o planted-go "$root/tests/programs/go/planted.go"
cp "$(command -v planted)" x86
example_recording x86.data plain 4 /srv/x86 "$(readelf -n x86 | awk '/Build ID/ { print $3 }')" \
	"$(objdump --disassemble=three_parts x86 | awk '/imul/ { sub(":", "", $1); print $1; exit }')"

for pages in ${PAGES:-4k 16k}; do
	at="$pages pages: "
	cp -R "$scratch/programs" "$scratch/$pages" && cd "$scratch/$pages" || exit
	"$root/tests/lab/arm64/run" "$pages" . "$root/tests/more/arm64/guest"
	same "${at}the machine ran its script" $? 0
	[ -e machine ] || finish
	prints "${at}it had such pages" " ${pages%k} kB" cat machine
	prints "${at}and pointer authentication" ' paca ' cat machine
	check_event cycles
	check_event cpu-clock
	check_stacks
	check_reading
	prints "${at}events lists the PMU's own" '^  inst_retired +r8$' cat event-list
	prints "${at}and gives one's code" '^STALL_FRONTEND is r23$' cat event-list
	file=raw.data && select_rows symbol
	between "${at}OProfile's name for an event is sampled, in percent" "$(percent '.symbol == "three_parts"' true)" 60 85
	between "${at}an idle machine is idle, in percent of its samples" \
		"$(query all.data layer '100 - (.rows | map(select(.layer != "idle").samples) | add // 0) * 100 / .kept')" 80 100
	prints "${at}Debian refuses an ordinary user, and the setting is named" 'perf_event_paranoid is 3' cat refusal
	file=user.data && shares_hold "${at}an ordinary user"
done
[ -z "${KEEP-}" ] || cp -R "$scratch" "$KEEP"
finish
