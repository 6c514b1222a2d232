// SPDX-License-Identifier: GPL-3.0-or-later
// Reading the export directory. Its names are sorted, and each has an index into its addresses.
#include "lib/windows/exports.h"

#include <string.h>

#define MAX_NAMES 65536 // as indices have 16 bits

struct directory {
	uint32_t flags, timestamp, version, name, first_ordinal;
	uint32_t nr_addresses, nr_names, addresses, names, indices;
};

struct xp_pe_export {
	uint32_t rva, name;
	uint32_t rank; // among the names
};

static bool read_directory(struct xp_pe *pe, struct directory *out)
{
	return pe->header.exports.size >= sizeof(*out) &&
	       xp_pe_read(pe, pe->header.exports.start, out, sizeof(*out)) &&
	       out->nr_names <= MAX_NAMES;
}

static bool read_name(struct xp_pe *pe, const struct directory *directory, uint64_t rank,
                      uint32_t *name)
{
	return xp_pe_read(pe, directory->names + rank * sizeof(*name), name, sizeof(*name));
}

static uint32_t address_of(struct xp_pe *pe, const struct directory *directory, uint64_t rank)
{
	uint16_t index;
	uint32_t rva;

	if (!xp_pe_read(pe, directory->indices + rank * sizeof(index), &index, sizeof(index)) ||
	    index >= directory->nr_addresses ||
	    !xp_pe_read(pe, directory->addresses + index * sizeof(rva), &rva, sizeof(rva)))
		return 0;
	// An address in the directory itself is text, which forwards to another image.
	return rva - pe->header.exports.start < pe->header.exports.size ? 0 : rva;
}

static int compare_exports(const void *left, const void *right)
{
	const struct xp_pe_export *a = left, *b = right;

	if (a->rva != b->rva)
		return a->rva < b->rva ? -1 : 1;
	return (int)a->rank - (int)b->rank;
}

void xp_pe_exports_read(struct xp_pe_exports *exports, struct xp_pe *pe)
{
	const bool had_lacked_page = pe->lacked_page;
	struct directory directory;

	pe->lacked_page = false;
	exports->by_address.count = 0;
	const uint32_t count = read_directory(pe, &directory) ? directory.nr_names : 0;

	for (uint32_t rank = 0; rank < count; rank++) {
		struct xp_pe_export export = { .rva = address_of(pe, &directory, rank),
			                       .rank = rank };

		if (export.rva && read_name(pe, &directory, rank, &export.name))
			XP_PUSH(&exports->by_address, export);
	}
	if (exports->by_address.count)
		qsort(exports->by_address.items, exports->by_address.count,
		      sizeof(struct xp_pe_export), compare_exports);
	exports->is_whole = !pe->lacked_page;
	pe->lacked_page = had_lacked_page;
}

void xp_pe_exports_clear(struct xp_pe_exports *exports)
{
	free(exports->by_address.items);
	*exports = (struct xp_pe_exports){ 0 };
}

uint32_t xp_pe_exports_name_at(const struct xp_pe_exports *exports, uint32_t rva)
{
	const struct xp_pe_export *items = exports->by_address.items;
	size_t low = 0, high = exports->by_address.count;

	while (low < high) {
		const size_t middle = (low + high) / 2;

		if (items[middle].rva < rva)
			low = middle + 1;
		else
			high = middle;
	}
	return low < exports->by_address.count && items[low].rva == rva ? items[low].name : 0;
}

uint32_t xp_pe_find_export(struct xp_pe *pe, const char *name)
{
	struct directory directory;

	if (!read_directory(pe, &directory))
		return 0;
	for (uint32_t low = 0, high = directory.nr_names, at; low < high;) {
		const uint32_t middle = (low + high) / 2;
		XP_AUTO_FREE char *other =
			read_name(pe, &directory, middle, &at) ? xp_pe_read_string(pe, at) : NULL;

		if (!other)
			break;
		const int order = strcmp(other, name);

		if (!order)
			return address_of(pe, &directory, middle);
		if (order < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return 0;
}

char *xp_pe_export_name(struct xp_pe *pe)
{
	struct directory directory;

	return read_directory(pe, &directory) && directory.name
	               ? xp_pe_read_string(pe, directory.name)
	               : NULL;
}
