// SPDX-License-Identifier: GPL-3.0-or-later
// Names are most of a symbol table, and few are ever needed. So this sorts the addresses alone,
// and gives the few symbols around an address to an xp_symtab, which chooses among them.
#include "lib/image/partial_symbols.h"

#include <string.h>

#include "lib/image/elf_symbols.h"
#include "lib/util/intern.h"
#include "lib/util/sort.h"

#define MAX_SYMBOLS (1 << 21)
#define CHUNK_SYMBOLS 128
#define NEIGHBOURS 32 // how far back a symbol that encloses others is sought
#define MAX_SIZE ((1 << 24) - 1)
#define PAGE_BYTES 4096
#define NAME_STEP_BYTES 256
#define MAX_NAME_BYTES 8192
#define MAX_KEPT_BYTES (512 << 10)

struct entry {
	uint64_t address;
	uint32_t name;
	uint32_t size : 24, type : 7; // the type is as for xp_symtab_add()
	uint32_t is_reached : 1;      // an earlier one starts here too, or ends after here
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

/** Which of the symbols that end a table's first @count hold an address: a bit for each. */
struct question {
	uint32_t count : 31, is_dynamic : 1;
	uint32_t holders;
};

struct choice {
	uint64_t address, size; // 0 if none names it
	size_t name;            // in the names
	bool is_final;          // all the holders' names could be read
};

struct xp_partial_symbols {
	struct xp_partial_elf *elf;
	xp_table_sharer *share;
	struct table tables[2];
	// Each choice is made once, as it reads names and demangles one.
	struct xp_intern questions;
	XP_ARRAY(struct choice) choices;
	XP_ARRAY(char) names;
};

struct xp_partial_symbols *xp_partial_symbols_new(struct xp_partial_elf *elf,
                                                  xp_table_sharer *share)
{
	struct xp_partial_symbols *symbols = xp_alloc(1, sizeof(*symbols));

	*symbols = (struct xp_partial_symbols){
		.elf = elf,
		.share = share,
		.tables = { { .type = SHT_SYMTAB }, { .type = SHT_DYNSYM } },
		.questions.key_size = sizeof(struct question),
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
	xp_intern_clear(&symbols->questions);
	free(symbols->choices.items);
	free(symbols->names.items);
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
			        (struct entry){ .address = xp_elf_symbol_value(
							elf->header.e_machine, symbol),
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

static void mark_reached(struct entry *entries, size_t count)
{
	uint64_t reach = 0;

	for (size_t i = 0; i < count; i++) {
		struct entry *entry = &entries[i];
		const uint64_t end = entry->address + (entry->size ?: 1);

		// Chunks that come later only add to these.
		if (entry->address < reach)
			entry->is_reached = true;
		reach = XP_MAX(reach, end);
	}
}

static void forget_choices(struct xp_partial_symbols *symbols)
{
	xp_intern_clear(&symbols->questions);
	symbols->choices.count = symbols->names.count = 0;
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
	forget_choices(symbols);
	xp_sort_by_address(table->own.items, table->own.count, sizeof(struct entry));
	mark_reached(table->own.items, table->own.count);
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

/** @text has MAX_NAME_BYTES. */
static bool read_name(const struct xp_partial_elf *elf, const struct table *table,
                      const struct entry *entry, char *text)
{
	if (entry->name >= table->place.strings_size)
		return false;
	const size_t room = XP_MIN(table->place.strings_size - entry->name, MAX_NAME_BYTES);

	for (size_t done = 0, part; done < room; done += part) {
		const uint64_t offset = table->place.strings + entry->name + done;

		part = XP_MIN(XP_MIN(room - done, NAME_STEP_BYTES),
		              PAGE_BYTES - offset % PAGE_BYTES);
		if (!elf->read(elf->context, offset, text + done, part))
			return false;
		if (memchr(text + done, '\0', part))
			return true;
	}
	return false;
}

/** Bit 0 is for the last of the first @count, which start at or below @address. */
static uint32_t find_holders(const struct table *table, size_t count, uint64_t address)
{
	const struct entry *const last = table->entries + count - 1;
	size_t nr_near = 1;
	// A symbol with no size runs up to the next, which only a whole .symtab is sure to have.
	bool takes_unsized =
		table->type == SHT_SYMTAB && !table->nr_missing_chunks && count < table->count;
	uint32_t sized = 0, unsized = 0;

	while (nr_near < XP_MIN(count, NEIGHBOURS) && (last - (nr_near - 1))->is_reached)
		nr_near++;
	for (size_t i = 0; i < nr_near; i++)
		if (address - (last - i)->address < (last - i)->size)
			sized |= 1U << i;
	for (size_t i = 0; i < nr_near && (last - i)->address == last->address; i++)
		if ((last - i)->size)
			takes_unsized &= sized >> i & 1;
		else if ((last - i)->type != 'd')
			unsized |= 1U << i;
	return sized | (takes_unsized ? unsized : 0);
}

static struct choice choose(struct xp_partial_symbols *symbols, const struct table *table,
                            struct question question)
{
	const struct entry *const last = table->entries + question.count - 1;
	XP_AUTO(xp_symtab) holders = xp_symtab_new();
	struct choice choice = { .name = symbols->names.count, .is_final = true };
	XP_AUTO_FREE char *demangled = NULL;
	char name[MAX_NAME_BYTES];
	struct xp_symbol best;

	// In order, so that they need no sorting.
	for (uint32_t left = question.holders; left;) {
		const int distance = NEIGHBOURS - 1 - __builtin_clz(left);
		const struct entry *entry = last - distance;

		left ^= 1U << distance;
		if (read_name(symbols->elf, table, entry, name))
			xp_elf_add_symbol(holders, entry->address, entry->size, entry->type, name);
		else
			choice.is_final = false;
	}
	if (question.count < table->count)
		xp_symtab_add(holders, last[1].address, 0, 'd', "", NULL);
	xp_symtab_finish(holders);
	if (!xp_symtab_lookup(holders, last->address, &best))
		return choice;
	xp_demangle(&best, &demangled);
	choice.address = best.address;
	choice.size = best.size;
	stpcpy(XP_EXTEND(&symbols->names, strlen(best.name) + 1), best.name);
	return choice;
}

static bool look_in(struct xp_partial_symbols *symbols, const struct table *table, uint64_t address,
                    struct xp_symbol *out)
{
	const size_t count =
		xp_count_up_to(table->entries, table->count, sizeof(struct entry), address);
	const struct question question = { .count = count,
		                           .is_dynamic = table->type == SHT_DYNSYM,
		                           .holders = count ? find_holders(table, count, address)
		                                            : 0 };

	if (!question.holders)
		return false;
	if (symbols->names.count + symbols->choices.count * sizeof(struct choice) > MAX_KEPT_BYTES)
		forget_choices(symbols);
	const size_t index = xp_intern(&symbols->questions, &question) - 1;

	if (index == symbols->choices.count)
		XP_PUSH(&symbols->choices, (struct choice){ 0 });
	struct choice *choice = &symbols->choices.items[index];

	if (!choice->is_final)
		*choice = choose(symbols, table, question);
	if (address - choice->address >= choice->size)
		return false;
	*out = (struct xp_symbol){ .name = symbols->names.items + choice->name,
		                   .address = choice->address,
		                   .size = choice->size };
	return true;
}

bool xp_partial_symbols_lookup(struct xp_partial_symbols *symbols, uint64_t address,
                               struct xp_symbol *out)
{
	for (size_t i = 0; i < XP_COUNT(symbols->tables); i++) {
		struct table *table = &symbols->tables[i];

		if (!table->was_tried)
			read_table(symbols, table);
		if (look_in(symbols, table, address, out))
			return true;
	}
	return false;
}

void xp_partial_symbols_retry(struct xp_partial_symbols *symbols)
{
	for (size_t i = 0; i < XP_COUNT(symbols->tables); i++)
		symbols->tables[i].was_tried = false;
}
