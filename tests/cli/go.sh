# shellcheck shell=sh
# Go programs under the real agent: Debian's age, and planted ones if Go's compiler is installed.
. tests/lab/checks/lib.sh

work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
domain=native

if [ "$(id -u)" != 0 ]; then
	skip "naming Go programs" "perf events for all CPUs need root"
	finish
fi

# record NAME COMMAND...: and check the share of its user samples with names, and with whole stacks.
record() {
	name=$1 file=$work/$1.xp
	shift
	check "$name: every question is answered" ask-agent "$file" driver stacks "$@"
	select_rows image,symbol --process="$name" --layer=user
	between "$name: its Go functions are named, in percent" \
		"$(percent '.symbol | test("[+]0x|^0x") | not' ".image | endswith(\"/$name\")")" "$least_named" 100
	select_rows end --process="$name" --layer=user
	between "$name: stacks are complete, in percent" "$(percent '.end == "complete"' true)" "$least_complete" 100
	select_stacks --process="$name"
}

# has_chain WHAT PATTERN AMONG
has_chain() {
	between "$name: $1, in percent" "$(stack_percent "$2" "$3")" 95 100
}

least_named=99 least_complete=95
record age sh -c "head -c 400M /dev/zero | age -r $(age-keygen 2>/dev/null | age-keygen -y) >/dev/null"
has_chain "its cipher is under main" ';runtime.goexit;runtime.main;main.main;main.encrypt.*;io.copyBuffer;' 'Seal'

if ! command -v go >/dev/null; then
	skip "planted Go programs" "they need the package golang-go"
	finish
fi

# planted NAME [OPTION...] FILE...
planted() {
	program=$1
	shift
	(cd tests/programs/go && CGO_ENABLED=1 go build -o "$work/$program" "$@")
	record "$program" "$work/$program"
	has_chain "a goroutine's chain is exact" \
		';runtime.goexit;main.main.func1;main.repeat;main.outer;main.middle;main.inner[; ]' 'main.middle;'
	has_chain "an allocation has its callers" ';main.repeat;main.allocate;' 'runtime.makeslice;runtime.mallocgc'
	has_chain "a fault has the function that made it" ';main.repeat;main.main.func2;main.fault;runtime.sigpanic' 'sigpanic'
	has_chain "the scheduler begins at mcall" ";$program;runtime.mcall;runtime.gosched_m" 'gosched_m'
}

least_complete=90 # they change stacks all the time, and a sample in mid-change is cut
planted plain planted.go
planted stripped -ldflags='-s -w' planted.go
least_named=60 # its C functions are stripped too
planted cgo-pie -buildmode=pie -ldflags='-s -w -linkmode=external' planted.go with_c.go
has_chain "a call from C has its callers in Go" ';main.callC;.*;runtime.cgocall;.*calledFromC;main.inner' 'calledFromC;main.inner'
between "$name: C code is under asmcgocall, in percent" "$(stack_percent ';runtime.asmcgocall;cgo-pie[+]' .)" 2 100
finish
