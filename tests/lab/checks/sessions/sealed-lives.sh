# shellcheck shell=sh disable=SC2016,SC2317
# lab-more: --need hvm --timeout 300
# Sealed guests keep right names, and leave nothing behind, whatever is done to them in a session.
# shellcheck source=tests/lab/checks/lib.sh
. /checks/lib.sh
cd /share || exit
file=lives.xp

workers_are() {
	is_same "$(grep -lx xenprof-worker /proc/[0-9]*/comm 2>/dev/null | wc -l)" "$1"
}

only_dom0_is_left() {
	xl list | tee /dev/stderr | wc -l | grep -qx 2
}

# measure GUEST NAME: let it run alone, and note the seconds of the session in which it did.
measure() {
	xl unpause "$1" 2>/dev/null
	from=$(xenprof status | sed -n 's/.* samples in \([0-9.]*\) s.*/\1/p')
	sleep 2
	echo "$from-$(xenprof status | sed -n 's/.* samples in \([0-9.]*\) s.*/\1/p') $1 $2" >>windows
	xl pause "$1"
}

: >windows
lab-guest pv -- "$urandom_loop" &
lab-guest mover --type pvh -- "$urandom_loop" &
lab-guest again --type hvm --disk --memory 384
wait
xl pause pv
xl pause mover
prepare_kexec again
load again "$urandom_loop"

xenprof start -q -F 199 -o $file
session=$(xenprof status | awk '/^pid/ { print $2 }')
check "a paused guest is not looked at" workers_are 0
measure pv "once unpaused"
xl unpause pv
xl mem-set pv 180m
sleep 1
measure pv "after ballooning down"
xl unpause pv
check "it is saved" xl save pv /tmp/saved
xl restore /tmp/saved >/dev/null 2>&1
rm /tmp/saved
measure pv "after a restore"
xl unpause pv
sleep 0.5
xl destroy pv

# Migrating a PV guest needs shadow paging, which Debian's Xen lacks.
xl unpause mover
sleep 1
# Not through a pipe, which the new domain's monitor would keep open.
xl migrate -s "" mover "xl migrate-receive" >/tmp/said 2>&1 || cat /tmp/said
measure mover "after a migration"
xl destroy mover

lab-guest demand --type pvh --memory 256 --maxmem 600 -- "$urandom_loop"
measure demand "populated on demand"
xl unpause demand
kill -STOP "$session"
xl destroy demand
check "a destroyed guest is gone at once, though the session is stopped" await 5 sh -c '! xl list | grep null'
kill -CONT "$session"
check "workers end with their guests" await 15 workers_are 0

# Not every toolstack leaves a sign of a kexec, so this one's is taken back before the session sees it.
measure again "before a kexec"
xl unpause again
key=$(xenstore-read "/local/domain/$(xl domid again)/vm")/start_time
started=$(xenstore-read "$key")
kill -STOP "$session"
kexec_guest again 'cat /dev/urandom >/dev/null'
start_time_has_changed() {
	now=$(xenstore-read "$key") && [ "$now" != "$started" ]
}
check "the guest replaces its kernel" await 60 start_time_has_changed
xenstore-write "$key" "$started"
kill -CONT "$session"
runs_cat() {
	sleep 1 && [ "$(query "$file" domain,process '[.rows[] | select(.domain == "again" and .process == "cat" and .samples > 100)] | length')" = 1 ]
}
check "the new kernel is looked at" await 90 runs_cat
measure again "after a kexec that the session was not told of"
xl destroy again
check "no domain lingers" await 5 only_dom0_is_left
check "nor does a worker" await 15 workers_are 0
xenprof stop

check "the recording is whole" is_whole $file
same "each restore or migration is another life" \
	"$(value $file '[.domains[].name | sub("#.*"; "")] | .[2:] | sort | join(" ")')" "again demand mover mover pv pv"
while read -r window guest what; do
	select_rows domain,process,symbol --layer=kernel --time="$window"
	ours=".domain | startswith(\"$guest\")"
	between "$guest, $what: percent of kernel samples with a function" \
		"$(percent '.symbol | test("^[A-Za-z_]")' "$ours")" 99 100
	same "the hottest is the right one" \
		"$(echo "$rows" | natively jq -r "map(select($ours))[0].symbol")" chacha_permute
	between "percent of that in the right process" \
		"$(percent '.process == "dd" or .process == "cat"' "($ours) and .symbol == \"chacha_permute\"")" 99 100
done <windows
finish
