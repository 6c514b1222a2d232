// SPDX-License-Identifier: GPL-3.0-or-later
// The few patterns of x64 instructions that Windows' tables and exports leave to be recognised.
#pragma once

#include "lib/util/base.h"

#define XP_X64_MAX_POPS 16
#define XP_X64_EPILOGUE_BYTES 48
#define XP_X64_CALL_BYTES 7
#define XP_X64_ACCESSOR_BYTES 24
#define XP_X64_ENTRY_BYTES 64

enum xp_x64_match {
	XP_X64_MATCHES,
	XP_X64_DIFFERS,
	XP_X64_NEEDS_MORE,
};

/** What is left of an epilogue. */
struct xp_x64_epilogue {
	uint32_t freed_bytes; // of the stack, before the pops
	uint8_t nr_pops, pops[XP_X64_MAX_POPS];
	bool is_interrupt_return;
	bool is_direct_jump; // which ends an epilogue only if it leaves the function
	int64_t target;      // of that, from the first byte
};

/** A function that only fetches one member of a structure. */
struct xp_x64_accessor {
	bool is_per_cpu;      // the structure is not its argument, but a pointer in the CPU's data
	bool returns_address; // of the member
	uint32_t per_cpu_offset, offset;
};

/** Where a system call's entry finds things in the CPU's data. */
struct xp_x64_syscall_entry {
	uint32_t kernel_stack; // its top, where the user's state is pushed
	uint32_t kernel_root;  // the whole address space's CR3, with KVA shadow; else 0
};

enum xp_x64_match xp_x64_decode_epilogue(const uint8_t *code, size_t size,
                                         struct xp_x64_epilogue *out);
// Each of these takes the number of bytes that is defined above.
bool xp_x64_ends_in_call(const uint8_t *code);
bool xp_x64_decode_accessor(const uint8_t *code, struct xp_x64_accessor *out);
bool xp_x64_decode_syscall_entry(const uint8_t *code, struct xp_x64_syscall_entry *out);
