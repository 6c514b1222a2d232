// SPDX-License-Identifier: GPL-3.0-or-later
// Event names and their encodings. The common events are ours; libpfm knows each model's.
#include "coordinator/sources/events.h"

#ifdef __x86_64__
#include <cpuid.h>
#endif
#include <glib.h>
#include <inttypes.h>
#include <perfmon/pfmlib.h>
#include <stdio.h>
#include <string.h>

#include "lib/arch/registry.h"

// Both, always: a PV guest's kernel runs in ring 3.
#define COUNT_EVERY_RING (3U << 16)
// The sampler sets the interrupt and enable bits itself.
#define SAMPLERS_BITS ((1U << 20) | (1U << 22))
// For an event whose rate is unknown. The sampler doubles it until the rate suits.
#define FIRST_PERIOD 10007
// Up to 64 a cycle, where a single counter adds 15 at most.
#define ZEN_FLOPS 0x003
#define INTEL_TOPDOWN 0xa4
// As perf and libpfm write the events of fixed counters.
#define INTEL_FIXED_INSTRUCTIONS 0x0100
#define INTEL_FIXED_CYCLES 0x0200
#define INTEL_REF_CYCLES 0x0300

static const struct common_event {
	const char *names[5];
	const char *meaning;
	uint16_t intel, amd, zen; // unit mask and event; 0 where there is none
} common_events[] = {
	{ { "cycles", "cpu-cycles", "CPU_CLK_UNHALTED", "GLOBAL_POWER_EVENTS" },
	  "core cycles outside halt (the default)",
	  XP_INTEL_CYCLES,
	  0x0076,
	  0x0076 },
	{ { "instructions", "INST_RETIRED" },
	  "instructions retired",
	  XP_INTEL_INSTRUCTIONS,
	  0x00c0,
	  0x00c0 },
	{ { "ref-cycles" }, "cycles outside halt, at the TSC's rate", INTEL_REF_CYCLES, 0, 0 },
	{ { "bus-cycles", "UNHALTED_REFERENCE_CYCLES" },
	  "bus or crystal cycles outside halt",
	  0x013c,
	  0,
	  0 },
	{ { "cache-references", "LLC_REFS" },
	  "last-level cache accesses (L2 on AMD)",
	  0x4f2e,
	  0x077d,
	  0xff60 },
	{ { "cache-misses", "LLC_MISSES" },
	  "last-level cache misses (L2 on AMD)",
	  0x412e,
	  0x077e,
	  0x0964 },
	{ { "branches", "branch-instructions", "BR_INST_RETIRED" },
	  "branches retired",
	  0x00c4,
	  0x00c2,
	  0x00c2 },
	{ { "branch-misses", "BR_MISS_PRED_RETIRED" },
	  "mispredicted branches retired",
	  0x00c5,
	  0x00c3,
	  0x00c3 },
};

static bool is_intel(const struct xenprof_pmu *pmu)
{
	return pmu->flags & XENPROF_INFO_INTEL;
}

static bool is_zen(const struct xenprof_pmu *pmu)
{
	return !is_intel(pmu) && XENPROF_CPU_FAMILY(pmu->signature) >= XENPROF_AMD_ZEN;
}

static uint16_t common_code(const struct common_event *event, const struct xenprof_pmu *pmu)
{
	return is_intel(pmu) ? event->intel : is_zen(pmu) ? event->zen : event->amd;
}

static const struct common_event *find_common(const char *name)
{
	if (xp_host_arch->id == XP_ARCH_ARM64 && !strcasecmp(name, "CPU_CYCLES"))
		return &common_events[0];
	for (size_t i = 0; i < XP_COUNT(common_events); i++)
		for (const char *const *alias = common_events[i].names; *alias; alias++)
			if (!strcasecmp(*alias, name))
				return &common_events[i];
	return NULL;
}

static struct xp_error *encode(const char *name, const struct xenprof_info *info, uint64_t *code)
{
	const struct common_event *common = find_common(name);
	XP_AUTO_FREE char *full_name = NULL;
	pfm_pmu_encode_arg_t encoding = {
		.codes = code, .count = 1, .fstr = &full_name, .size = sizeof(encoding)
	};

	if (common) {
		*code = common_code(common, &info->pmu);
		return *code ? NULL
		             : xp_error_new(XP_ERR_UNSUPPORTED, "this CPU cannot count %s", name);
	}
	if (name[0] == 'r' && g_ascii_string_to_unsigned(name + 1, 16, 1, UINT64_MAX, code, NULL))
		return NULL;

