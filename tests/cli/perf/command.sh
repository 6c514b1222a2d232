#!/bin/sh
# `xenprof record` with no Xen: how it runs a command, how it ends, and what it refuses.
. tests/cli/perf/common

status_of() {
	"$@" >/dev/null 2>&1
	echo $?
}
# shellcheck disable=SC2317 # for await
is_whole() {
	[ "$(json_report "$1" '.complete and .kept > 0')" = true ]
}
# shellcheck disable=SC2317 # likewise
has_samples() {
	[ "$(json_report "$1" .kept)" -gt 0 ]
}

same "input and output are the command's" "$(echo hello | as-user xenprof record -q -- tr a-z A-Z)" HELLO
same "so is the exit status" "$(status_of as-user xenprof record -- sh -c 'exit 7')" 7
same "perf's -g asks for what is the default" "$(status_of as-user xenprof record -g -- true)" 0
same "and a signal's, as in a shell" "$(status_of as-user xenprof record -- sh -c 'kill -USR1 $$')" 138
same "it keeps its limit on files" "$(prlimit --nofile=300: as-user xenprof record -q -- sh -c 'ulimit -n')" 300
same "and gets none of ours" "$(as-user xenprof record -q -- ls /proc/self/fd)" "$(ls /proc/self/fd)"
as-user xenprof record -q -F 10 -o short.data -- sh -c 'for i in 1 2 3 4 5 6 7 8; do env true; done'
prints "programs too short to be sampled are explained" '^Note: .* ran for under 100 ms; --system-wide' \
	xenprof report short.data
before=$(cksum xenprof.data)
refuses "a command that is not there" 'cannot run no-such-program' as-user xenprof record -- no-such-program
refuses "or cannot be executed" 'chmod' as-user xenprof record -- ./verdicts
echo true >bare
printf '#!/bin/sh\r\ntrue\r\n' >crlf
chmod 755 bare crlf
refuses "a script with no first line" '#!/bin/sh' as-user xenprof record -- ./bare
refuses "or with CRLF" 'CRLF' as-user xenprof record -- ./crlf
if xenprof check | grep -q '^whole machine  *yes'; then
	refuses "and one that first waits for the agent" 'CRLF' xenprof record --system-wide -- ./crlf
fi
same "which keeps the last recording" "$(cksum xenprof.data)" "$before"

socket=$scratch/tmux
terminal new-session -d "as-user xenprof record -o stopped.data -- planted chain 600; sleep 600"
await 30 has_samples stopped.data
terminal send-keys C-c
check "Ctrl-C saves" await 30 is_whole stopped.data
terminal kill-server
socket=$scratch/tmux2

cat >tidy <<'END'
trap 'sleep 0.3; touch cleaned; exit' INT
touch trapped
while :; do :; done
END
terminal new-session -d "as-user xenprof record -o tidy.data -- sh tidy; ls cleaned >after; sleep 600"
await 30 test -e trapped
terminal send-keys C-c
check "and waits for a command that cleans up" await 30 test -s after
terminal kill-server

as-user planted chain 600 &
busy=$!
check "start" as-user xenprof start --pid=$busy -o detached.data
refuses "a second one" 'already running' as-user xenprof start --pid=$busy -o second.data
check "a recording in the foreground needs no turn" as-user xenprof record -d 0.1 --pid=$busy
await 30 has_samples detached.data
prints "status" '^[1-9][0-9]* samples? in .* by perf' as-user xenprof status
check "stop" as-user xenprof stop
check "which saves" is_whole detached.data

# This holder of the lock is slow to die, as a session is in dom0.
as-user /usr/bin/python3 -c 'import fcntl, mmap, time
lock = open("xenprof/lock", "w")
fcntl.lockf(lock, fcntl.LOCK_EX)
memory = mmap.mmap(-1, 1 << 30, mmap.MAP_PRIVATE)
memory.madvise(mmap.MADV_NOHUGEPAGE)
memory[::4096] = bytes(1 << 18)
open("holding", "w")
time.sleep(60)' &
check "another process has the lock" await 30 test -e holding
kill -9 $!
check "start waits for a session that was killed to go" as-user xenprof start --pid=$busy -o next.data
as-user xenprof stop 2>/dev/null

# While the session is stopped, its rings overflow.
as-user xenprof record -q -F 4999 --ring-pages=32 --pid=$busy -o lossy.data &
session=$!
await 30 has_samples lossy.data
kill -STOP $session
ticks() {
	cut -d ' ' -f 14 /proc/$busy/stat
}
until=$(($(ticks) + 10))
while [ "$(ticks)" -lt $until ]; do sleep 0.05; done
kill -CONT $session
kill $session
wait $session
between "lost samples are counted" "$(json_report lossy.data .lost)" 200 1e9

refuses "too few files" 'ulimit -Hn' prlimit --nofile=12 as-user xenprof record --pid=$busy -e cpu-clock,page-faults,major-faults
refuses "rings that may not be locked" 'perf_event_mlock_kb' \
	prlimit --memlock=0 as-user xenprof record --ring-pages=2048 --pid=$busy
kill $busy
wait $busy 2>/dev/null
refuses "a process that has gone" "no process $busy" as-user xenprof record --pid=$busy
refuses "an option for guests" '--active-domains is for' xenprof record --active-domains=all -- true
refuses "an unknown event" "unknown event 'bogus'" xenprof record -e bogus -- true
refuses "a rate past the kernel's" 'perf_event_max_sample_rate|out of range' xenprof record -F 200000 -- true
paranoid=$(cat /proc/sys/kernel/perf_event_paranoid)
if [ "$paranoid" = 2 ]; then
	refuses "the whole machine, for an ordinary user" 'perf_event_paranoid is 2' as-user xenprof record -d 1
	refuses "its kernel" 'perf_event_paranoid is 2' as-user xenprof record -e cpu-clock:k -- true
else
	skip "what an ordinary user may not sample" "kernel.perf_event_paranoid is $paranoid"
fi
if [ "$(id -u)" = 0 ]; then
	refuses "another user's process" "process $$ is another user's" as-user xenprof record --pid=$$
fi
finish
