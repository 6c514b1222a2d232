# shellcheck shell=sh
# lab-more: --xen stock --need payload --xen-args watchdog=force --cpu zen --pmu-args user-misses=on
# lab-more: --xen debug --pmu-args user-misses=on
# Exact counts: planted numbers, beside xentrace and beside a session, and what is left afterwards.
# shellcheck source=tests/lab/checks/lib.sh disable=SC2016,SC2317
. /checks/lib.sh
# shellcheck source=tests/lab/checks/stat-lib.sh
. /checks/stat-lib.sh
cd /share || exit

xenhypfs cat /xenprof >/dev/null 2>&1 && is_built_in=yes || is_built_in=
[ "$is_built_in" ] || install_payload
start_planter hvm --type pvh &
start_planter pv &
wait

count() {
	file=$1.json
	shift
	xenprof stat --format=json -o "$file" "$@" >/dev/null
}

has_patches() {
	[ "$(patches)" = "$1" ]
}

planted='plant hvm vm_assist 3001 cpuid 5003 port 2007 multicall 40009; plant pv vm_assist 4001 pv-cpuid 1009'
planted_counts() {
	figure "$1" '[row("hvm"; "vm_assist", "cpuid", "ioio:0x3fd:serial"),
		row("pv"; "vm_assist", "trap:invalid_opcode") | .count] | join(" ")'
}

check_dom0s_count
before=$(xen-account)
check "stat runs a command" count planted -- sh -c "$planted"
same "and leaves no patch" "$(patches)" ''
between "nor any memory taken" $((before - $(xen-account))) 0 0
file=planted.json
same "planted hypercalls, CPUID exits, port reads and PV traps are exact" "$(planted_counts $file)" '3001 5003 2007 4001 1009'
same "a multicall that is preempted counts once, and so does each call in it" \
	"$(figure $file '[row("hvm"; "multicall", "multicall:xen_version:pagesize").count] | join(" ")')" '1 40009'
