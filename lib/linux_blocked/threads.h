// SPDX-License-Identifier: GPL-3.0-or-later
// A sealed Linux guest's threads, as a survey sees them. Each goes by its task_struct's address.
#pragma once

#include "lib/blocked/threads.h"
#include "lib/linux_task/running_task.h"

/** Name @task and its frames, as for a sample at @time_ns. @capture may be NULL. */
typedef void xp_task_describer(void *context, const struct xp_running_task *task, uint64_t time_ns,
                               const struct xenprof_capture *capture, struct xp_description *out);

/** NULL if the kernel does not show enough. @reader is copied, and its memory must last. */
struct xp_threads *xp_linux_threads_new(const struct xp_linux_reader *reader,
                                        const struct xp_linux_kernel *kernel,
                                        const struct xp_btf *btf, xp_task_describer *describe,
                                        void *context);
void xp_linux_threads_drop(struct xp_threads **threads);
