#!/bin/sh
# `xenprof import` of a perf.data, against `perf report`.
. tests/cli/common

cat >work.cc <<'END'
#include <cstdlib>
#include <cstring>
#include <sys/prctl.h>
static inline long mix(long x) { return x * 31 ^ x >> 3; }
template <class T> __attribute__((noipa)) void spin(T n) { for (volatile T s = 0; n--;) s = mix(s); }
// perf takes this frame pointer's return address for a damaged stack, and prints none of it.
__attribute__((noipa)) void bad_frame()
{
	static long frame[] = { 0, -2 };
	asm volatile("mov %%rbp, %%rdx; mov %0, %%rbp; mov $30000000, %%ecx; 1: dec %%ecx; jnz 1b; mov %%rdx, %%rbp" : : "a"(frame) : "rcx", "rdx");
}
int main()
{
	spin(8000000L);
	prctl(PR_SET_NAME, "pool 12 [x]: 1");
	spin(4000000);
	bad_frame();
	for (int i = 1; i < 12; i++) spin(((char *)memset(malloc(i << 18), 1, i << 18))[i] * 1000);
}
END
c++ -O2 -g -fno-omit-frame-pointer work.cc -o 'my work'

# Without --no-bpf-event, perf waits a second as it ends.
record() {
	perf record -q -N --no-bpf-event "$@" -- './my work' 2>/dev/null
}
if ! record -e cpu-clock -g -o whole; then
	skip "perf.data" "perf cannot record here"
	finish
fi

# worst_gap FILE EVENT: in points, among the shares of that program's functions.
worst_gap() {
	{
		perf report -i "$1" --stdio --no-children --no-inline --no-group -g none -F period,dso,sym -t '|' -w 20,20,200 2>/dev/null |
			awk -F '|' -v event="'$2'" '/^# Samples/ { is_shown = index($0, event) } is_shown && /^ *[0-9]/ {
				sub(/^\[.\] /, "", $3); sub(/ *$/, "", $3); print "perf|" $1 "|" ($2 ~ /^my work/ ? $3 : "") }'
		json_report xenprof.data '.rows[] | select(.samples > 0) |
			"ours|\(.percent)|\(if (.image // "" | endswith("my work")) then .symbol else "" end)"' --by=image,symbol --event="$2"
	} | awk -F '|' '{ all[$1] += $2; part[$1, $3] += $2; names[$3] } END { if (!all["perf"] || !all["ours"]) exit
		for (name in names) { gap = 100 * (part["perf", name] / all["perf"] - part["ours", name] / all["ours"])
			if (gap * gap > worst * worst) worst = gap }
		printf "%.3f\n", worst }'
}

for options in '' -g '-F 500 --call-graph=dwarf' '-g -z' '-g -m 1 -F 20000' '--no-timestamp' --threads; do
	rm -rf perf.data xenprof.data
	# shellcheck disable=SC2086 # a list of options
	record -e cpu-clock $options -o perf.data
	xenprof import 2>/dev/null
	between "perf record $options" "$(worst_gap perf.data cpu-clock)" -0.05 0.05
done
rm -rf perf.data

# perf is stopped until its command has ended, so no later record tells of the loss.
# shellcheck disable=SC2016 # for that shell
perf record -q -N --no-bpf-event -e cpu-clock -m 1 -F 20000 -o lossy -- \
	sh -c 'kill -STOP $PPID; "./my work"; (sleep 0.3; kill -CONT $PPID) &' 2>/dev/null
xenprof import lossy 2>/dev/null
lost=$(perf report -i lossy --stdio 2>/dev/null | sed -n 's/^# Total Lost Samples: //p')
if [ "$lost" = 0 ]; then
	skip "perf's total of lost samples" "this perf or Linux keeps none"
else
	same "perf's total of lost samples" "$(json_report xenprof.data .lost)" "$lost"
