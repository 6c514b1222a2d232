// SPDX-License-Identifier: GPL-3.0-or-later
// Names and unwind rules from real programs, with holes in them or damage.
#include <glib.h>
#include <string.h>

#include "lib/image/partial_symbols.h"
#include "lib/process/binaries.h"
#include "tests/unit/support/images.h"
#include "tests/unit/support/whole_file.h"

#define PAGE_BYTES 4096
#define LIBC "/lib/x86_64-linux-gnu/libc.so.6"
#define LIBSTDCXX "/lib/x86_64-linux-gnu/libstdc++.so.6"
#define ADDRESSES 1000

struct file {
	struct xp_binary binary;
	struct xp_partial_elf elf;
	struct xp_partial_symbols *symbols;
	char *bytes;
	size_t size, bytes_read;
	bool *is_hole;
};

static bool read_file(void *context, uint64_t offset, void *bytes, size_t size)
{
	struct file *file = context;

	if (offset > file->size || size > file->size - offset)
		return false;
	for (size_t page = offset / PAGE_BYTES; page * PAGE_BYTES < offset + size; page++)
		if (file->is_hole[page])
			return false;
	memcpy(bytes, file->bytes + offset, size);
	file->bytes_read += size;
	return true;
}

static bool lookup(struct xp_binary *binary, uint64_t address, struct xp_symbol *out)
{
	return xp_partial_symbols_lookup(((struct file *)binary)->symbols, address, out);
}

static bool copy_section(struct xp_binary *binary, const char *name, uint8_t *bytes,
                         struct xp_section *out)
{
	return xp_partial_elf_copy_section(&((struct file *)binary)->elf, name, bytes, out);
}

static bool read_loaded(struct xp_binary *binary, uint64_t address, void *bytes, size_t size)
{
	return xp_partial_elf_read(&((struct file *)binary)->elf, address, bytes, size);
}

static void forget(struct file *file)
{
	xp_cfi_drop(&file->binary.cfi);
	xp_go_unwinder_clear(&file->binary.go);
	xp_partial_symbols_drop(&file->symbols);
	xp_partial_elf_clear(&file->elf);
}

static void reopen(struct file *file)
{
	forget(file);
	file->elf = (struct xp_partial_elf){ .read = read_file, .context = file };
	file->symbols = xp_partial_symbols_new(&file->elf, NULL);
	xp_partial_elf_update(&file->elf);
	file->binary.is_64_bit = file->elf.is_64_bit;
}

static struct file *file_open(const char *path)
{
	static const struct xp_binary_ops ops = { .lookup = lookup,
		                                  .copy_section = copy_section,
		                                  .read = read_loaded };
	struct file *file = xp_alloc(1, sizeof(*file));

	file->binary.ops = &ops;
	assert_true(g_file_get_contents(path, &file->bytes, &file->size, NULL));
	file->is_hole = xp_alloc(file->size / PAGE_BYTES + 1, sizeof(bool));
	reopen(file);
	return file;
}

static void file_drop(struct file **file)
{
	forget(*file);
	g_free((*file)->bytes);
	free((*file)->is_hole);
	free(*file);
}

static int make_programs(void **state)
{
	static const char source[] =
		"__attribute__((noinline)) int twice(int x) { return 2 * x; }\n"
		"int main(int argc) { return twice(argc) + twice(3); }\n";

	xp_test_enter_scratch(state);
	xp_test_write("a.c", source, sizeof(source) - 1);
	// A static program has no .eh_frame_hdr.
	xp_test_shell("cc -w -static a.c -o static && "
	              "cc -w -m32 -fPIC -nostdlib -shared -s a.c -o narrow && "
	              "cc -w -fPIC -nostdlib -shared -s -Wl,--hash-style=gnu a.c -o gnu-hash && "
	              "cc -w -g -fno-asynchronous-unwind-tables -nostdlib -shared a.c -o debug");
	return 0;
}

static void assert_whole(struct file *file, const char *path)
{
	const struct xp_agreement found = xp_compare_with_file(&file->binary, path, ADDRESSES);

	assert_true(found.names > ADDRESSES / 10);
	assert_true(found.rules > ADDRESSES / 2 || !file->binary.is_64_bit);
	assert_int_equal(found.same_names, found.names);
	assert_int_equal(found.same_rules, found.rules);
}

static void a_whole_file_gives_what_its_image_does(void **state)
{
	static const char *const paths[] = { LIBC, LIBSTDCXX, "static", "narrow" };

	(void)state;
	for (size_t i = 0; i < XP_COUNT(paths); i++) {
		XP_AUTO(file) file = file_open(paths[i]);
		XP_AUTO(xp_image) image = NULL;

		xp_test_succeeds(xp_image_open(paths[i], &image));
		assert_string_equal(file->elf.build_id, xp_image_build_id(image));
		assert_whole(file, paths[i]);
	}
}

static void exports_and_rules_need_no_section_headers(void **state)
{
	static const char *const paths[] = { LIBC, LIBSTDCXX, "gnu-hash", "narrow" };

	(void)state;
	for (size_t i = 0; i < XP_COUNT(paths); i++) {
		XP_AUTO(file) file = file_open(paths[i]);

		file->size = file->elf.header.e_shoff;
		reopen(file);
		assert_whole(file, paths[i]);
		assert_null(file->elf.sections);
	}
}

