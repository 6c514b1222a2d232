// SPDX-License-Identifier: GPL-3.0-or-later
// The reference is libdw on the file itself, and lib/image.
#include "tests/unit/support/whole_file.h"

#include <dwarf.h>
#include <fcntl.h>
#include <string.h>

#include "lib/process/binaries.h"
#include "tests/unit/support/images.h"

#define STACK 0x100000
#define FRAME_POINTER (STACK + 0x8000)

/** Where the caller's stack pointer is, or 0 if the rule is none or no plain one. */
static uint64_t true_cfa(Dwarf_CFI *cfi, uint64_t address, bool *has_rules)
{
	XP_AUTO_FREE Dwarf_Frame *rules = NULL;
	Dwarf_Op *ops;
	size_t count;

	*has_rules = !dwarf_cfi_addrframe(cfi, address, &rules);
	if (!*has_rules || dwarf_frame_cfa(rules, &ops, &count) || count != 1 ||
	    ops->atom != DW_OP_bregx ||
	    (ops->number != XENPROF_REG_SP && ops->number != XENPROF_REG_BP))
		return 0;
	return (ops->number == XENPROF_REG_SP ? STACK : FRAME_POINTER) + ops->number2;
}

static void compare_rules(struct xp_binary *binary, Dwarf_CFI *cfi, uint64_t address,
                          struct xp_agreement *agreement)
{
	static const uint8_t stack[1 << 20];
	struct xp_cfi_cursor cursor = {
		.known = ~0U,
		.regs = { [XENPROF_REG_SP] = STACK, [XENPROF_REG_BP] = FRAME_POINTER },
		.stack_address = STACK,
		.stack_size = sizeof(stack),
		.stack = stack,
	};
	const bool has_stepped = xp_cfi_step(xp_binary_cfi(binary), address, &cursor);
	const bool is_missing = !has_stepped && cursor.end == XENPROF_END_NO_UNWIND_DATA;
	bool has_rules;
	const uint64_t cfa = true_cfa(cfi, address, &has_rules);

	assert_true(has_rules || is_missing);
	if (cfa && has_stepped)
		assert_int_equal(cursor.regs[XENPROF_REG_SP], cfa);
	agreement->rules += !!cfa;
	agreement->same_rules += cfa && !is_missing;
}

static void compare_names(struct xp_binary *binary, struct xp_image *image, uint64_t address,
                          struct xp_agreement *agreement)
{
	struct xp_symbol whole, part;
	// Stubs are named from relocations, which are not read.
	const bool has_name =
		xp_image_lookup(image, address, &whole) && !strstr(whole.name, "@plt");

	agreement->names += has_name;
	if (!binary->ops->lookup(binary, address, &part))
		return;
	// A hole may hide the best of a function's aliases.
	assert_true(has_name);
	assert_int_equal(part.address, whole.address);
	agreement->same_names += !strcmp(part.name, whole.name);
}

struct xp_agreement xp_compare_with_file(struct xp_binary *binary, const char *path, size_t count)
{
	XP_AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	struct xp_agreement agreement = { 0 };
	XP_AUTO(xp_image) image = NULL;
	struct xp_section text;

	xp_test_succeeds(xp_image_open(path, &image));
	assert_true(xp_image_copy_section(image, ".text", NULL, &text));
	elf_version(EV_CURRENT);
	Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
	Dwarf_CFI *cfi = dwarf_getcfi_elf(elf);
	// These addresses are not those of instructions, so only the tables can be asked.
	const struct xp_binary_ops *ops = binary->ops;
	struct xp_binary_ops by_tables = *ops;

	by_tables.derive_row = NULL;
	binary->ops = &by_tables;
	for (size_t i = 0; i < count; i++) {
		// In pairs, so that some fall in one row, and in either order.
		const uint64_t address =
			text.address + (i / 2 * 0x9e3779b1 - i % 2 * 5) % text.size;

		compare_names(binary, image, address, &agreement);
		if (binary->is_64_bit)
			compare_rules(binary, cfi, address, &agreement);
	}
	binary->ops = ops;
	dwarf_cfi_end(cfi);
	elf_end(elf);
	return agreement;
}
