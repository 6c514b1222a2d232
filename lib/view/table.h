// SPDX-License-Identifier: GPL-3.0-or-later
// A table of results, printed as text, CSV or JSON.
#pragma once

#include <stdio.h>

#include "lib/util/error.h"

enum xp_table_format {
	XP_TABLE_TEXT,
	XP_TABLE_JSON,
	XP_TABLE_CSV
};

enum xp_column_type {
	XP_COLUMN_TEXT,
	XP_COLUMN_DIGITS, // text that is a number, or empty
	XP_COLUMN_COUNT,
	XP_COLUMN_PERCENT,
	XP_COLUMN_MS,
};

struct xp_column {
	const char *name;
	enum xp_column_type type;
};

union xp_cell {
	const char *text;
	double number;
};

struct xp_table {
	XP_ARRAY(struct xp_column) columns;
	XP_ARRAY(union xp_cell) cells;
};

/** A NULL @name is text. */
XP_RESULT xp_parse_table_format(const char *name, enum xp_table_format *out);

struct xp_table *xp_table_new(void);
void xp_table_drop(struct xp_table **table);
/** Names and texts are not copied, and must be printable. */
void xp_table_column(struct xp_table *table, const char *name, enum xp_column_type type);
/** Cells are added row by row. NAN is a number that does not apply. */
void xp_table_text(struct xp_table *table, const char *text);
void xp_table_number(struct xp_table *table, double number);
void xp_table_keep_first(struct xp_table *table, size_t rows);

/** As JSON it is an array of objects. */
void xp_table_print(const struct xp_table *table, enum xp_table_format format, FILE *out);
