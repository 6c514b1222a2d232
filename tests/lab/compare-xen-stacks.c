// SPDX-License-Identifier: GPL-3.0-or-later
// Linked into a coordinator. It unwinds each of Xen's stacks a second time, by the DWARF data in
// the file $XEN_SYMS, and at exit writes to $XEN_STACKS how many were equal, cut and wrong.
#include <err.h>
#include <stdio.h>

#include "lib/unwind/frame.h"
#include "lib/unwind/xen.h"

typeof(xp_unwind_xen) __real_xp_unwind_xen, __wrap_xp_unwind_xen;

static struct xp_image *image;
static struct xp_cfi *cfi;
static unsigned long equal, cut, wrong;

static void report(void)
{
	FILE *file = fopen(getenv("XEN_STACKS"), "w");

	if (!file || fprintf(file, "%lu %lu %lu\n", equal, cut, wrong) < 0 || fclose(file))
		err(1, "cannot write the counts");
}

/** Entry code has no DWARF data, so its stacks are true only up to an interrupt. */
static bool unwind_truly(uint64_t ip, const struct xenprof_xen_stack *stack, size_t size,
                         struct xp_trace *trace)
{
	const struct xp_stack_copy copy = {
		.segments = { { .address = stack->sp, .size = size - sizeof(*stack) } },
		.bytes = { (const uint8_t *)stack->words },
	};
	struct xp_cfi_cursor cursor = xp_cursor_on_stack(&copy);
	struct xp_symbol symbol;

	xp_cursor_move(&cursor,
	               &(struct xp_position){ .ip = ip, .sp = stack->sp, .bp = stack->bp });
	trace->depth = 0;
	for (uint64_t at = ip; xp_trace_push(trace, at) && xp_cfi_step(cfi, at, &cursor);) {
		at = xp_cfi_code_address(&cursor);
		// The compiler does not see what inline assembly pushes.
		if (!xp_symtab_lookup(xp_image_symbols(image), at, &symbol))
			return false;
	}
	return trace->depth > 1;
}

void __wrap_xp_unwind_xen(struct xp_code_rules *rules, uint64_t ip,
                          const struct xenprof_xen_stack *stack, size_t size,
                          struct xp_trace *trace)
{
	struct xp_trace truth;

	if (!cfi) {
		if (xp_image_open(getenv("XEN_SYMS"), &image) || atexit(report))
			errx(1, "cannot open $XEN_SYMS");
		cfi = xp_cfi_new(image);
	}
	__real_xp_unwind_xen(rules, ip, stack, size, trace);
	if (!unwind_truly(ip, stack, size, &truth))
		return;
	if (memcmp(trace->addresses, truth.addresses,
	           XP_MIN(trace->depth, truth.depth) * sizeof(ip)) ||
	    (trace->depth < truth.depth && trace->end == XENPROF_END_COMPLETE)) {
		wrong++;
		warnx("a wrong stack at %lx", ip);
	} else if (trace->depth < truth.depth) {
		cut++;
	} else {
		equal++;
	}
}
