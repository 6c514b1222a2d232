// SPDX-License-Identifier: GPL-3.0-or-later
// Images of each kind, and matching them to a running kernel.
#include <string.h>
#include <unistd.h>

#include "lib/image/match.h"
#include "tests/unit/support/images.h"

#define SLIDE 0x1e00000

static struct xp_image *open_image(const char *path)
{
	struct xp_image *image = NULL;

	xp_test_succeeds(xp_image_open(path, &image));
	return image;
}

static const char *name_at(struct xp_image *image, uint64_t address)
{
	struct xp_symbol symbol;

	return xp_image_lookup(image, address, &symbol) ? symbol.name : "";
}

static uint64_t address_of(struct xp_image *image, const char *name)
{
	const uint64_t address = xp_symtab_find(xp_image_symbols(image), name);

	assert_int_not_equal(address, 0);
	return address;
}

static void build_library(const char *flags)
{
	static const char source[] =
		"int puts(const char *);\n"
		"static int hidden(void) { return puts(\"\"); }\n"
		"int _ZN3web6Server3runEi(void) { return hidden(); }\n"
		"int _ZN4core3fmt5write17h0123456789abcdefE(void) { return 1; }\n"
		"int _RNvCs1234_7mycrate4main(void) { return 2; }\n";

	xp_test_write("library.c", source, strlen(source));
	xp_test_shell("cc -g -shared -fPIC %s library.c -o library.so", flags);
}

static void a_library_gives_names_lines_and_bytes(void **state)
{
	const char *file;
	unsigned int line;
	struct xp_section text;
	uint64_t address;
	uint8_t byte;

	(void)state;
	build_library("-gz -Wl,-Ttext-segment=0x500000");
	XP_AUTO(xp_image) image = open_image("library.so");
	const uint64_t hidden = address_of(image, "hidden");

	assert_string_equal(name_at(image, address_of(image, "_ZN3web6Server3runEi")),
	                    "web::Server::run");
	assert_string_equal(
		name_at(image, address_of(image, "_ZN4core3fmt5write17h0123456789abcdefE")),
		"core::fmt::write");
	assert_string_equal(name_at(image, address_of(image, "_RNvCs1234_7mycrate4main")),
	                    "mycrate::main");
	assert_string_equal(name_at(image, address_of(image, "puts@plt") + 6), "puts@plt");
	assert_true(xp_image_source_line(image, hidden, &file, &line));
	assert_non_null(strstr(file, "library.c"));
	assert_int_equal(line, 2);
	assert_true(xp_image_address_of_offset(image, hidden - 0x500000, &address));
	assert_int_equal(address, hidden);
	assert_true(xp_image_section(image, ".text", &text));
	assert_true(xp_image_read(image, hidden, &byte, 1));
	assert_int_equal(byte, text.bytes[hidden - text.address]);
}

static void only_the_right_debug_file_is_used(void **state)
{
	static const char *const flags[] = { "-Wl,--build-id=0xabcdef0123456789",
		                             "-Wl,--build-id=none" };

	(void)state;
	for (size_t i = 0; i < XP_COUNT(flags); i++) {
		build_library(flags[i]);
		XP_AUTO(xp_image) whole = open_image("library.so");
		const uint64_t hidden = address_of(whole, "hidden");

		xp_test_shell(
			"objcopy --only-keep-debug library.so good && cp good library.debug && "
			"objcopy -S --add-gnu-debuglink=library.debug library.so bare.so && "
			"cc -g -O2 -shared -fPIC library.c -o library.debug");
		XP_AUTO(xp_image) wrong = open_image("bare.so");
		XP_AUTO(xp_image) right = open_image("bare.so");

		assert_false(xp_image_find_debug_file(wrong, "./") ||
		             xp_image_has_full_symbols(wrong));
		assert_string_equal(name_at(wrong, hidden), "");
		assert_int_equal(address_of(wrong, "puts@plt"), address_of(whole, "puts@plt"));
		xp_test_shell("mkdir -p usr/lib/debug/.build-id/ab && mv good %s",
		              i ? "library.debug"
		                : "usr/lib/debug/.build-id/ab/cdef0123456789.debug");
		assert_true(xp_image_find_debug_file(right, "./"));
		assert_string_equal(name_at(right, hidden), "hidden");
	}
}

