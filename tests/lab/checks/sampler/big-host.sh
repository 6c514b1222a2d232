# shellcheck shell=sh disable=SC2016,SC2317
# lab: --xen stock --smp 16 --xen-args 'dom0_mem=-128M,max:-128M dom0_max_vcpus=2' --need 'payload probe'
# lab-more: --xen stock --smp 64 --xen-args 'dom0_mem=-128M,max:-128M dom0_max_vcpus=2' --need 'payload probe' --timeout 1200
# A host of a real size, with the little free memory that Debian's Xen is left with.
# shellcheck source=tests/lab/checks/lib.sh
. /checks/lib.sh

cpus=$(xl info nr_cpus)
last=$((cpus - 1))
file=xenprof.data
install_payload
# Xen allocates a CPU's timer heap at its first timer. CPUs that do so at once each add a page to
# the xmalloc pool, which would pass for a leak of ours.
for cpu in $(seq "$last"); do
	xl vcpu-pin 0 0 "$cpu"
done
xl vcpu-pin 0 all 0-1
between "Xen has this many MiB free" "$(xl info free_memory)" 120 130
check "check finds that enough" sh -c 'xenprof check | grep "^memory *yes"'

free=$(xen-account)
xenprof record -q -d 5 &
await 300 sh -c "xenprof status || ! kill -0 $!"
between "a session on $cpus CPUs takes this percentage of it" $((100 * (free - $(xen-account)) / free)) 5 24
wait $!
same "and ends well" $? 0
check "with every sample" is_whole $file
[ -e $file ] || finish
between "its total is this percentage of CPUs times duration" \
	"$(value $file "100 * (.rows | map(.ms) | add) / .duration_ms / $cpus")" 99.5 100.5
same "it leaves no patch" "$(patches)" ''
# Xen keeps the page tables that it made for the payload and the session.
between "and this many pages fewer" $((free - $(xen-account))) 0 4
free=$(xen-account)
check "a second session starts at once" xenprof record -d 0.1
between "and leaves this many fewer" $((free - $(xen-account))) 0 0

refuses "rings that do not fit are refused" 'would take' xenprof record -d 0.1 --ring-pages=2048
most=$(xenprof record -d 0.1 --ring-pages=2048 2>&1 | sed -n 's/.*give \(--ring-pages=[0-9]*\).*/\1/p')

# Nothing runs on the last CPU, so it is asked only for the flushes that all CPUs are.
check "a vendor's live patch applies" apply_probe
probe_figure "$last" 3 >/dev/null
xenprof record -q -d 0.1 --ring-pages=4
flushes=$(probe_figure "$last" 3)
between "a session with the smallest rings costs all-CPU flushes" "$flushes" 1 300
check "the size that the refusal gave works" xenprof record -d 0.1 "$most"
between "and costs no more" "$(probe_figure "$last" 3)" 1 $((flushes + 10))

dom0_mib() {
	xl list 0 | awk 'NR == 2 { print $3 }'
}

has_free() {
	test "$(xl info free_memory)" "$@"
}

xl mem-set 0 $(($(dom0_mib) - 180))m
await 60 has_free -ge 300
lab-guest web --type pvh --cpus "$last" -- "$urandom_loop"
check "with a guest, and $(xl info free_memory) MiB free, a session runs" xenprof record -d 2
same "and names the guest's kernel" "$(hottest $file web "--cpu=$last")" chacha_permute
# They go on into busybox, which has no unwind data, so the kernel's part is what counts.
select_stacks --domain=web --layer=kernel
between "with this percentage of its stacks" "$(stack_percent ';entry_SYSCALL_64' .)" 90 100

xl pause web
xl mem-set 0 $(($(dom0_mib) + $(xl info free_memory) - 1))m
await 60 has_free -le 2
check "with none free, check says so" sh -c 'xenprof check | grep "^memory *no"'
refuses "and so does record" 'MiB free' xenprof record -d 0.1
xenprof record -d 0.1 2>&1 | sed -n 's/.*`\(xl mem-set .*\)`.*/\1/p' | sh
check "whose remedy works" await 60 xenprof record -d 0.1
finish
