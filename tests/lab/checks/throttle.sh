# shellcheck shell=sh
# lab-more: --cpu zen --xen-args watchdog
# lab-more: --cpu intel --xen-args watchdog
# A period so short that the sampler must throttle it.
# shellcheck source=tests/lab/checks/lib.sh
. /checks/lib.sh
cd /tmp || exit

lab-guest web -- "$urandom_loop"

xenprof record -q -d 3 --no-stacks -e cycles:1000 -o absurd.xp
between "an absurd rate is throttled, to samples a second" \
	"$(value absurd.xp '1000 * .taken / .duration_ms')" 1000 100000
between "and the throttled time is weighted rightly, in percent" "$(sampled_percent absurd.xp web)" 90 103
finish
