#!/bin/sh
# `xenprof diff`.
. tests/cli/common

changes() {
	xenprof diff "$@" -f json 2>/dev/null | jq -r '[.rows[] | "\(.verdict) \(.symbol)"] | join(", ")'
}

example_recording before plain 8
example_recording longer moved 20
example_recording slower slower,moved 12
example_recording lossy lossy 8
same "another length and other domids are no change" "$(changes before longer)" ""
prints "and it says so" '^No change' xenprof diff before longer
same "loss is no change" "$(changes before lossy)" ""
same "a planted regression" "$(changes before slower)" "more handle_input"
same "and its size" "$(xenprof diff before slower -f json | jq '.rows[0].change')" 80
same "an improvement" "$(changes slower before)" "less handle_input"

example_recording stalled stalled 8
same "a stall is no function's growth" "$(changes before stalled)" ""
prints "and its time is owned up to" '^After: .*; 7[56]\.[0-9] more are unobserved' xenprof diff before stalled
example_recording unanswered unanswered 8
prints "so are samples without names" 'unanswered: .* 200 .*web|unanswered: .*web.* 200 ' xenprof diff before unanswered

# draw SEED SAMPLES BUILD BOOST: random samples of 300 functions, with BOOST more of f7.
draw() {
	awk -v seed="$1" -v n="$2" -v build="$3" -v boost="$4" 'BEGIN {
		srand(seed)
		for (i = 0; i < n; i++) {
			f = rand() < boost ? 7 : int(exp(rand() * log(300)))
			printf "app 1 %.6f: 1000000 cpu-clock: %x f%d%s (/bin/app-%d)\n", 1 + i / 1000,
				build * 65536 + f, f, build == 2 ? ".isra.0" : "", build
		}
	}' | xenprof import - -o "run$1" 2>/dev/null
}
draw 1 20000 1 0
draw 2 8000 2 0
draw 3 12000 2 0.03
same "chance, in another build, is no change" "$(changes run1 run2)" ""
same "three points more in one function stand out" "$(changes run1 run3)" "more f7"

same "a row's name picks it in both builds" "$(changes run1 run2 --all --symbol=f7)" "noise f7"

example_recording twins twins
example_recording moved twins,moved
same "bills are matched by name too" "$(xenprof diff twins moved --by=bill,serves -f json | jq .changes)" 0
example_recording poll poll
refuses "polled functions against sampled ones" 'was polled' xenprof diff poll before
example_recording events events
xenprof import "$root/tests/data/flat.perf-script.txt" -o counted 2>/dev/null
refuses "time against counts" 'cannot be compared' xenprof diff events counted
xenprof diff before slower -o changes.txt 2>/dev/null
prints "-o takes the table" ' more ' cat changes.txt
prints "or a page, by the file's name" '^<!DOCTYPE html>' sh -c 'xenprof diff before slower -o changes.HTML && cat changes.HTML'
refuses "writing over the second recording" 'is the input' xenprof diff before slower -o slower
refuses "keys for a page" 'has all rows' xenprof diff before slower -f html --by=domain
refuses "one file" 'needs BEFORE AFTER' xenprof diff before
finish
