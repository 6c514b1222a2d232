// SPDX-License-Identifier: GPL-3.0-or-later
// Names are most of a symbol table, and few are ever needed. So this sorts the addresses alone,
// and gives the few symbols around an address to an xp_symtab, which chooses among them.
#include "lib/image/partial_symbols.h"

#include <string.h>

#include "lib/image/elf_symbols.h"
#include "lib/util/intern.h"
#include "lib/util/sort.h"

#define MAX_SYMBOLS (1 << 21)
#define CHUNK_SYMBOLS 64
#define NEIGHBOURS 32 // how far back a symbol that encloses others is sought
#define MAX_SIZE ((1 << 24) - 1)
#define PAGE_BYTES 4096
#define NAME_STEP_BYTES 256
#define MAX_NAME_BYTES 8192
#define MAX_KEPT_NAME_BYTES (256 << 10)

struct entry {
	uint64_t address;
	uint32_t name;
	uint32_t size : 24, type : 8; // the type is as for xp_symtab_add()
};

struct table {
	uint32_t type;
	bool was_tried;
	struct xp_symbol_table_place place;
	bool *has_chunk; // NULL until the place is known
	size_t nr_missing_chunks;
	XP_ARRAY(struct entry) own;
	const struct entry *entries; // those, or a shared copy
	size_t count;
};

struct xp_partial_symbols {
	struct xp_partial_elf *elf;
	xp_table_sharer *share;
	struct table tables[2];
	// The names that were read, by their offsets in the file.
	struct xp_intern offsets;
	XP_ARRAY(size_t) places;
	XP_ARRAY(char) names;
	struct xp_symtab *nearby; // of the last lookup
	char *demangled;
};

struct xp_partial_symbols *xp_partial_symbols_new(struct xp_partial_elf *elf,
                                                  xp_table_sharer *share)
{
	struct xp_partial_symbols *symbols = xp_alloc(1, sizeof(*symbols));

	*symbols = (struct xp_partial_symbols){
		.elf = elf,
		.share = share,
		.tables = { { .type = SHT_SYMTAB }, { .type = SHT_DYNSYM } },
		.offsets.key_size = sizeof(uint64_t),
	};
	return symbols;
}

void xp_partial_symbols_drop(struct xp_partial_symbols **pointer)
{
	struct xp_partial_symbols *symbols = XP_TAKE(*pointer);

	if (!symbols)
		return;
	for (size_t i = 0; i < XP_COUNT(symbols->tables); i++) {
		free(symbols->tables[i].has_chunk);
		free(symbols->tables[i].own.items);
	}
	xp_intern_clear(&symbols->offsets);
	free(symbols->places.items);
	free(symbols->names.items);
	xp_symtab_drop(&symbols->nearby);
	free(symbols->demangled);
	free(symbols);
}

static bool is_code_section(const Elf64_Shdr *section)
{
	return section->sh_flags & SHF_ALLOC && section->sh_flags & SHF_EXECINSTR;
}

static bool is_code(const struct xp_partial_elf *elf, const Elf64_Sym *symbol)
{
	const int kind = ELF64_ST_TYPE(symbol->st_info);

	if (symbol->st_shndx == SHN_UNDEF || symbol->st_shndx >= SHN_LORESERVE)
		return false;
	if (symbol->st_shndx >= elf->nr_sections)
		return kind == STT_FUNC || kind == STT_GNU_IFUNC;
	const Elf64_Shdr *section = &elf->sections[symbol->st_shndx];

	return is_code_section(section) && symbol->st_value - section->sh_addr < section->sh_size;
}

static bool read_chunk(const struct xp_partial_elf *elf, struct table *table, size_t chunk)
{
	const size_t first = chunk * CHUNK_SYMBOLS;
	const size_t count = XP_MIN(table->place.count - first, CHUNK_SYMBOLS);
	Elf64_Sym symbols[CHUNK_SYMBOLS];

	if (!xp_partial_elf_read_symbols(
		    elf, table->place.offset + first * xp_partial_elf_symbol_size(elf), count,
		    symbols))
		return false;
	for (const Elf64_Sym *symbol = symbols; symbol < symbols + count; symbol++) {
		const char type = is_code(elf, symbol) ? xp_elf_symbol_type(symbol->st_info) : 0;

		if (type)
			XP_PUSH(&table->own,
			        (struct entry){ .address = symbol->st_value,
			                        .name = symbol->st_name,
			                        .size = XP_MIN(symbol->st_size, MAX_SIZE),
			                        .type = type });
	}
	return true;
}

static size_t count_chunks(const struct table *table)
{
	return (table->place.count + CHUNK_SYMBOLS - 1) / CHUNK_SYMBOLS;
}

static bool find_table(struct xp_partial_elf *elf, struct table *table)
{
	if (!xp_partial_elf_find_symbols(elf, table->type, &table->place) ||
	    table->place.count > MAX_SYMBOLS)
		return false;
	table->nr_missing_chunks = count_chunks(table);
	table->has_chunk = xp_alloc(table->nr_missing_chunks + 1, sizeof(bool));
	// These end the symbols that have no size.
	for (size_t i = 0; i < elf->nr_sections; i++)
		if (is_code_section(&elf->sections[i]))
			XP_PUSH(&table->own, (struct entry){ .address = elf->sections[i].sh_addr +
			                                                elf->sections[i].sh_size,
			                                     .type = 'd' });
	return true;
}

