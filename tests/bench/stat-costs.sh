# shellcheck shell=sh
# Runs in the lab's dom0 for tests/bench/stat, where a nanosecond is one instruction. With one CPU,
# a guest's slowdown is the whole host's cost, dom0's draining and writing included.
# shellcheck source=tests/lab/checks/lib.sh
. /checks/lib.sh
# shellcheck source=tests/lab/checks/stat-lib.sh
. /checks/stat-lib.sh
cd /tmp || exit

calls=100000
# So that dom0 is asleep while the guest works.
export PLANT_POLL=2
install_payload
start_planter hvm --type pvh &
start_planter pv &
wait

# Each is GUEST:KIND, and the least of xentrace's classes that tell of it and of whose it is.
for load in pv:vm_assist:0x00221000 hvm:vm_assist:0x000a3000 hvm:cpuid:0x000a3000 hvm:port:0x000a3000; do
	IFS=: read -r guest kind mask <<-EOF
		$load
	EOF
	alone=$(plant "$guest" "$kind" $calls)
	ours=$(xenprof stat --format=json -o counts.json -- plant "$guest" "$kind" $calls)
	start_xentrace "$mask" trace
	theirs=$(plant "$guest" "$kind" $calls)
	stop_xentrace
	same "$guest $kind: stat has them all" \
		"$(figure counts.json "any(.rows[]; .domain == \"$guest\" and .count == $calls)")" true
	echo "# instructions for each: $((alone / calls)) alone;" \
		"stat adds $(((ours - alone) / calls)), and xentrace $(((theirs - alone) / calls))"
	between "our cost, in percent of xentrace's" $((100 * (ours - alone) / (theirs - alone))) 1 50
	echo "# bytes: $(wc -c <counts.json) and $(wc -c <trace)"
	between "our bytes, in percent of xentrace's" $((100 * $(wc -c <counts.json) / $(wc -c <trace))) 0 10
	rm trace
done

xenprof sampler load
between "with the sampler loaded and nothing asked, instructions added to an exit" \
	$((($(plant hvm port $calls) - alone) / calls)) -5 1
finish
