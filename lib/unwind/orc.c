// SPDX-License-Identifier: GPL-3.0-or-later
// Looking up and decoding ORC entries. The layouts are those of Linux's asm/orc_types.h.
#include "lib/unwind/orc.h"

#include <string.h>

#define REG_UNDEFINED 0
#define FLAGS_BYTE 5
#define ENTRIES_TO_SAMPLE 65536

enum xp_orc_format xp_orc_detect_format(const uint8_t *entries, size_t count)
{
	size_t twos = 0;
	uint8_t seen = 0;

	count = XP_MIN(count, ENTRIES_TO_SAMPLE);
	for (size_t i = 0; i < count; i++) {
		const uint8_t flags = entries[i * XP_ORC_ENTRY_BYTES + FLAGS_BYTE];

		twos += flags == 2;
		seen |= flags;
	}
	// Most entries are of the type for calls, which was 0 and became 2.
	if (twos > count / 2)
		return XP_ORC_FORMAT_6_4;
	return seen & 8 ? XP_ORC_FORMAT_6_3 : XP_ORC_FORMAT_4_14;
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
	return true;
}

static void decode(const uint8_t *bytes, enum xp_orc_format format, struct xp_orc_entry *out)
{
	const uint8_t flags = bytes[FLAGS_BYTE];

	memcpy(&out->sp_offset, bytes, 2);
	memcpy(&out->bp_offset, bytes + 2, 2);
	out->sp_base = bytes[4] & 15;
	out->bp_base = bytes[4] >> 4;
	if (format == XP_ORC_FORMAT_6_4) {
		out->type = flags & 7;
		out->signal = flags & 8;
		return;
	}
	const bool has_signal = format == XP_ORC_FORMAT_6_3;

	out->type = XP_ORC_CALL + (flags & 3);
	out->signal = has_signal ? flags & 4 : out->type != XP_ORC_CALL;
	if (out->sp_base == REG_UNDEFINED)
		out->type = flags & (has_signal ? 8 : 4) ? XP_ORC_END : XP_ORC_UNDEFINED;
}

static uint64_t address_of(const struct xp_orc_table *table, size_t index)
{
	return table->ips_address + index * sizeof(*table->ips) + table->ips[index];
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
	decode(table->entries + found * XP_ORC_ENTRY_BYTES, table->format, out);
	return true;
}
