// SPDX-License-Identifier: GPL-3.0-or-later
// Names for generated code, from the perf map that its runtime writes.
#pragma once

#include <sys/queue.h>

#include "lib/process/providers.h"
#include "lib/process/regions.h"

/** One process's symbols. */
struct xp_jit;

/** All of a machine's, which share a limit on memory. All zeros is empty. */
struct xp_jit_pool {
	LIST_HEAD(, xp_jit) all;
	size_t bytes_held;
	/**
	 * Told of each address with no symbol, if a later map would hold for it: if its runtime
	 * keeps its code. This may be NULL.
	 */
	void (*on_miss)(void *context, const struct xp_process *process, uint64_t address,
	                struct xp_time_bounds when);
	void *context;
};

/** @pool, @files and @process must outlive the result. */
struct xp_jit *xp_jit_new(struct xp_jit_pool *pool, const struct xp_files_provider *files,
                          const struct xp_process *process);
void xp_jit_drop(struct xp_jit **jit);

/**
 * The symbol at @address, or NULL. The map is read again if that was last done before @when. @now
 * is not in the future. The result is valid until a call with a later @when.
 */
struct xp_region *xp_jit_find(struct xp_jit *jit, uint64_t address, struct xp_time_bounds when,
                              uint64_t now);
/** Have the next lookup read the map again, whatever its time. */
void xp_jit_expire(struct xp_jit *jit);
/** Whether the map has V8's builtins, which lie in a binary. @jit may be NULL. */
bool xp_jit_names_builtins(const struct xp_jit *jit);
bool xp_jit_has_trait(struct xp_jit *jit, enum xp_runtime_trait trait);
