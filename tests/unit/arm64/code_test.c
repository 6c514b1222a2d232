// SPDX-License-Identifier: GPL-3.0-or-later
// What is read from Arm64's code: frames with no CFI, PLTs and names. With files as arguments, it
// compares the derived rule with the CFI at each of their instructions.
#include <stdio.h>
#include <string.h>

#include "lib/arch/arm64.h"
#include "lib/unwind/cfi.h"
#include "tests/unit/support/images.h"

#define C_LIBRARY "/usr/aarch64-linux-gnu/lib/libc.so.6"
#define AS "aarch64-linux-gnu-as"
#define LD "aarch64-linux-gnu-ld"

static char **files;

struct tally {
	size_t known, derived, wrong;
};

static bool read_section(void *context, uint64_t address, void *bytes, size_t size)
{
	const struct xp_section *section = context;
	const uint64_t offset = address - section->address;

	if (offset > section->size || size > section->size - offset)
		return false;
	memcpy(bytes, section->bytes + offset, size);
	return true;
}

/** Just after a save, and just after a load, a register is rightly in both places. */
static bool agrees(const struct xp_frame_rule *rule, const struct xp_cfi_row *row, bool is_caller)
{
	if (rule->cfa_reg == row->cfa_reg && rule->cfa_offset != row->cfa_offset)
		return false;
	return rule->return_at == row->saved_at[0] ||
	       (!is_caller && (!rule->return_at || !row->saved_at[0]));
}

static struct tally compare(const char *path, size_t step)
{
	XP_AUTO(xp_image) image = NULL;
	struct tally tally = { 0 };
	struct xp_section text;

	xp_test_succeeds(xp_image_open(path, &image));
	assert_true(xp_image_section(image, ".text", &text));
	XP_AUTO(xp_cfi) cfi = xp_cfi_new(image);

	for (uint64_t at = 4; at < text.size; at += 4 * step) {
		const uint64_t ip = text.address + at;
		const bool is_caller = (text.bytes[at - 1] & 0xfc) == 0x94; // after a bl
		const struct xp_cfi_row *row = xp_cfi_row(cfi, ip - is_caller, is_caller);
		struct xp_frame_rule rule;

		// A nop after a return is padding, which has the rules of what came before.
		if (row->kind != XP_ROW_SIMPLE || !memcmp(text.bytes + at, "\x1f\x20\x03\xd5", 4))
			continue;
		tally.known++;
		if (!xp_arch_arm64.derive_frame(&(struct xp_code_source){ &text, read_section }, ip,
		                                is_caller, &rule))
			continue;
		tally.derived++;
		tally.wrong += !agrees(&rule, row, is_caller);
		if (*files && !agrees(&rule, row, is_caller))
			printf("# %#lx: CFA at %d and return at %d, not %d and %d\n", ip,
			       rule.cfa_offset, rule.return_at, row->cfa_offset, row->saved_at[0]);
	}
	printf("# %s: %zu of %zu rules derived, %zu unlike the CFI\n", path, tally.derived,
	       tally.known, tally.wrong);
	return tally;
}

static void derived_rules_agree_with_a_real_librarys_cfi(void **state)
{
	const struct tally tally = compare(C_LIBRARY, 23);

	(void)state;
	for (char **file = files; *file; file++)
		compare(*file, 1);
	assert_true(tally.known > 10000 && tally.derived > tally.known * 9 / 10);
	assert_int_equal(tally.wrong, 0);
}

static void any_code_gives_a_sound_rule_or_none(void **state)
{
	// Branches, calls, pairs, singles and sums, whose other bits are random.
	static const uint32_t kinds[][2] = {
		{ 0x54000000, 0x1ef },      { 0x17ffffe0, 0x1f },     { 0x94000000, 0xf },
		{ 0xa8007bfd, 0x01ff8000 }, { 0xf80003fe, 0x5ffc00 }, { 0x910003bd, 0x407ffc42 },
		{ 0xd65f03c0, 0 },          { 0, UINT32_MAX },
	};
	uint32_t code[64];
	struct xp_section text = { .address = 4096, .size = sizeof(code), .bytes = (void *)code };
	size_t nr_rules = 0;

	(void)state;
	srandom(1);
	for (int round = 0; round < 5000; round++) {
		struct xp_frame_rule rule;

		for (size_t i = 0; i < XP_COUNT(code); i++) {
			const uint32_t *kind = kinds[random() % XP_COUNT(kinds)];

			code[i] = kind[0] | ((uint32_t)(random() << 16 ^ random()) & kind[1]);
		}
		if (!xp_arch_arm64.derive_frame(&(struct xp_code_source){ &text, read_section },
		                                text.address + random() % 64 * 4, round % 2, &rule))
			continue;
		assert_true(rule.cfa_reg == XENPROF_REG_SP || rule.cfa_reg == XENPROF_REG_BP);
		assert_in_range(-rule.return_at, round % 2 ? 8 : 0, rule.cfa_offset);
		assert_in_range(-rule.bp_at, 0, rule.cfa_offset);
		nr_rules++;
	}
	assert_true(nr_rules > 100);
}

