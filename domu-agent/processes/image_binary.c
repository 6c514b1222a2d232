// SPDX-License-Identifier: GPL-3.0-or-later
// A binary's operations, on an image.
#include "domu-agent/processes/image_binary.h"

static struct xp_image *image_of(struct xp_binary *binary)
{
	return ((struct xp_image_binary *)binary)->image;
}

static bool address_of_offset(struct xp_binary *binary, uint64_t offset, uint64_t *address)
{
	return xp_image_address_of_offset(image_of(binary), offset, address);
}

static bool lookup(struct xp_binary *binary, uint64_t address, struct xp_symbol *out)
{
	return xp_image_lookup(image_of(binary), address, out);
}

static bool copy_section(struct xp_binary *binary, const char *name, uint8_t *bytes,
                         struct xp_section *out)
{
	return xp_image_copy_section(image_of(binary), name, bytes, out);
}

static bool read_loaded(struct xp_binary *binary, uint64_t address, void *bytes, size_t size)
{
	return xp_image_read(image_of(binary), address, bytes, size);
}

static void close_binary(struct xp_binary *base)
{
	struct xp_image_binary *binary = (struct xp_image_binary *)base;

	xp_image_drop(&binary->image);
	xp_close(&binary->fd);
	free(binary);
}

static const struct xp_binary_ops ops = {
	.address_of_offset = address_of_offset,
	.lookup = lookup,
	.copy_section = copy_section,
	.read = read_loaded,
	.close = close_binary,
};

void xp_image_binary_init(struct xp_image_binary *binary, struct xp_image *image,
                          const Elf64_Ehdr *header, int fd)
{
	*binary = (struct xp_image_binary){
		.base = { .ops = &ops,
		          .path = xp_image_path(image),
		          .build_id = xp_image_build_id(image),
		          .entry = header->e_entry,
		          .is_64_bit = header->e_ident[EI_CLASS] == ELFCLASS64 },
		.image = image,
		.fd = fd,
	};
}
