// SPDX-License-Identifier: GPL-3.0-or-later
// Linux asks the PMU which of the architecture's events it has, so this works for a core that
// libpfm does not know. Cores of two kinds give an event the same number.
#include "coordinator/perf/arm_events.h"

#include <glib.h>
#include <inttypes.h>
#include <stdio.h>

#define PMUS "/sys/bus/event_source/devices"

// As Linux maps perf's names. It has changed its mind about branches.
static const struct {
	const char *name, *event, *meaning;
} common_events[] = {
	{ "cycles", "cpu_cycles", "core cycles (the default)" },
	{ "instructions", "inst_retired", "instructions retired" },
	{ "bus-cycles", "bus_cycles", "bus cycles" },
	{ "cache-references", "l1d_cache", "accesses to the L1 data cache" },
	{ "cache-misses", "l1d_cache_refill", "refills of the L1 data cache" },
	{ "branch-misses", "br_mis_pred", "mispredicted branches" },
};

static int compare_names(const void *a, const void *b, void *unused)
{
	(void)unused;
	return g_ascii_strcasecmp(a, b);
}

static void add_events(GTree *events, const char *pmu)
{
	g_autofree char *folder = g_build_filename(PMUS, pmu, "events", NULL);
	g_autoptr(GDir) names = g_dir_open(folder, 0, NULL);

	for (const char *name; names && (name = g_dir_read_name(names));) {
		g_autofree char *path = g_build_filename(folder, name, NULL);
		g_autofree char *text = NULL;
		uint64_t code;

		if (g_file_get_contents(path, &text, NULL, NULL) &&
		    sscanf(text, "event=%" SCNx64, &code) == 1)
			g_tree_insert(events, g_strdup(name), g_memdup2(&code, sizeof(code)));
	}
}

/** Their codes by name. */
static GTree *read_events(void)
{
	GTree *events = g_tree_new_full(compare_names, NULL, g_free, g_free);
	g_autoptr(GDir) pmus = g_dir_open(PMUS, 0, NULL);

	// The cores' are named like armv8_pmuv3_0, and the others like arm_dsu_0.
	for (const char *pmu; pmus && (pmu = g_dir_read_name(pmus));)
		if (g_str_has_prefix(pmu, "armv"))
			add_events(events, pmu);
	return events;
}

bool xp_arm_event_code(const char *name, uint64_t *code)
{
	g_autoptr(GTree) events = read_events();

	for (size_t i = 0; i < XP_COUNT(common_events); i++)
		if (!strcmp(name, common_events[i].name))
			name = common_events[i].event;
	const uint64_t *found = g_tree_lookup(events, name);

	if (found)
		*code = *found;
	return found;
}

static gboolean print_event(void *name, void *code, void *unused)
{
	(void)unused;
	printf("  %-38s r%" PRIx64 "\n", (const char *)name, *(const uint64_t *)code);
	return false;
}

void xp_arm_print_events(void)
{
	g_autoptr(GTree) events = read_events();

	if (!g_tree_nnodes(events))
		return;
	puts("Common events");
	for (size_t i = 0; i < XP_COUNT(common_events); i++)
		if (g_tree_lookup(events, common_events[i].event))
			printf("  %-18s %s; also %s\n", common_events[i].name,
			       common_events[i].meaning, common_events[i].event);
	puts("\nThe PMU's own");
	g_tree_foreach(events, print_event, NULL);
}
