// SPDX-License-Identifier: GPL-3.0-or-later
// Spelling out only the symbols that are asked for. A session meets a few in a hundred.
#include "lib/symbols/kallsyms_index.h"

#include <string.h>

#include "lib/util/hash.h"
#include "lib/util/intern.h"

#define MAX_ALIASES 256
#define MAX_COLLISIONS 4096 // among names with one hash
#define HYPERCALL_PAGE_BYTES 4096

struct xp_kallsyms_index {
	const struct xp_kallsyms *table;
	uint8_t *hashes; // the low byte of each name's, and then the high ones
	uint64_t hypercall_page;
	struct xp_intern seen;              // the index of the last symbol at an address
	XP_ARRAY(struct xp_symbol) symbols; // in that order; of size 0 where there is no code
};

/** A sum, so that it does not depend on how a name is cut into tokens. */
static uint32_t hash_text(const char *text)
{
	uint32_t sum = 0;

	for (; *text; text++)
		sum += xp_hash_address((uint64_t)(uint8_t)*text * (uint8_t)*text * 40503, 16);
	return sum;
}

static void hash_names(struct xp_kallsyms_index *index)
{
	const struct xp_kallsyms table = *index->table;
	uint32_t whole[XP_KALLSYMS_TOKENS], first[XP_KALLSYMS_TOKENS];
	uint8_t *hashes = index->hashes = xp_alloc(table.count, 2);

	for (int i = 0; i < XP_KALLSYMS_TOKENS; i++) {
		const char *token = xp_kallsyms_token(&table, i);

		whole[i] = hash_text(token);
		first[i] = hash_text(token + !!*token); // without the type letter
	}
	for (size_t i = 0, offset = table.names; i < table.count; i++) {
		const size_t length = xp_kallsyms_take_length(&table, &offset);
		const uint8_t *tokens = table.bytes + offset;
		uint32_t sum = length ? first[tokens[0]] : 0;

		for (size_t k = 1; k < length; k++)
			sum += whole[tokens[k]];
		hashes[i] = sum;
		hashes[table.count + i] = sum >> 8;
		offset += length;
	}
}

uint64_t xp_kallsyms_find_name(struct xp_kallsyms_index *index, const char *name)
{
	const struct xp_kallsyms *table = index->table;
	const uint32_t hash = hash_text(name);

	if (!index->hashes)
		hash_names(index);
	const uint8_t *at = index->hashes, *const end = at + table->count;

	for (int tries = 0; tries < MAX_COLLISIONS && (at = memchr(at, (uint8_t)hash, end - at));
	     at++) {
		char candidate[XP_KALLSYMS_NAME_BYTES];

		if (at[table->count] != (uint8_t)(hash >> 8))
			continue;
		size_t offset = xp_kallsyms_seek(table, at - index->hashes);

		xp_kallsyms_expand(table, &offset, candidate);
		if (!strcmp(candidate + 1, name))
			return xp_kallsyms_address(table, at - index->hashes);
		tries++;
	}
	return 0;
}

void xp_kallsyms_index_trim(struct xp_kallsyms_index *index)
{
	free(XP_TAKE(index->hashes));
}

struct xp_kallsyms_index *xp_kallsyms_index_new(const struct xp_kallsyms *table)
{
	struct xp_kallsyms_index *index = xp_alloc(1, sizeof(*index));

	index->table = table;
	index->seen.key_size = sizeof(uint32_t);
	index->hypercall_page = xp_kallsyms_find_name(index, "hypercall_page");
	return index;
}

void xp_kallsyms_index_drop(struct xp_kallsyms_index **pointer)
{
	struct xp_kallsyms_index *index = XP_TAKE(*pointer);

	if (!index)
		return;
	for (size_t i = 0; i < index->symbols.count; i++)
		free((char *)index->symbols.items[i].name);
	free(index->symbols.items);
	xp_intern_clear(&index->seen);
	free(index->hashes);
	free(index);
}

/** A small table of the aliases up to @last, and the next symbol, chooses the name and size. */
static struct xp_symbol make_symbol(const struct xp_kallsyms *table, uint32_t last)
{
	const uint64_t address = xp_kallsyms_address(table, last);
	XP_AUTO(xp_symtab) aliases = xp_symtab_new();
	struct xp_symbol symbol;
	uint32_t first = last;

	for (; first && xp_kallsyms_address(table, first - 1) == address; first--)
		if (last - first == MAX_ALIASES)
			return (struct xp_symbol){ 0 };
	xp_kallsyms_add(table, first, XP_MIN(last + 2, table->count), aliases);
	xp_symtab_finish(aliases);
	if (!xp_symtab_lookup(aliases, address, &symbol))
		return (struct xp_symbol){ 0 };
	symbol.name = xp_format("%s", symbol.name);
	return symbol;
}

bool xp_kallsyms_lookup(struct xp_kallsyms_index *index, uint64_t address, struct xp_symbol *out)
{
	const struct xp_kallsyms *table = index->table;
	const uint64_t wanted = address - index->hypercall_page < HYPERCALL_PAGE_BYTES
	                                ? index->hypercall_page
	                                : address;
	uint32_t last = 0;

	for (uint32_t count = table->count; count > 1; count -= count / 2)
		if (xp_kallsyms_address(table, last + count / 2) <= wanted)
			last += count / 2;
	const uint32_t id = xp_intern(&index->seen, &last);

	if (id > index->symbols.count)
		XP_PUSH(&index->symbols, make_symbol(table, last));
	const struct xp_symbol *symbol = &index->symbols.items[id - 1];

	if (address - symbol->address >= symbol->size)
		return false;
	*out = *symbol;
	return true;
}