static void debug_frame_serves_where_there_is_no_eh_frame(void **state)
{
	XP_AUTO(file) file = file_open("debug");
	struct xp_section text;
	struct xp_symbol symbol;
	uint64_t start;

	(void)state;
	assert_true(copy_section(&file->binary, ".text", NULL, &text));
	assert_true(lookup(&file->binary, text.address + text.size - 1, &symbol));
	assert_true(xp_cfi_function(xp_binary_cfi(&file->binary), symbol.address + 5, &start));
	assert_int_equal(start, symbol.address);
}

static void holes_give_nothing_wrong_and_heal(void **state)
{
	static const char *const paths[] = { LIBC, LIBSTDCXX, "static" };
	struct xp_agreement sum = { 0 };

	(void)state;
	for (unsigned int seed = 0; seed < 12; seed++) {
		const char *path = paths[seed % XP_COUNT(paths)];
		XP_AUTO(file) file = file_open(path);
		const size_t nr_pages = file->size / PAGE_BYTES + 1;

		srandom(seed);
		for (size_t page = 1; page < nr_pages; page++)
			file->is_hole[page] = random() % 4 == 0;
		reopen(file);
		const struct xp_agreement found =
			xp_compare_with_file(&file->binary, path, ADDRESSES);

		sum.names += found.names;
		sum.same_names += found.same_names;
		sum.rules += found.rules;
		sum.same_rules += found.same_rules;
		memset(file->is_hole, 0, nr_pages);
		xp_partial_symbols_retry(file->symbols);
		xp_cfi_retry(file->binary.cfi);
		assert_whole(file, path);
	}
	assert_in_range(sum.same_names, sum.names / 5, sum.names * 9 / 10);
	assert_in_range(sum.same_rules, sum.rules / 10, sum.rules * 9 / 10);
}

static void a_first_rule_reads_little(void **state)
{
	XP_AUTO(file) file = file_open(LIBSTDCXX);
	struct xp_section text;
	uint64_t start;

	(void)state;
	assert_true(copy_section(&file->binary, ".text", NULL, &text));
	file->bytes_read = 0;
	for (uint64_t at = text.size / 2; at < text.size / 2 + 64; at++)
		xp_cfi_function(xp_binary_cfi(&file->binary), text.address + at, &start);
	assert_in_range(file->bytes_read, PAGE_BYTES, 8 * PAGE_BYTES);
}

static void stripped_code_has_an_offset_in_its_function(void **state)
{
	XP_AUTO(xp_image) image = NULL;
	struct xp_named_frame frame = { 0 };

	(void)state;
	xp_test_shell("strip static -o stripped");
	xp_test_succeeds(xp_image_open("static", &image));
	XP_AUTO(file) file = file_open("stripped");

	xp_binary_name(&file->binary, xp_symtab_find(xp_image_symbols(image), "twice") + 7, &frame);
	assert_null(frame.symbol);
	assert_int_equal(frame.offset, 7);
}

/** Overwrite a few words of the headers and of each table with wild values. */
static void damage(struct file *file)
{
	static const uint32_t wild[] = { 0, 1, 0x7fffffff, 0x80000000, 0xfffffff8, 0xffffffff };

	assert_true(xp_partial_elf_read_sections(&file->elf));
	for (size_t i = 0; i < file->elf.nr_sections + 2; i++) {
		Elf64_Shdr part = { .sh_offset = i ? file->elf.header.e_shoff : 0,
			            .sh_size = 1024 };

		if (i >= 2)
			part = file->elf.sections[i - 2];
		if (part.sh_size < 4 || part.sh_type == SHT_NOBITS || random() % 3)
			continue;
		for (int n = 0; n < 8; n++) {
			const size_t at =
				random() % (n % 2 ? part.sh_size : XP_MIN(part.sh_size, 64));
			const uint32_t word = random() % 2 ? wild[random() % XP_COUNT(wild)]
			                                   : (uint32_t)random() % 4096;

			if (part.sh_offset + at + sizeof(word) <= file->size)
				memcpy(file->bytes + part.sh_offset + (at & ~3), &word,
				       sizeof(word));
		}
	}
}

static void damage_is_survived(void **state)
{
	static const char *const paths[] = { LIBC, "static", "gnu-hash", "narrow", "debug" };
	size_t nr_named = 0;

	(void)state;
	for (unsigned int seed = 0; seed < 100; seed++) {
		XP_AUTO(file) file = file_open(paths[seed % XP_COUNT(paths)]);
		struct xp_section text;

		assert_true(copy_section(&file->binary, ".text", NULL, &text));
		srandom(seed);
		damage(file);
		reopen(file);
		for (int i = 0; i < 50; i++) {
			const uint64_t address = text.address + random() % text.size;
			struct xp_cfi_cursor cursor = { .known = ~0U };
			struct xp_named_frame frame = { 0 };

			xp_binary_name(&file->binary, address, &frame);
			xp_cfi_step(xp_binary_cfi(&file->binary), address, &cursor);
			nr_named += frame.symbol && strlen(frame.symbol);
		}
	}
	assert_true(nr_named > 100);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_whole_file_gives_what_its_image_does),
		cmocka_unit_test(exports_and_rules_need_no_section_headers),
		cmocka_unit_test(debug_frame_serves_where_there_is_no_eh_frame),
		cmocka_unit_test(holes_give_nothing_wrong_and_heal),
		cmocka_unit_test(a_first_rule_reads_little),
		cmocka_unit_test(stripped_code_has_an_offset_in_its_function),
		cmocka_unit_test(damage_is_survived),
	};

	return cmocka_run_group_tests(tests, make_programs, xp_test_leave_scratch);
}
