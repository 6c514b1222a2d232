# shellcheck shell=sh
# lab-more: --xen stock --need payload
# Causes in detail, and events that are limited to layers.
# shellcheck source=tests/lab/checks/lib.sh
. /checks/lib.sh
cd /share || exit

xenprof sampler load "$(lab-image xen livepatch)"
lab-guest web --type pvh -- vm-exits

file=exits.xp domain=web
xenprof record -q -o $file -d 2 -e cycles -e cycles:u -e cycles:kh
check "kept plus lost equals taken" is_whole $file
select_rows exit --layer=xen
between "percent of I/O exits with their port" \
	"$(percent '.exit == "ioio:0x3fd:serial"' '.exit | test("^ioio")')" 99 100
between "percent of MMIO faults with their region" \
	"$(percent '.exit == "npf:0xfed00000:hpet"' '.exit | test("^npf")')" 99 100
between "percent of MSR exits with an MTRR's number" \
	"$(percent '.exit | test("^msr:read:0x2[01].$")' '.exit | test("^msr")')" 90 100

domain=
select_rows layer --event=cycles
user=$(samples '.layer == "user"') others=$(samples '.layer != "user"')
select_rows layer --event=cycles:u
same "cycles:u has user code alone" "$(samples '.layer != "user"')" 0
between "and as much of it as cycles has, in percent" $((100 * $(samples true) / user)) 50 200
same "with no times, as it is no clock" "$(samples '.ms != null')" 0
select_rows layer --event=cycles:kh
same "cycles:kh has no user code" "$(samples '.layer == "user"')" 0
between "and all the rest, in percent" $((100 * $(samples true) / others)) 80 125

file=destroy.xp domain=Domain-0
xenprof record -q -o $file -- sh -c 'xl debug-keys HHHHHHHH; xl destroy web'
select_rows hypercall,target --layer=xen
named "a sysctl has its operation" '.hypercall == "sysctl:debug_keys" and .target == ""'
between "percent of a domctl's samples with its target" \
	"$(percent '.target == "web"' '.hypercall == "domctl:destroydomain"')" 100 100

check "opcontrol takes an event for user mode" opcontrol --event=CPU_CLK_UNHALTED:5000000:0x00:0:1
check "and keeps it so" grep CPU_CLK_UNHALTED:u:5000000 ~/.config/xenprof/opcontrol
refuses "but not one for no mode" 'not both' opcontrol --event=CPU_CLK_UNHALTED:5000000:0:0:0
finish
