# shellcheck shell=sh
# Under the real agent: planted generated code, C++, and Rust, Node, Java and Python where installed.
# PYTHON may name a Python of 3.12 or later.
. tests/lab/checks/lib.sh

work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
domain=native
programs=tests/programs/runtimes

if [ "$(id -u)" != 0 ]; then
	skip "naming generated code" "perf events for all CPUs need root"
	finish
fi

# record NAME COMMAND...: it prints the pids of its processes, whose maps go to $work.
record() {
	name=$1 file=$work/$1.xp
	shift
	pids=$(ask-agent "$file" driver stacks "$@")
	same "$name: every question is answered" $? 0
	for pid in $pids; do mv "/tmp/perf-$pid.map" "$work"; done
}

# is_whole [FILTER...]: of the samples whose process is known. agent.sh checks how many those are.
is_whole() {
	set -- --process="$name*" "$@"
	select_rows end --layer=user "$@"
	between "$name: stacks are complete, in percent" "$(percent '.end == "complete"' true)" 95 100
	select_rows image --layer=user "$@"
	between "$name: generated code with no name, in percent" "$(percent '.image == "[anon]"' true)" 0 1
	select_stacks --layer=user "$@"
}

# has_chain WHAT PATTERN AMONG
has_chain() {
	between "$name: $1, in percent" "$(stack_percent "$2" "$3")" 95 100
}

# names_of PID [OPTION...]: those of the generated code that it ran.
names_of() {
	of=$1
	shift
	json_report "$file" '[.rows[].symbol | sub("[+]0x.*"; "")] | unique | join(" ")' \
		--by=symbol --image='[jit],[anon]' --pid="$of" "$@"
}

# All three have their code at one address.
keeps='-XX:+PreserveFramePointer -XX:-MethodFlushing'
record planted sh -c "exit-map first $keeps >$work/1 & exit-map second $keeps >$work/2 &
	exit-map third $keeps -XX:+MethodFlushing -XX:-PreserveFramePointer >$work/3; wait; cat $work/[123]"
first=$(cat "$work/1") second=$(cat "$work/2") third=$(cat "$work/3")
same "a map that is written at exit names its own process" "$(names_of "$first") $(names_of "$second")" 'first second'
same "also in a report that shows no pids" \
	"$(json_report "$file" '[.rows[].symbol] | sort | join(" ")' --by=symbol --image='[jit]')" 'first second'
select_stacks --layer=user --process=exit-map
has_chain "its code has its callers" ';_start;.*;main;first ' ';first '
same "a runtime that may have replaced its code gets no names" "$(names_of "$third")" '[anon]'
same "nor callers, if it may keep no frame pointers" \
	"$(json_report "$file" '[.rows[].end] | join(" ")' --by=end --image='[anon]')" 'no unwind data'
check "the report points to the recipes" sh -c "xenprof report $file | grep '^Unnamed: .*docs/runtimes.md'"

map=$work/perf-$third.map
same "a report takes a map" "$(names_of "$third" --perf-map="native=$map")" third
same "for its process alone" "$(names_of "$first" --perf-map="$map")" first
echo '10000000 c third' >>"$map"
printf '10000000 c unfinis' >>"$map"
same "a repeated line or an unfinished one does no harm" "$(names_of "$third" --perf-map="$map")" third
echo hed >>"$map"
same "an address with two names gets neither" "$(names_of "$third" --perf-map="$map" 2>"$work/said")" '[anon]'
check "a map that names nothing is pointed out" grep 'names nothing' "$work/said"
refuses "a map with no pid in its name is refused" 'which process' xenprof report "$file" --perf-map="$work/1"
refuses "so is that of another process" 'no sample of process 4194305' \
	xenprof report "$file" --perf-map="$work/perf-4194305.map"
refuses "and one that is not there" 'cannot read' xenprof report "$file" --perf-map="$work/none/perf-$third.map"

c++ -O2 -o "$work/cpp" "$programs/work.cpp"
record cpp "$work/cpp"
is_whole
has_chain "its functions are demangled" ';_start;.*;main;app::serve;app::count<std::' 'app::count'

if command -v rustc >/dev/null; then
	rustc -O -o "$work/rust" "$programs/work.rs"
	record rust "$work/rust"
	is_whole
	has_chain "its functions are demangled" ';_start;.*;work::main;.*work::serve;work::count' 'work::count'
else
	skip "Rust" "it needs the package rustc"
fi

if command -v node >/dev/null; then
	record node node --perf-basic-prof --interpreted-frames-native-stack --logfile="$work/v8.log" \
		--no-logfile-per-isolate "$programs/work.js"
	is_whole
	has_chain "V8's C++ is under the program" ';_start;.*work[.]js.*CEntry.*Json' 'CEntry.*JsonParse'
else
	skip "Node" "it needs the package nodejs"
fi

if command -v javac >/dev/null; then
	javac -J-XX:TieredStopAtLevel=1 -d "$work" "$programs/Work.java"
	# shellcheck disable=SC2086 # a list
	record java java $keeps -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit -cp "$work" Work
	is_whole --thread=java
	has_chain "its methods are under the JVM's call of main" ';JavaMain;.*;int Work.fib' 'Work.fib'
else
	skip "Java" "it needs the package default-jdk-headless"
fi

if "${PYTHON:=python3}" -c 'import sys; sys.activate_stack_trampoline("perf"); import os; os.remove(f"/tmp/perf-{os.getpid()}.map")' 2>/dev/null; then
	record python "$PYTHON" -X perf "$programs/work.py"
	is_whole
	has_chain "a chain of functions is exact" ';_start;.*py::<module>:.*py::serve:.*py::parse:.*py::loads:' 'py::loads:'
else
	skip "Python" "perf trampolines need 3.12 or later"
fi
finish
