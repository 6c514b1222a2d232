#!/bin/sh
# `xenprof report`, on the made-up host of tests/programs/tools/example_recording.c.
. tests/cli/common

for flavour in plain lossy poll events twins unfinished capped skewed stalled unanswered total; do
	example_recording "$flavour" "$flavour"
done

same "each domain has its accounted time, and interrupts go to Xen" "$(rows plain domain)" \
	"Xen=8956 web=3680 db=2000 Domain-0=1200 db-dm (for db)=160 sleeper=4"
same "layers" "$(rows plain layer)" "idle=8876 user=2800 kernel=2560 xen=1760 unobserved=4"
for flavour in plain lossy poll events capped skewed stalled; do
	same "every CPU-second is there once ($flavour)" \
		"$(query "$flavour" domain,layer,symbol '[.rows[].ms] | add | round')" 16000
	same "and in a range ($flavour)" "$(rows "$flavour" event --event=cycles --time=0.7-2.2)" cycles=6000
done
same "hypercalls, with the stub's time" "$(rows plain hypercall --domain=web,0 --layer=xen,kernel,idle)" \
	"=1000 mmu_update=1000 multicall:update_va_mapping=200 grant_table_op:copy=200 sched_op:block=80"
same "exits" "$(rows plain exit --layer=xen)" "hypercall=1200 cpuid=400 interrupt=120 idle_vcpu=40"
same "the hypercall page is split" "$(rows plain symbol --symbol='*hypercall*')" "xen_hypercall_mmu_update=200"
same "an unnamed frame shows its address" "$(rows plain symbol --domain=db --layer=user)" "0x401000=400"
prints "but is summed in the overview" '^ +400 .* db +user +- +\[unnamed\]$' xenprof report plain
example_recording paths paths
mkdir samples && cp paths samples/current.xenprof
same "every kernel's image has one name, and a module its own" "$(rows paths image --layer=kernel)" "kernel=1960 [xen_netback]=600"
same "which filters take, as they do vmlinux" "$(rows paths image --image=kernel) $(rows paths image --image=vmlinux)" "kernel=1960 kernel=1960"
same "a kernel's file is a key, and a filter too" "$(rows paths domain,file --image='vmlinuz-*')" "db//boot/vmlinuz-6.1=1200"
same "exports have the one name" "$(xenprof export paths -f speedscope --layer=kernel | jq -c '[.shared.frames[].file // empty] | unique')" \
	'["/usr/sbin/httpd","[xen_netback]","kernel"]'
prints "but perf's text has perf's" 'chacha_permute\+0x2a \(\[kernel.kallsyms\]\)' xenprof export paths -f perf-script
prints "and opreport OProfile's" ' vmlinux +chacha_permute$' opreport --session-dir=. -c
same "cut stacks have their reason" "$(rows plain end --domain=db)" "no user stack=2000"

same "kept and lost" "$(query lossy domain '"\(.taken) \(.kept) \(.lost)"')" "7200 5300 1900"
same "loss is charged where it happened" "$(rows lossy domain --layer=lost)" "web=1899"
same "loss does not inflate what was kept" "$(rows lossy symbol --symbol=parse)" "parse=800"
prints "poll leaves Xen unobserved" '^  web +unobserved' xenprof report poll
prints "poll shows its pauses" 'paused for 20.0 ms' xenprof report poll
same "an event that is no clock has no ms" \
	"$(xenprof report events --event=cache-misses -b layer -f json | jq -c '.rows[0]')" \
	'{"layer":"kernel","samples":1200,"percent":60,"ms":null}'
same "each event has its own 100%" "$(query events event '[.rows[].percent] | join(" ")')" "100 100"
same "two domains of one name differ" "$(rows twins domain --domain='w*')" "web#1=3680 web#4=4"

