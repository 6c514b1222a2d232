// SPDX-License-Identifier: GPL-3.0-or-later
// Finding and decoding the symbol table that is built into Linux.
//
// Its arrays have no names in a stripped kernel. They come in this order:
//   before 6.4: offsets, base, count, names, markers, [sequence], tokens, token index
//   since:      count, names, markers, tokens, token index, offsets, base, sequence
// Before 4.6 there is no base, and the offsets are whole addresses. Linux 7 has no base either, and
// each offset counts from its own place.
#include "lib/symbols/kallsyms.h"

#include <string.h>

#include "lib/arch/registry.h"

#define NAMES_PER_MARKER 256
#define MAX_MARKER_STEP 65536
#define MAX_GUESSES 64 // each costs a pass over the table
#define MAX_TOKEN_TABLE_BYTES 16384
#define SEARCH_BYTES (256 * 1024)

static const struct {
	size_t alignment, marker_bytes;
} layouts[] = {
	{ .alignment = 8, .marker_bytes = 4 },
	{ .alignment = 4, .marker_bytes = 4 }, // Linux 7
	{ .alignment = 8, .marker_bytes = 8 }, // before 4.20
};

struct search {
	const struct xp_section *rodata;
	const struct xp_section_loader *loader;
	size_t loaded;
	int guesses;
};

/** Have the first @size bytes at hand, as far as there are any. */
static void load(struct search *search, size_t size)
{
	size = XP_MIN(size, search->rodata->size);
	if (size > search->loaded)
		search->loaded =
			search->loader ? search->loader->load(search->loader->context, size) : size;
}

static size_t aligned(const struct xp_kallsyms *table, size_t offset)
{
	return (offset + table->alignment - 1) & -table->alignment;
}

/** A little-endian number, or 0 outside the bytes. */
static inline uint64_t number_at(const struct xp_kallsyms *table, size_t offset, size_t width)
{
	uint64_t value = 0;

	if (offset < table->size && width <= table->size - offset)
		memcpy(&value, table->bytes + offset, width);
	return value;
}

static size_t token_at(const struct xp_kallsyms *table, size_t token)
{
	return table->tokens + number_at(table, table->token_index + 2 * token, 2);
}

static size_t after_string(const struct xp_kallsyms *table, size_t offset)
{
	const size_t start = offset;

	while (number_at(table, offset, 1) && offset - start < XP_KALLSYMS_NAME_BYTES)
		offset++;
	return offset + 1;
}

/** Whether @zero is the token for '0', in a table that its index agrees with. */
static bool check_tokens(struct xp_kallsyms *table, size_t zero)
{
	size_t offset = zero;

	for (int token = '0'; token < XP_KALLSYMS_TOKENS; token++)
		offset = after_string(table, offset);
	table->token_index = aligned(table, offset);
	table->tokens = zero - number_at(table, table->token_index + 2 * '0', 2);
	if (table->tokens >= zero || table->token_index + 2 * XP_KALLSYMS_TOKENS > table->size)
		return false;
	offset = table->tokens;
	for (int token = 0; token < XP_KALLSYMS_TOKENS; token++) {
		if (token_at(table, token) != offset)
			return false;
		offset = after_string(table, offset);
		if (number_at(table, offset - 1, 1))
			return false;
	}
	return offset <= table->token_index;
}

/** A character that occurs in some name is its own token, so the digits stand in a row. */
static bool find_digits(struct search *search, size_t *offset)
{
	const uint8_t *bytes = search->rodata->bytes;
	char digits[20] = { 0 };

	for (int i = 0; i < 10; i++)
		digits[2 * i] = '0' + i;
	for (;; *offset = search->loaded - sizeof(digits) + 1) {
		load(search, *offset + SEARCH_BYTES);
		if (search->loaded < *offset + sizeof(digits))
			return false;
		const uint8_t *found =
			memmem(bytes + *offset, search->loaded - *offset, digits, sizeof(digits));

		if (found) {
			*offset = found - bytes;
			return true;
		}
	}
}

static uint64_t marker(const struct xp_kallsyms *table, size_t index)
{
	const size_t offset = table->markers + table->marker_bytes * index;

	return table->marker_bytes == 4 ? number_at(table, offset, 4) : number_at(table, offset, 8);
}