static size_t assert_same_names_on_disk(const char *path, const char *section, size_t step)
{
	XP_AUTO(xp_image) whole = open_image(path);
	XP_AUTO(xp_image) lazy = open_image(path);
	struct xp_section code = { 0 };
	size_t named = 0;

	xp_image_leave_names_on_disk(lazy);
	xp_image_copy_section(whole, section, NULL, &code);
	for (uint64_t at = code.address; at < code.address + code.size; at += step) {
		assert_string_equal(name_at(lazy, at), name_at(whole, at));
		named += !!*name_at(lazy, at);
	}
	return named;
}

static void names_on_disk_are_those_of_the_whole_table(void **state)
{
	static const char *const paths[] = { "/lib/x86_64-linux-gnu/libc.so.6",
		                             "/lib/x86_64-linux-gnu/libstdc++.so.6", "library.so" };

	(void)state;
	build_library("");
	for (size_t i = 0; i < XP_COUNT(paths); i++) {
		assert_true(assert_same_names_on_disk(paths[i], ".plt", 13));
		assert_true(assert_same_names_on_disk(paths[i], ".plt.got", 3));
		assert_true(assert_same_names_on_disk(paths[i], ".text", i < 2 ? 397 : 1));
	}
	build_library("-fcf-protection -Wl,-z,ibtplt");
	assert_true(assert_same_names_on_disk("library.so", ".plt.sec", 1));
	assert_true(assert_same_names_on_disk("library.so", ".plt.got", 1));
	assert_false(assert_same_names_on_disk("library.so", ".plt", 1));
}

static void a_compressed_module_is_laid_out_as_linux_does(void **state)
{
	(void)state;
	xp_test_shell(
		"printf '%s' | as -o module.ko && xz module.ko",
		".skip 5\\nwork: .skip 4\\n.section .init.text, \"ax\"\\ninit: nop\\n"
		".section .text.unlikely, \"ax\"\\n.balign 16\\ncold: nop\\n.data\\ndata: nop\\n");
	XP_AUTO(xp_image) image = open_image("module.ko.xz");

	assert_string_equal(name_at(image, 8), "work");
	assert_string_equal(name_at(image, 9), "");
	assert_string_equal(name_at(image, 16), "cold");
	assert_string_equal(name_at(image, 17), "init");
}

static void a_vmlinuz_has_the_names_of_its_vmlinux(void **state)
{
	static const char *const compressors[] = { "gzip",   "bzip2",
		                                   "lzma",   "xz --check=crc32 --x86 --lzma2",
		                                   "lzop",   "lz4 -lq",
		                                   "zstd -q" };

	(void)state;
	for (size_t i = 0; i < XP_COUNT(compressors); i++) {
		xp_test_link_linux("vmlinux", 3 + i % 5, 1);
		xp_test_make_vmlinuz("vmlinux", compressors[i], "vmlinuz");
		XP_AUTO(xp_image) full = open_image("vmlinux");
		XP_AUTO(xp_image) packed = open_image("vmlinuz");

		assert_string_equal(xp_image_build_id(packed), xp_image_build_id(full));
		assert_int_equal(xp_symtab_count(xp_image_symbols(packed)), XP_TEST_FUNCTIONS);
		for (int n = 0; n < XP_TEST_FUNCTIONS; n++) {
			const uint64_t address = XP_TEST_TEXT + n * XP_TEST_FUNCTION_BYTES + n % 32;

			assert_string_equal(name_at(packed, address), name_at(full, address));
		}
	}
}

static void files_that_will_not_do_name_the_cause(void **state)
{
	struct xp_image *image = NULL;

	(void)state;
	xp_test_link_linux("vmlinux", 5, 1);
	xp_test_make_vmlinuz("vmlinux", "xz", "vmlinuz");
	xp_test_shell(
		"mkfifo pipe && head -c 5000 vmlinuz >cut && head -c 5000 vmlinux >cut.elf && "
		": >empty && head -c 300M /dev/zero | zstd -q1 >bomb && "
		"objcopy -S -R .rodata -O elf32-i386 vmlinux xen 2>/dev/null && gzip xen");
	xp_test_fails(xp_image_open("absent", &image), XP_ERR_SYSTEM, "absent");
	xp_test_fails(xp_image_open("pipe", &image), XP_ERR_MALFORMED, "regular file");
	xp_test_fails(xp_image_open("cut", &image), XP_ERR_MALFORMED, "decompress");
	xp_test_fails(xp_image_open("cut.elf", &image), XP_ERR_MALFORMED, "cut short");
	xp_test_fails(xp_image_open("empty", &image), XP_ERR_MALFORMED, "is empty");
	xp_test_fails(xp_image_open("bomb", &image), XP_ERR_LIMIT, "256 MiB");
	image = open_image("xen.gz");
	xp_test_fails(xp_image_match_xen(image, "01", NULL), XP_ERR_NOT_FOUND, "xen-syms");
	xp_image_drop(&image);
}

