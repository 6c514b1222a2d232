// SPDX-License-Identifier: GPL-3.0-or-later
// Unwinding x64 code by a PE image's tables. An address is first made a rule, which can be cached.
#pragma once

#include "lib/unwind/frame.h"
#include "lib/windows/pdata.h"

#define XP_PE_NR_REGS 16

/** Registers are numbered as in a capture. Offsets are from the value of register @base. */
struct xp_pe_rule {
	uint8_t base;
	bool is_machine_frame; // the CPU saved the caller's state, as for an interrupt
	bool is_assumed;       // the code has no entry, which is right only for a leaf
	uint16_t saved;        // a bit for each of @offsets
	int32_t return_offset;
	int32_t offsets[XP_PE_NR_REGS];
};

struct xp_pe_cursor {
	uint64_t regs[XENPROF_NR_REGS];
	uint32_t known;   // a bit for each
	bool interrupted; // the IP is the next instruction to run, and no return address
};

/** The rule at @rva, which unless the code was @interrupted is a return address less one. */
bool xp_pe_find_rule(struct xp_pe *pe, uint32_t rva, bool interrupted, struct xp_pe_rule *out);
/** Whether the instruction that ends with the byte at @rva may be a call. */
bool xp_pe_is_call(struct xp_pe *pe, uint32_t rva);

/** Move @cursor to the caller. Returns 0, or else a XENPROF_END_*. */
uint32_t xp_pe_step(const struct xp_pe_rule *rule, const struct xp_stack_copy *stack,
                    struct xp_pe_cursor *cursor);
