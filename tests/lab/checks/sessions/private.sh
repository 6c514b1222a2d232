# shellcheck shell=sh disable=SC2016
# lab-more: --timeout 200
# A private guest's memory is never read. dom0's kernel watches every request that could read it.
# shellcheck source=tests/lab/checks/lib.sh
. /checks/lib.sh

lab-guest open --type pvh -- "$urandom_loop" &
lab-guest vault --type pvh -- "$urandom_loop" &
wait

# All of them go through privcmd. The offsets are those of privcmd.h and abi/control.h.
tracing=/sys/kernel/tracing
cat >$tracing/kprobe_events <<'PROBES'
p:reads/map privcmd_ioctl request=%si:u32 domid=+u4(%dx):u16
p:reads/op privcmd_ioctl request=%si:u32 call=+u0(%dx):u64 op=+u4(+u32(%dx)):u32 copy=+u28(+u32(%dx)):u32 domid=+u24(+u32(%dx)):u32
PROBES
# MMAP, MMAPBATCH and MMAPBATCH_V2.
echo 'request == 0x105002 || request == 0x185003 || request == 0x205004' >$tracing/events/reads/map/filter
# hypfs_op, with READ_FRAMES, or with a SET_DOMAIN that asks for any capture.
echo 'request == 0x305000 && call == 42 && (op == 8 || (op == 6 && copy != 0))' >$tracing/events/reads/op/filter
echo 1 >$tracing/options/event-fork
echo 1 >$tracing/events/reads/enable

# seen PATTERN DOMIDS: how many requests of the last watched command match, for these domains.
seen() {
	grep -cE "$1.* domid=($2)\$" $tracing/trace
}

# watched COMMAND...: only it and its descendants count, as the toolstack and xenconsoled map guests too.
watched() {
	sh -c 'echo $$ >$0/set_event_pid && echo >$0/trace && exec "$@"' $tracing "$@"
}

# is_only_counted DOMAINS
is_only_counted() {
	domain=$1
	select_rows layer,process,space,address
	between "$domain: its samples are counted" "$(samples true)" 20 1e9
	same "$domain: with no address, address space or process" \
		"$(samples '.space != "" or .process != "" or (.layer != "xen" and .address != "")')" 0
}

refuses "a mistyped name is refused, even with --allow-absent" "no domain 'valut'" \
	xenprof record -d 1 --private-domains=valut --allow-absent
refuses "so is a guest in two lists" "vault is private" \
	xenprof record -d 1 --private-domains='v*' --passive-domains=vault
open=$(xl domid open) vault=$(xl domid vault)

file=/tmp/polled.xp
watched xenprof record -q -d 2 -F 99 --source=poll --private-domains=vault -o $file
between "polling maps the other guest" "$(seen 'map:' "$open")" 1 1e9
same "and not the private one" "$(seen '' "$vault")" 0
is_only_counted vault

file=/tmp/lives.xp
watched xenprof start -q -F 99 --private-domains=vault -o $file
xl pause open
xl rename vault shop
sleep 1
xl save shop /tmp/shop.saved >/dev/null 2>&1 && xl restore /tmp/shop.saved >/dev/null 2>&1
rm /tmp/shop.saved
restored=$(xl domid shop)
sleep 1
xl reboot -F shop >/dev/null 2>&1
await 30 sh -c '[ "$(xl domid shop)" != "$0" ] && xl domid shop' "$restored"
# Until its kernel has booted, and a look would have found that.
sleep 8
lives="$vault|$restored|$(xl domid shop)"
check "status shows it as private" sh -c 'xenprof status | grep -E "shop +private, only counted"'
xenprof stop >/dev/null
between "the sampler reads the other guest's frames" "$(seen 'op=8 ' "$open")" 1 1e9
between "and is told to copy its stacks" "$(seen 'op=6 ' "$open")" 1 1e9
same "but not the private one's, through a rename, a restore and a reboot" "$(seen '' "$lives")" 0
same "each of its lives is private" \
	"$(value $file '[.domains[] | select(.name | startswith("shop")).mode] | join(" ")')" "private private private"
is_only_counted 'shop#'

watched xenprof record -q -d 1 -F 99 -o /tmp/open.xp
between "without the option, the same guest is read" "$(seen '' "$lives")" 1 1e9
same "no request was missed" "$(cat $tracing/per_cpu/*/stats | awk '/^overrun/ { n += $2 } END { print n }')" 0
echo 0 >$tracing/events/reads/enable
xl destroy open
xl destroy shop
finish
