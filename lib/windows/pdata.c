// SPDX-License-Identifier: GPL-3.0-or-later
// Searching a table of functions that has holes, and reading its entries' unwind information.
#include "lib/windows/pdata.h"

#define ENTRY_BYTES sizeof(struct xp_pe_function)
#define MAX_HOLE_PAGES 16 // that a search looks past
#define INDIRECT 1        // in an entry's pointer: it is to another entry
#define CHAINED 4

struct info_header {
	uint8_t version_and_flags, prologue_bytes, nr_codes, frame;
};

static uint64_t place_of(const struct xp_pe *pe, int64_t index)
{
	return pe->header.functions.start + index * ENTRY_BYTES;
}

/** The nearest entry in that @direction that is clear of a page which entry @index is in. */
static int64_t leave_page(const struct xp_pe *pe, int64_t index, int direction)
{
	const int64_t size = ENTRY_BYTES;
	const int64_t first = place_of(pe, index) % XP_PAGE_BYTES;
	const int64_t last = (first + size - 1) % XP_PAGE_BYTES;

	if (direction > 0)
		return index + (XP_PAGE_BYTES - first + size - 1) / size;
	return index - 1 - last / size;
}

/** Read an entry from @low up to @high, as near the middle as is resident. Returns which, or -1. */
static int64_t probe(struct xp_pe *pe, int64_t low, int64_t high, struct xp_pe_function *out)
{
	for (int direction = 1; direction >= -1; direction -= 2) {
		int64_t index = (low + high) / 2;

		for (int i = 0; i <= MAX_HOLE_PAGES && index >= low && index < high; i++) {
			if (xp_pe_read(pe, place_of(pe, index), out, sizeof(*out)))
				return index;
			index = leave_page(pe, index, direction);
		}
	}
	return -1;
}

enum xp_pe_lookup xp_pe_find_function(struct xp_pe *pe, uint32_t rva, struct xp_pe_function *out)
{
	const bool had_lacked_page = pe->lacked_page;
	int64_t low = 0, high = pe->header.functions.size / ENTRY_BYTES;

	if (!xp_pe_has_functions(&pe->header))
		return XP_PE_UNKNOWN;
	while (low < high) {
		const int64_t index = probe(pe, low, high, out);

		if (index < 0)
			return XP_PE_UNKNOWN;
		if (rva < out->begin)
			high = index;
		else if (rva >= out->end)
			low = index + 1;
		else
			break;
	}
	pe->lacked_page = had_lacked_page;
	return low < high ? XP_PE_FOUND : XP_PE_NO_ENTRY;
}

bool xp_pe_read_unwind_info(struct xp_pe *pe, const struct xp_pe_function *function,
                            struct xp_pe_unwind_info *out)
{
	struct info_header header = { .version_and_flags = 1 | CHAINED << 3 };
	const uint64_t codes = function->unwind_info + sizeof(header);
	uint64_t parent = function->unwind_info - INDIRECT;

	// An indirect entry is like a chained one that has no codes of its own.
	if (!(function->unwind_info & INDIRECT)) {
		if (!xp_pe_read(pe, function->unwind_info, &header, sizeof(header)))
			return false;
		parent = codes + (header.nr_codes + header.nr_codes % 2) * sizeof(*out->codes);
	}
	out->version = header.version_and_flags & 7;
	out->is_chained = header.version_and_flags >> 3 & CHAINED;
	out->prologue_bytes = header.prologue_bytes;
	out->nr_codes = header.nr_codes;
	out->frame_register = header.frame & 15;
	out->frame_offset = header.frame & ~15;
	return (out->version == 1 || out->version == 2) &&
	       xp_pe_read(pe, codes, out->codes, out->nr_codes * sizeof(*out->codes)) &&
	       (!out->is_chained || xp_pe_read(pe, parent, &out->parent, sizeof(out->parent)));
}

bool xp_pe_find_primary(struct xp_pe *pe, struct xp_pe_function *function)
{
	struct xp_pe_unwind_info info;

	for (int i = 0; i <= XP_PE_MAX_CHAIN && xp_pe_read_unwind_info(pe, function, &info); i++) {
		if (!info.is_chained)
			return true;
		*function = info.parent;
	}
	return false;
}
