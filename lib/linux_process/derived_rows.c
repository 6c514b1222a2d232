// SPDX-License-Identifier: GPL-3.0-or-later
// No symbol says where a function is. A call's rule comes from following the code from it to a
// return, or failing that to it from a prologue. Any other instruction's comes from the next return
// or calls. A call that never returns leads into other code, so paths with fewer calls come first,
// and each call must have the stack aligned as the ABI says. An interpreter's code leads to
// neither, but to a jump by a table, where the frame is that of its function's first such jump.
#include "lib/linux_process/derived_rows.h"

#include "lib/arch/registry.h"
#include "lib/util/hash.h"

#define CACHE_BITS 14
#define MAX_STEPS 16384 // for one row
#define MAX_INSTRUCTION_BYTES 15
#define MAX_FRAME_BYTES (1 << 20)
#define MAX_FUNCTION_BYTES 8192 // searched for a prologue
#define FUNCTION_ALIGNMENT 16
#define PROLOGUE_INSTRUCTIONS 4
#define STACK_ALIGNMENT 16
#define WORD_BYTES 8
#define PAGE_BYTES 4096
#define MAX_JUMP_BYTES (64UL << 20)
#define MAX_NEXT_CALLS 4
#define ELSEWHERE UINT64_MAX      // a goal in another binary, which only an indirect jump can reach
#define DISPATCH (UINT64_MAX - 1) // a goal that is any indirect jump before an epilogue
#define COLD_BYTES 8192           // a longer jump may be to or from a function's cold code

/** As in a row. */
struct rule {
	int32_t cfa_offset; // 0 if there is no rule
	int16_t bp_at;
	uint8_t cfa_reg;
};

struct decoded {
	uint64_t key;
	struct xp_instruction instruction;
	uint32_t search; // the last one that passed it
	uint8_t size;
	struct rule rule; // of a call
};

/** A register's value where the search began, plus @offset; or the word that was stored there. */
struct value {
	int32_t offset;
	uint8_t reg; // or XP_NO_REGISTER
	bool is_loaded;
};

struct path {
	uint64_t address;
	struct value sp, bp;
	struct value slot, in_slot; // where the frame pointer was last saved, and what it was
	bool has_called;
	uint8_t alignment; // of the stack pointer at those calls
};

typedef XP_ARRAY(struct path) path_array;

struct xp_row_deriver {
	struct xp_binary *binary;
	uint32_t search, steps;
	bool is_open; // the last search met a jump or a hole that it could not follow
	path_array paths, after_calls;
	uint64_t interpreter; // the key of the last function whose rule at a dispatch was sought
	struct rule at_dispatch;
	// The cache fills from its start, so that a little code touches few pages of ours.
	uint16_t places[1 << CACHE_BITS]; // by key: the place in the cache, or 0
	uint16_t last_place;
	struct decoded cache[1 + (1 << CACHE_BITS)];
};

static const struct value unknown = { .reg = XP_NO_REGISTER };
static const struct rule no_rule;
static const struct rule at_return = { .cfa_offset = WORD_BYTES, .cfa_reg = XENPROF_REG_SP };

struct xp_row_deriver *xp_row_deriver_new(void)
{
	struct xp_row_deriver *deriver = xp_alloc(1, sizeof(*deriver));

