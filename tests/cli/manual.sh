#!/bin/sh
# The manual is true: its examples' output, its links, and the messages and files that it names.
# shellcheck disable=SC2016,SC2317
. tests/cli/common
. "$root/tests/manual/common"

lay_out_examples
for page in $(pages_with '^\$ '); do
	check "the examples in $page are what the programs print (else: tests/manual/update)" is_true "$page" '^[$]$'
done

for recording in "$root"/tests/data/manual/*.data; do
	unpack-recording <"$recording" >unpacked
	check "${recording##*/} holds no path of the machine that made it" \
		sh -c 'grep -qaE "redis-server|off-cpu" unpacked && ! grep -aoE "/(root|home|tmp|lab)/[[:print:]]*" unpacked'
done

cd "$root" || exit
pages=$(find README.md CHANGELOG.md docs -name '*.md')

# shellcheck disable=SC2086 # a list of files
sed -n '/^```console$/,/^```$/s/^\(\$\|[a-z0-9]*#\) //p' $pages >"$scratch/commands"
{
	xenprof --help | sed -n 's/^  \([a-z]*\)  .*/xenprof \1/p'
	cd build/bin && ls -d xenprof-agent op*
} | sort >"$scratch/wanted"
cd "$root" || exit
between "the programs have commands" "$(wc -l <"$scratch/wanted")" 19 99
same "and each has an example" \
	"$(while read -r command; do grep -qE "^$command( |$)" "$scratch/commands" || echo "$command"; done <"$scratch/wanted")" ''

prose() {
	sed '/^```/,/^```/d' "$1"
}

# As GitHub makes them from headings.
anchors() {
	prose "$1" | sed -n 's/^#\+ //p' | tr 'A-Z ' 'a-z-' | tr -cd 'a-z0-9_\n-'
}

dead_links() {
	for page in $pages; do
		prose "$page" | grep -oE '\]\([^)]+\)' | sed 's/^..//; s/.$//' | grep -v '^https\?:' | while read -r link; do
			target=$(dirname "$page")/${link%%#*}
			case $link in '#'*) target=$page ;; esac
			case $link in
			*'#'*) anchors "$target" | grep -qxF "${link#*#}" ;;
			*) [ -e "$target" ] ;;
			esac || echo "$page: $link"
		done
	done
}
same "no link or anchor is dead" "$(dead_links 2>&1)" ''

# shellcheck disable=SC2086
same "no page shows a path of the machine that ran its examples" "$(grep -E '/(root|home)/|/tmp/tmp' $pages)" ''

unlisted_pages() {
	find docs -name '*.md' | while read -r page; do
		grep -qF "]($page)" README.md || echo "$page"
	done
}
same "the README lists every page" "$(unlisted_pages)" ''

# A path in backquotes, below one of the tree's folders. A module's may lack its suffix.
missing_paths() {
	# shellcheck disable=SC2086
	grep -oE '`(abi|coordinator|docs|domu-agent|hypervisor-patch|lib|linux-driver|pp|tests)/[A-Za-z0-9_./*-]*[` ]' $pages |
		grep -v ^CHANGELOG | tr -d '` ' | while IFS=: read -r page path; do
		ls -d $path >/dev/null 2>&1 || echo "$page: $path"
	done
}
same "every file that it names exists" "$(missing_paths)" ''

# The first cell of a table's row, with words in capitals and numbers standing for what varies.
unknown_messages() {
	cat build/bin/xenprof build/bin/xenprof-agent build/bin/xenprof-exporter build/bin/xenprof-coordinator-* hypervisor-patch/check-series \
		>"$scratch/programs"
	sed -n 's/^| `\([^`]*\)`.*/\1/p' docs/troubleshooting.md | sed -E 's/\b(NAME|FILE|N)\b/\n/g' |
		sed 's/^ *//; s/ *$//' | grep '....' >"$scratch/messages" || echo "it quotes none"
	while read -r message; do
		grep -qaF -e "$message" "$scratch/programs" || echo "$message"
	done <"$scratch/messages"
}
same "the messages on the troubleshooting page are the programs' own" "$(unknown_messages)" ''
finish
