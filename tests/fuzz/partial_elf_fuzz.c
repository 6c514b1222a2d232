// SPDX-License-Identifier: GPL-3.0-or-later
// Fuzzes a guest's program: its headers, symbols and unwind tables, with holes that then fill.
#include <assert.h>
#include <string.h>

#include "lib/image/partial_symbols.h"
#include "lib/unwind/cfi.h"

#define HOLE_BYTES 256
#define NR_ADDRESSES 24
#define STACK 0x10000

struct file {
	struct xp_partial_elf elf;
	const uint8_t *bytes;
	size_t size;
	uint32_t holes; // a bit for each HOLE_BYTES, over and over
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static bool read_file(void *context, uint64_t offset, void *bytes, size_t size)
{
	const struct file *file = context;

	if (offset > file->size || size > file->size - offset ||
	    file->holes >> offset / HOLE_BYTES % 32 & 1)
		return false;
	memcpy(bytes, file->bytes + offset, size);
	return true;
}

static bool copy_section(void *elf, const char *name, uint8_t *bytes, struct xp_section *out)
{
	return xp_partial_elf_copy_section(elf, name, bytes, out);
}

static bool read_loaded(void *elf, uint64_t address, void *bytes, size_t size)
{
	return xp_partial_elf_read(elf, address, bytes, size);
}

static void look_at_code(struct file *file, struct xp_partial_symbols *symbols, struct xp_cfi *cfi)
{
	xp_partial_elf_update(&file->elf);
	for (uint64_t i = 0; i < NR_ADDRESSES; i++) {
		const uint64_t address = file->elf.header.e_entry + 5 * i;
		struct xp_cfi_cursor cursor = {
			.known = ~0U,
			.regs = { [XENPROF_REG_SP] = STACK, [XENPROF_REG_BP] = STACK + 32 },
			.stack_address = STACK,
			.stack_size = file->size,
			.stack = file->bytes,
		};
		struct xp_symbol symbol;

		if (xp_partial_symbols_lookup(symbols, address, &symbol))
			assert(strlen(symbol.name) && address - symbol.address < symbol.size);
		xp_cfi_step(cfi, address, &cursor);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct file file = { .elf = { .read = read_file, .context = &file },
		             .bytes = data,
		             .size = size };
	XP_AUTO(xp_partial_symbols) symbols = xp_partial_symbols_new(&file.elf, NULL);
	XP_AUTO(xp_cfi)
	cfi = xp_cfi_from_source(
		&(struct xp_cfi_source){ .sections = { .context = &file.elf,
	                                               .copy_section = copy_section,
	                                               .read = read_loaded } });

	read_file(&file, EI_PAD, &file.holes, sizeof(file.holes));
	look_at_code(&file, symbols, cfi);
	file.holes = 0;
	xp_partial_symbols_retry(symbols);
	xp_cfi_retry(cfi);
	look_at_code(&file, symbols, cfi);
	xp_partial_elf_clear(&file.elf);
	return 0;
}
