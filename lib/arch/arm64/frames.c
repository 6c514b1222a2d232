// SPDX-License-Identifier: GPL-3.0-or-later
// On Arm64 the vDSO, the PLT and the return from a signal have no CFI. The rule for an instruction
// is found by following the code from there to a return, which shows what the frame holds.
#include "lib/arch/arm64/frames.h"

#include "lib/arch/arm64/effects.h"
#include "lib/arch/arm64/encoding.h"

#include "abi/sample.h"

#define MAX_STEPS 2048
#define MAX_PATHS 128
#define BLOCK_WORDS 64

#define MOV_X8_SIGRETURN 0xd2801168
#define SVC_0 0xd4000001
#define RET 0xd65f03c0

struct path {
	uint64_t ip;
	struct xp_a64_state state;
	bool is_after_call, is_done;
};

struct search {
	const struct xp_code_source *source;
	uint64_t block_end;
	uint32_t block[BLOCK_WORDS];
	unsigned int steps, nr_paths;
	struct path paths[MAX_PATHS];
};

/** Where there is no code this gives 0, which is no instruction. */
static uint32_t word_at(struct search *search, uint64_t address)
{
	const struct xp_code_source *source = search->source;
	const uint64_t within = address % sizeof(search->block), start = address - within;
	uint32_t word;

	if (search->block_end != start + sizeof(search->block))
		search->block_end =
			source->read(source->context, start, search->block, sizeof(search->block))
				? start + sizeof(search->block)
				: 0;
	if (search->block_end)
		return search->block[within / XP_A64_BYTES];
	return source->read(source->context, address, &word, sizeof(word)) ? word : 0;
}

/** A handler returns to the first instruction. The kernel is entered with the IP after both. */
static bool is_in_sigreturn(struct search *search, uint64_t ip, bool is_caller)
{
	for (uint64_t back = 0; back <= (is_caller ? 0 : 2 * XP_A64_BYTES); back += XP_A64_BYTES)
		if (word_at(search, ip - back) == MOV_X8_SIGRETURN &&
		    word_at(search, ip - back + XP_A64_BYTES) == SVC_0)
			return true;
	return false;
}

static void add_path(struct search *search, struct path path)
{
	for (unsigned int i = 0; i < search->nr_paths; i++)
		if (search->paths[i].ip == path.ip)
			return;
	if (search->nr_paths < MAX_PATHS)
		search->paths[search->nr_paths++] = path;
}

/** A call may never return, and then what follows is other code. So such paths come last. */
static struct path *next_path(struct search *search)
{
	struct path *best = NULL;

	for (struct path *path = search->paths; path < search->paths + search->nr_paths; path++)
		if (!path->is_done && (!best || best->is_after_call > path->is_after_call))
			best = path;
	return best;
}

/** Where the caller's @reg is, which has @value at a return. */
static bool find_saved(struct xp_a64_value value, uint8_t reg, struct xp_a64_value cfa,
                       int16_t *out)
{
	const int64_t offset = value.offset - cfa.offset;

	*out = (int16_t)(value.kind == XP_A64_LOADED ? offset : 0);
	if (value.kind == XP_A64_SUM)
		return value.base == reg && !value.offset;
	// What lay below the stack pointer at the start was not this frame's.
	return value.kind == XP_A64_LOADED && value.base == cfa.base && value.offset >= 0 &&
	       offset <= -(int64_t)sizeof(uint64_t) && offset > INT16_MIN;
}

static bool rule_at_return(const struct xp_a64_state *state, struct xp_frame_rule *out)
{
	const struct xp_a64_value cfa = state->sp;

	*out = (struct xp_frame_rule){ .cfa_reg = cfa.base, .cfa_offset = (int32_t)cfa.offset };
	return cfa.kind == XP_A64_SUM && cfa.base != XP_REG_LINK && cfa.offset >= 0 &&
	       cfa.offset <= INT32_MAX &&
	       find_saved(state->link, XP_REG_LINK, cfa, &out->return_at) &&
	       find_saved(state->bp, XENPROF_REG_BP, cfa, &out->bp_at);
}

