// SPDX-License-Identifier: GPL-3.0-or-later
// Linux's ORC unwind tables.
#pragma once

#include "lib/arch/linux.h"
#include "lib/image/image.h"

/** The sections .orc_unwind_ip and .orc_unwind of a kernel or a loaded module, sorted. */
struct xp_orc_table {
	uint64_t ips_address; // each of @ips is relative to its own address
	const int32_t *ips;
	const uint8_t *entries;
	size_t count;
	enum xp_orc_format format;
};

/** Tell the layout from a whole kernel's entries. Its modules have the same. */
enum xp_orc_format xp_orc_detect_format(const uint8_t *entries, size_t count);
/** The table of a kernel image, at its link-time addresses. It lasts as @image does. */
bool xp_orc_from_image(struct xp_image *image, struct xp_orc_table *out);
/** The entry for @address, which the caller knows to be in the code that @table is for. */
bool xp_orc_find(const struct xp_orc_table *table, uint64_t address, struct xp_orc_entry *out);

typedef bool xp_orc_reader(const void *context, uint64_t address, void *bytes, size_t size);

/** Copy a running kernel's table into one block, that of its ips. It gets no format. */
bool xp_orc_copy(xp_orc_reader *read, const void *context, uint64_t ips_address,
                 uint64_t entries_address, uint64_t count, struct xp_orc_table *out);
void xp_orc_free_copy(struct xp_orc_table *table);
