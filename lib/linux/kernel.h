// SPDX-License-Identifier: GPL-3.0-or-later
// A guest's Linux kernel, read from its own memory, with its modules and BPF programs.
#pragma once

#include "lib/guest/namer.h"
#include "lib/linux/btf.h"
#include "lib/unwind/kernel.h"

struct xp_linux_kernel;

/**
 * *@btf is NULL if the kernel has none. It is large, so drop it once its offsets are taken.
 * XP_ERR_UNSUPPORTED is for a Linux that lacks the tables, which only an image can name.
 */
XP_RESULT xp_linux_kernel_open(const struct xp_guest *guest, struct xp_linux_kernel **out,
                               struct xp_btf **btf);
void xp_linux_kernel_drop(struct xp_linux_kernel **kernel);

/** The frame of a top page table that maps the kernel for as long as it runs. */
uint64_t xp_linux_kernel_root(const struct xp_linux_kernel *kernel);
/**
 * Where a symbol is in the running kernel, or 0. A per-CPU one is relative to a CPU's base. Without
 * KALLSYMS_ALL, the only variables are the exported ones. This is slow after the first batch.
 */
uint64_t xp_linux_kernel_symbol(const struct xp_linux_kernel *kernel, const char *name);
/** The same for a function, with its size; or zeros. */
struct xp_symbol xp_linux_kernel_function(const struct xp_linux_kernel *kernel, const char *name);

/** A batch of samples follows: modules and BPF programs may have changed. */
void xp_linux_kernel_begin_batch(struct xp_linux_kernel *kernel);
/** Give the time of the sample that the calls below are for. */
void xp_linux_kernel_prepare(struct xp_linux_kernel *kernel, uint64_t time_ns);
struct xp_frame_ref xp_linux_kernel_locate(struct xp_linux_kernel *kernel, uint64_t address);
void xp_linux_kernel_locate_all(struct xp_linux_kernel *kernel, const struct xp_trace *trace,
                                struct xp_frame_ref *out);
void xp_linux_kernel_unwind(struct xp_linux_kernel *kernel, const struct xenprof_capture *capture,
                            struct xp_trace *trace, struct xp_user_regs *user);
