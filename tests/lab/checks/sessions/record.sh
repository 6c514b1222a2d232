# shellcheck shell=sh disable=SC2016,SC2317
# lab: --timeout 900
# The main job: dom0 and passive guests in one recording, and a session's ends and errors.
# shellcheck source=tests/lab/checks/lib.sh
. /checks/lib.sh
cd /tmp || exit

lab-guest pv --kernel-args xen_privcmd.unrestricted=1 &
lab-guest pvh --type pvh &
lab-guest old --kernel 5.10 &
wait
new_image=$(lab-image pv)
old_image=$(lab-image old)
lists="--passive-domains=pv,$(xl domid pvh),old --passive-images=$new_image,$new_image,$old_image"

record() {
	# shellcheck disable=SC2086 # two options
	while_running "$busy" xenprof record -q $lists "$@"
}

# account_percent FILE DOMAIN: its time a second, against what xen-account saw meanwhile.
account_percent() {
	value "$1" ".duration_ms as \$ms | .domains[] | select(.name == \"$2\") |
		1e5 * .running_ms / \$ms / $(cat account.json).\"$(xl domid "$2")\""
}

busy="pv pvh"
load pv "$urandom_loop"
load pvh "$urandom_loop"
for source in counters timer; do
	file=$source.xp
	check "$source: records" record --source=$source -o $file -- sh -c 'xen-account 6 >account.json'
	same "$source: is the source" "$(value $file .source)" $source
	check "$source: kept plus lost equals taken" is_whole $file
	same "$source: Xen, dom0 and each guest have samples" \
		"$(value $file '[.rows[] | select(.samples > 0) | "\(.domain) \(.layer)"] as $rows |
			["Xen xen", "Domain-0 user", "Domain-0 kernel", "Domain-0 xen", "pv kernel", "pv xen",
			 "pvh kernel"] - $rows | join(", ")')" ""
	between "$source: waits add up to Xen's count, in percent" "$(value $file \
		'100 * (.thieves | map(.ms) | add) / (.vcpus | map(.waiting_ms) | add)')" 99 101
	select_rows domain,layer,symbol
	between "$source: percent on the AMD exit label" "$(percent '.symbol == "svm_stgi_label"' true)" 0 0.999
	for guest in pv pvh; do
		same "$source: ChaCha tops $guest" "$(hottest $file $guest)" chacha_permute
	done
	for guest in pv pvh; do
		between "$source: $guest's time, as a percentage of Xen's account" \
			"$(account_percent $file $guest)" 97 103
	done
	# Unlike the time above, this owes nothing to Xen's accounting.
	between "$source: busy domains' samples times their period, as a percentage of their time" \
		"$(value $file '[.domains[] | select(.mode != "host")] |
			100 * (map(.sampled_ms) | add) / (map(.running_ms) | add)')" 97 103
	between "$source: the rows, as a percentage of both CPUs' time" \
		"$(value $file '100 * ([.rows[].ms] | add) / (2 * .duration_ms)')" 99.5 100.5
	between "$source: percent of Xen's and dom0's kernel samples with a name, with no option" \
		"$(percent '.symbol | test("^0x|[+]0x|^.address space") | not' \
			'.layer == "xen" or .domain == "Domain-0" and .layer == "kernel"')" 98 100
done
between "an idle guest is blocked, in percent" \
	"$(value timer.xp '.vcpus[] | select(.domain == "old").blocked_percent')" 95 100
between "an idle guest's percent of the host, but for idling" \
	"$(value timer.xp '[.rows[] | select(.domain == "old" and .layer != "idle").percent] | add // 0')" 0 1

xl destroy pvh
lists="--passive-domains=pv,old --passive-images=old=$old_image,pv=$new_image"
busy="pv old"
load old "$urandom_loop"
record -d 3 --no-stacks -o two.xp
for guest in pv old; do
	same "two kernels: ChaCha tops $guest" "$(hottest two.xp $guest)" chacha_permute
done
same "two kernels: each is named from its own" \
	"$(query two.xp domain,build_id,symbol '[.rows[] | select(.symbol == "chacha_permute" and
		(.domain | test("^(pv|old)$"))).build_id | select(length == 40)] | unique | length')" 2
while_running pv xenprof record -q -d 2 -F 100 --source=poll -o poll.xp
same "polling finds the sampler's hottest function" "$(hottest poll.xp pv)" chacha_permute

