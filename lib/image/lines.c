// SPDX-License-Identifier: GPL-3.0-or-later
// Source lines, through libdw. libbfd 2.40 begins each sequence of DWARF 5 in the wrong file.
#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <fcntl.h>
#include <string.h>

#include "lib/image/image.h"
#include "lib/image/internal.h"
#include "lib/util/intern.h"
#include "lib/util/sort.h"

struct unit_range {
	uint64_t start, end;
	Dwarf_Die unit;
};

struct source_lines {
	struct xp_source_lines base;
	Dwfl *session;
	Elf *elf;
	// libdw's own search needs .debug_aranges, which clang and Go do not write.
	XP_ARRAY(struct unit_range) ranges;
	struct xp_intern names; // libdw's pointers to relative ones
	XP_ARRAY(char *) paths; // for each of those
};

/** The image's debug file has been chosen already. */
static int find_no_file(Dwfl_Module *module, void **context, const char *name, Dwarf_Addr base,
                        const char *path, const char *link, GElf_Word checksum, char **found)
{
	(void)module, (void)context, (void)name, (void)base;
	(void)path, (void)link, (void)checksum, (void)found;
	return -1;
}

static void close_lines(struct xp_source_lines *base)
{
	struct source_lines *lines = (struct source_lines *)base;

	for (size_t i = 0; i < lines->paths.count; i++)
		free(lines->paths.items[i]);
	free(lines->paths.items);
	xp_intern_clear(&lines->names);
	free(lines->ranges.items);
	dwfl_end(lines->session);
	free(lines);
}

static void list_ranges(struct source_lines *lines, Dwarf *dwarf)
{
	struct unit_range range;
	Dwarf_Addr base;

	for (Dwarf_CU *unit = NULL;
	     !dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &range.unit, NULL);)
		for (ptrdiff_t at = 0;
		     lines->ranges.count < XP_MAX_SYMBOLS &&
		     (at = dwarf_ranges(&range.unit, at, &base, &range.start, &range.end)) > 0;)
			// A linker leaves the code that it has dropped at 0.
			if (range.start && range.start < range.end)
				XP_PUSH(&lines->ranges, range);
	xp_sort_by_address(lines->ranges.items, lines->ranges.count, sizeof(range));
}

static struct xp_source_lines *open_lines(const struct xp_elf *elf)
{
	static const Dwfl_Callbacks callbacks = { .find_debuginfo = find_no_file,
		                                  .section_address = dwfl_offline_section_address };
	struct source_lines *lines = xp_alloc(1, sizeof(*lines));
	int fd = fcntl(elf->fd, F_DUPFD_CLOEXEC, 0);
	Dwarf_Addr bias;

	*lines = (struct source_lines){ .base.close = close_lines,
		                        .session = dwfl_begin(&callbacks),
		                        .names.key_size = sizeof(char *) };
	// This applies a module's relocations, and takes the descriptor.
	Dwfl_Module *module = fd < 0 ? NULL : dwfl_report_offline(lines->session, "", "", fd);

	if (!module) {
		xp_close(&fd);
		return &lines->base;
	}
	dwfl_report_end(lines->session, NULL, NULL);
	Dwarf *dwarf = dwfl_module_getdwarf(module, &bias);

	lines->elf = dwfl_module_getelf(module, &bias);
	if (dwarf)
		list_ranges(lines, dwarf);
	return &lines->base;
}

/** libdw lays out a module's sections in a way of its own. Returns 0 for no address. */
static uint64_t address_in_dwarf(const struct source_lines *lines, const struct xp_elf *elf,
                                 uint64_t address)
{
	const asection *code = xp_elf_code_at(elf, address);
	size_t names;
	GElf_Shdr header;

	if (!code || elf->bfd->flags & (EXEC_P | DYNAMIC))
		return code ? address : 0;
	if (elf_getshdrstrndx(lines->elf, &names))
		return 0;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(lines->elf, section));)
		if (gelf_getshdr(section, &header) &&
		    !strcmp(elf_strptr(lines->elf, names, header.sh_name) ?: "", code->name))
			return header.sh_addr + (address - code->vma);
	return 0;
}

static Dwarf_Die *find_unit(const struct source_lines *lines, uint64_t address)
{
	struct unit_range *ranges = lines->ranges.items;
	const size_t count =
		ranges ? xp_count_up_to(ranges, lines->ranges.count, sizeof(*ranges), address) : 0;

	return count && address < ranges[count - 1].end ? &ranges[count - 1].unit : NULL;
}

/** libdw has put a file's own directory before its @name, but not the compiler's before that. */
static const char *whole_path(struct source_lines *lines, Dwarf_Die *unit, const char *name)
{
	Dwarf_Attribute attribute;
	const char *directory = dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &attribute));

	if (*name == '/' || !directory || !*directory ||
	    (!strncmp(name, directory, strlen(directory)) && name[strlen(directory)] == '/'))
		return name;
	const uint32_t id = xp_intern(&lines->names, &name);

	if (id > lines->paths.count)
		XP_PUSH(&lines->paths, xp_format("%s/%s", directory, name));
	return lines->paths.items[id - 1];
}

bool xp_image_source_line(struct xp_image *image, uint64_t address, const char **file,
                          unsigned int *line)
{
	const struct xp_elf *elf = image->debug.bfd ? &image->debug : &image->elf;
	int number;

	if (!xp_elf_section(elf, ".debug_info"))
		return false;
	image->lines = image->lines ?: open_lines(elf);
	struct source_lines *lines = (struct source_lines *)image->lines;

	address = address_in_dwarf(lines, elf, address);
	Dwarf_Die *unit = find_unit(lines, address);
	Dwarf_Line *row = dwarf_getsrc_die(unit, address);
	const char *name = dwarf_linesrc(row, NULL, NULL);

	if (!name || dwarf_lineno(row, &number) || number <= 0)
		return false;
	*file = whole_path(lines, unit, name);
	*line = number;
	return true;
}
