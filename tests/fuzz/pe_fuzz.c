// SPDX-License-Identifier: GPL-3.0-or-later
// Fuzzes the parsers of a loaded PE image. The input is the image, with short pages.
#include <assert.h>

#include "lib/windows/exports.h"
#include "lib/windows/unwind.h"
#include "lib/windows/x64_code.h"

#define KEPT_BYTES 1024 // of each page, which keeps inputs small
#define STACK 0x7ffc0000

struct input {
	const uint8_t *data;
	size_t size;
	uint8_t page[XP_PAGE_BYTES];
	uint32_t number; // of that page, plus one
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const uint8_t *get_page(void *context, uint32_t number)
{
	struct input *input = context;
	const size_t start = (size_t)number * KEPT_BYTES;

	if (start >= input->size)
		return NULL;
	if (input->number != number + 1) {
		memset(input->page, 0, KEPT_BYTES);
		memcpy(input->page, input->data + start, XP_MIN(KEPT_BYTES, input->size - start));
		input->number = number + 1;
	}
	return input->page;
}

static void try_address(struct xp_pe *pe, const struct xp_pe_exports *exports,
                        const struct input *input, uint32_t rva)
{
	const struct xp_stack_copy stack = { .segments = { { STACK, input->size & ~7, 0 } },
		                             .bytes = { input->data } };
	struct xp_pe_cursor cursor = { .known = UINT32_MAX };
	uint8_t code[XP_X64_ENTRY_BYTES];
	struct xp_pe_function function;
	struct xp_pe_rule rule;

	if (xp_pe_find_function(pe, rva, &function) == XP_PE_FOUND) {
		assert(rva >= function.begin && rva < function.end);
		if (xp_pe_find_primary(pe, &function))
			free(xp_pe_read_string(pe, xp_pe_exports_name_at(exports, function.begin)));
	}
	for (int i = 0; i < XENPROF_NR_REGS; i++)
		cursor.regs[i] = STACK;
	if (xp_pe_find_rule(pe, rva, !xp_pe_is_call(pe, rva), &rule))
		assert(xp_pe_step(&rule, &stack, &cursor) < XENPROF_NR_ENDS);
	if (xp_pe_read(pe, rva, code, sizeof(code))) {
		xp_x64_decode_accessor(code, &(struct xp_x64_accessor){ 0 });
		xp_x64_decode_syscall_entry(code, &(struct xp_x64_syscall_entry){ 0 });
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct input input = { .data = data, .size = size };
	struct xp_pe pe = { .get_page = get_page, .context = &input };
	struct xp_pe_exports exports = { 0 };

	if (!size || !xp_pe_parse_header(get_page(&input, 0), &pe.header))
		return 0;
	free(xp_pe_pdb_key(&pe));
	free(xp_pe_export_name(&pe));
	xp_pe_find_export(&pe, "PsGetProcessId");
	xp_pe_exports_read(&exports, &pe);
	// Some of the first page of code, and the image's end.
	for (uint32_t at = data[size - 1] % 16; at < KEPT_BYTES; at += 16)
		try_address(&pe, &exports, &input, XP_PAGE_BYTES + at);
	try_address(&pe, &exports, &input, pe.header.size - 1);
	xp_pe_exports_clear(&exports);
	return 0;
}
