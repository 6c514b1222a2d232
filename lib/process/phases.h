// SPDX-License-Identifier: GPL-3.0-or-later
// Linux code in which a thread's user memory or saved registers may not be its program's.
#pragma once

#include "lib/unwind/trace.h"

enum xp_task_phase {
	XP_IN_EXIT = 1,
	XP_IN_EXEC = 2,
	XP_IN_SWITCH = 4, // a PV guest changes stacks first, and page tables later in a batch
};

struct xp_code_range {
	uint64_t address, size;
};

#define XP_NR_PHASE_FUNCTIONS 4

struct xp_phases {
	struct xp_code_range functions[XP_NR_PHASE_FUNCTIONS];
	bool blocks[UINT8_MAX +
	            1]; // by an address's next bits above a block's: whether it may be in one
};

/** Where function @name is in the running kernel. It is empty if there is none. */
typedef struct xp_code_range xp_function_finder(const void *context, const char *name);

struct xp_phases xp_phases_find(xp_function_finder *find, const void *context);
/** The phases that @trace passes through. */
unsigned int xp_phases_of_trace(const struct xp_phases *phases, const struct xp_trace *trace);
