// SPDX-License-Identifier: GPL-3.0-or-later
// Go's table and stacks in a stripped program of Debian's, read as a sealed guest's file is.
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <glib.h>

#include "lib/image/partial_elf.h"
#include "lib/process/go_stack.h"

#include <cmocka.h>

#define PROGRAM "/usr/bin/age"
#define TABLE_BYTES (700 * 1024) // its table has more
#define STACK 0xc000100000
#define STACK_WORDS 256

struct program {
	char *bytes;
	size_t size;
	bool is_absent; // all of it but the headers
	struct xp_partial_elf elf;
	struct xp_section text;
	struct xp_go_unwinder go;
	uint64_t stack[STACK_WORDS];
};

static bool read_file(void *context, uint64_t offset, void *bytes, size_t size)
{
	const struct program *program = context;

	if (offset > program->size || size > program->size - offset)
		return false;
	memcpy(bytes, program->bytes + offset, size);
	return true;
}

static bool copy_section(void *context, const char *name, uint8_t *bytes, struct xp_section *out)
{
	return xp_partial_elf_copy_section(&((struct program *)context)->elf, name, bytes, out);
}

static bool read_loaded(void *context, uint64_t address, void *bytes, size_t size)
{
	const struct program *program = context;

	return !program->is_absent && xp_partial_elf_read(&program->elf, address, bytes, size);
}

static void open_table(struct program *program)
{
	xp_go_unwinder_clear(&program->go);
	program->go.table = xp_go_table_new(&(struct xp_section_source){
		.context = program, .copy_section = copy_section, .read = read_loaded });
}

static int set_up(void **state)
{
	struct program *program = *state = xp_alloc(1, sizeof(*program));

	assert_true(g_file_get_contents(PROGRAM, &program->bytes, &program->size, NULL));
	program->elf = (struct xp_partial_elf){ .read = read_file, .context = program };
	assert_true(xp_partial_elf_update(&program->elf));
	assert_true(copy_section(program, ".text", NULL, &program->text));
	open_table(program);
	return 0;
}

static int tear_down(void **state)
{
	XP_AUTO_FREE struct program *program = *state;

	xp_go_unwinder_clear(&program->go);
	xp_partial_elf_clear(&program->elf);
	g_free(program->bytes);
	return 0;
}

static struct xp_symbol find(const struct program *program, const char *name)
{
	struct xp_symbol symbol = { 0 };

	for (uint64_t at = program->text.address; at < program->text.address + program->text.size;)
		if (!xp_go_table_lookup(program->go.table, at, &symbol))
			at += 16;
		else if (strcmp(symbol.name, name))
			at += symbol.size;
		else
			return symbol;
	fail_msg("%s has no %s", PROGRAM, name);
	return symbol;
}

/** Each word of the stack holds its own address. */
static struct xp_cfi_cursor cursor_of(struct program *program)
{
	for (size_t i = 0; i < STACK_WORDS; i++)
		program->stack[i] = STACK + 8 * i;
	return (struct xp_cfi_cursor){ .known = 1U << XENPROF_REG_SP,
		                       .regs[XENPROF_REG_SP] = STACK,
		                       .stack_address = STACK,
		                       .stack_size = sizeof(program->stack),
		                       .stack = (uint8_t *)program->stack };
}

/** The end of a stack at the start of @name, or 0 if it goes on. */
static uint32_t end_at(struct program *program, const char *name, bool is_innermost)
{
	struct xp_cfi_cursor cursor = cursor_of(program);

	xp_go_step(&program->go, find(program, name).address, is_innermost, &cursor);
	return cursor.end;
}

static void a_stack_ends_where_the_runtime_begins_one(void **state)
{
	static const char *const roots[] = { "runtime.goexit",      "runtime.mstart",
		                             "runtime.sigtramp",    "runtime.mcall",
		                             "runtime.systemstack", "runtime.asmcgocall" };

	for (size_t i = 0; i < XP_COUNT(roots); i++)
		assert_int_equal(end_at(*state, roots[i], false), XENPROF_END_COMPLETE);
	assert_int_equal(end_at(*state, "main.main", false), 0);
	assert_int_equal(end_at(*state, "runtime.cgocallback", false), 0);
	// It may be on either stack.
	assert_int_equal(end_at(*state, "runtime.systemstack", true), XENPROF_END_NO_UNWIND_DATA);
}

static void a_preempted_function_is_at_the_very_address_saved(void **state)
{
	struct program *program = *state;
	struct xp_cfi_cursor cursor = cursor_of(program);

	assert_true(xp_go_step(&program->go, find(program, "runtime.asyncPreempt").address, true,
	                       &cursor));
	assert_int_equal(xp_cfi_code_address(&cursor), STACK);
	assert_true(xp_go_step(&program->go, find(program, "main.main").address, true, &cursor));
	assert_int_equal(xp_cfi_code_address(&cursor), STACK + 8 - 1);
}

static void the_whole_file_gives_the_same_names(void **state)
{
	const struct xp_symbol wanted = find(*state, "main.main");
	XP_AUTO(xp_image) image = NULL;
	struct xp_symbol symbol;

	assert_null(xp_image_open(PROGRAM, &image));
	assert_true(xp_image_lookup(image, wanted.address + wanted.size - 1, &symbol));
	assert_string_equal(symbol.name, "main.main");
	assert_int_equal(symbol.address, wanted.address);
}

static void a_table_that_comes_later_is_found(void **state)
{
	struct program *program = *state;

	program->is_absent = true;
	assert_false(xp_go_table_is_found(program->go.table));
	program->is_absent = false;
	xp_go_table_retry(program->go.table);
	assert_int_not_equal(find(program, "main.main").size, 0);
}

static void corrupt_tables_are_survived(void **state)
{
	struct program *program = *state;
	char *table = memmem(program->bytes, program->size, "\xff\xff\xff\0\0\1\x08", 7) - 1;
	size_t named = 0, unnamed = 0;

	srandom(1);
	for (int round = 0; round < 200; round++) {
		char header[72];

		// Damage to the rest adds up. The header's is undone, as most of it is fatal.
		memcpy(header, table, sizeof(header));
		table[random() % sizeof(header)] = random();
		for (int i = 0; i < 300; i++)
			table[sizeof(header) + random() % TABLE_BYTES] = random();
		open_table(program);
		for (int i = 0; i < 100; i++) {
			const uint64_t address =
				program->text.address + random() % program->text.size;
			struct xp_cfi_cursor cursor = cursor_of(program);
			struct xp_symbol symbol;
			const bool is_named =
				xp_go_table_lookup(program->go.table, address, &symbol);

			assert_true(!is_named || address - symbol.address < symbol.size);
			named += is_named;
			unnamed += !is_named;
			assert_true(xp_go_step(&program->go, address, i % 2, &cursor) ||
			            cursor.end);
		}
		memcpy(table, header, sizeof(header));
	}
	assert_true(named > 1000 && unnamed > 1000);
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
	const struct CMUnitTest tests[] = {
		TEST(a_stack_ends_where_the_runtime_begins_one),
		TEST(a_preempted_function_is_at_the_very_address_saved),
		TEST(the_whole_file_gives_the_same_names),
		TEST(a_table_that_comes_later_is_found),
		TEST(corrupt_tables_are_survived),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
