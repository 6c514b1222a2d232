# shellcheck shell=sh disable=SC2016
# lab-more: --xen stock --need 'payload hostile snapshot-6.1'
# A guest that spoils what it is named by (tests/lab/linux/hostile.c), beside an honest one with the
# same kernel.
# shellcheck source=tests/lab/checks/sealed/lib.sh
. /checks/sealed/lib.sh
cd /share || exit

cp /lab/hostile/hostile.ko /tmp/
# The first to be looked at, so that the other could be given its tables.
sealed_guest hostile --type pvh --file /tmp/hostile.ko &
await 60 xl domid hostile
lab-guest honest --type pvh -- planted steady 1000
install_payload
wait
xl pause honest
check "the hostile module loads" lab-exec hostile "$in_guest load_hostile"
xl pause hostile

# The peaks of xenprof's processes in dom0, added up, in KiB.
cat >/tmp/measure <<'END'
sleep 5
grep -l ^xenprof /proc/[0-9]*/comm 2>/dev/null | sed 's/comm$/status/' | xargs awk '/^VmHWM/ { n += $2 } END { print n }' >/tmp/peak
date +%s >/tmp/ended
END

# record_while NAME [HOW]: leaves dom0's share of a CPU in $dom0_percent, and its memory in $peak.
record_while() {
	file=$1.xp
	load hostile "$in_guest spoil ${2:-$1}"
	check "$1: a session with no options runs" while_running 'hostile honest' xenprof record -o "$file" -- sh /tmp/measure
	between "$1: seconds that it takes to end" $(($(date +%s) - $(cat /tmp/ended))) 0 5
	check "$1: kept plus lost equals taken" is_whole "$file"
	same "$1: none is lost" "$(value "$file" .lost)" 0
	dom0_percent=$(value "$file" '100 * (.domains[] | select(.name == "Domain-0").running_ms) / .duration_ms | round')
	peak=$(cat /tmp/peak)
	between "$1: the hostile guest's samples match its time, in percent" "$(sampled_percent "$file" hostile)" 90 110

	domain=honest
	select_work process,symbol,end
	between "$1: percent of the honest guest's samples with their process, their name and a whole stack" \
		"$(percent ".process == \"steady\" and ($has_name) and .end == \"complete\"" true)" 98 100
	same "$1: none differs from its kernel's /proc/kallsyms" "$(misnamed 6.1)" 0

	domain=hostile
	select_stacks
	named_percent=$(stack_percent ';spoiler;.*;main;.*;hold_damage' .)
}

record_while none
between "while it spoils nothing, percent of the hostile guest that is named from main to its module" "$named_percent" 70 100
quiet_named=${named_percent%.*} quiet_dom0=$dom0_percent quiet_peak=$peak
echo "# dom0 then takes $quiet_dom0% of a CPU, and $quiet_peak KiB"

for how in loops wild huge rewrite; do
	record_while $how
	between "$how: the hostile guest gets fewer names" "$named_percent" 0 $((quiet_named - 5))
	between "$how: dom0's time, in percent of a CPU" "$dom0_percent" 1 $((quiet_dom0 + 50))
	between "$how: dom0's memory, in KiB" "$peak" 1 $((quiet_peak + 65536))
done

xl unpause hostile
keep_busy hostile
check "it forges its kernel's symbols" lab-exec hostile \
	'echo >/sys/module/hostile/parameters/forge && grep -m 1 chAchA /proc/kallsyms'
record_while forged none
check "the forged names show in its own samples" grep -q _pAge "$stacks"
xl destroy hostile
check "it leaves no zombie" await 5 sh -c '[ "$(xl list | wc -l)" = 3 ]'
finish
