# SPDX-License-Identifier: GPL-3.0-or-later
# Bash completion for xenprof. Commands and options come from its own help.
# shellcheck shell=bash

# Reads candidates, one a line. Domain names are data, so they never pass through compgen -W.
_xenprof_offer() {
	local head=$1 start=$2 word

	while IFS= read -r word; do
		[[ $word != "$start"* ]] || COMPREPLY+=("$head$(printf %q "$word")")
	done
}

_xenprof_values() {
	case $1 in
	--active-domains | --passive-domains | --domain)
		xl list 2>/dev/null | awk 'NR > 1 { print $1 }'
		;;
	record--source | start--source | top--source) printf '%s\n' auto counters timer poll ;;
	report--format) printf '%s\n' text json csv ;;
	export--format) printf '%s\n' html folded pprof speedscope perf-script ;;
	--by) printf '%s\n' domain layer process thread image symbol hypercall exit vcpu cpu event ;;
	esac
}

_xenprof() {
	local cur prev words cword split values

	_init_completion -s || return
	values=$(_xenprof_values "$prev" && _xenprof_values "${words[1]}$prev")
	if ((cword == 1)); then
		_xenprof_offer '' "$cur" < <("$1" --help | sed -n 's/^  \([a-z]*\)  .*/\1/p')
	elif [[ $values ]]; then
		# The last item of a list.
		_xenprof_offer "${cur%"${cur##*,}"}" "${cur##*,}" <<<"$values"
	elif [[ $cur == -* && $split == false ]]; then
		_xenprof_offer '' "$cur" < <("$1" "${words[1]}" --help 2>/dev/null |
			sed -nE 's/^ +(-., )?(--[a-z-]+).*/\2/p')
	elif [[ ${words[1]} == sampler ]] && ((cword == 2)); then
		_xenprof_offer '' "$cur" < <(printf '%s\n' build load unload)
	else
		_filedir
	fi
}
complete -F _xenprof xenprof
