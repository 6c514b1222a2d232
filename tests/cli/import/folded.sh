#!/bin/sh
# `xenprof import` of folded stacks.
. tests/cli/common

# again LINE...: these lines, imported and exported.
again() {
	printf '%b\n' "$@" | xenprof import - 2>/dev/null && xenprof export -f folded | LC_ALL=C sort | xargs -d '\n'
}

same "FlameGraph's marks" "$(again 'java;Main.run_[j];pack_[i];write;ksys_write_[k] 3' 'java;Main.run_[0];pack_[1] 2' 'java;Main.run_[j];pack_[j] 5')" \
	'java;Main.run;pack 7 java;Main.run;pack;write;ksys_write 3'
same "_[k] is the kernel" "$(query xenprof.data layer '[.rows[] | "\(.layer) \(.percent)"] | join(" ")')" "user 70 kernel 30"
same "what is not told is unknown" "$(query xenprof.data cpu,vcpu,pid,process,image '.rows[] | del(.samples, .percent) | map(select(. != null and . != "")) | length')" 0
refuses "and so is the time" 'has no times' xenprof report --time=0-1
same "py-spy's names, and its empty stack" "$(again 'thread (7);<module> (a b.py:12) 4' ' 1')" '[user] 1 thread (7);<module> (a b.py:12) 4'
same "with no mark, the layer is unknown" "$(query xenprof.data layer '.rows[].layer // ""')" ''
same "names that end in numbers" "$(again 'pool 12;run 7 3' 'pool 12 5' 'pool 1;run 2')" 'pool 12 5 pool 12;run 7 3 pool 1;run 2'
same "the hypercall is not guessed" "$(again 'a;hypercall_page_[k] 1')" 'a;hypercall_page 1'
same "no callers" "$(again 'read 3' 'write 4')" 'read 3 write 4'
for edit in 's/$/\r/' '1s/^/\xef\xbb\xbf/' G 's/ /\t/' 's/ /      /' 's/^/  /; s/$/  /' '1i Slow on Tuesday' '1i Profile of May 2030' '1i # run 3'; do
	same "as saved: $edit" "$(again "$(printf 'a;b 3\na;c 40\n' | sed "$edit")")" 'a;b 3 a;c 40'
done
same "fractions" "$(again 'a;b 0.25' 'a;c 1.5')" 'a;b 25 a;c 150'
same "sums of a period" "$(again 'a;b 250000' 'a;c 1000000000')" 'a;b 1 a;c 4000'
same "sums of cycles" "$(again 'a;b 300000000001' 'a;c 100000000000')" 'a;b 300000 a;c 100000'
same "a deep stack is cut" "$(again "$(seq -s ';' 3000) 1" | cut -d ';' -f 1,2,2049)" '[cut: depth limit];953;3000 1'

xenprof export "$root/tests/data/manual/xenprof.data" -f folded >ours
printf '%s\n' 'a;b\x3bc 2' '[lost] 9' >>ours
xenprof import ours 2>/dev/null
same "our own export comes back" "$(xenprof export -f folded | sort)" "$(sort ours)"
prints "with its loss" 'kept, 9 lost' xenprof report

# Seeded stacks that share frames and prefixes of names, in no order and with repeats.
awk 'BEGIN { srand(19); for (i = 0; i < 3000; i++) { stack = "f"
	for (depth = int(rand() * 6); depth; depth--) stack = stack (rand() < 0.7 ? ";" : "") int(rand() * 3)
	print stack, 1 + int(rand() * 9) } }' >random
xenprof import random 2>/dev/null
same "equal stacks add up" "$(xenprof export -f folded | sort)" "$(awk '{ sum[$1] += $2 } END { for (s in sum) print s, sum[s] }' random | sort)"

cp xenprof.data kept
printf 'a;b 3\na;c 1,200\n' >commas
refuses "a count that is none" "line 2: .*'a;c 1,200'" xenprof import commas
printf 'a;b 3 4\na;c 5 6\n' >two
refuses "a difference" 'two counts' xenprof import two
refuses "nothing counted" 'holds no samples' sh -c 'echo "a;b 0" | xenprof import -'
check "and the old recording stays" cmp xenprof.data kept
# Its lines end just where a block of 4 MiB does.
yes 'main;f 1' | cut -c 2- | head -n 524388 | tr '\n' '\r' >returns
xenprof import returns -o returns.data 2>/dev/null
same "a large file with only carriage returns" "$(json_report returns.data .kept)" 524388
finish
