// SPDX-License-Identifier: GPL-3.0-or-later
// Unwinding code by its call frame information.
#pragma once

#include "lib/image/image.h"
#include "lib/unwind/dwarf/tables.h"

#include "abi/agent.h"

struct xp_cfi;

/** A frame's registers, and the copy of the stack that they point into. */
struct xp_cfi_cursor {
	uint32_t known; // a bit for each of @regs
	uint64_t regs[XENPROF_NR_REGS];
	bool interrupted; // set by a step: the new IP is where a signal came, not a return address
	bool lacks_register; // a step needed one that was not known
	uint32_t end;        // XENPROF_END_*, set by a step that fails
	uint64_t stack_address;
	size_t stack_size;
	const uint8_t *stack;
};

/** A walk through the frames of one binary. */
struct xp_cfi_walk {
	uint64_t start, end; // of its code, as loaded
	uint64_t bias;       // those addresses less its link-time ones
	uint64_t address;    // of the current frame, as linked
	uint64_t *callers;   // as linked
	size_t capacity, count;
	// Keep only the stack and frame pointers, which is much faster. Few rules need more.
	bool may_drop_registers;
};

/** The tables are read as they are needed. @source's context must outlive the result. */
struct xp_cfi *xp_cfi_from_source(const struct xp_cfi_source *source);
void xp_cfi_drop(struct xp_cfi **cfi);

/** The same from an image. This is inline, so that cfi.c depends on no file. */
static inline struct xp_cfi *xp_cfi_new(struct xp_image *image)
{
	return xp_cfi_from_source(&(struct xp_cfi_source){ .arch = xp_image_arch(image),
	                                                   .sections = xp_image_source(image) });
}

/** Forget which code had no rules, as the source may have more now. */
void xp_cfi_retry(struct xp_cfi *cfi);
/** The start of the function that holds @address, as the tables have it. */
bool xp_cfi_function(struct xp_cfi *cfi, uint64_t address, uint64_t *start);

/** The row at @address, which with @is_caller is a call's last byte. It lasts until the next. */
const struct xp_cfi_row *xp_cfi_row(struct xp_cfi *cfi, uint64_t address, bool is_caller);

/** After a step: an address inside the call, or the instruction that a signal interrupted. */
static inline uint64_t xp_cfi_code_address(const struct xp_cfi_cursor *cursor)
{
	return cursor->regs[XENPROF_REG_IP] - !cursor->interrupted;
}

/**
 * Move @cursor to the caller of the code at @address, a link-time address which for a caller is
 * its return address less one. On failure the registers are as they were, and the end is COMPLETE
 * at an entry point, NO_UNWIND_DATA, SIZE_LIMIT above the copied stack, or UNREADABLE.
 */
bool xp_cfi_step(struct xp_cfi *cfi, uint64_t address, struct xp_cfi_cursor *cursor);
/**
 * Step again and again, and list each caller, until one is outside @walk's code or there is no room
 * for it. Returns true with @cursor at that caller, or fails as xp_cfi_step() does at the last one.
 */
bool xp_cfi_walk(struct xp_cfi *cfi, struct xp_cfi_cursor *cursor, struct xp_cfi_walk *walk);
/** One step, for code that is known to keep a frame pointer. */
bool xp_cfi_step_frame_pointer(const struct xp_arch *arch, struct xp_cfi_cursor *cursor);
