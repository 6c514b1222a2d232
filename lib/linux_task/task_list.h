// SPDX-License-Identifier: GPL-3.0-or-later
// The task of a sample that has no words, from the tasks that are there now.
#pragma once

#include "lib/linux_task/running_task.h"

struct xp_task_list;

/** All three must outlive the result. */
struct xp_task_list *xp_task_list_new(const struct xp_guest *guest,
                                      const struct xp_linux_kernel *kernel,
                                      const struct xp_linux_reader *reader);
void xp_task_list_drop(struct xp_task_list **list);
void xp_task_list_begin_batch(struct xp_task_list *list);

/**
 * The task that has the sample's kernel stack, or the process that has its address space, if it
 * had started by then. @capture may be NULL. The result lasts until the next call.
 */
const struct xp_running_task *xp_task_list_find(struct xp_task_list *list,
                                                const struct xenprof_question *question,
                                                const struct xenprof_capture *capture);
