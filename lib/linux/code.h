// SPDX-License-Identifier: GPL-3.0-or-later
// Naming and unwinding a running Linux: its own code, and what it loads. The facts come from a
// provider, which is the agent's /proc or a sealed guest's memory.
#pragma once

#include "lib/process/frame_ref.h"
#include "lib/process/time_bounds.h"
#include "lib/unwind/kernel.h"

#define XP_STILL_LOADED UINT64_MAX

/** A module's text, its init text, or a function that the kernel compiled. All is from malloc(). */
struct xp_loaded_code {
	uint64_t start, size;
	uint64_t base;         // of the addresses in its frames
	uint64_t since, until; // samples in these times may take its names
	uint64_t image_id;
	char *image;    // [name]
	char *build_id; // or NULL
	bool is_bpf;
	struct xp_symtab *symbols; // or NULL
	struct xp_orc_table orc;   // from xp_orc_copy()
};

struct xp_kernel_provider {
	// Of the kernel's own symbols, as xp_symtab_lookup() and xp_symtab_find().
	bool (*lookup)(void *context, uint64_t address, struct xp_symbol *out);
	uint64_t (*find_symbol)(void *context, const char *name);
	bool (*read)(void *context, uint64_t address, void *bytes, size_t size);
	/**
	 * A sample is in @loaded, which is not known to have gone. Read its tables, or end it.
	 * False if the sample must not take its names.
	 */
	bool (*use)(void *context, struct xp_loaded_code *loaded);
	/** May be NULL. A sample is at @address, where no code is known. */
	void (*missed)(void *context, uint64_t address);
	/** May be NULL. For programs that the provider names by itself. */
	bool (*lookup_bpf)(void *context, uint64_t address, struct xp_symbol *out);
};

/** The provider sets the members down to @when. The rest start as zeros. */
struct xp_kernel_code {
	const struct xp_kernel_provider *provider;
	void *context;
	char *build_id;          // from malloc(), or NULL
	uint64_t slide;          // from link-time addresses
	struct xp_orc_table orc; // may be empty; it stays the provider's
	uint64_t orc_slide;
	struct xp_time_bounds when; // of the sample at hand

	uint64_t text, text_size;
	// Freed, but the boot CPU's idle thread was called from it.
	uint64_t init_text, init_text_size;
	XP_ARRAY(struct xp_loaded_slot {
		struct xp_loaded_code *code;
		uint64_t reach; // the highest end so far, when they are sorted
	})
	loaded;
	bool is_sorted, has_changed;
	struct xp_code_line *lines;
	struct xp_kernel_unwinder *unwinder;
};

/** Find the kernel's own code by its symbols, and its slide as if it was linked as usual. */
void xp_kernel_code_find_text(struct xp_kernel_code *code);
void xp_kernel_code_clear(struct xp_kernel_code *code);

bool xp_kernel_code_is_built_in(const struct xp_kernel_code *code, uint64_t address);
/** One of the kernel's own functions, or zeros. */
struct xp_symbol xp_kernel_code_function(const struct xp_kernel_code *code, const char *name);

/** Take over @loaded, which may be the start of a larger block. This sets its id and end. */
void xp_kernel_code_add(struct xp_kernel_code *code, struct xp_loaded_code *loaded);
/** The last that was added with this @start and has not been ended, or NULL. */
struct xp_loaded_code *xp_kernel_code_at(struct xp_kernel_code *code, uint64_t start);
void xp_kernel_code_end(struct xp_kernel_code *code, struct xp_loaded_code *loaded, uint64_t until);
/** Free what no sample can still be in at time @now. Call this only between samples. */
void xp_kernel_code_forget(struct xp_kernel_code *code, uint64_t now);

struct xp_frame_ref xp_kernel_code_locate(struct xp_kernel_code *code, uint64_t address);
/** The same for @trace's frames from @first on, while they are in its text. Returns the next. */
uint32_t xp_kernel_code_locate_own(struct xp_kernel_code *code, const struct xp_trace *trace,
                                   uint32_t first, struct xp_frame_ref *out);
void xp_kernel_code_prepare_unwinder(struct xp_kernel_code *code);
/** As xp_unwind_kernel(), once the unwinder is prepared. */
void xp_kernel_code_unwind(struct xp_kernel_code *code, const struct xenprof_capture *capture,
                           struct xp_trace *trace, struct xp_user_regs *user);
