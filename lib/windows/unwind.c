// SPDX-License-Identifier: GPL-3.0-or-later
// Undoing a prologue by its unwind codes, or finishing an epilogue, to find a function's caller.
#include "lib/windows/unwind.h"

#include "lib/windows/x64_code.h"

#define PAST_PROLOGUE UINT32_MAX
#define MAX_FRAME_BYTES (1 << 30)
#define MAX_SELECTOR 0xff

enum operation {
	PUSH_NONVOL,
	ALLOC_LARGE,
	ALLOC_SMALL,
	SET_FPREG,
	SAVE_NONVOL,
	SAVE_NONVOL_FAR,
	EPILOG, // in version 1 it was a save of half an XMM register, in two slots
	SPARE,  // and this was the same in three
	SAVE_XMM128,
	SAVE_XMM128_FAR,
	PUSH_MACHFRAME,
};

struct code {
	enum operation operation;
	uint8_t offset; // of the end of its instruction in the prologue
	uint8_t info, slots;
	uint64_t operand; // in bytes
};

/** A rule in the making. Its offsets are from the stack pointer that the codes describe. */
struct undoing {
	struct xp_pe_rule rule;
	uint64_t depth;      // how much of the stack has been undone
	uint16_t moved;      // the registers whose offsets are from the frame's base instead
	uint64_t frame_base; // the depth where the frame register was set
	uint8_t frame_offset;
	// In an epilogue of version 2: whether its pops have begun, and how many bytes have run.
	bool in_epilogue, is_popping;
	int64_t bytes_run;
};

struct machine_frame {
	uint64_t ip, cs, flags, sp;
};

// From the numbers in instructions and unwind codes.
static const uint8_t capture_register[XP_PE_NR_REGS] = { 0, 2, 1,  3,  7,  6,  4,  5,
	                                                 8, 9, 10, 11, 12, 13, 14, 15 };

static bool decode(const struct xp_pe_unwind_info *info, unsigned int index, struct code *out)
{
	static const uint8_t slots[16] = {
		[PUSH_NONVOL] = 1, [ALLOC_LARGE] = 2,     [ALLOC_SMALL] = 1,    [SET_FPREG] = 1,
		[SAVE_NONVOL] = 2, [SAVE_NONVOL_FAR] = 3, [EPILOG] = 2,         [SPARE] = 3,
		[SAVE_XMM128] = 2, [SAVE_XMM128_FAR] = 3, [PUSH_MACHFRAME] = 1,
	};
	const uint16_t *slot = &info->codes[index];

	*out = (struct code){ .offset = *slot, .operation = *slot >> 8 & 15, .info = *slot >> 12 };
	out->slots = slots[out->operation];
	if (out->operation == ALLOC_LARGE && out->info)
		out->slots = 3;
	if (out->operation == EPILOG && info->version == 2)
		out->slots = 1;
	if (!out->slots || index + out->slots > info->nr_codes)
		return false;
	if (out->slots == 3)
		out->operand = slot[1] | (uint32_t)slot[2] << 16;
	else
		out->operand = 8 * (out->slots == 2 ? slot[1] : out->info + 1);
	return true;
}

static void save(struct undoing *undoing, unsigned int number, uint64_t offset, bool was_moved)
{
	const unsigned int reg = capture_register[number];

	undoing->rule.saved |= 1U << reg;
	undoing->rule.offsets[reg] = XP_MIN(offset, MAX_FRAME_BYTES);
	undoing->moved = (undoing->moved & ~(1U << reg)) | was_moved << reg;
}

static void pop(struct undoing *undoing, unsigned int number)
{
	save(undoing, number, undoing->depth, false);
	undoing->depth += 8;
}

/** Such an epilogue pops what was pushed, in order. The rest of the frame has gone before it. */
static bool is_undone_by_epilogue(struct undoing *undoing, const struct code *code)
{
	const bool has_run = undoing->bytes_run > 0;

	if (code->operation == PUSH_MACHFRAME)
		return false;
	undoing->is_popping |= code->operation == PUSH_NONVOL;
	if (!undoing->is_popping)
		return true;
	undoing->bytes_run -= code->operation == PUSH_NONVOL && code->info >= 8 ? 2 : 1;
	return has_run;
}

