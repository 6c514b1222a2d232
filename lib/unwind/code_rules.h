// SPDX-License-Identifier: GPL-3.0-or-later
// Unwind rules for code that has no unwind data, worked out from its instructions.
#pragma once

#include "lib/symbols/symtab.h"
#include "lib/unwind/stack_state.h"

struct xp_code_rules;

typedef bool xp_code_reader(const void *context, uint64_t address, void *bytes, size_t size);

/** @symbols and @context must outlive the result. */
struct xp_code_rules *xp_code_rules_new(const struct xp_symtab *symbols, xp_code_reader *read,
                                        const void *context);
/** A second table, of functions with no cold parts. Add it before any rule is asked for. */
void xp_code_rules_add(struct xp_code_rules *rules, const struct xp_symtab *symbols);
void xp_code_rules_drop(struct xp_code_rules **rules);

/**
 * The rule for the instruction that starts at @address, or for the call that ends there. NULL if
 * no path from its function's start has either. It is valid until the next search.
 */
const struct xp_unwind_rule *xp_code_rules_find(struct xp_code_rules *rules, uint64_t address);
