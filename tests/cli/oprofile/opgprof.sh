#!/bin/sh
# `opgprof`, as the real gprof reads it.
. tests/cli/common

# With no alignment, `odd` starts in the second byte of one of gprof's bins.
cat >program.c <<'END'
#define FUNCTION(name, bytes) __asm__(".globl " #name "; .type " #name ", %function; " #name ": .fill " #bytes ", 1, 0; .size " #name ", " #bytes);
__asm__(".text; .balign 16");
FUNCTION(_start, 16) FUNCTION(parse, 16) FUNCTION(sort, 16) FUNCTION(compare, 15) FUNCTION(odd, 17)
FUNCTION(unused, 1000000) FUNCTION(copy, 16) FUNCTION(_fini, 16)
END

# at FUNCTION [OFFSET]
at() {
	address=$(nm program | awk -v name="$1" '$3 == name { print $1 }')
	# The shell's numbers are signed.
	printf %s%07x "${address%???????}" $((0x${address#"${address%???????}"} + ${2:-4}))
}
plant() {
	mkdir -p oprofile_data/samples
	plant_samples oprofile_data/samples/current.xenprof "$PWD/program" <<-END
		150000 $(at _start) $(at parse) $(at copy)
		50000 $(at _start) $(at sort) $(at copy)
		120000 $(at _start) $(at sort) 0 $(at compare 14)
		79999 $(at _start) $(at parse)
		1 $(at _start) $(at odd 0)
		70000 $(at _start) $(at parse) $(at copy) 0
	END
}
flat() {
	$gprof -b -p program "$@" | awk '$1 ~ /^[0-9]/ && $3 > 0 { print $NF, $3 + 0 }' | xargs
}
# Each function's samples, with those below it.
totals() {
	$gprof -b -q program | awk '/^\[/ { print $(NF - 1), $3 + $4 }' | LC_ALL=C sort | xargs
}

for flags in '--target=aarch64-linux-gnu -fuse-ld=lld -pie' '-pie' '-no-pie' '-m32 -no-pie' '-no-pie -Wl,--build-id=none' '-no-pie -mcmodel=kernel -fno-pic -Wl,-Ttext=0xffffffff81000000'; do
	case $flags in
	*aarch64*) cc=clang gprof=aarch64-linux-gnu-gprof ;;
	*) cc=cc gprof=gprof ;;
	esac
	# shellcheck disable=SC2086 # a list of flags
	$cc -nostdlib $flags program.c -o program
	plant
	rm -f gmon.out
	opgprof ./program
	same "$flags: the flat profile" "$(flat)" "copy 200000 compare 120000 parse 79999 odd 1"
	same "$flags: the call graph" "$(totals)" "_start 400000 compare 120000 copy 200000 odd 1 parse 229999 sort 170000"
done
between "code with no samples takes no room" "$(wc -c <gmon.out)" 100 2000

opgprof -t 25 -o some program
same "a threshold, and another file" "$(flat some)" "copy 200000 compare 120000"
refuses "a threshold that leaves nothing" 'no function' opgprof -t 60 program
refuses "two binaries" 'both .*program and .*libc' opgprof
refuses "a binary with no samples" 'no sample .* matches' opgprof other
refuses "one with no addresses" 'neither symbols nor' opgprof libc.so
refuses "it never replaces the binary" 'is the input as well' opgprof -o program program
mkdir moved && mv program moved
cc -nostdlib program.c -o program
refuses "another build" 'the build of .* that ran' opgprof program
check "is found with --image-path" opgprof -p moved program

echo 'static __attribute__((noinline)) int half(int *n) { return *n / 2; } int main(int n) { return half(&n); }' | cc -O2 -xc - -o program
echo "7 $(at main) $(at half.isra.0 1)" | plant_samples oprofile_data/samples/current.xenprof "$PWD/program"
prints "a clone, which gprof skips, has a remedy" 'half.isra.0.*-S symbols' opgprof program
nm program >symbols
same "that works" "$(flat -S symbols)" "half.isra.0 7"
finish
