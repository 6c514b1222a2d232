// SPDX-License-Identifier: GPL-3.0-or-later
// Memory and scope helpers that every file uses.
#include "lib/util/base.h"

#include <err.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

static void *or_exit(void *memory)
{
	if (!memory)
		errx(EXIT_FAILURE, "out of memory");
	return memory;
}

void xp_free_pointer(void *pointer)
{
	free(*(void **)pointer);
}

void xp_close(int *fd)
{
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
}

void xp_allow_many_files(void)
{
	struct rlimit files;

	if (!getrlimit(RLIMIT_NOFILE, &files))
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });
}

void *xp_alloc(size_t count, size_t size)
{
	return or_exit(calloc(XP_MAX(count, 1), XP_MAX(size, 1)));
}

void *xp_grow(void *items, size_t *capacity, size_t needed, size_t size)
{
	*capacity = XP_MAX(needed, *capacity + *capacity / 2 + 16);
	return or_exit(reallocarray(items, *capacity, size));
}

char *xp_format(const char *format, ...)
{
	char *text;
	va_list args;

	va_start(args, format);
	const int length = vasprintf(&text, format, args);
	va_end(args);
	return or_exit(length < 0 ? NULL : text);
}

char *xp_hex(const void *bytes, size_t size)
{
	char *text = xp_alloc(2 * size + 1, 1);

	for (size_t i = 0; i < size; i++)
		sprintf(text + 2 * i, "%02x", ((const uint8_t *)bytes)[i]);
	return text;
}

uint64_t xp_monotonic_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * XP_NS_PER_S + now.tv_nsec;
}

int xp_ms_until(uint64_t time_ns, uint64_t now_ns)
{
	return time_ns > now_ns ? (int)((time_ns - now_ns + XP_NS_PER_MS - 1) / XP_NS_PER_MS) : 0;
}
