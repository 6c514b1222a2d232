// SPDX-License-Identifier: GPL-3.0-or-later
// Which guest a backend's thread or process works for.
#pragma once

#include "lib/process/tasks.h"

/** A domid, or XENPROF_UNKNOWN. @leader is the first thread of @task's process, or NULL. */
uint16_t xp_backend_serves(const struct xp_task *task, const struct xp_task *leader, uint64_t now);

/** The same from a kernel thread's name, and from a program's arguments as /proc gives them. */
uint16_t xp_kernel_thread_serves(const char *name);
uint16_t xp_qemu_serves(const char *arguments, size_t size);
uint16_t xp_save_helper_serves(const char *arguments, size_t size);
