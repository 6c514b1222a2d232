// SPDX-License-Identifier: GPL-3.0-or-later
// A sealed Linux guest's sleeping task: its state, and a capture of its stacks while the guest
// runs.
#pragma once

#include "lib/blocked/threads.h"
#include "lib/guest/capture.h"
#include "lib/linux_task/running_task.h"

struct xp_sleeper_layout {
	int64_t state, on_cpu, on_rq, nvcsw, sp; // in a task_struct
	int64_t bp, ret_addr, frame_size;        // of what a switch leaves on its stack
};

/** False if this kernel's types lack any that is needed. */
bool xp_sleeper_layout_find(const struct xp_btf *btf, struct xp_sleeper_layout *out);

/** @task need not be a task's address any more. */
enum xp_thread_state xp_sleeper_state(const struct xp_linux_reader *reader,
                                      const struct xp_sleeper_layout *layout, uint64_t task);

/**
 * Copy the stacks of @task in one request to @source, of which @reader is a view. False unless it
 * stayed blocked throughout. This sets the words of @task that come from a CPU otherwise.
 */
bool xp_sleeper_capture(const struct xp_linux_reader *reader, struct xp_guest_memory *source,
                        const struct xp_sleeper_layout *layout, struct xp_running_task *task,
                        struct xp_capture_buffer *out);
