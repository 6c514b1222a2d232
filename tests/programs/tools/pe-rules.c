// SPDX-License-Identifier: GPL-3.0-or-later
// Usage: pe-rules FILE. For each RVA on standard input, prints what the Windows namer makes of it:
// RVA FUNCTION EXPORT CFA RBP, with the last two as readelf prints a frame's rules.
// build: build/libxenprof.a
#include <stdio.h>

#include "lib/windows/exports.h"
#include "lib/windows/unwind.h"

#define SECTION_BYTES 40

static const uint8_t *get_page(void *image, uint32_t number)
{
	return (uint8_t *)image + (size_t)number * XP_PAGE_BYTES;
}

static uint32_t number_at(const uint8_t *bytes, size_t size)
{
	uint32_t number = 0;

	memcpy(&number, bytes, size);
	return number;
}

/** The file is trusted. */
static uint8_t *load(FILE *file, struct xp_pe_header *header)
{
	uint8_t page[XP_PAGE_BYTES];

	if (!file || !fread(page, sizeof(page), 1, file) || !xp_pe_parse_header(page, header))
		return NULL;
	uint8_t *image = xp_alloc(2, header->size);
	const uint8_t *nt = page + number_at(page + 0x3c, 4);
	const uint8_t *section = nt + 24 + number_at(nt + 20, 2);

	for (uint32_t left = number_at(nt + 6, 2); left; left--, section += SECTION_BYTES)
		if (fseek(file, number_at(section + 20, 4), SEEK_SET) ||
		    fread(image + number_at(section + 12, 4), 1, number_at(section + 16, 4),
		          file) != number_at(section + 16, 4))
			return NULL;
	return image;
}

static void print_rule(struct xp_pe *pe, uint32_t rva)
{
	static const char *const names[] = {
		"rax", "rdx", "rcx", "rbx", "rsi", "rdi", "rbp", "rsp",
		"r8",  "r9",  "r10", "r11", "r12", "r13", "r14", "r15"
	};
	struct xp_pe_rule rule;

	if (!xp_pe_find_rule(pe, rva, true, &rule) || rule.is_assumed) {
		puts("- -");
		return;
	}
	const int cfa = rule.return_offset + 8;

	printf("%s%+d ", names[rule.base], cfa);
	if (rule.saved >> XENPROF_REG_BP & 1)
		printf("c%+d\n", rule.offsets[XENPROF_REG_BP] - cfa);
	else
		puts("u");
}

int main(int argc, char **argv)
{
	struct xp_pe pe = { .get_page = get_page };
	struct xp_pe_exports exports = { 0 };
	char line[32];

	if (argc != 2 || !(pe.context = load(fopen(argv[1], "r"), &pe.header))) {
		fputs("usage: pe-rules FILE <RVAS, where FILE is a PE image\n", stderr);
		return 2;
	}
	xp_pe_exports_read(&exports, &pe);
	while (fgets(line, sizeof(line), stdin)) {
		const uint32_t rva = strtoul(line, NULL, 16);
		struct xp_pe_function function;
		const bool is_found = xp_pe_find_function(&pe, rva, &function) == XP_PE_FOUND &&
		                      xp_pe_find_primary(&pe, &function);
		const uint32_t at = is_found ? xp_pe_exports_name_at(&exports, function.begin) : 0;
		XP_AUTO_FREE char *name = at ? xp_pe_read_string(&pe, at) : NULL;

		printf("%x %x %s ", rva, is_found ? function.begin : 0, name ?: "-");
		print_rule(&pe, rva);
	}
	return 0;
}
