// SPDX-License-Identifier: GPL-3.0-or-later
// Unwinding a unikernel.
#include "lib/unwind/unikernel.h"

#include "lib/unwind/cfi.h"
#include "lib/unwind/frame.h"

struct xp_unikernel_unwinder {
	struct xp_image *image;
	struct xp_cfi *cfi;
	struct xp_code code;
};

static bool read_code(void *context, uint64_t address, void *bytes, size_t size)
{
	const struct xp_unikernel_unwinder *unwinder = context;

	return xp_image_read(unwinder->image, address - unwinder->code.slide, bytes, size);
}

struct xp_unikernel_unwinder *xp_unikernel_unwinder_new(struct xp_image *image)
{
	struct xp_unikernel_unwinder *unwinder = xp_alloc(1, sizeof(*unwinder));

	unwinder->image = image;
	unwinder->cfi = xp_cfi_new(image);
	unwinder->code.symbols = xp_image_symbols(image);
	unwinder->code.context = unwinder;
	unwinder->code.read = read_code;
	return unwinder;
}

void xp_unikernel_unwinder_drop(struct xp_unikernel_unwinder **unwinder)
{
	if (*unwinder)
		xp_cfi_drop(&(*unwinder)->cfi);
	free(XP_TAKE(*unwinder));
}

/** Step from @function, which has no CFI. */
static uint32_t step_without_cfi(struct xp_code *code, const struct xp_stack_copy *stack,
                                 const struct xp_symbol *function, struct xp_position *at)
{
	if (!strcmp(function->name, "_start"))
		return XENPROF_END_COMPLETE;
	if (!strcmp(function->name, "hypercall_page"))
		return xp_step_to_return(stack, xp_hypercall_return_slot(code, stack, at), at);
	return xp_step_frame_pointer(code, stack, at);
}

void xp_unwind_unikernel(struct xp_unikernel_unwinder *unwinder, uint64_t slide,
                         const struct xenprof_capture *capture, struct xp_trace *trace)
{
	const struct xp_stack_copy stack = xp_stack_of_capture(capture);
	struct xp_cfi_cursor cursor = xp_cursor_on_stack(&stack);

	cursor.known = (1U << XENPROF_NR_REGS) - 1;
	memcpy(cursor.regs, capture->regs, sizeof(cursor.regs));
	struct xp_position at = xp_position_of_cursor(&cursor);
	bool by_cfi = false;

	unwinder->code.slide = slide;
	for (trace->depth = trace->end = 0; !trace->end;) {
		const uint64_t address = at.ip - !at.interrupted;
		struct xp_symbol function;
		const bool named = xp_code_lookup(&unwinder->code, address, &function);

		if (!named && trace->depth) {
			// Threads commonly start with a return address of zero.
			trace->end = !at.ip && by_cfi ? XENPROF_END_COMPLETE
			                              : XENPROF_END_NO_UNWIND_DATA;
		} else if (!xp_trace_push(trace, address)) {
			break;
		} else if (xp_cfi_step(unwinder->cfi, address - slide, &cursor)) {
			at = xp_position_of_cursor(&cursor);
			by_cfi = true;
		} else if (!named || cursor.end != XENPROF_END_NO_UNWIND_DATA) {
			// The stepper does not know why the copy ends where it does.
			trace->end =
				cursor.end == XENPROF_END_SIZE_LIMIT
					? xp_stack_why_missing(&stack, cursor.stack_address +
			                                                       cursor.stack_size)
					: cursor.end;
		} else {
			trace->end = step_without_cfi(&unwinder->code, &stack, &function, &at);
			xp_cursor_move(&cursor, &at);
			by_cfi = false;
		}
	}
}
