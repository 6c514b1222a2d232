// SPDX-License-Identifier: GPL-3.0-or-later
// The lines of a real /proc/kallsyms, searched in place, against a whole table of them.
#include <fcntl.h>
#include <string.h>

#include "domu-agent/kernel/kernel_symbols.h"
#include "lib/symbols/symtab_text.h"
#include "tests/unit/support/images.h"
#include "tests/unit/support/snapshot.h"

static void the_answers_are_those_of_a_whole_table(void **state)
{
	XP_AUTO(xp_snapshot) snapshot = XP_SNAPSHOT_OR_SKIP("6.1");
	XP_AUTO_FREE char *path = xp_snapshot_path(snapshot, "kallsyms");
	XP_AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	XP_AUTO(xp_kernel_symbols) symbols = xp_kernel_symbols_read(fd);
	XP_AUTO(xp_symtab) whole = xp_symtab_new();
	const char *text = xp_kernel_symbols_text(symbols, &(size_t){ 0 });
	const char *rest = xp_kernel_symbols_rest(symbols);
	size_t named = 0;

	(void)state;
	assert_true(strchr(text, '\t') > rest && strchr(text, '\t') < strchr(rest, '\n'));
	xp_test_succeeds(xp_symtab_parse(whole, text, rest - text));
	xp_symtab_finish(whole);
	const uint64_t end = xp_symtab_find(whole, "_etext");

	for (uint64_t at = xp_symtab_find(whole, "_stext") - 1; at < end + 4096; at += 1021) {
		struct xp_symbol ours = { .name = "" }, truth = ours;

		named += xp_kernel_symbols_lookup(symbols, at, &ours);
		xp_symtab_lookup(whole, at, &truth);
		assert_string_equal(ours.name, truth.name);
		assert_true(ours.address == truth.address && ours.size == truth.size);
		if (*truth.name && named % 200 == 0)
			assert_int_equal(xp_kernel_symbols_find(symbols, truth.name),
			                 xp_symtab_find(whole, truth.name));
	}
	assert_true(named > 5000);
	assert_int_equal(xp_kernel_symbols_find(symbols, "_etext"), end);
	assert_int_equal(xp_kernel_symbols_find(symbols, "_etex"), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_answers_are_those_of_a_whole_table),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
