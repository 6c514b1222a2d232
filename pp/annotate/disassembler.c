// SPDX-License-Identifier: GPL-3.0-or-later
// This machine's code is disassembled by libopcodes, and any other by objdump, to the same text.
#include "pp/annotate/disassembler.h"

#define PACKAGE "xenprof" // which bfd.h asks for
#include <dis-asm.h>
#include <inttypes.h>

#include "lib/arch/registry.h"
#include "pp/annotate/objdump.h"

#define WINDOW_BYTES 4096 // for one run of objdump
#define MNEMONIC_COLUMNS 6

struct instruction {
	size_t size;
	char *text;
};

struct xp_disassembler {
	struct xp_image *image;
	struct xp_error *error;
	uint64_t window_start;
	struct instruction *window; // by their offset in it
};

static bool is_foreign(const struct xp_image *image)
{
	return image && xp_image_arch(image) && xp_image_arch(image) != xp_host_arch;
}

struct xp_disassembler *xp_disassembler_new(struct xp_image *image)
{
	struct xp_disassembler *self = xp_alloc(1, sizeof(*self));

	self->image = image;
	// That way its PLT has names, which libbfd gives only for this machine.
	if (is_foreign(image))
		xp_image_leave_names_on_disk(image);
	return self;
}

static void forget_window(struct xp_disassembler *self)
{
	for (size_t i = 0; self->window && i < WINDOW_BYTES; i++)
		free(self->window[i].text);
	free(XP_TAKE(self->window));
}

void xp_disassembler_drop(struct xp_disassembler **pointer)
{
	XP_AUTO_FREE struct xp_disassembler *self = XP_TAKE(*pointer);

	if (!self)
		return;
	forget_window(self);
	xp_error_drop(&self->error);
}

const struct xp_error *xp_disassembler_error(const struct xp_disassembler *self)
{
	return self->error;
}

static XP_PRINTF(2) int append(void *text, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	g_string_append_vprintf(text, format, args);
	va_end(args);
	return 0;
}

static XP_PRINTF(3) int append_styled(void *text, enum disassembler_style style, const char *format,
                                      ...)
{
	va_list args;

	(void)style;
	va_start(args, format);
	g_string_append_vprintf(text, format, args);
	va_end(args);
	return 0;
}

static void append_address(GString *text, struct xp_image *image, uint64_t address)
{
	struct xp_symbol symbol;

	append(text, "%" PRIx64, address);
	if (!xp_image_lookup(image, address, &symbol))
		return;
	if (address == symbol.address)
		append(text, " <%s>", symbol.name);
	else
		append(text, " <%s+0x%" PRIx64 ">", symbol.name, address - symbol.address);
}

static void print_address(bfd_vma address, struct disassemble_info *info)
{
	append_address(info->stream, info->application_data, address);
}

static size_t by_libopcodes(struct xp_image *image, uint64_t address, GString *text)
{
	const bfd_arch_info_type *machine = bfd_scan_arch(xp_host_arch->bfd_machine);
	struct disassemble_info info;
	uint8_t code[XP_MAX_INSTRUCTION_BYTES];
	size_t readable = sizeof(code);

	if (!machine)
		return 0;
	init_disassemble_info(&info, text, append, append_styled);
	info.arch = machine->arch;
	info.mach = machine->mach;
	info.application_data = image;
	// The file may end within an instruction's longest length.
	while (readable && !xp_image_read(image, address, code, readable))
		readable--;
	info.buffer = code;
	info.buffer_vma = address;
	info.buffer_length = readable;
	info.print_address_func = print_address;
	disassemble_init_for_target(&info);
	const disassembler_ftype decode = disassembler(info.arch, false, info.mach, NULL);
	const int size = decode ? decode(address, &info) : 0;

	return XP_MAX(size, 0);
}

static void keep_instruction(void *context, uint64_t address, size_t size, const char *text)
{
	struct xp_disassembler *self = context;
	const uint64_t offset = address - self->window_start;

	if (offset < WINDOW_BYTES && !self->window[offset].text)
		self->window[offset] = (struct instruction){ size, xp_format("%s", text) };
}

static void read_window(struct xp_disassembler *self, uint64_t address)
{
	uint8_t code[WINDOW_BYTES];
	size_t size = sizeof(code);

	forget_window(self);
	self->window = xp_alloc(WINDOW_BYTES, sizeof(*self->window));
	self->window_start = address;
	// The file may end within the window.
	while (size && !xp_image_read(self->image, address, code, size))
		size /= 2;
	if (size && !self->error)
		self->error = xp_objdump(xp_image_arch(self->image), code, size, address,
		                         keep_instruction, self);
}

static size_t by_objdump(struct xp_disassembler *self, uint64_t address, GString *text)
{
	if (!self->window || address - self->window_start >= WINDOW_BYTES ||
	    !self->window[address - self->window_start].text)
		read_window(self, address);
	const struct instruction *instruction = &self->window[address - self->window_start];

	for (const char *word = instruction->text ?: ""; *word;) {
		const size_t length = strcspn(word, " \t");

		if (g_str_has_prefix(word, "0x") &&
		    strspn(word + 2, "0123456789abcdef") + 2 == length)
			append_address(text, self->image, strtoull(word, NULL, 16));
		else
			g_string_append_len(text, word, (gssize)length);
		word += length;
		if (*word)
			g_string_append_c(text, *word++);
	}
	return instruction->size;
}

size_t xp_disassemble(struct xp_disassembler *self, uint64_t address, GString *text)
{
	g_string_truncate(text, 0);
	if (!self->image)
		return 0;
	const size_t size = is_foreign(self->image) ? by_objdump(self, address, text)
	                                            : by_libopcodes(self->image, address, text);
	const char *tab = strchr(text->str, '\t');

	// Arm64's operands follow a tab, where x86's are lined up with spaces.
	if (tab && tab - text->str < MNEMONIC_COLUMNS)
		g_string_insert_len(text, tab - text->str, "      ",
		                    MNEMONIC_COLUMNS - (tab - text->str));
	g_strdelimit(text->str, "\t", ' ');
	return size;
}
