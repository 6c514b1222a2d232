// SPDX-License-Identifier: GPL-3.0-or-later
// The symbol table that is built into Linux.
#pragma once

#include "lib/symbols/section.h"
#include "lib/symbols/symtab.h"

#define XP_KALLSYMS_TOKENS 256
#define XP_KALLSYMS_NAME_BYTES 1024

/** A table that has been checked. Its symbols are in order of address. */
struct xp_kallsyms {
	const uint8_t *bytes;
	size_t size;
	uint64_t address;                                    // of the bytes
	size_t names, markers, tokens, token_index, offsets; // offsets into the bytes
	size_t alignment, marker_bytes, offset_bytes;
	uint64_t base;     // or 0
	bool has_absolute; // per-CPU symbols take the positive offsets
	uint32_t count;
};

/** For a section whose bytes are costly to get, and are filled in from its start on demand. */
struct xp_section_loader {
	/** Fill in at least @size bytes. Returns how many there now are, which may be fewer. */
	size_t (*load)(void *context, size_t size);
	void *context;
};

/** Add the symbols that Linux keeps in @rodata, which is loaded at an address aligned to 8. */
bool xp_kallsyms_read(const struct xp_section *rodata, struct xp_symtab *table);

/** Find that table, to use it in place. @loader may be NULL. */
bool xp_kallsyms_find(const struct xp_section *rodata, const struct xp_section_loader *loader,
                      struct xp_kallsyms *out);
/** Move @table to the start of its @bytes. From Linux 4.6 it is then the same wherever that is. */
void xp_kallsyms_extract(struct xp_kallsyms *table, uint8_t *bytes);

uint64_t xp_kallsyms_address(const struct xp_kallsyms *table, uint32_t index);
/** Add the symbols from index @first up to @end. */
void xp_kallsyms_add(const struct xp_kallsyms *table, uint32_t first, uint32_t end,
                     struct xp_symtab *symbols);
/** The offset of a symbol's name. */
size_t xp_kallsyms_seek(const struct xp_kallsyms *table, uint32_t index);
/** Spell out the name at *@offset, after its type letter, and move on. */
void xp_kallsyms_expand(const struct xp_kallsyms *table, size_t *offset, char *name);
const char *xp_kallsyms_token(const struct xp_kallsyms *table, uint8_t token);

/** The number of tokens in the name at *@offset, which moves to the first of them. */
static inline size_t xp_kallsyms_take_length(const struct xp_kallsyms *table, size_t *offset)
{
	const size_t low = table->bytes[(*offset)++];

	return low < 0x80 ? low : (low & 0x7f) | table->bytes[(*offset)++] << 7;
}
