// SPDX-License-Identifier: GPL-3.0-or-later
// Naming and unwinding the kernel that the agent runs on, with its modules and BPF programs.
#pragma once

#include "domu-agent/place.h"
#include "domu-agent/regions.h"
#include "lib/unwind/kernel.h"

struct xp_live_kernel;

/** @vmlinux is NULL, or the path of an image that must be the running kernel's. */
XP_RESULT xp_live_kernel_new(const char *vmlinux, struct xp_live_kernel **out);
void xp_live_kernel_drop(struct xp_live_kernel **kernel);

/** Bring the symbols up to date for a sample at @when. This comes before the calls below. */
void xp_live_kernel_prepare(struct xp_live_kernel *kernel, struct xp_when when);
/** @generated is the code that the kernel has made for itself. */
struct xp_place xp_live_kernel_locate(struct xp_live_kernel *kernel, struct xp_regions *generated,
                                      uint64_t address);
void xp_live_kernel_unwind(struct xp_live_kernel *kernel, const struct xenprof_capture *capture,
                           struct xp_trace *trace, struct xp_user_regs *user);

/** Whether @trace is inside the exit or the exec that does away with its thread's program. */
bool xp_live_kernel_is_exiting(const struct xp_live_kernel *kernel, const struct xp_trace *trace);
bool xp_live_kernel_is_loading(const struct xp_live_kernel *kernel, const struct xp_trace *trace);
