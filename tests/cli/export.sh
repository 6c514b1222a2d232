#!/bin/sh
# `xenprof export`, and names that try to be more than text in any output.
. tests/cli/common

example_recording lossy lossy
example_recording hostile hostile

total() {
	awk '{ sum += $NF } END { print sum }'
}

xenprof export lossy -f folded -o folded
check "a stack runs from main into Xen" grep -qxF \
	'web;httpd;main;serve;fork;kernel_clone;[hypercall mmu_update];do_mmu_update;mod_l1_entry 400' folded
check "a cut stack is marked" grep -qxF 'db;[cut: no user stack];chacha_block;chacha_permute 1200' folded
check "an interrupt is not the guest's" grep -qxF 'Xen;[interrupt];do_IRQ 60' folded
check "idle is apart from work" grep -q '^web;\[idle\];' folded
check "folded shows loss" grep -qxF '[lost] 1900' folded
same "folded holds every sample taken" "$(total <folded)" 7200
same "a window has only its own lost samples" "$(xenprof export lossy -f folded --time=1-2 | grep '^.lost')" "[lost] 475"
between "or every microsecond" "$(xenprof export lossy -f folded --unit=time | total)" 15999980 16000020
same "exports are private" "$(stat -c %a folded)" 600

xenprof export lossy -f perf-script | xenprof import - -o back 2>/dev/null
symbols() {
	query "$1" symbol '[.kept, .lost, (.rows | map(select(.samples > 0) | [.symbol, .samples]) | sort)] | @json'
}
same "perf-script comes back with the same samples and loss" "$(symbols back)" "$(symbols lossy)"
check "perf-script is in order of time" sh -c \
	'xenprof export lossy -f perf-script | grep -oE " [0-9]+\.[0-9]{6}:" | sort -nc'

# speedscope FILE OPTION...: the innermost frame and the weight of each sample, in order.
speedscope() {
	xenprof export "$@" -f speedscope | jq -r '.shared.frames as $frames | .profiles[0] |
		[.samples, .weights] | transpose[] | "\($frames[.[0][-1]].name) \(.[1])"'
}
printf 'app 1 %s: 1000000 cpu-clock: 10 %s (/bin/app)\n' 1.2 first 1.0 first 1.3 last 1.1 second | xenprof import - -o order 2>/dev/null
same "speedscope is in order of time" "$(speedscope order | xargs)" "first 1 second 1 first 1 last 1"
between "in time, it holds every microsecond" "$(speedscope lossy --unit=time | total)" 15999980 16000020
between "and what starts half way comes half way" \
	"$(speedscope lossy --unit=time | awk '/chacha_permute/ { print before; exit } { before += $NF }')" 7950000 8050000

example_recording events events
told='cycles; left out: cache-misses \(2000 samples\)'
for format in html folded pprof speedscope perf-script; do
	prints "$format says which event it leaves out" "$told" xenprof export events -f "$format" -o told
	[ "$format" = folded ] || check "and so does its file" sh -c "zcat -f told | grep -aqE '$told'"
done
for format in html pprof perf-script; do
	xenprof export lossy -f "$format" --domain='w*' --layer=xen,kernel -o told
	check "$format names its filter" sh -c "zcat -f told | grep -aqF -e '--domain=w* --layer=xen,kernel'"
done
prints "or the other" 'cache-misses; left out: cycles' xenprof export events -f folded --event=cache-misses

# shellcheck disable=SC2317 # check calls it
is_text() {
	"$@" >output && grep -q onerror output && iconv -f UTF-8 -t UTF-8 output >/dev/null &&
		! LC_ALL=C grep -q "$(printf '[\001-\010\013-\037]')" output
}
mkdir samples && cp hostile samples/current.xenprof
for arguments in report "report -g" "report -b process,thread -f csv" "report -f json" "report --bill" \
	"export -f folded" "export -f speedscope" "export -f perf-script" "diff -a hostile"; do
	# shellcheck disable=SC2086 # several words
	check "hostile names stay text: $arguments" is_text xenprof $arguments hostile
done
check "hostile names stay text: annotate" is_text xenprof annotate hostile '=*'
check "hostile names stay text: opreport" is_text opreport -l --session-dir=.
same "JSON gives them back" "$(query hostile process '.rows[1].process')" \
	"=1+1;\"'</script><img src=x onerror=alert(1)>\\x1b[31m\\xff,\\x0a"
check "CSV starts no formula" sh -c "xenprof report hostile -b domain -f csv | grep -q \"^\\\"'=1+1;\\\"\\\"\""
same "they add no frames" "$(xenprof export hostile -f folded | grep -F ';serve;=1' | tr -cd ';')" ';;;;'
same "they end no script" "$(xenprof export hostile -f html | grep -c '</script')" 3
same "they come back through perf-script" \
	"$(xenprof export hostile -f perf-script | xenprof import - -o back 2>&1)" "xenprof: wrote 7200 samples to back"
same "a closed pipe is quiet" "$( (trap '' PIPE && xenprof export lossy -f perf-script | head -n 1 >/dev/null) 2>&1)" ""

refuses "no format" 'needs a format' xenprof export lossy
refuses "an unknown format" 'unknown format' xenprof export lossy -f svg
refuses "writing over the recording" 'is the input' xenprof export lossy -f html -o lossy
for format in html folded pprof speedscope perf-script; do
	refuses "a full disk ($format)" 'cannot write' xenprof export lossy -f "$format" -o /dev/full
done
finish
