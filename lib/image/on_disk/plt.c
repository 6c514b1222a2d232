// SPDX-License-Identifier: GPL-3.0-or-later
// Naming one stub of a PLT, as libbfd names them all: by the relocation of the word that it jumps
// through. libbfd would first read every symbol and every relocation of the file.
#include "lib/image/on_disk/plt.h"

#include <inttypes.h>
#include <string.h>

#include "lib/arch/registry.h"

#define CHUNK_RELOCATIONS 128
#define MAX_RELOCATIONS (1 << 20)
#define MAX_NAME_BYTES 4096

/** From the end, since a linker puts the many relocations that have no symbol first. */
static bool find_relocation(const struct xp_partial_elf *elf, const Elf64_Shdr *section,
                            uint64_t word, Elf64_Rela *out)
{
	const size_t total = section->sh_size / sizeof(*out);
	Elf64_Rela chunk[CHUNK_RELOCATIONS];

	for (size_t left = total, count; left && total - left < MAX_RELOCATIONS; left -= count) {
		count = XP_MIN(left, CHUNK_RELOCATIONS);
		if (!elf->read(elf->context, section->sh_offset + (left - count) * sizeof(*out),
		               chunk, count * sizeof(*out)))
			return false;
		for (size_t i = 0; i < count; i++)
			if (chunk[i].r_offset == word) {
				*out = chunk[i];
				return true;
			}
	}
	return false;
}

static char *name_of(struct xp_partial_elf *elf, const Elf64_Rela *relocation)
{
	const size_t index = ELF64_R_SYM(relocation->r_info);
	struct xp_symbol_table_place table;
	char name[MAX_NAME_BYTES];
	Elf64_Sym symbol;

	if (!index)
		return xp_format("*ABS*+0x%" PRIx64 "@plt", (uint64_t)relocation->r_addend);
	if (!xp_partial_elf_find_symbols(elf, SHT_DYNSYM, &table) || index >= table.count ||
	    !xp_partial_elf_read_symbols(elf, table.offset + index * sizeof(symbol), 1, &symbol) ||
	    symbol.st_name >= table.strings_size)
		return NULL;
	const size_t size = XP_MIN(sizeof(name), table.strings_size - symbol.st_name);

	return elf->read(elf->context, table.strings + symbol.st_name, name, size) &&
	                       memchr(name, '\0', size)
	               ? xp_format("%s@plt", name)
	               : NULL;
}

static const Elf64_Shdr *code_section_at(const struct xp_partial_elf *elf, uint64_t address)
{
	for (const Elf64_Shdr *section = elf->sections; section < elf->sections + elf->nr_sections;
	     section++)
		if (section->sh_flags & SHF_EXECINSTR &&
		    address - section->sh_addr < section->sh_size)
			return section;
	return NULL;
}

/** Put the stub that holds @address in @out. Returns the word that it jumps through, or 0. */
static uint64_t find_word(const struct xp_partial_elf *elf, const Elf64_Shdr *plt, uint64_t address,
                          struct xp_symbol *out)
{
	const struct xp_arch *arch = xp_arch_by_elf_machine(elf->header.e_machine);
	uint8_t head[XP_PLT_HEAD_BYTES] = { 0 }, code[XP_MAX_PLT_STUB_BYTES];

	if (!arch ||
	    !xp_partial_elf_read(elf, plt->sh_addr, head, XP_MIN(sizeof(head), plt->sh_size)))
		return 0;
	const struct xp_plt_layout layout = arch->measure_plt(head, plt->sh_entsize);
	const uint64_t first = plt->sh_addr + layout.header_bytes;

	*out = (struct xp_symbol){ .address = address - (address - first) % layout.stub_bytes,
		                   .size = layout.stub_bytes };
	return address >= first && xp_partial_elf_read(elf, out->address, code, out->size)
	               ? arch->plt_word(code, out->size, out->address)
	               : 0;
}

char *xp_plt_stub(struct xp_partial_elf *elf, uint64_t address, struct xp_symbol *out)
{
	const Elf64_Shdr *plt = elf->is_64_bit && xp_partial_elf_read_sections(elf)
	                                ? code_section_at(elf, address)
	                                : NULL;
	const uint64_t word = plt ? find_word(elf, plt, address, out) : 0;
	Elf64_Rela relocation;

	// .rela.plt comes last.
	for (size_t i = elf->nr_sections; word && i--;)
		if (elf->sections[i].sh_type == SHT_RELA && elf->sections[i].sh_flags & SHF_ALLOC &&
		    find_relocation(elf, &elf->sections[i], word, &relocation))
			return name_of(elf, &relocation);
	return NULL;
}