/** Once this has passed, names are read with no check of bounds. */
static bool check_names(const struct xp_kallsyms *table)
{
	size_t offset = table->names;

	for (uint32_t i = 0; i < table->count; i++) {
		if (offset >= table->markers ||
		    (i % NAMES_PER_MARKER == 0 &&
		     marker(table, i / NAMES_PER_MARKER) != offset - table->names))
			return false;
		const size_t length = xp_kallsyms_take_length(table, &offset);

		offset += length;
	}
	return aligned(table, offset) == table->markers;
}

// Markers give the offset of every 256th name, so they start at 0 and rise by plausible steps.
static size_t count_markers(const struct xp_kallsyms *table)
{
	size_t count = 1;

	if (marker(table, 0))
		return 0;
	while (marker(table, count) >= marker(table, count - 1) + 2ULL * NAMES_PER_MARKER &&
	       marker(table, count) - marker(table, count - 1) < MAX_MARKER_STEP)
		count++;
	return count;
}

/** Look for the count, which lies before the last marker's worth of names. */
static bool find_count(struct search *search, struct xp_kallsyms *table, size_t nr_markers)
{
	const size_t last = marker(table, nr_markers - 2), word = table->alignment;

	for (size_t back = aligned(table, last); back < last + 2 * MAX_MARKER_STEP; back += word) {
		if (back + word > table->markers)
			break;
		table->names = table->markers - back;
		const uint64_t count = word == 4 ? number_at(table, table->names - 4, 4)
		                                 : number_at(table, table->names - 8, 8);

		// What follows the markers may look like one more.
		if (count <= (nr_markers - 2) * NAMES_PER_MARKER ||
		    count > nr_markers * NAMES_PER_MARKER)
			continue;
		table->count = count;
		if (search->guesses++ >= MAX_GUESSES)
			break;
		if (check_names(table))
			return true;
	}
	return false;
}

uint64_t xp_kallsyms_address(const struct xp_kallsyms *table, uint32_t index)
{
	const size_t place = table->offsets + 4ULL * index;
	int32_t offset;

	memcpy(&offset, table->bytes + place, sizeof(offset));
	if (!table->base)
		return table->offset_bytes == 8 ? number_at(table, place + 4ULL * index, 8)
		                                : table->address + place + offset;
	if (table->has_absolute)
		return offset >= 0 ? (uint64_t)offset : table->base - 1 - offset;
	return table->base + (uint32_t)offset;
}

static size_t offsets_size(const struct xp_kallsyms *table)
{
	return table->offset_bytes * table->count;
}

static size_t base_offset(const struct xp_kallsyms *table)
{
	return aligned(table, table->offsets + offsets_size(table));
}

/** Whether @offsets is the place of a kernel's addresses, which are sorted. */
static bool check_offsets(struct search *search, struct xp_kallsyms *table, size_t offsets,
                          bool has_base)
{
	if (offsets >= table->size)
		return false;
	table->offsets = offsets;
	load(search, base_offset(table) + 8);
	table->size = search->loaded;
	if (offsets_size(table) > table->size - offsets)
		return false;
	table->base = has_base ? number_at(table, base_offset(table), 8) : 0;
	table->has_absolute = (int32_t)number_at(table, offsets + 4ULL * (table->count - 1), 4) < 0;
	if ((has_base ? table->base : xp_kallsyms_address(table, table->count - 1)) <
	    xp_arch_by_id(XP_ARCH_X86_64)->kernel_text)
		return false;
	uint64_t previous = 0;

	for (uint32_t i = 0; i < table->count; i++) {
		const uint64_t address = xp_kallsyms_address(table, i);

		if (address < previous)
			return false;
		previous = address;
	}
	return true;
}

static bool find_offsets(struct search *search, struct xp_kallsyms *table)
{
	const size_t before = table->names - 16 - aligned(table, 4ULL * table->count);
	const size_t after = table->token_index + 2 * XP_KALLSYMS_TOKENS;

	table->offset_bytes = 4;
	// Sorted offsets from a base stay sorted as the other kind, but code precedes its data.
	if (check_offsets(search, table, before, true) ||
	    check_offsets(search, table, after, true) ||
	    (check_offsets(search, table, after, false) &&
	     xp_kallsyms_address(table, 1) < table->address))
		return true;
	table->offset_bytes = 8;
	return table->marker_bytes == 8 &&
	       check_offsets(search, table, table->names - 8 - offsets_size(table), false);
}

