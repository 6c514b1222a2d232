#!/bin/sh
# What -o does with old files, links, pipes and "-".
. tests/cli/common

example_recording lossy lossy
mkdir samples out && cp lossy samples/current.xenprof
xenprof export lossy -f folded >expected

old() {
	rm -f out/file && echo old >out/file && chmod 644 out/file
}
left() {
	echo "$(ls -A out) $(head -c 20 out/file)"
}

for format in html folded pprof speedscope perf-script; do
	old
	# The limit would also hit a file that took the error, so that goes through a pipe.
	refuses "$format: a write fails" 'cannot write' sh -c "ulimit -f 0; xenprof export lossy -f $format -o out/file"
	same "$format: and the old file stays, alone" "$(left)" "file old"
done
refuses "opreport: nothing matches" 'no sample' opreport --session-dir=. -l -i nothing -o out/file
same "opreport: and the old file stays, alone" "$(left)" "file old"
opreport --session-dir=. -l -o out/file 2>/dev/null
same "opreport replaces it with a private one" "$(stat -c %a out/file) $(grep -c chacha_permute out/file)" "600 1"

old
xenprof export lossy -f folded -o out/file
check "an old file is replaced" cmp out/file expected
same "and its mode is not kept" "$(stat -c %a out/file)" 600

old
ln -s out/file link
xenprof export lossy -f folded -o link
check "a link stays, and its file is replaced" sh -c 'test -L link && cmp out/file expected'
ln -s nowhere dangling
refuses "a link to nothing" 'link to nothing' xenprof export lossy -f folded -o dangling
ln -s lossy input
refuses "a link to the recording" 'is the input' xenprof export lossy -f folded -o input
refuses "a directory" 'cannot write out' xenprof export lossy -f folded -o out

mkfifo fifo
timeout 10 cat fifo >piped &
xenprof export lossy -f folded -o fifo
wait
check "a pipe is written, and stays a pipe" sh -c 'test -p fifo && cmp piped expected'
echo first >log
xenprof export lossy -f folded -o /dev/stdout >>log
same "/dev/stdout appends if the shell does" "$(cat log)" "$(echo first && cat expected)"

same "export -o - is standard output" "$(xenprof export lossy -f folded -o -)" "$(cat expected)"
prints "so is opreport's" chacha_permute opreport --session-dir=. -l -o -
refuses "import -o -" 'standard output' xenprof import "$root/tests/data/flat.perf-script.txt" -o -
refuses "oparchive -o -" 'standard output' oparchive --session-dir=. -o -
check "none makes a file called -" test ! -e ./-
finish
