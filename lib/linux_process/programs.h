// SPDX-License-Identifier: GPL-3.0-or-later
// What has been learnt of each program from its processes, for those that end before they are read.
#pragma once

#include "lib/linux_process/mappings.h"

#define XP_PROGRAM_BITS 8

/** All zeros is empty. */
struct xp_programs {
	struct xp_program {
		uint64_t key;
		struct xp_regions *own;       // relative to start_code
		struct xp_regions *libraries; // relative to mmap_base
	} slots[1 << XP_PROGRAM_BITS];
};

void xp_programs_clear(struct xp_programs *programs);

/** Note that @task has @mapping at @address. */
void xp_programs_learn(struct xp_programs *programs, const struct xp_running_task *task,
                       uint64_t address, const struct xp_mapping *mapping);
/**
 * What an earlier process of @task's program had at the matching address. Within the program
 * itself that is certain. Elsewhere it is only likely, and has to be verified.
 */
bool xp_programs_recall(struct xp_programs *programs, const struct xp_running_task *task,
                        uint64_t address, struct xp_mapping *out);