load pv "$fork_loop"
load old "$fork_loop"
# Few samples fall in the hypercall page itself, and fewer still in its rarer stubs.
record -d 5 -F 4999 --no-stacks -o fork.xp
for guest in pv old; do
	same "a fork loop in $guest shows named hypercalls" \
		"$(query fork.xp domain,hypercall "[.rows[] | select(.domain == \"$guest\").hypercall // empty |
			sub(\"^multicall:\"; \"\")] as \$seen | [\"mmu_update\", \"mmuext_op\", \"iret\"] - \$seen | join(\" \")")" ""
done
same "hypercall_page is never a row" \
	"$(query fork.xp symbol '[.rows[] | select(.symbol == "hypercall_page")] | length')" 0
between "Linux 5.10's hypercall page is split into rows" \
	"$(query fork.xp domain,layer,hypercall '[.rows[] | select(.domain == "old" and
		.layer == "kernel" and (.hypercall // "-") != "-")] | length')" 3 64

xl vcpu-pin pv 0 1
xl vcpu-pin old 0 1
record -d 4 --no-stacks -o pinned.xp
for guest in pv old; do
	between "sharing one CPU, $guest waits, in percent" \
		"$(value pinned.xp ".vcpus[] | select(.domain == \"$guest\").waiting_percent")" 45 62
done
xl sched-credit2 -d pv -c 20
while_running pv xenprof record -q -d 3 --no-stacks -o capped.xp
xl sched-credit2 -d pv -c 0
between "capped at 20%, a guest runs, in percent" \
	"$(value capped.xp '.vcpus[] | select(.domain == "pv").running_percent')" 17 23
between "and is offline, in percent" \
	"$(value capped.xp '.vcpus[] | select(.domain == "pv").offline_percent')" 65 83
between "a guest that is paused throughout is offline, in percent of the session" \
	"$(value capped.xp '100 * (.vcpus[] | select(.domain == "old").offline_ms) / .duration_ms')" 99.5 100.5
xl destroy old
xl vcpu-pin pv 0 all

xenprof record -q --passive-domains=pv -o dom0.xp -- \
	sh -c 'while :; do :; done & xen-account 6 >account.json; kill $!'
between "dom0's time, as a percentage of Xen's account" \
	"$(account_percent dom0.xp Domain-0)" 97 103

while_running pv xenprof record -q -F 2000 --no-stacks --ring-pages=1 --passive-domains=pv -o overflow.xp -- \
	sh -c 'sleep 0.3; kill -STOP $PPID; sleep 3; kill -CONT $PPID'
between "an undrained ring of one page overflows" "$(value overflow.xp .lost)" 1000 100000
check "overflow: kept plus lost equals taken" is_whole overflow.xp
between "overflow: the lost time is in the report, in percent" \
	"$(value overflow.xp '[.rows[] | select(.layer == "lost").percent] | add')" 20 100

check "record -- sleep 1 ends by itself" xenprof record -o sleep.xp -- sleep 1
check "and its recording is whole" is_whole sleep.xp
check "record -- true ends by itself" xenprof record -o true.xp -- true
same "and its recording is complete" "$(value true.xp .complete)" true

has_samples() {
	[ "$(value "$1" .kept)" -gt 0 ]
}
sleep 1
free_pages=$(xen-account)
xl unpause pv
xenprof record -o killed.xp &
first=$!
await 60 has_samples killed.xp
refuses "a second session is refused with the first one's pid" "pid $first\$" xenprof record -d 1 -o second.xp
before=$(nmis)
sleep 0.2
between "a session causes NMIs" "$(($(nmis) - before))" 10 1e9
kill -9 $first
wait $first
sleep 2
before=$(nmis)
sleep 1
same "after kill -9, sampling stops by itself" "$(nmis)" "${before:-a count}"
same "and Xen has its memory back" "$(xen-account)" "${free_pages:-a count}"
same "and the file reads to its last chunk" "$(value killed.xp '.kept > 0 and (.complete | not)')" true

xl pause pv
sh -c '(until xenprof status; do sleep 1; done; sleep 1; kill -INT $$) >/dev/null 2>&1 &
	exec xenprof record -q -o interrupted.xp'
check "the next session starts, and Ctrl-C saves it" is_whole interrupted.xp

cp sleep.xp kept.xp
fails() {
	refuses "$1" "$2" xenprof record -d 1 -o kept.xp "$3" ${4+"$4"}
}
fails "an unknown domain" "no domain 'nosuch'" --passive-domains=nosuch
fails "a missing image" "/no/vmlinux" --passive-images=pv=/no/vmlinux
fails "another kernel's image" "image for pv" --passive-images="pv=$old_image"
fails "a file that is no image" "image for pv" --passive-images=pv=/checks/lib.sh
fails "a wrong --xen" "--xen" --xen="$new_image"
fails "a wrong --vmlinux" "dom0" --vmlinux="$old_image"
fails "an unknown event" "unknown event 'nosuch'" -e nosuch
fails "an absurd rate" "out of range" -F 100000000
fails "a command that is not there" "cannot run nosuch" -- nosuch
check "no session that failed to start replaced the recording" cmp sleep.xp kept.xp
check "the right --xen and --vmlinux are taken" xenprof record -d 0.2 -o given.xp \
	--xen="$(lab-image xen)" --vmlinux="$(lab-image Domain-0)"

mkdir /tmp/small
mount -t tmpfs -o size=8k none /tmp/small
refuses "a full disk ends the session" "No space" while_running pv xenprof record -d 60 -F 2000 -o /tmp/small/full.xp
check "and leaves a readable file" xenprof report /tmp/small/full.xp

xl unpause pv
keep_busy pv
lab-exec pv misuse-sampler guest || echo "not ok - misuse-sampler in a guest"
sleep 1
free_pages=$(xen-account)
misuse-sampler dom0 || echo "not ok - misuse-sampler in dom0"
sleep 1
same "misuse leaks nothing" "$(xen-account)" "${free_pages:-a count}"
# shellcheck source=tests/lab/checks/stat-lib.sh
. /checks/stat-lib.sh
check_dom0s_count
cp ./*.xp /share
finish
