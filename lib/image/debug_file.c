// SPDX-License-Identifier: GPL-3.0-or-later
// Finding an image's separate debug file where GDB would.
#include "lib/image/debug_file.h"

#include <string.h>
#include <unistd.h>
#include <zlib.h>

static bool has_crc(int fd, uint32_t expected)
{
	uint8_t block[65536];
	uint32_t crc = 0;
	ssize_t size;

	for (off_t at = 0; (size = pread(fd, block, sizeof(block), at)) > 0; at += size) {
		if (at > XP_MAX_IMAGE_BYTES)
			return false;
		crc = crc32(crc, block, size);
	}
	return crc == expected;
}

/** Takes @path, which may be NULL. @crc decides only for an image with no build-id. */
static bool try_file(const char *wanted_id, char *path, uint32_t crc, struct xp_elf *out)
{
	XP_AUTO_CLOSE int fd = -1;

	if (!path)
		return false;
	struct xp_error *error = xp_image_open_file(path, &fd);
	struct xp_elf debug = { 0 };

	if (!error)
		error = xp_elf_open(fd, path, &debug);
	xp_error_drop(&error);
	free(path);
	XP_AUTO_FREE char *build_id = xp_elf_build_id(&debug);

	if (xp_elf_has_symbols(&debug) && !strcmp(build_id, wanted_id) &&
	    (*build_id || has_crc(fd, crc))) {
		*out = debug;
		return true;
	}
	xp_elf_close(&debug);
	return false;
}

bool xp_open_debug_file(const struct xp_elf *elf, const char *path, struct xp_elf *debug)
{
	XP_AUTO_FREE char *id = xp_elf_build_id(elf);

	return *id && try_file(id, xp_format("%s", path), 0, debug);
}

bool xp_find_debug_file(const struct xp_elf *elf, const char *path, const char *root,
                        xp_path_finder *find, struct xp_elf *debug)
{
	static const char *const places[][2] = { { "", "" },
		                                 { "", "/.debug" },
		                                 { "/usr/lib/debug", "" } };
	XP_AUTO_FREE char *id = xp_elf_build_id(elf);
	XP_AUTO_FREE char *by_id = *id ? xp_debug_file_path(id) : NULL;
	const char *slash = strrchr(path, '/');
	unsigned long crc = 0; // later binutils take a uint32_t, which is its low half

	if (by_id && try_file(id, find(root, by_id), 0, debug))
		return true;
	XP_AUTO_FREE char *link = bfd_get_debug_link_info(elf->bfd, (void *)&crc);
	XP_AUTO_FREE char *directory =
		slash ? xp_format("%.*s", (int)(slash - path), path) : xp_format(".");

	for (size_t i = 0; link && !strchr(link, '/') && i < XP_COUNT(places); i++) {
		XP_AUTO_FREE char *by_link =
			xp_format("%s%s%s/%s", places[i][0], directory, places[i][1], link);

		if (try_file(id, find(root, by_link), crc, debug))
			return true;
	}
	return false;
}
