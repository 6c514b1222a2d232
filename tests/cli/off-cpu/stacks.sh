#!/bin/sh
# Time off the CPU in report and export, on recordings of tests/lab/checks/waits/off-cpu.sh.
# shellcheck disable=SC2016 # jq's variables
manual=$PWD/tests/data/manual
. tests/cli/common
cp "$manual"/blocked.data "$manual"/lock.data "$manual"/qemu.data "$manual"/xenprof.data .

# total FILE OPTION...: the whole milliseconds of a report's rows.
total() {
	total_file=$1
	shift
	json_report "$total_file" '[.rows[].ms] | add // 0 | round' --by=domain "$@"
}

# exported FILE OPTION...: the same of its folded stacks.
exported() {
	xenprof export --format=folded "$@" 2>/dev/null | awk '{ us += $NF } END { printf "%.0f", us / 1000 }'
}

xenprof report blocked.data --blocked >text
check "the writer's stack is printed" grep -q '^      write_journal (off-cpu)$' text
check "and a private guest is unknown" grep -q '^  vault  *-  *- .* unknown: private$' text
check "an idle guest shows nothing" sh -c 'xenprof report blocked.data --blocked --domain=web | grep "^No thread"'
check "an export says whom it leaves out" \
	sh -c 'xenprof export blocked.data --blocked --format=folded 2>&1 >/dev/null | grep "vault (private)"'
same "idle, I/O wait and the unknown add up to Xen's blocked time" "$(json_report blocked.data '
	(.sleep[0] | .idle_ms + .io_wait_ms + .unknown_ms) - ([.vcpus[].blocked_ms] | add) | fabs < 0.01' \
	--blocked --domain=db)" true
same "an earlier recording's sleep is unknown" \
	"$(json_report xenprof.data '[.sleep[] | .io_wait_ms, .qemu_ms, .threads_ms] | unique | tojson' --blocked)" '[null]'
same "and its waiting has no stacks" \
	"$(json_report xenprof.data '[.rows[].symbol] | tojson' --waiting --by=symbol)" '["[unobserved]"]'

same "CPU time has no other state" "$(json_report blocked.data '[.rows[].state] | tojson' --by=state)" '["running"]'
same "wall-clock time has the CPU time" \
	"$(json_report lock.data '.rows[] | select(.state == "running").ms | round' --wall-clock --by=state)" \
	"$(total lock.data --layer=xen,kernel,user,lost,unobserved)"
same "--waiting with --blocked is --off-cpu" "$(total qemu.data --waiting --blocked)" "$(total qemu.data --off-cpu)"
for option in --blocked --off-cpu --wall-clock; do
	whole=$(total blocked.data $option)
	between "$option: folded stacks are in time" "$(exported blocked.data $option)" $((whole - 9)) $((whole + 9))
	between "$option: two windows add up" \
		$(($(total blocked.data $option --time=-4.3) + $(total blocked.data $option --time=4.3-))) \
		$((whole * 99 / 100)) $((whole * 101 / 100))
	for format in html pprof speedscope perf-script; do
		check "$option: $format is written" xenprof export blocked.data $option --format=$format -o out
	done
done
same "several recordings add up" "$(total blocked.data qemu.data --blocked --domain=db | cut -c1-3)" \
	"$(echo $(($(total blocked.data --blocked --domain=db) + $(total qemu.data --blocked --domain=db))) | cut -c1-3)"
same "perf's text has each sample" \
	"$(xenprof export qemu.data --blocked --format=perf-script | grep -c ' off-cpu:$')" \
	"$(json_report qemu.data .samples --blocked)"
same "a preempted lock holder has its callers" \
	"$(json_report lock.data '.rows[0].symbol' --waiting --callers=hold_lock)" contend
check "and a call graph" sh -c 'xenprof report lock.data --waiting -g | grep hold_lock'
refuses "a bill is not of blocked time" "only of CPU time" xenprof report blocked.data --blocked --bill
refuses "nor is a series" "no key 'time'" xenprof report blocked.data --blocked --by=time
refuses "nor a series of waiting" "no key 'time'" xenprof report lock.data --waiting --by=time --interval=1s
refuses "nor Perfetto's trace" "only CPU samples" xenprof export blocked.data --blocked --format=perfetto -o out
finish
