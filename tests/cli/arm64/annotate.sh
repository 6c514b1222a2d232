#!/bin/sh
# An Arm64 program, named and annotated here. tests/more/arm64.sh records one.
. tests/cli/common

cat >hot.s <<'END'
	.globl _start
	.type _start, %function
_start:	bl puts
	.rept 1100
	nop
	.endr
hot:	madd x0, x1, x2, x0
	cbnz x0, _start
	ldadd x0, x1, [x2]
	.size _start, . - _start
END
aarch64-linux-gnu-as -g -march=armv8.1-a "$PWD/hot.s" -o hot.o
aarch64-linux-gnu-ld --build-id -x --allow-shlib-undefined hot.o /usr/aarch64-linux-gnu/lib/libc.so.6 -o hot 2>warnings
aarch64-linux-gnu-objcopy --only-keep-debug hot hot.debug
address=$(aarch64-linux-gnu-objdump -d hot | awk '/madd/ { sub(":", "", $1); print $1 }')
example_recording recording plain 4 /srv/hot "$(readelf -n hot | awk '/Build ID/ { print $3 }')" "$address"

same "a debug file gives its names and lines" \
	"$(rows recording symbol,line --image=hot --binaries=hot.debug)" "_start/$PWD/hot.s:7=1600"
xenprof annotate recording _start --binaries=hot >listing
prints "annotate counts an instruction" "^  1600 100.0000 : +$address:  madd   x0, x1, x2, x0$" cat listing
prints "below its source" ':hot.s:7 +hot:' cat listing
prints "it names a branch's target" 'cbnz   x0, [0-9a-f]+ <_start>$' cat listing
prints "and a stub of the PLT" 'bl     [0-9a-f]+ <puts@plt>$' cat listing
same "it shows each instruction once, to the last" "$(grep -cE ' [0-9a-f]+:  [a-z]' listing)" 1104
prints "with no objdump it names the package" 'No disassembly: .*install binutils-aarch64-linux-gnu' \
	env PATH=/nowhere "$(command -v xenprof)" annotate recording _start --binaries=hot
{ head -c 56 /dev/zero && printf ARMd; } | gzip >vmlinuz
refuses "a kernel as it is booted" 'Arm64 kernel.*no ELF' xenprof report recording --vmlinux=vmlinuz
finish
