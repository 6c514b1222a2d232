// SPDX-License-Identifier: GPL-3.0-or-later
// Following code with no symbols, through a cache of decoded instructions.
#include "lib/derived_unwind/paths.h"

#include "lib/util/hash.h"

#define PROLOGUE_INSTRUCTIONS 4
#define STACK_ALIGNMENT 16
#define PAGE_BYTES 4096
#define MAX_JUMP_BYTES (64UL << 20)
#define COLD_BYTES 8192 // a longer jump may be to or from a function's cold code

struct xp_row_deriver *xp_row_deriver_new(void)
{
	return xp_alloc(1, sizeof(struct xp_row_deriver));
}

void xp_row_deriver_drop(struct xp_row_deriver **pointer)
{
	struct xp_row_deriver *deriver = XP_TAKE(*pointer);

	if (!deriver)
		return;
	free(deriver->paths.items);
	free(deriver->after_calls.items);
	free(deriver);
}

struct xp_decoded *xp_deriver_decode(struct xp_row_deriver *deriver, uint64_t address)
{
	struct xp_binary *binary = deriver->binary;
	const uint64_t key = xp_hash_mix(binary->id, 0) + address;
	uint16_t *place = &deriver->places[key % XP_COUNT(deriver->places)];
	uint8_t bytes[XP_MAX_INSTRUCTION_BYTES];
	struct xp_section code = { .address = address, .size = sizeof(bytes), .bytes = bytes };

	if (*place && deriver->cache[*place].key == key)
		return &deriver->cache[*place];
	if (!binary->ops->read(binary, address, bytes, code.size)) {
		code.size = PAGE_BYTES - address % PAGE_BYTES;
		if (code.size >= sizeof(bytes) ||
		    !binary->ops->read(binary, address, bytes, code.size))
			return NULL;
	}
	struct xp_instruction instruction;
	const size_t size =
		xp_host_arch->decode_instruction(bytes, code.size, address, &instruction);

	if (!size)
		return NULL;
	*place = *place ?: ++deriver->last_place;
	deriver->cache[*place] =
		(struct xp_decoded){ .key = key, .instruction = instruction, .size = size };
	return &deriver->cache[*place];
}

static void set(struct xp_code_path *path, uint8_t reg, struct xp_path_value value)
{
	if (reg == XENPROF_REG_SP || reg == XENPROF_REG_BP)
		*(reg == XENPROF_REG_SP ? &path->sp : &path->bp) = value;
}

struct xp_path_value xp_path_load(const struct xp_code_path *path, struct xp_path_value place)
{
	if (place.is_loaded || place.reg == XP_NO_REGISTER)
		return XP_UNKNOWN_VALUE;
	if (xp_value_is_at(path->slot, place.reg) && path->slot.offset == place.offset)
		return path->in_slot;
	place.is_loaded = true;
	return place;
}

/** Only the first saving of a value can be of the caller's frame pointer. */
static void store(struct xp_code_path *path, struct xp_path_value place, uint8_t reg)
{
	if (reg != XENPROF_REG_BP || !xp_value_is_at(place, XENPROF_REG_SP) ||
	    path->slot.reg != XP_NO_REGISTER)
		return;
	path->slot = place;
	path->in_slot = path->bp;
}

static void pop(struct xp_code_path *path, uint8_t reg)
{
	const struct xp_path_value top = path->sp;

	path->sp = xp_value_plus(top, XP_STACK_WORD_BYTES);
	set(path, reg, xp_path_load(path, top));
	if (xp_value_is_at(top, path->slot.reg) && top.offset == path->slot.offset)
		path->slot = XP_UNKNOWN_VALUE;
}

static void apply(struct xp_code_path *path, const struct xp_instruction *instruction)
{
	const struct xp_path_value from =
		xp_value_plus(xp_path_get(path, instruction->from), instruction->offset);

	switch (instruction->effect) {
	case XP_EFFECT_ADD:
		set(path, instruction->to, from);
		break;
	case XP_EFFECT_ALIGN:
		set(path, instruction->to, XP_UNKNOWN_VALUE);
		break;
	case XP_EFFECT_LOAD:
		set(path, instruction->to, xp_path_load(path, from));
		break;
	case XP_EFFECT_STORE:
		store(path, xp_value_plus(xp_path_get(path, instruction->to), instruction->offset),
		      instruction->from);
		break;
	case XP_EFFECT_PUSH:
		path->sp = xp_value_plus(path->sp, -XP_STACK_WORD_BYTES);
		store(path, path->sp, instruction->from);
		break;
	case XP_EFFECT_POP:
		pop(path, instruction->to);
		break;
	case XP_EFFECT_LEAVE:
		path->sp = path->bp;
		pop(path, XENPROF_REG_BP);
		break;
	default:
		break;
	}
}

