#!/bin/sh
# `xenprof import`.
. tests/cli/common

stacks=$root/tests/data/stacks.perf-script.txt

folded() {
	xenprof import - -o imported 2>/dev/null && xenprof export imported -f folded
}

expected='perf;Web Content;main;std::vector<int, std::allocator<int> >::push_back(int const&);ext4_file_read_iter;copy_user_generic_string 1
perf;cc1;[cut: no unwind data];cc1+0x7c0000;operator+ 1
perf;cc1;operator+ 1
perf;[idle];swapper;default_idle;xen_hypercall_sched_op 1
[lost] 2'
same "stacks" "$(folded <"$stacks")" "$expected"
same "a clock gives time" "$(query imported layer '[.rows[] | "\(.layer) \(.ms)"] | sort | join(", ")')" \
	"idle 0.25, kernel 0.25, lost 0.5, user 0.5"
prints "images keep their spaces" '\(/opt/my app/bin \(deleted\)\)$' xenprof export imported -f perf-script
same "CRLF" "$(sed 's/$/\r/' "$stacks" | folded)" "$expected"
same "CR" "$(tr '\n' '\r' <"$stacks" | folded)" "$expected"
same "a byte order mark" "$({ printf '\357\273\277' && sed 1,2d "$stacks"; } | folded)" "$expected"
same "a title" "$({ echo 'Slow on Tuesday' && cat "$stacks"; } | folded)" "$expected"
same "no blank lines" "$(grep . "$stacks" | folded)" "$expected"
same "more blank lines" "$(sed G "$stacks" | folded)" "$expected"
same "spaces for tabs" "$(expand "$stacks" | folded)" "$expected"
same "no last newline" "$(head -c -1 "$stacks" | folded)" "$expected"
same "source lines" "$(sed '/main+/a\  main.c:12' "$stacks" | folded)" "$expected"
check "half a name is no name" test "$(head -c -22 "$stacks" | folded | grep -c 'opera[a-z]* 1')" = 0

xenprof import "$root/tests/data/flat.perf-script.txt" -o flat --name=builder 2>/dev/null
same "with no stacks, periods weigh samples" \
	"$(query flat domain,process,symbol '[.rows[] | "\(.domain) \(.process) \(.symbol) \(.samples) \(.percent)"] | join(", ")')" \
	"builder dd chacha_permute 2 50, builder cc1 lex 1 50"
same "events are kept apart" "$(query flat event '[.rows[].event] | join(" ")')" "cycles cache-misses"

# perf starts with short periods, which here fill the first block.
awk 'BEGIN { for (i = 0; i < 100000; i++) printf "dd 1 1.%06d: %d cycles: 1000 early (/bin/dd)\n", i, 100000 + i % 2 * 1000
	for (i = 0; i < 100; i++) print "dd 1 2.0: 100500000 cycles: 2000 late (/bin/dd)" }' >ramp
xenprof import ramp -o ramp.xp 2>/dev/null
between "later and longer ones are weighed in full, in percent" "$(query ramp.xp symbol '.rows[] | select(.symbol == "late").percent')" 49.8 50.2
refuses "which a pipe does not allow" 'vary too much' sh -c 'cat ramp | xenprof import -'

# text LINE...: the stacks of these lines, in which \t is a tab.
text() {
	printf '%b\n' "$@" | folded | xargs -d '\n'
}
images() {
	query imported symbol,image '[.rows[] | "\(.symbol) \(.image)"] | sort | join(", ")'
}
leaf='\t            2010 pack+0x10 (/bin/zip)' caller='\t            3000 run+0x8 (/bin/zip)'
own='     55e000002010 pack+0x10 (/bin/zip)'

for heading in 'zip 2 70001 [001] U      9.5:    1000000 cpu-clock: ' 'zip 2 70001 2030-01-02 03:04:05.000006  9.5: cpu-clock: ' \
	'zip 2  9.5:    1000000 ' 'zip 2   700    1000000 cpu-clock: ' 'zip 2   700 cpu-clock: ' 'zip 2 700/701   1000000 cpu-clock:' \
	'zip 2   700 [001] ' 'zip 2   700  9.5: cpu-clock:     7f0000001000 buffer+0x0 ([heap])'; do
	# Only a number at the end of a name, with no task after it, is taken for the task.
	process='zip 2' && [ "${heading#zip 2  9}" != "$heading" ] && process=zip
	same "heading '$heading'" "$(text "$heading" "$leaf" "$caller" '' "$heading" "$leaf" "$caller")" "perf;$process;run;pack 2"
done
same "a command alone" "$(text 'zip ' "$leaf" '' 'cc1 ' "$caller")" "perf;zip;pack 1 perf;cc1;run 1"
same "no heading" "$(text '' "$leaf" "$caller" '' '' "$leaf")" "perf;run;pack 1 perf;pack 1"
same "commands like addresses, with no time" "$(text "             cc1 $own" "            1234 $own")" "perf;cc1;pack 1 perf;1234;pack 1"
same "names like comments" "$(text '# a 1 1.0: comment' '#1 io 7 1.0: cycles:' "$leaf" '# x 8 1.1: cycles:' "$caller")" \
	"perf;#1 io;pack 1 perf;# x;run 1"
