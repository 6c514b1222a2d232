// SPDX-License-Identifier: GPL-3.0-or-later
// An ELF file's sections, through libbfd.
#include "lib/image/elf.h"

#include <elf.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/arch/registry.h"
#include "lib/symbols/symtab.h"

// libbfd would print untrusted bytes to the terminal.
static void stay_quiet(const char *format, va_list arguments)
{
	(void)format;
	(void)arguments;
}

// A module's sections all start at 0. Linux loads its code in order, and the init code apart.
static void lay_out_module(bfd *file)
{
	uint64_t next = 0;

	for (int init = 0; init <= 1; init++)
		for (asection *section = file->sections; section; section = section->next) {
			if (!(section->flags & SEC_CODE) ||
			    (strncmp(section->name, ".init", 5) == 0) != init)
				continue;
			const uint64_t mask = (1ULL << XP_MIN(section->alignment_power, 12)) - 1;

			bfd_set_section_vma(section, (next + mask) & ~mask);
			next = section->vma + section->size;
		}
}

// libbfd reads through these, because a descriptor's own offset may be shared with the caller.
static void *open_stream(bfd *file, void *fd)
{
	(void)file;
	return memcpy(xp_alloc(1, sizeof(int)), fd, sizeof(int));
}

static file_ptr read_stream(bfd *file, void *fd, void *bytes, file_ptr size, file_ptr offset)
{
	(void)file;
	return pread(*(int *)fd, bytes, size, offset);
}

static int close_stream(bfd *file, void *fd)
{
	(void)file;
	xp_close(fd);
	free(fd);
	return 0;
}

static int stat_stream(bfd *file, void *fd, struct stat *status)
{
	(void)file;
	return fstat(*(int *)fd, status);
}

/** libbfd is built for one architecture. Its generic formats lack only relocations and the PLT. */
static const char *target_of(const struct xp_arch *arch, bool is_32_bit)
{
	if (arch != xp_host_arch)
		return is_32_bit ? "elf32-little" : "elf64-little";
	return is_32_bit ? arch->bfd_target_32 : arch->bfd_target;
}

struct xp_error *xp_elf_open(int fd, const char *path, struct xp_elf *out)
{
	static bool ready;
	Elf32_Ehdr header = { 0 }; // which begins as the 64-bit one does

	if (!ready) {
		bfd_init();
		bfd_set_error_handler(stay_quiet);
		ready = true;
	}
	if (pread(fd, &header, sizeof(header), 0) < 0 || (fd = fcntl(fd, F_DUPFD_CLOEXEC, 0)) < 0)
		return xp_error_os("cannot read it");
	const struct xp_arch *arch = xp_arch_by_elf_machine(header.e_machine) ?: xp_host_arch;
	// Left to guess the format, libbfd would load linker plugins.
	bfd *file = bfd_openr_iovec(path, target_of(arch, header.e_ident[EI_CLASS] == ELFCLASS32),
	                            open_stream, &fd, read_stream, close_stream, stat_stream);

	if (file)
		file->flags |= BFD_DECOMPRESS;
	if (!file || !bfd_check_format(file, bfd_object) ||
	    bfd_get_flavour(file) != bfd_target_elf_flavour) {
		if (file)
			bfd_close(file);
		return xp_error_new(
			XP_ERR_MALFORMED,
			"it is an ELF file, but cut short, damaged or not for x86-64 or arm64");
	}
	if (!(file->flags & (EXEC_P | DYNAMIC)))
		lay_out_module(file);
	*out = (struct xp_elf){ .bfd = file, .fd = fd, .arch = arch };
	return NULL;
}

void xp_elf_close(struct xp_elf *elf)
{
	if (elf->bfd)
		bfd_close(elf->bfd);
	*elf = (struct xp_elf){ 0 };
}

char *xp_elf_build_id(const struct xp_elf *elf)
{
	const struct bfd_build_id *id = elf->bfd ? elf->bfd->build_id : NULL;

	return id ? xp_hex(id->data, id->size) : xp_alloc(1, 1);
}

bool xp_elf_has_symbols(const struct xp_elf *elf)
{
	return elf->bfd && bfd_get_symtab_upper_bound(elf->bfd) > (long)sizeof(asymbol *);
}

asymbol **xp_elf_bfd_symbols(bfd *file, bool dynamic, long *count)
{
	const long size = dynamic ? bfd_get_dynamic_symtab_upper_bound(file)
	                          : bfd_get_symtab_upper_bound(file);
	const bool usable = size > 0 && size / sizeof(asymbol *) <= XP_MAX_SYMBOLS;
	asymbol **symbols = xp_alloc((usable ? size : 0) + sizeof(*symbols), 1);

	*count = 0;
	if (usable)
		*count = dynamic ? bfd_canonicalize_dynamic_symtab(file, symbols)
		                 : bfd_canonicalize_symtab(file, symbols);
	if (*count <= 0) {
		*count = 0;
		symbols[0] = NULL;
	}
	return symbols;
}

static asection *section_at(bfd *file, uint64_t address, flagword flags)
{
	asection *found = NULL;

	// Code comes first, as a module's other sections overlap it.
	for (asection *section = file ? file->sections : NULL; section; section = section->next)
		if ((section->flags & flags) == flags && address - section->vma < section->size &&
		    (!found || section->flags & SEC_CODE))
			found = section;
	return found;
}

asection *xp_elf_code_at(const struct xp_elf *elf, uint64_t address)
{
	return section_at(elf->bfd, address, SEC_CODE);
}

bool xp_elf_address_of_offset(const struct xp_elf *elf, uint64_t offset, uint64_t *address)
{
	const asection *section = elf->bfd ? elf->bfd->sections : NULL;

	for (; section; section = section->next)
		if (section->flags & SEC_CODE && section->flags & SEC_HAS_CONTENTS &&
		    offset - section->filepos < section->size) {
			*address = section->vma + (offset - section->filepos);
			return true;
		}
	return false;
}

asection *xp_elf_section(const struct xp_elf *elf, const char *name)
{
	asection *section = elf->bfd ? bfd_get_section_by_name(elf->bfd, name) : NULL;

	return section && section->flags & SEC_HAS_CONTENTS && section->size ? section : NULL;
}

bool xp_elf_read(const struct xp_elf *elf, uint64_t address, void *bytes, size_t size)
{
	const asection *section = section_at(elf->bfd, address, SEC_ALLOC | SEC_HAS_CONTENTS);

	return section && pread(elf->fd, bytes, size,
	                        section->filepos + (address - section->vma)) == (ssize_t)size;
}
