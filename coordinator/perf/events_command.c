// SPDX-License-Identifier: GPL-3.0-or-later
// `xenprof events`: the CPU's, and outside dom0 those that Linux counts by itself.
#include "coordinator/perf/events_command.h"

#include <stdio.h>
#include <string.h>

#include "coordinator/perf/plan.h"
#include "coordinator/sources/events.h"
#include "lib/util/hypervisor.h"

static struct xp_error *describe(const char *text)
{
	const struct xp_event_text event = xp_event_split(text);

	for (size_t i = 0; !xp_is_dom0() && xp_perf_software_event(i); i++)
		if (!strcmp(event.bare_name, xp_perf_software_event(i))) {
			printf("%s is counted by Linux\n", event.name);
			return NULL;
		}
	return xp_event_describe(text);
}

static struct xp_error *run_events(const char *const *operands)
{
	if (operands[0])
		return describe(operands[0]);
	puts("Give -e NAME, -e NAME:COUNT, or a raw code such as -e r412e.\n");
	if (!xp_is_dom0()) {
		puts("Linux's events, which need no counter");
		for (size_t i = 0; xp_perf_software_event(i); i++)
			printf("  %s\n", xp_perf_software_event(i));
		puts(xp_perf_cycles_per_second()
		             ? ""
		             : "\nThe others need counters, and none can be used here.\n");
	}
	xp_events_print();
	return NULL;
}

const struct xp_command xp_events_command = {
	.name = "events",
	.summary = "list the events that this CPU can count, or give one's code",
	.operands = "[EVENT]",
	.max_operands = 1,
	.run = run_events,
};
