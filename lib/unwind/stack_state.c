// SPDX-License-Identifier: GPL-3.0-or-later
// Following the registers that point into the stack, through one instruction at a time.
#include "lib/unwind/stack_state.h"

#define WORD_BYTES 8
#define MAX_OFFSET (1 << 20)
#define PRESERVED (XENPROF_CALLEE_SAVED_MASK | 1U << XENPROF_REG_BP | 1U << XENPROF_REG_SP)

enum base {
	UNKNOWN,
	CFA,
	ALIGNED,   // the stack pointer, just after it was rounded down
	CALLER_BP, // what the frame pointer held at entry
};

static const struct xp_stack_value unknown;

static bool is_same(struct xp_stack_value a, struct xp_stack_value b)
{
	return a.base == b.base && a.offset == b.offset;
}

static struct xp_stack_value plus(struct xp_stack_value value, int32_t offset)
{
	if (offset && (value.base == UNKNOWN || value.base == CALLER_BP ||
	               llabs((int64_t)value.offset + offset) > MAX_OFFSET))
		return unknown;
	value.offset += offset;
	return value;
}

static struct xp_stack_value get(const struct xp_stack_state *state, uint8_t reg)
{
	return reg < XENPROF_NR_REGS ? state->regs[reg] : unknown;
}

static void set(struct xp_stack_state *state, uint8_t reg, struct xp_stack_value value)
{
	if (reg < XENPROF_NR_REGS)
		state->regs[reg] = value;
}

static struct xp_stack_value load(const struct xp_stack_state *state, struct xp_stack_value slot)
{
	if (slot.base && is_same(slot, state->bp_slot))
		return (struct xp_stack_value){ .base = CALLER_BP };
	if (slot.base && is_same(slot, state->cfa_slot))
		return (struct xp_stack_value){ .base = CFA };
	return unknown;
}

static void store(struct xp_stack_state *state, struct xp_stack_value slot,
                  struct xp_stack_value value)
{
	if (value.base == CALLER_BP && (slot.base == CFA || slot.base == ALIGNED))
		state->bp_slot = slot;
	else if (value.base == CFA && !value.offset && slot.base == ALIGNED &&
	         !state->cfa_slot.base)
		state->cfa_slot = slot;
}

static void pop(struct xp_stack_state *state, uint8_t reg)
{
	const struct xp_stack_value top = state->regs[XENPROF_REG_SP];

	state->regs[XENPROF_REG_SP] = plus(top, WORD_BYTES);
	set(state, reg, load(state, top));
	// An interrupt may overwrite it now.
	if (is_same(top, state->cfa_slot))
		state->cfa_slot = unknown;
}

static void align(struct xp_stack_state *state, uint8_t reg)
{
	bool is_first = reg == XENPROF_REG_SP;

	for (size_t i = 0; i < XENPROF_NR_REGS; i++)
		is_first &= state->regs[i].base != ALIGNED;
	set(state, reg, (struct xp_stack_value){ .base = is_first ? ALIGNED : UNKNOWN });
}

struct xp_stack_state xp_stack_state_at_entry(void)
{
	return (struct xp_stack_state){
		.regs[XENPROF_REG_SP] = { .base = CFA, .offset = -WORD_BYTES },
		.regs[XENPROF_REG_BP] = { .base = CALLER_BP },
	};
}

bool xp_stack_state_may_change(const struct xp_stack_state *state,
                               const struct xp_instruction *instruction)
{
	const bool reads = get(state, instruction->from).base,
		   writes = get(state, instruction->to).base;

	switch (instruction->effect) {
	case XP_EFFECT_NONE:
		return instruction->flow == XP_FLOW_CALL;
	case XP_EFFECT_ADD:
	case XP_EFFECT_LOAD:
		return reads || writes;
	case XP_EFFECT_STORE:
		return reads && writes;
	default:
		return true;
	}
}

void xp_stack_state_step(struct xp_stack_state *state, const struct xp_instruction *instruction)
{
	const struct xp_stack_value from = get(state, instruction->from);
	struct xp_stack_value *sp = &state->regs[XENPROF_REG_SP];

	for (size_t i = 0; instruction->flow == XP_FLOW_CALL && i < XENPROF_NR_REGS; i++)
		if (!(PRESERVED >> i & 1))
			state->regs[i] = unknown;
	switch (instruction->effect) {
	case XP_EFFECT_ADD:
		set(state, instruction->to, plus(from, instruction->offset));
		break;
	case XP_EFFECT_ALIGN:
		align(state, instruction->to);
		break;
	case XP_EFFECT_LOAD:
		set(state, instruction->to, load(state, plus(from, instruction->offset)));
		break;
	case XP_EFFECT_STORE:
		store(state, plus(get(state, instruction->to), instruction->offset), from);
		break;
	case XP_EFFECT_PUSH:
		*sp = plus(*sp, -WORD_BYTES);
		store(state, *sp, from);
		break;
	case XP_EFFECT_POP:
		pop(state, instruction->to);
		break;
	case XP_EFFECT_LEAVE:
		*sp = state->regs[XENPROF_REG_BP];
		pop(state, XENPROF_REG_BP);
		break;
	default:
		break;
	}
}

bool xp_stack_states_conflict(const struct xp_stack_state *a, const struct xp_stack_state *b)
{
	const struct xp_stack_value first = a->regs[XENPROF_REG_SP];
	const struct xp_stack_value second = b->regs[XENPROF_REG_SP];

	return first.base && second.base && !is_same(first, second);
}

static bool join(struct xp_stack_value *value, struct xp_stack_value other)
{
	if (!value->base || is_same(*value, other))
		return false;
	*value = unknown;
	return true;
}

bool xp_stack_state_join(struct xp_stack_state *state, const struct xp_stack_state *other)
{
	bool has_changed = join(&state->bp_slot, other->bp_slot);

	has_changed |= join(&state->cfa_slot, other->cfa_slot);
	for (size_t i = 0; i < XENPROF_NR_REGS; i++)
		has_changed |= join(&state->regs[i], other->regs[i]);
	return has_changed;
}

/** Only these two registers come with a sample. */
static struct xp_stack_place place_of(const struct xp_stack_state *state,
                                      struct xp_stack_value address)
{
	const uint8_t reg =
		state->regs[XENPROF_REG_SP].base == address.base ? XENPROF_REG_SP : XENPROF_REG_BP;

	if (!address.base || state->regs[reg].base != address.base)
		return (struct xp_stack_place){ .reg = XP_NO_REGISTER };
	return (struct xp_stack_place){ .reg = reg,
		                        .offset = address.offset - state->regs[reg].offset };
}

struct xp_unwind_rule xp_stack_state_rule(const struct xp_stack_state *state)
{
	struct xp_unwind_rule rule = {
		.cfa = place_of(state, (struct xp_stack_value){ .base = CFA }),
		.bp = place_of(state, state->bp_slot),
		.keeps_bp = state->regs[XENPROF_REG_BP].base == CALLER_BP,
	};

	rule.cfa_is_stored = rule.cfa.reg == XP_NO_REGISTER;
	if (rule.cfa_is_stored)
		rule.cfa = place_of(state, state->cfa_slot);
	return rule;
}
