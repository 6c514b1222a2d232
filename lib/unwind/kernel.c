// SPDX-License-Identifier: GPL-3.0-or-later
// Unwinding Linux: by ORC or frame pointers, and by the entry frame where neither can tell.
#include "lib/unwind/kernel.h"

#include "lib/unwind/frame.h"
#include "lib/util/hash.h"

#define MIN_RULE_BITS 9
#define MAX_RULE_BITS 14
#define RULES_PER_MISS 4
#define ALL_REGS ((1U << XENPROF_NR_REGS) - 1)
#define CALLEE_SAVED (XENPROF_CALLEE_SAVED_MASK | 1U << XENPROF_REG_BP)

// Of a struct pt_regs, below its entry frame.
#define SAVED_BYTES (8UL * (xp_host_arch->nr_saved_regs + 1))
// Entry code keeps at most a struct pt_regs and a few words of its own below the entry frame.
#define MAX_ENTRY_BYTES (SAVED_BYTES + 8 * 8)

/** How to leave the code at one address. */
struct rule {
	uint64_t address; // less the slide
	struct xp_orc_entry orc;
	uint8_t kind; // enum xp_linux_code
	bool named : 1, uses_frame_pointer : 1;
	bool is_start : 1; // of a function
	bool is_return_thunk : 1, is_quick : 1;
	bool is_callee : 1; // the start of a function that a call to it really reaches
	uint32_t version;
};

struct xp_kernel_unwinder {
	struct xp_kernel_source source;
	struct xp_code code;
	uint64_t fork_return;
	// This cache grows with its misses, as most guests are nearly idle.
	struct rule *rules;
	uint32_t bits, misses;
};

struct walk {
	struct xp_kernel_unwinder *unwinder;
	struct xp_stack_copy stack;
	struct xp_position at;
	struct xp_user_regs *regs; // the frame's other registers; in the end, the user's
};

static uint64_t find_symbol(const struct xp_kernel_source *source, const char *name)
{
	return source->symbols ? xp_symtab_find(source->symbols, name)
	                       : source->find_symbol(source->context, name);
}

struct xp_kernel_unwinder *xp_kernel_unwinder_new(const struct xp_kernel_source *source)
{
	struct xp_kernel_unwinder *unwinder = xp_alloc(1, sizeof(*unwinder));

	unwinder->rules = xp_alloc(1 << MIN_RULE_BITS, sizeof(struct rule));
	unwinder->bits = MIN_RULE_BITS;
	unwinder->source = *source;
	unwinder->code.symbols = source->symbols;
	unwinder->code.slide = source->slide;
	unwinder->code.context = source->context;
	unwinder->code.read = source->read_code;
	unwinder->code.lookup = source->lookup;
	unwinder->fork_return =
		find_symbol(source, "ret_from_fork_asm") ?: find_symbol(source, "ret_from_fork");
	return unwinder;
}

void xp_kernel_unwinder_drop(struct xp_kernel_unwinder **unwinder)
{
	if (*unwinder)
		free((*unwinder)->rules);
	free(XP_TAKE(*unwinder));
}

void xp_kernel_unwinder_set_slide(struct xp_kernel_unwinder *unwinder, uint64_t slide)
{
	unwinder->code.slide = slide;
}

void xp_kernel_unwinder_forget_calls(struct xp_kernel_unwinder *unwinder)
{
	memset(unwinder->code.calls, 0, sizeof(unwinder->code.calls));
}

static enum xp_linux_code classify(const struct xp_symbol *symbol, uint64_t address)
{
	return xp_host_arch->classify_linux_code(symbol->name, address - symbol->address);
}

