// SPDX-License-Identifier: GPL-3.0-or-later
// A file that names code: an ELF file, a module, a vmlinuz or a symbol map. Addresses are its own,
// as linked. One thread at a time may use images, as libbfd requires.
#pragma once

#include "lib/arch/arch.h"
#include "lib/image/file.h"
#include "lib/symbols/symtab.h"

struct xp_image;

XP_RESULT xp_image_open(const char *path, struct xp_image **out);
/** The image works on a duplicate of @fd. @path is only its name. */
XP_RESULT xp_image_open_fd(int fd, const char *path, struct xp_image **out);
/** The same, from a copy of @bytes: for the vDSO. */
XP_RESULT xp_image_open_memory(const void *bytes, size_t size, const char *path,
                               struct xp_image **out);
void xp_image_drop(struct xp_image **image);

const char *xp_image_path(const struct xp_image *image);
/** NULL for a symbol map. */
const struct xp_arch *xp_image_arch(const struct xp_image *image);
/** In hexadecimal, or "". */
const char *xp_image_build_id(const struct xp_image *image);

/**
 * Look below the directory @root ("" for this system's) for a separate debug file, by build-id
 * and then by debuglink, and use it if it matches. Its old table of symbols ends then.
 */
bool xp_image_find_debug_file(struct xp_image *image, const char *root);
/** The same in another system's files, where the image's path is @path and links stay in @root. */
bool xp_image_find_debug_file_below(struct xp_image *image, const char *root, const char *path);
/** The same for the file at @path. */
bool xp_image_use_debug_file(struct xp_image *image, const char *path);
/** A debug file or a map has none. */
bool xp_image_has_code(const struct xp_image *image);
/** Whether it or its debug file has more names than the exported ones. */
bool xp_image_has_full_symbols(const struct xp_image *image);

/** Its symbols, read on first use. The table may be empty. */
const struct xp_symtab *xp_image_symbols(struct xp_image *image);
/** Fail, naming the file that is needed instead, if it has no symbols. */
XP_RESULT xp_image_require_symbols(struct xp_image *image);
/** As xp_symtab_lookup(), but demangled. The name is valid until the next lookup. */
bool xp_image_lookup(struct xp_image *image, uint64_t address, struct xp_symbol *out);
/** From now on, have lookups read only the names that they need. That suits a few thousand. */
void xp_image_leave_names_on_disk(struct xp_image *image);
/** The source of @address. *@file lasts as the image does. */
bool xp_image_source_line(struct xp_image *image, uint64_t address, const char **file,
                          unsigned int *line);

/**
 * A recorded @address as @image has it, which may be NULL. They differ for a kernel on Arm64, which
 * does not tell where it was linked, so that a recording counts from the start of its text.
 */
uint64_t xp_image_linked_address(const struct xp_image *image, uint64_t address);
/** The address of the code at @offset in the file. */
bool xp_image_address_of_offset(const struct xp_image *image, uint64_t offset, uint64_t *address);
/** A section by name, from the image or else its debug file, decompressed. */
bool xp_image_section(struct xp_image *image, const char *name, struct xp_section *out);
/** The same into @bytes, with no copy kept. With NULL, it gives the address and size alone. */
bool xp_image_copy_section(struct xp_image *image, const char *name, uint8_t *bytes,
                           struct xp_section *out);
/** Copy the bytes of the file from where it loads @address. */
bool xp_image_read(struct xp_image *image, uint64_t address, void *bytes, size_t size);
/** Those two, for a reader of its tables. */
struct xp_section_source xp_image_source(struct xp_image *image);
