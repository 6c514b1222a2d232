// SPDX-License-Identifier: GPL-3.0-or-later
// A table of results, printed as text, CSV or JSON.
#include "pp/table.h"

#include <glib.h>
#include <math.h>
#include <uniwidth.h>

// One long name should not push every row's next column off the screen.
#define MAX_PADDED_WIDTH 48
#define NUMBER_BYTES 320 // holds any double

struct xp_error *xp_format_parse(const char *name, enum xp_format *out)
{
	static const char *const names[] = { "text", "json", "csv" };

	for (*out = 0; *out < XP_COUNT(names); (*out)++)
		if (!name || !g_ascii_strcasecmp(name, names[*out]))
			return NULL;
	return xp_error_remedy(xp_error_new(XP_ERR_USAGE, "unknown format '%s'", name),
	                       "choose text, json or csv; `xenprof export` has others");
}

struct xp_error *xp_check_top(int top)
{
	if (top >= 0)
		return NULL;
	return xp_error_remedy(xp_error_new(XP_ERR_USAGE, "--top cannot be negative"),
	                       "give the number of rows to show");
}

struct xp_table *xp_table_new(void)
{
	return xp_alloc(1, sizeof(struct xp_table));
}

void xp_table_drop(struct xp_table **table)
{
	if (!*table)
		return;
	free((*table)->columns.items);
	free((*table)->cells.items);
	free(XP_TAKE(*table));
}

void xp_table_column(struct xp_table *table, const char *name, enum xp_column_type type)
{
	XP_PUSH(&table->columns, (struct xp_column){ name, type });
}

void xp_table_text(struct xp_table *table, const char *text)
{
	XP_PUSH(&table->cells, (union xp_cell){ .text = text });
}

void xp_table_number(struct xp_table *table, double number)
{
	XP_PUSH(&table->cells, (union xp_cell){ .number = number });
}

struct json_object *xp_json_number(double number, int decimals)
{
	char text[NUMBER_BYTES];

	if (!isfinite(number))
		return NULL;
	snprintf(text, sizeof(text), "%.*f", decimals, number);
	return json_object_new_double_s(number, text);
}

void xp_json_print(struct json_object *value, FILE *out)
{
	const char *text = json_object_to_json_string_ext(value, JSON_C_TO_STRING_NOSLASHESCAPE);

	for (const char *bracket; (bracket = strchr(text, '<')); text = bracket + 1)
		fprintf(out, "%.*s\\u003c", (int)(bracket - text), text);
	fputs(text, out);
	json_object_put(value);
}

void xp_json_print_string(const char *text, FILE *out)
{
	xp_json_print(json_object_new_string(text), out);
}

/** A cell as text, which is empty where it does not apply. Row -1 holds the names. */
static const char *cell_text(const struct xp_table *table, ptrdiff_t row, size_t column,
                             enum xp_format format, char *buffer)
{
	const enum xp_column_type type = table->columns.items[column].type;
	const bool is_text = format == XP_FORMAT_TEXT;

	if (row < 0)
		return table->columns.items[column].name;
	const union xp_cell cell = table->cells.items[row * table->columns.count + column];

	if (type == XP_COLUMN_TEXT || type == XP_COLUMN_DIGITS)
		return cell.text;
	if (!isfinite(cell.number))
		return "";
	if (type == XP_COLUMN_PERCENT)
		snprintf(buffer, NUMBER_BYTES, is_text ? "%.2f%%" : "%.4f", cell.number);
	else if (type == XP_COLUMN_MS)
		snprintf(buffer, NUMBER_BYTES, is_text ? "%.1f" : "%.3f", cell.number);
	else
		snprintf(buffer, NUMBER_BYTES, "%.0f", cell.number);
	return buffer;
}

static ptrdiff_t count_rows(const struct xp_table *table)
{
	return table->cells.count / XP_MAX(table->columns.count, 1);
}

static int width_of(const char *text)
{
	return u8_strwidth((const uint8_t *)text, "UTF-8");
}

static void print_text(const struct xp_table *table, FILE *out)
{
	const size_t count = table->columns.count;
	XP_AUTO_FREE int *widths = xp_alloc(count, sizeof(*widths));
	char buffer[NUMBER_BYTES];

	for (ptrdiff_t row = -1; row < count_rows(table); row++)
		for (size_t i = 0; i < count; i++) {
			const int width =
				width_of(cell_text(table, row, i, XP_FORMAT_TEXT, buffer));

			if (width > widths[i])
				widths[i] = XP_MIN(width, MAX_PADDED_WIDTH);
		}
	for (ptrdiff_t row = -1; row < count_rows(table); row++) {
		for (size_t i = 0; i < count; i++) {
			const char *text = cell_text(table, row, i, XP_FORMAT_TEXT, buffer);

			text = *text ? text : "-";
			const int room = widths[i] - width_of(text), padding = XP_MAX(room, 0);

			if (table->columns.items[i].type != XP_COLUMN_TEXT)
				fprintf(out, "  %*s%s", padding, "", text);
			else
				fprintf(out, "  %s%*s", text, i + 1 < count ? padding : 0, "");
		}
		putc('\n', out);
	}
}

static void print_csv_text(const char *text, FILE *out)
{
	// A spreadsheet would run a field that starts like a formula.
	const char first = text[strspn(text, " ")];
	const bool is_formula = first && strchr("=+-@", first);

	if (!is_formula && !strpbrk(text, "\",;")) {
		fputs(text, out);
		return;
	}
	fputs(is_formula ? "\"'" : "\"", out);
	for (; *text; text++) {
		if (*text == '"')
			putc('"', out);
		putc(*text, out);
	}
	putc('"', out);
}

static void print_csv(const struct xp_table *table, FILE *out)
{
	char buffer[NUMBER_BYTES];

	for (ptrdiff_t row = -1; row < count_rows(table); row++)
		for (size_t i = 0; i < table->columns.count; i++) {
			const char *text = cell_text(table, row, i, XP_FORMAT_CSV, buffer);

			if (table->columns.items[i].type == XP_COLUMN_TEXT)
				print_csv_text(text, out);
			else
				fputs(text, out);
			putc(i + 1 < table->columns.count ? ',' : '\n', out);
		}
}

static void print_json(const struct xp_table *table, FILE *out)
{
	char buffer[NUMBER_BYTES];

	putc('[', out);
	for (ptrdiff_t row = 0; row < count_rows(table); row++) {
		fputs(row ? ",\n  {" : "\n  {", out);
		for (size_t i = 0; i < table->columns.count; i++) {
			const char *text = cell_text(table, row, i, XP_FORMAT_JSON, buffer);

			fprintf(out, "%s\"%s\":", i ? "," : "", table->columns.items[i].name);
			if (table->columns.items[i].type == XP_COLUMN_TEXT)
				xp_json_print_string(text, out);
			else
				fputs(*text ? text : "null", out);
		}
		putc('}', out);
	}
	fputs("\n]", out);
}

void xp_table_print(const struct xp_table *table, enum xp_format format, FILE *out)
{
	if (format == XP_FORMAT_TEXT)
		print_text(table, out);
	else if (format == XP_FORMAT_CSV)
		print_csv(table, out);
	else
		print_json(table, out);
}
