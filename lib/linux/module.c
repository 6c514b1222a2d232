// SPDX-License-Identifier: GPL-3.0-or-later
// A module's place, identity and tables, from its struct in a guest's memory.
#include "lib/linux/module.h"

#include <elf.h>
#include <string.h>

#include "lib/arch/registry.h"
#include "lib/linux/notes.h"

#define STATE_COMING 1
#define STATE_UNFORMED 3
#define KOBJECT_DIRECTORY 48 // its struct kernfs_node
#define DIRECTORY_WORDS 20
#define NOTES_WORDS 64
#define MAX_NOTE_BYTES 128
#define MAX_NAME_BYTES 512
#define MAX_TABLE_BYTES (16 * 1024 * 1024)
#define SYMBOL_BYTES 64 // in an xp_symtab, besides its name

/** struct mod_kallsyms */
struct symbol_table {
	uint64_t symbols;
	uint32_t count, padding;
	uint64_t strings;
};

struct reader {
	const struct xp_kernel_space *space;
	const struct xp_module_layout *layout;
	uint64_t module;
};

static uint64_t word_at(const struct reader *reader, int32_t offset)
{
	return offset < 0 ? 0 : xp_kernel_word(reader->space, reader->module + offset);
}

static uint32_t half_at(const struct reader *reader, int32_t offset)
{
	return word_at(reader, offset);
}

/** A directory points back at its kobject. Its id is in the next word, or since 6.8 the last. */
static bool read_directory(const struct reader *reader, struct xp_module *out)
{
	const uint64_t kobject = reader->module + reader->layout->kobject;
	uint64_t words[DIRECTORY_WORDS] = { 0 };

	out->directory = xp_kernel_word(reader->space, kobject + KOBJECT_DIRECTORY);
	xp_kernel_read(reader->space, out->directory, words, sizeof(words));
	// Its second count is negative once it has been removed.
	if ((int64_t)words[0] <= 0)
		return false;
	for (size_t i = 1; i + 1 < DIRECTORY_WORDS; i++) {
		if (words[i] != kobject)
			continue;
		const size_t id =
			words[i + 1] && words[i + 1] < xp_host_arch->kernel_space ? i + 1 : i - 1;

		out->id_address = out->directory + 8 * id;
		out->id = words[id];
		return true;
	}
	return false;
}

static bool is_loaded_code(uint64_t start, uint64_t size)
{
	return start >= xp_host_arch->kernel_text && size <= ~start;
}

bool xp_module_read(const struct xp_kernel_space *space, const struct xp_module_layout *layout,
                    uint64_t node, struct xp_module *out)
{
	const struct reader reader = { .space = space,
		                       .layout = layout,
		                       .module = node - layout->list };
	const uint32_t state = half_at(&reader, layout->state);

	*out = (struct xp_module){ .address = reader.module,
		                   .text = word_at(&reader, layout->text.base),
		                   .text_size = half_at(&reader, layout->text.size) };
	if (state == STATE_COMING) {
		out->init = word_at(&reader, layout->init.base);
		out->init_size = out->init ? half_at(&reader, layout->init.size) : 0;
	}
	return state < STATE_UNFORMED &&
	       (!out->text_size || is_loaded_code(out->text, out->text_size)) &&
	       (!out->init_size || is_loaded_code(out->init, out->init_size)) &&
	       xp_kernel_read(space, reader.module + layout->name, out->name,
	                      sizeof(out->name) - 1) &&
	       read_directory(&reader, out);
}

static bool is_in_code(const Elf64_Sym *symbol, const struct xp_loaded_code *code)
{
	return symbol->st_shndx != SHN_UNDEF && symbol->st_value - code->start < code->size;
}

/** The strings up to the end of the one at offset @last, with a NUL after them; or NULL. */
static char *read_strings(const struct xp_kernel_space *space, uint64_t address, size_t last)
{
	if (last > MAX_TABLE_BYTES)
		return NULL;
	XP_AUTO_FREE char *strings = xp_alloc(last + MAX_NAME_BYTES + 1, 1);

	// The last name may end its mapping.
	xp_kernel_read(space, address + last, strings + last, MAX_NAME_BYTES);
	return xp_guest_copy(space->memory, space->root, address, strings, last) ? XP_TAKE(strings)
	                                                                         : NULL;
}

