// SPDX-License-Identifier: GPL-3.0-or-later
// Compares the unwind rules that are derived from a xen-syms' code with its compiler's, at each
// instruction. Prints the counts that agree, are unknown and are wrong, and each wrong address.
#include <err.h>
#include <stdio.h>

#include "lib/arch/registry.h"
#include "lib/unwind/cfi.h"
#include "lib/unwind/code_rules.h"

#define INT3 0xcc
#define WORDS 8192
#define STACK 0x100000
#define SP (STACK + 256)
#define BP (STACK + WORDS * 4)

static uint64_t words[WORDS];

static bool read_code(const void *image, uint64_t address, void *bytes, size_t size)
{
	return xp_image_read((void *)image, address, bytes, size);
}

static uint64_t address_of(struct xp_stack_place place)
{
	return (place.reg == XENPROF_REG_SP ? SP : BP) + place.offset;
}

static uint64_t word_at(struct xp_stack_place place)
{
	return words[(address_of(place) - STACK) / 8 % WORDS];
}

enum verdict {
	AGREES,
	UNKNOWN,
	WRONG,
	NOT_COMPARED
};

/** The caller's registers by the compiler's rule. Its stack pointer is 0 if there is none. */
static struct xp_cfi_cursor true_step(struct xp_cfi *cfi, uint64_t address)
{
	struct xp_cfi_cursor cursor = {
		.known = 1 << XENPROF_REG_SP | 1 << XENPROF_REG_BP | 1 << XENPROF_REG_IP,
		.regs = { [XENPROF_REG_SP] = SP, [XENPROF_REG_BP] = BP },
		.stack_address = STACK,
		.stack_size = sizeof(words),
		.stack = (const uint8_t *)words,
	};

	if (!xp_cfi_step(cfi, address, &cursor))
		cursor.regs[XENPROF_REG_SP] = 0;
	return cursor;
}

/** The compiler does not see the @hidden bytes that inline assembly has pushed. */
static enum verdict compare(const struct xp_unwind_rule *rule, struct xp_cfi_cursor truth,
                            int64_t hidden)
{
	if (!truth.regs[XENPROF_REG_SP])
		return NOT_COMPARED;
	if (!rule || rule->cfa.reg == XP_NO_REGISTER)
		return UNKNOWN;
	// The two may count from different registers, and only a real stack relates those.
	if (rule->cfa_is_stored ||
	    (truth.regs[XENPROF_REG_SP] >= BP) != (address_of(rule->cfa) >= BP))
		return NOT_COMPARED;
	if (truth.regs[XENPROF_REG_SP] + hidden != address_of(rule->cfa))
		return WRONG;
	if (rule->keeps_bp || hidden)
		return AGREES;
	if (rule->bp.reg == XP_NO_REGISTER)
		return UNKNOWN;
	return truth.regs[XENPROF_REG_BP] == word_at(rule->bp) ? AGREES : WRONG;
}

static int64_t bytes_pushed(const struct xp_instruction *instruction, uint64_t next)
{
	// A way to get at the instruction pointer.
	if (instruction->flow == XP_FLOW_CALL && instruction->target - next <= 1)
		return 8;
	if (instruction->effect == XP_EFFECT_ADD && instruction->to == XENPROF_REG_SP)
		return -instruction->offset;
	return instruction->effect == XP_EFFECT_PUSH  ? 8
	       : instruction->effect == XP_EFFECT_POP ? -8
	                                              : 0;
}

int main(int argc, char **argv)
{
	XP_AUTO(xp_image) image = NULL;
	struct xp_section code;
	size_t counts[NOT_COMPARED + 1] = { 0 };

	if (argc != 2 || xp_image_open(argv[1], &image) || !xp_image_section(image, ".text", &code))
		errx(2, "usage: check-xen-rules XEN-SYMS");
	XP_AUTO(xp_code_rules) rules = xp_code_rules_new(xp_image_symbols(image), read_code, image);
	XP_AUTO(xp_cfi) cfi = xp_cfi_new(image);
	int64_t hidden = 0;

	for (size_t i = 0; i < WORDS; i++)
		words[i] = i + 1;
	for (uint64_t address = code.address, size; address < code.address + code.size;
	     address += XP_MAX(size, 1)) {
		const size_t offset = address - code.address;
		struct xp_instruction instruction;

		size = xp_host_arch->decode_instruction(code.bytes + offset, code.size - offset,
		                                        address, &instruction);
		if (instruction.flow == XP_FLOW_PADDING || code.bytes[offset] == INT3)
			continue;
		const struct xp_cfi_cursor truth = true_step(cfi, address);
		const uint64_t cfa = truth.regs[XENPROF_REG_SP];
		const enum verdict verdict =
			compare(xp_code_rules_find(rules, address), truth, hidden);

		if (!cfa || cfa >= BP ||
		    true_step(cfi, address + size).regs[XENPROF_REG_SP] != cfa ||
		    instruction.flow == XP_FLOW_STOP)
			hidden = 0;
		else
			hidden += bytes_pushed(&instruction, address + size);
		counts[verdict]++;
		if (verdict == WRONG || verdict == UNKNOWN)
			fprintf(stderr, "%s %lx\n", verdict == WRONG ? "wrong" : "unknown",
			        address);
	}
	printf("%zu %zu %zu\n", counts[AGREES], counts[UNKNOWN], counts[WRONG]);
	return 0;
}