same "the bill" "$(query plain domain '[.bill[] | select(.backend_ms + .shared_ms > 0) |
	"\(.domain) \(.own_ms) \(.xen_ms) \(.backend_ms) \(.shared_ms)"] | join(", ")')" \
	"web 2600 1000 800 0, db 1600 400 160 0, Domain-0 0 0 0 400, Xen 0 0 0 160"
prints "one guest's bill has its backends" '^web,2600.000,1000.000,800.000,' xenprof report plain --bill --domain=web -f csv
same "the bill explains its terms" "$(xenprof report plain | grep -cE '^  (backend|shared): +work')" 2
same "in JSON too" "$(xenprof report plain --domain=web -f json | jq -c '[.ms, .bill[].backend_ms]')" '[3680,800]'
same "--top cuts it" "$(xenprof report plain --bill --top=1 -f csv | cut -d , -f 1 | xargs)" "domain web"
same "waiting needs no samples" "$(xenprof report poll --waiting --domain=web,db --layer=xen -f csv | cut -d , -f 1 | xargs)" "domain web db"
same "and has only the vCPUs asked for" "$(xenprof report plain --waiting --vcpu=1 -f csv | wc -l)" 1
prints "waiting" '^db,0,2000.000,800.000,1200.000,50.0000,20.0000,30.0000,0.000,0.000,0.0000,0.0000,4000.000,,,,,$' xenprof report plain --waiting -f csv
prints "an idle guest reads as idle" '^  sleeper .* 99.90% +0.00%$' xenprof report plain

# states DOMAIN FILE OPTION...: its running, waiting, blocked, offline, unknown and whole time.
states() {
	states_domain=$1
	shift
	xenprof report -f json "$@" | jq -r --arg name "$states_domain" '.domains[] | select(.name == $name) |
		[.running_ms, .waiting_ms, .blocked_ms, .offline_ms, .unknown_ms, .existed_ms] |
		map(if . then round else . end | tostring) | join(" ")'
}
same "a capped guest is offline" "$(states db capped)" "2000 0 1200 800 0 4000"
prints "a guest that is paused throughout has a row" '^  sleeper .* 0.00% +100.00%$' xenprof report capped
prints "also when it is selected" '^  sleeper .* 100.00%$' xenprof report capped --domain=sleeper
same "polling knows only the running time" "$(states db poll)" "2000 null null null 2000 4000"
prints "and says so in place of the other states" 'total +running +unknown$' xenprof report poll
prints "so an idle guest does not seem to run" '^  sleeper .* 0.10% +99.90%$' xenprof report poll
same "a range has its own states" "$(states db plain --time=0-2), $(states db plain --time=2.5-3.5)" \
	"400 400 1200 0 0 2000, 800 200 0 0 0 1000"
prints "in --waiting too" '^db,0,800.000,200.000,0.000,80.0000,' xenprof report plain --waiting --time=3- -f csv
same "time that Xen counts for no vCPU is shown" "$(rows skewed domain --layer=unobserved)" "Xen=400 sleeper=4"
prints "and explained" '^Note: +Xen counted 400.0 ms' xenprof report skewed
same "a late sample stands for no more time than others" "$(rows stalled symbol --symbol=stalled_here)" "stalled_here=1"
same "and its delay is unobserved" "$(rows stalled domain --layer=unobserved --time=1-2)" "Domain-0=599 sleeper=1"
prints "and explained" '^Note: +1 sample came late.* 599.0 ms' xenprof report stalled
same "samples without names are counted" \
	"$(query unanswered domain '[.unnamed[] | "\(.domain): \(.reason) \(.samples)"] | join(", ")')" \
	"web: no answer 100, db: not read 400"
prints "in the header, with a remedy" '^Unnamed: +100 .*did not answer \(web\); see that' xenprof report unanswered
same "but only those selected" "$(xenprof report unanswered --domain=Domain-0 | grep -c ^Unnamed)" 0

example_recording sealed sealed
same "a guest with no names is split by address space" "$(rows sealed symbol --domain=db --layer=user)" \
	"[address space 0x6000]=400 [address space 0x9000]=200"
