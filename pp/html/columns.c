// SPDX-License-Identifier: GPL-3.0-or-later
// Encoding the page's columns as varints, deflating them, and printing them in base64.
#include "pp/html/columns.h"

#include <glib.h>
#include <inttypes.h>
#include <string.h>
#include <zlib.h>

#include "lib/export/export.h"
#include "lib/util/varint.h"

#define COMPRESSION_LEVEL 3 // higher ones take twice the time, to save a twentieth

struct xp_page_column {
	const char *table, *name;
	bool is_text;
	uint64_t count, largest;
	XP_ARRAY(uint8_t) bytes;
};

struct xp_page_columns {
	XP_ARRAY(struct xp_page_column *) all;
};

struct xp_page_columns *xp_page_columns_new(void)
{
	return xp_alloc(1, sizeof(struct xp_page_columns));
}

void xp_page_columns_drop(struct xp_page_columns **pointer)
{
	struct xp_page_columns *set = XP_TAKE(*pointer);

	if (!set)
		return;
	for (size_t i = 0; i < set->all.count; i++) {
		free(set->all.items[i]->bytes.items);
		free(set->all.items[i]);
	}
	free(set->all.items);
	free(set);
}

struct xp_page_column *xp_page_column_new(struct xp_page_columns *set, const char *table,
                                          const char *name)
{
	struct xp_page_column *column = xp_alloc(1, sizeof(*column));

	*column = (struct xp_page_column){ .table = table, .name = name };
	XP_PUSH(&set->all, column); // NOLINT(bugprone-sizeof-expression)
	return column;
}

void xp_page_column_add(struct xp_page_column *column, uint64_t number)
{
	const uint8_t *end = xp_put_varint(XP_EXTEND(&column->bytes, XP_MAX_VARINT_BYTES), number);

	column->bytes.count = end - column->bytes.items;
	column->largest = XP_MAX(column->largest, number);
	column->count++;
}

void xp_page_column_add_series(struct xp_page_column *column, const double *values, size_t count,
                               double unit)
{
	double owed = 0;

	for (size_t i = 0; i < count; i++) {
		const double exact = values[i] / unit + owed,
			     rounded = values[i] ? round(exact) : 0;

		xp_page_column_add(column, 2 * xp_whole_number(fabs(rounded)) + (rounded < 0));
		owed = exact - rounded;
	}
}

void xp_page_column_add_label(struct xp_page_column *column, const char *label)
{
	const size_t length = strlen(label);

	*(char *)mempcpy(XP_EXTEND(&column->bytes, length + 1), label, length) = '\n';
	column->is_text = true;
	column->count++;
}

void xp_page_columns_print(const struct xp_page_columns *set, FILE *out)
{
	g_autoptr(GByteArray) all = g_byte_array_new();

	fputs("\"columns\": [", out);
	for (size_t i = 0; i < set->all.count; i++) {
		const struct xp_page_column *column = set->all.items[i];

		fprintf(out,
		        "%s\n{\"table\": \"%s\", \"name\": \"%s\", \"is_text\": %s, "
		        "\"count\": %" PRIu64 ", \"largest\": %" PRIu64 ", \"bytes\": %zu}",
		        i ? "," : "", column->table, column->name,
		        column->is_text ? "true" : "false", column->count, column->largest,
		        column->bytes.count);
		g_byte_array_append(all, column->bytes.items, column->bytes.count);
	}
	uLongf size = compressBound(all->len);
	XP_AUTO_FREE uint8_t *deflated = xp_alloc(size, 1);

	// It has room, so it can fail only for want of memory.
	if (compress2(deflated, &size, all->data, all->len, COMPRESSION_LEVEL) != Z_OK)
		abort();
	g_autofree char *text = g_base64_encode(deflated, size);

	fprintf(out, "],\n\"deflated\": \"%s\"\n", text);
}