static bool undo_code(struct undoing *undoing, const struct xp_pe_unwind_info *info,
                      const struct code *code)
{
	switch (code->operation) {
	case PUSH_NONVOL:
		pop(undoing, code->info);
		break;
	case ALLOC_LARGE:
	case ALLOC_SMALL:
		undoing->depth += code->operand;
		break;
	case SET_FPREG:
		undoing->rule.base = capture_register[info->frame_register];
		undoing->frame_base = undoing->depth;
		undoing->frame_offset = info->frame_offset;
		return info->frame_register;
	case SAVE_NONVOL:
	case SAVE_NONVOL_FAR:
		save(undoing, code->info, code->operand, true);
		break;
	case PUSH_MACHFRAME:
		undoing->rule.is_machine_frame = true;
		undoing->depth += code->info ? 8 : 0; // the error code
		break;
	default:
		break;
	}
	return true;
}

/** Undo what has run at @offset in a function with @first, and then what its parents did. */
static bool undo_prologues(struct xp_pe *pe, const struct xp_pe_unwind_info *first, uint32_t offset,
                           struct undoing *undoing)
{
	const struct xp_pe_unwind_info *info = first;
	struct xp_pe_unwind_info of_parent;
	struct code code;

	for (int link = 0; link <= XP_PE_MAX_CHAIN; link++) {
		for (unsigned int i = 0; i < info->nr_codes; i += code.slots) {
			if (!decode(info, i, &code))
				return false;
			// A machine frame is the last word on where the caller is.
			if (code.offset > offset || undoing->rule.is_machine_frame ||
			    (undoing->in_epilogue && is_undone_by_epilogue(undoing, &code)))
				continue;
			if (!undo_code(undoing, info, &code))
				return false;
		}
		if (!info->is_chained)
			return undoing->depth < MAX_FRAME_BYTES;
		const struct xp_pe_function parent = info->parent;

		if (!xp_pe_read_unwind_info(pe, &parent, &of_parent))
			return false;
		info = &of_parent;
		offset = PAST_PROLOGUE;
	}
	return false;
}

static struct xp_pe_rule rule_of(const struct undoing *undoing)
{
	const int32_t from_base = undoing->frame_base + undoing->frame_offset;
	struct xp_pe_rule rule = undoing->rule;

	rule.return_offset = (int32_t)undoing->depth - from_base;
	for (unsigned int reg = 0; reg < XP_PE_NR_REGS; reg++)
		if (rule.saved >> reg & 1)
			rule.offsets[reg] -=
				undoing->moved >> reg & 1 ? undoing->frame_offset : from_base;
	return rule;
}

/** Version 2 lists its epilogues, each by its distance from the end, and all of one size. */
static void find_listed_epilogue(const struct xp_pe_unwind_info *info, uint32_t before_end,
                                 struct undoing *undoing)
{
	struct code code;
	uint32_t size = 0;

	for (unsigned int i = 0;
	     i < info->nr_codes && decode(info, i, &code) && code.operation == EPILOG; i++) {
		uint32_t distance = code.offset | code.info << 8;

		if (!i) {
			size = code.offset;
			distance = code.info & 1 ? size : 0;
		}
		if (distance >= before_end && distance - before_end < size) {
			undoing->in_epilogue = true;
			undoing->bytes_run = distance - before_end;
			return;
		}
	}
}

static const struct undoing nothing_undone = { .rule.base = XENPROF_REG_SP };

/**
 * Whether a jump to @target is a tail call: if so, the code there has no frame. GCC does not chain
 * a function's cold part, so that a jump to another entry need not be one. False if unknown.
 */
static bool check_jump(struct xp_pe *pe, uint64_t target, bool *is_tail_call)
{
	struct undoing there = nothing_undone;
	struct xp_pe_unwind_info info;
	struct xp_pe_function function;
	const enum xp_pe_lookup lookup = target < pe->header.size
	                                         ? xp_pe_find_function(pe, target, &function)
	                                         : XP_PE_NO_ENTRY;

	if (lookup == XP_PE_UNKNOWN ||
	    (lookup == XP_PE_FOUND &&
	     (!xp_pe_read_unwind_info(pe, &function, &info) ||
	      !undo_prologues(pe, &info, target - function.begin, &there))))
		return false;
	*is_tail_call = !there.depth && !there.rule.is_machine_frame;
	return true;
}

