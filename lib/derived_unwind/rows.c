// SPDX-License-Identifier: GPL-3.0-or-later
// No symbol says where a function is. A call's rule comes from following the code from it to a
// return, or failing that to it from a prologue. Any other instruction's comes from the next return
// or calls. A call that never returns leads into other code, so paths with fewer calls come first,
// and each call must have the stack aligned as the ABI says. An interpreter's code leads to
// neither, but to a jump by a table, where the frame is that of its function's first such jump.
#include "lib/derived_unwind/rows.h"

#include "lib/arch/registry.h"
#include "lib/util/hash.h"

#define MAX_FUNCTION_BYTES 8192 // searched for a prologue
#define FUNCTION_ALIGNMENT 16
#define MAX_NEXT_CALLS 4

static const struct xp_derived_rule no_rule;
static const struct xp_derived_rule at_return = { .cfa_offset = XP_STACK_WORD_BYTES,
	                                          .cfa_reg = XENPROF_REG_SP };

/** @cfa and @saved_bp are offsets from register @reg; @saved_bp is NULL if that is unchanged. */
static struct xp_derived_rule make_rule(uint8_t reg, int32_t cfa, const int32_t *saved_bp)
{
	const int32_t bp_at = saved_bp ? *saved_bp - cfa : 0;

	if (cfa < XP_STACK_WORD_BYTES ||
	    (saved_bp && (bp_at >= -XP_STACK_WORD_BYTES || bp_at < INT16_MIN)) ||
	    (reg == XENPROF_REG_BP && (cfa != 2 * XP_STACK_WORD_BYTES || bp_at != -cfa)))
		return no_rule;
	return (struct xp_derived_rule){ .cfa_offset = cfa, .bp_at = bp_at, .cfa_reg = reg };
}

/** The rule at the start of @path, from the rule @last at its end. */
static struct xp_derived_rule rule_at_start(struct xp_code_path path, struct xp_derived_rule last)
{
	const struct xp_path_value cfa =
		xp_value_plus(xp_path_get(&path, last.cfa_reg), last.cfa_offset);
	const struct xp_path_value bp =
		last.bp_at ? xp_path_load(&path, xp_value_plus(cfa, last.bp_at)) : path.bp;

	// The caller's own call was aligned too.
	path.sp = cfa;
	if (!last.cfa_offset || cfa.is_loaded || cfa.reg == XP_NO_REGISTER ||
	    !xp_path_note_call(&path))
		return no_rule;
	if (xp_value_keeps_bp(bp))
		return make_rule(cfa.reg, cfa.offset, NULL);
	return bp.is_loaded && bp.reg == cfa.reg ? make_rule(cfa.reg, cfa.offset, &bp.offset)
	                                         : no_rule;
}

/** The rule at the end of @path, which begins at a function's start. */
static struct xp_derived_rule rule_at_end(const struct xp_code_path *path)
{
	const uint8_t reg =
		xp_value_is_at(path->sp, XENPROF_REG_SP) ? XENPROF_REG_SP : XENPROF_REG_BP;
	const struct xp_path_value base = xp_path_get(path, reg);
	const bool is_saved = path->slot.reg != XP_NO_REGISTER && xp_value_keeps_bp(path->in_slot);
	const int32_t saved_bp = path->slot.offset - base.offset;

	if (!xp_value_is_at(base, XENPROF_REG_SP) || !(is_saved || xp_value_keeps_bp(path->bp)))
		return no_rule;
	return make_rule(reg, XP_STACK_WORD_BYTES - base.offset, is_saved ? &saved_bp : NULL);
}

/** A block within a function is not taken for its start, as its calls then seem misaligned. */
static struct xp_derived_rule rule_from_prologue(struct xp_row_deriver *deriver, uint64_t goal)
{
	const uint64_t last = (goal - 1) / FUNCTION_ALIGNMENT * FUNCTION_ALIGNMENT;

	for (uint64_t back = 0; back < MAX_FUNCTION_BYTES && back <= last;
	     back += FUNCTION_ALIGNMENT) {
		struct xp_code_path path = xp_path_from_function(last - back);

		if (!xp_may_start_function(deriver, path.address))
			continue;
		if (xp_path_search(deriver, &path, goal, true))
			return rule_at_end(&path);
		// That was a function's start, and no earlier one leads here.
		if (deriver->after_calls.count)
			break;
	}
	return no_rule;
}

static struct xp_derived_rule rule_of_call(struct xp_row_deriver *deriver, uint64_t return_address)
{
	struct xp_decoded *call = xp_call_before(deriver, return_address);
	struct xp_code_path path = xp_path_from(return_address);