static void read_table(struct xp_partial_symbols *symbols, struct table *table)
{
	table->was_tried = true;
	if (!table->has_chunk && !find_table(symbols->elf, table))
		return;
	const size_t missing = table->nr_missing_chunks;

	for (size_t i = 0; missing && i < count_chunks(table); i++)
		if (!table->has_chunk[i] && read_chunk(symbols->elf, table, i)) {
			table->has_chunk[i] = true;
			table->nr_missing_chunks--;
		}
	if (table->nr_missing_chunks == missing)
		return;
	xp_sort_by_address(table->own.items, table->own.count, sizeof(struct entry));
	table->entries = table->own.items;
	table->count = table->own.count;
	const void *shared = table->nr_missing_chunks || !symbols->share
	                             ? NULL
	                             : symbols->share(symbols->elf->context, table->own.items,
	                                              table->count * sizeof(struct entry));

	if (shared) {
		table->entries = shared;
		memset(&table->own, 0, sizeof(table->own));
	}
}

/** Append the string at @offset, which must end within @room, to the names. */
static bool read_string(struct xp_partial_symbols *symbols, uint64_t offset, uint64_t room)
{
	const struct xp_partial_elf *elf = symbols->elf;

	for (size_t part; room; offset += part, room -= part) {
		char text[NAME_STEP_BYTES];

		part = XP_MIN(XP_MIN(room, sizeof(text)), PAGE_BYTES - offset % PAGE_BYTES);
		if (!elf->read(elf->context, offset, text, part))
			return false;
		const char *end = memchr(text, '\0', part);
		const size_t size = end ? (size_t)(end - text) + 1 : part;

		memcpy(XP_EXTEND(&symbols->names, size), text, size);
		if (end)
			return true;
	}
	return false;
}

/** NULL if it cannot be read. It lasts until the next call. */
static const char *name_of(struct xp_partial_symbols *symbols, const struct table *table,
                           const struct entry *entry)
{
	const uint64_t offset = table->place.strings + entry->name;

	if (entry->name >= table->place.strings_size)
		return NULL;
	if (symbols->names.count > MAX_KEPT_NAME_BYTES) {
		xp_intern_clear(&symbols->offsets);
		symbols->places.count = symbols->names.count = 0;
	}
	const size_t index = xp_intern(&symbols->offsets, &offset) - 1, next = symbols->names.count;

	if (index == symbols->places.count)
		XP_PUSH(&symbols->places, SIZE_MAX);
	if (symbols->places.items[index] == SIZE_MAX) {
		if (!read_string(symbols, offset,
		                 XP_MIN(table->place.strings_size - entry->name, MAX_NAME_BYTES))) {
			symbols->names.count = next;
			return NULL;
		}
		symbols->places.items[index] = next;
	}
	return symbols->names.items + symbols->places.items[index];
}

static bool look_in(struct xp_partial_symbols *symbols, const struct table *table, uint64_t address,
                    struct xp_symbol *out)
{
	const size_t count =
		xp_count_up_to(table->entries, table->count, sizeof(struct entry), address);

	if (!count)
		return false;
	const struct entry *const end = table->entries + count;
	// A symbol with no size runs up to the next, which only a whole .symtab is sure to have.
	bool takes_unsized =
		table->type == SHT_SYMTAB && !table->nr_missing_chunks && count < table->count;

	for (const struct entry *entry = end - XP_MIN(count, NEIGHBOURS); entry < end; entry++)
		if (entry->address == end[-1].address && entry->size &&
		    address - entry->address >= entry->size)
			takes_unsized = false;
	xp_symtab_drop(&symbols->nearby);
	for (const struct entry *entry = end - XP_MIN(count, NEIGHBOURS); entry < end; entry++) {
		const bool may_hold = entry->size ? address - entry->address < entry->size
		                                  : takes_unsized && entry->type != 'd' &&
		                                            entry->address == end[-1].address;
		const char *name = may_hold ? name_of(symbols, table, entry) : NULL;

		if (!name)
			continue;
		symbols->nearby = symbols->nearby ?: xp_symtab_new();
		xp_elf_add_symbol(symbols->nearby, entry->address, entry->size, entry->type, name);
	}
	if (!symbols->nearby)
		return false;
	if (count < table->count)
		xp_symtab_add(symbols->nearby, end->address, 0, 'd', "", NULL);
	xp_symtab_finish(symbols->nearby);
	return xp_symtab_lookup(symbols->nearby, address, out);
}

bool xp_partial_symbols_lookup(struct xp_partial_symbols *symbols, uint64_t address,
                               struct xp_symbol *out)
{
	for (size_t i = 0; i < XP_COUNT(symbols->tables); i++) {
		struct table *table = &symbols->tables[i];

		if (!table->was_tried)
			read_table(symbols, table);
		if (look_in(symbols, table, address, out)) {
			xp_demangle(out, &symbols->demangled);
			return true;
		}
	}
	return false;
}

void xp_partial_symbols_retry(struct xp_partial_symbols *symbols)
{
	for (size_t i = 0; i < XP_COUNT(symbols->tables); i++)
		symbols->tables[i].was_tried = false;
}
