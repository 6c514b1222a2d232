# shellcheck shell=sh disable=SC2016
# lab: --xen stock
# Debian's own Xen, with no sampler loaded or built.
# shellcheck source=tests/lab/checks/lib.sh
. /checks/lib.sh
cd /tmp || exit

lab-guest pv -- "$urandom_loop" &
lab-guest pvh --type pvh -- "$urandom_loop" &
wait

for source in counters timer; do
	refuses "--source=$source needs the sampler" "has no sampler" xenprof record -d 1 --source=$source
done
check "check names what is missing" sh -c 'xenprof check | grep -A 1 "^sampler  *no " | grep "sampler build"'

check "auto records" xenprof record -d 4 -F 100 -o poll.xp
same "by polling, and says why" "$(value poll.xp '.source + " " + (.source_reason | test("no sampler") | tostring)')" "poll true"
check "kept plus lost equals taken" is_whole poll.xp
for guest in pv pvh; do
	same "ChaCha tops $guest" "$(hottest poll.xp $guest)" chacha_permute
done
same "Xen's time is unobserved, and the pauses are counted" \
	"$(value poll.xp '(.xen_observed | not) and .paused_ms > 0')" true

xenprof start -q -F 1000 -o killed.xp
kill -9 "$(xenprof status | awk '/^pid/ { print $2 }')"
between "after kill -9 both guests still run, for this many ms a second" \
	"$(xen-account 2 | jq 'del(."0") | [.[]] | min')" 500 1010
finish
