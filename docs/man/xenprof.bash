# SPDX-License-Identifier: GPL-3.0-or-later
# Bash completion for xenprof and OProfile's commands. Commands, options and their choices come from its own help.
# shellcheck shell=bash

# Reads candidates, one a line. Domain names are data, so they never pass through compgen -W.
_xenprof_offer() {
	local head=$1 start=$2 word

	while IFS= read -r word; do
		[[ $word != "$start"* ]] || COMPREPLY+=("$head$(printf %q "$word")")
	done
}

# Reads a help text.
_xenprof_options() {
	sed -nE 's/^ +(-., )?(--[a-z-]+).*/\2/p'
}

# _xenprof_choices PROGRAM COMMAND OPTION: the "a, b or c" that ends that option's help.
_xenprof_choices() {
	"$1" "$2" --help 2>/dev/null | sed -E 's/^ {2,6}(-., )?--/\t--/' | tr -s ' \n' ' ' | sed 's/ \t/\n/g' |
		sed -nE "/^$3=/ { s/ \(default.*//; s/^[^ ]* (.*: )?//; s/, | or /\n/gp }"
}

# _xenprof_values PROGRAM COMMAND OPTION
_xenprof_values() {
	case $3 in
	--active-domains | --passive-domains | --private-domains | --domain)
		xl list 2>/dev/null | awk 'NR > 1 { print $1 }'
		;;
	--source) _xenprof_choices "$1" "${2/top/record}" --source ;;
	--format) _xenprof_choices "$@" ;;
	--by) _xenprof_choices "$1" report --by ;;
	esac
}

_xenprof() {
	local cur prev words cword split values

	_init_completion -s || return
	values=$(_xenprof_values "$1" "${words[1]}" "$prev")
	if ((cword == 1)); then
		_xenprof_offer '' "$cur" < <("$1" --help | sed -n 's/^  \([a-z]*\)  .*/\1/p')
	elif [[ $values ]]; then
		# The last item of a list.
		_xenprof_offer "${cur%"${cur##*,}"}" "${cur##*,}" <<<"$values"
	elif [[ $cur == -* && $split == false ]]; then
		_xenprof_offer '' "$cur" < <("$1" "${words[1]}" --help 2>/dev/null | _xenprof_options)
	elif [[ ${words[1]} == sampler ]] && ((cword == 2)); then
		_xenprof_offer '' "$cur" < <(printf '%s\n' build install load unload)
	else
		_filedir
	fi
}
complete -F _xenprof xenprof

_xenprof_oprofile() {
	local cur prev words cword split i

	_init_completion -s || return
	# operf's first operand starts a command line of its own.
	for ((i = 1; i <= COMP_CWORD; i++)); do
		case ${1##*/}:${COMP_WORDS[i - 1]}:${COMP_WORDS[i]} in
		operf:*:[-=]* | operf:=:* | operf:-[pekdV]:*) ;;
		operf:--pid:* | operf:--events:* | operf:--vmlinux:* | operf:--session-dir:*) ;;
		operf:*)
			_command_offset $i
			return
			;;
		esac
	done
	if [[ $cur == -* && $split == false ]]; then
		_xenprof_offer '' "$cur" < <("$1" --help 2>/dev/null | _xenprof_options)
	else
		_filedir
	fi
}
complete -F _xenprof_oprofile operf opcontrol ophelp opreport opannotate oparchive opgprof
