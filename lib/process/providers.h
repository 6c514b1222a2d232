// SPDX-License-Identifier: GPL-3.0-or-later
// All that lib/process learns of a machine, beside the events and samples that it is given. It
// makes no system call, so the machine may be this one or another domain. A stack comes with its
// sample.
#pragma once

#include <sys/types.h>

#include "lib/image/image.h"
#include "lib/process/go_stack.h"

struct xp_binary;
struct xp_cfi_row;
struct xp_process;
struct xp_region;
struct xp_tasks;

/** Addresses are the binary's own, as linked. */
struct xp_binary_ops {
	/** The address of the code at @offset in the file. */
	bool (*address_of_offset)(struct xp_binary *binary, uint64_t offset, uint64_t *address);
	/** The name is demangled, and lasts until the next lookup. */
	bool (*lookup)(struct xp_binary *binary, uint64_t address, struct xp_symbol *out);
	/** Copy an unwind table to @bytes. With NULL, give its address and size alone. */
	bool (*copy_section)(struct xp_binary *binary, const char *name, uint8_t *bytes,
	                     struct xp_section *out);
	/** Copy the bytes of the file from where it loads @address. */
	bool (*read)(struct xp_binary *binary, uint64_t address, void *bytes, size_t size);
	/** As that of an xp_cfi_source. NULL where the whole file is at hand. */
	void (*derive_row)(struct xp_binary *binary, bool is_caller, struct xp_cfi_row *row);
	void (*close)(struct xp_binary *binary);
};

/** A program or library. Its provider makes it the first member of a struct of its own. */
struct xp_binary {
	const struct xp_binary_ops *ops;
	const char *path;
	const char *build_id; // in hexadecimal, or ""
	uint64_t entry;       // or 0
	bool is_64_bit;
	bool has_guesses; // among the rows that were derived for it
	// If it holds a file open: how long it may, once its last user has gone. Else 0.
	uint64_t linger_ns;
	// The provider sets these to zero, and binaries.c keeps them.
	uint32_t slot, last_pid;
	uint64_t id, last_used, used_ns;
	struct xp_cfi *cfi;
	struct xp_go_unwinder go;
	uint64_t builtins_start, builtins_end; // of V8, as far as user_stack.c has met them
};

/** The dynamic linker's entry point has no CFI, and makes its two calls within 64 bytes. */
static inline bool xp_binary_is_at_entry(const struct xp_binary *binary, uint64_t address)
{
	return binary->entry && address - binary->entry < 64;
}

/** Which binary does @process have at @mapping? The process may have ended. */
struct xp_binary_query {
	const struct xp_tasks *tasks;
	const struct xp_process *process;
	const struct xp_region *mapping;
	struct xp_binary *const *open; // those of all providers, with NULL in free slots
	size_t nr_open;
};

/** Return one of query->open, or a new binary, or NULL. Never guess: a wrong name is worse than
 * none. */
typedef struct xp_binary *xp_binary_finder(void *context, const struct xp_binary_query *query);

/** What is in the machine's memory. */
struct xp_memory_provider {
	void *context;
	bool (*process_exists)(void *context, uint32_t pid);
	/** The binary as it is loaded. This is asked when there is no file for it. */
	xp_binary_finder *find_binary;
	/**
	 * Add what @process has at @address to its mappings, and take nothing from them. This may
	 * be NULL, where events tell of every mapping.
	 */
	struct xp_region *(*find_mapping)(void *context, struct xp_process *process,
	                                  uint64_t address);
};

struct xp_file_status {
	uint64_t size;
	bool is_deleted;
};

/** What is certain of the code that a process generates. */
enum xp_runtime_trait {
	XP_RUNTIME_KEEPS_FRAME_POINTERS = 1,
	XP_RUNTIME_KEEPS_CODE = 2, // it never puts other code at an address
	XP_RUNTIME_UNDECIDED = 4,  // its code elsewhere may tell
};

/** What is in the machine's file systems. A @file is a number of the provider's choice. */
struct xp_files_provider {
	void *context;
	xp_binary_finder *find_binary;
	/** The perf map that @process itself has written, or -1. */
	int (*open_perf_map)(void *context, const struct xp_process *process);
	/** A set of xp_runtime_trait, for a process with code at @address. This may be NULL. */
	unsigned int (*runtime_traits)(void *context, const struct xp_process *process,
	                               uint64_t address);
	bool (*stat)(void *context, int file, struct xp_file_status *out);
	ssize_t (*read)(void *context, int file, void *bytes, size_t size, uint64_t offset);
	void (*close)(void *context, int file);
};

struct xp_providers {
	const struct xp_memory_provider *memory;
	const struct xp_files_provider *files; // NULL if the files cannot be reached
};
