// SPDX-License-Identifier: GPL-3.0-or-later
// Naming and unwinding the kernel that the agent runs on, with its modules and BPF programs.
#pragma once

#include "domu-agent/kernel/kcore.h"
#include "lib/process/frame_ref.h"
#include "lib/process/phases.h"
#include "lib/process/regions.h"
#include "lib/unwind/kernel.h"

struct xp_live_kernel;

struct xp_live_kernel *xp_live_kernel_new(void);
/** Parse @vmlinux, which must be the running kernel's image. */
XP_RESULT xp_live_kernel_use_image(struct xp_live_kernel *kernel, const char *vmlinux);
/** Its memory, or NULL. */
struct xp_kcore *xp_live_kernel_kcore(const struct xp_live_kernel *kernel);
void xp_live_kernel_drop(struct xp_live_kernel **kernel);

/** Read what every session needs. This parses no file, so a process with privileges may do it. */
void xp_live_kernel_look(struct xp_live_kernel *kernel, bool for_stacks);
/**
 * Bring the symbols up to date for a sample at @when. This comes before the calls below. @uevents
 * is the kernel's count of device events at some time after the sample, or 0.
 */
void xp_live_kernel_prepare(struct xp_live_kernel *kernel, struct xp_time_bounds when,
                            uint64_t uevents);
/** After them: whether they are to be repeated. A module runs its first code before its event. */
bool xp_live_kernel_catch_up(struct xp_live_kernel *kernel);
/** @generated is the code that the kernel has made for itself. */
struct xp_frame_ref xp_live_kernel_locate(struct xp_live_kernel *kernel,
                                          struct xp_regions *generated, uint64_t address);
void xp_live_kernel_locate_all(struct xp_live_kernel *kernel, struct xp_regions *generated,
                               const struct xp_trace *trace, struct xp_frame_ref *out);
void xp_live_kernel_unwind(struct xp_live_kernel *kernel, struct xp_regions *generated,
                           const struct xenprof_capture *capture, struct xp_trace *trace,
                           struct xp_user_regs *user);

/** The phases that @trace passes through. */
unsigned int xp_live_kernel_phases(const struct xp_live_kernel *kernel,
                                   const struct xp_trace *trace);
/** Whether two addresses are in known functions, and not in the same one. */
bool xp_live_kernel_are_apart(struct xp_live_kernel *kernel, struct xp_regions *generated,
                              uint64_t first, uint64_t second);
