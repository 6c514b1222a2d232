// SPDX-License-Identifier: GPL-3.0-or-later
// Building images for tests.
#include "tests/unit/support/images.h"

#include <asm/bootparam.h>
#include <glib.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

int xp_test_enter_scratch(void **state)
{
	*state = g_dir_make_tmp("xenprof-test-XXXXXX", NULL);
	return !*state || chdir(*state);
}

int xp_test_leave_scratch(void **state)
{
	xp_test_shell("rm -r '%s'", (const char *)*state);
	g_free(*state);
	return 0;
}

void xp_test_shell(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	g_autofree char *command = g_strdup_vprintf(format, arguments);

	va_end(arguments);
	if (system(command))
		fail_msg("failed: %s", command);
}

void xp_test_write(const char *path, const void *bytes, size_t size)
{
	assert_true(
		g_file_set_contents_full(path, bytes, size, G_FILE_SET_CONTENTS_NONE, 0644, NULL));
}

void xp_test_succeeds(struct xp_error *error)
{
	if (error)
		fail_msg("%s", error->message);
}

void xp_test_fails(struct xp_error *error, enum xp_errc code, const char *words)
{
	if (!error || !error->remedy)
		fail_msg("no error with a remedy, where '%s' was expected", words);
	else if (error->code != code ||
	         (!strstr(error->message, words) && !strstr(error->remedy, words)))
		fail_msg("error %d, '%s', where '%s' was expected", error->code, error->message,
		         words);
	xp_error_drop(&error);
}

static void put_offsets(FILE *source, bool has_base)
{
	fputs("pad\n", source);
	for (int i = 0; i <= XP_TEST_FUNCTIONS; i++)
		if (has_base)
			fprintf(source, ".long %d\n", -1 - i * XP_TEST_FUNCTION_BYTES);
		else
			fprintf(source, ".long function_0 - . + %d\n", i * XP_TEST_FUNCTION_BYTES);
	fputs(has_base ? "pad\n.quad function_0\n" : ".quad 0\n", source);
}

// Token 1 stands for "function_", and every printable character for itself.
static void put_kallsyms(FILE *source, int linux_major)
{
	fprintf(source, ".macro pad\n.balign %d\n.endm\n", linux_major < 7 ? 8 : 4);
	if (linux_major < 4)
		fprintf(source,
		        "pad\n.set at, 0\n.rept %d\n.quad function_0 + at\n.set at, at + "
		        "%d\n.endr\n",
		        XP_TEST_FUNCTIONS + 1, XP_TEST_FUNCTION_BYTES);
	else if (linux_major < 6)
		put_offsets(source, true);
	fprintf(source, "pad\n.long %d\npad\n.Lnames:\n", XP_TEST_FUNCTIONS + 1);
	for (int i = 0; i < XP_TEST_FUNCTIONS; i++)
		fprintf(source, ".Lname%d: .byte 1f - . - 1\n.ascii \"T\\001%d\"\n1:\n", i, i);
	fputs(".byte 7\n.ascii \"T_etext\"\npad\n", source);
	for (int i = 0; i < XP_TEST_FUNCTIONS; i += 256)
		fprintf(source, ".%s .Lname%d - .Lnames\n", linux_major < 5 ? "quad" : "long", i);
	fputs("pad\n", source);
	for (int i = 0; i < 256; i++)
		if (i == 1)
			fputs(".Ltoken1: .asciz \"function_\"\n", source);
		else
			fprintf(source, ".Ltoken%d: .byte %d, 0\n", i, i ? i : 'x');
	fputs("pad\n", source);
	for (int i = 0; i < 256; i++)
		fprintf(source, ".short .Ltoken%d - .Ltoken0\n", i);
	if (linux_major >= 6)
		put_offsets(source, linux_major < 7);
}

void xp_test_link_linux(const char *path, int linux_major, uint8_t id)
{
	FILE *source = fopen("linux.s", "w");
	uint8_t id_bytes[XP_BUILD_ID_BYTES];

	assert_non_null(source);
	for (int i = 0; i < XP_TEST_FUNCTIONS; i++)
		fprintf(source, "function_%d: .skip %d, 0x90\n", i, XP_TEST_FUNCTION_BYTES);
	fputs("_etext:\n.section .init.text, \"ax\"\n"
	      "entry_SYSCALL_64: nop\nasm_exc_page_fault: nop\nret_from_fork: nop\n_einittext:\n"
	      ".section .rodata\nlinux_banner: .asciz \"Linux version 6 0123456789\"\n",
	      source);
	put_kallsyms(source, linux_major);
	fclose(source);
	XP_AUTO_FREE char *hex = xp_hex(memset(id_bytes, id, sizeof(id_bytes)), sizeof(id_bytes));

	xp_test_shell("as linux.s -o linux.o && "
	              "ld linux.o -e 0 -Ttext-segment=%#lx --build-id=0x%s -o %s",
	              XP_TEST_TEXT - 4096, hex, path);
}

void xp_test_make_vmlinuz(const char *kernel, const char *compressor, const char *path)
{
	struct boot_params setup = { .hdr = { .setup_sects = 7, .version = 0x20f } };
	g_autofree char *payload = NULL;
	gsize size;

	// All but gzip's are followed by the unpacked size.
	xp_test_shell("objcopy -S %s stripped && %s <stripped >payload && printf '%s' >>payload",
	              kernel, compressor, strncmp(compressor, "gzip", 4) ? "size" : "");
	assert_true(g_file_get_contents("payload", &payload, &size, NULL));
	memcpy(&setup.hdr.header, "HdrS", 4);
	setup.hdr.payload_length = size;
	xp_test_write("setup", &setup, sizeof(setup));
	xp_test_shell("cat setup payload setup >%s", path);
}