bool xp_path_note_call(struct xp_code_path *path)
{
	const uint8_t alignment = (uint32_t)path->sp.offset % STACK_ALIGNMENT;

	if (!xp_value_is_at(path->sp, XENPROF_REG_SP))
		return true;
	if (path->has_called && path->alignment != alignment)
		return false;
	path->has_called = true;
	path->alignment = alignment;
	return true;
}

/**
 * Calls that never return are gathered in the cold code of many functions, whose frames are all
 * aligned. So a path to a return takes a long jump only as a tail call, or if it passes no call.
 */
static bool may_change_frames(const struct xp_code_path *path, const struct xp_instruction *jump)
{
	if (jump->target - path->address + COLD_BYTES <= 2UL * COLD_BYTES)
		return false;
	if (!path->has_called)
		return jump->flow == XP_FLOW_BRANCH;
	return !xp_value_is_at(path->sp, XENPROF_REG_SP) ||
	       (uint32_t)path->sp.offset % STACK_ALIGNMENT == path->alignment;
}

static bool follows_switch(struct xp_binary *binary, uint64_t address)
{
	uint8_t code[XP_SWITCH_BYTES];

	return binary->ops->read(binary, address - sizeof(code), code, sizeof(code)) &&
	       xp_host_arch->ends_in_switch(code);
}

static bool is_preserved(uint8_t reg)
{
	return reg < XENPROF_NR_REGS &&
	       (XENPROF_CALLEE_SAVED_MASK | 1U << XENPROF_REG_BP) >> reg & 1;
}

static bool is_of_epilogue(const struct xp_instruction *instruction)
{
	return instruction->effect == XP_EFFECT_LEAVE ||
	       (instruction->effect == XP_EFFECT_POP && is_preserved(instruction->to));
}

/**
 * A jump through a pointer or a PLT ends a function as a return does, once the frame is gone. A
 * switch or an interpreter jumps with the stack as its calls have it.
 */
static bool is_tail_call(const struct xp_code_path *path, const struct xp_instruction *jump)
{
	if (jump->flow != XP_FLOW_STOP || !jump->is_indirect || path->sp.offset <= 0)
		return false;
	if (xp_value_is_at(path->sp, XENPROF_REG_BP))
		return path->bp.is_loaded;
	return path->has_called && (uint32_t)path->sp.offset % STACK_ALIGNMENT != path->alignment;
}

/**
 * Returns false if @path has gone on past a call that never returns, as its pushed arguments are
 * still there at a branch or a label.
 */
static bool note_arguments(struct xp_code_path *path, const struct xp_instruction *instruction)
{
	if (instruction->flow == XP_FLOW_CALL) {
		path->owes_pop |= path->has_pushed;
		path->has_pushed = false;
	} else if (instruction->effect == XP_EFFECT_PUSH) {
		path->has_pushed |= path->has_called;
	} else if (instruction->effect == XP_EFFECT_POP || instruction->effect == XP_EFFECT_LEAVE ||
	           (instruction->effect == XP_EFFECT_ADD && instruction->to == XENPROF_REG_SP &&
	            (instruction->offset >= 0 || instruction->from != XENPROF_REG_SP))) {
		path->has_pushed = path->owes_pop = false;
	}
	return !path->owes_pop ||
	       (instruction->flow != XP_FLOW_BRANCH && instruction->flow != XP_FLOW_PADDING);
}

