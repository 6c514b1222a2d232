// SPDX-License-Identifier: GPL-3.0-or-later
// Unwinding Go's code by its own table, which a stripped program has too.
#pragma once

#include "lib/symbols/go_table.h"
#include "lib/unwind/cfi.h"

/** It starts as zeros, with @table filled in. */
struct xp_go_unwinder {
	struct xp_go_table *table;
	struct xp_go_rule *rules; // a cache
};

/** Release the table too. */
void xp_go_unwinder_clear(struct xp_go_unwinder *unwinder);

/**
 * As xp_cfi_step(), for an @address that the table covers. A stack is complete where a goroutine's
 * begins, and where the runtime has moved to its thread's own stack or a signal's.
 */
bool xp_go_step(struct xp_go_unwinder *unwinder, uint64_t address, bool is_innermost,
                struct xp_cfi_cursor *cursor);
