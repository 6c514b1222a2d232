// SPDX-License-Identifier: GPL-3.0-or-later
// Memory and scope helpers that every file uses.
#include "lib/util/base.h"

#include <err.h>
#include <limits.h>
#include <malloc.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#define HUGE_HEAP_BYTES (96 << 20)
#define MAX_HEAP_BLOCK_BYTES (16 << 20) // larger ones grow by mremap(), with no copy
#define MIN_HUGE_BLOCK_BYTES (4 << 20)

static bool prefers_huge_pages;

static void *or_exit(void *memory)
{
	if (!memory)
		errx(EXIT_FAILURE, "out of memory");
	return memory;
}

void xp_prefer_huge_pages(void)
{
	mallopt(M_MMAP_THRESHOLD, MAX_HEAP_BLOCK_BYTES);
	mallopt(M_TRIM_THRESHOLD, 2 * HUGE_HEAP_BYTES);
	mallopt(M_MMAP_MAX, 0);
	XP_AUTO_FREE void *heap = aligned_alloc(getpagesize(), HUGE_HEAP_BYTES);

	mallopt(M_MMAP_MAX, INT_MAX);
	if (heap)
		madvise(heap, HUGE_HEAP_BYTES, MADV_HUGEPAGE);
	prefers_huge_pages = true;
}

static void *advised(void *block, size_t size)
{
	if (!prefers_huge_pages || size < MIN_HUGE_BLOCK_BYTES)
		return block;
	// Advice on a part of a mapping would split it, and mremap() then fails.
	const size_t lead = (uintptr_t)block % getpagesize();

	madvise((char *)block - lead, lead + malloc_usable_size(block), MADV_HUGEPAGE);
	return block;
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
	return advised(or_exit(calloc(XP_MAX(count, 1), XP_MAX(size, 1))), count * size);
}

void *xp_grow(void *items, size_t *capacity, size_t needed, size_t size)
{
	*capacity = XP_MAX(needed, *capacity + *capacity / 2 + 16);
	return advised(or_exit(reallocarray(items, *capacity, size)), *capacity * size);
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