	if (!call || call->rule.cfa_offset)
		return call ? call->rule : no_rule;
	path.has_called = true;
	struct xp_derived_rule rule =
		xp_path_search(deriver, &path, 0, true) ? rule_at_start(path, at_return) : no_rule;

	if (!rule.cfa_offset)
		rule = rule_from_prologue(deriver, return_address);
	// The searches may have taken its place in the cache.
	call = xp_call_before(deriver, return_address);
	if (call)
		call->rule = rule;
	return rule;
}

static struct xp_derived_rule rule_of_instruction(struct xp_row_deriver *deriver, uint64_t address,
                                                  bool *is_guess)
{
	struct xp_code_path path = xp_path_from(address), calls[MAX_NEXT_CALLS];
	struct xp_derived_rule found = no_rule;

	*is_guess = !xp_path_search(deriver, &path, 0, false);
	if (!*is_guess)
		return rule_at_start(path, at_return);
	const size_t count = XP_MIN(deriver->after_calls.count, XP_COUNT(calls));

	for (size_t i = 0; i < count; i++)
		calls[i] = deriver->after_calls.items[i];
	for (size_t i = 0; i < count; i++) {
		const struct xp_derived_rule rule =
			rule_at_start(calls[i], rule_of_call(deriver, calls[i].address));

		if (found.cfa_offset && rule.cfa_offset && found.cfa_offset != rule.cfa_offset)
			return no_rule;
		found = found.cfa_offset ? found : rule;
	}
	return found;
}

static struct xp_derived_rule rule_at_dispatch(struct xp_row_deriver *deriver, uint64_t jump)
{
	struct xp_binary *binary = deriver->binary;
	struct xp_symbol function;

	if (!binary->ops->lookup(binary, jump, &function))
		return no_rule;
	const uint64_t key = xp_hash_mix(binary->id, function.address);
	struct xp_code_path path = xp_path_from_function(function.address);

	if (deriver->interpreter == key)
		return deriver->at_dispatch;
	deriver->steps = 0;
	const struct xp_derived_rule rule = xp_path_search(deriver, &path, XP_GOAL_DISPATCH, true)
	                                            ? rule_at_end(&path)
	                                            : no_rule;

	// With no frame, that was a tail call or an early switch.
	if (rule.cfa_offset <= XP_STACK_WORD_BYTES)
		return no_rule;
	deriver->interpreter = key;
	return deriver->at_dispatch = rule;
}

static struct xp_derived_rule rule_in_interpreter(struct xp_row_deriver *deriver, uint64_t address,
                                                  bool is_after_call)
{
	struct xp_code_path path = xp_path_from(address);

	if (is_after_call && !xp_call_before(deriver, address))
		return no_rule;
	path.has_called = is_after_call;
	deriver->steps = 0;
	return xp_path_search(deriver, &path, XP_GOAL_DISPATCH, true)
	               ? rule_at_start(path, rule_at_dispatch(deriver, path.address))
	               : no_rule;
}

void xp_derive_row(struct xp_row_deriver *deriver, struct xp_binary *binary, bool is_caller,
                   struct xp_cfi_row *row)
{
	const uint64_t address = row->address;
	uint8_t code[XP_THREAD_END_BYTES];

	if (xp_binary_is_at_entry(binary, address))
		return;
	if (is_caller && binary->ops->read(binary, address + 1, code, sizeof(code)) &&
	    xp_host_arch->ends_thread(code)) {
		row->kind = XP_ROW_OUTERMOST;
		return;
	}
	deriver->binary = binary;
	deriver->steps = 0;
	bool is_guess = true;
	struct xp_derived_rule rule = is_caller ? rule_of_call(deriver, address + 1)
	                                        : rule_of_instruction(deriver, address, &is_guess);

	if (!rule.cfa_offset) {
		rule = rule_in_interpreter(deriver, address + is_caller, is_caller);
		is_guess = true;
	}
	binary->has_guesses |= rule.cfa_offset && is_guess;
	if (rule.cfa_offset)
		*row = (struct xp_cfi_row){ .address = address,
			                    .cfa_offset = rule.cfa_offset,
			                    .kind = XP_ROW_DERIVED,
			                    .cfa_reg = rule.cfa_reg,
			                    .is_guess = is_guess,
			                    .saves = rule.bp_at ? 1 << 1 : 0,
			                    .saved_at = { -XP_STACK_WORD_BYTES, rule.bp_at } };
	row->is_quick = rule.cfa_offset && xp_cfi_row_may_be_quick(row);
}
