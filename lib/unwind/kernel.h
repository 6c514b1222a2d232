// SPDX-License-Identifier: GPL-3.0-or-later
// Unwinding a Linux kernel's stack from a capture, by ORC or frame pointers.
#pragma once

#include "lib/unwind/orc.h"
#include "lib/unwind/trace.h"

/** What is known of one running kernel. The callbacks take addresses as sampled. */
struct xp_kernel_source {
	const struct xp_symtab *symbols; // of an image; or NULL, with the next two callbacks
	uint64_t slide;                  // from the addresses in @symbols to those sampled
	void *context;
	bool (*lookup)(void *context, uint64_t address, struct xp_symbol *out);
	uint64_t (*find_symbol)(void *context, const char *name);
	/** NULL for a kernel built without ORC. Results are cached. */
	bool (*find_orc)(void *context, uint64_t address, struct xp_orc_entry *out);
	/** May be NULL, and then a leaf in a return thunk stays there. */
	bool (*read_code)(void *context, uint64_t address, void *bytes, size_t size);
	/** May be NULL. */
	bool (*is_bpf)(void *context, uint64_t address);
	/**
	 * May be NULL. 0 for code that never goes. For other code, a number that changes with what
	 * is at @address; cached results are used only while it is the same.
	 */
	uint32_t (*version)(void *context, uint64_t address);
};

struct xp_user_regs {
	uint32_t known; // a bit for each of @regs
	uint64_t regs[XENPROF_NR_REGS];
};

struct xp_kernel_unwinder;

/** @source is copied. */
struct xp_kernel_unwinder *xp_kernel_unwinder_new(const struct xp_kernel_source *source);
void xp_kernel_unwinder_drop(struct xp_kernel_unwinder **unwinder);
/** Go on with the same kernel at another slide, keeping the caches. */
void xp_kernel_unwinder_set_slide(struct xp_kernel_unwinder *unwinder, uint64_t slide);
/** Call this when modules come or go. */
void xp_kernel_unwinder_forget_calls(struct xp_kernel_unwinder *unwinder);

/**
 * Unwind a kernel-mode @capture, which its segments' bytes follow. A trace that reaches the entry
 * from user mode ends in XENPROF_END_NO_USER, and @user then has what was saved there.
 */
void xp_unwind_kernel(struct xp_kernel_unwinder *unwinder, const struct xenprof_capture *capture,
                      struct xp_trace *trace, struct xp_user_regs *user);