static void make_rule(struct xp_kernel_unwinder *unwinder, uint64_t address, struct rule *rule)
{
	const struct xp_kernel_source *source = &unwinder->source;
	struct xp_symbol symbol = { 0 };

	unwinder->misses++;
	*rule = (struct rule){ .address = address - unwinder->code.slide };
	rule->version = source->version ? source->version(source->context, address) : 0;
	rule->named = xp_code_lookup(&unwinder->code, address, &symbol);
	if (rule->named) {
		rule->kind = classify(&symbol, address);
		rule->is_start = symbol.address == address;
		rule->is_return_thunk = rule->kind == XP_LINUX_THUNK && strstr(symbol.name, "_ret");
		rule->is_callee = rule->is_start && rule->kind != XP_LINUX_THUNK &&
		                  !xp_host_arch->linux_redirects_calls(symbol.name);
	}
	const bool is_bpf = source->is_bpf && source->is_bpf(source->context, address);

	rule->named |= is_bpf;
	// BPF programs have frame pointers and no ORC.
	if (!source->find_orc || is_bpf || (symbol.module && !strcmp(symbol.module, "bpf")))
		rule->uses_frame_pointer = true;
	else if (!source->find_orc(source->context, address, &rule->orc))
		rule->orc = (struct xp_orc_entry){ 0 };
	// Since 6.5 this is a C function, under ret_from_fork_asm.
	if (rule->kind == XP_LINUX_THREAD_START && rule->orc.type == XP_ORC_CALL)
		rule->kind = XP_LINUX_ORDINARY;
	rule->is_quick = !rule->version && address >= xp_host_arch->kernel_text &&
	                 rule->address + 1 != unwinder->fork_return &&
	                 rule->kind == XP_LINUX_ORDINARY && rule->orc.type == XP_ORC_CALL &&
	                 (rule->orc.sp_base == XP_ORC_SP || rule->orc.sp_base == XP_ORC_BP) &&
	                 rule->orc.bp_base != XP_ORC_BP;
}

static struct rule *slot_for(const struct xp_kernel_unwinder *unwinder, uint64_t key)
{
	return &unwinder->rules[xp_hash_address(key, unwinder->bits)];
}

static void grow_cache(struct xp_kernel_unwinder *unwinder)
{
	XP_AUTO_FREE struct rule *old = unwinder->rules;
	const size_t count = 1 << unwinder->bits++;

	unwinder->rules = xp_alloc(2 * count, sizeof(*old));
	for (size_t i = 0; i < count; i++)
		if (old[i].address)
			*slot_for(unwinder, old[i].address) = old[i];
}

/** The result is valid until the next call. */
static inline const struct rule *rule_at(struct xp_kernel_unwinder *unwinder, uint64_t address)
{
	const uint64_t key = address - unwinder->code.slide;
	struct rule *rule = slot_for(unwinder, key);

	if (rule->address != key ||
	    (rule->version &&
	     rule->version != unwinder->source.version(unwinder->source.context, address)))
		make_rule(unwinder, address, rule);
	return rule;
}

/** Read what the CPU or Xen pushed at @address, if that is what it looks like. */
static bool read_entry_frame(const struct walk *walk, uint64_t address,
                             struct xp_entry_frame *frame)
{
	const uint8_t *bytes =
		xp_stack_bytes(&walk->stack, address, xp_host_arch->entry_frame_bytes);

	return bytes && xp_host_arch->decode_entry_frame(bytes, frame);
}

static uint32_t reach_user(struct walk *walk, uint64_t ip, uint64_t sp)
{
	walk->regs->regs[XENPROF_REG_IP] = ip;
	walk->regs->regs[XENPROF_REG_SP] = sp;
	walk->regs->known |= 1U << XENPROF_REG_IP | 1U << XENPROF_REG_SP | 1U << XENPROF_REG_BP;
	return XENPROF_END_NO_USER;
}

/** From a whole struct pt_regs. Returns a bit for each. */
static uint32_t take_saved_registers(const uint8_t *bytes, uint64_t *restrict regs)
{
	const uint8_t *saved_order = xp_host_arch->saved_regs;
	const size_t count = xp_host_arch->nr_saved_regs;

	for (size_t i = 0; i < count; i++)
		memcpy(&regs[saved_order[i]], bytes + 8 * i, sizeof(*regs));
	return ALL_REGS & ~(1U << XENPROF_REG_IP | 1U << XENPROF_REG_SP);
}

/**
 * Go to what was interrupted. Registers that are not on the stack, because entry code has yet to
 * push them or has popped them, still have their values.
 */