between "and it was: its longest piece, in percent of its time" "$(figure $file 'row("hvm"; "multicall") | .max_us / .ms / 10')" 0.01 90
same "nothing is lost or unknown" "$(figure $file '[.lost, .unknown] | tojson')" '[0,[]]'
same "each domain's totals are the sums of its rows" "$(figure $file '. as $all | [.domains[] | select(.domid) | . as $one |
	[$all.rows[] | select(.domid == $one.domid)] as $rows | ("hypercall", "exit") as $kind |
	$one[$kind + "s"] - ([$rows[] | select(.kind == $kind).count] | add // 0)] | unique | tojson')" '[0]'
between "Xen's handlers take part of a guest's time, in percent" \
	"$(figure $file 'of("hvm") | 100 * (.hypercall_ms + .exit_ms) / .cpu_ms')" 10 100
between "guests get the events that dom0 sends" \
	"$(figure $file 'row("hvm"; "interdomain").count')" 1 "$(figure $file 'of("Domain-0").events_sent')"
between "and a switch takes microseconds" "$(figure $file 'row("pv"; "switch").mean_us')" 0.1 5000

count ports -- plant hvm ports 1000 cpuid 77
same "a guest that tries 1000 ports gets exact counts, with fewer details" \
	"$(figure ports.json '[([.rows[] | select(.domain == "hvm" and (.name | test("^ioio"))).count] | add), row("hvm"; "cpuid").count] | join(" ")')" '1000 77'

echo "# which neighbour misses the cache: the lab's counter moves in user mode alone"
keep_busy hvm 'while :; do :; done'
count born -- lab-guest quiet --type pvh -- "$urandom_loop"
same "a guest that starts meanwhile has its name and its counts" "$(figure born.json '[of("quiet").exits > 100, .lost] | tojson')" '[true,0]'
xl vcpu-pin hvm 0 1 && xl vcpu-pin quiet 0 1
xen-account 3 >account.json &
count cache -d 3
wait $!
file=cache.json
between "the guest in user mode has the misses, in percent of both" "$(figure $file '100 * of("hvm").cache_misses / (of("hvm").cache_misses + of("quiet").cache_misses)')" 90 100
between "and its neighbour on that CPU as many cycles, in percent" "$(figure $file '100 * of("quiet").cycles / of("hvm").cycles')" 70 140
between "instructions are one a nanosecond of its time, in percent" "$(figure $file 'of("hvm") | .instructions / .cpu_ms / 1e4')" 98 102
between "which is Xen's own account of it" \
	"$(figure $file "100 * of(\"hvm\").cpu_ms / .seconds / $(jq ".[\"$(xl domid hvm)\"]" account.json)")" 90 110
xenprof stat -d 1 >text.txt
sed 's/^/# /' text.txt
count never -d 0.2 -e instructions,branches
same "an event that the CPU does not count is unknown" "$(figure never.json '[(of("hvm") | .instructions > 0, .branches), .unknown[0][:9]] | tojson')" '[true,null,"branches:"]'

echo "# intervals, while a guest and a CPU go"
xenprof stat -I 0.5 --format=csv --domain='qu*,hvm' >intervals.csv &
stat=$!
await 30 grep -q quiet intervals.csv
refuses "a second is refused" "already counting, as pid $stat" xenprof stat -d 1
[ "$is_built_in" ] || refuses "and so is unloading" 'already counting' xenprof sampler unload
xl vcpu-pin hvm 0 all && xl vcpu-pin quiet 0 all
xen-hptool cpu-offline 1 >/dev/null
xl destroy quiet
xen-hptool cpu-online 1 >/dev/null
sleep 1.5
kill -TERM $stat
wait $stat
same "it ends on a signal" $? 0
same "CSV has one heading" "$(grep -c '^time,domain,domid,cpu_ms' intervals.csv)" 1
same "and the guest that went is in no later interval" "$(tail -n 2 intervals.csv | cut -d , -f 2 | xargs)" 'hvm hvm'
between "no interval gives a vCPU more time than passed" \
	"$(awk -F , '$2 == "hvm" { share = $4 / 10 / ($1 - last); last = $1; if (share > most) most = share } END { print most }' intervals.csv)" 50 103
keep_busy hvm

echo "# beside a session, each ending first"
xenprof start -q -o beside.xp --private-domains=hvm,pv
misuse-sampler stat || echo "not ok - misuse-sampler stat"
count beside -- sh -c "$planted"
xenprof stat --format=json -o outlasts.json 2>outlasts.log &
stat=$!
await 30 grep -q counting outlasts.log
check "the session ends" xenprof stop
same "the counts beside it are exact" "$(planted_counts beside.json)" '3001 5003 2007 4001 1009'
same "with all hardware events" "$(figure beside.json '.unknown | tojson')" '[]'
file=beside.xp domain=pv
select_rows hypercall --layer=xen
same "and its samples name no hypercall that was not made" "$(samples '.hypercall == "set_trap_table"')" 0
domain=hvm
select_rows exit --layer=xen
named "and name those that were" '.exit == "hypercall"'
check "another starts while stat runs" xenprof record -q -d 0.5 -o within.xp --private-domains=hvm,pv
same "on the counters" "$(value within.xp .source)" counters
[ "$is_built_in" ] || same "and leaves the patch to stat" "$(patches)" xenprof-session
kill -9 $stat
check "after kill -9 the patch goes by itself" await 10 has_patches ''
check "and counting can start again" count again -d 0.1
same "on counters that were given back" "$(figure again.json 'of("Domain-0").cycles > 0')" true

echo "# beside xentrace"
planted='plant hvm vm_assist 3001 cpuid 5003 port 2007; plant pv vm_assist 4001 pv-cpuid 1009'
start_xentrace 0x002a3000 /tmp/trace
count traced -- sh -c "$planted"
stop_xentrace
same "the counts are exact" "$(planted_counts traced.json)" '3001 5003 2007 4001 1009'
xenalyze --svm-mode --summary /tmp/trace >xenalyze.txt 2>/dev/null

# traced GUEST PATTERN FIELD: of the first such line in the guest's part of the summary.
traced() {
	awk -v start="Domain $(xl domid "$1") " -v pattern="$2" -v field="$3" \
		'/^\|-- Domain/ { inside = index($0, start) } inside && $0 ~ pattern { print (field < 0 ? $(NF + 1 + field) : $field); exit }' xenalyze.txt
}
same "and xenalyze has the same" \
	"$(traced hvm vm_assist 3) $(traced hvm VMEXIT_CPUID 2) $(traced hvm VMEXIT_IOIO 2) $(traced pv vm_assist -1) $(traced pv forced_invalid_op -1)" \
	'3001 5003 2007 4001 1009'
finish
