# shellcheck shell=sh disable=SC2016
# lab-more: --xen stock --need 'payload runtimes perf driver-6.1' --timeout 900
# A program in each language: first sealed, then under an agent with perf watching the same run.
# shellcheck source=tests/lab/checks/sealed/lib.sh
. /checks/sealed/lib.sh
cd /share || exit

domain=web
cp /lab/driver-6.1/xenprof.ko /tmp/
install_payload
lab-guest $domain --type pvh --memory 700 --runtimes --perf --file /tmp/xenprof.ko
lab-exec $domain 'for dir in proc dev sys tmp; do mount --bind /$dir /disk/$dir; done'

java='/usr/lib/jvm/java-21-openjdk-amd64/bin/java -XX:+PreserveFramePointer -XX:-MethodFlushing'
java="$java -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit -cp /app Work 20"
node='node --perf-basic-prof --interpreted-frames-native-stack --logfile=/tmp/v8.log --no-logfile-per-isolate'

# PROCESS|how perf unwinds it|two of its own functions, as xenprof and perf both name them|COMMAND
programs="cpp|dwarf,2048|app::count malloc|timeout 4 chroot /disk /app/cpp
rust|dwarf,2048|work::count fmt::|timeout 4 chroot /disk /app/rust
go|fp|main.fib main.count|timeout 3 chroot /disk /app/go
go-stripped||main.fib main.count|timeout 3 chroot /disk /app/go-stripped
node|fp|fib..app sortRows..app|chroot /disk $node /app/work.js 8
java|fp|Work.fib Work.count|chroot /disk $java
python3.13||py::fib py::parse|chroot /disk python3.13 -X perf /app/work.py 8"

# run_all [perf]
run_all() {
	echo "$programs" | while IFS='|' read -r name unwinder _ command; do
		[ -z "$1" ] || [ -z "$unwinder" ] ||
			command="perf record -q -N -B -e cpu-clock:u -F 463 --call-graph $unwinder -o /tmp/$name.data $command"
		lab-exec $domain "$command" >/dev/null 2>&1 </dev/null
	done
}

# check_all HOW [OPTION...]
check_all() {
	how=$1
	shift
	while IFS='|' read -r name _ functions _; do
		select_rows end --process="$name" --layer=user
		between "$name, $how: percent of stacks that are complete" "$(percent '.end == "complete"' true)" 95 100
		lab-native xenprof export "$file" --format=folded --process="$name" --layer=user "$@" \
			>"$name.folded" 2>/dev/null </dev/null
		stacks=$name.folded
		for function in $functions; do
			between "$name, $how: percent with $function" "$(stack_percent "$function" .)" 2 100
		done
	done <<-END
		$programs
	END
}

file=runtimes-sealed.xp
xenprof start -q -o $file
run_all
xenprof stop >/dev/null
# A JVM writes its map as it exits, and nothing brings a large .symtab into memory.
pid=$(json_report $file '.rows[0].pid' --by=pid --process=java)
lab-exec $domain "cat /tmp/perf-$pid.map" >"perf-$pid.map"
check_all sealed "--perf-map=$domain=share/perf-$pid.map" --root="$(realpath /lab/runtimes/root)"

lab-exec $domain 'insmod /tmp/xenprof.ko; xenprof-agent >/dev/console 2>&1 &'
await_agent $domain
file=runtimes-agent.xp
xenprof start -q -o $file --active-domains=$domain
run_all perf
xenprof stop >/dev/null
check_all "under an agent"

while IFS='|' read -r name unwinder functions _; do
	[ -n "$unwinder" ] || continue
	lab-exec $domain "perf script --symfs /disk -i /tmp/$name.data --comms $name --no-inline -F ip,sym >/tmp/script" \
		2>/dev/null </dev/null
	# perf goes by the thread's name, which leaves out a JVM's compilers.
	select_stacks --thread="$name" --layer=user </dev/null
	for function in $functions; do
		theirs=$(lab-exec $domain awk -v RS= "/$function/ { n++ } END { print 100 * n / NR }" /tmp/script </dev/null)
		ours=$(stack_percent "$function" .)
		between "$name: $function is in $ours% of stacks, and $theirs% of perf's: points apart" \
			"$(awk "BEGIN { print $ours - $theirs }")" -4 4
	done
done <<END
$programs
END
finish