static uint32_t leave_entry(struct walk *walk, uint64_t address, const struct xp_entry_frame *frame)
{
	struct xp_user_regs *regs = walk->regs;
	const uint8_t *saved_order = xp_host_arch->saved_regs;
	const uint64_t base = address - SAVED_BYTES, depth = address - walk->at.sp;
	// Where only a few words are pushed, they may be Xen's and in another order.
	const uint32_t wanted = depth >= SAVED_BYTES ? ALL_REGS : CALLEE_SAVED;
	const uint8_t *all =
		depth >= SAVED_BYTES ? xp_stack_bytes(&walk->stack, base, SAVED_BYTES) : NULL;

	regs->regs[XENPROF_REG_BP] = walk->at.bp;
	if (all)
		regs->known |= take_saved_registers(all, regs->regs);
	for (size_t i = 0; !all && i < xp_host_arch->nr_saved_regs; i++)
		if (wanted >> saved_order[i] & 1 && SAVED_BYTES - 8 * i <= depth &&
		    xp_stack_read(&walk->stack, base + 8 * i, &regs->regs[saved_order[i]]))
			regs->known |= 1U << saved_order[i];
	if (frame->ip < xp_host_arch->kernel_space)
		return reach_user(walk, frame->ip, frame->sp);
	walk->at = (struct xp_position){ .ip = frame->ip,
		                         .sp = frame->sp,
		                         .bp = regs->regs[XENPROF_REG_BP],
		                         .interrupted = true };
	return 0;
}

static uint32_t step_entry(struct walk *walk, enum xp_linux_code kind)
{
	struct xp_entry_frame frame;

	// The CPU's syscall instruction leaves the stack alone.
	if (walk->at.sp < xp_host_arch->kernel_space && kind == XP_LINUX_USER_ENTRY)
		return reach_user(walk, walk->regs->regs[xp_host_arch->syscall_return_reg],
		                  walk->at.sp);
	// Entry code makes most calls from just below the saved registers, which may themselves
	// look like an entry frame.
	if (!walk->at.interrupted && read_entry_frame(walk, walk->at.sp + SAVED_BYTES, &frame))
		return leave_entry(walk, walk->at.sp + SAVED_BYTES, &frame);
	for (uint64_t offset = 0; offset <= MAX_ENTRY_BYTES; offset += 8)
		if (read_entry_frame(walk, walk->at.sp + offset, &frame))
			return leave_entry(walk, walk->at.sp + offset, &frame);
	// The frame is being built or moved.
	walk->regs->known = 0;
	return kind == XP_LINUX_USER_ENTRY ? XENPROF_END_NO_USER : XENPROF_END_NO_UNWIND_DATA;
}

static inline uint32_t step_return(struct walk *walk, uint64_t slot)
{
	walk->regs->known = 0;
	return xp_step_to_return(&walk->stack, slot, &walk->at);
}

/** Find the stack pointer that the caller had. */
static inline uint32_t find_previous_sp(const struct walk *walk, const struct xp_orc_entry *orc,
                                        uint64_t *sp)
{
	uint64_t address;

	switch (orc->sp_base) {
	case XP_ORC_SP:
		*sp = walk->at.sp + orc->sp_offset;
		return 0;
	case XP_ORC_BP:
		*sp = walk->at.bp + orc->sp_offset;
		return 0;
	case XP_ORC_SP_INDIRECT:
	case XP_ORC_BP_INDIRECT:
		address = orc->sp_base == XP_ORC_SP_INDIRECT ? walk->at.sp
		                                             : walk->at.bp + orc->sp_offset;
		if (!xp_stack_read(&walk->stack, address, sp))
			return xp_stack_why_missing(&walk->stack, address);
		*sp += orc->sp_base == XP_ORC_SP_INDIRECT ? orc->sp_offset : 0;
		return 0;
	}
	const unsigned int reg = orc->sp_base - XP_ORC_REGISTER;

	if (reg >= XENPROF_NR_REGS || !(walk->regs->known >> reg & 1))
		return XENPROF_END_NO_UNWIND_DATA;
	*sp = walk->regs->regs[reg];
	return 0;
}

static inline uint32_t step_call(struct walk *walk, const struct xp_orc_entry *orc)
{
	uint64_t sp = 0;
	const uint32_t end = find_previous_sp(walk, orc, &sp);

	if (end)
		return end;
	// A slot below the copy was popped already.
	if (orc->bp_base != XP_ORC_NO_BASE)
		xp_stack_read(&walk->stack,
		              (orc->bp_base == XP_ORC_BP ? walk->at.bp : sp) + orc->bp_offset,
		              &walk->at.bp);
	return step_return(walk, sp - 8);
}

