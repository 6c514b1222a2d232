// SPDX-License-Identifier: GPL-3.0-or-later
// The programs and libraries that samples have landed in, each opened once and in bounded memory.
#pragma once

#include "lib/process/tasks.h"
#include "lib/protocol/answer.h"
#include "lib/unwind/cfi.h"

struct xp_binaries;

/** @tasks, whose providers open the binaries, must outlive the result. */
struct xp_binaries *xp_binaries_new(const struct xp_tasks *tasks);
void xp_binaries_drop(struct xp_binaries **binaries);

/**
 * The binary that @process has at @mapping, or NULL. @address less mapping->bias is then its
 * link-time address. Binaries last until xp_binaries_trim().
 */
struct xp_binary *xp_binaries_find(struct xp_binaries *binaries, const struct xp_process *process,
                                   struct xp_region *mapping, uint64_t address);
/** The same, but @mapping is only read, and gets no bias. */
struct xp_binary *xp_binaries_open(struct xp_binaries *binaries, const struct xp_process *process,
                                   const struct xp_region *mapping);
/**
 * Before each sample: close those used longest ago, if they are too many or too large. Returns
 * whether it closed any.
 */
bool xp_binaries_trim(struct xp_binaries *binaries);

/** Between samples, each second or more often: close those that have lingered for their time. */
void xp_binaries_release(struct xp_binaries *binaries, uint64_t now_ns);

/** Its unwind tables, which are read on first use. */
struct xp_cfi *xp_binary_cfi(struct xp_binary *binary);
/** The same for the table of its Go code, which may be empty. */
struct xp_go_table *xp_binary_go_table(struct xp_binary *binary);
/** Fill in the image and symbol. With no symbol, the offset is from the start of the function. */
void xp_binary_name(struct xp_binary *binary, uint64_t address, struct xp_named_frame *out);
