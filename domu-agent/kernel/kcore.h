// SPDX-License-Identifier: GPL-3.0-or-later
// The running kernel's memory, through /proc/kcore, for its unwind tables.
#pragma once

#include "domu-agent/kernel/kernel_symbols.h"
#include "lib/unwind/orc.h"

struct xp_kcore;

/** NULL if the kernel is locked down, or was built without it. */
struct xp_kcore *xp_kcore_open(void);
void xp_kcore_drop(struct xp_kcore **kcore);
/** @kcore may be NULL, and then this fails. */
bool xp_kcore_read(const struct xp_kcore *kcore, uint64_t address, void *bytes, size_t size);
/** In the broker: the same, but only what unwinding can need. */
bool xp_kcore_read_for_parser(const struct xp_kcore *kcore, uint64_t address, void *bytes,
                              size_t size);
/** /proc/kallsyms, or NULL. From it @kcore, which may be NULL, learns what the parser may read. */
struct xp_kernel_symbols *xp_kcore_read_kallsyms(struct xp_kcore *kcore);

/** Copy the kernel's own table. Release it with xp_orc_free_copy(). */
bool xp_kcore_kernel_orc(const struct xp_kcore *kcore, const struct xp_kernel_symbols *symbols,
                         struct xp_orc_table *out);
bool xp_kcore_module_orc(const struct xp_kcore *kcore, const char *module,
                         struct xp_orc_table *out);