static uint32_t step_saved_registers(struct walk *walk, const struct rule *rule)
{
	struct xp_entry_frame frame;
	uint64_t address = 0, ip;
	const uint32_t end = find_previous_sp(walk, &rule->orc, &address);

	address += rule->orc.type == XP_ORC_REGS ? SAVED_BYTES : 0;
	if (!end && read_entry_frame(walk, address, &frame))
		return leave_entry(walk, address, &frame);
	if (rule->kind == XP_LINUX_ENTRY || rule->kind == XP_LINUX_USER_ENTRY)
		return step_entry(walk, rule->kind);
	if (end)
		return end;
	if (!xp_stack_read(&walk->stack, address, &ip))
		return xp_stack_why_missing(&walk->stack, address);
	// A kernel thread's registers are all zero.
	return !ip && rule->kind == XP_LINUX_THREAD_START ? XENPROF_END_COMPLETE
	                                                  : XENPROF_END_UNREADABLE;
}

/** Thunks call themselves, and put an indirect call's target where a return address would be. */
static uint32_t step_thunk(struct walk *walk)
{
	for (int skipped = 0; skipped < 3; skipped++) {
		const uint32_t end = step_return(walk, walk->at.sp);

		if (end)
			return end;
		const struct rule *rule = rule_at(walk->unwinder, walk->at.ip);

		if (rule->kind == XP_LINUX_THREAD_START ||
		    (rule->kind != XP_LINUX_THUNK && !rule->is_start))
			return 0;
	}
	return XENPROF_END_UNREADABLE;
}

static uint32_t step_without_orc(struct walk *walk, const struct rule *rule)
{
	if (rule->kind == XP_LINUX_THREAD_START &&
	    (!rule->uses_frame_pointer || !walk->at.bp || walk->at.bp % 2))
		return XENPROF_END_COMPLETE;
	if (rule->uses_frame_pointer) {
		walk->regs->known = 0;
		return xp_step_frame_pointer(&walk->unwinder->code, &walk->stack, &walk->at);
	}
	// Before 6.4 the mark of an end is also on code that was never described.
	return rule->orc.type == XP_ORC_END && !walk->at.interrupted ? XENPROF_END_COMPLETE
	                                                             : XENPROF_END_NO_UNWIND_DATA;
}

/** With frame pointers, entry code points the register one byte into its struct pt_regs. */
static bool leave_marked_entry(struct walk *walk, uint32_t *end)
{
	const uint64_t address = walk->at.bp - 1 + SAVED_BYTES;
	struct xp_entry_frame frame;

	if (walk->at.interrupted || walk->at.bp % 8 != 1 ||
	    !read_entry_frame(walk, address, &frame))
		return false;
	walk->at.sp = walk->at.bp - 1;
	*end = leave_entry(walk, address, &frame);
	return true;
}

/** Move to the next frame out. Returns 0, or else a XENPROF_END_*. */
static inline uint32_t step(struct walk *walk, const struct rule *rule)
{
	uint32_t end;

	if (rule->kind == XP_LINUX_ORDINARY && rule->orc.type == XP_ORC_CALL)
		return step_call(walk, &rule->orc);
	if (rule->kind == XP_LINUX_HYPERCALL)
		return step_return(walk, xp_hypercall_return_slot(&walk->unwinder->code,
		                                                  &walk->stack, &walk->at));
	if (rule->kind == XP_LINUX_THUNK)
		return step_thunk(walk);
	if (rule->uses_frame_pointer && leave_marked_entry(walk, &end))
		return end;
	if (rule->orc.type == XP_ORC_REGS || rule->orc.type == XP_ORC_REGS_PARTIAL)
		return step_saved_registers(walk, rule);
	if (rule->kind == XP_LINUX_ENTRY || rule->kind == XP_LINUX_USER_ENTRY)
		return step_entry(walk, rule->kind);
	return step_without_orc(walk, rule);
}

/** Give a sample in a return thunk to the function that was returning to @return_address. */
static void credit_returning_function(struct xp_kernel_unwinder *unwinder, uint64_t return_address,
                                      uint64_t *leaf)
{
	const uint64_t callee = xp_code_callee(&unwinder->code, return_address);

	if (callee && rule_at(unwinder, callee)->is_callee)
		*leaf = callee;
}

