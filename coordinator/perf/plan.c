// SPDX-License-Identifier: GPL-3.0-or-later
// Choosing and encoding perf's events. Each is tried on ourselves first, so that a refusal has one
// cause.
#include "coordinator/perf/plan.h"

#include <errno.h>
#include <glib.h>
#include <inttypes.h>
#include <sched.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "coordinator/perf/model_events.h"
#include "coordinator/perf/refusal.h"
#include "coordinator/sources/events.h"

#define CALIBRATION_NS XP_NS_PER_MS
#define MIN_TIMER_NS 10000 // Linux takes any shorter period for this
// Counts to a sample at the default rate. Primes keep them out of step with loops.
#define COMMON_COUNT 2000003
#define RARE_COUNT 100003

static const struct generic_event {
	const char *name;
	uint32_t type, config;
	uint32_t count; // 0 for a clock
} generic_events[] = {
	{ "cpu-clock", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK, 0 },
	{ "cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES, 0 },
	{ "instructions", PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS, COMMON_COUNT },
	{ "ref-cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_REF_CPU_CYCLES, COMMON_COUNT },
	{ "bus-cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BUS_CYCLES, RARE_COUNT },
	{ "cache-references", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_REFERENCES, RARE_COUNT },
	{ "cache-misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES, RARE_COUNT },
	{ "branches", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS, COMMON_COUNT },
	{ "branch-misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES, RARE_COUNT },
	{ "page-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS, 101 },
	{ "major-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MAJ, 1 },
	{ "context-switches", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES, 11 },
};

const char *xp_perf_software_event(size_t index)
{
	for (size_t i = 0; i < XP_COUNT(generic_events); i++)
		if (generic_events[i].type == PERF_TYPE_SOFTWARE && !index--)
			return generic_events[i].name;
	return NULL;
}

/** Sets errno if not. */
static bool opens(struct perf_event_attr event, pid_t pid, int cpu)
{
	event.disabled = 1;
	const int fd = xp_perf_open(event, pid, cpu);

	return fd >= 0 && !close(fd);
}

bool xp_perf_sees_kernel(void)
{
	return opens((struct perf_event_attr){ .type = PERF_TYPE_SOFTWARE,
	                                       .config = PERF_COUNT_SW_CPU_CLOCK },
	             0, -1);
}

struct xp_error *xp_perf_check_own_processes(void)
{
	return opens(xp_perf_dummy(false, 0), 0, -1) ? NULL : xp_perf_refusal(0);
}

struct xp_error *xp_perf_check_all_processes(void)
{
	return opens(xp_perf_dummy(false, 0), -1, sched_getcpu()) ? NULL : xp_perf_refusal(-1);
}

static uint64_t fastest_clock(void)
{
	g_autofree char *khz = NULL;

	return g_file_get_contents("/sys/devices/system/cpu/cpu0/cpufreq/cpuinfo_max_freq", &khz,
	                           NULL, NULL)
	               ? strtoull(khz, NULL, 10) * 1000
	               : 0;
}

/** Some hypervisors offer counters that never count, so this watches one. */
static uint64_t watch_cycles(int cpu)
{
	const struct perf_event_attr cycles = {
		.type = PERF_TYPE_HARDWARE,
		.config = PERF_COUNT_HW_CPU_CYCLES,
		.sample_period = INT32_MAX, // so that one with no interrupt is refused
		.read_format = PERF_FORMAT_TOTAL_TIME_RUNNING,
		.exclude_kernel = !xp_perf_sees_kernel(),
	};
	XP_AUTO_CLOSE int fd = xp_perf_open(cycles, 0, cpu);
	struct {
		uint64_t count, running_ns;
	} first, last;

	if (fd < 0 || read(fd, &first, sizeof(first)) != sizeof(first))
		return 0;
	for (const uint64_t end = xp_perf_now() + CALIBRATION_NS; xp_perf_now() < end;)
		;
	if (read(fd, &last, sizeof(last)) != sizeof(last) || last.count <= first.count ||
	    last.running_ns <= first.running_ns)
		return 0;
	const uint64_t measured = (double)(last.count - first.count) * XP_NS_PER_S /
	                          (last.running_ns - first.running_ns);
	const uint64_t fastest = fastest_clock();

	// A CPU that was idle has yet to speed up.
	return XP_MAX(measured, fastest);
}

/** With two kinds of core, a counter for any CPU is of one kind, and we may be on the other. */
uint64_t xp_perf_cycles_per_second(void)
{
	return watch_cycles(-1) ?: watch_cycles(sched_getcpu());
}

static const struct generic_event *find_generic(const char *name)
{
	for (size_t i = 0; i < XP_COUNT(generic_events); i++)
		if (!strcmp(generic_events[i].name, xp_event_usual_name(name)))
			return &generic_events[i];
	return NULL;
}

static struct xp_error *encode(const char *name, struct xp_perf_code *out)
{
	const struct generic_event *generic = find_generic(name);
	guint64 raw;

	if (generic)
		*out = (struct xp_perf_code){ .type = generic->type, .config = generic->config };
	else if (name[0] == 'r' &&
	         g_ascii_string_to_unsigned(name + 1, 16, 1, UINT64_MAX, &raw, NULL))
		*out = (struct xp_perf_code){ .type = PERF_TYPE_RAW, .config = raw };
	else
		return xp_error_remedy(xp_perf_encode_model_event(name, out),
		                       "`xenprof events` lists this CPU's");
	return NULL;
}

static bool is_timer(const struct perf_event_attr *event)
{
	return event->type == PERF_TYPE_SOFTWARE && event->config == PERF_COUNT_SW_CPU_CLOCK;
}

static bool is_cycles(const struct perf_event_attr *event)
{
	return event->type == PERF_TYPE_HARDWARE && event->config == PERF_COUNT_HW_CPU_CYCLES;
}

static struct xp_error *cannot_count(const char *name)
{
	return xp_error_remedy(
		xp_error_new(XP_ERR_UNSUPPORTED, "this machine has no counter for %s", name),
		"leave out -e, or give -e cpu-clock for the timer");
}

/** @cycles is xp_perf_cycles_per_second(), or 0 if that is still to be asked. */
static struct xp_error *set_period(const struct xp_event_text *text, int hz, uint64_t cycles,
                                   struct perf_event_attr *event, struct xp_event *out)
{
	const struct generic_event *generic = find_generic(text->bare_name);
	const uint64_t least = is_timer(event) ? MIN_TIMER_NS : 1;
	uint64_t rate = is_timer(event) ? XP_NS_PER_S : 0; // of a clock

	if (is_cycles(event)) {
		rate = cycles ?: xp_perf_cycles_per_second();
		if (!rate)
			return cannot_count(text->name);
	}
	if (text->has_count && (text->count < least || text->count > XENPROF_MAX_PERIOD))
		return xp_error_remedy(
			xp_error_new(XP_ERR_USAGE, "the count of %s is out of range", text->name),
			"give from %" PRIu64 " to %d", least, XENPROF_MAX_PERIOD);
	if (text->has_count)
		out->period = text->count;
	else if (rate)
		out->period = rate / hz;
	else
		out->period =
			(uint64_t)(generic ? generic->count : RARE_COUNT) * XP_DEFAULT_HZ / hz;
	event->sample_period = out->period = XP_MAX(out->period, least);
	// The time is known only of all layers together, so the cycles of one are not a time.
	if (is_timer(event) || (rate && !event->exclude_kernel && !event->exclude_user))
		out->period_ns = XP_MAX(out->period * XP_NS_PER_S / rate, 1);
	return NULL;
}

static struct xp_error *add_event(const char *name, int hz, uint64_t cycles,
                                  struct xp_perf_plan *plan, struct xp_source *source)
{
	const struct xp_event_text text = xp_event_split(name);
	const uint32_t index = source->nr_events;
	struct xp_perf_code code = { 0 };

	if (index == XENPROF_MAX_EVENTS)
		return xp_error_remedy(xp_error_new(XP_ERR_LIMIT, "too many events"),
		                       "give at most %d", XENPROF_MAX_EVENTS);
	XP_TRY(encode(text.bare_name, &code));
	const bool wants_kernel = !(text.skips & XENPROF_COUNTER_SKIP(XENPROF_LAYER_KERNEL));
	const bool wants_user = !(text.skips & XENPROF_COUNTER_SKIP(XENPROF_LAYER_USER));
	const bool is_switches =
		code.type == PERF_TYPE_SOFTWARE && code.config == PERF_COUNT_SW_CONTEXT_SWITCHES;
	struct perf_event_attr *event = &plan->events[index];

	plan->wants_kernel |= wants_kernel;
	if (!wants_kernel && !wants_user)
		return xp_error_remedy(xp_error_new(XP_ERR_USAGE,
		                                    "perf cannot count %s in a hypervisor",
		                                    text.bare_name),
		                       "end it with :u or :k, or record in dom0");
	if (!plan->sees_kernel && wants_kernel && (text.skips || is_switches))
		return xp_error_wrap(xp_perf_kernel_refusal(), "%s", text.name);
	*event = (struct perf_event_attr){
		.type = code.type,
		.config = code.config,
		.config1 = code.config1,
		.exclude_kernel = !wants_kernel || !plan->sees_kernel,
		.exclude_user = !wants_user,
	};
	g_strlcpy(plan->names[index], text.name, sizeof(plan->names[index]));
	source->events[index].name = plan->names[index];
	XP_TRY(set_period(&text, hz, cycles, event, &source->events[index]));
	if (!opens(*event, 0, -1))
		return errno == ENOENT || errno == EOPNOTSUPP || errno == ENODEV
		               ? cannot_count(text.name)
		               : xp_perf_refusal(0);
	source->nr_events++;
	return NULL;
}

/** A CPU with two kinds of core may have its plain `cycles` on only one. */
static bool counts_cycles_everywhere(void)
{
	const struct perf_event_attr cycles = { .type = PERF_TYPE_HARDWARE,
		                                .config = PERF_COUNT_HW_CPU_CYCLES };

	for (int cpu = 0, count = get_nprocs_conf(); cpu < count; cpu++)
		if (!opens(cycles, 0, cpu) && errno == ENOENT)
			return false;
	return true;
}

static struct xp_error *add_default_event(int hz, struct xp_perf_plan *plan,
                                          struct xp_source *source)
{
	const uint64_t cycles = xp_perf_cycles_per_second();

	if (!cycles)
		source->reason = xp_format("timer, as there are no hardware counters");
	else if (!plan->sees_kernel)
		source->reason = xp_format("timer, which shows how much time is the kernel's");
	else if (!counts_cycles_everywhere())
		source->reason = xp_format("timer, as the cores' counters differ");
	return add_event(source->reason ? "cpu-clock" : "cycles", hz, cycles, plan, source);
}

static struct xp_error *check_rate(const struct xp_source *source)
{
	const long most = xp_kernel_setting("perf_event_max_sample_rate", LONG_MAX);
	const uint64_t hz =
		source->events[0].period_ns ? XP_NS_PER_S / source->events[0].period_ns : 0;

	// Cycles that come too often are throttled, which is counted as loss.
	if (!(source->traits & XP_SOURCE_IS_TIMER) || hz <= (uint64_t)most)
		return NULL;
	return xp_error_remedy(
		xp_error_new(XP_ERR_LIMIT, "kernel.perf_event_max_sample_rate is %ld", most),
		"give -F %ld or less, or raise that setting", most);
}

struct xp_error *xp_perf_plan(const struct xp_source_options *options, struct xp_perf_plan *plan,
                              struct xp_source *source)
{
	XP_TRY(xp_perf_check_own_processes());
	plan->sees_kernel = xp_perf_sees_kernel();
	if (!options->events)
		XP_TRY(add_default_event(options->hz, plan, source));
	for (const char **list = options->events; list && *list; list++) {
		g_auto(GStrv) names = g_strsplit(*list, ",", 0);

		for (char **name = names; *name; name++)
			XP_TRY(add_event(*name, options->hz, 0, plan, source));
	}
	if (!source->nr_events)
		return xp_error_remedy(xp_error_new(XP_ERR_USAGE, "-e names no event"),
		                       "`xenprof events` lists this CPU's");
	source->traits |= XP_SOURCE_IS_LOCAL | (is_timer(plan->events) ? XP_SOURCE_IS_TIMER : 0) |
	                  (plan->events[0].exclude_kernel ? XP_SOURCE_MISSES_KERNEL : 0);
	XP_AUTO(xp_error)
	limit = plan->sees_kernel ? xp_perf_check_kallsyms() : xp_perf_kernel_refusal();

	if (limit && plan->wants_kernel)
		source->note = xp_format("%s; %s", limit->message, limit->remedy);
	return check_rate(source);
}
