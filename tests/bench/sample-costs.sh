# shellcheck shell=sh
# Runs in the lab's dom0 for tests/bench/run, where a nanosecond is one instruction. The slowdown
# of a guest's fixed loop, over the samples taken meanwhile, is the whole host's cost of a sample.
# shellcheck source=tests/lab/checks/lib.sh
. /checks/lib.sh
cd /tmp || exit

millions=2000 # whole seconds, for their share of the periodic work; at 4 kHz xenoprof can hold them
lab-guest web --agent
is_stock=
if ! xenhypfs cat /xenprof >/dev/null 2>&1; then
	is_stock=yes
	xenprof sampler load "$(lab-image xen livepatch)"
fi

loop() {
	lab-exec web fixed-loop $millions
}

loop >/dev/null
alone=$(loop)
echo "# the loop alone takes $alone ns, and then $(loop)"

# cost NANOSECONDS HZ
cost() {
	awk -v took="$1" -v hz="$2" -v alone="$alone" 'BEGIN { printf "%.0f", (took - alone) / (took * hz / 1e9) }'
}

# ours drained|undrained OPTION...: prints the loop's time and the rate.
ours() {
	mode=$1
	shift
	xenprof start -q -o bench.xp "$@"
	pid=$(xenprof status | awk '/^pid/ { print $2 }')
	# Names are looked up once, and that is not a sample's cost.
	lab-exec web fixed-loop 200 >/dev/null
	[ "$mode" = drained ] || kill -STOP "$pid"
	took=$(loop)
	kill -CONT "$pid"
	xenprof stop
	[ "$(value bench.xp .lost)" = 0 ] || took=0
	echo "$took $(value bench.xp '1e9 / .events[0].period_ns')"
}

# theirs PEER HZ: the same.
theirs() {
	peer "$1" "$(xl domid web)" "$2" >peer.out &
	await 20 grep ready peer.out
	took=$(loop)
	kill $!
	wait $!
	echo "$took $(tail -n 1 peer.out)"
}

flat="--no-stacks --passive-domains=web -F 4000"
stacks=--active-domains=web
# shellcheck disable=SC2046,SC2086 # lists of words
{
	undrained=$(cost $(ours undrained $flat --ring-pages=2048))
	between "a counter sample without stacks, undrained" "$undrained" 1 450
	between "the same, with dom0's draining and writing" "$(cost $(ours drained $flat))" 1 900
	between "a timer sample without stacks, undrained" \
		"$(cost $(ours undrained $flat --ring-pages=2048 --source=timer))" 1 1500
	between "a sample with stacks, in Xen" "$(cost $(ours undrained $stacks --ring-pages=2048))" 1 5000

	set -- $(ours drained $stacks)
	between "the same on the whole host, with unwinding and writing" "$(cost "$@")" 1 20000
	between "percent by which that slows the guest, at the default rate" \
		"$(awk "BEGIN { printf \"%.2f\", 100 * ($1 / $alone - 1) }")" 0.01 0.99

	if [ "$is_stock" ]; then
		xenprof sampler unload
		xen-livepatch upload floor "$(lab-image xen floor)" >/dev/null
		xen-livepatch apply floor >/dev/null
		floor=$(cost "$(loop)" 4000)
		xen-livepatch revert floor >/dev/null
		between "the floor, a counter NMI that stores one address" "$floor" 100 "$undrained"
	fi

	set -- $(theirs poll 1000)
	echo "# polling, at $2 Hz when asked for 1000: $(cost "$@")"
	xenoprof=$(cost $(theirs xenoprof 4000))
	echo "# xenoprof, undrained: $xenoprof"
	[ ! "$is_stock" ] || between "our cost above the floor, as a percentage of xenoprof's" \
		"$((100 * (undrained - floor) / (xenoprof - floor)))" 0 49
}
finish
