# shellcheck shell=sh disable=SC2016
# lab-more: --xen stock --need payload
# lab-more: --xen stock --need payload --dom0-args xenstored=oxenstored
# The work of dom0's daemons and toolstack, and Xen's scrubbing, on guests' bills.
# shellcheck source=tests/lab/checks/lib.sh
. /checks/lib.sh

install_payload
lab-guest storm --type pvh --memory 384 &
lab-guest quiet &
wait
xenprof sampler load >/dev/null

# billed PAYER AMONG: the percentage of those samples that PAYER pays for.
billed() {
	percent ".serves == \"$1\"" "$2"
}

store='.process | test("xenstored")'
storm='timeout 4 sh -c "while :; do xenstore-read \$(yes name | head -n 200); done" >/dev/null'
file=/share/daemons.xp
xenprof start -q -o $file
lab-exec storm "$storm"
lab-exec quiet 'timeout 2 yes >/dev/console'
xenprof stop >/dev/null
select_rows serves,basis,process --domain=Domain-0
between "xenstored's time is on the bill of the guest with the storm" "$(billed storm "$store")" 85 100
between "and not on the other's" "$(billed quiet "$store")" 0 5
between "xenconsoled's is on that of the guest that prints" "$(billed quiet '.process == "xenconsoled"')" 85 100
same "both as estimates" "$(samples '(.process | test("xenstored|xenconsoled")) and .serves != "" and .basis != "estimate"')" 0
between "which the bill sums" "$(query $file domain '.bill[] | select(.domain == "storm").estimated_ms')" 100 1e9

file=/share/unseen.xp
xenprof start -q -o $file --private-domains=storm
lab-exec quiet 'for i in 1 2 3 4 5 6; do xenstore-read name; sleep 1; done' >/dev/null &
lab-exec storm "$storm"
timeout 2 sh -c 'while :; do xenstore-read $(yes name | head -n 200); done' >/dev/null
wait
xenprof stop >/dev/null
select_rows serves,process --domain=Domain-0
between "the storms of a private guest and of dom0 are on no guest's bill" "$(billed '' "$store")" 95 100

file=/share/toolstack.xp
xenprof start -q -o $file
check "a guest is saved" xl save storm /tmp/saved
sleep 1
xenprof stop >/dev/null
select_rows serves,basis,process,hypercall --domain=Domain-0
between "saving a guest is on its bill" "$(billed storm '.process == "libxl-save-help"')" 95 100
between "destroying it is too, exactly" \
	"$(percent '.serves == "storm" and .basis == "exact"' '.hypercall == "domctl:destroydomain"')" 100 100
select_rows serves,symbol --domain=Xen
between "and so is scrubbing its pages" "$(billed storm '.symbol | test("scrub|clear_page")')" 95 100
same "but not Xen's idling" "$(json_report $file '[.rows[].serves] | join("")' --by=serves --domain=Xen --layer=idle)" ''

file=/share/restore.xp
xenprof start -q -o $file
check "it is restored" xl restore /tmp/saved
for _ in 1 2 3 4 5; do xl list >/dev/null; done
xenprof stop >/dev/null
select_rows serves,process --domain=Domain-0
between "restoring it is on its bill" "$(billed storm '.process == "libxl-save-help"')" 95 100
same "and listing the other is not on that one's" "$(samples '.serves == "quiet" and .process == "xl"')" 0
finish
