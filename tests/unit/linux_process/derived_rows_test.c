// SPDX-License-Identifier: GPL-3.0-or-later
// Rules from the code alone against the compiler's own, on a part of the C library, or on the whole
// of each file that is given as an argument.
#include "lib/derived_unwind/rows.h"

#include <dlfcn.h>
#include <glib.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "lib/arch/registry.h"
#include "lib/derived_unwind/callers.h"
#include "lib/process/binaries.h"
#include "lib/unwind/cfi.h"
#include "tests/unit/support/images.h"

#define COLD_BYTES 16384
#define WORDS 32768
#define STACK 0x100000
#define SP (STACK + 256)
#define BP (STACK + WORDS * 4)

struct file {
	struct xp_binary base;
	struct xp_image *image;
	struct xp_row_deriver *deriver;
	GHashTable *calls;   // the last byte of one, by its target
	uint64_t other_call; // one of an earlier function
	unsigned int seed;   // if not 0, the bytes are noise
};

struct tally {
	size_t all, right, wrong;
	// Of the guesses in functions that are called directly: how many were checked, and failed.
	struct checks {
		size_t all, failed;
	} right_rules, wrong_rules, other_callers;
};

static uint64_t words[WORDS];

static bool read_code(struct xp_binary *binary, uint64_t address, void *bytes, size_t size)
{
	struct file *file = (struct file *)binary;

	for (size_t i = 0; file->seed && i < size; i++)
		((uint8_t *)bytes)[i] = rand_r(&file->seed);
	return file->seed || xp_image_read(file->image, address, bytes, size);
}

static bool lookup(struct xp_binary *binary, uint64_t address, struct xp_symbol *out)
{
	struct file *file = (struct file *)binary;

	return file->image && xp_image_lookup(file->image, address, out);
}

static const struct xp_binary_ops ops = { .read = read_code, .lookup = lookup };

static uint64_t word_at(uint64_t address)
{
	return words[(address - STACK) / 8 % WORDS];
}

static void check(struct file *file, const struct xp_cfi_row *row, bool is_call, uint64_t call,
                  struct checks *checks)
{
	const struct xp_code_place callee = { .binary = &file->base,
		                              .address = row->address,
		                              .is_call = is_call };
	const struct xp_code_place caller = { .binary = &file->base, .address = call };

	checks->all++;
	checks->failed += !xp_may_be_caller(file->deriver, row, &callee, &caller);
}

static void check_callers(struct file *file, struct xp_cfi *cfi, const struct xp_cfi_row *row,
                          bool is_call, bool is_right, struct tally *tally)
{
	uint64_t function = 0;

	xp_cfi_function(cfi, row->address, &function);
	const uint64_t call = (uintptr_t)g_hash_table_lookup(file->calls, (void *)function);

	if (!call)
		return;
	check(file, row, is_call, call, is_right ? &tally->right_rules : &tally->wrong_rules);
	if (file->other_call && file->other_call != call)
		check(file, row, is_call, file->other_call, &tally->other_callers);
	file->other_call = call;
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
	if (row.is_guess)
		check_callers(file, cfi, &row, is_caller, is_right, tally);
}

static uint64_t decode(const struct xp_section *code, uint64_t at, struct xp_instruction *out)
{
	const size_t offset = at - code->address;

	return xp_host_arch->decode_instruction(code->bytes + offset, code->size - offset, at, out)
	               ?: 1;
}

static GHashTable *list_calls(const struct xp_section *code, struct xp_cfi *cfi)
{
	GHashTable *calls = g_hash_table_new(NULL, NULL);
	struct xp_instruction instruction;

	for (uint64_t at = code->address; at - code->address < code->size;) {
		at += decode(code, at, &instruction);
		if (instruction.flow == XP_FLOW_CALL && instruction.target)
			g_hash_table_insert(calls, (void *)instruction.target, (void *)(at - 1));
	}
	// Cold code has an FDE of its own, and the callers of the function that jumps to it.
	for (uint64_t at = code->address, from, to; at - code->address < code->size;) {
		at += decode(code, at, &instruction);
		if (instruction.flow != XP_FLOW_CALL && instruction.target &&
		    instruction.target + COLD_BYTES < at && xp_cfi_function(cfi, at - 1, &from) &&
		    xp_cfi_function(cfi, instruction.target, &to) &&
		    !g_hash_table_lookup(calls, (void *)to))
			g_hash_table_insert(calls, (void *)to,
			                    g_hash_table_lookup(calls, (void *)from));
	}
	return calls;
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
		             .deriver = deriver,
		             .calls = list_calls(&code, cfi) };

	for (size_t i = 0; i < WORDS; i++)
		words[i] = i;
	for (uint64_t at = code.address, size; at - code.address < XP_MIN(code.size, most);
	     at += size) {
		struct xp_instruction instruction;

		size = decode(&code, at, &instruction);
		const enum xp_flow flow = instruction.flow;

		if (flow != XP_FLOW_PADDING)
			compare(&file, cfi, at, false, leaves);
		if (flow == XP_FLOW_CALL)
			compare(&file, cfi, at + size - 1, true, calls);
	}
	g_hash_table_destroy(file.calls);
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
	// A function's own callers pass the check, and few others do.
	assert_true(calls.right_rules.all > 100 && leaves.other_callers.all > 10);
	assert_in_range(calls.right_rules.failed, 0, calls.right_rules.all / 20);
	assert_in_range(leaves.right_rules.failed, 0, leaves.right_rules.all / 20);
	assert_true(leaves.other_callers.failed > leaves.other_callers.all / 2);
}

