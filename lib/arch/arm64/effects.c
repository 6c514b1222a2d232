// SPDX-License-Identifier: GPL-3.0-or-later
// Only what prologues and epilogues do is followed. Any other write makes its register unknown.
#include "lib/arch/arm64/effects.h"

#include "lib/arch/arm64/encoding.h"

enum {
	X29 = 29,
	X30,
	SP_OR_ZERO,
};

/** A load or a store of one register or two. */
struct transfer {
	int64_t offset, step; // from the base to the address, and to the base's next value
	unsigned int count;
	bool is_load, is_vector, is_whole; // the last: of all 64 bits
};

static const struct xp_a64_value unknown;

/** NULL for a register that is not followed. */
static struct xp_a64_value *find(struct xp_a64_state *state, unsigned int number, bool may_be_sp)
{
	if (number == SP_OR_ZERO)
		return may_be_sp ? &state->sp : NULL;
	return number == X29 ? &state->bp : number == X30 ? &state->link : NULL;
}

static void set(struct xp_a64_value *reg, struct xp_a64_value value)
{
	if (reg)
		*reg = value;
}

static struct xp_a64_value sum(const struct xp_a64_value *reg, int64_t offset)
{
	if (!reg || reg->kind != XP_A64_SUM)
		return unknown;
	return (struct xp_a64_value){ XP_A64_SUM, reg->base, reg->offset + offset };
}

static struct xp_a64_value load(const struct xp_a64_state *state, struct xp_a64_value address)
{
	if (address.kind != XP_A64_SUM)
		return unknown;
	for (unsigned int age = 1; age <= XP_MIN(state->nr_stores, XP_COUNT(state->stores));
	     age++) {
		const size_t i = (state->nr_stores - age) % XP_COUNT(state->stores);

		if (state->stores[i].address.base == address.base &&
		    state->stores[i].address.offset == address.offset)
			return state->stores[i].value;
	}
	address.kind = XP_A64_LOADED;
	return address;
}

static void store(struct xp_a64_state *state, struct xp_a64_value address,
                  struct xp_a64_value value)
{
	if (address.kind != XP_A64_SUM)
		return;
	// NOLINTNEXTLINE(clang-analyzer-core.NullDereference): only a register is ever NULL
	const size_t i = state->nr_stores++ % XP_COUNT(state->stores);

	state->stores[i].address = address;
	state->stores[i].value = value;
}

static void apply_transfer(struct xp_a64_state *state, uint32_t word, struct transfer transfer)
{
	struct xp_a64_value *base = find(state, xp_a64_field(word, 5, 5), true);
	const struct xp_a64_value first = sum(base, transfer.offset);

	if (transfer.step)
		set(base, sum(base, transfer.step));
	for (unsigned int i = 0; !transfer.is_vector && i < transfer.count; i++) {
		struct xp_a64_value *reg = find(state, xp_a64_field(word, 10 * i, 5), false);
		const struct xp_a64_value address =
			transfer.is_whole ? sum(&first, 8L * i) : unknown;

		if (reg && transfer.is_load)
			*reg = load(state, address);
		else if (reg)
			store(state, address, *reg);
	}
}

/** Its two bits of mode say 1 for a step after the access, and 3 for one before. */
static struct transfer indexed(struct transfer transfer, unsigned int mode, int64_t offset)
{
	transfer.offset = mode == 1 ? 0 : offset;
	transfer.step = mode & 1 ? offset : 0;
	return transfer;
}

static struct transfer decode_pair(uint32_t word)
{
	const unsigned int size = xp_a64_field(word, 30, 2);
	const struct transfer transfer = { .count = 2,
		                           .is_load = xp_a64_field(word, 22, 1),
		                           .is_vector = xp_a64_field(word, 26, 1),
		                           .is_whole = size == 2 };
	const int scale = 4 << (transfer.is_vector ? size : size / 2);

	return indexed(transfer, xp_a64_field(word, 23, 2),
	               xp_a64_signed_field(word, 15, 7) * scale);
}

static struct transfer decode_single(uint32_t word)
{
	const unsigned int operation = xp_a64_field(word, 22, 2);
	struct transfer transfer = { .count = 1,
		                     .is_load = operation,
		                     .is_vector = xp_a64_field(word, 26, 1),
		                     .is_whole = xp_a64_field(word, 30, 2) == 3 && operation < 2 };

	if (xp_a64_field(word, 24, 1))
		transfer.offset = xp_a64_field(word, 10, 12) * 8L; // the size matters only if whole
	else if (xp_a64_field(word, 21, 1))
		transfer.is_whole = false; // an atomic, or with a register for its offset
	else
		return indexed(transfer, xp_a64_field(word, 10, 2),
		               xp_a64_signed_field(word, 12, 9));
	return transfer;
}

static void apply_constant_sum(struct xp_a64_state *state, uint32_t word)
{
	const int64_t amount = xp_a64_field(word, 10, 12) << 12 * xp_a64_field(word, 22, 1);

	set(find(state, xp_a64_field(word, 0, 5), true),
	    sum(find(state, xp_a64_field(word, 5, 5), true),
	        xp_a64_field(word, 30, 1) ? -amount : amount));
}

/** Where the others would have the zero register for their destination. */
static bool may_write_sp(uint32_t word)
{
	return (word & 0x3fe00000) == 0x0b200000 || // add or sub of an extended register
	       ((word & 0x1f800000) == 0x12000000 && xp_a64_field(word, 29, 2) != 3) || // and, orr
	       (word & 0xffa0f800) == 0x04205000; // SVE's addvl and addpl
}

void xp_a64_apply(struct xp_a64_state *state, uint32_t word)
{
	const bool is_arithmetic =
		(word & 0x1c000000) == 0x10000000 || (word & 0x0e000000) == 0x0a000000;

	if ((word & 0x3a000000) == 0x28000000)
		apply_transfer(state, word, decode_pair(word));
	else if ((word & 0x3a000000) == 0x38000000)
		apply_transfer(state, word, decode_single(word));
	else if ((word & 0xbe8003e0) == 0x0c8003e0) // vectors, with a step of the stack pointer
		state->sp = unknown;
	else if ((word & 0xbf800000) == 0x91000000)
		apply_constant_sum(state, word);
	else if (is_arithmetic || may_write_sp(word))
		set(find(state, xp_a64_field(word, 0, 5), may_write_sp(word)), unknown);
}