same "which stands for its processes, with KPTI's two as one" "$(rows sealed process --domain=db)" \
	"[address space 0x6000]=2000 [address space 0x9000]=200"
same "its addresses are still there" "$(rows sealed address --domain=db --layer=user)" "0x401000=600"
prints "in the default report" ' db +user +- +\[address space 0x6000\]$' xenprof report sealed
prints "and in a flame graph" '^db;\[address space 0x9000\];.*\[user\] ' xenprof export sealed --format=folded
same "stripped code is grouped by function" "$(rows sealed symbol --image=xz)" "xz+0x5000=120"
prints "in the default report too" ' xz +xz\+0x5000$' xenprof report sealed
same "a Windows module keeps its name and its PDB" "$(rows sealed image,symbol,build_id --domain=sleeper --layer=kernel)" \
	"ntoskrnl.exe/ntoskrnl.exe+0x5000/ntkrnlmp.pdb/0123A=24"
same "each kind of missing name has its reason" \
	"$(query sealed domain '[.unnamed[] | "\(.domain): \(.reason) \(.samples)"] | join(", ")')" \
	"web: no symbols 120, db: no process 600, db-dm (for db): private 160, sleeper: not exported 20"
prints "the header says how domains were named" '^Named: +from memory \(web, db, sleeper\) and by agents \(Domain-0\)$' xenprof report sealed
prints "and has one line for a note that guests share" '^Note: +db, sleeper: a shortfall$' xenprof report sealed
prints "and for an unused agent" '^Note: +web: an agent was running' xenprof report sealed
same "a private domain is marked" "$(query sealed domain '[.domains[].mode] | join(" ")')" "host active passive passive private passive"
same "containers, no container, and not known" "$(rows sealed container --domain=web,db --layer=user)" \
	"0123456789ab=2000 [unknown]=600 =120"
same "--container takes the short id" "$(rows sealed process --container=0123456789ab --layer=user)" "httpd=2000"
same "and the whole" "$(rows sealed process --container="$(printf '0123456789abcdef%.0s' 1 2 3 4)" --layer=user)" "httpd=2000"
same "--cgroup takes all below it" "$(rows sealed process --cgroup=/system.slice --domain=web --layer=user)" "httpd=2000 xz=120"
same "or a unit's name" "$(rows sealed cgroup --cgroup=xz.service)" "/system.slice/xz.service=120"
prints "a container heads its processes" '^web;\[container 0123456789ab\];httpd;main;' xenprof export sealed --format=folded
same "a recording without cgroups has them unknown" "$(rows plain cgroup --domain=web --layer=user)" "[unknown]=2000"
refuses "and is not filtered by them" "has no cgroups" xenprof report plain --container=x

same "guests named total and Xen are not the total or the host" \
	"$(xenprof report total | awk '/^$/ { part++ } part == 1 && /^  (total|Xen)/ { print $1 }' | xargs)" \
	"Xen#1 total#2 Xen total"

same "a range of time" "$(rows plain symbol --domain=db --time=2-3)" "chacha_permute=600 0x401000=100 guest_cpuid=100"
same "a range holds its own CPU-seconds" "$(rows plain event --time=-1.5)" "cycles=6000"
same "and so does each CPU in it" "$(rows plain cpu --time=2-3 --cpu=0-3 | tr ' ' '\n' | sort | xargs)" "0=1000 1=1000 2=1000 3=1000"
same "by process and CPU" "$(rows plain process,cpu --cpu=2-3 --layer=user)" "httpd/3=2000 xenstored/2=400"
same "by vCPU" "$(rows plain vcpu --vcpu=0 --process=xenstored)" "0=400"

