// SPDX-License-Identifier: GPL-3.0-or-later
// Matching x64 code, byte by byte, against the forms that Windows uses.
#include "lib/windows/x64_code.h"

#include <string.h>

#define REX_W 0x48
#define POP 0x58
#define INDIRECT_BRANCH 0xff
#define INDIRECT_CALL 2 // in the register field of its second byte
#define INDIRECT_JUMP 4

struct reader {
	const uint8_t *code;
	size_t size, at;
	bool has_run_out;
};

/** The byte that is @ahead of the next one, or -1. */
static int peek(struct reader *reader, size_t ahead)
{
	if (reader->at + ahead < reader->size)
		return reader->code[reader->at + ahead];
	reader->has_run_out = true;
	return -1;
}

static bool take_bytes(struct reader *reader, const char *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++)
		if (peek(reader, i) != (uint8_t)bytes[i])
			return false;
	reader->at += size;
	return true;
}
#define TAKE(reader, bytes) take_bytes(reader, bytes, sizeof(bytes) - 1)

/** A signed operand of one byte or four. */
static bool take_operand(struct reader *reader, size_t size, int32_t *out)
{
	if (peek(reader, size - 1) < 0)
		return false;
	if (size == 1)
		*out = (reader->code[reader->at] ^ 0x80) - 0x80;
	else
		memcpy(out, reader->code + reader->at, sizeof(*out));
	reader->at += size;
	return true;
}

/** An instruction that is @narrow with an operand of one byte, or @wide with one of four. */
#define TAKE_EITHER(reader, narrow, wide, operand)                                                 \
	(TAKE(reader, narrow) ? take_operand(reader, 1, operand)                                   \
	                      : TAKE(reader, wide) && take_operand(reader, 4, operand))

static bool take_pop(struct reader *reader, struct xp_x64_epilogue *out)
{
	const int first = peek(reader, 0);
	const bool has_rex = first >> 4 == REX_W >> 4;
	const int opcode = peek(reader, has_rex);

	if (opcode >> 3 != POP >> 3 || out->nr_pops == XP_X64_MAX_POPS)
		return false;
	out->pops[out->nr_pops++] = (has_rex && first & 1 ? 8 : 0) | (opcode & 7);
	reader->at += 1 + has_rex;
	return true;
}

static bool take_exit(struct reader *reader, struct xp_x64_epilogue *out)
{
	int32_t distance;

	(void)(TAKE(reader, "\xf2") || TAKE(reader, "\xf3")); // bnd, rep
	if (TAKE(reader, "\xc3") || TAKE(reader, "\xc2") || TAKE(reader, "\xff\x25"))
		return true;
	if (TAKE(reader, "\x48\xcf")) {
		out->is_interrupt_return = true;
		return true;
	}
	// A needless REX.W marks a tail call, and tells it from a jump through a switch's table.
	if (peek(reader, 0) >> 3 == REX_W >> 3)
		return peek(reader, 1) == INDIRECT_BRANCH &&
		       (peek(reader, 2) >> 3 & 7) == INDIRECT_JUMP;
	if (!TAKE_EITHER(reader, "\xeb", "\xe9", &distance))
		return false;
	out->is_direct_jump = true;
	out->target = (int64_t)reader->at + distance;
	return true;
}

// An epilogue may also begin with a lea. Until that has run, the prologue's codes hold.
enum xp_x64_match xp_x64_decode_epilogue(const uint8_t *code, size_t size,
                                         struct xp_x64_epilogue *out)
{
	struct reader reader = { .code = code, .size = size };
	int32_t freed = 0;

	*out = (struct xp_x64_epilogue){ 0 };
	if (TAKE_EITHER(&reader, "\x48\x83\xc4", "\x48\x81\xc4", &freed) && freed < 0) // add rsp
		return XP_X64_DIFFERS;
	out->freed_bytes = freed;
	while (take_pop(&reader, out))
		;
	const bool has_exit = take_exit(&reader, out);

	if (reader.has_run_out)
		return XP_X64_NEEDS_MORE;
	return has_exit ? XP_X64_MATCHES : XP_X64_DIFFERS;
}

/** The length of an indirect branch, from the bytes that follow its opcode. */
static size_t indirect_branch_bytes(uint8_t modrm, uint8_t sib)
{
	const unsigned int mode = modrm >> 6;
	const bool has_sib = mode != 3 && (modrm & 7) == 4;
	const bool has_no_base = mode == 0 && ((has_sib ? sib : modrm) & 7) == 5;

	return 2 + has_sib + (mode == 1 ? 1 : 0) + (mode == 2 || has_no_base ? 4 : 0);
}

bool xp_x64_ends_in_call(const uint8_t *code)
{
	const uint8_t *end = code + XP_X64_CALL_BYTES;

	for (const uint8_t *at = code; at + 2 <= end; at++)
		if (at[0] == INDIRECT_BRANCH && (at[1] >> 3 & 7) == INDIRECT_CALL &&
		    at + indirect_branch_bytes(at[1], at + 2 < end ? at[2] : 0) == end)
			return true;
	return end[-5] == 0xe8;
}

bool xp_x64_decode_accessor(const uint8_t *code, struct xp_x64_accessor *out)
{
	struct reader reader = { .code = code, .size = XP_X64_ACCESSOR_BYTES };
	int32_t per_cpu_offset = 0, offset;

	*out = (struct xp_x64_accessor){ 0 };
	if (TAKE(&reader, "\x65\x48\x8b\x04\x25")) { // mov rax, gs:[N]; mov rax, [rax + N]
		out->is_per_cpu = true;
		if (!take_operand(&reader, 4, &per_cpu_offset) ||
		    !TAKE_EITHER(&reader, "\x48\x8b\x40", "\x48\x8b\x80", &offset))
			return false;
	} else if (TAKE_EITHER(&reader, "\x48\x8d\x41", "\x48\x8d\x81", &offset)) {
		out->returns_address = true; // lea rax, [rcx + N]
	} else if (!TAKE_EITHER(&reader, "\x48\x8b\x41", "\x48\x8b\x81", &offset)) {
		return false; // nor mov rax, [rcx + N]
	}
	out->per_cpu_offset = per_cpu_offset;
	out->offset = offset;
	return per_cpu_offset >= 0 && offset >= 0 && TAKE(&reader, "\xc3");
}

bool xp_x64_decode_syscall_entry(const uint8_t *code, struct xp_x64_syscall_entry *out)
{
	struct reader reader = { .code = code, .size = XP_X64_ENTRY_BYTES };
	int32_t loaded = 0;

	*out = (struct xp_x64_syscall_entry){ 0 };
	if (!TAKE(&reader, "\x0f\x01\xf8")) // swapgs
		return false;
	while (!reader.has_run_out) {
		if (TAKE(&reader, "\x65\x48\x8b\x24\x25") && // mov rsp, gs:[N]
		    take_operand(&reader, 4, &loaded) && loaded > 0 &&
		    TAKE(&reader, "\x6a\x2b")) { // push the user's SS
			out->kernel_stack = loaded;
			return true;
		}
		if (TAKE(&reader, "\x0f\x22\xdc")) // mov cr3, rsp
			out->kernel_root = loaded;
		else
			reader.at++;
	}
	return false;
}
