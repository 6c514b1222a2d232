// SPDX-License-Identifier: GPL-3.0-or-later
// Copied stacks, call sites and frame pointers.
#include "lib/unwind/frame.h"

#include "lib/util/hash.h"

#define PROLOGUE_BYTES 256
#define MAX_PUSHED_WORDS 6
#define MAX_FRAME_BYTES 65536

struct xp_stack_copy xp_stack_of_capture(const struct xenprof_capture *capture)
{
	const struct xenprof_segment *segments = capture->segments;
	const uint8_t *bytes = (const uint8_t *)(capture + 1);

	return (struct xp_stack_copy){
		{ segments[XENPROF_SEGMENT_KERNEL], segments[XENPROF_SEGMENT_INTERRUPTED] },
		{ bytes, bytes + segments[XENPROF_SEGMENT_KERNEL].size },
	};
}

uint32_t xp_stack_why_missing(const struct xp_stack_copy *stack, uint64_t address)
{
	for (const struct xenprof_segment *run = stack->segments; run < stack->segments + 2; run++)
		if (run->flags & XENPROF_SEGMENT_LIMITED &&
		    address - (run->address + run->size) < MAX_FRAME_BYTES)
			return XENPROF_END_SIZE_LIMIT;
	return XENPROF_END_UNREADABLE;
}

uint64_t xp_code_callee(struct xp_code *code, uint64_t return_address)
{
	const uint64_t key = return_address - code->slide;
	struct xp_call_site *site = &code->calls[xp_hash_address(key, XP_CALL_CACHE_BITS)];

	if (site->return_address != key) {
		const size_t size = xp_host_arch->call_bytes;
		uint8_t call[XP_MAX_CALL_BYTES];
		int64_t distance;

		*site = (struct xp_call_site){ .return_address = key };
		if (code->read && code->read(code->context, return_address - size, call, size) &&
		    xp_host_arch->decode_call(call, &distance))
			site->callee = key + distance;
	}
	return site->callee ? site->callee + code->slide : 0;
}

/** Whether the code shows that @function has no frame of its own at @ip. */
static bool shows_no_frame(const struct xp_code *code, const struct xp_symbol *function,
                           uint64_t ip)
{
	const uint64_t offset = ip - function->address;
	uint8_t bytes[PROLOGUE_BYTES];

	// A function's cold part runs on the frame of its hot part.
	if (strstr(function->name, ".cold"))
		return false;
	if (!code->read)
		return offset == 0 || offset == xp_host_arch->landing_pad_bytes;
	if (code->read(code->context, ip, bytes, 1) && xp_host_arch->is_return(bytes[0]))
		return true;
	return offset <= sizeof(bytes) &&
	       code->read(code->context, function->address, bytes, offset) &&
	       !xp_host_arch->sets_frame_pointer(bytes, offset);
}

/** Assembly, such as a PV hypercall's, may push registers and make no frame. */
static uint64_t slot_above_pushes(struct xp_code *code, const struct xp_stack_copy *stack,
                                  const struct xp_position *at, const struct xp_symbol *function)
{
	uint64_t word;

	for (uint64_t slot = at->sp + 8; slot <= at->sp + 8UL * MAX_PUSHED_WORDS &&
	                                 slot != at->bp + 8 && xp_stack_read(stack, slot, &word);
	     slot += 8)
		if (xp_code_lookup(code, word - 1, &(struct xp_symbol){ 0 }) &&
		    xp_code_callee(code, word) == function->address)
			return slot;
	return 0;
}

/** Where the return address is if the interrupted function has no frame, or 0. */
static uint64_t frameless_return_slot(struct xp_code *code, const struct xp_stack_copy *stack,
                                      const struct xp_position *at)
{
	struct xp_symbol function, caller;
	uint64_t slot = at->sp, word, framed = 0;

	if (!xp_stack_read(stack, slot, &word) || !xp_code_lookup(code, at->ip, &function))
		return 0;
	// Just after the frame pointer was pushed.
	const bool pushed = word == at->bp && at->bp > at->sp;

	if (pushed && !xp_stack_read(stack, slot += 8, &word))
		return 0;
	if (pushed && xp_code_lookup(code, word - 1, &caller))
		return slot;
	// The word may be a stale return address in a local, so the code has to agree.
	xp_stack_read(stack, at->bp + 8, &framed);
	if (xp_code_callee(code, framed) == function.address)
		return 0;
	// Only now, as a word that points near modules starts a search of their list.
	const bool is_code = xp_code_lookup(code, word - 1, &caller);

	if (is_code && xp_code_callee(code, word) == function.address)
		return slot;
	if (!shows_no_frame(code, &function, at->ip))
		return 0;
	return slot_above_pushes(code, stack, at, &function)
	               ?: (is_code && caller.address != function.address ? slot : 0);
}

uint32_t xp_step_frame_pointer(struct xp_code *code, const struct xp_stack_copy *stack,
                               struct xp_position *at)
{
	uint64_t slot = at->interrupted ? frameless_return_slot(code, stack, at) : 0;

	if (!slot) {
		const uint64_t frame = at->bp;

		// Frames only rise, except where they leave one stack for another.
		if (frame % 8 || at->sp - frame - 1 < XENPROF_KERNEL_STACK_BYTES / 4)
			return XENPROF_END_NO_UNWIND_DATA;
		if (!xp_stack_read(stack, frame, &at->bp))
			return xp_stack_why_missing(stack, frame) == XENPROF_END_SIZE_LIMIT
			               ? XENPROF_END_SIZE_LIMIT
			               : XENPROF_END_NO_UNWIND_DATA;
		slot = frame + 8;
	}
	return xp_step_to_return(stack, slot, at);
}

uint64_t xp_hypercall_return_slot(struct xp_code *code, const struct xp_stack_copy *stack,
                                  const struct xp_position *at)
{
	const uint64_t offset = at->ip % xp_host_arch->hypercall_stub_bytes;
	bool may_be_hvm;
	const unsigned int depth = xp_host_arch->hypercall_stub_depth(offset, &may_be_hvm);
	uint64_t top;

	// Only an HVM stub has its return address on top.
	if (may_be_hvm && xp_stack_read(stack, at->sp, &top) &&
	    xp_code_callee(code, top) == at->ip - offset)
		return at->sp;
	return at->sp + depth;
}
