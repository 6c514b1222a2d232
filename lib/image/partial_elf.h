// SPDX-License-Identifier: GPL-3.0-or-later
// An ELF file with holes, such as one in a guest's page cache. libelf and libbfd take a file whole.
#pragma once

#include <elf.h>

#include "lib/symbols/section.h"

#define XP_MAX_BUILD_ID_BYTES 64

/** False unless all the bytes are there. */
typedef bool xp_bytes_reader(void *context, uint64_t from, void *bytes, size_t size);

/** What PT_DYNAMIC says. Each is 0 if it does not. */
struct xp_dynamic_tables {
	uint64_t symbols, strings, hash, gnu_hash; // addresses, as linked
	uint64_t strings_size;
};

/** It starts as zeros, with @read and @context filled in. A 32-bit file's headers are widened. */
struct xp_partial_elf {
	xp_bytes_reader *read; // by offset in the file
	void *context;
	bool is_64_bit;
	Elf64_Ehdr header;
	Elf64_Phdr *segments;
	Elf64_Shdr *sections; // see xp_partial_elf_read_sections()
	size_t nr_segments, nr_sections;
	bool has_dynamic;
	struct xp_dynamic_tables dynamic;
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
/** Whether it has a PT_DYNAMIC that cannot be read from the file. */
bool xp_partial_elf_lacks_dynamic(struct xp_partial_elf *elf);
/**
 * Take PT_DYNAMIC, if the file lacks it, from a process that has it loaded at @bias. A loader
 * writes to that page, so the process has a copy and the file's is soon evicted. Returns whether it
 * did.
 */
bool xp_partial_elf_take_dynamic(struct xp_partial_elf *elf, xp_bytes_reader *read_process,
                                 void *context, uint64_t bias);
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