#define CODE 0x1000
// clang-format off
static const uint8_t program[4096] = {
	// A function that ends in a call of abort(), at 0x80.
	0x48, 0x83, 0xec, 0x08, 0xe8, 0x77, 0, 0, 0,
	// Another's cold code, with a larger frame.
	0x48, 0x83, 0xc4, 0x18, 0xc3,
	// Calls of that function, of abort(), and through a pointer.
	[0x40] = 0xe8, 0xbb, 0xff, 0xff, 0xff, 0xe8, 0x36, 0, 0, 0, 0xff, 0xd0, 0xc3,
	[0x80] = 0x0f, 0x0b,
	// An interpreter, one of its operations, and such a jump in no function.
	[0x100] = 0x53, 0x48, 0x83, 0xec, 0x20, 0xff, 0xe0,
	[0x120] = 0xe8, 0x1b, 0xff, 0xff, 0xff, 0x31, 0xc9, 0xff, 0xe0,
	[0x300] = 0xff, 0xe0,
	// A call; add $0x10, %rsp; pop %rbx; and a tail call through a pointer.
	[0x400] = 0xff, 0xd0, 0x48, 0x83, 0xc4, 0x10, 0x5b, 0xff, 0xe0,
	// A call, and a branch past a call that never returns and has two arguments on the stack.
	[0x500] = 0xff, 0xd0, 0x75, 0x1c, 0x50, 0x50, 0xff, 0xd0, 0x90, 0x48, 0x83, 0xc4, 0x28, 0xc3,
	[0x520] = 0xff, 0xd0, 0xeb, 0xe5,
};
// clang-format on

static bool read_program(struct xp_binary *binary, uint64_t address, void *bytes, size_t size)
{
	(void)binary;
	return address - CODE <= sizeof(program) - size &&
	       memcpy(bytes, program + (address - CODE), size);
}

static bool lacks_section(struct xp_binary *binary, const char *name, uint8_t *bytes,
                          struct xp_section *out)
{
	(void)binary, (void)name, (void)bytes, (void)out;
	return false;
}

static void derive_row(struct xp_binary *binary, bool is_caller, struct xp_cfi_row *row)
{
	xp_derive_row(((struct file *)binary)->deriver, binary, is_caller, row);
}

/** Whether a stack may go from the call at offset @callee to @caller, twice over. */
static bool is_kept(struct file *file, struct xp_callers *callers, uint64_t callee, uint64_t caller)
{
	const uint64_t offsets[] = { 0x4c, callee, caller };
	XP_AUTO_FREE struct xp_description *stack = xp_alloc(1, sizeof(*stack));

	for (; stack->depth < XP_COUNT(offsets); stack->depth++)
		stack->frames[stack->depth] =
			(struct xp_frame_ref){ .image_id = file->base.id,
			                       .address = CODE + offsets[stack->depth],
			                       .owner = &file->base };
	xp_cut_at_false_caller(callers, file->deriver, stack);
	assert_in_range(stack->depth, 2, 3);
	assert_int_equal(stack->end, stack->depth == 2 ? XENPROF_END_NO_UNWIND_DATA : 0);
	return stack->depth == 3;
}

