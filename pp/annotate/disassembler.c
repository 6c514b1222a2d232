// SPDX-License-Identifier: GPL-3.0-or-later
// Disassembling code from an image, with libopcodes.
#include "pp/annotate/disassembler.h"

#define PACKAGE "xenprof" // which bfd.h asks for
#include <dis-asm.h>
#include <errno.h>
#include <inttypes.h>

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

static int read_code(bfd_vma address, bfd_byte *bytes, unsigned int size,
                     struct disassemble_info *info)
{
	return xp_image_read(info->application_data, address, bytes, size) ? 0 : EIO;
}

static void append_address(bfd_vma address, struct disassemble_info *info)
{
	struct xp_symbol symbol;

	append(info->stream, "%" PRIx64, (uint64_t)address);
	if (!xp_image_lookup(info->application_data, address, &symbol))
		return;
	if (address == symbol.address)
		append(info->stream, " <%s>", symbol.name);
	else
		append(info->stream, " <%s+0x%" PRIx64 ">", symbol.name, address - symbol.address);
}

size_t xp_disassemble(const struct xp_arch *arch, struct xp_image *image, uint64_t address,
                      GString *text)
{
	const bfd_arch_info_type *machine = bfd_scan_arch(arch->bfd_machine);
	struct disassemble_info info;

	if (!machine)
		return 0;
	init_disassemble_info(&info, g_string_truncate(text, 0), append, append_styled);
	info.arch = machine->arch;
	info.mach = machine->mach;
	info.application_data = image;
	info.read_memory_func = read_code;
	info.print_address_func = append_address;
	disassemble_init_for_target(&info);
	const disassembler_ftype decode = disassembler(info.arch, false, info.mach, NULL);
	const int size = decode ? decode(address, &info) : 0;

	return XP_MAX(size, 0);
}