fi
perf script -i lossy 2>/dev/null | xenprof import - 2>/dev/null
same "which its plain text leaves unknown" "$(json_report xenprof.data .lost)" null
prints "as the header says" '^Samples: .* does not say how many were lost' xenprof report

record -e cpu-clock,page-faults,task-clock,minor-faults,faults:u -o five
refuses "five events" 'more than four events' xenprof import five
xenprof import five --event=page-faults,cpu-clock 2>/dev/null
same "--event chooses" "$(query xenprof.data event '[.rows[].event] | sort | join(" ") | gsub(":u"; "")')" "cpu-clock page-faults"
between "periods that vary" "$(worst_gap five "$(perf evlist -i five | grep page-faults)")" -0.05 0.05
refuses "an event that is not there" 'no samples of cycles' xenprof import five --event=cycles

kept() {
	json_report xenprof.data '[.rows[].samples] | add' --by=event
}
xenprof import whole 2>/dev/null
samples=$(kept)
prints "a sample whose stack perf drops keeps its function" '\[cut: no unwind data\];bad_frame ' xenprof export -f folded
same "no sample was lost" "$(json_report xenprof.data .lost)" 0
prints "the host is named" "^Recorded: .* on $(uname -n)\$" xenprof report
same "the CPU is unknown" "$(query xenprof.data cpu,vcpu '.rows[] | "\(.cpu // "")\(.vcpu // "")"')" ''
rm xenprof.data
gzip <whole | gunzip | xenprof import - 2>/dev/null
same "through a pipe" "$(kept)" "$samples"
record -e cpu-clock -o - | tee piped | xenprof import - 2>/dev/null
between "perf record -o -" "$(worst_gap piped cpu-clock)" -0.05 0.05

# The header has the data's offset at byte 40, and their size at 48.
data_end=$(od -A n -j 40 -N 16 -t u8 whole | awk '{ print $1 + $2 }')
head -c $((data_end + 500)) whole >part
xenprof import part 2>/dev/null
same "a file that was cut after its samples" "$(kept)" "$samples"
head -c $((data_end - 2001)) whole >part
prints "or among them" 'was cut short' xenprof import part
between "has the others" "$(kept)" $((samples - 60)) $((samples - 1))
prints "and its report says so" '^Note: .*cut short' xenprof report
head -c "$data_end" whole >killed
dd if=/dev/zero of=killed bs=8 seek=6 count=1 conv=notrunc status=none
xenprof import killed 2>/dev/null
same "perf was killed" "$(kept)" "$samples"

# A PMU's periods start short. This stands in for perf, and fills the first block with those.
mkdir stand-in
cat >stand-in/perf <<'END'
#!/bin/sh
case $* in
*--hide-call-graph*) yes '            3000 dropped (/bin/dd)' | head -n 100100 ;;
*) awk 'BEGIN { for (i = 0; i < 100100; i++) printf "dd 1/1 1.%06d: %d cycles:\n%s\n", i, i < 100000 ? 100000 + i % 2 * 1000 : 100500000,
	i == 7 ? "" : i < 100000 ? "\t1000 early (/bin/dd)\n" : "\t2000 late (/bin/dd)\n" }' ;;
esac
END
chmod +x stand-in/perf
PATH=$PWD/stand-in:$PATH xenprof import whole 2>/dev/null
same "perf is run again for periods that outgrow the first" \
	"$(query xenprof.data symbol '[.rows[] | "\(.symbol) \(.samples) \(.percent | round)"] | sort | join(", ")')" "dropped 1 0, early 99999 50, late 100 50"

cp xenprof.data old
refuses "no perf" 'install perf' env PATH=/nowhere "$(command -v xenprof)" import whole
cp whole damaged
dd if=/dev/zero of=damaged bs=8 seek=2 count=1 conv=notrunc status=none
refuses "perf's own refusal" 'perf cannot read damaged: .' xenprof import damaged
refuses "a recording" 'a recording already' xenprof import old
check "and the old recording stays" cmp xenprof.data old
finish
