# shellcheck shell=sh disable=SC2016,SC2317
# lab-more: --xen debug --smp 4 --timeout 900
# Sampling at each source's highest rate while everything else changes, with one `serve` throughout.
# Guest a has an agent, and b is sealed. One round by default; `make soak` asks for more, in /share/seconds.
# shellcheck source=tests/lab/checks/lib.sh
. /checks/lib.sh
cd /tmp || exit

end=$(($(date +%s) + $(cat /share/seconds 2>/dev/null || echo 0)))
load="xenprof-agent & $fork_loop"

# The first session leaves page tables for Xen's own mappings, which later ones reuse.
xenprof record -q -d 0.1 -F 10000 -o soak.xp
sleep 1
free_pages=$(xen-account)

# A counter's NMI in the middle of it would kill a debug Xen.
xenprof start -q -F 10000 --no-stacks -o soak.xp
check "a microcode update is refused while counters run" microcode_update_says 'stop sampling'
xenprof stop
sleep 1
check "and is tried afterwards" microcode_update_says 'Late loading aborted'

xenprof serve 2>serve.log &
serve=$!

session_pid() {
	xenprof status 2>/dev/null | awk '/^pid/ { print $2 }'
}

# during NAME OPTIONS COMMAND-LINE
during() {
	# shellcheck disable=SC2086 # a list of options
	check "a session starts" xenprof start -q -o soak.xp --max-size=16 --allow-absent --active-domains=a --passive-domains=b $2
	check "$1, with $2" eval "$3"
	check "the session ends well" xenprof stop
	check "kept plus lost equals taken" is_whole soak.xp
}

replug_cpu() {
	xen-hptool cpu-offline 1 && sleep 1 && xen-hptool cpu-online 1 && xl vcpu-pin a 0 1 && sleep 3 &&
		xenprof status >/dev/null && is_same "$(json_report soak.xp '.samples > 100' --cpu=1 --time=3-)" true
}

reboot_b() {
	old=$(xl domid b) && xl reboot b && await 300 sh -c "[ \"\$(xl domid b)\" -gt $old ]"
}

# explains_b NAME ARGUMENT...: by a report with these arguments, b ran this process or function, and a
# known thief made it wait.
explains_b() {
	name=$1
	shift
	xenprof report "$@" --domain=b --by=process,symbol --format=csv | grep -w "$name" &&
		xenprof report "$@" --waiting --by=domain,thief --format=json |
		jq -e 'any(.rows[]; .domain == "b" and .waits > 0 and .thief != "[unknown]")'
}

# Of the service and all that it has started.
resident_kib() {
	awk -v root=$serve '$1 == "Pid:" { pid = $2 } $1 == "PPid:" { parent[pid] = $2 } $1 == "RssAnon:" { kib[pid] = $2 }
		END { for (pid in kib) for (p = pid; p; p = parent[p]) if (p == root) sum += kib[pid]; print sum }' \
		/proc/[0-9]*/status 2>/dev/null
}

set -- "-F 10000" "-F 50000 --no-stacks" "-F 10000 --source=timer"
until [ "${round-}" ] && [ "$(date +%s)" -ge $end ]; do
	round=$((${round-0} + 1))
	echo "# round $round"
	lab-guest a --agent --memory 320 &
	lab-guest b --type pvh -- "$urandom_loop"
	wait $!
	stop_agent a
	keep_busy a "$load"

	during "a CPU goes offline and is sampled when it is back" "$1" replug_cpu
	# Without stacks, only a sealed guest's kernel is named.
	case $1 in *--no-stacks) sign=chacha_permute ;; *) sign='dd' ;; esac
	check "the session saw into the sealed guest, and its waits" explains_b $sign soak.xp
	during "a guest balloons, and its agent is killed" "$2" \
		'xl mem-set a 200 && sleep 2 && lab-exec a killall -9 xenprof-agent && xl mem-set a 320 && keep_busy a "$load"'
	during "a guest is saved and restored, and another reboots" "$3" \
		'xl save a a.saved && xl restore a.saved && rm a.saved && reboot_b'

	check "under serve too, a guest reboots" reboot_b
	check "and the history sees into it, and its waits" await 120 explains_b dd --last=3s
	between "serve's memory, in KiB" "$(resident_kib)" 1 131072

	# shellcheck disable=SC2086 # a list of options
	xenprof start -q -o soak.xp --active-domains=a $1
	kill -9 "$(session_pid)"
	during "after the coordinator is killed, guests die" "$1" 'xl destroy a && xl destroy b'
	check "no zombie is left" await 20 sh -c '[ "$(xl list | wc -l)" = 2 ]'
	set -- "$2" "$3" "$1"
done
kill $serve
wait $serve
same "serve lasted, and ends well" $? 0
same "none of its sessions failed" "$(grep 'ended:' serve.log)" ''
check "its whole history reads" xenprof report
sleep 2
between "pages that Xen has not got back" $((free_pages - $(xen-account))) -64 64
finish
