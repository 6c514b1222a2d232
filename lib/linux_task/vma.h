// SPDX-License-Identifier: GPL-3.0-or-later
// What a live process has mapped at an address.
#pragma once

#include "lib/linux_task/running_task.h"

struct xp_vma {
	uint64_t start, end;
	uint64_t file, offset; // its struct file, or 0
};

/** The executable mapping at @address in @task's mm. Check afterwards that the mm is alive. */
bool xp_vma_find(const struct xp_linux_reader *reader, const struct xp_running_task *task,
                 uint64_t address, struct xp_vma *out);

/** Whether @task's mm was still in use when it was first read in this batch. */
bool xp_mm_was_alive(const struct xp_linux_reader *reader, const struct xp_running_task *task);
/** Whether it is at this moment, which takes a read of its own. */
bool xp_mm_is_alive(const struct xp_linux_reader *reader, const struct xp_running_task *task,
                    uint64_t *tlb_gen);
/** The frame of its top page table, or 0. */
uint64_t xp_mm_root(const struct xp_linux_reader *reader, const struct xp_running_task *task);
