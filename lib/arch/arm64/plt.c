// SPDX-License-Identifier: GPL-3.0-or-later
// A stub is adrp, ldr, add and br. A landing pad or an authentication makes it six instructions.
#include "lib/arch/arm64/plt.h"

#include <string.h>

#include "lib/arch/arm64/encoding.h"

#define HEADER_WORDS 8
#define PAGE_BYTES 4096 // to adrp, whatever the kernel's are
#define NOP 0xd503201f

struct xp_plt_layout xp_arm64_measure_plt(const uint8_t *head, uint64_t entry_size)
{
	uint32_t words[XP_PLT_HEAD_BYTES / XP_A64_BYTES];

	(void)entry_size; // which linkers leave unset
	memcpy(words, head, sizeof(words));
	// A static program has no stub that calls the dynamic linker.
	const size_t first =
		words[words[0] == XP_A64_BTI_C] == XP_A64_PUSH_X16_X30 ? HEADER_WORDS : 0;
	const uint32_t *stub = words + first;
	const bool is_long =
		stub[0] == XP_A64_BTI_C || stub[3] == XP_A64_AUTIA1716 || stub[4] == NOP;

	return (struct xp_plt_layout){ .header_bytes = first * XP_A64_BYTES,
		                       .stub_bytes = (is_long ? 6 : 4) * XP_A64_BYTES };
}

uint64_t xp_arm64_plt_word(const uint8_t *code, size_t size, uint64_t address)
{
	uint32_t words[3];

	if (size < sizeof(words))
		return 0;
	memcpy(words, code, sizeof(words));
	const size_t first = words[0] == XP_A64_BTI_C;
	const uint32_t adrp = words[first], load = words[first + 1];

	// adrp x16, page; ldr x17, [x16, #offset]
	if ((adrp & 0x9f00001f) != 0x90000010 || (load & 0xffc003ff) != 0xf9400211)
		return 0;
	const int64_t pages = xp_a64_signed_field(adrp, 5, 19) * 4 + xp_a64_field(adrp, 29, 2);

	return ((address + first * XP_A64_BYTES) / PAGE_BYTES + pages) * PAGE_BYTES +
	       xp_a64_field(load, 10, 12) * sizeof(uint64_t);
}
