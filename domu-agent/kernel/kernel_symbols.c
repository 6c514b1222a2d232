// SPDX-License-Identifier: GPL-3.0-or-later
// Linux prints its own symbols in order of address, so only the lines that samples need are parsed.
#include "domu-agent/kernel/kernel_symbols.h"

#include <string.h>
#include <unistd.h>

#include "lib/symbols/kallsyms_index.h"
#include "lib/util/hash.h"

#define READ_BYTES (8 << 20) // room for most kernels, so that the text need not move
#define DIGITS 16
#define TYPE_COLUMN (DIGITS + 1)
#define NAME_COLUMN (DIGITS + 3)

struct xp_kernel_symbols {
	XP_ARRAY(char) text;
	const char *rest;
	XP_ARRAY(uint32_t) lines; // where each starts
	XP_ARRAY(uint8_t) hashes; // of their names
	struct xp_sorted_symbols sorted;
};

/** Of the eight bytes before @end, which in a short name's line begin with its address. */
static uint8_t hash_name(const char *end, size_t length)
{
	uint64_t last;

	memcpy(&last, end - sizeof(last), sizeof(last));
	return xp_hash_address((length < 8 ? last >> (64 - 8 * length) : last) + length, 8);
}

/** Eight digits at once. A letter has bit 6 set, and is worth 9 more than its low bits. */
static uint32_t parse_digits(const char *text)
{
	uint64_t digits;

	memcpy(&digits, text, sizeof(digits));
	digits = __builtin_bswap64(digits);
	digits = (digits & 0x0f0f0f0f0f0f0f0f) + (digits >> 6 & 0x0101010101010101) * 9;
	digits = (digits | digits >> 4) & 0x00ff00ff00ff00ff;
	digits = (digits | digits >> 8) & 0x0000ffff0000ffff;
	return digits | digits >> 16;
}

static uint64_t address_of(const void *context, uint32_t index)
{
	const struct xp_kernel_symbols *symbols = context;
	const char *line = symbols->text.items + symbols->lines.items[index];
	const uint64_t high = memcmp(line, "ffffffff", 8) ? parse_digits(line) : UINT32_MAX;

	return high << 32 | parse_digits(line + 8);
}

static void add_lines(const void *context, uint32_t first, uint32_t end, struct xp_symtab *table)
{
	const struct xp_kernel_symbols *symbols = context;

	for (uint32_t i = first; i < end; i++) {
		const char *line = symbols->text.items + symbols->lines.items[i];
		XP_AUTO_FREE char *name =
			strndup(line + NAME_COLUMN, strcspn(line + NAME_COLUMN, "\n"));

		xp_symtab_add(table, address_of(symbols, i), 0, line[TYPE_COLUMN], name ?: "",
		              NULL);
	}
}

static const char *read_text(int fd, struct xp_kernel_symbols *symbols)
{
	for (ssize_t size = 1; size > 0;) {
		if (symbols->text.count == symbols->text.capacity)
			XP_RESERVE(&symbols->text, READ_BYTES);
		size = read(fd, symbols->text.items + symbols->text.count,
		            symbols->text.capacity - symbols->text.count);
		symbols->text.count += XP_MAX(size, 0);
	}
	symbols->text.items[symbols->text.count] = '\0';
	return symbols->text.items;
}

struct xp_kernel_symbols *xp_kernel_symbols_read(int fd)
{
	if (fd < 0)
		return NULL;
	struct xp_kernel_symbols *symbols = xp_alloc(1, sizeof(*symbols));
	const char *const text = read_text(fd, symbols), *line = text;

	// Any other line ends in a tab and a name in brackets.
	for (const char *end;
	     (end = strchr(line, '\n')) && end - line > NAME_COLUMN && end[-1] != ']';
	     line = end + 1) {
		XP_PUSH(&symbols->lines, line - text);
		XP_PUSH(&symbols->hashes, hash_name(end, end - line - NAME_COLUMN));
	}
	symbols->rest = line;
	symbols->sorted = (struct xp_sorted_symbols){
		.context = symbols,
		.address_of = address_of,
		.add = add_lines,
		.count = symbols->lines.count,
		.hypercall_page = xp_kernel_symbols_find(symbols, "hypercall_page"),
	};
	return symbols;
}

void xp_kernel_symbols_drop(struct xp_kernel_symbols **pointer)
{
	XP_AUTO_FREE struct xp_kernel_symbols *symbols = XP_TAKE(*pointer);

	if (!symbols)
		return;
	xp_sorted_symbols_clear(&symbols->sorted);
	free(symbols->lines.items);
	free(symbols->hashes.items);
	free(symbols->text.items);
}

const char *xp_kernel_symbols_text(const struct xp_kernel_symbols *symbols, size_t *size)
{
	*size = symbols->text.count;
	return symbols->text.items;
}

const char *xp_kernel_symbols_rest(const struct xp_kernel_symbols *symbols)
{
	return symbols->rest;
}

bool xp_kernel_symbols_lookup(struct xp_kernel_symbols *symbols, uint64_t address,
                              struct xp_symbol *out)
{
	return symbols && xp_sorted_symbols_lookup(&symbols->sorted, address, out);
}

uint64_t xp_kernel_symbols_find(const struct xp_kernel_symbols *symbols, const char *name)
{
	if (!symbols || !symbols->hashes.count)
		return 0;
	XP_AUTO_FREE char *padded = xp_format("%8s%s\n", "", name);
	const size_t length = strlen(name);
	const uint8_t hash = hash_name(padded + 8 + length, length);
	const uint8_t *const first = symbols->hashes.items, *const end =
								    first + symbols->hashes.count;

	for (const uint8_t *at = first; (at = memchr(at, hash, end - at)); at++)
		if (!strncmp(symbols->text.items + symbols->lines.items[at - first] + NAME_COLUMN,
		             padded + 8, length + 1))
			return address_of(symbols, at - first);
	return 0;
}
