# shellcheck shell=sh
# lab-more:
# Reports on real recordings: names given afterwards, annotate, diff and the exports.
# shellcheck source=tests/lab/checks/lib.sh
. /checks/lib.sh

cd /share || exit
lab-guest web --agent -- 'while :; do /bin/true; done' &
lab-guest db --type hvm -- dd if=/dev/urandom of=/dev/null &
wait
record() {
	xenprof record --active-domains=Domain-0,web --passive-domains=db "$@"
}
record -d 3 -o first.xp
record -d 3 -o second.xp
lab-exec web 'sha256sum /dev/zero >/dev/null 2>&1 &'
record -d 3 -o third.xp

between "every CPU-second is in the report once" \
	"$(query first.xp domain '100 * ([.rows[].ms] | add) / .cpus / .duration_ms')" 98 102

hottest() {
	xenprof report first.xp --domain=db --layer=kernel --by=symbol --format=json "$@" | jq -r '.rows[0].symbol'
}
check "a guest with no image has addresses" expr "$(hottest)" : 0xffffffff
same "its vmlinux names them afterwards" "$(hottest --passive-images="db=$(lab-image db)")" chacha_permute
refuses "another image does not" 'cannot name db' xenprof report first.xp --passive-images="db=$(lab-image xen)"

# shellcheck disable=SC2317 # check calls it
annotated() {
	pattern=$1
	shift
	xenprof annotate first.xp "$@" >listing && grep -E "$pattern" listing
}
check "annotate disassembles a guest's kernel" \
	annotated '^ +[0-9]+ +[0-9.]+ : +ffffffff[0-9a-f]+: +(rol|xor|add|mov)' chacha_permute --passive-images="db=$(lab-image db)"
check "with its source lines" grep -E ':chacha.c:[0-9]+' listing
xen_function=$(xenprof report first.xp --layer=xen --by=symbol --format=json | jq -r '.rows[0].symbol')
check "and Xen" annotated '^ +[0-9]+ +[0-9.]+ : +ffff82d0[0-9a-f]+: +[a-z]' "$xen_function" --xen="$(lab-image xen)"

# Three busy domains share two CPUs unevenly from run to run, so only each one's mix is equal.
for domain in web db; do
	same "two equal runs of $domain do not differ" \
		"$(xenprof diff first.xp second.xp --shares --domain=$domain --format=json | jq -c .rows)" '[]'
done
same "a planted load comes first" \
	"$(xenprof diff first.xp third.xp --by=domain,process --format=json | jq -r '.rows[0] | "\(.domain) \(.process)"')" \
	"web sha256sum"

same "folded stacks hold every sample" \
	"$(xenprof export first.xp --format=folded | awk '{ sum += $NF } END { print sum }')" "$(query first.xp domain .taken)"
finish
