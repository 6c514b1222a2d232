// SPDX-License-Identifier: GPL-3.0-or-later
// Fuzzes the search for kallsyms. No mutation would find its way to a table that passes the checks,
// so the input is a list of changes to one that does.
#include <string.h>

#include "lib/symbols/kallsyms_index.h"

#define NR_SYMBOLS 1024
#define NAME_BYTES 3

struct table {
	int32_t old_offsets[NR_SYMBOLS];
	uint64_t old_base, count;
	uint8_t names[NR_SYMBOLS][NAME_BYTES];
	uint32_t markers[NR_SYMBOLS / 256];
	uint8_t tokens[256][2];
	uint16_t token_index[256];
	int32_t offsets[NR_SYMBOLS];
	uint64_t base;
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void fill(struct table *table)
{
	table->old_base = table->base = 0xffffffff81000000;
	table->count = NR_SYMBOLS;
	for (int i = 0; i < NR_SYMBOLS; i++) {
		table->old_offsets[i] = -1 - 16 * i;
		table->offsets[i] = 16 * i;
		memcpy(table->names[i], (uint8_t[]){ 2, 'T', i }, NAME_BYTES);
		table->markers[i / 256] = i / 256 * 256 * NAME_BYTES;
		table->tokens[i % 256][0] = XP_MAX(i % 256, 1);
		table->token_index[i % 256] = i % 256 * 2;
	}
}

/** Use the table in place, from a copy of its exact size. */
static void search_in_place(const struct xp_section *section, uint8_t *rodata)
{
	struct xp_kallsyms table;
	struct xp_symbol symbol;

	if (!xp_kallsyms_find(section, NULL, &table))
		return;
	xp_kallsyms_extract(&table, rodata);
	XP_AUTO_FREE uint8_t *copy = memcpy(xp_alloc(table.size, 1), rodata, table.size);

	table.bytes = copy;
	XP_AUTO(xp_kallsyms_index) index = xp_kallsyms_index_new(&table);

	for (uint32_t i = 0; i < table.count; i += 73)
		if (xp_kallsyms_lookup(index, xp_kallsyms_address(&table, i), &symbol))
			xp_kallsyms_find_name(index, symbol.name);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	XP_AUTO(xp_symtab) symbols = xp_symtab_new();
	struct table table = { 0 };
	size_t length = sizeof(table);

	fill(&table);
	for (size_t i = 0; i + 3 <= size; i += 3)
		((uint8_t *)&table)[(data[i] | data[i + 1] << 8) % sizeof(table)] = data[i + 2];
	if (size % 3 == 2)
		length -= (data[size - 2] | data[size - 1] << 8) % sizeof(table);
	XP_AUTO_FREE uint8_t *rodata = memcpy(xp_alloc(length, 1), &table, length);

	const struct xp_section section = { .address = 0xffffffff82000000,
		                            .bytes = rodata,
		                            .size = length };

	if (!xp_kallsyms_read(&section, symbols) && size < 2)
		abort();
	xp_symtab_finish(symbols);
	search_in_place(&section, rodata);
	return 0;
}