/** In version 1 only the code shows an epilogue. False if that cannot be told. */
static bool find_coded_epilogue(struct xp_pe *pe, uint32_t rva, struct undoing *undoing,
                                bool *is_epilogue)
{
	uint8_t code[XP_X64_EPILOGUE_BYTES];
	const size_t size = XP_MIN(sizeof(code), pe->header.size - rva);
	const size_t in_page = XP_MIN(size, XP_PAGE_BYTES - rva % XP_PAGE_BYTES);
	struct xp_x64_epilogue epilogue;

	if (!xp_pe_read(pe, rva, code, in_page))
		return false;
	// The next page may never have run, so it is read only if the code may go on there.
	enum xp_x64_match match = xp_x64_decode_epilogue(code, in_page, &epilogue);

	if (match == XP_X64_NEEDS_MORE) {
		if (!xp_pe_read(pe, rva, code, size))
			return false;
		match = xp_x64_decode_epilogue(code, size, &epilogue);
	}
	*is_epilogue = match == XP_X64_MATCHES;
	if (*is_epilogue && epilogue.is_direct_jump &&
	    !check_jump(pe, rva + epilogue.target, is_epilogue))
		return false;
	if (!*is_epilogue)
		return true;
	undoing->depth = epilogue.freed_bytes;
	undoing->rule.is_machine_frame = epilogue.is_interrupt_return;
	for (unsigned int i = 0; i < epilogue.nr_pops; i++)
		pop(undoing, epilogue.pops[i]);
	return undoing->depth < MAX_FRAME_BYTES;
}

bool xp_pe_find_rule(struct xp_pe *pe, uint32_t rva, bool interrupted, struct xp_pe_rule *out)
{
	struct undoing undoing = nothing_undone;
	struct xp_pe_unwind_info info;
	struct xp_pe_function function;
	const enum xp_pe_lookup lookup = xp_pe_find_function(pe, rva, &function);
	bool is_epilogue = false;

	if (lookup != XP_PE_FOUND) {
		*out = (struct xp_pe_rule){ .base = XENPROF_REG_SP, .is_assumed = true };
		// A leaf calls nothing, so a caller cannot be one.
		return lookup == XP_PE_NO_ENTRY && interrupted;
	}
	if (!xp_pe_read_unwind_info(pe, &function, &info))
		return false;
	if (interrupted && info.version == 2)
		find_listed_epilogue(&info, function.end - rva, &undoing);
	else if (interrupted && !find_coded_epilogue(pe, rva, &undoing, &is_epilogue))
		return false;
	if (!is_epilogue && !undo_prologues(pe, &info, rva - function.begin, &undoing))
		return false;
	*out = rule_of(&undoing);
	return true;
}

bool xp_pe_is_call(struct xp_pe *pe, uint32_t rva)
{
	uint8_t code[XP_X64_CALL_BYTES];

	return xp_pe_read(pe, (uint64_t)rva + 1 - sizeof(code), code, sizeof(code)) &&
	       xp_x64_ends_in_call(code);
}

/** An entry's or exit's code is not all described, so what is taken for this frame may not be. */
static uint32_t read_machine_frame(const struct xp_stack_copy *stack, uint64_t address,
                                   struct machine_frame *out)
{
	const uint8_t *bytes = xp_stack_bytes(stack, address, sizeof(*out));

	if (!bytes)
		return xp_stack_why_missing(stack, address + sizeof(*out) - 8);
	memcpy(out, bytes, sizeof(*out));
	const uint16_t selector = out->cs; // Windows keeps other things in the rest of its word
	const unsigned int ring = out->ip >= xp_host_arch->kernel_space ? 0 : 3;

	return selector > 3 && selector <= MAX_SELECTOR && selector % 4 == ring
	               ? 0
	               : XENPROF_END_UNREADABLE;
}

uint32_t xp_pe_step(const struct xp_pe_rule *rule, const struct xp_stack_copy *stack,
                    struct xp_pe_cursor *cursor)
{
	const uint64_t base = cursor->regs[rule->base], slot = base + rule->return_offset;
	struct machine_frame caller = { .sp = slot + 8 };

	if (!(cursor->known >> rule->base & 1))
		return XENPROF_END_UNREADABLE;
	if (rule->is_machine_frame) {
		const uint32_t end = read_machine_frame(stack, slot, &caller);

		if (end)
			return end;
	} else if (!xp_stack_read(stack, slot, &caller.ip)) {
		return xp_stack_why_missing(stack, slot);
	} else if (!caller.ip) {
		// That is how each thread begins.
		return rule->is_assumed ? XENPROF_END_NO_UNWIND_DATA : XENPROF_END_COMPLETE;
	}
	for (unsigned int left = rule->saved; left; left &= left - 1) {
		const int reg = __builtin_ctz(left);

		cursor->known &= ~(1U << reg);
		cursor->known |= xp_stack_read(stack, base + rule->offsets[reg], &cursor->regs[reg])
		                 << reg;
	}
	cursor->regs[XENPROF_REG_IP] = caller.ip;
	cursor->regs[XENPROF_REG_SP] = caller.sp;
	cursor->known |= 1U << XENPROF_REG_SP;
	cursor->interrupted = rule->is_machine_frame;
	return 0;
}
