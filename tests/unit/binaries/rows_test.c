// SPDX-License-Identifier: GPL-3.0-or-later
// The short rows, against libdw's rules. With files as arguments, it compares each of their bytes.
#include <dwarf.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "lib/unwind/cfi.h"
#include "tests/unit/support/images.h"

static char **files;

static enum xp_cfi_row_kind shorten(Dwarf_Frame *rules, struct xp_cfi_row *row)
{
	Dwarf_Op room[3], *ops;
	size_t count;
	bool is_signal;

	if (dwarf_frame_info(rules, NULL, NULL, &is_signal) != XENPROF_REG_IP ||
	    dwarf_frame_register(rules, XENPROF_REG_IP, room, &ops, &count))
		return XP_ROW_MISSING;
	if (!count)
		return ops ? XP_ROW_OUTERMOST : XP_ROW_MISSING;
	if (is_signal || dwarf_frame_cfa(rules, &ops, &count) || count != 1 ||
	    ops->atom != DW_OP_bregx || ops->number2 > INT32_MAX)
		return XP_ROW_COMPLEX;
	row->cfa_reg = ops->number;
	row->cfa_offset = (int32_t)ops->number2;
	for (size_t i = 0; i < XP_COUNT(xp_cfi_saved_regs); i++) {
		assert_false(dwarf_frame_register(rules, xp_cfi_saved_regs[i], room, &ops, &count));
		if (count && (count != 2 || ops[0].atom != DW_OP_call_frame_cfa ||
		              ops[1].atom != DW_OP_plus_uconst ||
		              (int16_t)ops[1].number != (int64_t)ops[1].number))
			return XP_ROW_COMPLEX;
		row->saved_at[i] = (int16_t)(count ? ops[1].number : 0);
	}
	return XP_ROW_SIMPLE;
}

/** Add to @kinds how many rows of each it compared. */
static void compare(const char *path, size_t step, size_t *kinds)
{
	XP_AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	XP_AUTO(xp_image) image = NULL;
	struct xp_section text;

	xp_test_succeeds(xp_image_open(path, &image));
	assert_true(xp_image_copy_section(image, ".text", NULL, &text));
	XP_AUTO(xp_cfi) ours = xp_cfi_new(image);
	Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
	Dwarf_CFI *theirs = dwarf_getcfi_elf(elf);

	for (uint64_t i = 0; i < text.size / step; i++) {
		// Out of order, so that later checkpoints are often there already.
		const uint64_t at = text.address + (i * step ^ 0xaaa);
		const struct xp_cfi_row *row = xp_cfi_row(ours, at, false);
		XP_AUTO_FREE Dwarf_Frame *rules = NULL;
		struct xp_cfi_row truth = { .kind = XP_ROW_MISSING };

		if (!dwarf_cfi_addrframe(theirs, at, &rules))
			truth.kind = shorten(rules, &truth);
		if (row->kind != truth.kind ||
		    (truth.kind == XP_ROW_SIMPLE &&
		     (row->cfa_reg != truth.cfa_reg || row->cfa_offset != truth.cfa_offset ||
		      memcmp(row->saved_at, truth.saved_at, sizeof(truth.saved_at)))))
			fail_msg("%s has another row at %#lx", path, at);
		kinds[row->kind]++;
	}
	dwarf_cfi_end(theirs);
	elf_end(elf);
}

static void real_programs_have_libdws_rows(void **state)
{
	size_t kinds[XP_ROW_MISSING + 1] = { 0 };

	(void)state;
	compare("/lib/x86_64-linux-gnu/libc.so.6", 61, kinds);
	compare("/lib/x86_64-linux-gnu/libstdc++.so.6", 97, kinds);
	for (char **file = files; *file; file++)
		compare(*file, 1, kinds);
	assert_true(kinds[XP_ROW_SIMPLE] > 20000 && kinds[XP_ROW_COMPLEX] && kinds[XP_ROW_MISSING]);
}

static void so_do_the_rare_instructions(void **state)
{
	static const char *const directives[] = {
		"def_cfa_offset 70000",
		"offset rbx, -24",
		"offset r12, 16",
		"remember_state",
		"def_cfa rbp, 16",
		"restore rbx",
		"remember_state",
		"register r13, rax",
		"same_value r13",
		"offset r14, -40000",
		"undefined r14",
		"offset 100, -8",
		"escape 0x2e, 16",
		"escape 0x0f, 2, 0x77, 8",
		"restore_state",
		"restore_state",
		"escape 0x10, 6, 2, 0x77, 8",
		"escape 0x06, 6",
		"def_cfa_register r10",
		"undefined rip",
		"same_value rip",
	};
	size_t kinds[XP_ROW_MISSING + 1] = { 0 };
	FILE *source = fopen("rare.s", "w");

	(void)state;
	fputs(".cfi_startproc\n", source);
	for (size_t i = 0; i < XP_COUNT(directives); i++)
		fprintf(source, ".skip %d\n.cfi_%s\n",
		        i == 5  ? 66000
		        : i % 2 ? 300
		                : 70,
		        directives[i]);
	fputs("nop\n.cfi_endproc\n", source);
	fclose(source);
	xp_test_shell("cc -shared -nostdlib rare.s -o rare.so");
	compare("rare.so", 5, kinds);
	assert_true(kinds[XP_ROW_SIMPLE] && kinds[XP_ROW_COMPLEX] && kinds[XP_ROW_OUTERMOST]);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(real_programs_have_libdws_rows),
		cmocka_unit_test(so_do_the_rare_instructions),
	};

	(void)argc;
	files = argv + 1;
	return cmocka_run_group_tests(tests, xp_test_enter_scratch, xp_test_leave_scratch);
}
