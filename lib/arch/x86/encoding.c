// SPDX-License-Identifier: GPL-3.0-or-later
// Taking an x86-64 instruction apart, by the opcode maps in appendix A of Intel's manual.
#include "lib/arch/x86/encoding.h"

#include <string.h>

#define MAX_BYTES 15
#define REX_W 8
#define REX_R 4
#define REX_X 2
#define REX_B 1

enum destination {
	INVALID,
	NOWHERE,
	REG,
	RM,
	IN_OPCODE,
	ACCUMULATOR
};

// Beside a count of bytes, an immediate's size may be:
enum {
	FULL = 16, // 2 or 4, by the operand size
	WIDEST,    // the same, or 8
	ADDRESS,
};

static const struct form {
	uint8_t writes, immediate;
	bool has_modrm;
} forms[128] = {
	['.'] = { .writes = NOWHERE },
	['1'] = { .writes = NOWHERE, .immediate = 1 },
	['2'] = { .writes = NOWHERE, .immediate = 2 },
	['3'] = { .writes = NOWHERE, .immediate = 3 },
	['4'] = { .writes = NOWHERE, .immediate = 4 },
	['z'] = { .writes = NOWHERE, .immediate = FULL },
	['a'] = { .writes = ACCUMULATOR, .immediate = 1 },
	['A'] = { .writes = ACCUMULATOR, .immediate = FULL },
	['@'] = { .writes = ACCUMULATOR, .immediate = ADDRESS },
	['o'] = { .writes = IN_OPCODE },
	['b'] = { .writes = IN_OPCODE, .immediate = 1 },
	['B'] = { .writes = IN_OPCODE, .immediate = WIDEST },
	['m'] = { .writes = NOWHERE, .has_modrm = true },
	['i'] = { .writes = NOWHERE, .immediate = 1, .has_modrm = true },
	['I'] = { .writes = NOWHERE, .immediate = FULL, .has_modrm = true },
	['r'] = { .writes = REG, .has_modrm = true },
	['s'] = { .writes = REG, .immediate = 1, .has_modrm = true },
	['S'] = { .writes = REG, .immediate = FULL, .has_modrm = true },
	['d'] = { .writes = RM, .has_modrm = true },
	['e'] = { .writes = RM, .immediate = 1, .has_modrm = true },
	['E'] = { .writes = RM, .immediate = FULL, .has_modrm = true },
};

// The form of each opcode, 16 to a row. A p is a prefix, and an x is invalid or an escape.
// clang-format off
static const char maps[2][257] = {
	"ddrraAxxddrraAxx" "ddrraAxxddrraAxx" "ddrraApxddrraApx" "ddrraApxmmmm1zpx"
	"xxxxxxxxxxxxxxxx" "........oooooooo" "xxxrppppzS1s...." "1111111111111111"
	"eExemmrrddrrdrmd" ".ooooooo..x....." "@@@@....1z......" "bbbbbbbbBBBBBBBB"
	"ee2.xxeE3.2..1x." "ddddxxx.mmmmmmmm" "1111aa1144x1...." "p.pp..dd......dd",

	"dmrrx.....x.xm.i" "mmmmmmmmmmmmmmmm" "ddmmxxxxmmmmmmmm" "......x.xxxxxxxx"
	"rrrrrrrrrrrrrrrr" "rmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "iiiimmm.dmmmmmdm"
	"4444444444444444" "dddddddddddddddd" "...medxx...dedmr" "ddrdrrrrrmedrrrr"
	"ddimisidoooooooo" "mmmmmmmrmmmmmmmm" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm",
};
// clang-format on

struct decoder {
	const uint8_t *next;
	uint8_t rex, vvvv, repeat;
	bool is_short, has_short_address, has_segment, is_vector;
};

static int32_t take_number(struct decoder *decoder, size_t size)
{
	int32_t number;

	memcpy(&number, decoder->next, sizeof(number));
	decoder->next += size;
	return size >= 4 ? number : size >= 2 ? (int16_t)number : size ? (int8_t)number : 0;
}

