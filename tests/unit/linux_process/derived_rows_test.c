// SPDX-License-Identifier: GPL-3.0-or-later
// Rules from the code alone against the compiler's own, on a part of the C library, or on the whole
// of each file that is given as an argument.
#include "lib/linux_process/derived_rows.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "lib/arch/registry.h"
#include "lib/process/frame_ref.h"
#include "lib/unwind/cfi.h"
#include "tests/unit/support/images.h"

#define WORDS 32768
#define STACK 0x100000
#define SP (STACK + 256)
#define BP (STACK + WORDS * 4)

struct file {
	struct xp_binary base;
	struct xp_image *image;
	struct xp_row_deriver *deriver;
	unsigned int seed; // if not 0, the bytes are noise
};

struct tally {
	size_t all, right, wrong;
};

static uint64_t words[WORDS];

static bool read_code(struct xp_binary *binary, uint64_t address, void *bytes, size_t size)
{
	struct file *file = (struct file *)binary;

	for (size_t i = 0; file->seed && i < size; i++)
		((uint8_t *)bytes)[i] = rand_r(&file->seed);
	return file->seed || xp_image_read(file->image, address, bytes, size);
}

static const struct xp_binary_ops ops = { .read = read_code };

static uint64_t word_at(uint64_t address)
{
	return words[(address - STACK) / 8 % WORDS];
}

static void compare(struct file *file, struct xp_cfi *cfi, uint64_t address, bool is_caller,
                    struct tally *tally)
{
	struct xp_cfi_cursor truth = {
		.known = 1 << XENPROF_REG_SP | 1 << XENPROF_REG_BP | 1 << XENPROF_REG_IP,
		.regs = { [XENPROF_REG_SP] = SP, [XENPROF_REG_BP] = BP },
		.stack_address = STACK,
		.stack_size = sizeof(words),
		.stack = (const uint8_t *)words,
	};
	struct xp_cfi_row row = { .address = address, .kind = XP_ROW_MISSING };
	const bool has_caller = xp_cfi_step(cfi, address, &truth);

	if (!has_caller && truth.end != XENPROF_END_COMPLETE)
		return;
	xp_derive_row(file->deriver, &file->base, is_caller, &row);
	tally->all++;
	if (row.kind == XP_ROW_MISSING)
		return;
	const uint64_t cfa = (row.cfa_reg == XENPROF_REG_SP ? SP : BP) + row.cfa_offset;
	const bool is_true_by_bp = truth.regs[XENPROF_REG_SP] == BP + 16;
	// Where a function keeps a frame pointer, a rule from the stack pointer cannot be compared.
	// Nor need a saved frame pointer be restored while the register still holds it.
	const bool is_right =
		row.kind == XP_ROW_OUTERMOST || !has_caller
			? row.kind == XP_ROW_OUTERMOST && !has_caller
		: is_true_by_bp && row.cfa_reg == XENPROF_REG_SP
			? row.saved_at[1] == -16
			: cfa == truth.regs[XENPROF_REG_SP] &&
				  (!row.saved_at[1] ||
	                           word_at(cfa + row.saved_at[1]) == truth.regs[XENPROF_REG_BP]);

	tally->right += is_right;
	tally->wrong += !is_right;
}

/** Of the first @most bytes of the code at @path. */
static void compare_file(const char *path, uint64_t most, struct tally *leaves, struct tally *calls)
{
	XP_AUTO(xp_image) image = NULL;
	XP_AUTO(xp_row_deriver) deriver = xp_row_deriver_new();
	struct xp_section code;

	xp_test_succeeds(xp_image_open(path, &image));
	assert_true(xp_image_section(image, ".text", &code));
	XP_AUTO(xp_cfi) cfi = xp_cfi_new(image);
	struct file file = { .base = { .ops = &ops, .id = xp_new_image_id() },
		             .image = image,
		             .deriver = deriver };

	for (size_t i = 0; i < WORDS; i++)
		words[i] = i;
	for (uint64_t at = code.address, size; at - code.address < XP_MIN(code.size, most);
	     at += size) {
		struct xp_instruction instruction;

		size = xp_host_arch->decode_instruction(code.bytes + (at - code.address),
		                                        code.size - (at - code.address), at,
		                                        &instruction)
		               ?: 1;
		const enum xp_flow flow = instruction.flow;

		if (flow != XP_FLOW_PADDING)
			compare(&file, cfi, at, false, leaves);
		if (flow == XP_FLOW_CALL)
			compare(&file, cfi, at + size - 1, true, calls);
	}
}

static void rules_agree_with_the_compilers(void **state)
{
	struct tally leaves = { 0 }, calls = { 0 };
	Dl_info libc;

	(void)state;
	assert_true(dladdr(getgid, &libc));
	compare_file(libc.dli_fname, 100000, &leaves, &calls);
	assert_true(leaves.all > 10000 && calls.all > 500);
	assert_true(leaves.right > leaves.all * 0.9 && calls.right > calls.all * 0.85);
	assert_true(leaves.wrong <= leaves.all / 1000 && calls.wrong <= calls.all / 1000);
}

static void noise_is_followed_within_bounds(void **state)
{
	XP_AUTO(xp_row_deriver) deriver = xp_row_deriver_new();
	struct file file = { .base = { .ops = &ops, .id = xp_new_image_id() }, .seed = 1 };
	size_t nr_derived = 0;

	(void)state;
	for (uint64_t i = 0; i < 2000; i++) {
		struct xp_cfi_row row = { .address = i * 0x9e3779b97f4a7c15,
			                  .kind = XP_ROW_MISSING };

		xp_derive_row(deriver, &file.base, !(i % 16), &row);
		if (row.kind != XP_ROW_DERIVED)
			continue;
		assert_in_range(row.cfa_offset, 8, 1 << 21);
		nr_derived++;
	}
	assert_true(nr_derived);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(rules_agree_with_the_compilers),
		cmocka_unit_test(noise_is_followed_within_bounds),
	};

	for (int i = 1; i < argc; i++) {
		struct tally leaves = { 0 }, calls = { 0 };

		compare_file(argv[i], UINT64_MAX, &leaves, &calls);
		printf("%s: of %zu instructions %zu right and %zu wrong; of %zu calls %zu and "
		       "%zu\n",
		       argv[i], leaves.all, leaves.right, leaves.wrong, calls.all, calls.right,
		       calls.wrong);
	}
	return argc > 1 ? 0 : cmocka_run_group_tests(tests, NULL, NULL);
}
