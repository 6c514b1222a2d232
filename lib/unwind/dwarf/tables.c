// SPDX-License-Identifier: GPL-3.0-or-later
// Rules with no short form come from libdw. It evaluates CFI only from an ELF file, so each FDE
// that it is given gets a header.
#include "lib/unwind/dwarf/tables.h"

#include <string.h>

#define MAX_OPEN 8
#define NAMES "\0.eh_frame"

/** An FDE that libdw has open. */
struct open_function {
	uint64_t start;
	char *file;
	Elf *elf;
	Dwarf_CFI *rules;
};

struct xp_cfi_tables {
	const struct xp_arch *arch;
	struct xp_cfi_entries *entries;
	struct open_function open[MAX_OPEN];
	unsigned int nr_opened;
};

struct file_head {
	Elf64_Ehdr header;
	Elf64_Shdr sections[3]; // the null section, the names and .eh_frame
	char names[16];
};

struct xp_cfi_tables *xp_cfi_tables_new(const struct xp_cfi_source *source)
{
	struct xp_cfi_tables *tables = xp_alloc(1, sizeof(*tables));

	elf_version(EV_CURRENT);
	tables->arch = source->arch;
	tables->entries = xp_cfi_entries_new(source);
	return tables;
}

static void close_function(struct open_function *open)
{
	dwarf_cfi_end(open->rules);
	elf_end(open->elf);
	free(open->file);
}

void xp_cfi_tables_drop(struct xp_cfi_tables **pointer)
{
	struct xp_cfi_tables *tables = XP_TAKE(*pointer);

	if (!tables)
		return;
	for (size_t i = 0; i < MAX_OPEN; i++)
		close_function(&tables->open[i]);
	xp_cfi_entries_drop(&tables->entries);
	free(tables);
}

static struct open_function open_function(const struct xp_arch *arch, const struct xp_fde *fde)
{
	const struct xp_cfi_entry *cie = &fde->cie->entry;
	const size_t size = sizeof(struct file_head) + cie->size + fde->entry.size;
	struct file_head *head = xp_alloc(size, 1);

	*head = (struct file_head){
		.header = { .e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64,
		                         ELFDATA2LSB, EV_CURRENT },
		            .e_type = ET_DYN,
		            .e_machine = arch->elf_machine,
		            .e_version = EV_CURRENT,
		            .e_shoff = offsetof(struct file_head, sections),
		            .e_ehsize = sizeof(Elf64_Ehdr),
		            .e_shentsize = sizeof(Elf64_Shdr),
		            .e_shnum = XP_COUNT(head->sections),
		            .e_shstrndx = 1 },
		.sections[1] = { .sh_type = SHT_STRTAB,
		                 .sh_offset = offsetof(struct file_head, names),
		                 .sh_size = sizeof(NAMES) },
		// The FDE keeps its address, since its code's may count from there.
		.sections[2] = { .sh_name = 1,
		                 .sh_type = SHT_PROGBITS,
		                 .sh_addr = fde->address - cie->size,
		                 .sh_offset = sizeof(*head),
		                 .sh_size = size - sizeof(*head) },
		.names = NAMES,
	};
	uint8_t *first = (uint8_t *)(head + 1);
	uint8_t *second = mempcpy(first, fde->bytes + cie->offset, cie->size);

	memcpy(second, fde->bytes + fde->entry.offset, fde->entry.size);
	// Each entry's second word is its id. An FDE's says how far back its CIE is.
	memset(first + sizeof(uint32_t), 0, sizeof(uint32_t));
	memcpy(second + sizeof(uint32_t), &(uint32_t){ cie->size + sizeof(uint32_t) },
	       sizeof(uint32_t));
	Elf *elf = elf_memory((char *)head, size);

	return (struct open_function){ .start = fde->start,
		                       .file = (char *)head,
		                       .elf = elf,
		                       .rules = dwarf_getcfi_elf(elf) };
}

Dwarf_Frame *xp_cfi_tables_find(struct xp_cfi_tables *tables, uint64_t address)
{
	struct open_function *open = tables->open;
	struct xp_fde fde;
	Dwarf_Frame *rules;

	if (!xp_cfi_entries_find(tables->entries, address, &fde))
		return NULL;
	while (open < tables->open + MAX_OPEN && !(open->file && open->start == fde.start))
		open++;
	if (open == tables->open + MAX_OPEN) {
		open = &tables->open[tables->nr_opened++ % MAX_OPEN];
		close_function(open);
		*open = open_function(tables->arch, &fde);
	}
	return dwarf_cfi_addrframe(open->rules, address, &rules) ? NULL : rules;
}

void xp_cfi_tables_row(struct xp_cfi_tables *tables, uint64_t address, struct xp_cfi_row *out)
{
	struct xp_fde fde;

	*out = (struct xp_cfi_row){ .address = address, .kind = XP_ROW_MISSING };
	if (xp_cfi_entries_find(tables->entries, address, &fde))
		xp_cfi_row_of_fde(tables->arch, &fde, out);
}

bool xp_cfi_tables_function(struct xp_cfi_tables *tables, uint64_t address, uint64_t *start)
{
	struct xp_fde fde;

	if (!xp_cfi_entries_find(tables->entries, address, &fde))
		return false;
	*start = fde.start;
	return true;
}

void xp_cfi_tables_retry(struct xp_cfi_tables *tables)
{
	xp_cfi_entries_retry(tables->entries);
}
