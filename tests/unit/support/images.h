// SPDX-License-Identifier: GPL-3.0-or-later
// Building images for tests, in a directory of their own.
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "lib/image/match.h"

#define XP_TEST_TEXT 0xffffffff81000000
#define XP_TEST_FUNCTIONS 1500
#define XP_TEST_FUNCTION_BYTES 32

/** cmocka's group fixtures: the tests between them run in a new directory. */
int xp_test_enter_scratch(void **state);
int xp_test_leave_scratch(void **state);

void xp_test_shell(const char *format, ...) XP_PRINTF(1);
void xp_test_write(const char *path, const void *bytes, size_t size);
void xp_test_succeeds(struct xp_error *error);
/** @error must have @code, a remedy, and @words in its message or remedy. It is released. */
void xp_test_fails(struct xp_error *error, enum xp_errc code, const char *words);

/**
 * Link a small Linux at XP_TEST_TEXT, whose functions are function_0 and so on. It has kallsyms,
 * laid out as in Linux 3, 4, 5, 6 or 7, and a build-id of twenty @id bytes.
 */
void xp_test_link_linux(const char *path, int linux_major, uint8_t id);
/** Make a bzImage of @kernel, stripped and piped through the command @compressor. */
void xp_test_make_vmlinuz(const char *kernel, const char *compressor, const char *path);
