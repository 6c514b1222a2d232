# shellcheck shell=sh disable=SC2016,SC2317
# lab-more: --timeout 900
# The coordinator's side of active domains: any order, domains that come and go, and bad agents.
# shellcheck source=tests/lab/checks/lib.sh
. /checks/lib.sh
cd /share || exit

lab-guest web --agent -- "$urandom_loop" &
lab-guest bad &
wait

status_has() {
	xenprof status | grep -E "$1"
}

refuses "a domain listed as both is refused" "both active and passive" \
	xenprof record -d 1 --active-domains=web --passive-domains="$(xl domid web)"
refuses "status with no session" "no session" xenprof status
refuses "stop with no session" "no session" xenprof stop

check "start detaches" xenprof start --no-stacks --active-domains=bad -o lists.xp
check "an agent in an unlisted domain is told the option that admits it" \
	await 20 grep -e "--active-domains=web" /var/log/xen/guest-web.log
check "a listed domain with no agent is named after a short wait" \
	await 20 sh -c 'xenprof status 2>&1 | grep "bad has no agent"'
keep_busy bad "xenprof-agent & $urandom_loop"
check "an agent may start after the session" await 30 status_has "bad +active, agent connected"
lab-exec bad killall xenprof-agent
check "and leave" await 30 status_has "bad +active, no agent"
keep_busy bad "xenprof-agent & $urandom_loop"
check "and come back" await 30 status_has "bad +active, agent connected"
sleep 3
check "stop saves" xenprof stop
check "the recording is whole" is_whole lists.xp
check "the late agent named its processes" \
	query lists.xp domain,process '[.rows[] | select(.domain == "bad" and .process == "dd")][0] // error'
same "an unlisted domain is counted by layer, with no addresses" \
	"$(query lists.xp domain,layer,symbol '[.rows[] | select(.domain == "web" and .layer == "kernel")] |
		"\(length) \(.[0].samples > 100) \(.[0].symbol // "" | test("0x|chacha"))"')" "1 true false"
same "a stopped recording reports the same bytes every time" \
	"$(xenprof report lists.xp | md5sum)" "$(sleep 1 && xenprof report lists.xp | md5sum)"

peak_kib() {
	awk '/^VmHWM/ { print $2 }' "/proc/$(xenprof status 2>/dev/null | awk '/^pid/ { print $2 }')/status"
}
report_has() {
	xenprof status
	natively xenprof report bad.xp | grep "$1"
}
lab-exec web killall dd
keep_busy web "SECRET=only-web-knows-this sh -c '$fork_loop'"
keep_busy bad "$urandom_loop"
xenprof start -q -F 199 --active-domains=web,bad -o bad.xp
for fault in flood:"far more" malformed:"malformed frame" oversized:framing foreign:"not its own"; do
	lab-exec bad sh -c "bad-agent ${fault%%:*} >/dev/null 2>&1 &"
	check "an agent is dropped for: ${fault%%:*}" await 30 report_has "${fault#*:}"
done
lab-exec bad sh -c 'killall bad-agent; timeout 4 bad-agent nag; bad-agent die; bad-agent stall >/dev/null 2>&1 &'
sleep 15
between "the coordinator's peak memory, in KiB" "$(peak_kib)" 1 100000
began=$(date +%s)
xenprof stop 2>/dev/null
took=$(($(date +%s) - began))
xl pause web
xl pause bad
between "seconds to stop, with an agent stalled" $took 0 4
check "with bad agents, kept plus lost equals taken" is_whole bad.xp
same "and none was lost" "$(value bad.xp .lost)" 0
for domain in web bad; do
	between "and $domain's samples still match its time, in percent" \
		"$(sampled_percent bad.xp $domain)" 97 103
done
between "and the good agent's domain has its processes, in percent" \
	"$(query bad.xp domain,process '[.rows[] | select(.domain == "web")] |
		100 * (map(select(.process != "").samples) | add) / (map(.samples) | add)')" 99 100

xl unpause web
xl unpause bad
lab-exec bad killall bad-agent
keep_busy bad "bad-agent spy >/tmp/spy.json & $fork_loop"
sleep 2
xenprof record -q -d 4 --active-domains=web,bad -o spy.xp
await 10 lab-exec bad test -s /tmp/spy.json
lab-exec bad cat /tmp/spy.json >spy.json
same "an agent is asked about its own samples and no others" "$(jq .questions spy.json)" \
	"$(value spy.xp '[.rows[] | select(.domain == "bad").samples] | add')"
same "it receives nothing of Xen's or of another domain's" \
	"$(jq -c '[.in_xen > 100, .xen_addresses, .foreign_work, .secrets]' spy.json)" "[true,0,0,0]"
xl destroy bad

keep_busy web "$urandom_loop"
xenprof start -q --no-stacks --active-domains=web --passive-domains=late --allow-absent -o lives.xp
lab-guest late --kernel 5.10 -- "$urandom_loop"
xl pause web
sleep 1
xl unpause web
xl save web /tmp/web.saved >/dev/null 2>&1
xl restore /tmp/web.saved >/dev/null 2>&1
rm /tmp/web.saved
check "a restored domain's agent comes back" await 60 status_has "web +active, agent connected"
late=$(xl domid late)
xl reboot late >/dev/null
# A boot alone can put a few samples in this function.
busy_lives() {
	query lives.xp domain,symbol '[.rows[] | select(.symbol == "chacha_permute" and
		.samples > 20).domain] | unique[]' | grep -oE 'late|web' | xargs
}
rebooted() {
	[ "$(xl domid late)" != "$late" ] && status_has "late +passive, Linux, named from its memory" &&
		busy_lives | grep 'late late'
}
check "a rebooted domain is looked at again" await 120 rebooted
xl destroy web
xl destroy late
check "destroying guests in a session leaves no zombie" await 10 sh -c '[ "$(xl list | wc -l)" = 2 ]'
xenprof stop
check "through all that, kept plus lost equals taken" is_whole lives.xp
same "each life is a domain of its own, with its own symbols" "$(busy_lives)" "late late web web"
same "and both of web's have their processes" \
	"$(query lives.xp domain,process '[.rows[] | select(.process == "dd").domain] | unique | length')" 2
finish
