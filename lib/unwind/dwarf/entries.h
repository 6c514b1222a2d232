// SPDX-License-Identifier: GPL-3.0-or-later
// Finding the FDE for an address in a binary's .eh_frame or .debug_frame, with little read.
#pragma once

#include <string.h>

#include "lib/arch/registry.h"
#include "lib/symbols/section.h"

struct xp_cfi_row;

/** Where a binary's unwind tables come from. */
struct xp_cfi_source {
	const struct xp_arch *arch; // or NULL, for this machine's
	struct xp_section_source sections;
	/** May be NULL. Fill in a @row that the tables lack, if the code tells. */
	void (*derive)(void *context, bool is_caller, struct xp_cfi_row *row);
};

/** Reading past the end gives zeros, and sets @has_failed. */
struct xp_cfi_bytes {
	const uint8_t *next, *end;
	bool has_failed;
};

static inline uint64_t xp_cfi_take(struct xp_cfi_bytes *bytes, size_t size)
{
	uint64_t value = 0;

	if (size > (size_t)(bytes->end - bytes->next)) {
		bytes->has_failed = true;
		return 0;
	}
	memcpy(&value, bytes->next, size);
	bytes->next += size;
	return value;
}

static inline uint64_t xp_cfi_take_leb128(struct xp_cfi_bytes *bytes, bool is_signed)
{
	uint64_t value = 0;

	for (unsigned int shift = 0; shift < 63; shift += 7) {
		const uint64_t byte = xp_cfi_take(bytes, 1);

		value |= (byte & 0x7f) << shift;
		if (byte < 0x80)
			return is_signed && byte & 0x40 ? value | UINT64_MAX << (shift + 7) : value;
	}
	bytes->has_failed = true;
	return 0;
}

/** Step over a length, and then that many bytes. */
static inline void xp_cfi_skip_block(struct xp_cfi_bytes *bytes)
{
	const uint64_t size = xp_cfi_take_leb128(bytes, false), left = bytes->end - bytes->next;

	bytes->has_failed |= size > left;
	bytes->next += XP_MIN(size, left);
}

/** Where a CIE's or an FDE's bytes are. */
struct xp_cfi_entry {
	uint32_t offset, size;
	uint32_t program; // where its instructions start, from its own start
};

struct xp_cie {
	struct xp_cfi_entry entry;
	uint8_t encoding; // of its FDEs' addresses
	bool has_augmentation_data, is_signal;
	uint64_t code_alignment, data_alignment, return_reg;
};

#define XP_CHECKPOINT_BYTES 24 // of instructions, at least, from one to the next

/** How far an FDE's instructions had come, so that they need not be run from the start. */
struct xp_cfi_checkpoint {
	uint32_t code, next; // offsets in the function, and in the FDE. The second is 0 if unused
	uint64_t rules[4];   // in the form of whoever runs them
};

/** A function's FDE. */
struct xp_fde {
	uint64_t start, size; // of its code
	uint64_t address;     // of the FDE itself
	struct xp_cfi_entry entry;
	const struct xp_cie *cie;
	struct xp_cfi_checkpoint *checkpoints; // room, kept with the FDE, that starts as zeros
	size_t nr_checkpoints;
	const uint8_t *bytes; // that both entries' offsets count from
};

struct xp_cfi_entries;

/** This reads nothing yet. */
struct xp_cfi_entries *xp_cfi_entries_new(const struct xp_cfi_source *source);
void xp_cfi_entries_drop(struct xp_cfi_entries **entries);
/** What @out points to lasts until the next search. */
bool xp_cfi_entries_find(struct xp_cfi_entries *entries, uint64_t address, struct xp_fde *out);
/** Look again, when next asked, for the sections that were absent. */
void xp_cfi_entries_retry(struct xp_cfi_entries *entries);