static bool try_markers(struct search *search, struct xp_kallsyms *table, size_t markers)
{
	table->markers = markers;
	const size_t nr_markers = markers % table->alignment ? 0 : count_markers(table);

	return nr_markers >= 4 &&
	       markers + nr_markers * table->marker_bytes <= table->token_index &&
	       search->guesses++ < MAX_GUESSES && find_count(search, table, nr_markers) &&
	       find_offsets(search, table);
}

/** Find the rest from the token for '0', in all layouts at once, since a miss is a long search. */
static bool find_arrays(struct search *search, size_t zero, struct xp_kallsyms *out)
{
	struct xp_kallsyms tables[XP_COUNT(layouts)];
	size_t count = 0;

	load(search, zero + MAX_TOKEN_TABLE_BYTES);
	for (size_t i = 0; i < XP_COUNT(layouts); i++) {
		tables[count] = (struct xp_kallsyms){ .bytes = search->rodata->bytes,
			                              .size = search->loaded,
			                              .address = search->rodata->address,
			                              .alignment = layouts[i].alignment,
			                              .marker_bytes = layouts[i].marker_bytes };
		count += check_tokens(&tables[count], zero);
	}
	for (size_t at = count ? tables[0].tokens & -4 : 0; at && search->guesses < MAX_GUESSES;
	     at -= 4) {
		if (number_at(&tables[0], at, 4))
			continue;
		for (size_t i = 0; i < count; i++)
			if (try_markers(search, &tables[i], at)) {
				*out = tables[i];
				return true;
			}
	}
	// Another try would be as long.
	search->guesses += count ? MAX_GUESSES / 4 : 0;
	return false;
}

bool xp_kallsyms_find(const struct xp_section *rodata, const struct xp_section_loader *loader,
                      struct xp_kallsyms *out)
{
	struct search search = { .rodata = rodata, .loader = loader };

	for (size_t at = 0; search.guesses++ < MAX_GUESSES && find_digits(&search, &at); at++)
		if (find_arrays(&search, at, out))
			return true;
	return false;
}

void xp_kallsyms_extract(struct xp_kallsyms *table, uint8_t *bytes)
{
	const size_t start = XP_MIN(table->offsets, table->names) & -8;
	const size_t end = XP_MAX(table->token_index + 2 * XP_KALLSYMS_TOKENS,
	                          table->offsets + offsets_size(table));

	// Only the base depends on where the kernel was put.
	if (table->base && base_offset(table) + 8 < table->names)
		memset(bytes + base_offset(table), 0, 8);
	table->size = end - start;
	table->bytes = memmove(bytes, bytes + start, table->size);
	table->address += start;
	table->names -= start;
	table->markers -= start;
	table->tokens -= start;
	table->token_index -= start;
	table->offsets -= start;
}

const char *xp_kallsyms_token(const struct xp_kallsyms *table, uint8_t token)
{
	return (const char *)table->bytes + token_at(table, token);
}

size_t xp_kallsyms_seek(const struct xp_kallsyms *table, uint32_t index)
{
	size_t offset = table->names + marker(table, index / NAMES_PER_MARKER);

	for (uint32_t left = index % NAMES_PER_MARKER; left; left--) {
		const size_t length = xp_kallsyms_take_length(table, &offset);

		offset += length;
	}
	return offset;
}

void xp_kallsyms_expand(const struct xp_kallsyms *table, size_t *offset, char *name)
{
	size_t used = 0;

	for (size_t left = xp_kallsyms_take_length(table, offset); left; left--) {
		const char *token = xp_kallsyms_token(table, table->bytes[(*offset)++]);

		while (*token && used < XP_KALLSYMS_NAME_BYTES - 1)
			name[used++] = *token++;
	}
	name[used] = name[XP_MAX(used, 1)] = '\0';
}

void xp_kallsyms_add(const struct xp_kallsyms *table, uint32_t first, uint32_t end,
                     struct xp_symtab *symbols)
{
	for (size_t i = first, offset = xp_kallsyms_seek(table, first); i < end; i++) {
		char name[XP_KALLSYMS_NAME_BYTES];

		xp_kallsyms_expand(table, &offset, name);
		xp_symtab_add(symbols, xp_kallsyms_address(table, i), 0, name[0], name + 1, NULL);
	}
}

bool xp_kallsyms_read(const struct xp_section *rodata, struct xp_symtab *symbols)
{
	struct xp_kallsyms table;
	const bool is_found = xp_kallsyms_find(rodata, NULL, &table);

	if (is_found)
		xp_kallsyms_add(&table, 0, table.count, symbols);
	return is_found;
}