neighbours() {
	xenprof report plain "$1" -f json | jq -r '[.rows[] | "\(.relation) \(.symbol) \(.samples)"] | join(", ")'
}
same "callers" "$(neighbours --callers=mod_l1_entry)" "caller do_mmu_update 800, caller do_multicall 200"
same "callees" "$(neighbours --callees=serve)" "callee parse 1600, callee fork 1600, callee walk 400"
same "recursion counts once" "$(neighbours --callees=walk)" "self walk 400, callee walk 400"
prints "the call graph has totals" '^ +4000 +25.00% +4000.0 +total +user +main$' xenprof report plain -g

prints "a cut recording says so" 'was cut short' xenprof report unfinished
example_recording bounded bounded 100
between "a bounded recording keeps within its size" "$(wc -c <bounded)" 24000 65536
same "and its accounting covers just what is left" \
	"$(query bounded domain '.trimmed and .ms == 4 * .duration_ms and .kept == .taken')" true
same "and so does a range in it" "$(states web bounded --time=97.5-99), $(rows bounded event --time=97.5-99)" \
	"1425 0 75 0 0 1500, cycles=6000"
cp plain xenprof.data
same "the default file, and the same bytes each time" "$(xenprof report -g)" "$(xenprof report plain -g)"
same "version 1 of the format still reads" "$(rows "$root/tests/data/version-1.xenprof" domain,layer --domain=web)" \
	"web/lost=1899 web/user=1001 web/xen=500 web/kernel=300 web/idle=40"
# These two are from Xen, with one guest capped at 20% and another paused.
old=$root/tests/data/version-1-capped.xenprof
same "with the same samples" "$(query "$old" domain '[.kept, .rows[].samples] | join(" ")')" "300 268 30 2"
same "it lacks offline time, which is unknown" "$(states capped "$old")" "601 0 0 null 2402 3003"
prints "and its paused guest has a row" '^  db .* 100.00%$' xenprof report "$old"
same "if polled it has only running time" "$(states capped "$root/tests/data/version-1-poll.xenprof")" "403 null null null 1599 2001"
old=$root/tests/data/version-2.xenprof
same "version 2 reads, with the same samples" \
	"$(query "$old" domain '[.architecture, .kept, .rows[].samples] | join(" ")')" "x86-64 1295 606 494 131 61 3"
same "and every state" "$(states capped "$old")" "1292 0 0 5211 0 6503"

refuses "a missing file" 'cannot open nothing' xenprof report nothing
refuses "another kind of file" 'not a xenprof recording' xenprof report "$root/Makefile"
prints "help takes a command" '^Usage: xenprof report' xenprof help report
refuses "an unknown key" "unknown key 'colour'" xenprof report plain --by=colour
refuses "an unknown domain" 'choose among Xen, Domain-0, web' xenprof report plain --domain=mail
refuses "an unknown layer" 'not a layer' xenprof report plain --layer=guest
refuses "an unknown event" 'choose among cycles' xenprof report plain --event=branches
refuses "an unknown symbol" 'no sample in' xenprof report plain --callers=nothing
refuses "a backward range" 'not a range' xenprof report plain --time=3-1
refuses "a range past the end" 'only 4.000 s' xenprof report plain --time=5-
refuses "a missing image" 'nothing' xenprof report plain --passive-images=nothing
refuses "a missing root" 'not a directory' xenprof report plain --root=nothing
refuses "a wrong kernel" 'cannot name db' xenprof report plain --passive-images="db=$root/build/bin/xenprof"
refuses "a wrong Xen" 'Xen that ran' xenprof report plain --xen="$root/build/bin/xenprof"
refuses "a full disk" 'No space left' sh -c 'xenprof report plain >/dev/full'
refuses "an unknown command" 'unknown command' xenprof profile
if [ -e /sys/hypervisor/version ]; then
	skip "stat away from Xen" "this machine runs on Xen"
else
	refuses "stat away from Xen" 'not running on Xen' xenprof stat -d 1
fi
prints "record's help needs no Xen" 'passive-domains' xenprof record --help
finish
