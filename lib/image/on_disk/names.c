// SPDX-License-Identifier: GPL-3.0-or-later
// A session's samples land in few of a program's functions, so its symbols are not read whole.
#include "lib/image/on_disk/names.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/image/elf_symbols.h"
#include "lib/image/on_disk/plt.h"
#include "lib/image/partial_symbols.h"

#define MAX_NAME_BYTES_IN_MEMORY (1 << 20)
#define HEAD_BYTES 1024 // hold most files' headers and build-id

/** One of an image's files, read in pieces. */
struct file_on_disk {
	int fd;
	struct timespec written;
	struct xp_partial_elf elf;
	// Copies, as these parts are read a few bytes at a time.
	struct copied_part {
		uint64_t offset, size;
		uint8_t *bytes;
	} head, sections, names;
};

struct xp_names_on_disk {
	struct file_on_disk own, debug;
	struct xp_partial_symbols *symbols;
	struct xp_section plts[3]; // .plt, .plt.got and .plt.sec
	size_t nr_plts;
	char *stub, *demangled; // from the last lookup in the PLT
};

static void clear_file(struct file_on_disk *file)
{
	xp_partial_elf_clear(&file->elf);
	free(file->head.bytes);
	free(file->sections.bytes);
	free(file->names.bytes);
}

void xp_names_on_disk_drop(struct xp_names_on_disk **pointer)
{
	struct xp_names_on_disk *names = XP_TAKE(*pointer);

	if (!names)
		return;
	xp_partial_symbols_drop(&names->symbols);
	clear_file(&names->own);
	clear_file(&names->debug);
	free(names->stub);
	free(names->demangled);
	free(names);
}

static bool read_copy(const struct copied_part *part, uint64_t from, void *bytes, size_t size)
{
	const uint64_t within = from - part->offset;

	if (within >= part->size || size > part->size - within)
		return false;
	memcpy(bytes, part->bytes + within, size);
	return true;
}

/** A file that has been written to may have other names where the table points. */
static bool read_unchanged(void *context, uint64_t from, void *bytes, size_t size)
{
	const struct file_on_disk *file = context;
	struct stat now;

	if (read_copy(&file->names, from, bytes, size) ||
	    read_copy(&file->sections, from, bytes, size) ||
	    read_copy(&file->head, from, bytes, size))
		return true;
	return pread(file->fd, bytes, size, from) == (ssize_t)size && !fstat(file->fd, &now) &&
	       !memcmp(&now.st_mtim, &file->written, sizeof(now.st_mtim));
}

static void copy_part(struct file_on_disk *file, uint64_t offset, uint64_t size,
                      struct copied_part *out)
{
	XP_AUTO_FREE uint8_t *bytes = size <= MAX_NAME_BYTES_IN_MEMORY ? xp_alloc(size, 1) : NULL;

	if (bytes && read_unchanged(file, offset, bytes, size))
		*out = (struct copied_part){ .offset = offset,
			                     .size = size,
			                     .bytes = XP_TAKE(bytes) };
}

static bool open_file(int fd, struct file_on_disk *file)
{
	const Elf64_Ehdr *header = &file->elf.header;
	struct stat status;

	if (fstat(fd, &status))
		return false;
	*file = (struct file_on_disk){ .fd = fd,
		                       .written = status.st_mtim,
		                       .elf = { .read = read_unchanged, .context = file } };
	copy_part(file, 0, HEAD_BYTES, &file->head);
	if (!xp_partial_elf_update(&file->elf))
		return false;
	copy_part(file, header->e_shoff, (uint64_t)header->e_shnum * header->e_shentsize,
	          &file->sections);
	return xp_partial_elf_read_sections(&file->elf);
}

static void find_plt(const struct xp_elf *elf, struct xp_names_on_disk *names)
{
	for (const asection *section = elf->bfd->sections; section; section = section->next)
		if (!strncmp(section->name, ".plt", 4) && names->nr_plts < XP_COUNT(names->plts))
			names->plts[names->nr_plts++] =
				(struct xp_section){ .address = section->vma,
				                     .size = section->size };
}

static bool open_names(const struct xp_elf *elf, const struct xp_elf *debug,
                       struct xp_names_on_disk *names)
{
	const bool has_debug = xp_elf_has_symbols(debug);
	struct file_on_disk *file = has_debug ? &names->debug : &names->own;
	struct xp_symbol_table_place table = { 0 };

	if (!open_file(elf->fd, &names->own) || (has_debug && !open_file(debug->fd, &names->debug)))
		return false;
	if (!xp_partial_elf_find_symbols(&file->elf, SHT_SYMTAB, &table))
		xp_partial_elf_find_symbols(&file->elf, SHT_DYNSYM, &table);
	// Only libbfd knows a 32-bit file's PLT.
	if (!file->elf.is_64_bit && table.strings_size <= MAX_NAME_BYTES_IN_MEMORY)
		return false;
	copy_part(file, table.strings, table.strings_size, &file->names);
	find_plt(elf, names);
	names->symbols = xp_partial_symbols_new(&file->elf, NULL);
	return true;
}

struct xp_names_on_disk *xp_names_on_disk_new(const struct xp_elf *elf, const struct xp_elf *debug)
{
	XP_AUTO(xp_names_on_disk) names = xp_alloc(1, sizeof(*names));

	return open_names(elf, debug, names) ? XP_TAKE(names) : NULL;
}

bool xp_names_on_disk_lookup(struct xp_names_on_disk *names, uint64_t address,
                             struct xp_symbol *out)
{
	for (size_t i = 0; i < names->nr_plts; i++) {
		if (address - names->plts[i].address >= names->plts[i].size)
			continue;
		free(names->stub);
		out->name = names->stub = xp_plt_stub(&names->own.elf, address, out);
		if (out->name)
			xp_demangle(out, &names->demangled);
		return out->name;
	}
	return xp_partial_symbols_lookup(names->symbols, address, out);
}
