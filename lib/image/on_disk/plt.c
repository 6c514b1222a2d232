// SPDX-License-Identifier: GPL-3.0-or-later
// Naming one stub of a PLT, as libbfd names them all: by the relocation of the word that it jumps
// through. libbfd would first read every symbol and every relocation of the file.
#include "lib/image/on_disk/plt.h"

#include <inttypes.h>
#include <string.h>

#include "lib/arch/registry.h"

#define STUB_BYTES 16 // at most
#define CHUNK_RELOCATIONS 128
#define MAX_RELOCATIONS (1 << 20)
#define MAX_NAME_BYTES 4096

/** The address of the word that the stub at @address jumps through, or 0. */
static uint64_t find_word(const struct xp_partial_elf *elf, uint64_t address, size_t size)
{
	uint64_t operands[XP_OPERAND_MEANINGS];
	struct xp_instruction instruction = { .flow = XP_FLOW_PADDING };
	uint8_t code[STUB_BYTES];
	size_t end = 0;

	if (!xp_partial_elf_read(elf, address, code, size))
		return 0;
	// Only a landing pad may come first. The stub that calls the dynamic linker has a push.
	for (size_t length = 1;
	     length && instruction.flow <= XP_FLOW_PADDING && instruction.effect != XP_EFFECT_PUSH;
	     end += length)
		length = xp_host_arch->decode_instruction(code + end, size - end, address + end,
		                                          &instruction);
	if (!instruction.is_indirect || !instruction.is_return || end < XP_OPERAND_BYTES)
		return 0;
	end -= XP_OPERAND_BYTES;
	xp_host_arch->decode_operand(code + end, address + end, operands);
	return operands[1];
}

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

char *xp_plt_stub(struct xp_partial_elf *elf, uint64_t address, struct xp_symbol *out)
{
	const Elf64_Shdr *plt = elf->is_64_bit && xp_partial_elf_read_sections(elf)
	                                ? code_section_at(elf, address)
	                                : NULL;
	Elf64_Rela relocation;

	if (!plt)
		return NULL;
	const size_t size = plt->sh_entsize == STUB_BYTES / 2 ? STUB_BYTES / 2 : STUB_BYTES;

	*out = (struct xp_symbol){ .address = address - (address - plt->sh_addr) % size,
		                   .size = size };
	const uint64_t word = find_word(elf, out->address, size);

	// .rela.plt comes last.
	for (size_t i = elf->nr_sections; word && i--;)
		if (elf->sections[i].sh_type == SHT_RELA && elf->sections[i].sh_flags & SHF_ALLOC &&
		    find_relocation(elf, &elf->sections[i], word, &relocation))
			return name_of(elf, &relocation);
	return NULL;
}
