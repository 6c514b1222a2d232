# shellcheck shell=sh disable=SC2016,SC2317
# lab:
# Reports on real recordings: lines given afterwards, annotate, diff and the exports.
# shellcheck source=tests/lab/checks/lib.sh
. /checks/lib.sh

cd /share || exit
lab-guest web --agent &

# An HVM guest's QEMU is busy while it boots. That is slow, so agents/backends.sh leaves it to us.
file=boot.xp domain=Domain-0
xenprof record -q -o $file --no-stacks -- lab-guest db --type hvm
wait
select_rows serves,process,layer --layer=xen,kernel,user
between "QEMU is billed to its guest, from its start" \
	"$(percent '.serves == "db"' '(.process | test("qemu")) and .layer == "user"')" 99 100
between "and so is its time in the kernel and Xen, but for interrupts that land on it" \
	"$(percent '.serves == "db"' '.process | test("qemu")')" 90 100

keep_busy web 'while :; do /bin/true; done'
keep_busy db 'dd if=/dev/urandom of=/dev/null'
record() {
	xenprof record --active-domains=Domain-0,web --passive-domains=db "$@"
}
record -d 3 -o first.xp
record -d 3 -o second.xp
lab-exec web 'sha256sum /dev/zero >/dev/null 2>&1 &'
record -d 3 -o third.xp

between "every CPU-second is in the report once" \
	"$(query first.xp domain '100 * ([.rows[].ms] | add) / .cpus / .duration_ms')" 98 102

same "a guest with no image has its kernel's names" "$(hottest first.xp db)" chacha_permute
hottest_line() {
	lab-native xenprof report first.xp --format=json --by=line --domain=db --symbol=chacha_permute "$@" |
		lab-native jq -r '.rows[0].line'
}
same "but no source lines" "$(hottest_line)" ''
check "its vmlinux adds them afterwards" expr "$(hottest_line --passive-images="db=$(lab-image db)")" : '.*\.[ch]:[1-9]'
refuses "another image does not" 'cannot name db' xenprof report first.xp --passive-images="db=$(lab-image xen)"

annotated() {
	pattern=$1
	shift
	lab-native xenprof annotate first.xp "$@" >listing && grep -E "$pattern" listing
}
check "annotate disassembles a guest's kernel" \
	annotated '^ +[0-9]+ +[0-9.]+ : +ffffffff[0-9a-f]+: +(rol|xor|add|mov)' chacha_permute --passive-images="db=$(lab-image db)"
check "with its source lines" grep -E ':chacha.c:[0-9]+' listing
xen_function=$(json_report first.xp '.rows[0].symbol' --layer=xen --by=symbol)
check "and Xen" annotated '^ +[0-9]+ +[0-9.]+ : +ffff82d0[0-9a-f]+: +[a-z]' "$xen_function" --xen="$(lab-image xen)"

# Three busy domains share two CPUs unevenly from run to run, so only each one's mix is equal.
for guest in web db; do
	same "two equal runs of $guest do not differ" \
		"$(xenprof diff first.xp second.xp --shares --domain=$guest --format=json | natively jq -c .rows)" '[]'
done
same "a planted load comes first" \
	"$(xenprof diff first.xp third.xp --by=domain,process --format=json | natively jq -r '.rows[0] | "\(.domain) \(.process)"')" \
	"web sha256sum"

same "folded stacks hold every sample" \
	"$(natively xenprof export first.xp --format=folded | awk '{ sum += $NF } END { print sum }')" "$(query first.xp domain .taken)"

# A guest with no image and no agent works in its kernel, then in a program, then rests.
keep_busy web
lab-exec web killall sha256sum
keep_busy db
file=bare.xp domain=db
xenprof record -q -o $file --passive-domains=db -- \
	lab-exec db "timeout 2 $urandom_loop; planted ratio 2; sleep 2"
for layer in kernel user; do
	between "with no image and no agent, milliseconds of its $layer time" \
		"$(value $file ".rows[] | select(.domain == \"db\" and .layer == \"$layer\").ms")" 1500 2700
done
between "and of its idle time" "$(value $file '.vcpus[] | select(.domain == "db").blocked_ms')" 1800 5000

keep_busy web 'planted ratio 100'
printf '%s\n' 'set -g default-terminal linux' 'set -g remain-on-exit on' >tmux.conf
terminal new-session -d -x 100 -y 20 xenprof top --active-domains=web
shows "top shows the busy guest, live" ' u{4,} +web$'
# Paused, so that the rows keep their order.
shows "Space pauses it" paused Space
awk '/ web$/ { exit } NR > 3 { print "Down" }' screen | while read -r key; do terminal send-keys "$key"; done
shows "its process" ' ratio$' Enter
shows "and its functions" ' user +planted +three_parts$' Enter
has_ended() {
	! ls /tmp/xenprof-top.* && ! xenprof status
}
terminal send-keys q
check "q ends its session, and leaves no file" await 30 has_ended
terminal respawn-pane -k
shows "top starts again" '^All domains'
terminal kill-server
check "a terminal that hangs up does as q does" await 30 has_ended
finish
