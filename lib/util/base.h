// SPDX-License-Identifier: GPL-3.0-or-later
// Memory and scope helpers that every file uses. Running out of memory ends the program.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#define XP_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define XP_MIN(a, b) ((a) < (b) ? (a) : (b))
#define XP_MAX(a, b) ((a) > (b) ? (a) : (b))
/** For sorting: -1, 0 or 1. */
#define XP_ORDER(a, b) (((a) > (b)) - ((a) < (b)))
#define XP_PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

#define XP_NS_PER_MS 1000000ULL
#define XP_NS_PER_S 1000000000ULL

/** A pointer that type_drop() releases when its scope ends. */
#define XP_AUTO(type) __attribute__((cleanup(type##_drop))) struct type *
#define XP_AUTO_FREE __attribute__((cleanup(xp_free_pointer)))
#define XP_AUTO_CLOSE __attribute__((cleanup(xp_close)))

/** Take a pointer out of its scope's care. */
#define XP_TAKE(pointer)                                                                           \
	({                                                                                         \
		__typeof__(pointer) taken_ = (pointer);                                            \
		(pointer) = NULL;                                                                  \
		taken_;                                                                            \
	})

void xp_free_pointer(void *pointer);
/** Close *@fd unless it is negative, and set it to -1. */
void xp_close(int *fd);

/** Raise the limit on descriptors as far as is allowed. */
void xp_allow_many_files(void);

/** For a short program with large tables, of whose time page faults would take a fifth. */
void xp_prefer_huge_pages(void);
/** Zeroed memory for @count items. */
void *xp_alloc(size_t count, size_t size);
char *xp_format(const char *format, ...) XP_PRINTF(1);
char *xp_hex(const void *bytes, size_t size);
uint64_t xp_monotonic_ns(void);
/** A timeout for poll() that ends at @time_ns, rounded up. It is 0 if that has passed. */
int xp_ms_until(uint64_t time_ns, uint64_t now_ns);

/** A growing array; all zeros is empty. Release it with free(array.items). */
#define XP_ARRAY(type)                                                                             \
	struct {                                                                                   \
		type *items; /* NOLINT(bugprone-macro-parentheses) */                              \
		size_t count, capacity;                                                            \
	}

/** Append @n uninitialised items and return the first. */
#define XP_EXTEND(array, n)                                                                        \
	({                                                                                         \
		const size_t first_ = (array)->count;                                              \
		(array)->count += (n);                                                             \
		if ((array)->count > (array)->capacity)                                            \
			(array)->items = xp_grow((array)->items, &(array)->capacity,               \
			                         (array)->count, sizeof(*(array)->items));         \
		(array)->items + first_;                                                           \
	})
#define XP_PUSH(array, ...) (*XP_EXTEND(array, 1) = (__VA_ARGS__))
/** Make room for @n more items, so that adding them copies nothing. */
#define XP_RESERVE(array, n)                                                                       \
	({                                                                                         \
		const size_t needed_ = (array)->count + (n);                                       \
		if (needed_ > (array)->capacity)                                                   \
			(array)->items = xp_grow((array)->items, &(array)->capacity, needed_,      \
			                         sizeof(*(array)->items));                         \
	})

void *xp_grow(void *items, size_t *capacity, size_t needed, size_t size);