	int status = pfm_initialize();

	if (status == PFM_SUCCESS)
		status = pfm_get_os_event_encoding(name, PFM_PLM0 | PFM_PLM3, PFM_OS_NONE,
		                                   &encoding);
	if (status == PFM_ERR_NOTFOUND || status == PFM_ERR_NOTSUPP)
		return xp_error_new(XP_ERR_NOT_FOUND, "unknown event '%s'", name);
	if (status == PFM_ERR_TOOSMALL)
		return xp_error_new(XP_ERR_UNSUPPORTED, "event '%s' needs more than a counter",
		                    name);
	if (status != PFM_SUCCESS)
		return xp_error_new(XP_ERR_USAGE, "event '%s': %s", name, pfm_strerror(status));

	pfm_event_info_t event = { .size = sizeof(event) };
	pfm_pmu_info_t pmu = { .size = sizeof(pmu) };

	pfm_get_event_info(encoding.idx, PFM_OS_NONE, &event);
	pfm_get_pmu_info(event.pmu, &pmu);
	if (pmu.type != PFM_PMU_TYPE_CORE)
		return xp_error_new(XP_ERR_UNSUPPORTED, "'%s' is not a core's own event", name);
	if ((*code & COUNT_EVERY_RING) != COUNT_EVERY_RING)
		return xp_error_new(XP_ERR_UNSUPPORTED,
		                    "event '%s' is limited to a ring, which under Xen is not a "
		                    "layer; end it with :u, :k or :h instead",
		                    name);
	if ((info->pmu.flags & XENPROF_INFO_HYBRID) && event.pmu != PFM_PMU_INTEL_X86_ARCH)
		return xp_error_new(XP_ERR_UNSUPPORTED,
		                    "event '%s' means different things on this CPU's cores", name);
	// libpfm 4.13 leaves the number out of these, so that they pass for fixed counters' events.
	if (!strcmp(event.name, "TOPDOWN") && !xp_event_number(*code) &&
	    !strstr(full_name, ":SLOTS"))
		*code |= INTEL_TOPDOWN;
	return NULL;
}

/** Drop what the sampler sets, and give each event one code, whichever counter it was named by. */
static uint64_t normalize(uint64_t code, const struct xenprof_pmu *pmu)
{
	code &= ~(uint64_t)(SAMPLERS_BITS | COUNT_EVERY_RING);
	if (is_intel(pmu) && code == INTEL_FIXED_INSTRUCTIONS)
		return XP_INTEL_INSTRUCTIONS;
	return is_intel(pmu) && code == INTEL_FIXED_CYCLES ? XP_INTEL_CYCLES : code;
}

/** Cut perf's letters for layers off the end of @name. Returns the flags that skip the others. */
static uint32_t take_layers(char *name)
{
	static const char letters[] = { [XENPROF_LAYER_XEN] = 'h',
		                        [XENPROF_LAYER_KERNEL] = 'k',
		                        [XENPROF_LAYER_USER] = 'u',
		                        '\0' };
	char *colon = strrchr(name, ':');
	uint32_t flags = 0;

	if (!colon || !colon[1] || colon[1 + strspn(colon + 1, letters)])
		return 0;
	*colon = '\0';
	for (uint32_t layer = 0; letters[layer]; layer++)
		if (!strchr(colon + 1, letters[layer]))
			flags |= XENPROF_COUNTER_SKIP(layer);
	return flags;
}

struct xp_event_text xp_event_split(const char *text)
{
	const char *colon = strrchr(text, ':');
	struct xp_event_text split = { 0 };
	guint64 count = 0;

	split.has_count =
		colon && g_ascii_string_to_unsigned(colon + 1, 10, 0, UINT64_MAX, &count, NULL);
	split.count = count;
	snprintf(split.bare_name, sizeof(split.bare_name), "%.*s",
	         (int)(split.has_count ? (size_t)(colon - text) : strlen(text)), text);
	g_strlcpy(split.name, split.bare_name, sizeof(split.name));
	split.skips = take_layers(split.bare_name);
	return split;
}

const char *xp_event_usual_name(const char *name)
{
	const struct common_event *common = find_common(name);

	return common ? common->names[0] : name;
}

struct xp_error *xp_event_parse(const char *text, unsigned int hz, const struct xenprof_info *info,
                                struct xp_event_choice *out)
{
	const struct xp_event_text split = xp_event_split(text);
	const bool counted = split.has_count;
	uint64_t count = split.count;
	uint32_t flags = split.skips;
	const struct xenprof_pmu *pmu = &info->pmu;
	uint64_t code = 0;