/** The jump that ends a PLT's stub or a linker's veneer is a tail call. Any other may be a switch.
 */
static bool leaves_stub(struct search *search, struct path *path, uint32_t word)
{
	uint64_t before = path->ip - XP_A64_BYTES;

	if (word_at(search, before) == XP_A64_AUTIA1716)
		before -= XP_A64_BYTES;
	// add x16, x16, #offset; br x16 or x17
	if ((word & ~0x20U) != 0xd61f0200 || (word_at(search, before) & 0xffc003ff) != 0x91000210)
		return false;
	// The dynamic linker pops what the PLT's first stub pushes.
	if (word_at(search, before - 3 * XP_A64_BYTES) == XP_A64_PUSH_X16_X30)
		path->state.sp.offset += 2 * sizeof(uint64_t);
	return true;
}

/** How far a conditional branch goes, or 0 for any other instruction. */
static int64_t branch_words(uint32_t word)
{
	if ((word & 0xff000000) == 0x54000000 || (word & 0x7e000000) == 0x34000000) // b.cond, cbz
		return xp_a64_signed_field(word, 5, 19);
	return (word & 0x7e000000) == 0x36000000 ? xp_a64_signed_field(word, 5, 14) : 0; // tbz
}

static bool is_call(uint32_t word)
{
	return (word & 0xfc000000) == 0x94000000 || (word & 0xfeff0000) == 0xd63f0000;
}

static void go_on(struct search *search, struct path path, int64_t words)
{
	path.ip += words * XP_A64_BYTES;
	add_path(search, path);
}

/** Run @path to its next jump or call. Returns true if it comes to a return that gives a rule. */
static bool follow(struct search *search, struct path path, struct xp_frame_rule *out)
{
	for (; search->steps++ < MAX_STEPS; path.ip += XP_A64_BYTES) {
		const uint32_t word = word_at(search, path.ip);

		if (is_call(word)) {
			path.state.link.kind = XP_A64_UNKNOWN;
			path.is_after_call = true;
			go_on(search, path, 1);
			return false;
		}
		if ((word & 0xfc000000) == 0x14000000) { // b
			go_on(search, path, xp_a64_signed_field(word, 0, 26));
			return false;
		}
		// To a register: ret, retaa, retab, and br.
		if ((word & 0xfe000000) == 0xd6000000)
			return (word == RET || (word & ~0x400U) == 0xd65f0bff ||
			        leaves_stub(search, &path, word)) &&
			       rule_at_return(&path.state, out);
		if (!(word >> 16) || (word & 0xffe0001f) == 0xd4200000) // udf, brk
			return false;
		if (branch_words(word))
			go_on(search, path, branch_words(word));
		else
			xp_a64_apply(&path.state, word);
	}
	return false;
}

bool xp_arm64_derive_frame(const struct xp_code_source *source, uint64_t ip, bool is_caller,
                           struct xp_frame_rule *out)
{
	XP_AUTO_FREE struct search *search = xp_alloc(1, sizeof(*search));

	search->source = source;
	if (ip % XP_A64_BYTES)
		return false;
	if (is_in_sigreturn(search, ip, is_caller)) {
		*out = (struct xp_frame_rule){ .is_signal = true };
		return true;
	}
	add_path(search, (struct path){
				 .ip = ip,
				 .state = { .bp = { XP_A64_SUM, XENPROF_REG_BP, 0 },
	                                    .link = { is_caller ? XP_A64_UNKNOWN : XP_A64_SUM,
	                                              XP_REG_LINK, 0 },
	                                    .sp = { XP_A64_SUM, XENPROF_REG_SP, 0 } },
			 });
	for (struct path *path; (path = next_path(search));) {
		const struct path start = *path;

		path->is_done = true;
		if (follow(search, start, out))
			return true;
	}
	return false;
}
