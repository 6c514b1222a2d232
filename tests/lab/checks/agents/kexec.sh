# shellcheck shell=sh disable=SC2016
# lab-more:
# A guest replaces its kernel under a connected agent, while the coordinator is stopped.
# shellcheck source=tests/lab/checks/lib.sh
. /checks/lib.sh

# Xen lists each grant of the domain that is mapped.
mapped_grants() {
	xl dmesg -c >/dev/null && xl debug-keys g
	xl dmesg | awk -v ours="d$domid" '/grant-table for/ { is_ours = $0 ~ ours "[ :]" || $NF == ours; seen += is_ours }
		/no active grant/ && $0 ~ ours " " { seen++ }
		is_ours && /\[0x/ { n++ } END { if (seen) print n + 0 }'
}

dom0_grant() {
	xenstore-read "/local/domain/$(xl domid holder)/data/xenprof-bells/agent" | grep -o '^[0-9][0-9]*'
}

lab-guest holder --type pv --agent &
lab-guest again --type hvm --agent --disk -- "$urandom_loop"
wait
domid=$(xl domid again)
await_agent again holder
prepare_kexec again
before=$(mapped_grants)
between "Xen lists the guest's mapped grants, which are its disks'" "$before" 1 1000

file=/tmp/kexec.xp
xenprof record -q -o $file --active-domains=again,holder &
coordinator=$!
await 60 test -e $file
sleep 2
same "dom0 has mapped none of a connected agent's grants" "$(mapped_grants)" "$before"

kill -STOP $coordinator
kexec_guest again "$urandom_loop"
check "the guest replaces its kernel" await 60 grep -q 'Rebooting now' /var/log/xen/xl-again.log
sleep 15

# The coordinator wakes with questions for the old agent, and then closes its channel. The guest is
# paused, so that any change in its memory is dom0's.
xl pause again
guest-checksums "$domid" 256 >/tmp/before
kill -CONT $coordinator
sleep 4
guest-checksums "$domid" 256 >/tmp/after
between "pages of the new kernel that are compared" "$(wc -l </tmp/before)" 60000 65536
same "dom0 writes to none of them" "$(cat /tmp/before /tmp/after | sort | uniq -u | cut -d' ' -f1 | uniq | wc -l)" 0

grant=$(dom0_grant)
same "a guest cannot write to dom0's pages" "$(lab-exec holder "hold-grant $grant >/tmp/held 2>/dev/null &
	for turn in \$(seq 50); do [ -s /tmp/held ] || sleep 0.1; done; cat /tmp/held")" read-only
lab-exec holder 'kill $(pidof xenprof-agent); while pidof xenprof-agent >/dev/null; do sleep 0.1; done
	xenstore-write data/xenprof-bells/agent ""; xenprof-agent >/dev/console 2>&1 &'
await 30 dom0_grant
same "one that keeps them mapped gets no more by connecting again" "$(dom0_grant)" "${grant:-any}"

kill -STOP $coordinator
holder=$(xl domid holder)
xl destroy holder
check "it leaves no zombie, with the coordinator stopped" await 20 sh -c "! xl list $holder"
kill -CONT $coordinator
kill $coordinator
wait $coordinator
check "the recording is whole" is_whole $file

xl unpause again
# shellcheck disable=SC2317 # await calls it
is_at_work() {
	xenprof record -q -d 2 --no-stacks -o "$file" --passive-images="again=$(lab-image again vmlinuz)" &&
		[ "$(hottest "$file" again)" = chacha_permute ]
}
check "the new kernel runs its program" await 60 is_at_work
finish
