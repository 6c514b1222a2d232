#!/bin/sh
# Shell completion offers the choices that the programs take.
. tests/cli/common

# offers COMMAND OPTION
offers() {
	bash -c '. "$0" && _xenprof_values xenprof "$@"' "$root/docs/man/xenprof.bash" "$@" | xargs
}

same "sources" "$(offers record --source)" "auto counters timer poll"
same "and top's" "$(offers top --source)" "auto counters timer poll"
same "but none for annotate's flag of that name" "$(offers annotate --source)" ""
same "a report's formats" "$(offers report --format)" "text json csv"
same "an export's" "$(offers export --format)" "html folded pprof speedscope perf-script perfetto"
# shellcheck disable=SC2016
same "the keys are those in the manual's table" "$(offers diff --by | xargs -n 1 | sort | xargs)" \
	"$(sed -n '/^| Key |/,/^$/p' "$root/docs/reports.md" | cut -d '|' -f 2 | grep -o '`[a-z_]*`' | tr -d '`' | sort | xargs)"
finish
