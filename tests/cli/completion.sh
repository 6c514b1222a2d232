#!/bin/sh
# Shell completion offers the choices that the programs take.
. tests/cli/common

# offers COMMAND OPTION
offers() {
	bash -c '. "$0" && _xenprof_values "$@"' "$root/docs/man/xenprof.bash" "${program:-xenprof}" "$@" | xargs
}

program=$(find "$root/build/bin" -name 'xenprof-coordinator-4.*' | head -n 1)
same "dom0's sources" "$(offers record --source)" "auto counters timer poll perf"
program=
prints "this machine's" '^auto .*perf$' offers record --source
same "and top's" "$(offers top --source)" "$(offers record --source)"
same "but none for annotate's flag of that name" "$(offers annotate --source)" ""
same "a report's formats" "$(offers report --format)" "text json csv"
same "an export's" "$(offers export --format)" "html folded pprof speedscope perf-script perfetto"
# shellcheck disable=SC2016
same "the keys are those in the manual's table" "$(offers diff --by | xargs -n 1 | sort | xargs)" \
	"$(sed -n '/^| Key |/,/^$/p' "$root/docs/reports.md" | cut -d '|' -f 2 | grep -o '`[a-z_]*`' | tr -d '`' | sort | xargs)"

# completes WORD...: what bash offers for the last word.
completes() {
	bash -c '. /usr/share/bash-completion/bash_completion && . "$0" && COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)) COMP_LINE=$* &&
		COMP_POINT=${#COMP_LINE} && _xenprof_oprofile "$1"; echo "${COMPREPLY[@]}"' "$root/docs/man/xenprof.bash" "$@" 2>/dev/null
}
same "OProfile's options" "$(completes opgprof --thr)" --threshold
same "operf's own" "$(completes operf -d here --call)" --callgraph
same "and then a command" "$(completes operf -g opgpr | xargs -n 1 | sort -u)" opgprof
finish
