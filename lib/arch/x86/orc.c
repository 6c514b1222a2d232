// SPDX-License-Identifier: GPL-3.0-or-later
// Decoding x86's ORC entries. The layouts are those of Linux's asm/orc_types.h.
#include "lib/arch/x86/orc.h"

#include <string.h>

#include "lib/arch/x86/regs.h"

#define BASES_BYTE 4
#define FLAGS_BYTE 5
#define ENTRIES_TO_SAMPLE 65536
#define REG(name) (XP_ORC_REGISTER + XP_X86_##name)

// By Linux's ORC_REG_*.
static const uint8_t old_bases[16] = {
	XP_ORC_NO_BASE,     XP_ORC_PREVIOUS_SP, REG(DX),  REG(DI),
	XP_ORC_BP,          XP_ORC_SP,          REG(R10), REG(R13),
	XP_ORC_BP_INDIRECT, XP_ORC_SP_INDIRECT,
};
static const uint8_t bases_of_linux_7[16] = {
	XP_ORC_NO_BASE,
	REG(AX),
	REG(DX),
	XP_ORC_SP,
	XP_ORC_BP,
	REG(DI),
	REG(R10),
	REG(R13),
	XP_ORC_PREVIOUS_SP,
	XP_ORC_SP_INDIRECT,
	XP_ORC_BP_INDIRECT,
};

enum xp_orc_format xp_x86_detect_orc_format(const uint8_t *entries, size_t count)
{
	size_t twos = 0, old_sp = 0, new_sp = 0;
	uint8_t seen = 0;

	count = XP_MIN(count, ENTRIES_TO_SAMPLE);
	for (size_t i = 0; i < count; i++) {
		const uint8_t flags = entries[i * XP_ORC_ENTRY_BYTES + FLAGS_BYTE];
		const uint8_t base = entries[i * XP_ORC_ENTRY_BYTES + BASES_BYTE] & 15;

		old_sp += old_bases[base] == XP_ORC_SP;
		new_sp += bases_of_linux_7[base] == XP_ORC_SP;
		twos += flags == 2;
		seen |= flags;
	}
	// Most entries are of the type for calls, which was 0 and became 2, and count from SP.
	if (twos > count / 2)
		return new_sp > old_sp ? XP_ORC_FORMAT_7 : XP_ORC_FORMAT_6_4;
	return seen & 8 ? XP_ORC_FORMAT_6_3 : XP_ORC_FORMAT_4_14;
}

void xp_x86_decode_orc_entry(const uint8_t *bytes, enum xp_orc_format format,
                             struct xp_orc_entry *out)
{
	const uint8_t *bases = format == XP_ORC_FORMAT_7 ? bases_of_linux_7 : old_bases;
	const uint8_t flags = bytes[FLAGS_BYTE];

	memcpy(&out->sp_offset, bytes, 2);
	memcpy(&out->bp_offset, bytes + 2, 2);
	out->sp_base = bases[bytes[BASES_BYTE] & 15];
	out->bp_base = bases[bytes[BASES_BYTE] >> 4];
	if (format >= XP_ORC_FORMAT_6_4)
		out->type = flags & 7;
	else if (out->sp_base != XP_ORC_NO_BASE)
		out->type = XP_ORC_CALL + (flags & 3);
	else
		out->type = flags & (format == XP_ORC_FORMAT_6_3 ? 8 : 4) ? XP_ORC_END
		                                                          : XP_ORC_UNDEFINED;
}