// Some versions overwrite a symbol's type or size, so neither is used.
static size_t read_symbols(const struct xp_kernel_space *space, uint64_t address, size_t limit,
                           struct xp_loaded_code *code)
{
	struct symbol_table table = { 0 };
	size_t last = 0, used = 0;

	xp_kernel_read(space, address, &table, sizeof(table));
	XP_AUTO_FREE Elf64_Sym *symbols = xp_kernel_copy(
		space, table.symbols, table.count * sizeof(*symbols), MAX_TABLE_BYTES);

	for (size_t i = 0; symbols && i < table.count; i++)
		if (is_in_code(&symbols[i], code))
			last = XP_MAX(last, symbols[i].st_name);
	XP_AUTO_FREE char *strings = symbols ? read_strings(space, table.strings, last) : NULL;
	XP_AUTO(xp_symtab) found = xp_symtab_new();

	if (!strings)
		return 0;
	for (size_t i = 0; i < table.count; i++) {
		const char *name =
			is_in_code(&symbols[i], code) ? strings + symbols[i].st_name : "";

		// Sections have symbols with no name, and the assembler's labels name no function.
		if (!*name || !strncmp(name, ".L", 2))
			continue;
		used += SYMBOL_BYTES + strlen(name);
		if (used > limit)
			return 0;
		xp_symtab_add(found, symbols[i].st_value, 0, 't', name, NULL);
	}
	xp_symtab_add(found, code->start + code->size, 0, 'd', "", NULL);
	xp_symtab_finish(found);
	code->symbols = XP_TAKE(found);
	return used;
}

/** The attribute of each file in its notes directory has a size, and then the bytes' address. */
static char *read_build_id(const struct reader *reader)
{
	const uint64_t rodata = word_at(reader, reader->layout->rodata.base);
	const uint32_t rodata_size = half_at(reader, reader->layout->rodata.size);
	uint64_t words[NOTES_WORDS] = { 0 };
	char note[MAX_NOTE_BYTES], *id = NULL;

	xp_kernel_read(reader->space, word_at(reader, reader->layout->notes), words, sizeof(words));
	for (size_t i = 1; i < NOTES_WORDS && !id; i++)
		if (words[i] - rodata < rodata_size && words[i - 1] <= sizeof(note) &&
		    xp_kernel_read(reader->space, words[i], note, words[i - 1]))
			id = xp_notes_build_id(note, words[i - 1], NULL);
	return id;
}

size_t xp_module_read_tables(const struct xp_kernel_space *space,
                             const struct xp_module_layout *layout, uint64_t node, bool wants_orc,
                             size_t limit, struct xp_loaded_code *code)
{
	const struct reader reader = { .space = space,
		                       .layout = layout,
		                       .module = node - layout->list };
	const bool is_init = code->start != word_at(&reader, layout->text.base);
	// The table that stays follows the pointer to the whole one, which goes with the init text.
	const uint64_t table =
		is_init ? word_at(&reader, layout->kallsyms) : reader.module + layout->kallsyms + 8;
	const size_t used = read_symbols(space, table, limit, code);
	const size_t nr_orcs = wants_orc ? half_at(&reader, layout->nr_orcs) : 0;
	const size_t orc_bytes = nr_orcs * (sizeof(*code->orc.ips) + XP_ORC_ENTRY_BYTES);

	// An offset in the init text would be taken for one in the file's .text.
	if (!is_init)
		code->build_id = read_build_id(&reader);
	if (orc_bytes > limit - used ||
	    !xp_kernel_copy_orc(space, word_at(&reader, layout->orc_ips),
	                        word_at(&reader, layout->orc_entries), nr_orcs, &code->orc))
		return used;
	return used + orc_bytes;
}
