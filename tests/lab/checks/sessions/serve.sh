# shellcheck shell=sh
# lab-more: --xen stock --need 'payload probe'
# `serve` through guests' churn, kill -9, a full disk, a `record` and a vendor's live patch.
# shellcheck source=tests/lab/checks/lib.sh disable=SC2317
. /checks/lib.sh

history=/var/lib/xenprof/history
install_payload
mkdir -p $history /etc/xenprof
mount -t tmpfs -o size=8m,mode=700 none $history
ip link set lo up
echo 'active-domains = all' >/etc/xenprof/serve.conf
lab-guest web --type pvh &
lab-guest db --type pvh --agent &
wait

metric() {
	wget -qO- http://127.0.0.1:9736/metrics | awk -v pattern="^xenprof_$1" '$0 ~ pattern { sum += $NF; n++ } END { if (n) print sum }'
}

is_recording() {
	[ "$(metric 'recording ')" = 1 ] && xenprof status | grep -q "recording to $history"
}

start_serve() {
	xenprof serve 2>>serve.log &
	serve=$!
	await 60 is_recording
}

# gap NAME PATTERN: the last gap has this reason, and a recording follows it.
gap() {
	await 60 is_recording
	check "$1" sh -c "ls $history; cat \$(ls $history/*.gap | tail -n 1) | grep -E '$2' && ls $history | grep 'gap\|xenprof' | tail -n 1 | grep xenprof"
}

start_serve
same "the metrics listen on loopback alone" "$(netstat -ltn | awk '/:9736/ { print $4 }')" 127.0.0.1:9736
refuses "a second service is refused" 'another .xenprof serve' xenprof serve
refuses "stop says how to end it" 'systemctl stop' xenprof stop

# shellcheck disable=SC2016 # for the guest's shell
check "a guest can unmount a file system whose program was sampled" lab-exec db 'mkdir /tmp/disk &&
	mount -t tmpfs none /tmp/disk && cp $(which planted) /tmp/disk/mounted && /tmp/disk/mounted ratio 2 && sleep 1 &&
	for try in $(seq 20); do umount /tmp/disk && exit; sleep 0.5; done; false'

for guest in 1 2 3 4; do
	echo "name = 'brief$guest'; type = 'pv'; memory = 32; kernel = '$(which unikernel)'" >brief.cfg
	xl create -q brief.cfg && sleep 0.5 && xl destroy "brief$guest"
done

sleep 2
between "the metrics have each brief guest" "$(wget -qO- http://127.0.0.1:9736/metrics | grep -c 'vcpu.*"brief.*running')" 4 4
between "and our own cost" "$(metric own_cpu_seconds_total)" 0.1 100

check "stat runs beside it" timeout 60 xenprof stat -d 0.5
check "opcontrol does not take it for its daemon" sh -c 'opcontrol --status 2>&1 | grep -i "not running"'

check "record just works" xenprof record -d 1 -o meanwhile.xp
check "and is whole" is_whole meanwhile.xp
gap "the history says why it has a gap there" 'another session .*meanwhile.xp'

xen-livepatch upload probe /lab/probe/sampler.livepatch
check "a vendor's patch cannot be applied over the sampler" sh -c '! xen-livepatch apply probe'
xen-livepatch unload probe
check "but can be in a pause" xenprof serve --pause -- sh -c '. /checks/lib.sh && apply_probe'
gap "after which sampling goes on" 'paused for sh'
same "on top of it" "$(patches)" 'probe xenprof-session'

kill -9 "$(xenprof status | awk '$1 == "pid" { print $2 }')" $serve
wait $serve 2>/dev/null
# Reports list no gap of under a second.
sleep 2
start_serve
gap "after kill -9, the next service goes on" 'was killed'

dd if=/dev/zero of=$history/filler bs=4k 2>/dev/null
check "a full disk is reported" await 90 grep 'No space left.*samples are dropped' serve.log
same "and the metrics show it" "$(metric 'recording ')" 0
rm $history/filler
gap "once there is room, the same session goes on" 'the disk was full'
same "with no failure" "$(grep -c 'ended:' serve.log)" 0

sleep 7
spike_from=$(date +%s)
lab-exec web planted ratio 5
spike_to=$(date +%s)
sleep 7
spike=$(xenprof report --last=18s --by=time --interval=1s --format=json | jq .busiest)
spike_time=$(echo "$spike" | jq -r .time_option)
same "one command finds a planted spike's domain" "$(echo "$spike" | jq -r .domain)" web
between "and its start" "$(echo "$spike" | jq '.start | sub("[.].*"; "Z") | fromdate')" "$spike_from" $((spike_to - 4))
between "and its end" "$(echo "$spike" | jq '.end | sub("[.].*"; "Z") | fromdate')" $((spike_from + 4)) $((spike_to + 1))
same "a second names it" "$(xenprof report --time="$spike_time" --domain=web --by=process,symbol --format=json |
	jq -r '.rows[0] | .process + " " + .symbol')" 'ratio three_parts'
between "the metrics have its time" "$(metric 'cpu_seconds_total.domain="web",.*"user"')" 3 6
between "and who made it wait" "$(metric 'stolen_seconds_total.domain="web"')" 0.0001 6
check "closed recordings have summaries" sh -c "ls $history/*.summary"

gaps=$(echo $history/*.gap)
echo 'set -g default-terminal linux' >tmux.conf
terminal new-session -d -x 140 -y 20 'xenprof top'
shows "top shows the history" 'the last [45].* s to .* by counters'
shows "with its guests" ' web( |$)'
terminal kill-server
same "and makes no gap" "$(echo $history/*.gap)" "$gaps"
same "the report gives each gap's reason" "$(xenprof report --format=json | jq -r '.gaps[].reason' |
	grep -cE 'meanwhile.xp|killed|disk was full')" 3

kill $serve
wait $serve
same "SIGTERM ends the service well" $? 0
same "and takes the sampler out" "$(patches)" probe
same "and leaves no process" "$(cat /proc/[0-9]*/comm 2>/dev/null | grep -E 'xenprof|sampler-guard')" ''
sed 's/^/# /' serve.log
cp -r $history /share/
finish
