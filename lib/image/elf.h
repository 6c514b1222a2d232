// SPDX-License-Identifier: GPL-3.0-or-later
// An ELF file, through libbfd. Only lib/image includes this.
#pragma once

#define PACKAGE "xenprof" // bfd.h refuses a program that has none
#include <bfd.h>

#include "lib/arch/arch.h"
#include "lib/image/file.h"

struct xp_elf {
	bfd *bfd; // NULL if there is no file
	int fd;   // belongs to the bfd
	const struct xp_arch *arch;
};

/** Open a duplicate of @fd, which holds an ELF file. */
XP_RESULT xp_elf_open(int fd, const char *path, struct xp_elf *out);
void xp_elf_close(struct xp_elf *elf);
char *xp_elf_build_id(const struct xp_elf *elf);
bool xp_elf_has_symbols(const struct xp_elf *elf);
/** libbfd's own form of the symbols, in a list that ends in NULL. */
asymbol **xp_elf_bfd_symbols(bfd *file, bool dynamic, long *count);

/** The section of @name, if it has contents. */
asection *xp_elf_section(const struct xp_elf *elf, const char *name);
/** The section of code that has @address, or NULL. */
asection *xp_elf_code_at(const struct xp_elf *elf, uint64_t address);
// As the xp_image functions of the same names.
bool xp_elf_address_of_offset(const struct xp_elf *elf, uint64_t offset, uint64_t *address);
bool xp_elf_read(const struct xp_elf *elf, uint64_t address, void *bytes, size_t size);
