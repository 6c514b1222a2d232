// SPDX-License-Identifier: GPL-3.0-or-later
// An ELF file with holes, such as one in a guest's page cache. libelf and libbfd take a file whole.
#pragma once

#include <elf.h>

#include "lib/symbols/section.h"

#define XP_MAX_BUILD_ID_BYTES 64

/** It starts as zeros, with @read and @context filled in. A 32-bit file's headers are widened. */
struct xp_partial_elf {
	/** False unless all the bytes are there. */
	bool (*read)(void *context, uint64_t offset, void *bytes, size_t size);
	void *context;
	bool is_64_bit;
	Elf64_Ehdr header;
	Elf64_Phdr *segments;
	Elf64_Shdr *sections; // see xp_partial_elf_read_sections()
	size_t nr_segments, nr_sections;
	char build_id[2 * XP_MAX_BUILD_ID_BYTES + 1]; // in hexadecimal, or ""
};

/** Where a table of symbols and its strings are in the file. */
struct xp_symbol_table_place {
	uint64_t offset, count;
	uint64_t strings, strings_size;
};

/** Read the segments and the build-id, if they are still missing. Returns whether it has the first.
 */
bool xp_partial_elf_update(struct xp_partial_elf *elf);
/** The same for the sections. No loader reads them, so they are often missing. */
bool xp_partial_elf_read_sections(struct xp_partial_elf *elf);
void xp_partial_elf_clear(struct xp_partial_elf *elf);

static inline bool xp_segment_is_code(const Elf64_Phdr *segment)
{
	return segment->p_type == PT_LOAD && segment->p_flags & PF_X;
}

/** The segment that has code at @offset in the file, or NULL. */
const Elf64_Phdr *xp_partial_elf_code_at_offset(const struct xp_partial_elf *elf, uint64_t offset);
// As the xp_image functions of the same names. A compressed section counts as missing.
bool xp_partial_elf_read(const struct xp_partial_elf *elf, uint64_t address, void *bytes,
                         size_t size);
bool xp_partial_elf_copy_section(struct xp_partial_elf *elf, const char *name, uint8_t *bytes,
                                 struct xp_section *out);

/** @type is SHT_SYMTAB or SHT_DYNSYM. */
bool xp_partial_elf_find_symbols(struct xp_partial_elf *elf, uint32_t type,
                                 struct xp_symbol_table_place *out);
size_t xp_partial_elf_symbol_size(const struct xp_partial_elf *elf);
/** Read @count symbols from @offset in the file. */
bool xp_partial_elf_read_symbols(const struct xp_partial_elf *elf, uint64_t offset, size_t count,
                                 Elf64_Sym *out);
