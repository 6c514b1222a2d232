// SPDX-License-Identifier: GPL-3.0-or-later
// A distribution's static libopcodes knows only its own architecture. objdump is given bare code,
// so that it parses no file of a guest's.
#include "pp/annotate/objdump.h"

#include <glib.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <unistd.h>

#define PADDING_BYTES 32 // so that the last instruction has a next, which tells its size

static void use_as_input(void *fd)
{
	dup2(*(int *)fd, STDIN_FILENO);
}

/** Its output, or NULL. */
static char *run(const char *program, const struct xp_arch *arch, int fd, uint64_t address)
{
	XP_AUTO_FREE char *start = xp_format("--adjust-vma=0x%" PRIx64, address);
	const char *arguments[] = {
		program,           "-Dz", "--no-show-raw-insn", "-bbinary", "-m",
		arch->bfd_machine, start, "/proc/self/fd/0",    NULL
	};
	g_autofree char *output = NULL;
	int status;

	return g_spawn_sync(NULL, (char **)arguments, NULL,
	                    G_SPAWN_SEARCH_PATH | G_SPAWN_STDERR_TO_DEV_NULL, use_as_input, &fd,
	                    &output, NULL, &status, NULL) &&
	                       !status
	               ? XP_TAKE(output)
	               : NULL;
}

struct xp_error *xp_objdump(const struct xp_arch *arch, const uint8_t *code, size_t size,
                            uint64_t address, xp_objdump_reader *reader, void *context)
{
	XP_AUTO_FREE char *program = xp_format("%s-objdump", arch->gnu_triplet);
	XP_AUTO_CLOSE int fd = memfd_create("code", MFD_CLOEXEC);

	if (fd < 0 || write(fd, code, size) != (ssize_t)size ||
	    ftruncate(fd, (off_t)size + PADDING_BYTES))
		return xp_error_os("cannot copy code for %s", program);
	// The plain one may have been built for all architectures.
	g_autofree char *output =
		run(program, arch, fd, address) ?: run("objdump", arch, fd, address);
	g_autofree char *package = g_strdelimit(g_strdup(arch->gnu_triplet), "_", '-');
	const char *text = NULL;
	uint64_t last = 0;

	if (!output)
		return xp_error_remedy(xp_error_new(XP_ERR_UNSUPPORTED,
		                                    "cannot run %s, for this %s code", program,
		                                    arch->name),
		                       "install binutils-%s", package);
	for (char *rest = output, *line, *end; (line = strsep(&rest, "\n"));) {
		const uint64_t next = strtoull(line, &end, 16);

		if (end == line || !g_str_has_prefix(end, ":\t"))
			continue;
		if (text && next > last && next - address <= size)
			reader(context, last, next - last, text);
		last = next;
		text = end + strlen(":\t");
	}
	return NULL;
}
