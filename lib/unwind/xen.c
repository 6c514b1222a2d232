// SPDX-License-Identifier: GPL-3.0-or-later
// Unwinding Xen. Its stack ends at the guest's saved registers, which proves a trace whole.
#include "lib/unwind/xen.h"

#include "lib/unwind/frame.h"

#define LOOP_BYTES 64ULL

struct walk {
	struct xp_code_rules *rules;
	struct xp_stack_copy stack;
	uint64_t top;
	struct xp_position at;
	struct xp_unwind_rule rule; // for that position
};

/** Whether @at is in Xen's code, and just after a call unless it was interrupted. */
static bool find_rule(const struct walk *walk, const struct xp_position *at,
                      struct xp_unwind_rule *out)
{
	const struct xp_unwind_rule *rule =
		xp_code_rules_find(walk->rules, at->ip - !at->interrupted);
	const bool fits = rule && rule->is_call != at->interrupted;

	*out = fits ? *rule : (struct xp_unwind_rule){ .cfa.reg = XP_NO_REGISTER };
	return fits;
}

/** Entry code has no caller. Its stack pointer is at the @regs of what it interrupted. */
static bool find_interrupted(const struct walk *walk, uint64_t regs, struct xp_position *out)
{
	const uint8_t *bytes = xp_stack_bytes(&walk->stack, regs, xp_host_arch->xen_regs_bytes);
	struct xp_entry_frame frame;

	if (!bytes || !xp_host_arch->decode_xen_regs(bytes, &frame) || frame.sp <= regs)
		return false;
	*out = (struct xp_position){ .ip = frame.ip, .sp = frame.sp, .interrupted = true };
	xp_stack_read(&walk->stack, regs + xp_host_arch->xen_regs_bp_offset, &out->bp);
	return true;
}

/** 0 if it is not known. */
static uint64_t address_of(const struct xp_position *at, struct xp_stack_place place)
{
	if (place.reg == XP_NO_REGISTER)
		return 0;
	return (place.reg == XENPROF_REG_SP ? at->sp : at->bp) + place.offset;
}

static uint32_t step_to_caller(struct walk *walk)
{
	const struct xp_unwind_rule *rule = &walk->rule;
	uint64_t cfa = address_of(&walk->at, rule->cfa);
	struct xp_position next = { .bp = rule->keeps_bp ? walk->at.bp : 0 };

	if (rule->cfa_is_stored && !xp_stack_read(&walk->stack, cfa, &cfa))
		return XENPROF_END_NO_UNWIND_DATA;
	// A function that was jumped to on an empty stack, such as idle_loop, has no return
	// address.
	if (cfa - 8 == walk->top)
		return XENPROF_END_COMPLETE;
	if (!rule->keeps_bp)
		xp_stack_read(&walk->stack, address_of(&walk->at, rule->bp), &next.bp);
	if (cfa <= walk->at.sp || xp_step_to_return(&walk->stack, cfa - 8, &next))
		return XENPROF_END_NO_UNWIND_DATA;
	// Entry code jumps from symbol to symbol, so not all of its calls have rules.
	if (!find_rule(walk, &next, &walk->rule) && cfa != walk->top &&
	    !find_interrupted(walk, cfa, &(struct xp_position){ 0 }))
		return XENPROF_END_NO_UNWIND_DATA;
	walk->at = next;
	return 0;
}

/** To overwrite the return predictor, entry code calls itself in a loop. */
static uint64_t above_own_calls(const struct walk *walk)
{
	uint64_t sp = walk->at.sp;

	for (uint64_t word; walk->at.interrupted && xp_stack_read(&walk->stack, sp, &word) &&
	                    word - walk->at.ip + LOOP_BYTES < 2 * LOOP_BYTES;)
		sp += 8;
	return sp;
}

static uint32_t step(struct walk *walk)
{
	const uint32_t end = walk->at.sp >= walk->top ? XENPROF_END_COMPLETE : step_to_caller(walk);

	if (end != XENPROF_END_NO_UNWIND_DATA)
		return end;
	const uint64_t regs = above_own_calls(walk);

	if (regs == walk->top)
		return XENPROF_END_COMPLETE;
	if (!find_interrupted(walk, regs, &walk->at))
		return end;
	find_rule(walk, &walk->at, &walk->rule);
	return 0;
}

void xp_unwind_xen(struct xp_code_rules *rules, uint64_t ip, const struct xenprof_xen_stack *stack,
                   size_t size, struct xp_trace *trace)
{
	trace->depth = 0;
	xp_trace_push(trace, ip);
	trace->end = XENPROF_END_NOT_CAPTURED;
	if (size < sizeof(*stack))
		return;
	const size_t used = size - sizeof(*stack);
	struct walk walk = {
		.rules = rules,
		.stack = { .segments = { { .address = stack->sp, .size = used } },
		           .bytes = { (const uint8_t *)stack->words } },
		.top = stack->sp + used,
		.at = { .ip = ip, .sp = stack->sp, .bp = stack->bp, .interrupted = true },
	};

	if (used)
		find_rule(&walk, &walk.at, &walk.rule);
	while (!(trace->end = step(&walk)) &&
	       xp_trace_push(trace, walk.at.ip - !walk.at.interrupted))
		;
}
