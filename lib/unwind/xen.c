// SPDX-License-Identifier: GPL-3.0-or-later
// Unwinding Xen. Its stack ends at the guest's saved registers, which proves a trace whole.
#include "lib/unwind/xen.h"

#include "lib/hash.h"
#include "lib/unwind/frame.h"

#define TEXT_CACHE_BITS 12
#define HYPERVISOR_CS 0xe008

// Offsets in Xen's struct cpu_user_regs.
#define REGS_BP 32
#define REGS_IP 128
#define REGS_CS 136
#define REGS_SP 152

struct xp_xen_unwinder {
	struct xp_code code;
	struct xp_cfi *cfi;                  // or NULL
	uint64_t text[1 << TEXT_CACHE_BITS]; // addresses that are known to be code
};

static bool read_code(void *image, uint64_t address, void *bytes, size_t size)
{
	return xp_image_read(image, address, bytes, size);
}

struct xp_xen_unwinder *xp_xen_unwinder_new(const struct xp_symtab *symbols, struct xp_image *image)
{
	struct xp_xen_unwinder *unwinder = xp_alloc(1, sizeof(*unwinder));
	struct xp_section section;

	unwinder->code.symbols = symbols;
	unwinder->code.context = image;
	unwinder->code.read =
		image && xp_image_section(image, ".text", &section) ? read_code : NULL;
	if (image && (xp_image_section(image, ".debug_frame", &section) ||
	              xp_image_section(image, ".eh_frame", &section)))
		unwinder->cfi = xp_cfi_new(image);
	return unwinder;
}

void xp_xen_unwinder_drop(struct xp_xen_unwinder **unwinder)
{
	if (*unwinder)
		xp_cfi_drop(&(*unwinder)->cfi);
	free(XP_TAKE(*unwinder));
}

static bool is_text(struct xp_xen_unwinder *unwinder, uint64_t address)
{
	uint64_t *known = &unwinder->text[xp_hash_address(address, TEXT_CACHE_BITS)];
	struct xp_symbol symbol;

	if (*known != address && xp_code_lookup(&unwinder->code, address, &symbol))
		*known = address;
	return address && *known == address;
}

/** Go to the code in Xen that was interrupted, if @regs is where its registers were saved. */
static bool leave_exception(const struct xp_stack_copy *stack, uint64_t regs,
                            struct xp_position *at)
{
	struct xp_position next = { .interrupted = true };
	uint64_t cs;

	if (!xp_stack_read(stack, regs + REGS_CS, &cs) || (uint16_t)cs != HYPERVISOR_CS ||
	    !xp_stack_read(stack, regs + REGS_IP, &next.ip) ||
	    !xp_stack_read(stack, regs + REGS_SP, &next.sp) ||
	    !xp_stack_read(stack, regs + REGS_BP, &next.bp) || next.sp <= regs)
		return false;
	*at = next;
	return true;
}

static uint32_t step_by_frame_pointer(struct xp_xen_unwinder *unwinder,
                                      const struct xp_stack_copy *stack, uint64_t top,
                                      struct xp_position *at)
{
	// Entry code leaves in %rbp the inverse of the address where it saved it.
	const uint64_t regs = ~at->bp - REGS_BP;

	if (!at->interrupted && leave_exception(stack, regs, at))
		return 0;
	// A function that was jumped to on an empty stack, such as idle_loop, has no return
	// address.
	if (at->bp + 8 == top && !at->interrupted)
		return XENPROF_END_COMPLETE;
	struct xp_position next = *at;
	const uint32_t end = xp_step_frame_pointer(&unwinder->code, stack, &next);

	if (!end)
		*at = next;
	else if (regs == top || at->bp + 8 == top)
		return XENPROF_END_COMPLETE;
	else if (leave_exception(stack, regs, at))
		return 0;
	return end;
}

/** Xen's assembly has no CFI: its entry points, thunks and a few leaves such as copy_page. */
static uint32_t step_in_assembly(struct xp_xen_unwinder *unwinder,
                                 const struct xp_stack_copy *stack, struct xp_position *at)
{
	struct xp_symbol function;
	uint64_t top;

	if (leave_exception(stack, at->sp, at))
		return 0;
	if (at->interrupted && xp_stack_read(stack, at->sp, &top) &&
	    xp_code_lookup(&unwinder->code, at->ip, &function) &&
	    (xp_code_callee(&unwinder->code, top) == function.address ||
	     strstr(function.name, "_thunk")))
		return xp_step_to_return(stack, at->sp, at);
	return XENPROF_END_NO_UNWIND_DATA;
}

static uint32_t step_by_cfi(struct xp_xen_unwinder *unwinder, const struct xp_stack_copy *stack,
                            struct xp_cfi_cursor *cursor, struct xp_position *at)
{
	xp_cursor_move(cursor, at);
	if (xp_cfi_step(unwinder->cfi, at->ip - !at->interrupted, cursor)) {
		*at = xp_position_of_cursor(cursor);
		return 0;
	}
	// All of the stack was copied, so this function was jumped to on an empty one.
	if (cursor->end == XENPROF_END_SIZE_LIMIT)
		return XENPROF_END_COMPLETE;
	return cursor->end == XENPROF_END_NO_UNWIND_DATA ? step_in_assembly(unwinder, stack, at)
	                                                 : cursor->end;
}

void xp_unwind_xen(struct xp_xen_unwinder *unwinder, uint64_t ip,
                   const struct xenprof_xen_stack *stack, size_t size, struct xp_trace *trace)
{
	trace->depth = 0;
	xp_trace_push(trace, ip);
	trace->end = XENPROF_END_NOT_CAPTURED;
	if (size < sizeof(*stack))
		return;
	const struct xp_stack_copy copy = { { { stack->sp, size - sizeof(*stack), 0 } },
		                            { (const uint8_t *)stack->words } };
	const uint64_t top = stack->sp + copy.segments[0].size;
	struct xp_position at = { ip, stack->sp, stack->bp, true };
	struct xp_cfi_cursor cursor = xp_cursor_on_stack(&copy);

	for (trace->end = 0; !trace->end;) {
		if (at.sp >= top)
			trace->end = XENPROF_END_COMPLETE;
		else if (unwinder->cfi)
			trace->end = step_by_cfi(unwinder, &copy, &cursor, &at);
		else
			trace->end = step_by_frame_pointer(unwinder, &copy, top, &at);
		if (!trace->end && !is_text(unwinder, at.ip - !at.interrupted))
			trace->end = XENPROF_END_NO_UNWIND_DATA;
		if (!trace->end)
			xp_trace_push(trace, at.ip - !at.interrupted);
	}
	// Without frame pointers %rbp may lead anywhere, but never from call to call up to the top.
	if (!unwinder->cfi && trace->end != XENPROF_END_COMPLETE) {
		trace->depth = 1;
		trace->end = XENPROF_END_NO_UNWIND_DATA;
	}
}