	XP_TRY(xp_error_remedy(encode(split.bare_name, info, &code),
	                       "`xenprof events` lists this CPU's"));
	if (counted && (count < XENPROF_MIN_PERIOD || count > XENPROF_MAX_PERIOD))
		return xp_error_remedy(
			xp_error_new(XP_ERR_USAGE, "the count in '%s' is out of range", text),
			"give from %d to %d", XENPROF_MIN_PERIOD, XENPROF_MAX_PERIOD);

	code = normalize(code, pmu);
	const bool is_cycles = code == common_code(&common_events[0], pmu);
	const bool is_clock = is_cycles || (is_intel(pmu) && code == INTEL_REF_CYCLES);

	if (is_cycles)
		flags |= XENPROF_COUNTER_CYCLES | (counted ? 0 : XENPROF_COUNTER_TUNED);
	else if (is_zen(pmu) && xp_event_number(code) == ZEN_FLOPS)
		flags |= XENPROF_COUNTER_PAIR;
	if (!counted)
		count = is_clock ? CLAMP(info->cpu_khz * 1000ULL / hz, XENPROF_MIN_PERIOD,
		                         XENPROF_MAX_PERIOD)
		                 : FIRST_PERIOD;
	*out = (struct xp_event_choice){
		.counter = { .config = code | COUNT_EVERY_RING,
		             .period = count,
		             .max_rate = counted || is_clock ? XENPROF_MAX_RATE : hz,
		             .flags = flags },
		.period_ns = is_clock ? count * XP_NS_PER_MS / info->cpu_khz : 0,
	};
	g_strlcpy(out->name, split.name, sizeof(out->name));
	return NULL;
}

static void print_model_event(int index)
{
	pfm_event_info_t event = { .size = sizeof(event) };

	if (pfm_get_event_info(index, PFM_OS_NONE, &event) != PFM_SUCCESS)
		return;
	printf("  %-38s %s\n", event.name, event.desc);
	for (int i = 0; i < event.nattrs; i++) {
		pfm_event_attr_info_t mask = { .size = sizeof(mask) };

		if (pfm_get_event_attr_info(index, i, PFM_OS_NONE, &mask) == PFM_SUCCESS &&
		    mask.type == PFM_ATTR_UMASK)
			printf("    :%-35s %s\n", mask.name, mask.desc);
	}
}

static struct xenprof_pmu own_pmu(void)
{
	struct xenprof_pmu own = { 0 };
#ifdef __x86_64__
	unsigned int unused;

	own.flags = __builtin_cpu_is("intel") ? XENPROF_INFO_INTEL : 0;
	__get_cpuid(1, &own.signature, &unused, &unused, &unused);
#endif
	return own;
}

struct xp_error *xp_event_describe(const char *text)
{
	const struct xenprof_info info = { .cpu_khz = 1, .pmu = own_pmu() };
	struct xp_event_choice event = { 0 };

	XP_TRY(xp_event_parse(text, 1, &info, &event));
	printf("%s is r%" PRIx64 "\n", event.name,
	       event.counter.config & ~(uint64_t)COUNT_EVERY_RING);
	return NULL;
}

void xp_events_print_common(void)
{
	const struct xenprof_pmu own = own_pmu();

	puts("Common events");
	for (size_t i = 0; i < XP_COUNT(common_events); i++) {
		const struct common_event *event = &common_events[i];
		g_autofree char *aliases = g_strjoinv(", ", (char **)event->names + 1);

		if (common_code(event, &own))
			printf("  %-18s %s%s%s\n", event->names[0], event->meaning,
			       *aliases ? "; also " : "", aliases);
	}
}

void xp_events_print_models(void)
{
	if (pfm_initialize() != PFM_SUCCESS)
		return;
	for (pfm_pmu_t id = PFM_PMU_NONE; id < PFM_PMU_MAX; id++) {
		pfm_pmu_info_t pmu = { .size = sizeof(pmu) };

		if (pfm_get_pmu_info(id, &pmu) != PFM_SUCCESS || !pmu.is_present ||
		    pmu.type != PFM_PMU_TYPE_CORE)
			continue;
		printf("\n%s\n", pmu.desc);
		for (int i = pmu.first_event; i != -1; i = pfm_get_event_next(i))
			print_model_event(i);
	}
}
