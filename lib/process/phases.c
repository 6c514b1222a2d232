// SPDX-License-Identifier: GPL-3.0-or-later
// Telling an exit, an exec and a switch by the functions on the kernel's stack.
#include "lib/process/phases.h"

#define BLOCK_BYTES 4096UL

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
	struct xp_phases phases = { 0 };

	for (size_t i = 0; i < XP_COUNT(functions); i++) {
		const struct xp_code_range range = find(context, functions[i].name);

		phases.functions[i] = range;
		for (uint64_t at = 0;
		     at < range.size + BLOCK_BYTES && at <= XP_COUNT(phases.blocks) * BLOCK_BYTES;
		     at += BLOCK_BYTES)
			phases.blocks[(uint8_t)((range.address + at) / BLOCK_BYTES)] = true;
	}
	return phases;
}

unsigned int xp_phases_of_trace(const struct xp_phases *phases, const struct xp_trace *trace)
{
	unsigned int found = 0;

	for (const uint64_t *at = trace->addresses; at < trace->addresses + trace->depth; at++) {
		if (!phases->blocks[(uint8_t)(*at / BLOCK_BYTES)])
			continue;
		for (size_t k = 0; k < XP_COUNT(functions); k++)
			if (*at - phases->functions[k].address < phases->functions[k].size)
				found |= functions[k].phase;
	}
	return found;
}
