// SPDX-License-Identifier: GPL-3.0-or-later
// What the unwinders of kernels and Xen share: copied stacks, call sites and frame pointers.
#pragma once

#include <string.h>

#include "lib/arch/registry.h"
#include "lib/symbols/symtab.h"
#include "lib/unwind/cfi.h"
#include "lib/unwind/trace.h"

#define XP_CALL_CACHE_BITS 10

/** The copied parts of a stack: the one in use, and the one that was interrupted. */
struct xp_stack_copy {
	struct xenprof_segment segments[2];
	const uint8_t *bytes[2];
};

/** A kernel's code. Functions take addresses as sampled. All zeros is an empty cache. */
struct xp_code {
	const struct xp_symtab *symbols;
	uint64_t slide;
	void *context;
	bool (*read)(void *context, uint64_t address, void *bytes, size_t size); // or NULL
	/** If set, it stands in for the symbols. */
	bool (*lookup)(void *context, uint64_t address, struct xp_symbol *out);
	struct xp_call_site {
		uint64_t return_address, callee; // less the slide
	} calls[1 << XP_CALL_CACHE_BITS];
};

/** Where a frame stands. */
struct xp_position {
	uint64_t ip, sp, bp;
	bool interrupted; // @ip is the next instruction to run, and no return address
};

/** The kernel stacks of @capture, whose sizes the caller has checked. */
struct xp_stack_copy xp_stack_of_capture(const struct xenprof_capture *capture);

/** The copy of the @size bytes at @address, or NULL. */
static inline const uint8_t *xp_stack_bytes(const struct xp_stack_copy *stack, uint64_t address,
                                            size_t size)
{
	for (int i = 0; i < 2; i++) {
		const uint64_t offset = address - stack->segments[i].address;

		if (offset < stack->segments[i].size && stack->segments[i].size - offset >= size)
			return stack->bytes[i] + offset;
	}
	return NULL;
}

static inline bool xp_stack_read(const struct xp_stack_copy *stack, uint64_t address,
                                 uint64_t *word)
{
	const uint8_t *bytes = xp_stack_bytes(stack, address, sizeof(*word));

	if (bytes)
		memcpy(word, bytes, sizeof(*word));
	return bytes;
}

/** The XENPROF_END_* for a trace that needed the word at @address. */
uint32_t xp_stack_why_missing(const struct xp_stack_copy *stack, uint64_t address);

/** Move @at to the caller whose return address is in @slot. Returns 0 or a XENPROF_END_*. */
static inline uint32_t xp_step_to_return(const struct xp_stack_copy *stack, uint64_t slot,
                                         struct xp_position *at)
{
	if (!xp_stack_read(stack, slot, &at->ip))
		return xp_stack_why_missing(stack, slot);
	at->sp = slot + 8;
	at->interrupted = false;
	return 0;
}

/** A cursor for an interrupted frame on @stack, with no register known. */
static inline struct xp_cfi_cursor xp_cursor_on_stack(const struct xp_stack_copy *stack)
{
	return (struct xp_cfi_cursor){ .interrupted = true,
		                       .stack_address = stack->segments[0].address,
		                       .stack_size = stack->segments[0].size,
		                       .stack = stack->bytes[0] };
}

static inline void xp_cursor_move(struct xp_cfi_cursor *cursor, const struct xp_position *at)
{
	cursor->regs[XENPROF_REG_IP] = at->ip;
	cursor->regs[XENPROF_REG_SP] = at->sp;
	cursor->regs[XENPROF_REG_BP] = at->bp;
	cursor->known = 1U << XENPROF_REG_IP | 1U << XENPROF_REG_SP | 1U << XENPROF_REG_BP;
}

static inline struct xp_position xp_position_of_cursor(const struct xp_cfi_cursor *cursor)
{
	return (struct xp_position){ .ip = cursor->regs[XENPROF_REG_IP],
		                     .sp = cursor->regs[XENPROF_REG_SP],
		                     .bp = cursor->regs[XENPROF_REG_BP],
		                     .interrupted = cursor->interrupted };
}

static inline bool xp_code_lookup(const struct xp_code *code, uint64_t address,
                                  struct xp_symbol *out)
{
	if (code->lookup)
		return code->lookup(code->context, address, out);
	if (!xp_symtab_lookup(code->symbols, address - code->slide, out))
		return false;
	out->address += code->slide;
	return true;
}

/** The start of the function that the direct call before @return_address calls, or 0. */
uint64_t xp_code_callee(struct xp_code *code, uint64_t return_address);

/**
 * Move @at to its caller by the frame pointer, or without it where an interrupted function has no
 * frame yet. Returns 0, or else a XENPROF_END_*. The caller checks the new ip.
 */
uint32_t xp_step_frame_pointer(struct xp_code *code, const struct xp_stack_copy *stack,
                               struct xp_position *at);

/** Where the return address is, for a position in a hypercall page. */
uint64_t xp_hypercall_return_slot(struct xp_code *code, const struct xp_stack_copy *stack,
                                  const struct xp_position *at);