static void take_prefixes(struct decoder *decoder)
{
	for (int left = MAX_BYTES; left--; decoder->next++) {
		const uint8_t byte = *decoder->next;

		if (maps[0][byte] != 'p' && byte >> 4 != 4)
			break;
		decoder->rex = byte >> 4 == 4 ? byte : 0;
		decoder->is_short |= byte == 0x66;
		decoder->has_short_address |= byte == 0x67;
		decoder->has_segment |= byte == 0x64 || byte == 0x65;
		decoder->repeat = byte >= 0xf2 ? byte : decoder->repeat;
	}
}

static unsigned int take_opcode(struct decoder *decoder)
{
	const uint8_t *bytes = decoder->next;
	unsigned int map = 0;

	if (bytes[0] == 0x0f) {
		map = bytes[1] == 0x38 ? 2 : bytes[1] == 0x3a ? 3 : 1;
		decoder->next += 1 + (map > 1);
	} else if (bytes[0] == 0xc5 || bytes[0] == 0xc4 || bytes[0] == 0x62) { // VEX and EVEX
		const bool is_two_bytes = bytes[0] == 0xc5;
		const uint8_t last = bytes[is_two_bytes ? 1 : 2];

		map = is_two_bytes ? 1 : (bytes[1] & 7) ?: 7;
		decoder->rex =
			0x40 | (is_two_bytes ? (uint8_t)~last >> 5 & REX_R
		                             : (uint8_t)~bytes[1] >> 5 | (last >> 4 & REX_W));
		decoder->vvvv = (uint8_t)~last >> 3 & 15;
		decoder->repeat = (last & 3) == 2 ? 0xf3 : (last & 3) == 3 ? 0xf2 : 0;
		decoder->is_vector = true;
		decoder->next += is_two_bytes ? 2 : bytes[0] == 0xc4 ? 3 : 4;
	}
	return XP_X86_MAP(map, *decoder->next++);
}

static int form_of(const struct decoder *decoder, unsigned int opcode)
{
	const uint8_t byte = opcode, map = opcode >> 8, operation = *decoder->next >> 3 & 7;

	if (map == 3) // extractions, and rorx
		return byte >= 0x14 && byte <= 0x17 ? 'e' : byte == 0xf0 ? 's' : 'i';
	if (map == 2) // crc32, movbe and the bit manipulations, but for movbe's store
		return byte >= 0xf0 && byte <= 0xf7 && (byte != 0xf1 || decoder->repeat) ? 'r'
		                                                                         : 'm';
	if (map > 3)
		return 'm';
	switch (opcode) {
	case 0x80 ... 0x83: // cmp
		return operation == 7 && opcode != 0x82 ? (opcode == 0x81 ? 'I' : 'i')
		                                        : maps[0][byte];
	case 0x8f: // or else AMD's XOP
		return operation ? 'x' : 'd';
	case 0xf6 ... 0xf7: // test, not, neg, and those that write the accumulator
		return operation < 2 ? (opcode == 0xf6 ? 'i' : 'I') : operation < 4 ? 'd' : 'm';
	case 0xff: // inc and dec; then calls, jumps and push
		return operation < 2 ? 'd' : 'm';
	case XP_X86_MAP(1, 0x2c)... XP_X86_MAP(1, 0x2d): // conversions to an integer
		return decoder->repeat ? 'r' : 'm';
	case XP_X86_MAP(1, 0x40)... XP_X86_MAP(1, 0x4f): // cmov, or else of mask registers
		return decoder->is_vector ? 'm' : 'r';
	case XP_X86_MAP(1, 0x7e): // movd, or else movq between vectors
		return decoder->repeat ? 'm' : 'd';
	case XP_X86_MAP(1, 0x90)... XP_X86_MAP(1, 0x9f): // setcc, or else kmov and kortest
		return !decoder->is_vector ? 'd' : byte == 0x93 ? 'r' : 'm';
	case XP_X86_MAP(1, 0xba): // bt, and those that change the bit
		return operation == 4 ? 'i' : 'e';
	default:
		return maps[map][byte];
	}
}

