#!/bin/sh
# Waits in report, diff and top, on the schedule of tests/programs/tools/example_recording.c.
# shellcheck disable=SC2016 # jq's variables
. tests/cli/common

for flavour in waits waits,merged waits,crowded waits,hostile poll plain; do
	example_recording "${flavour#*,}" "$flavour"
done
example_recording coarse waits,merged,coarse

# waits FILE KEYS OPTION...: each row as its values, in the order of its columns.
waits() {
	waits_file=$1 waits_keys=$2
	shift 2
	xenprof report "$waits_file" --waiting --by="$waits_keys" --format=json "$@" |
		jq -r '[.rows[] | map(tostring) | join("/")] | join(" ")'
}

behind_web=db/web/domain/600/15/75/400
same "each thief has its time, and a wait is counted under the worst" "$(waits waits domain,thief --domain=db)" \
	"$behind_web/2000/2000/3000/2.5 db/Xen/xen/200/5/25/0/null/null/null/null"
same "merged waits give the same" "$(waits merged domain,thief --domain=db)" "$(waits waits domain,thief --domain=db)"
same "other thieves are named" "$(json_report waits '[.rows[] | "\(.thief)=\(.ms)"] | join(" ")' --by=thief --domain=sleeper)" \
	"[cap]=0.8 [own vCPUs]=0.4 [unknown]=0.4"
same "waits add up to the runstates" "$(json_report waits '[.thieves[] | select(.domain == "db").ms] | add')" \
	"$(json_report waits '.vcpus[] | select(.domain == "db").waiting_ms')"
same "each vCPU has its waits" "$(json_report waits '[.vcpus[] | "\(.domain)=\(.waits)"] | join(" ")')" \
	"Domain-0=0 web=0 db=400 db-dm (for db)=0 sleeper=4"
same "--time cuts waits, and counts each where it ends" "$(waits waits domain --domain=db --time=2.501-2.505)" \
	db/2/50/1/3000/3000/3000/2.5
same "a window without the longest lacks it" "$(waits waits domain --domain=db --time=-2)" db/400/20/200/2000/2000/2000/0
same "--cpu picks waits" "$(waits waits domain,cpu --cpu=2 | cut -d/ -f1-3)" sleeper/2/1.6
same "and so does --vcpu" "$(waits waits domain --vcpu=1)" ""
for filter in --vcpu=0 --cpu=0; do
	same "$filter counts the waits that it cannot place, and a vCPU's are then unknown" \
		"$(json_report coarse '[.schedule.left_out_ms, .vcpus[].waits] | tojson' --domain=db $filter)" '[800,null]'
	prints "and the report says so" '^Note: +800\.0 ms of waits have no v?CPU, and' xenprof report coarse --waiting --domain=db $filter
done
prints "--waiting names the thieves" '^ +db +web +600\.0 +15\.00% +75\.00% +400 ' xenprof report waits --waiting
prints "and says what was lost" '^Note: +7 of 1200 context switches were lost' xenprof report waits --waiting
prints "also beside CSV" 'waits: Note: +7 of 1200' xenprof report waits --waiting -f csv
prints "or merged" '^Note: +4\.0 s of the schedule passed' xenprof report merged --waiting
prints "CSV has the lengths after the states" '^db,0,.*,400,2000,2000,3000,2\.500$' xenprof report waits --waiting -f csv
check "a hostile thief stays text" sh -c 'xenprof report hostile --waiting | grep "^ *db .*onerror.*x1b"'
refuses "a thief has no stack" thief xenprof report waits --waiting --by=thief,symbol

for file in poll plain; do
	same "$file: waits are unknown, and not zero" "$(waits $file domain,thief --domain=db)" \
		"db/[unknown]/unknown/null/null/null/null/null/null/null/null"
	same "$file: in the JSON too" "$(json_report $file '[.schedule, .vcpus[].waits] | unique | tojson')" '[null]'
	prints "$file: and the report says so" 'waits and their thieves are unknown' xenprof report $file --waiting
	refuses "$file: and diff" "waits of $file are unknown" xenprof diff waits $file --waiting
done

example_recording unscheduled elsewhere,strangers
same "beside a host with no schedule, its guests' waits are unknown" "$(xenprof report waits unscheduled -f json |
	jq -c '[.vcpus[], .thieves[] | select(.domain == "db2").waits]')" '[null,null]'
prints "and the others' have not changed" '^No change' xenprof diff waits waits,unscheduled --waiting
example_recording same-guests elsewhere
same "a percentage is of the time that has a schedule" "$(waits waits domain same-guests --domain=db | cut -d/ -f1-3)" db/800/20
prints "a filter that waits lack is pointed out" '^Note: +--process does not filter' xenprof report waits --waiting --process=httpd

same "diff sees another thief" "$(xenprof diff waits crowded --waiting -f json |
	jq -r '[.rows[] | "\(.domain)/\(.thief)/\(.verdict)/\(.change)"] | join(" ")')" "db/Domain-0/more/150 db/web/less/-150"
prints "and says what was lost" 'crowded: Note: +7 of 1200 context switches were lost' xenprof diff waits crowded --waiting
prints "but no change in the sum" '^No change' xenprof diff waits crowded --waiting --by=domain
prints "a plain diff shows it too" ' more +db +Domain-0$' xenprof diff waits crowded
check "and nothing if waits are alike" sh -c '! xenprof diff waits merged | grep -i waiting'
refuses "diff takes only the keys of waits" 'table of waits' xenprof diff waits crowded --waiting --by=symbol

socket=$scratch/socket
terminal new-session -d -x 160 -y 20 "xenprof top waits"
shows "top names the thief beside a domain that waits" ' db < web$'
shows "and w lists the waits" '^ +15\.0 +400 +2000 +2000 +3000 +db < web$' w
shows "until it is pressed again" '^All domains' w
terminal kill-server

xenprof export waits -f perfetto -o whole.pftrace
xenprof export waits -f perfetto --time=1-1.1 -o part.pftrace
check "a Perfetto trace names its waits" grep -qa 'waiting for web' whole.pftrace
between "and a window is this many times smaller" $(($(wc -c <whole.pftrace) / $(wc -c <part.pftrace))) 10 40
finish
