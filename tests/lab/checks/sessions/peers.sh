# shellcheck shell=sh disable=SC2016,SC2317
# lab-more: --timeout 400
# A session outlives its peers: xenstored, agents and workers that stop or die, and its own file.
# shellcheck source=tests/lab/checks/lib.sh
. /checks/lib.sh
cd /share || exit

lab-guest web --agent -- "$urandom_loop" &
lab-guest db -- "$urandom_loop" &
wait
xl pause db
xenstored=$(pidof xenstored)

session() {
	xenprof status 2>/dev/null | awk '/^pid/ { print $2 }'
}

# child NAME: of the session in $pid.
child() {
	grep -l "^[0-9]* ($1) [^Z] $pid " /proc/[0-9]*/stat 2>/dev/null | cut -d/ -f3 | grep .
}

# timed COMMAND...: sets $took and $status, and keeps its messages in the file "said".
timed() {
	began=$(date +%s)
	timeout -s KILL 40 "$@" >said 2>&1
	status=$?
	took=$(($(date +%s) - began))
}

# kernel_named FILE DOMAIN [OPTION...]: the percentage of its kernel's samples that have a function.
kernel_named() {
	file=$1 domain=$2
	shift 2
	select_rows symbol --layer=kernel "$@"
	percent '.symbol // "" | test("^[a-z_]")' true
}

xenprof start --active-domains=web -o store.xp 2>/dev/null
sleep 1
kill -STOP "$xenstored"
sleep 12
timed xenprof status
check "status answers while xenstored is stopped, and says so" grep "xenstored does not answer" said
timed xenprof stop
cat said
between "seconds to stop without xenstored" $took 0 15
timed xenprof record -d 1 --active-domains=web -o none.xp
check "a list cannot be looked up without it" grep -A1 "cannot find the listed" said
timed xenprof record -d 1 -o nameless.xp
check "with no list, record says what it waits for" grep "waiting for xenstored" said
timed sh -c '(sleep 2 && kill $$) & exec xenprof record -d 60 -o none.xp'
between "seconds until SIGTERM ends that wait" $took 0 4
check "with nothing recorded" grep "interrupted before sampling" said
kill -CONT "$xenstored"
check "and then records" is_whole nameless.xp
check "the first recording is whole" is_whole store.xp
same "and lost nothing" "$(value store.xp .lost)" 0
between "the guest's kernel is named, in percent" "$(kernel_named store.xp web)" 99 100
file=store.xp domain=web
select_rows process
between "and so are its processes" "$(percent '.process == "dd"' true)" 95 100

await_agent web
xenprof start --active-domains=web -o stalled.xp 2>/dev/null
lab-exec web 'kill -STOP $(pidof xenprof-agent)'
sleep 2
timed xenprof stop
cat said
lab-exec web 'kill -CONT $(pidof xenprof-agent)'
check "stop says which agent it waits for" grep "waiting for the agent of web" said
between "the summary counts what that left unnamed" "$(sed -n 's/.* \([0-9]*\) not fully named.*/\1/p' said)" 300 1e9
between "whose kernel is named all the same, in percent" "$(kernel_named stalled.xp web)" 99 100
check "an active domain's own image is accepted" sh -c \
	'xenprof report stalled.xp --passive-images="web=$(lab-image web)"'
xl destroy web

xl unpause db
xenprof start -o killed.xp 2>/dev/null
pid=$(session)
dd if=/dev/urandom of=/dev/null bs=1M &
load=$!
sleep 1
agent=$(child xenprof-agent) worker=$(child xenprof-worker) launcher=$(child xenprof-launch)
kill -9 "$launcher"
await 5 sh -c "grep -q '^State:.Z' /proc/$launcher/status"
kill -9 "$agent" "$worker"
rm killed.xp
check "a killed agent is started again" await 20 sh -c 'xenprof status | grep "Domain-0.*connected"'
check "and so is a killed worker" await 10 child xenprof-worker
check "a deleted recording is put back" test -s killed.xp
sleep 3
kill $load
kill -STOP "$(child xenprof-agent)" "$(child xenprof-worker)" "$pid"
timed xenprof status
check "status gives up on a stopped session, and says why" grep -A1 "no answer.*which is stopped" said
between "seconds for that" $took 0 12
timed xenprof stop
cat said
same "stop ends a stopped session with stopped children" $status 0
check "and its recording is whole" is_whole killed.xp
between "the passive guest is named throughout, in percent" "$(kernel_named killed.xp db)" 99 100
between "and dom0's kernel" "$(kernel_named killed.xp Domain-0)" 97 100
xl destroy db

xenprof start -o dying.xp 2>/dev/null
pid=$(session)
for _ in 1 2 3 4 5 6; do
	await 10 child xenprof-agent && kill -9 "$(child xenprof-agent)"
	sleep 0.3
done
timed xenprof stop
check "an agent is not restarted for ever" grep "died too often" said
check "which still leaves a whole recording" is_whole dying.xp
refuses "a recording does not go to standard output" "standard output" xenprof record -d 1 -o -
finish
