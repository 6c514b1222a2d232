// SPDX-License-Identifier: GPL-3.0-or-later
// Spelling out only the symbols that are asked for. A session meets a few in a hundred.
#include "lib/symbols/kallsyms_index.h"

#include <string.h>

#include "lib/util/hash.h"

#define MAX_ALIASES 256
#define MAX_COLLISIONS 4096 // among names with one hash
#define NEAR_BYTES 256
#define HYPERCALL_PAGE_BYTES 4096

struct xp_kallsyms_index {
	const struct xp_kallsyms *table;
	uint8_t *hashes; // the low byte of each name's, and then the high ones
	struct xp_sorted_symbols sorted;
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

static uint64_t address_in_table(const void *table, uint32_t index)
{
	return xp_kallsyms_address(table, index);
}

static void add_from_table(const void *table, uint32_t first, uint32_t end, struct xp_symtab *to)
{
	xp_kallsyms_add(table, first, end, to);
}

struct xp_kallsyms_index *xp_kallsyms_index_new(const struct xp_kallsyms *table)
{
	struct xp_kallsyms_index *index = xp_alloc(1, sizeof(*index));

	index->table = table;
	index->sorted = (struct xp_sorted_symbols){
		.context = table,
		.address_of = address_in_table,
		.add = add_from_table,
		.count = table->count,
		.hypercall_page = xp_kallsyms_find_name(index, "hypercall_page"),
	};
	return index;
}

void xp_kallsyms_index_drop(struct xp_kallsyms_index **pointer)
{
	struct xp_kallsyms_index *index = XP_TAKE(*pointer);

	if (!index)
		return;
	xp_sorted_symbols_clear(&index->sorted);
	free(index->hashes);
	free(index);
}

bool xp_kallsyms_lookup(struct xp_kallsyms_index *index, uint64_t address, struct xp_symbol *out)
{
	return xp_sorted_symbols_lookup(&index->sorted, address, out);
}

void xp_sorted_symbols_clear(struct xp_sorted_symbols *sorted)
{
	for (size_t i = 0; i < sorted->symbols.count; i++)
		free((char *)sorted->symbols.items[i].name);
	free(sorted->symbols.items);
	xp_intern_clear(&sorted->seen);
}

/** A small table of the aliases up to @last, and the next symbol, chooses the name and size. */
static struct xp_symbol make_symbol(const struct xp_sorted_symbols *sorted, uint32_t last)
{
	const uint64_t address = sorted->address_of(sorted->context, last);
	XP_AUTO(xp_symtab) aliases = xp_symtab_new();
	struct xp_symbol symbol;
	uint32_t first = last;

	for (; first && sorted->address_of(sorted->context, first - 1) == address; first--)
		if (last - first == MAX_ALIASES)
			return (struct xp_symbol){ 0 };
	sorted->add(sorted->context, first, XP_MIN(last + 2, sorted->count), aliases);
	xp_symtab_finish(aliases);
	if (!xp_symtab_lookup(aliases, address, &symbol))
		return (struct xp_symbol){ 0 };
	symbol.name = strdup(symbol.name);
	return symbol.name ? symbol : (struct xp_symbol){ 0 };
}

/** The number of the symbol at or below @address, counting from 1. */
static uint32_t search(struct xp_sorted_symbols *sorted, uint64_t address)
{
	const uint64_t wanted = address - sorted->hypercall_page < HYPERCALL_PAGE_BYTES
	                                ? sorted->hypercall_page
	                                : address;
	uint32_t last = 0;

	for (uint32_t count = sorted->count; count > 1; count -= count / 2)
		if (sorted->address_of(sorted->context, last + count / 2) <= wanted)
			last += count / 2;
	sorted->seen.key_size = sizeof(last);
	const uint32_t id = xp_intern(&sorted->seen, &last);

	if (id > sorted->symbols.count)
		XP_PUSH(&sorted->symbols, make_symbol(sorted, last));
	return id;
}

static bool holds(const struct xp_sorted_symbols *sorted, uint32_t id, uint64_t address)
{
	return id &&
	       address - sorted->symbols.items[id - 1].address < sorted->symbols.items[id - 1].size;
}

bool xp_sorted_symbols_lookup(struct xp_sorted_symbols *sorted, uint64_t address,
                              struct xp_symbol *out)
{
	uint16_t *recent =
		&sorted->recent[xp_hash_address(address / NEAR_BYTES, XP_RECENT_SYMBOL_BITS)];
	uint32_t id = *recent;

	if (sorted->count && !holds(sorted, id, address))
		*recent = id = search(sorted, address);
	if (!holds(sorted, id, address))
		return false;
	*out = sorted->symbols.items[id - 1];
	return true;
}