for late in ' insn: 48 01 d8' ' ilen: 3 insn: 90' ' ABI:2    AX:0x1    BX:0x2 ' '        1a2b3000 4K N/A' ' \t IPC: 0.50 (1/2) ' \
	' 0x2000/0x2010/P/-/-/0  0x3000/0x2000/M/-/-/3 '; do
	same "field '$late'" "$(text "zip 7 1.0: cycles: $own$late") $(images)" "perf;zip;pack 1 pack /bin/zip"
	same "and after a stack" "$(text 'zip 7 1.0: cycles:' "$leaf" "$caller" "$late")" "perf;zip;run;pack 1"
done
for early in '               0' '      1e05080021 |OP N/A|LVL N/A' '     7f0000001000 buffer+0x0 ([heap])' ' prev_comm=a ==> next_pid=1'; do
	same "field '$early'" "$(text "zip 7 1.0: cycles: $early $own") $(images)" "perf;zip;pack 1 pack /bin/zip"
done
same "a field of a later perf" "$(text "zip 7 1.0: cycles: ${own%)}+0x2010) new: 1") $(images)" "perf;zip;pack 1 pack /bin/zip"
same "source code" "$(text "zip 7 1.0: cycles: $own" '|12       case 1 2.0: x();')" "perf;zip;pack 1"

same "inlined functions" "$(text 'zip 7 1.0: cycles:' '\t2010 crc+0x1 (inlined)' '\t2010 sum+0x2' '  zip.c:3 (inlined)' "$leaf") $(images)" \
	"perf;zip;pack;sum;crc 1 crc /bin/zip"
same "take no image from a caller" "$(text 'zip 7 1.0: cycles:' '\tf000 read+0x1 (inlined)' "$leaf") $(images)" "perf;zip;pack;read 1 read "

printf '%b\n' 'zip 7    1000000 cpu-clock: ' "$leaf" | xenprof import - -o timeless 2>/dev/null
same "with no time, samples keep their weight" "$(rows timeless symbol)" "pack=1"
refuses "there is no range" 'has no times' xenprof report timeless --time=0-1
refuses "and no rate" 'has no times' xenprof diff timeless timeless
prints "but there are shares" 'in an unknown time' xenprof diff timeless timeless --shares
same "and an export makes up no time and no CPU" "$(xenprof export timeless -f perf-script | grep -v '^#' | head -n 1 | xargs)" \
	"perf/zip 7/7 1000000 cpu-clock:"
refuses "prose is no profile" 'holds no samples' sh -c 'echo "Chapter 1 notes: 12 " | xenprof import -'

cp flat kept
{ cat "$stacks" && echo 'Warning: something else'; } >mixed
refuses "a stray line is named" "line 21: .*'Warning" xenprof import mixed -o flat
check "and the old recording stays" cmp flat kept
iconv -t UTF-16 "$stacks" >wide
refuses "UTF-16" 'UTF-16' xenprof import wide
gzip <"$stacks" >packed
refuses "gzip" 'compressed' xenprof import packed
printf PERFILE2 >perf.data
refuses "the start of a perf.data" 'ends before' xenprof import perf.data
refuses "no samples" 'holds no samples' xenprof import /dev/null

# Without --no-bpf-event, perf waits a second as it ends.
for option in --call-graph=fp --no-buildid; do
	if ! perf record -q -N --no-bpf-event -e cpu-clock "$option" -o perf.data -- sh -c 'ls -lR /usr/include >/dev/null' 2>/dev/null; then
		skip "this machine's perf, $option" "perf cannot record here"
		continue
	fi
	perf script 2>/dev/null | xenprof import - 2>/dev/null
	same "this machine's perf, $option" \
		"$(query xenprof.data process '[.rows[] | "\(.samples) \(.process)"] | sort[]')" \
		"$(perf script -G -F comm 2>/dev/null | sort | uniq -c | awk '{ print $1, $2 }' | LC_ALL=C sort)"
done

# Whatever -F adds or takes away, the same functions have the same samples.
for option in --no-buildid --call-graph=fp --call-graph=dwarf; do
	if ! perf record -q -N --no-bpf-event -e cpu-clock -F 300 -d -W --sample-cpu --user-regs=ax "$option" -o perf.data -- \
		sh -c 'ls -lR /usr/include >/dev/null' 2>/dev/null; then
		skip "fields of this machine's perf, $option" "perf cannot record here"
		continue
	fi
	expected=$(perf script --no-inline -F ip,sym 2>/dev/null | awk '!NF { inner = 0; next }
		!(/^\t/ && inner++) && $2 != "[unknown]" { print $2 }' | LC_ALL=C sort | uniq -c | xargs)
	for fields in +insn,+insnlen,+uregs +addr,+weight,+data_src,+misc -time -time,-tid -time,-event -event ip,sym comm,ip,sym,dso; do
		rm -f xenprof.data
		perf script --no-inline -F "$fields" 2>/dev/null | xenprof import - 2>/dev/null
		same "perf script -F $fields, $option" "$(query xenprof.data symbol '.rows | map(select(.symbol | test("^(0x|\\[)|[+]0x") | not)) |
			sort_by(.symbol)[] | "\(.samples) \(.symbol)"' | xargs)" "${expected:-some samples}"
	done
done
finish
