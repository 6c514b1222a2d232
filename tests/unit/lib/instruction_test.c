// SPDX-License-Identifier: GPL-3.0-or-later
// Decoding instructions as libopcodes does, in real libraries, and safely in noise.
#include <stdio.h>
#include <string.h>

#include "lib/arch/registry.h"
#include "pp/annotate/disassembler.h"
#include "tests/unit/support/images.h"

#define MOST_BYTES 400000 // from the end, where a C library has its vector code

/** Whether the last operand in @text is the frame pointer, or a part of it. */
static bool ends_in_bp(const char *text)
{
	const char *last = strrchr(text, ',');

	return last &&
	       (!strncmp(last, ",%rbp", 5) || !strncmp(last, ",%ebp", 5) ||
	        !strncmp(last, ",%bp", 4)) &&
	       last[strcspn(last, ") ")] != ')' &&
	       !g_regex_match_simple("^(lock )?(cmp |test|bt |xchg)", text, 0, 0);
}

static void compare_file(const char *path, size_t most)
{
	XP_AUTO(xp_image) image = NULL;
	GString *text = g_string_new(NULL);
	struct xp_instruction instruction;
	struct xp_section code;
	size_t at = 0, count = 0;

	xp_test_succeeds(xp_image_open(path, &image));
	assert_true(xp_image_section(image, ".text", &code));
	XP_AUTO(xp_disassembler) disassembler = xp_disassembler_new(image);

	for (size_t size; at < code.size; at += size ?: 1) {
		size = xp_host_arch->decode_instruction(code.bytes + at, code.size - at,
		                                        code.address + at, &instruction);
		if (code.size - at > most)
			continue;
		const size_t true_size = xp_disassemble(disassembler, code.address + at, text);
		const char *operands = text->str + strcspn(text->str, " ");

		// libopcodes joins an fwait to what follows it.
		if ((size != true_size && code.bytes[at] != 0x9b) ||
		    (instruction.target && *text->str == 'j' &&
		     instruction.target != strtoull(operands, NULL, 16)) ||
		    (ends_in_bp(text->str) &&
		     (!instruction.effect || instruction.to != XENPROF_REG_BP)))
			fail_msg("%s: %lx, of %zu bytes: %s", path, code.address + at, size,
			         text->str);
		count++;
	}
	assert_true(count > XP_MIN(most, code.size) / 8);
	g_string_free(text, true);
}

static char **files;

static void real_code_decodes_as_libopcodes_says(void **state)
{
	(void)state;
	compare_file("/usr/lib/x86_64-linux-gnu/libc.so.6", MOST_BYTES);
	compare_file("/usr/lib/x86_64-linux-gnu/libm.so.6", MOST_BYTES / 4);
	for (char **path = files; *path; path++)
		compare_file(*path, SIZE_MAX);
}

static void nothing_is_read_past_the_end(void **state)
{
	struct xp_instruction instruction;
	size_t whole = 0;

	(void)state;
	srandom(1);
	for (int round = 0; round < 100000; round++) {
		const size_t size = 1 + random() % 48;
		XP_AUTO_FREE uint8_t *code = xp_alloc(size, 1);

		for (size_t i = 0; i < size; i++)
			code[i] = round % 2 && i < size / 2 ? 0x66 : random();
		const size_t length = xp_host_arch->decode_instruction(code, size, 0, &instruction);

		assert_true(length <= size);
		if (length > 1)
			assert_false(xp_host_arch->decode_instruction(code, length - 1, 0,
			                                              &instruction));
		whole += length > 0;
	}
	assert_true(whole > 30000);
}

/** Any arguments are more files to compare, whole. */
int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(real_code_decodes_as_libopcodes_says),
		cmocka_unit_test(nothing_is_read_past_the_end),
	};

	files = argv + XP_MIN(argc, 1);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
