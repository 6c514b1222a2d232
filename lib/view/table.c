// SPDX-License-Identifier: GPL-3.0-or-later
// A table of results, printed as text, CSV or JSON.
#include "lib/view/table.h"

#include <glib.h>
#include <math.h>
#include <uniwidth.h>

#include "lib/view/json.h"

// One long name should not push every row's next column off the screen.
#define MAX_PADDED_WIDTH 48
#define GAP 2
#define NUMBER_BYTES 320 // holds any double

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
	XP_PUSH(&table->columns, (struct xp_column){ .name = name, .type = type });
}

void xp_table_text(struct xp_table *table, const char *text)
{
	XP_PUSH(&table->cells, (union xp_cell){ .text = text });
}

void xp_table_number(struct xp_table *table, double number)
{
	XP_PUSH(&table->cells, (union xp_cell){ .number = number });
}

void xp_table_keep_first(struct xp_table *table, size_t rows)
{
	table->cells.count = XP_MIN(table->cells.count, rows * table->columns.count);
}

/** As %.Nf. With snprintf(), the flat report of tests/bench/report takes 12% longer. */
static char *format_number(double number, int decimals, bool is_percent, char *buffer)
{
	static const double scales[] = { 1, 10, 100, 1000, 10000 };
	const double scaled = fabs(number) * scales[decimals];
	char *text = buffer + NUMBER_BYTES;

	if (scaled >= 0x1p53) {
		snprintf(buffer, NUMBER_BYTES, "%.0f%s", number, is_percent ? "%" : "");
		return buffer;
	}
	const uint64_t rounded = lrint(scaled);

	*--text = '\0';
	if (is_percent)
		*--text = '%';
	for (uint64_t rest = rounded; rest || decimals >= 0; rest /= 10) {
		*--text = '0' + rest % 10;
		if (!--decimals)
			*--text = '.';
	}
	if (number < 0 && rounded)
		*--text = '-';
	return text;
}

/** A cell as text, which is empty where it does not apply. Row -1 holds the names. */
static const char *cell_text(const struct xp_table *table, ptrdiff_t row, size_t column,
                             enum xp_table_format format, char *buffer)
{
	const enum xp_column_type type = table->columns.items[column].type;
	const bool is_text = format == XP_TABLE_TEXT;

	if (row < 0)
		return table->columns.items[column].name;
	const union xp_cell cell = table->cells.items[row * table->columns.count + column];

	if (type == XP_COLUMN_TEXT || type == XP_COLUMN_DIGITS)
		return cell.text;
	if (!isfinite(cell.number))
		return "";
	if (type == XP_COLUMN_PERCENT)
		return format_number(cell.number, is_text ? 2 : 4, is_text, buffer);
	return format_number(cell.number,
	                     type == XP_COLUMN_COUNT ? 0
	                     : is_text               ? 1
	                                             : 3,
	                     false, buffer);
}

static ptrdiff_t count_rows(const struct xp_table *table)
{
	return table->cells.count / XP_MAX(table->columns.count, 1);
}

static size_t width_of(const char *text, size_t size)
{
	uint64_t bits = 0, word;
	size_t i = 0;

	// Nearly all is ASCII, so look at a word at a time.
	for (; i + sizeof(word) <= size; i += sizeof(word))
		bits |= *(uint64_t *)memcpy(&word, text + i, sizeof(word));
	for (; i < size; i++)
		bits |= (uint8_t)text[i];
	return bits & 0x8080808080808080 ? (size_t)u8_width((const uint8_t *)text, size, "UTF-8")
	                                 : size;
}

static bool is_number(const struct xp_column *column)
{
	return column->type != XP_COLUMN_TEXT && column->type != XP_COLUMN_DIGITS;
}

