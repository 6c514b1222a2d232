// SPDX-License-Identifier: GPL-3.0-or-later
// Opening an image of any kind, and naming its addresses.
#include "lib/image/image.h"

#include <elf.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "lib/image/debug_file.h"
#include "lib/image/elf_symbols.h"
#include "lib/image/internal.h"
#include "lib/image/on_disk/names.h"
#include "lib/image/unpack.h"
#include "lib/sandbox/fs.h"
#include "lib/symbols/kallsyms.h"
#include "lib/symbols/symtab_text.h"

#define ARM64_MAGIC_OFFSET 0x38

// Reads to the end and trusts no size, as /proc/kallsyms has none.
static struct xp_error *read_map(struct xp_image *image, int fd)
{
	const size_t step = 256 * 1024;
	XP_ARRAY(char) text = { 0 };
	struct xp_error *error = NULL;

	for (bool more = true; more && !error;) {
		const size_t offset = text.count;
		char *room = XP_EXTEND(&text, step);
		const ssize_t size = pread(fd, room, step, offset);

		text.count = offset + XP_MAX(size, 0);
		more = size > 0 && !memchr(room, '\0', size);
		if (size < 0)
			error = xp_error_os("cannot read it");
		else if (text.count > XP_MAX_IMAGE_BYTES / 4)
			error = xp_error_new(XP_ERR_LIMIT, "it is text of over %d MiB",
			                     XP_MAX_IMAGE_BYTES / 4 >> 20);
	}
	image->symbols = xp_symtab_new();
	if (!error)
		error = xp_symtab_parse(image->symbols, text.items, text.count);
	free(text.items);
	if (!error)
		xp_symtab_finish(image->symbols);
	return error;
}

static bool is_elf(int fd)
{
	char magic[SELFMAG];

	return pread(fd, magic, SELFMAG, 0) == SELFMAG && !memcmp(magic, ELFMAG, SELFMAG);
}

static bool is_arm64_kernel(int fd)
{
	char magic[4];

	return pread(fd, magic, sizeof(magic), ARM64_MAGIC_OFFSET) == sizeof(magic) &&
	       !memcmp(magic, "ARM\x64", sizeof(magic));
}

static struct xp_error *load(struct xp_image *image, int original)
{
	XP_AUTO_CLOSE int fd = fcntl(original, F_DUPFD_CLOEXEC, 0);

	if (fd < 0)
		return xp_error_os("cannot keep it open");
	if (!is_elf(fd))
		XP_TRY(xp_image_unpack(&fd));
	if (is_arm64_kernel(fd))
		return xp_error_remedy(
			xp_error_new(XP_ERR_UNSUPPORTED,
		                     "it is an Arm64 kernel as it is booted, which is no ELF file"),
			"give its vmlinux, which is in the kernel's debug package");
	XP_TRY(is_elf(fd) ? xp_elf_open(fd, image->path, &image->elf) : read_map(image, fd));
	image->build_id = xp_elf_build_id(&image->elf);
	return NULL;
}

struct xp_error *xp_image_open_fd(int fd, const char *path, struct xp_image **out)
{
	XP_AUTO(xp_image) image = xp_alloc(1, sizeof(*image));

	image->path = xp_format("%s", path);
	struct xp_error *error = load(image, fd);

	if (error && !error->remedy)
		error = xp_error_remedy(error, "check that it is the right file, and whole");
	if (error)
		return xp_error_wrap(error, "cannot use the image %s", path);
	*out = XP_TAKE(image);
	return NULL;
}

struct xp_error *xp_image_open(const char *path, struct xp_image **out)
{
	XP_AUTO_CLOSE int fd = -1;

	XP_TRY(xp_image_open_file(path, &fd));
	return xp_image_open_fd(fd, path, out);
}

struct xp_error *xp_image_open_memory(const void *bytes, size_t size, const char *path,
                                      struct xp_image **out)
{
	XP_AUTO_CLOSE int fd = memfd_create("image", MFD_CLOEXEC);

	if (fd < 0 || write(fd, bytes, size) != (ssize_t)size)
		return xp_error_os("cannot copy %s", path);
	return xp_image_open_fd(fd, path, out);
}

void xp_image_drop(struct xp_image **pointer)
{
	struct xp_image *image = XP_TAKE(*pointer);

	if (!image)
		return;
	for (size_t i = 0; i < image->sections.count; i++)
		free(image->sections.items[i].bytes);
	free(image->sections.items);
	if (image->lines)
		image->lines->close(image->lines);
	xp_elf_close(&image->elf);
	xp_elf_close(&image->debug);
	xp_symtab_drop(&image->symbols);
	xp_names_on_disk_drop(&image->on_disk);
	xp_go_table_drop(&image->go_table);
	free(image->anchors);
	free(image->demangled);
	free(image->build_id);
	free(image->path);
	free(image);
}

const char *xp_image_path(const struct xp_image *image)
{
	return image->path;
}

const struct xp_arch *xp_image_arch(const struct xp_image *image)
{
	return image->elf.arch;
}

const char *xp_image_build_id(const struct xp_image *image)
{
	return image->build_id;
}

bool xp_image_has_full_symbols(const struct xp_image *image)
{
	return !image->elf.bfd || xp_elf_has_symbols(&image->elf) ||
	       xp_elf_has_symbols(&image->debug);
}