static void an_elf_kernel_matches_by_build_id(void **state)
{
	struct xp_fingerprint kernel = { .banner = 1,
		                         .notes = { { 1, 20, { 9 } }, { 0, 20, {} } } };
	struct xp_section note;
	uint64_t slide;

	(void)state;
	xp_test_link_linux("vmlinux", 5, 7);
	XP_AUTO(xp_image) image = open_image("vmlinux");

	xp_test_fails(xp_image_match(image, &kernel, &slide), XP_ERR_MISMATCH, "domain's is 0900");
	assert_true(xp_image_section(image, ".note.gnu.build-id", &note));
	kernel.notes[1].address = note.address + 16 + SLIDE;
	memset(kernel.notes[1].id, 7, XP_BUILD_ID_BYTES);
	xp_test_succeeds(xp_image_match(image, &kernel, &slide));
	assert_int_equal(slide, SLIDE);
	// A stray copy of the note says nothing of where the kernel is.
	kernel.notes[0] = kernel.notes[1];
	kernel.notes[0].address -= 0x106c;
	xp_test_succeeds(xp_image_match(image, &kernel, &slide));
	assert_int_equal(slide, SLIDE);
}

static void a_map_matches_only_if_every_anchor_agrees(void **state)
{
	uint64_t slide;

	(void)state;
	xp_test_link_linux("vmlinux", 5, 1);
	xp_test_shell("nm vmlinux >System.map");
	XP_AUTO(xp_image) map = open_image("System.map");
	struct xp_fingerprint good = {
		.syscall_entry = address_of(map, "entry_SYSCALL_64") + SLIDE,
		.page_fault_entry = address_of(map, "asm_exc_page_fault") + SLIDE,
		.banner = address_of(map, "linux_banner") + SLIDE,
	};

	for (int i = 0; i < XP_FINGERPRINT_FUNCTIONS; i++)
		good.functions[i] = XP_TEST_TEXT + SLIDE + 64 * i;
	xp_test_succeeds(xp_image_match(map, &good, &slide));
	assert_int_equal(slide, SLIDE);
	struct xp_fingerprint bad[] = { good, good, good, good };

	bad[0].banner += 32;
	bad[1].page_fault_entry += 16;
	bad[2].functions[15] += 16;
	bad[3].functions[1] = 0;
	for (size_t i = 0; i < XP_COUNT(bad); i++)
		xp_test_fails(xp_image_match(map, &bad[i], &slide), XP_ERR_MISMATCH, "System.map");
}

static void xens_map_is_checked_against_xens_own_table(void **state)
{
	static const char right[] = "1000 T _stext\n1000 T a\n1400 T b\n2000 T _etext\n";
	static const char wrong[] = "1000 T _stext\n1000 T a\n1410 T b\n2000 T _etext\n";
	XP_AUTO(xp_image) running = NULL;
	XP_AUTO(xp_image) other = NULL;

	(void)state;
	xp_test_succeeds(xp_image_open_memory(right, strlen(right), "right", &running));
	xp_test_succeeds(xp_image_open_memory(wrong, strlen(wrong), "wrong", &other));
	xp_test_succeeds(xp_image_match_xen(running, "01", xp_image_symbols(running)));
	xp_test_fails(xp_image_match_xen(other, "01", xp_image_symbols(running)), XP_ERR_MISMATCH,
	              "xen-syms");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_library_gives_names_lines_and_bytes),
		cmocka_unit_test(only_the_right_debug_file_is_used),
		cmocka_unit_test(names_on_disk_are_those_of_the_whole_table),
		cmocka_unit_test(a_compressed_module_is_laid_out_as_linux_does),
		cmocka_unit_test(a_vmlinuz_has_the_names_of_its_vmlinux),
		cmocka_unit_test(files_that_will_not_do_name_the_cause),
		cmocka_unit_test(an_elf_kernel_matches_by_build_id),
		cmocka_unit_test(a_map_matches_only_if_every_anchor_agrees),
		cmocka_unit_test(xens_map_is_checked_against_xens_own_table),
	};

	return cmocka_run_group_tests(tests, xp_test_enter_scratch, xp_test_leave_scratch);
}
