# shellcheck shell=sh disable=SC2016,SC2317
# lab-more: --xen stock --need 'payload hvm'
# Each vCPU's time, by each source, against xentop; and guests that come, go and change their names.
# shellcheck source=tests/lab/checks/lib.sh
. /checks/lib.sh
cd /tmp || exit

lab-guest qemu --type hvm &
lab-guest capped &
lab-guest pinned &
lab-guest paused --memory 160 &
lab-guest idle --type pvh --memory 160 &
wait
xenprof sampler load "$(lab-image xen livepatch)"

# QEMU answers each read of a PCI device's configuration.
load qemu 'while :; do cat /sys/bus/pci/devices/*/config; done >/dev/null'
load capped "$urandom_loop"
load pinned "$urandom_loop"
load paused "$urandom_loop"
xl sched-credit2 -d capped -c 20
xl vcpu-pin capped 0 1
xl vcpu-pin pinned 0 1

# against_xentop GUEST...: record while xentop measures, and compare the seconds that both saw.
against_xentop() {
	xenprof record -q --no-stacks -F 100 --source="$source" -o "$file" -- \
		sh -c 'xentop -b -f -i 2 -d 6 >xentop.txt'
	for guest; do
		between "$source: $guest runs as much as xentop says, within this many points" \
			"$(value "$file" ".vcpus[] | select(.domain == \"$guest\").running_percent -
				$(awk -v name="$guest" '$1 == name { share = $4 } END { print share }' xentop.txt)")" -2 2
	done
	between "$source: the total, as a percentage of both CPUs' time" \
		"$(value "$file" '100 * .ms / (2 * .duration_ms)')" 99.5 100.5
	between "$source: each vCPU's states add up to the session's length, within this percentage" \
		"$(value "$file" '.duration_ms as $all | [.vcpus[] | 100 * (.running_ms + .waiting_ms +
			.blocked_ms + .offline_ms + .unknown_ms) / $all - 100 | fabs] | max')" 0 0.5
}

share() {
	value "$file" ".vcpus[] | select(.domain == \"$1\").$2_percent"
}

for source in counters timer poll; do
	file=$source.xp
	while_running "capped pinned" against_xentop capped pinned paused idle
	between "$source: the capped guest runs, in percent" "$(share capped running)" 15 22
	if [ $source = poll ]; then
		same "poll: other states are unknown" \
			"$(share idle blocked) $(share capped waiting) $(share paused offline)" "null null null"
		same "poll: a paused guest has no samples" \
			"$(value $file '.domains[] | select(.name == "paused").samples')" 0
	else
		between "$source: and is offline, in percent" "$(share capped offline)" 30 85
		between "$source: the guest on the same CPU waits, in percent" "$(share pinned waiting)" 15 30
		between "$source: the paused guest is offline, in percent" "$(share paused offline)" 100 100
		between "$source: the idle guest is blocked, in percent" "$(share idle blocked)" 95 100
	fi
	file=$source-qemu.xp
	while_running qemu against_xentop qemu
	[ $source = poll ] ||
		between "$source: the guest that waits for QEMU is offline, in percent" "$(share qemu offline)" 10 100
done
for source in counters timer poll; do
	between "$source: percent of the HVM guest's kernel samples that are counted as unnamed, with no image" \
		"$(json_report $source-qemu.xp '100 * (.unnamed | map(.samples) | add // 0) / .samples' --domain=qemu --layer=kernel)" 0 1
done
for guest in qemu capped pinned; do
	xl destroy $guest
done

file=window.xp
xenprof record -q --no-stacks -o $file -- sh -c 'sleep 2; xl unpause paused; sleep 4; xl pause paused'
in_window() {
	xenprof report $file --waiting --time="$1" --domain=paused --format=json | jq ".rows[0].$2_percent"
}
between "before it is unpaused a guest is offline, in percent" "$(in_window 0-1.5 offline)" 99 100
between "and afterwards it runs, in percent" "$(in_window 4-5.5 running)" 90 100

file=brief.xp
sed "s/name = 'paused'/name = 'brief'/" /run/lab/guests/paused/config >brief.cfg
xenprof record -q --no-stacks -o $file -- sh -c 'for life in 0 0.2 0.5 1; do
	xl create -q brief.cfg; sleep $life; xl pause brief; xl list brief | awk "NR == 2 { print \$6 }"; xl destroy brief
	done >brief.txt 2>/dev/null'
same "guests that live a second or less keep their names" \
	"$(value $file '[.domains[].name | sub("#.*"; "")] | .[4:] | join(" ")')" "brief brief brief brief"
between "and their times, within this many ms of xl's last word" \
	"$(value $file "[[.domains[4:][].running_ms], [$(paste -s -d , brief.txt)]] | transpose |
		map((.[0] // 1e9) - 1000 * .[1] | fabs) | max")" 0 55

file=moved.xp
xenprof record -q --no-stacks -F 100 --passive-domains=idle,wanted --allow-absent -o $file -- sh -c '
	xl rename idle web; xl rename paused wanted; xl migrate -s "" web "xl migrate-receive"; sleep 1' >/dev/null 2>&1
lives() {
	value $file "[.domains[] | select(.name | test(\"^$1\")) | \"\(.mode) \(.existed_ms > 0)\"] | join(\", \")"
}
same "a renamed guest that migrates to this host has two lives, and stays listed" \
	"$(lives web)" "passive true, passive true"
same "a guest becomes listed when it gets a listed name" "$(lives wanted)" "unlisted true, passive true"
same "no old or passing name is left" "$(lives '(idle|paused|.*--)')" ""
cp ./*.xp /share
finish