const struct xp_symtab *xp_image_symbols(struct xp_image *image)
{
	struct xp_section rodata;

	if (image->symbols)
		return image->symbols;
	image->symbols = xp_symtab_new();
	// A stripped Linux, such as the one in a vmlinuz, still has its own table of names.
	if (!xp_image_has_full_symbols(image) &&
	    bfd_get_section_by_name(image->elf.bfd, ".init.text") &&
	    xp_image_section(image, ".rodata", &rodata))
		xp_kallsyms_read(&rodata, image->symbols);
	else
		xp_elf_read_symbols(&image->elf, &image->debug, image->symbols);
	xp_symtab_finish(image->symbols);
	return image->symbols;
}

struct xp_error *xp_image_require_symbols(struct xp_image *image)
{
	if (xp_symtab_count(xp_image_symbols(image)))
		return NULL;
	return xp_error_remedy(
		xp_error_new(XP_ERR_NOT_FOUND, "the image %s has no symbols", image->path),
		"give the file from before it was stripped: xen-syms or xen-syms.map for xen.gz, "
		"vmlinux or System.map for a kernel built without kallsyms");
}

static bool copy_section(void *image, const char *name, uint8_t *bytes, struct xp_section *out)
{
	return xp_image_copy_section(image, name, bytes, out);
}

static bool read_loaded(void *image, uint64_t address, void *bytes, size_t size)
{
	return xp_image_read(image, address, bytes, size);
}

struct xp_section_source xp_image_source(struct xp_image *image)
{
	return (struct xp_section_source){ .context = image,
		                           .copy_section = copy_section,
		                           .read = read_loaded };
}

void xp_image_leave_names_on_disk(struct xp_image *image)
{
	if (image->elf.bfd && !image->on_disk)
		image->on_disk = xp_names_on_disk_new(&image->elf, &image->debug);
}

bool xp_image_lookup(struct xp_image *image, uint64_t address, struct xp_symbol *out)
{
	if (!image->go_table) {
		const struct xp_section_source source = xp_image_source(image);

		image->go_table = xp_go_table_new(&source);
	}
	// Go's own names come first, so that a program has the same ones once it is stripped.
	if (xp_go_table_lookup(image->go_table, address, out))
		return true;
	if (image->on_disk)
		return xp_names_on_disk_lookup(image->on_disk, address, out);
	if (!xp_symtab_lookup(xp_image_symbols(image), address, out))
		return false;
	xp_demangle(out, &image->demangled);
	return true;
}

static char *join(const char *root, const char *path)
{
	return xp_format("%s%s", root, path);
}

/** Symbols that were read before it had its debug file are too few. */
static bool forget_symbols(struct xp_image *image)
{
	xp_symtab_drop(&image->symbols);
	xp_names_on_disk_drop(&image->on_disk);
	free(XP_TAKE(image->anchors));
	return true;
}

bool xp_image_find_debug_file(struct xp_image *image, const char *root)
{
	return image->debug.bfd ||
	       (image->elf.bfd &&
	        xp_find_debug_file(&image->elf, image->path, root, join, &image->debug) &&
	        forget_symbols(image));
}

bool xp_image_find_debug_file_below(struct xp_image *image, const char *root, const char *path)
{
	return image->debug.bfd ||
	       (image->elf.bfd &&
	        xp_find_debug_file(&image->elf, path, root, xp_fs_resolve_below, &image->debug) &&
	        forget_symbols(image));
}

bool xp_image_use_debug_file(struct xp_image *image, const char *path)
{
	return image->debug.bfd ||
	       (xp_open_debug_file(&image->elf, path, &image->debug) && forget_symbols(image));
}

bool xp_image_has_code(const struct xp_image *image)
{
	return xp_elf_section(&image->elf, ".text");
}

uint64_t xp_image_linked_address(const struct xp_image *image, uint64_t address)
{
	const struct xp_arch *arch = image ? image->elf.arch : NULL;

	if (!arch || arch->kernel_link_address || address >= arch->kernel_space)
		return address;
	const asection *text = bfd_get_section_by_name(image->elf.bfd, ".text");

	return text && text->vma >= arch->kernel_space ? text->vma + address : address;
}

bool xp_image_address_of_offset(const struct xp_image *image, uint64_t offset, uint64_t *address)
{
	return xp_elf_address_of_offset(&image->elf, offset, address);
}

bool xp_image_read(struct xp_image *image, uint64_t address, void *bytes, size_t size)
{
	return xp_elf_read(&image->elf, address, bytes, size);
}

static asection *find_section(const struct xp_image *image, const char *name)
{
	asection *section =
		xp_elf_section(&image->elf, name) ?: xp_elf_section(&image->debug, name);

	return section && section->size <= XP_MAX_IMAGE_BYTES ? section : NULL;
}

bool xp_image_copy_section(struct xp_image *image, const char *name, uint8_t *bytes,
                           struct xp_section *out)
{
	asection *section = find_section(image, name);

	if (!section)
		return false;
	*out = (struct xp_section){ .address = section->vma,
		                    .size = section->size,
		                    .bytes = bytes };
	return !bytes || bfd_get_full_section_contents(section->owner, section, &bytes);
}

bool xp_image_section(struct xp_image *image, const char *name, struct xp_section *out)
{
	asection *section = find_section(image, name);
	uint8_t *bytes = NULL;

	if (!section)
		return false;
	for (size_t i = 0; i < image->sections.count; i++)
		if (image->sections.items[i].section == section)
			bytes = image->sections.items[i].bytes;
	if (!bytes) {
		if (!bfd_malloc_and_get_section(section->owner, section, &bytes))
			return false;
		XP_PUSH(&image->sections, (struct xp_loaded_section){ section, bytes });
	}
	*out = (struct xp_section){ .address = section->vma,
		                    .size = section->size,
		                    .bytes = bytes };
	return true;
}
