// SPDX-License-Identifier: GPL-3.0-or-later
// An ELF file's symbols. They are read with libelf, as libbfd would keep 200 bytes for each.
#include "lib/image/elf_symbols.h"

#include <gelf.h>
#include <libiberty/demangle.h>
#include <string.h>

/** Where a section is, if its symbols are wanted. */
struct placement {
	bool is_wanted, is_code;
	uint64_t base; // what its symbols' values count from
	uint64_t end;
};

static struct placement place_section(Elf *elf, bfd *file, size_t index)
{
	const bool is_module = !(file->flags & (EXEC_P | DYNAMIC));
	GElf_Shdr header;
	size_t names;

	if (!gelf_getshdr(elf_getscn(elf, index), &header) || !(header.sh_flags & SHF_ALLOC))
		return (struct placement){ 0 };
	const bool is_code = header.sh_flags & SHF_EXECINSTR;

	if (!is_module)
		return (struct placement){ .is_wanted = true,
			                   .is_code = is_code,
			                   .end = header.sh_addr + header.sh_size };
	const char *name =
		elf_getshdrstrndx(elf, &names) ? NULL : elf_strptr(elf, names, header.sh_name);
	const asection *placed = name && is_code ? bfd_get_section_by_name(file, name) : NULL;

	if (!placed)
		return (struct placement){ 0 };
	return (struct placement){ .is_wanted = true,
		                   .is_code = true,
		                   .base = placed->vma,
		                   .end = placed->vma + placed->size };
}

char xp_elf_symbol_type(uint8_t info)
{
	const int kind = GELF_ST_TYPE(info), binding = GELF_ST_BIND(info);

	if (kind == STT_SECTION || kind == STT_FILE || kind == STT_TLS)
		return 0;
	return binding == STB_WEAK ? 'W' : binding == STB_LOCAL ? 't' : 'T';
}

uint64_t xp_elf_symbol_value(uint16_t machine, const Elf64_Sym *symbol)
{
	const int kind = GELF_ST_TYPE(symbol->st_info);
	const bool may_be_thumb = machine == EM_ARM && (kind == STT_FUNC || kind == STT_GNU_IFUNC);

	return symbol->st_value & ~(uint64_t)may_be_thumb;
}

/** Arm's assemblers mark where code and data begin, with names such as $x and $d.3. */
static bool is_mapping_symbol(const char *name)
{
	return name[0] == '$' && name[1] && strchr("adtx", name[1]) && (!name[2] || name[2] == '.');
}

void xp_elf_add_symbol(struct xp_symtab *table, uint64_t address, uint64_t size, char type,
                       const char *name)
{
	const char *version = strchr(name, '@');
	XP_AUTO_FREE char *bare = version ? xp_format("%.*s", (int)(version - name), name) : NULL;

	if (size || !is_mapping_symbol(name))
		xp_symtab_add(table, address, size, type, bare ?: name, NULL);
}

void xp_demangle(struct xp_symbol *symbol, char **buffer)
{
	if (symbol->name[0] != '_' || (symbol->name[1] != 'Z' && symbol->name[1] != 'R'))
		return;
	free(*buffer);
	*buffer = bfd_demangle(NULL, symbol->name, DMGL_ANSI);
	symbol->name = *buffer ?: symbol->name;
}

static void add_symbol(struct xp_symtab *table, const GElf_Sym *symbol, const char *name,
                       const struct placement *placement)
{
	const uint64_t address = placement->base + symbol->st_value;
	char type = xp_elf_symbol_type(symbol->st_info);

	if (!name || !placement->is_wanted || !type)
		return;
	// A label at the very end of a section names none of what follows.
	if (!placement->is_code || address >= placement->end)
		type = 'd';
	xp_elf_add_symbol(table, address, symbol->st_size, type, name);
}

static void add_section(struct xp_symtab *table, Elf *elf, bfd *file, Elf_Scn *section,
                        const GElf_Shdr *header)
{
	size_t nr_sections = 0;
	GElf_Ehdr head;
	GElf_Sym symbol;

	if (header->sh_size / sizeof(Elf64_Sym) > XP_MAX_SYMBOLS || !gelf_getehdr(elf, &head))
		return;
	Elf_Data *data = elf_getdata(section, NULL);

	elf_getshdrnum(elf, &nr_sections);
	nr_sections = XP_MIN(nr_sections, SHN_LORESERVE);
	XP_AUTO_FREE struct placement *placements = xp_alloc(nr_sections, sizeof(*placements));

	for (size_t i = 0; i < nr_sections; i++)
		placements[i] = place_section(elf, file, i);
	for (int i = 1; gelf_getsym(data, i, &symbol); i++) {
		symbol.st_value = xp_elf_symbol_value(head.e_machine, &symbol);
		if (symbol.st_shndx < nr_sections)
			add_symbol(table, &symbol, elf_strptr(elf, header->sh_link, symbol.st_name),
			           &placements[symbol.st_shndx]);
	}
}

/** Returns the global symbols in the section of @type, and adds it if they are over @known. */
static long add_table(struct xp_symtab *table, const struct xp_elf *from, uint32_t type, long known)
{
	long nr_globals = -1;
	GElf_Shdr header;

	elf_version(EV_CURRENT);
	// Not mapped: a file that is cut short under us would be a SIGBUS.
	Elf *elf = elf_begin(from->fd, ELF_C_READ, NULL);

	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
		if (gelf_getshdr(section, &header) && header.sh_type == type) {
			nr_globals = header.sh_size / (header.sh_entsize ?: 1) - header.sh_info;
			if (nr_globals > known)
				add_section(table, elf, from->bfd, section, &header);
			break;
		}
	elf_end(elf);
	return nr_globals;
}

/** On a handle of its own, so that what libbfd reads for this is given back. */
static void add_plt(struct xp_symtab *table, const struct xp_elf *elf)
{
	XP_AUTO_FREE asymbol *stubs = NULL;
	struct xp_elf own = { 0 };
	long nr_dynamic, count = 0;

	if (bfd_get_dynamic_symtab_upper_bound(elf->bfd) <= 0)
		return;
	XP_AUTO(xp_error) error = xp_elf_open(elf->fd, bfd_get_filename(elf->bfd), &own);

	if (error)
		return;
	XP_AUTO_FREE asymbol **dynamic = xp_elf_bfd_symbols(own.bfd, true, &nr_dynamic);

	if (nr_dynamic)
		count = bfd_get_synthetic_symtab(own.bfd, 0, NULL, nr_dynamic, dynamic, &stubs);
	for (long i = 0; i < count; i++)
		xp_symtab_add(table, bfd_asymbol_value(&stubs[i]), 0, 't', stubs[i].name, NULL);
	xp_elf_close(&own);
}

/** These end the symbols that have no size. */
static void add_ends(struct xp_symtab *table, const struct xp_elf *elf)
{
	for (const asection *section = elf->bfd->sections; section; section = section->next)
		if (section->flags & SEC_CODE)
			xp_symtab_add(table, section->vma + section->size, 0, 'd', "", NULL);
}

void xp_elf_read_symbols(const struct xp_elf *elf, const struct xp_elf *debug,
                         struct xp_symtab *table)
{
	const struct xp_elf *full = xp_elf_has_symbols(debug) ? debug : elf;

	add_plt(table, elf);
	const long nr_globals = add_table(table, full, SHT_SYMTAB, -1);

	// The exported symbols are among those, unless the file was stripped in part.
	add_table(table, elf, SHT_DYNSYM, nr_globals);
	add_ends(table, elf);
}
