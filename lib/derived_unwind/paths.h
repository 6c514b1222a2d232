// SPDX-License-Identifier: GPL-3.0-or-later
// Paths through a program's instructions, and what they do to the stack and frame pointers.
#pragma once

#include "lib/arch/registry.h"
#include "lib/process/providers.h"

#define XP_DECODED_BITS 14
#define XP_MAX_PATH_STEPS 16384 // for one row
#define XP_MAX_FRAME_BYTES (1 << 20)
#define XP_STACK_WORD_BYTES 8
#define XP_GOAL_ELSEWHERE                                                                          \
	UINT64_MAX // a goal in another binary, which only an indirect jump can reach
#define XP_GOAL_DISPATCH (UINT64_MAX - 1) // a goal that is any indirect jump before an epilogue
#define XP_UNKNOWN_VALUE ((struct xp_path_value){ .reg = XP_NO_REGISTER })

/** As in a row. */
struct xp_derived_rule {
	int32_t cfa_offset; // 0 if there is no rule
	int16_t bp_at;
	uint8_t cfa_reg;
};

struct xp_decoded {
	uint64_t key;
	struct xp_instruction instruction;
	uint32_t search; // the last one that passed it
	uint8_t size;
	struct xp_derived_rule rule; // of a call
};

/** A register's value where the search began, plus @offset; or the word that was stored there. */
struct xp_path_value {
	int32_t offset;
	uint8_t reg; // or XP_NO_REGISTER
	bool is_loaded;
};

struct xp_code_path {
	uint64_t address;
	struct xp_path_value sp, bp;
	struct xp_path_value slot,
		in_slot; // where the frame pointer was last saved, and what it was
	bool has_called;
	bool has_pushed;   // since the last of them, and not popped
	bool owes_pop;     // of the last one's arguments
	uint8_t alignment; // of the stack pointer at its calls
};

typedef XP_ARRAY(struct xp_code_path) xp_code_paths;

/** A cache of instructions, for all of one guest's binaries. */
struct xp_row_deriver {
	struct xp_binary *binary;
	uint32_t search, steps;
	bool is_open; // the last search met a jump or a hole that it could not follow
	xp_code_paths paths, after_calls;
	uint64_t interpreter; // the key of the last function whose rule at a dispatch was sought
	struct xp_derived_rule at_dispatch;
	// The cache fills from its start, so that a little code touches few pages of ours.
	uint16_t places[1 << XP_DECODED_BITS]; // by key: the place in the cache, or 0
	uint16_t last_place;
	struct xp_decoded cache[1 + (1 << XP_DECODED_BITS)];
};

struct xp_row_deriver *xp_row_deriver_new(void);
void xp_row_deriver_drop(struct xp_row_deriver **deriver);

/** NULL if its bytes are not there. The result is valid until the next call. */
struct xp_decoded *xp_deriver_decode(struct xp_row_deriver *deriver, uint64_t address);
struct xp_path_value xp_path_load(const struct xp_code_path *path, struct xp_path_value place);
/** Returns false if @path cannot be the program's, as its calls are not all aligned alike. */
bool xp_path_note_call(struct xp_code_path *path);
/**
 * Follow all branches. Returns true with @path at a return, or with a @goal at the instruction that
 * ends there. Unless it @passes_calls, those are left in after_calls.
 */
bool xp_path_search(struct xp_row_deriver *deriver, struct xp_code_path *path, uint64_t goal,
                    bool passes_calls);
/** The call that returns to @address, or NULL. */
struct xp_decoded *xp_call_before(struct xp_row_deriver *deriver, uint64_t address);
bool xp_may_start_function(struct xp_row_deriver *deriver, uint64_t address);

static inline bool xp_value_is_at(struct xp_path_value value, uint8_t reg)
{
	return value.reg == reg && !value.is_loaded;
}

static inline struct xp_path_value xp_value_plus(struct xp_path_value value, int32_t offset)
{
	if (offset &&
	    (value.is_loaded || llabs((int64_t)value.offset + offset) > XP_MAX_FRAME_BYTES))
		return XP_UNKNOWN_VALUE;
	value.offset += offset;
	return value;
}

static inline struct xp_path_value xp_path_get(const struct xp_code_path *path, uint8_t reg)
{
	return reg == XENPROF_REG_SP   ? path->sp
	       : reg == XENPROF_REG_BP ? path->bp
	                               : XP_UNKNOWN_VALUE;
}

static inline bool xp_value_keeps_bp(struct xp_path_value value)
{
	return xp_value_is_at(value, XENPROF_REG_BP) && !value.offset;
}

static inline struct xp_code_path xp_path_from(uint64_t address)
{
	return (struct xp_code_path){ .address = address,
		                      .sp.reg = XENPROF_REG_SP,
		                      .bp.reg = XENPROF_REG_BP,
		                      .slot = XP_UNKNOWN_VALUE };
}

/** The stack was aligned at the call of that function. */
static inline struct xp_code_path xp_path_from_function(uint64_t address)
{
	struct xp_code_path path = xp_path_from(address);

	path.has_called = true;
	path.alignment = XP_STACK_WORD_BYTES;
	return path;
}