/** Add the callers that plain ORC entries lead to on one stack, at half of step()'s cost. */
static __attribute__((noinline)) void walk_quickly(struct walk *restrict walk,
                                                   struct xp_trace *restrict trace)
{
	const struct xp_kernel_unwinder *unwinder = walk->unwinder;
	const struct xenprof_segment *segment = walk->stack.segments;
	const bool is_on_first = walk->at.sp - segment->address < segment->size;
	const uint8_t *stack = walk->stack.bytes[!is_on_first];
	const uint64_t base = segment[!is_on_first].address, size = segment[!is_on_first].size;
	const uint64_t slide = unwinder->code.slide + 1;
	const struct rule *rules = unwinder->rules;
	const int bits = unwinder->bits;
	// The stack pointer is an offset in the copy here.
	uint64_t ip = walk->at.ip, sp = walk->at.sp - base, bp = walk->at.bp;
	uint64_t *next = trace->addresses + trace->depth;

	if (walk->at.interrupted || size < sizeof(ip))
		return;
	while (next < trace->addresses + XP_MAX_TRACE_DEPTH) {
		const struct rule *rule = &rules[xp_hash_address(ip - slide, bits)];

		if (rule->address != ip - slide || !rule->is_quick)
			break;
		const uint64_t previous =
			(rule->orc.sp_base == XP_ORC_SP ? sp : bp - base) + rule->orc.sp_offset;

		if (previous - sizeof(ip) > size - sizeof(ip))
			break;
		if (rule->orc.bp_base != XP_ORC_NO_BASE) {
			if (previous + rule->orc.bp_offset > size - sizeof(bp))
				break;
			memcpy(&bp, stack + (previous + rule->orc.bp_offset), sizeof(bp));
		}
		*next++ = ip - 1;
		memcpy(&ip, stack + (previous - sizeof(ip)), sizeof(ip));
		sp = previous;
	}
	trace->depth = next - trace->addresses;
	walk->at = (struct xp_position){ .ip = ip, .sp = base + sp, .bp = bp };
}

void xp_unwind_kernel(struct xp_kernel_unwinder *unwinder, const struct xenprof_capture *capture,
                      struct xp_trace *trace, struct xp_user_regs *user)
{
	const uint64_t *regs = capture->regs;
	struct walk walk = {
		.unwinder = unwinder,
		.stack = xp_stack_of_capture(capture),
		.at = { .ip = regs[XENPROF_REG_IP],
		        .sp = regs[XENPROF_REG_SP],
		        .bp = regs[XENPROF_REG_BP],
		        .interrupted = true },
		.regs = user,
	};
	bool by_frame_pointer = false;

	if (unwinder->bits < MAX_RULE_BITS &&
	    unwinder->misses > (1U << unwinder->bits) / RULES_PER_MISS)
		grow_cache(unwinder);
	user->known = ALL_REGS;
	memcpy(user->regs, regs, sizeof(user->regs));
	trace->depth = trace->end = 0;
	while (!trace->end) {
		if (!by_frame_pointer)
			walk_quickly(&walk, trace);
		// A new thread's stack is made up so as to return to the start of this function.
		walk.at.interrupted |= walk.at.ip - unwinder->code.slide == unwinder->fork_return;
		const uint64_t address = walk.at.ip - !walk.at.interrupted;
		const struct rule *rule = rule_at(unwinder, address);

		// A frame pointer may lead anywhere, so what it finds has to be known code.
		if (trace->depth && (walk.at.ip < xp_host_arch->kernel_text ||
		                     (by_frame_pointer && !rule->named))) {
			trace->end = by_frame_pointer ? XENPROF_END_NO_UNWIND_DATA
			                              : XENPROF_END_UNREADABLE;
			break;
		}
		if (!xp_trace_push(trace, address))
			break;
		by_frame_pointer = rule->uses_frame_pointer;
		const bool is_returning = rule->is_return_thunk;

		trace->end = step(&walk, rule);
		if (is_returning && !trace->end)
			credit_returning_function(unwinder, walk.at.ip,
			                          &trace->addresses[trace->depth - 1]);
	}
	if (trace->end != XENPROF_END_NO_USER)
		user->known = 0;
}
