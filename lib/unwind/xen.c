// SPDX-License-Identifier: GPL-3.0-or-later
// Unwinding Xen. Its stack ends at the guest's saved registers, which proves a trace whole.
#include "lib/unwind/xen.h"

#include "lib/unwind/frame.h"

struct walk {
	struct xp_code_rules *rules;
	struct xp_stack_copy stack;
	uint64_t top;
	struct xp_position at;
	struct xp_unwind_rule rule; // for that position
};

/** Move to @next, if that is in Xen's code, and just after a call unless it was interrupted. */
static bool move_to(struct walk *walk, const struct xp_position *next)
{
	const struct xp_unwind_rule *rule =
		xp_code_rules_find(walk->rules, next->ip - !next->interrupted);

	if (!rule || rule->is_call == next->interrupted)
		return false;
	walk->at = *next;
	walk->rule = *rule;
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
	return cfa > walk->at.sp && !xp_step_to_return(&walk->stack, cfa - 8, &next) &&
	                       move_to(walk, &next)
	               ? 0
	               : XENPROF_END_NO_UNWIND_DATA;
}

/** Entry code has no caller. Its stack pointer is at the registers of what it interrupted. */
static bool step_to_interrupted(struct walk *walk)
{
	const uint64_t regs = walk->at.sp;
	const uint8_t *bytes = xp_stack_bytes(&walk->stack, regs, xp_host_arch->xen_regs_bytes);
	struct xp_entry_frame frame;

	if (!bytes || !xp_host_arch->decode_xen_regs(bytes, &frame) || frame.sp <= regs)
		return false;
	struct xp_position next = { .ip = frame.ip, .sp = frame.sp, .interrupted = true };

	xp_stack_read(&walk->stack, regs + xp_host_arch->xen_regs_bp_offset, &next.bp);
	// Even with no rule for it, this is the right frame.
	if (!move_to(walk, &next)) {
		walk->at = next;
		walk->rule = (struct xp_unwind_rule){ .cfa.reg = XP_NO_REGISTER };
	}
	return true;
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
		.rule.cfa.reg = XP_NO_REGISTER,
	};

	if (used)
		move_to(&walk, &walk.at);
	for (trace->end = 0; !trace->end;) {
		trace->end = walk.at.sp >= walk.top ? XENPROF_END_COMPLETE : step_to_caller(&walk);
		if (trace->end == XENPROF_END_NO_UNWIND_DATA && step_to_interrupted(&walk))
			trace->end = 0;
		if (!trace->end)
			xp_trace_push(trace, walk.at.ip - !walk.at.interrupted);
	}
}