static void take_modrm(struct decoder *decoder, struct xp_x86_encoding *out)
{
	const uint8_t modrm = *decoder->next++, high = decoder->rex & REX_B ? 8 : 0;
	// Moves of control and debug registers have no memory operand.
	const uint8_t mode = out->opcode >> 2 == XP_X86_MAP(1, 0x20) >> 2 ? 3 : modrm >> 6;
	uint8_t base = modrm & 7;
	bool is_plain = !decoder->has_segment && !decoder->has_short_address;

	out->reg = (modrm >> 3 & 7) | (decoder->rex & REX_R ? 8 : 0);
	if (mode == 3) {
		out->rm = base | high;
		return;
	}
	out->is_relative = !mode && base == 5;
	if (base == 4) {
		const uint8_t sib = *decoder->next++;

		is_plain &= (sib >> 3 & 7) == 4 && !(decoder->rex & REX_X);
		base = sib & 7;
	}
	const bool has_base = mode || base != 5;

	out->displacement = take_number(decoder, mode == 1 ? 1 : mode || !has_base ? 4 : 0);
	if (is_plain && has_base)
		out->base = base | high;
}

static size_t immediate_size(const struct decoder *decoder, uint8_t size)
{
	if (size == ADDRESS)
		return decoder->has_short_address ? 4 : 8;
	if (size < FULL)
		return size;
	return decoder->rex & REX_W ? (size == WIDEST ? 8 : 4) : decoder->is_short ? 2 : 4;
}

static bool writes_a_byte(unsigned int opcode)
{
	switch (opcode) {
	case 0x00 ... 0x3f:
	case 0x80 ... 0x8b:
	case 0xc0 ... 0xff:
	case XP_X86_MAP(1, 0xb0)... XP_X86_MAP(1, 0xb1):
	case XP_X86_MAP(1, 0xc0)... XP_X86_MAP(1, 0xc1):
		return !(opcode & 1);
	case 0xb0 ... 0xb7:
	case XP_X86_MAP(1, 0x90)... XP_X86_MAP(1, 0x9f):
		return true;
	default:
		return false;
	}
}

static uint8_t written(const struct decoder *decoder, const struct xp_x86_encoding *encoding,
                       enum destination destination)
{
	const uint8_t reg = destination == REG || destination == IN_OPCODE ? encoding->reg
	                    : destination == RM                            ? encoding->rm
	                    : destination == ACCUMULATOR                   ? 0
	                                                                   : XP_NO_REGISTER;

	if (encoding->opcode == XP_X86_MAP(2, 0xf3)) // blsr and its kin
		return decoder->vvvv;
	// Without REX, bytes 4 to 7 are the second bytes of the first four registers.
	return reg < 8 && !decoder->rex && writes_a_byte(encoding->opcode) ? reg & 3 : reg;
}

size_t xp_x86_take_apart(const uint8_t *code, size_t size, struct xp_x86_encoding *out)
{
	// So that no step needs to check for the end.
	uint8_t padded[3 * MAX_BYTES];

	if (size < sizeof(padded))
		code = memcpy(memset(padded, 0, sizeof(padded)), code, size);
	struct decoder decoder = { .next = code };

	take_prefixes(&decoder);
	const unsigned int opcode = take_opcode(&decoder);
	const struct form form = forms[form_of(&decoder, opcode)];

	*out = (struct xp_x86_encoding){ .opcode = opcode,
		                         .is_wide = decoder.rex & REX_W,
		                         .reg = (opcode & 7) | (decoder.rex & REX_B ? 8 : 0),
		                         .rm = XP_NO_REGISTER,
		                         .base = XP_NO_REGISTER };
	if (form.has_modrm)
		take_modrm(&decoder, out);
	out->immediate = take_number(&decoder, immediate_size(&decoder, form.immediate));
	out->written = written(&decoder, out, form.writes);
	const size_t length = decoder.next - code;

	return form.writes != INVALID && length <= XP_MIN(size, MAX_BYTES) ? length : 0;
}
