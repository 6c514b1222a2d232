// SPDX-License-Identifier: GPL-3.0-or-later
// A wrong rule takes some other word for a return address: a stale one, a pointer to a function,
// or that of a frame further out. Each pair of frames is judged once.
#include "lib/derived_unwind/callers.h"

#include "lib/arch/registry.h"
#include "lib/process/binaries.h"
#include "lib/unwind/cfi.h"
#include "lib/util/hash.h"

// The low bits of a verdict. The others are of the pair's hash.
#define IS_JUDGED 2U
#define IS_FALSE 1U

static bool is_in_binary(const struct xp_frame_ref *frame)
{
	return frame->image_id >= XP_IMAGE_ID_FIRST_FREE &&
	       frame->address < xp_host_arch->kernel_space;
}

static bool is_resident(const struct xp_frame_ref *frame)
{
	struct xp_binary *binary = frame->owner;

	return binary->ops->read(binary, frame->address, &(char){ 0 }, 1);
}

static const struct xp_cfi_row *row_at(const struct xp_code_place *place)
{
	return xp_cfi_row(xp_binary_cfi(place->binary), place->address, place->is_call);
}

/** Whether @row holds at the end of @path, which begins at a function's start, as far as it shows.
 */
static bool fits_path(const struct xp_cfi_row *row, const struct xp_code_path *path)
{
	const struct xp_path_value cfa =
		xp_value_plus(xp_path_get(path, row->cfa_reg), row->cfa_offset);

	if (!xp_value_is_at(path->sp, XENPROF_REG_SP))
		return !xp_value_is_at(cfa, XENPROF_REG_SP) || cfa.offset == XP_STACK_WORD_BYTES;
	return xp_value_is_at(cfa, XENPROF_REG_SP) && cfa.offset == XP_STACK_WORD_BYTES &&
	       xp_value_keeps_bp(row->saved_at[1]
	                                 ? xp_path_load(path, xp_value_plus(cfa, row->saved_at[1]))
	                                 : path->bp);
}

bool xp_may_be_caller(struct xp_row_deriver *deriver, const struct xp_cfi_row *row,
                      const struct xp_code_place *callee, const struct xp_code_place *caller)
{
	deriver->binary = caller->binary;
	const struct xp_decoded *call = xp_call_before(deriver, caller->address + 1);

	if (!call || !call->instruction.target)
		return call;
	struct xp_code_path path = xp_path_from_function(call->instruction.target);
	uint64_t goal = XP_GOAL_ELSEWHERE;

	if (callee->binary == caller->binary) {
		const struct xp_decoded *at =
			callee->is_call ? NULL : xp_deriver_decode(deriver, callee->address);

		goal = callee->address + (at ? at->size : 1);
	}
	deriver->steps = 0;
	if (xp_path_search(deriver, &path, goal, true))
		return fits_path(row, &path);
	return deriver->is_open || deriver->steps == XP_MAX_PATH_STEPS;
}

static bool is_false(struct xp_row_deriver *deriver, const struct xp_frame_ref *frame, bool is_call)
{
	const struct xp_code_place callee = { .binary = frame[0].owner,
		                              .address = frame[0].address,
		                              .is_call = is_call };
	const struct xp_code_place caller = { .binary = frame[1].owner,
		                              .address = frame[1].address,
		                              .is_call = true };

	// Go's own table comes before any row.
	if (xp_go_table_covers(xp_binary_go_table(callee.binary), callee.address))
		return false;
	const struct xp_cfi_row row = *row_at(&callee);

	// A signal's handler returns to code that has not called it, and whose rules are complex.
	return row.is_guess && !xp_may_be_caller(deriver, &row, &callee, &caller) &&
	       row_at(&caller)->kind != XP_ROW_COMPLEX;
}

/** Keep the verdict on @frame and its caller at @verdict, which may hold another pair's. */
static __attribute__((noinline)) bool judge(struct xp_row_deriver *deriver,
                                            const struct xp_frame_ref *frame, bool is_first,
                                            uint32_t if_true, uint32_t *verdict)
{
	if (*verdict == (if_true | IS_FALSE))
		return false;
	*verdict = if_true;
	if (!is_in_binary(&frame[1]) ||
	    !is_false(deriver, frame, !is_first && frame[-1].address < xp_host_arch->kernel_space))
		return true;
	// The page of the call may yet come.
	*verdict = is_resident(&frame[1]) ? if_true | IS_FALSE : 0;
	return false;
}

static uint64_t key_of(const struct xp_frame_ref *frame)
{
	return frame->address ^ frame->image_id << 40;
}

void xp_cut_at_false_caller(struct xp_callers *callers, struct xp_row_deriver *deriver,
                            struct xp_description *stack)
{
	const struct xp_frame_ref *const first = stack->frames;
	const struct xp_frame_ref *const last = first + XP_MAX(stack->depth, 1) - 1;
	const void *exact = NULL; // the last owner with no guesses

	for (const struct xp_frame_ref *frame = first; frame < last; frame++) {
		if (frame->owner == exact)
			continue;
		if (!is_in_binary(frame) || !((struct xp_binary *)frame->owner)->has_guesses) {
			exact = frame->owner;
			continue;
		}
		const uint64_t key = xp_hash_mix(key_of(&frame[0]), key_of(&frame[1]));
		uint32_t *verdict = &callers->verdicts[key >> (64 - XP_CALLERS_BITS)];
		const uint32_t if_true = ((uint32_t)key | IS_JUDGED) & ~IS_FALSE;

		if (*verdict != if_true &&
		    !judge(deriver, frame, frame == first, if_true, verdict)) {
			stack->depth = frame - first + 1;
			stack->end = XENPROF_END_NO_UNWIND_DATA;
			return;
		}
	}
}