static size_t measure_column(const struct xp_table *table, size_t column)
{
	const enum xp_column_type type = table->columns.items[column].type;
	double least = INFINITY, most = -INFINITY;
	char buffer[NUMBER_BYTES];
	size_t widest = 0;

	if (type == XP_COLUMN_TEXT && column + 1 == table->columns.count)
		return 0;
	for (ptrdiff_t row = -1; row < count_rows(table); row++) {
		if (row >= 0 && is_number(&table->columns.items[column])) {
			const double number =
				table->cells.items[row * table->columns.count + column].number;

			// Only an extreme can be the widest.
			if (!(number < least || number > most))
				continue;
			least = fmin(least, number);
			most = fmax(most, number);
		}
		const char *text = cell_text(table, row, column, XP_TABLE_TEXT, buffer);
		const size_t size = strlen(text), width = size > widest ? width_of(text, size) : 0;

		widest = XP_MAX(widest, width);
	}
	return XP_MIN(widest, MAX_PADDED_WIDTH);
}

static void print_text(const struct xp_table *table, FILE *out)
{
	XP_AUTO_FREE size_t *widths = xp_alloc(table->columns.count, sizeof(*widths));
	XP_ARRAY(char) line = { 0 };
	char buffer[NUMBER_BYTES];

	for (size_t i = 0; i < table->columns.count; i++)
		widths[i] = measure_column(table, i);
	for (ptrdiff_t row = -1; row < count_rows(table); row++, line.count = 0) {
		for (size_t i = 0; i < table->columns.count; i++) {
			const char *cell = cell_text(table, row, i, XP_TABLE_TEXT, buffer);
			const char *text = *cell ? cell : "-";
			const size_t size = strlen(text);
			const size_t width = !widths[i] ? 0
			                     : is_number(&table->columns.items[i])
			                             ? size
			                             : width_of(text, size);
			const size_t padding = widths[i] - XP_MIN(width, widths[i]);
			char *field = memset(XP_EXTEND(&line, GAP + padding + size), ' ',
			                     GAP + padding + size);

			field += GAP +
			         (table->columns.items[i].type == XP_COLUMN_TEXT ? 0 : padding);
			memcpy(field, text, size); // NOLINT(bugprone-not-null-terminated-result)
		}
		XP_PUSH(&line, '\n');
		fwrite(line.items, 1, line.count, out);
	}
	free(line.items);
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
			const char *text = cell_text(table, row, i, XP_TABLE_CSV, buffer);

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

	g_auto(GStrv) keys = g_new0(char *, table->columns.count + 1);

	for (size_t i = 0; i < table->columns.count; i++)
		keys[i] = g_strdup_printf("%s\"%s\":", i ? "," : "", table->columns.items[i].name);
	putc('[', out);
	for (ptrdiff_t row = 0; row < count_rows(table); row++) {
		fputs(row ? ",\n  {" : "\n  {", out);
		for (size_t i = 0; i < table->columns.count; i++) {
			const char *text = cell_text(table, row, i, XP_TABLE_JSON, buffer);

			fputs(keys[i], out);
			if (table->columns.items[i].type == XP_COLUMN_TEXT)
				xp_json_print_string(text, out);
			else
				fputs(*text ? text : "null", out);
		}
		putc('}', out);
	}
	fputs("\n]", out);
}

void xp_table_print(const struct xp_table *table, enum xp_table_format format, FILE *out)
{
	if (format == XP_TABLE_TEXT)
		print_text(table, out);
	else if (format == XP_TABLE_CSV)
		print_csv(table, out);
	else
		print_json(table, out);
}

struct xp_error *xp_parse_table_format(const char *name, enum xp_table_format *out)
{
	static const char *const names[] = { "text", "json", "csv" };

	for (*out = 0; *out < XP_COUNT(names); (*out)++)
		if (!name || !g_ascii_strcasecmp(name, names[*out]))
			return NULL;
	return xp_error_remedy(xp_error_new(XP_ERR_USAGE, "unknown format '%s'", name),
	                       "choose text, json or csv; `xenprof export` has others");
}