	return deriver;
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

/** NULL if its bytes are not there. The result is valid until the next call. */
static struct decoded *decode(struct xp_row_deriver *deriver, uint64_t address)
{
	struct xp_binary *binary = deriver->binary;
	const uint64_t key = xp_hash_mix(binary->id, 0) + address;
	uint16_t *place = &deriver->places[key % XP_COUNT(deriver->places)];
	uint8_t bytes[MAX_INSTRUCTION_BYTES];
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
		(struct decoded){ .key = key, .instruction = instruction, .size = size };
	return &deriver->cache[*place];
}

static bool is_at(struct value value, uint8_t reg)
{
	return value.reg == reg && !value.is_loaded;
}

static struct value plus(struct value value, int32_t offset)
{
	if (offset && (value.is_loaded || llabs((int64_t)value.offset + offset) > MAX_FRAME_BYTES))
		return unknown;
	value.offset += offset;
	return value;
}

static struct value get(const struct path *path, uint8_t reg)
{
	return reg == XENPROF_REG_SP ? path->sp : reg == XENPROF_REG_BP ? path->bp : unknown;
}

static void set(struct path *path, uint8_t reg, struct value value)
{
	if (reg == XENPROF_REG_SP || reg == XENPROF_REG_BP)
		*(reg == XENPROF_REG_SP ? &path->sp : &path->bp) = value;
}

static struct value load(const struct path *path, struct value place)
{
	if (place.is_loaded || place.reg == XP_NO_REGISTER)
		return unknown;
	if (is_at(path->slot, place.reg) && path->slot.offset == place.offset)
		return path->in_slot;
	place.is_loaded = true;
	return place;
}

/** Only the first saving of a value can be of the caller's frame pointer. */
static void store(struct path *path, struct value place, uint8_t reg)
{
	if (reg != XENPROF_REG_BP || !is_at(place, XENPROF_REG_SP) ||
	    path->slot.reg != XP_NO_REGISTER)
		return;
	path->slot = place;
	path->in_slot = path->bp;
}

static void pop(struct path *path, uint8_t reg)
{
	const struct value top = path->sp;

	path->sp = plus(top, WORD_BYTES);
	set(path, reg, load(path, top));
	if (is_at(top, path->slot.reg) && top.offset == path->slot.offset)
		path->slot = unknown;
}

static void apply(struct path *path, const struct xp_instruction *instruction)
{
	const struct value from = plus(get(path, instruction->from), instruction->offset);

	switch (instruction->effect) {
	case XP_EFFECT_ADD:
		set(path, instruction->to, from);
		break;
	case XP_EFFECT_ALIGN:
		set(path, instruction->to, unknown);
		break;
	case XP_EFFECT_LOAD:
		set(path, instruction->to, load(path, from));
		break;
	case XP_EFFECT_STORE:
		store(path, plus(get(path, instruction->to), instruction->offset),
		      instruction->from);
		break;
	case XP_EFFECT_PUSH:
		path->sp = plus(path->sp, -WORD_BYTES);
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

/** Returns false if @path cannot be the program's, as its calls are not all aligned alike. */
static bool note_call(struct path *path)
{
	const uint8_t alignment = (uint32_t)path->sp.offset % STACK_ALIGNMENT;

	if (!is_at(path->sp, XENPROF_REG_SP))
		return true;
	if (path->has_called && path->alignment != alignment)
		return false;
	path->has_called = true;
	path->alignment = alignment;
	return true;
}

/** @cfa and @saved_bp are offsets from register @reg; @saved_bp is NULL if that is unchanged. */
static struct rule make_rule(uint8_t reg, int32_t cfa, const int32_t *saved_bp)
{
	const int32_t bp_at = saved_bp ? *saved_bp - cfa : 0;

	if (cfa < WORD_BYTES || (saved_bp && (bp_at >= -WORD_BYTES || bp_at < INT16_MIN)) ||
	    (reg == XENPROF_REG_BP && (cfa != 2 * WORD_BYTES || bp_at != -cfa)))
		return no_rule;
	return (struct rule){ .cfa_offset = cfa, .bp_at = bp_at, .cfa_reg = reg };
}

static bool keeps_bp(struct value value)
{
	return is_at(value, XENPROF_REG_BP) && !value.offset;
}

/** The rule at the start of @path, from the rule @last at its end. */
static struct rule rule_at_start(struct path path, struct rule last)
{
	const struct value cfa = plus(get(&path, last.cfa_reg), last.cfa_offset);
	const struct value bp = last.bp_at ? load(&path, plus(cfa, last.bp_at)) : path.bp;

	// The caller's own call was aligned too.
	path.sp = cfa;
	if (!last.cfa_offset || cfa.is_loaded || cfa.reg == XP_NO_REGISTER || !note_call(&path))
		return no_rule;
	if (keeps_bp(bp))
		return make_rule(cfa.reg, cfa.offset, NULL);
	return bp.is_loaded && bp.reg == cfa.reg ? make_rule(cfa.reg, cfa.offset, &bp.offset)
	                                         : no_rule;
}

/** The rule at the end of @path, which begins at a function's start. */
static struct rule rule_at_end(const struct path *path)
{
	const uint8_t reg = is_at(path->sp, XENPROF_REG_SP) ? XENPROF_REG_SP : XENPROF_REG_BP;
	const struct value base = get(path, reg);
	const bool is_saved = path->slot.reg != XP_NO_REGISTER && keeps_bp(path->in_slot);
	const int32_t saved_bp = path->slot.offset - base.offset;

	if (!is_at(base, XENPROF_REG_SP) || !(is_saved || keeps_bp(path->bp)))
		return no_rule;
	return make_rule(reg, WORD_BYTES - base.offset, is_saved ? &saved_bp : NULL);
}

static struct path path_from(uint64_t address)
{
	return (struct path){ .address = address,
		              .sp.reg = XENPROF_REG_SP,
		              .bp.reg = XENPROF_REG_BP,
		              .slot = unknown };
}

/** The stack was aligned at the call of that function. */
static struct path path_from_function(uint64_t address)
{
	struct path path = path_from(address);

	path.has_called = true;
	path.alignment = WORD_BYTES;
	return path;
}

/**
 * Calls that never return are gathered in the cold code of many functions, whose frames are all
 * aligned. So a path to a return takes a long jump only as a tail call, or if it passes no call.
 */
static bool may_change_frames(const struct path *path, const struct xp_instruction *jump)
{
	if (jump->target - path->address + COLD_BYTES <= 2UL * COLD_BYTES)
		return false;
	if (!path->has_called)
		return jump->flow == XP_FLOW_BRANCH;
	return !is_at(path->sp, XENPROF_REG_SP) ||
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

/** Returns true with @path at a return, or with a @goal at the instruction that ends there. */
static bool follow(struct xp_row_deriver *deriver, struct path *path, uint64_t goal)
{
	for (; deriver->steps < MAX_STEPS; deriver->steps++) {
		struct decoded *at = decode(deriver, path->address);

		deriver->is_open |= !at || at->instruction.is_indirect;
		if (!at || at->search == deriver->search)
			break;
		const struct xp_instruction *instruction = &at->instruction;
		const enum xp_flow flow = instruction->flow;

		at->search = deriver->search;
		if (instruction->is_return)
			return !goal;
		if (goal == DISPATCH && (flow == XP_FLOW_STOP || is_of_epilogue(instruction)))
			return instruction->is_indirect;
		path->address += at->size;
		if ((flow == XP_FLOW_BRANCH || flow == XP_FLOW_JUMP) &&
		    (goal || !may_change_frames(path, instruction))) {
			struct path branch = *path;

			branch.address = instruction->target;
			XP_PUSH(&deriver->paths, branch);
		}
		// The table may not be resident, but a case comes straight after the jump.
		if (flow == XP_FLOW_STOP && follows_switch(deriver->binary, path->address))
			XP_PUSH(&deriver->paths, *path);
		if (flow == XP_FLOW_CALL && !note_call(path))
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

/** As follow(), through all branches. Unless it @passes_calls, those are left in after_calls. */
static bool search(struct xp_row_deriver *deriver, struct path *path, uint64_t goal,
                   bool passes_calls)
{
	deriver->search++;
	deriver->is_open = false;
	deriver->paths.count = deriver->after_calls.count = 0;
	for (size_t next = 0, next_call = 0; !follow(deriver, path, goal);) {
		if (goal == ELSEWHERE && deriver->is_open)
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

static bool has_prologue(struct xp_row_deriver *deriver, uint64_t address)
{
	struct path path = path_from(address);

	for (int i = 0; i < PROLOGUE_INSTRUCTIONS && !path.sp.offset; i++) {
		const struct decoded *at = decode(deriver, path.address);

		if (!at || at->instruction.flow != XP_FLOW_NEXT ||
		    (at->instruction.effect == XP_EFFECT_PUSH &&
		     !is_preserved(at->instruction.from)))
			return false;
		apply(&path, &at->instruction);
		path.address += at->size;
	}
	return is_at(path.sp, XENPROF_REG_SP) && path.sp.offset < 0;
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
static struct decoded *find_before(struct xp_row_deriver *deriver, uint64_t address,
                                   bool (*is_wanted)(const struct xp_instruction *, uint64_t))
{
	// A direct call is the commonest.
	for (uint8_t i = 0; i < MAX_INSTRUCTION_BYTES; i++) {
		const uint8_t size = (xp_host_arch->call_bytes - 1 + i) % MAX_INSTRUCTION_BYTES + 1;
		struct decoded *at = decode(deriver, address - size);

		if (at && at->size == size && is_wanted(&at->instruction, address))
			return at;
	}
	return NULL;
}

/** A block within a function is not taken for its start, as its calls then seem misaligned. */
static struct rule rule_from_prologue(struct xp_row_deriver *deriver, uint64_t goal)
{
	const uint64_t last = (goal - 1) / FUNCTION_ALIGNMENT * FUNCTION_ALIGNMENT;

	for (uint64_t back = 0; back < MAX_FUNCTION_BYTES && back <= last;
	     back += FUNCTION_ALIGNMENT) {
		struct path path = path_from_function(last - back);

		if (!has_prologue(deriver, path.address) ||
		    !find_before(deriver, path.address, may_end_function))
			continue;
		if (search(deriver, &path, goal, true))
			return rule_at_end(&path);
		// That was a function's start, and no earlier one leads here.
		if (deriver->after_calls.count)
			break;
	}
	return no_rule;
}

static struct rule rule_of_call(struct xp_row_deriver *deriver, uint64_t return_address)
{
	struct decoded *call = find_before(deriver, return_address, is_call);
	struct path path = path_from(return_address);

	if (!call || call->rule.cfa_offset)
		return call ? call->rule : no_rule;
	path.has_called = true;
	struct rule rule =
		search(deriver, &path, 0, true) ? rule_at_start(path, at_return) : no_rule;

	if (!rule.cfa_offset)
		rule = rule_from_prologue(deriver, return_address);
	// The searches may have taken its place in the cache.
	call = find_before(deriver, return_address, is_call);
	if (call)
		call->rule = rule;
	return rule;
}

static struct rule rule_of_instruction(struct xp_row_deriver *deriver, uint64_t address,
                                       bool *is_guess)
{
	struct path path = path_from(address), calls[MAX_NEXT_CALLS];
	struct rule found = no_rule;

	*is_guess = !search(deriver, &path, 0, false);
	if (!*is_guess)
		return rule_at_start(path, at_return);
	const size_t count = XP_MIN(deriver->after_calls.count, XP_COUNT(calls));

	for (size_t i = 0; i < count; i++)
		calls[i] = deriver->after_calls.items[i];
	for (size_t i = 0; i < count; i++) {
		const struct rule rule =
			rule_at_start(calls[i], rule_of_call(deriver, calls[i].address));

		if (found.cfa_offset && rule.cfa_offset && found.cfa_offset != rule.cfa_offset)
			return no_rule;
		found = found.cfa_offset ? found : rule;
	}
	return found;
}

static struct rule rule_at_dispatch(struct xp_row_deriver *deriver, uint64_t jump)
{
	struct xp_binary *binary = deriver->binary;
	struct xp_symbol function;

	if (!binary->ops->lookup(binary, jump, &function))
		return no_rule;
	const uint64_t key = xp_hash_mix(binary->id, function.address);
	struct path path = path_from_function(function.address);

	if (deriver->interpreter == key)
		return deriver->at_dispatch;
	deriver->steps = 0;
	const struct rule rule =
		search(deriver, &path, DISPATCH, true) ? rule_at_end(&path) : no_rule;

	// With no frame, that was a tail call or an early switch.
	if (rule.cfa_offset <= WORD_BYTES)
		return no_rule;
	deriver->interpreter = key;
	return deriver->at_dispatch = rule;
}

static struct rule rule_in_interpreter(struct xp_row_deriver *deriver, uint64_t address,
                                       bool is_after_call)
{
	struct path path = path_from(address);

	if (is_after_call && !find_before(deriver, address, is_call))
		return no_rule;
	path.has_called = is_after_call;
	deriver->steps = 0;
	return search(deriver, &path, DISPATCH, true)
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
	struct rule rule = is_caller ? rule_of_call(deriver, address + 1)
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
			                    .saved_at = { -WORD_BYTES, rule.bp_at } };
	row->is_quick = rule.cfa_offset && xp_cfi_row_may_be_quick(row);
}

/** Whether @row holds at the end of @path, which begins at a function's start, as far as it shows.
 */
static bool fits_path(const struct xp_cfi_row *row, const struct path *path)
{
	const struct value cfa = plus(get(path, row->cfa_reg), row->cfa_offset);

	if (!is_at(path->sp, XENPROF_REG_SP))
		return !is_at(cfa, XENPROF_REG_SP) || cfa.offset == WORD_BYTES;
	return is_at(cfa, XENPROF_REG_SP) && cfa.offset == WORD_BYTES &&
	       keeps_bp(row->saved_at[1] ? load(path, plus(cfa, row->saved_at[1])) : path->bp);
}

bool xp_may_be_caller(struct xp_row_deriver *deriver, const struct xp_cfi_row *row,
                      const struct xp_code_place *callee, const struct xp_code_place *caller)
{
	deriver->binary = caller->binary;
	const struct decoded *call = find_before(deriver, caller->address + 1, is_call);

	if (!call || !call->instruction.target)
		return call;
	struct path path = path_from_function(call->instruction.target);
	uint64_t goal = ELSEWHERE;

	if (callee->binary == caller->binary) {
		const struct decoded *at =
			callee->is_call ? NULL : decode(deriver, callee->address);

		goal = callee->address + (at ? at->size : 1);
	}
	deriver->steps = 0;
	if (search(deriver, &path, goal, true))
		return fits_path(row, &path);
	return deriver->is_open || deriver->steps == MAX_STEPS;
}
