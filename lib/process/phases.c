// SPDX-License-Identifier: GPL-3.0-or-later
// Telling an exit, an exec and a switch by the functions on the kernel's stack.
#include "lib/process/phases.h"

static const struct {
	const char *name;
	enum xp_task_phase phase;
} functions[XP_NR_PHASE_FUNCTIONS] = {
	{ .name = "do_exit", .phase = XP_IN_EXIT },
	{ .name = "load_elf_binary", .phase = XP_IN_EXEC },
	{ .name = "__switch_to", .phase = XP_IN_SWITCH },
	{ .name = "__switch_to_asm", .phase = XP_IN_SWITCH },
};

struct xp_phases xp_phases_find(xp_function_finder *find, const void *context)
{
	struct xp_phases phases;

	for (size_t i = 0; i < XP_COUNT(functions); i++)
		phases.functions[i] = find(context, functions[i].name);
	return phases;
}

unsigned int xp_phases_of_trace(const struct xp_phases *phases, const struct xp_trace *trace)
{
	unsigned int found = 0;

	for (uint32_t i = 0; i < trace->depth; i++)
#pragma GCC unroll 4
		for (size_t k = 0; k < XP_COUNT(functions); k++)
			if (trace->addresses[i] - phases->functions[k].address <
			    phases->functions[k].size)
				found |= functions[k].phase;
	return found;
}
