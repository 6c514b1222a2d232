// SPDX-License-Identifier: GPL-3.0-or-later
// Fuzzes Go's table of functions. The input is every section of the program, and its stack.
#include <assert.h>
#include <string.h>

#include "lib/process/go_stack.h"

#define TEXT 0x1000
#define FUNCTIONS_AT 0x100

struct input {
	uint8_t *bytes;
	size_t size;
	bool is_merged; // the table has no section of its own
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static bool copy_section(void *context, const char *name, uint8_t *bytes, struct xp_section *out)
{
	const struct input *input = context;

	*out = (struct xp_section){ .address = strcmp(name, ".text") ? 0 : TEXT,
		                    .size = input->size,
		                    .bytes = bytes };
	return !input->is_merged || !strstr(name, "gopclntab");
}

static bool read_loaded(void *context, uint64_t address, void *bytes, size_t size)
{
	const struct input *input = context;

	if (address > input->size || size > input->size - address)
		return false;
	memcpy(bytes, input->bytes + address, size);
	return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	// The input is laid over a good header, which random bytes would never make.
	const uint64_t header[] = {
		0x08010000fffffff0, 4, 0, TEXT, 72, 128, 128, 128, FUNCTIONS_AT
	};
	XP_AUTO_FREE uint8_t *bytes = xp_alloc(1, size + 1024);
	struct input input = { .bytes = bytes, .size = size + 1024, .is_merged = size % 2 };
	struct xp_go_unwinder go = {
		.table = xp_go_table_new(&(struct xp_section_source){
			.context = &input, .copy_section = copy_section, .read = read_loaded })
	};

	memcpy(bytes, header, sizeof(header));
	for (size_t i = 0; i < size; i++)
		bytes[i] ^= data[i];
	for (uint64_t address = TEXT; address < TEXT + 256; address += 15) {
		struct xp_cfi_cursor cursor = { .known = UINT32_MAX,
			                        .stack_size = input.size,
			                        .stack = bytes };
		struct xp_symbol symbol;

		if (xp_go_table_lookup(go.table, address, &symbol))
			assert(address - symbol.address < symbol.size && strlen(symbol.name));
		assert(xp_go_step(&go, address, address % 2, &cursor) || cursor.end);
	}
	xp_go_unwinder_clear(&go);
	return 0;
}