static void check_plt(const char *options, size_t stub_bytes)
{
	XP_AUTO(xp_image) image = NULL;
	struct xp_section plt;
	struct xp_symbol symbol;

	xp_test_shell("echo '.globl _start; _start: bl puts; bl abort' | " AS " -o calls.o && " LD
	              " %s calls.o " C_LIBRARY " --allow-shlib-undefined -o calls 2>warnings",
	              options);
	xp_test_succeeds(xp_image_open("calls", &image));
	xp_image_leave_names_on_disk(image);
	assert_true(xp_image_copy_section(image, ".plt", NULL, &plt));
	assert_int_equal(plt.size, 32 + 2 * stub_bytes);
	XP_AUTO(xp_cfi) cfi = xp_cfi_new(image);

	assert_false(xp_image_lookup(image, plt.address + 28, &symbol));
	for (uint64_t at = 0; at < 2 * stub_bytes; at += 4) {
		const uint64_t address = plt.address + 32 + at;
		const struct xp_cfi_row *row = xp_cfi_row(cfi, address, false);

		assert_true(xp_image_lookup(image, address, &symbol));
		assert_string_equal(symbol.name, at < stub_bytes ? "abort@plt" : "puts@plt");
		assert_int_equal(symbol.address, address - at % stub_bytes);
		if (at % stub_bytes < 20)
			assert_true(row->kind == XP_ROW_DERIVED && !row->cfa_offset &&
			            !row->saved_at[0]);
	}
	// The first stub has pushed two words by then.
	assert_int_equal(xp_cfi_row(cfi, plt.address, false)->cfa_offset, 0);
	assert_int_equal(xp_cfi_row(cfi, plt.address + 12, false)->cfa_offset, 16);
}

static void each_form_of_plt_has_names_and_rules(void **state)
{
	(void)state;
	check_plt("-pie", 16);
	check_plt("-z force-bti", 24);
	check_plt("-z pac-plt", 24);
	check_plt("-z force-bti -z pac-plt", 24);
}

static void mapping_symbols_are_no_names(void **state)
{
	struct xp_symbol symbol;

	(void)state;
	xp_test_shell("echo 'nop; .globl f; f: nop; .word 1; nop; .size f, . - f; .word 2; nop; "
	              "end:' | " AS " -o f.o && " LD " -e f -Ttext=0x1000 f.o -o f && "
	              "aarch64-linux-gnu-nm --special-syms f | grep -q '[$]d'");
	for (int is_on_disk = 0; is_on_disk <= 1; is_on_disk++) {
		XP_AUTO(xp_image) image = NULL;

		xp_test_succeeds(xp_image_open("f", &image));
		if (is_on_disk)
			xp_image_leave_names_on_disk(image);
		for (uint64_t address = 0x1000; address < 0x1018; address += 4) {
			const bool is_in_f = address >= 0x1004 && address < 0x1010;

			assert_int_equal(xp_image_lookup(image, address, &symbol), is_in_f);
			if (is_in_f)
				assert_string_equal(symbol.name, "f");
		}
	}
}

static void a_thumb_function_begins_at_an_even_address(void **state)
{
	XP_AUTO(xp_image) image = NULL;
	struct xp_symbol symbol;

	(void)state;
	xp_test_shell(
		"echo 'void _start(void) {}' | clang --target=thumbv7-linux-gnueabihf -nostdlib "
		"-static -fuse-ld=lld -Wl,-Ttext=0x20000 -xc - -o thumb");
	xp_test_succeeds(xp_image_open("thumb", &image));
	assert_true(xp_image_lookup(image, 0x20000, &symbol));
	assert_string_equal(symbol.name, "_start");
}

static void only_a_kernels_addresses_count_from_its_text(void **state)
{
	XP_AUTO(xp_image) kernel = NULL;
	XP_AUTO(xp_image) library = NULL;

	(void)state;
	xp_test_shell("echo 'nop' | " AS " -o k.o && " LD
	              " -e 0 -Ttext=0xffff800008010000 k.o -o k");
	xp_test_succeeds(xp_image_open("k", &kernel));
	xp_test_succeeds(xp_image_open(C_LIBRARY, &library));
	assert_int_equal(xp_image_linked_address(kernel, 0x40), 0xffff800008010040);
	assert_int_equal(xp_image_linked_address(kernel, 0xffff800008010040), 0xffff800008010040);
	assert_int_equal(xp_image_linked_address(library, 0x40), 0x40);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(derived_rules_agree_with_a_real_librarys_cfi),
		cmocka_unit_test(any_code_gives_a_sound_rule_or_none),
		cmocka_unit_test(each_form_of_plt_has_names_and_rules),
		cmocka_unit_test(mapping_symbols_are_no_names),
		cmocka_unit_test(a_thumb_function_begins_at_an_even_address),
		cmocka_unit_test(only_a_kernels_addresses_count_from_its_text),
	};

	(void)argc;
	files = argv + 1;
	return cmocka_run_group_tests(tests, xp_test_enter_scratch, xp_test_leave_scratch);
}