static void a_wrong_rule_cuts_the_stack(void **state)
{
	static const struct xp_binary_ops program_ops = { .read = read_program,
		                                          .lookup = lookup,
		                                          .copy_section = lacks_section,
		                                          .derive_row = derive_row };
	XP_AUTO(xp_row_deriver) deriver = xp_row_deriver_new();
	XP_AUTO_FREE struct xp_callers *callers = xp_alloc(1, sizeof(*callers));
	struct file file = { .base = { .ops = &program_ops, .id = xp_new_image_id() },
		             .deriver = deriver };

	(void)state;
	// The true one is 16.
	assert_int_equal(xp_cfi_row(xp_binary_cfi(&file.base), CODE + 8, true)->cfa_offset, 32);
	for (int round = 0; round < 2; round++) {
		assert_false(is_kept(&file, callers, 8, 0x44)); // its own, from another frame
		assert_false(is_kept(&file, callers, 8, 0x49)); // another function's
		assert_false(is_kept(&file, callers, 8, 0x7f)); // a pointer to a function
		assert_true(is_kept(&file, callers, 8, 0x4b));  // nothing tells
	}
	xp_cfi_drop(&file.base.cfi);
	xp_go_unwinder_clear(&file.base.go);
}

static bool lookup_interpreter(struct xp_binary *binary, uint64_t address, struct xp_symbol *out)
{
	(void)binary;
	*out = (struct xp_symbol){ .address = CODE + 0x100, .size = 0x100 };
	return address - out->address < out->size;
}

static void an_interpreter_has_the_frame_of_its_dispatch(void **state)
{
	static const struct xp_binary_ops interpreter_ops = { .read = read_program,
		                                              .lookup = lookup_interpreter };
	XP_AUTO(xp_row_deriver) deriver = xp_row_deriver_new();
	struct xp_binary binary = { .ops = &interpreter_ops, .id = xp_new_image_id() };
	struct xp_cfi_row call = { .address = CODE + 0x124 }, leaf = { .address = CODE + 0x125 };
	struct xp_cfi_row stray = { .address = CODE + 0x300, .kind = XP_ROW_MISSING };

	(void)state;
	xp_derive_row(deriver, &binary, true, &call);
	xp_derive_row(deriver, &binary, false, &leaf);
	xp_derive_row(deriver, &binary, false, &stray);
	assert_int_equal(call.cfa_offset, 0x30);
	assert_int_equal(leaf.cfa_offset, 0x30);
	assert_int_equal(stray.kind, XP_ROW_MISSING);
}

static int32_t frame_at_call(uint64_t offset)
{
	static const struct xp_binary_ops program_ops = { .read = read_program, .lookup = lookup };
	XP_AUTO(xp_row_deriver) deriver = xp_row_deriver_new();
	struct file file = { .base = { .ops = &program_ops, .id = xp_new_image_id() } };
	struct xp_cfi_row row = { .address = CODE + offset };

	xp_derive_row(deriver, &file.base, true, &row);
	return row.cfa_offset;
}

static void a_tail_call_through_a_pointer_ends_a_function(void **state)
{
	(void)state;
	assert_int_equal(frame_at_call(0x401), 0x20);
}

static void arguments_that_stay_on_the_stack_show_a_call_that_never_returns(void **state)
{
	(void)state;
	assert_int_equal(frame_at_call(0x501), 0x30);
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

static void print_checks(const char *what, const struct tally *tally)
{
	printf("  %s cut: %zu of %zu right rules, %zu of %zu wrong ones, %zu of %zu other "
	       "callers\n",
	       what, tally->right_rules.failed, tally->right_rules.all, tally->wrong_rules.failed,
	       tally->wrong_rules.all, tally->other_callers.failed, tally->other_callers.all);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(rules_agree_with_the_compilers),
		cmocka_unit_test(a_wrong_rule_cuts_the_stack),
		cmocka_unit_test(an_interpreter_has_the_frame_of_its_dispatch),
		cmocka_unit_test(a_tail_call_through_a_pointer_ends_a_function),
		cmocka_unit_test(arguments_that_stay_on_the_stack_show_a_call_that_never_returns),
		cmocka_unit_test(noise_is_followed_within_bounds),
	};

	for (int i = 1; i < argc; i++) {
		struct tally leaves = { 0 }, calls = { 0 };

		compare_file(argv[i], UINT64_MAX, &leaves, &calls);
		printf("%s: of %zu instructions %zu right and %zu wrong; of %zu calls %zu and "
		       "%zu\n",
		       argv[i], leaves.all, leaves.right, leaves.wrong, calls.all, calls.right,
		       calls.wrong);
		print_checks("instructions", &leaves);
		print_checks("calls", &calls);
	}
	return argc > 1 ? 0 : cmocka_run_group_tests(tests, NULL, NULL);
}