/** As xp_path_search(), but it leaves branches in deriver->paths. */
static bool follow(struct xp_row_deriver *deriver, struct xp_code_path *path, uint64_t goal)
{
	for (; deriver->steps < XP_MAX_PATH_STEPS; deriver->steps++) {
		struct xp_decoded *at = xp_deriver_decode(deriver, path->address);

		deriver->is_open |= !at || at->instruction.is_indirect;
		if (!at || at->search == deriver->search)
			break;
		const struct xp_instruction *instruction = &at->instruction;
		const enum xp_flow flow = instruction->flow;

		at->search = deriver->search;
		if (instruction->is_return || (!goal && is_tail_call(path, instruction)))
			return !goal;
		if (goal == XP_GOAL_DISPATCH &&
		    (flow == XP_FLOW_STOP || is_of_epilogue(instruction)))
			return instruction->is_indirect;
		if (!goal && !note_arguments(path, instruction))
			break;
		path->address += at->size;
		if ((flow == XP_FLOW_BRANCH || flow == XP_FLOW_JUMP) &&
		    (goal || !may_change_frames(path, instruction))) {
			struct xp_code_path branch = *path;

			branch.address = instruction->target;
			XP_PUSH(&deriver->paths, branch);
		}
		// The table may not be resident, but a case comes straight after the jump.
		if (flow == XP_FLOW_STOP && follows_switch(deriver->binary, path->address))
			XP_PUSH(&deriver->paths, *path);
		if (flow == XP_FLOW_CALL && !xp_path_note_call(path))
			break;
		if (goal && path->address == goal)
			return true;
		if (flow == XP_FLOW_CALL)
			XP_PUSH(&deriver->after_calls, *path);
		if (flow != XP_FLOW_NEXT && flow != XP_FLOW_PADDING && flow != XP_FLOW_BRANCH)
			break;
		apply(path, instruction);
	}
	return false;
}

bool xp_path_search(struct xp_row_deriver *deriver, struct xp_code_path *path, uint64_t goal,
                    bool passes_calls)
{
	deriver->search++;
	deriver->is_open = false;
	deriver->paths.count = deriver->after_calls.count = 0;
	for (size_t next = 0, next_call = 0; !follow(deriver, path, goal);) {
		if (goal == XP_GOAL_ELSEWHERE && deriver->is_open)
			return false;
		if (next < deriver->paths.count)
			*path = deriver->paths.items[next++];
		else if (passes_calls && next_call < deriver->after_calls.count)
			*path = deriver->after_calls.items[next_call++];
		else
			return false;
	}
	return true;
}

/** Bytes that only look like a jump or a call seldom go anywhere near. */
static bool goes_near(const struct xp_instruction *instruction, uint64_t end)
{
	return instruction->target &&
	       instruction->target - end + MAX_JUMP_BYTES < 2 * MAX_JUMP_BYTES;
}

static bool is_call(const struct xp_instruction *instruction, uint64_t end)
{
	return instruction->flow == XP_FLOW_CALL &&
	       (!instruction->target || goes_near(instruction, end));
}

static bool may_end_function(const struct xp_instruction *instruction, uint64_t end)
{
	return instruction->is_return || instruction->flow == XP_FLOW_PADDING ||
	       (instruction->flow != XP_FLOW_BRANCH && goes_near(instruction, end));
}

/** An instruction that may end at @address and @is_wanted, or NULL. */
static struct xp_decoded *find_before(struct xp_row_deriver *deriver, uint64_t address,
                                      bool (*is_wanted)(const struct xp_instruction *, uint64_t))
{
	// A direct call is the commonest.
	for (uint8_t i = 0; i < XP_MAX_INSTRUCTION_BYTES; i++) {
		const uint8_t size =
			(xp_host_arch->call_bytes - 1 + i) % XP_MAX_INSTRUCTION_BYTES + 1;
		struct xp_decoded *at = xp_deriver_decode(deriver, address - size);

		if (at && at->size == size && is_wanted(&at->instruction, address))
			return at;
	}
	return NULL;
}

struct xp_decoded *xp_call_before(struct xp_row_deriver *deriver, uint64_t address)
{
	return find_before(deriver, address, is_call);
}

static bool has_prologue(struct xp_row_deriver *deriver, uint64_t address)
{
	struct xp_code_path path = xp_path_from(address);

	for (int i = 0; i < PROLOGUE_INSTRUCTIONS && !path.sp.offset; i++) {
		const struct xp_decoded *at = xp_deriver_decode(deriver, path.address);

		if (!at || at->instruction.flow != XP_FLOW_NEXT ||
		    (at->instruction.effect == XP_EFFECT_PUSH &&
		     !is_preserved(at->instruction.from)))
			return false;
		apply(&path, &at->instruction);
		path.address += at->size;
	}
	return xp_value_is_at(path.sp, XENPROF_REG_SP) && path.sp.offset < 0;
}

bool xp_may_start_function(struct xp_row_deriver *deriver, uint64_t address)
{
	return has_prologue(deriver, address) && find_before(deriver, address, may_end_function);
}
