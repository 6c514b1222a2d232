// SPDX-License-Identifier: GPL-3.0-or-later
// The page's bulk data: named columns of numbers, compressed. page/data.js reads them.
#pragma once

#include <stdio.h>

#include "lib/util/base.h"

struct xp_page_columns;
struct xp_page_column;

struct xp_page_columns *xp_page_columns_new(void);
void xp_page_columns_drop(struct xp_page_columns **set);

/** An empty column that @set owns. The script finds it as TABLE.NAME. Neither text is copied. */
struct xp_page_column *xp_page_column_new(struct xp_page_columns *set, const char *table,
                                          const char *name);
void xp_page_column_add(struct xp_page_column *column, uint64_t number);
/** Add @count signed values in multiples of @unit, rounded so that their sums do not drift. */
void xp_page_column_add_series(struct xp_page_column *column, const double *values, size_t count,
                               double unit);
/** Make it a column of text, and add @label, which as such has no newline. */
void xp_page_column_add_label(struct xp_page_column *column, const char *label);

/** Print the last members of the page's JSON object. */
void xp_page_columns_print(const struct xp_page_columns *set, FILE *out);
