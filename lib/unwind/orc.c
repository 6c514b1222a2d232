// SPDX-License-Identifier: GPL-3.0-or-later
// Finding ORC tables, and an address's entry.
#include "lib/unwind/orc.h"

#include <string.h>

#include "lib/arch/registry.h"

#define MAX_ENTRIES (4 << 20)

struct placed_entry {
	uint64_t address;
	bool ends_section;
	uint8_t bytes[XP_ORC_ENTRY_BYTES];
};

enum xp_orc_format xp_orc_detect_format(const uint8_t *entries, size_t count)
{
	return xp_host_arch->detect_orc_format(entries, count);
}

static uint64_t address_of(const struct xp_orc_table *table, size_t index)
{
	return table->ips_address + index * sizeof(*table->ips) + table->ips[index];
}

static bool is_sorted(const struct xp_orc_table *table)
{
	for (size_t i = 1; i < table->count; i++)
		if (address_of(table, i) < address_of(table, i - 1))
			return false;
	return true;
}

static int compare_entries(const void *left, const void *right)
{
	const struct placed_entry *a = left, *b = right;

	if (a->address != b->address)
		return a->address < b->address ? -1 : 1;
	return b->ends_section - a->ends_section;
}

/** In place, as Linux before 5.6 does when it boots. */
static void sort_table(const struct xp_orc_table *table, int32_t *ips, uint8_t *entries)
{
	XP_AUTO_FREE struct placed_entry *placed = xp_alloc(table->count, sizeof(*placed));
	struct xp_orc_entry entry;

	for (size_t i = 0; i < table->count; i++) {
		memcpy(placed[i].bytes, entries + i * XP_ORC_ENTRY_BYTES, XP_ORC_ENTRY_BYTES);
		xp_host_arch->decode_orc_entry(placed[i].bytes, table->format, &entry);
		placed[i].address = address_of(table, i);
		placed[i].ends_section = entry.type == XP_ORC_UNDEFINED;
	}
	qsort(placed, table->count, sizeof(*placed), compare_entries);
	for (size_t i = 0; i < table->count; i++) {
		memcpy(entries + i * XP_ORC_ENTRY_BYTES, placed[i].bytes, XP_ORC_ENTRY_BYTES);
		ips[i] = (int32_t)(placed[i].address - table->ips_address - i * sizeof(*ips));
	}
}

bool xp_orc_from_image(struct xp_image *image, struct xp_orc_table *out)
{
	struct xp_section ips, entries;

	if (!xp_image_section(image, ".orc_unwind_ip", &ips) ||
	    !xp_image_section(image, ".orc_unwind", &entries) ||
	    ips.size / sizeof(*out->ips) != entries.size / XP_ORC_ENTRY_BYTES)
		return false;
	*out = (struct xp_orc_table){ .ips_address = ips.address,
		                      .ips = (const void *)ips.bytes,
		                      .entries = entries.bytes,
		                      .count = ips.size / sizeof(*out->ips) };
	out->format = xp_orc_detect_format(out->entries, out->count);
	// The bytes are the image's own copy, and only this function reads them.
	if (!is_sorted(out))
		sort_table(out, (int32_t *)ips.bytes, (uint8_t *)entries.bytes);
	return true;
}

bool xp_orc_find(const struct xp_orc_table *table, uint64_t address, struct xp_orc_entry *out)
{
	size_t found = 0;

	// The last of equals, since the entry that ends one section sorts before the next's first.
	for (size_t count = table->count; count > 1; count -= count / 2)
		if (address_of(table, found + count / 2) <= address)
			found += count / 2;
	if (!table->count || address_of(table, found) > address)
		return false;
	xp_host_arch->decode_orc_entry(table->entries + found * XP_ORC_ENTRY_BYTES, table->format,
	                               out);
	return true;
}

bool xp_orc_copy(xp_orc_reader *read, const void *context, uint64_t ips_address,
                 uint64_t entries_address, uint64_t count, struct xp_orc_table *out)
{
	if (!ips_address || !entries_address || !count || count > MAX_ENTRIES)
		return false;
	XP_AUTO_FREE int32_t *ips = xp_alloc(count, sizeof(*ips) + XP_ORC_ENTRY_BYTES);
	uint8_t *entries = (uint8_t *)(ips + count);

	if (!read(context, ips_address, ips, count * sizeof(*ips)) ||
	    !read(context, entries_address, entries, count * XP_ORC_ENTRY_BYTES))
		return false;
	*out = (struct xp_orc_table){
		.ips_address = ips_address, .ips = XP_TAKE(ips), .entries = entries, .count = count
	};
	return true;
}

void xp_orc_free_copy(struct xp_orc_table *table)
{
	free((void *)table->ips);
	*table = (struct xp_orc_table){ 0 };
}
