// SPDX-License-Identifier: GPL-3.0-or-later
// `xenprof events`: the CPU's, and outside dom0 those that Linux counts by itself.
#include "coordinator/perf/events_command.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "coordinator/perf/arm_events.h"
#include "coordinator/perf/model_events.h"
#include "coordinator/perf/plan.h"
#include "coordinator/sources/events.h"
#include "lib/arch/registry.h"
#include "lib/util/hypervisor.h"

static struct xp_error *describe_on_arm(const struct xp_event_text *event)
{
	struct xp_perf_code code;

	XP_TRY(xp_error_remedy(
		xp_perf_encode_model_event(xp_event_usual_name(event->bare_name), &code),
		"`xenprof events` lists this CPU's"));
	if (code.type == PERF_TYPE_RAW)
		printf("%s is r%" PRIx64 "\n", event->name, code.config);
	else
		printf("%s has a code that Linux chooses, if the CPU can count it\n", event->name);
	return NULL;
}

static struct xp_error *describe(const char *text)
{
	const struct xp_event_text event = xp_event_split(text);

	if (xp_is_dom0() && !strcmp(text, "cpu-clock")) {
		puts("cpu-clock is Xen's timer");
		return NULL;
	}
	for (size_t i = 0; !xp_is_dom0() && xp_perf_software_event(i); i++)
		if (!strcmp(event.bare_name, xp_perf_software_event(i))) {
			printf("%s is counted by Linux\n", event.name);
			return NULL;
		}
	return xp_host_arch->id == XP_ARCH_ARM64 ? describe_on_arm(&event)
	                                         : xp_event_describe(text);
}

static struct xp_error *run_events(const char *const *operands)
{
	if (operands[0])
		return describe(operands[0]);
	printf("Give -e NAME, -e NAME:COUNT, or a raw code such as -e %s.\n\n",
	       xp_host_arch->id == XP_ARCH_ARM64 ? "r11" : "r412e");
	if (!xp_is_dom0()) {
		puts("Linux's events, which need no counter");
		for (size_t i = 0; xp_perf_software_event(i); i++)
			printf("  %s\n", xp_perf_software_event(i));
		puts(xp_perf_cycles_per_second()
		             ? ""
		             : "\nThe others need counters, and none can be used here.\n");
	}
	if (xp_host_arch->id == XP_ARCH_ARM64)
		xp_arm_print_events();
	else
		xp_events_print_common();
	xp_events_print_models();
	return NULL;
}

const struct xp_command xp_events_command = {
	.name = "events",
	.summary = "list the events that this CPU can count, or give one's code",
	.operands = "[EVENT]",
	.max_operands = 1,
	.run = run_events,
};
