# shellcheck shell=sh
# lab: --no-pmu
# lab: --xen-args vpmu=on --dom0 pvh
# Where the counters are absent or are the guests', and from a PVH dom0.
# shellcheck source=tests/lab/checks/lib.sh
. /checks/lib.sh
cd /tmp || exit

reason="no performance counters"
! xl info xen_commandline | grep -q vpmu || reason="vpmu="

check "auto records" xenprof record -o auto.xp -- sh -c "timeout 3 $urandom_loop; true"
same "by the timer" "$(value auto.xp .source)" timer
check "and the report says why" sh -c "xenprof report auto.xp | grep '$reason'"
check "kept plus lost equals taken" is_whole auto.xp
same "dom0's kernel has its names" "$(hottest auto.xp Domain-0)" chacha_permute
refuses "--source=counters fails" "$reason" xenprof record -d 1 --source=counters
refuses "and so does an event" "$reason" xenprof record -d 1 -e cycles
check "check says so, with the remedy" sh -c "xenprof check | grep -A 1 '^counters  *no .*$reason' | grep remedy"
finish
