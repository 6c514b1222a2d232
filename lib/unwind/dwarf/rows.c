// SPDX-License-Identifier: GPL-3.0-or-later
// Running an FDE's instructions as far as one address. libdw takes twenty times as long for a
// function that it has not met, and a compiler's samples meet new ones all the time.
#include "lib/unwind/dwarf/rows.h"

#include <dwarf.h>

#define MAX_REMEMBERED 8
#define OPERAND_MASK 0x3f
#define NEGATE_RA_STATE_WITH_PC 0x2c
#define NR_SAVED XP_COUNT(xp_cfi_saved_regs)

// Where a register is, beside offsets from the CFA.
#define UNCHANGED 0
#define UNDEFINED INT16_MIN
#define ELSEWHERE (INT16_MIN + 1)

struct rules {
	uint64_t cfa_reg, cfa_offset;   // with an expression, the register is none
	int16_t saved_at[NR_SAVED + 1]; // the last is for all other registers
};

_Static_assert(sizeof(struct rules) <= sizeof(((struct xp_cfi_checkpoint *)0)->rules),
               "a checkpoint holds the rules");

struct machine {
	const struct xp_arch *arch;
	const struct xp_cie *cie;
	uint64_t left; // bytes of code up to the address
	bool has_passed, needs_libdw;
	struct rules now, initial;
	size_t nr_remembered;
	struct rules *remembered;
};

static inline size_t slot_of(const struct machine *machine, uint64_t number)
{
	if (number == machine->cie->return_reg)
		return 0;
	const uint8_t reg = xp_reg_of_dwarf(machine->arch, number);

#pragma GCC unroll 8
	for (size_t slot = 1; slot < NR_SAVED; slot++)
		if (xp_cfi_saved_regs[slot] == reg)
			return slot;
	return NR_SAVED;
}

static inline void advance(struct machine *machine, uint64_t units)
{
	const uint64_t bytes = units * machine->cie->code_alignment;

	machine->has_passed = bytes > machine->left;
	machine->left -= bytes;
}

static inline void save(struct machine *machine, uint64_t reg, uint64_t units)
{
	const int64_t offset = (int64_t)(units * machine->cie->data_alignment);

	machine->now.saved_at[slot_of(machine, reg)] =
		(int16_t)(offset && offset > ELSEWHERE && offset <= INT16_MAX ? offset : ELSEWHERE);
}

static inline void restore(struct machine *machine, uint64_t reg)
{
	const size_t slot = slot_of(machine, reg);

	machine->now.saved_at[slot] = machine->initial.saved_at[slot];
}

/** The instructions whose first operand is a register. */
static inline void run_for_register(struct machine *machine, uint8_t opcode, uint64_t reg,
                                    struct xp_cfi_bytes *program)
{
	struct rules *now = &machine->now;

	switch (opcode) {
	case DW_CFA_def_cfa:
		now->cfa_offset = xp_cfi_take_leb128(program, false);
		now->cfa_reg = reg;
		break;
	case DW_CFA_def_cfa_register:
		machine->needs_libdw |= now->cfa_reg == UINT64_MAX;
		now->cfa_reg = reg;
		break;
	case DW_CFA_offset_extended:
	case DW_CFA_offset_extended_sf:
		save(machine, reg,
		     xp_cfi_take_leb128(program, opcode == DW_CFA_offset_extended_sf));
		break;
	case DW_CFA_restore_extended:
		restore(machine, reg);
		break;
	case DW_CFA_undefined:
	case DW_CFA_same_value:
		now->saved_at[slot_of(machine, reg)] =
			opcode == DW_CFA_undefined ? UNDEFINED : UNCHANGED;
		break;
	case DW_CFA_register:
		xp_cfi_take_leb128(program, false);
		now->saved_at[slot_of(machine, reg)] = ELSEWHERE;
		break;
	case DW_CFA_expression:
	case DW_CFA_val_expression:
		xp_cfi_skip_block(program);
		now->saved_at[slot_of(machine, reg)] = ELSEWHERE;
		break;
	case DW_CFA_GNU_args_size:
		break;
	default:
		machine->needs_libdw = true;
	}
}

static inline void run_extended(struct machine *machine, uint8_t opcode,
                                struct xp_cfi_bytes *program)
{
	switch (opcode) {
	case DW_CFA_nop:
	// These say whether a return address is signed. Stripping one that is not changes nothing.
	case DW_CFA_AARCH64_negate_ra_state:
	case NEGATE_RA_STATE_WITH_PC:
		break;
	case DW_CFA_advance_loc1:
		advance(machine, xp_cfi_take(program, 1));
		break;
	case DW_CFA_advance_loc2:
		advance(machine, xp_cfi_take(program, 2));
		break;
	case DW_CFA_advance_loc4:
		advance(machine, xp_cfi_take(program, 4));
		break;
	case DW_CFA_def_cfa_offset:
		machine->now.cfa_offset = xp_cfi_take_leb128(program, false);
		break;
	case DW_CFA_def_cfa_expression:
		xp_cfi_skip_block(program);
		machine->now.cfa_reg = UINT64_MAX;
		break;
	case DW_CFA_remember_state:
		if (machine->nr_remembered < MAX_REMEMBERED)
			machine->remembered[machine->nr_remembered++] = machine->now;
		else
			machine->needs_libdw = true;
		break;
	case DW_CFA_restore_state:
		if (machine->nr_remembered)
			machine->now = machine->remembered[--machine->nr_remembered];
		else
			program->has_failed = true;
		break;
	default:
		run_for_register(machine, opcode, xp_cfi_take_leb128(program, false), program);
	}
}

/** Run the instructions that start before @stop. */
static __attribute__((flatten)) void run(struct machine *restrict machine,
                                         struct xp_cfi_bytes *restrict instructions,
                                         const uint8_t *stop)
{
	struct xp_cfi_bytes program = *instructions;

	while (program.next < stop && !machine->has_passed && !machine->needs_libdw) {
		const uint8_t opcode = *program.next++, operand = opcode & OPERAND_MASK;

		if (opcode < DW_CFA_advance_loc)
			run_extended(machine, opcode, &program);
		else if (opcode < DW_CFA_offset)
			advance(machine, operand);
		else if (opcode < DW_CFA_restore)
			save(machine, operand, xp_cfi_take_leb128(&program, false));
		else
			restore(machine, operand);
	}
	*instructions = program;
}

static struct xp_cfi_bytes program_of(const struct xp_fde *fde, const struct xp_cfi_entry *entry)
{
	const uint8_t *start = fde->bytes + entry->offset;

	return (struct xp_cfi_bytes){ .next = start + entry->program, .end = start + entry->size };
}

/** How many are in use, and at or below @offset in the function. */
static size_t count_checkpoints(const struct xp_fde *fde, uint64_t offset)
{
	size_t low = 0;

	for (size_t high = fde->nr_checkpoints; low < high;) {
		const size_t middle = (low + high) / 2;

		if (fde->checkpoints[middle].next && fde->checkpoints[middle].code <= offset)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/** A large function has thousands of instructions, so go on from a checkpoint, and leave more. */
static void run_fde(struct machine *machine, const struct xp_fde *fde, uint64_t offset,
                    struct xp_cfi_bytes *program)
{
	const uint8_t *start = fde->bytes + fde->entry.offset;
	const bool is_plain =
		!machine->nr_remembered && machine->left == offset && offset <= UINT32_MAX;
	size_t next = is_plain ? count_checkpoints(fde, offset) : 0;

	if (next) {
		const struct xp_cfi_checkpoint *last = &fde->checkpoints[next - 1];

		memcpy(&machine->now, last->rules, sizeof(machine->now));
		machine->left -= last->code;
		program->next = start + last->next;
	}
	for (size_t step = XP_CHECKPOINT_BYTES; is_plain && next < fde->nr_checkpoints &&
	                                        step < (size_t)(program->end - program->next);) {
		run(machine, program, program->next + step);
		if (machine->has_passed || machine->needs_libdw || program->has_failed)
			return;
		// A checkpoint has no room for what is remembered.
		step = machine->nr_remembered ? 1 : XP_CHECKPOINT_BYTES;
		if (machine->nr_remembered)
			continue;
		struct xp_cfi_checkpoint *checkpoint = &fde->checkpoints[next++];

		checkpoint->code = offset - machine->left;
		checkpoint->next = program->next - start;
		memcpy(checkpoint->rules, &machine->now, sizeof(machine->now));
	}
	run(machine, program, program->end);
}

static enum xp_cfi_row_kind shorten(const struct machine *machine, struct xp_cfi_row *row)
{
	const struct rules *rules = &machine->now;
	const uint8_t cfa_reg = xp_reg_of_dwarf(machine->arch, rules->cfa_reg);
	const bool is_linked = rules->saved_at[0] == UNCHANGED;

	if (machine->needs_libdw)
		return XP_ROW_COMPLEX;
	if (rules->saved_at[0] == UNDEFINED)
		return XP_ROW_OUTERMOST;
	if (is_linked && !machine->arch->has_link_register)
		return XP_ROW_MISSING;
	if (machine->cie->is_signal || cfa_reg == XP_NO_REGISTER || rules->cfa_offset > INT32_MAX ||
	    (is_linked && xp_reg_of_dwarf(machine->arch, machine->cie->return_reg) != XP_REG_LINK))
		return XP_ROW_COMPLEX;
	row->cfa_reg = cfa_reg;
	row->cfa_offset = (int32_t)rules->cfa_offset;
	for (size_t i = 0; i < NR_SAVED; i++) {
		if (rules->saved_at[i] == ELSEWHERE)
			return XP_ROW_COMPLEX;
		if (rules->saved_at[i] == UNCHANGED || rules->saved_at[i] == UNDEFINED)
			continue;
		row->saved_at[i] = rules->saved_at[i];
		row->saves |= 1U << i & ~1U;
	}
	row->is_quick = xp_cfi_row_may_be_quick(row);
	return XP_ROW_SIMPLE;
}

void xp_cfi_row_of_fde(const struct xp_arch *arch, const struct xp_fde *fde, struct xp_cfi_row *row)
{
	struct rules remembered[MAX_REMEMBERED];
	struct machine machine = { .arch = arch,
		                   .cie = fde->cie,
		                   .left = row->address - fde->start,
		                   .now.cfa_reg = UINT64_MAX,
		                   .remembered = remembered };
	struct xp_cfi_bytes common = program_of(fde, &fde->cie->entry);
	struct xp_cfi_bytes own = program_of(fde, &fde->entry);

	if (fde->cie->return_reg != XENPROF_REG_IP && !arch->has_link_register)
		return;
	run(&machine, &common, common.end);
	machine.initial = machine.now;
	run_fde(&machine, fde, row->address - fde->start, &own);
	if (machine.needs_libdw || (!common.has_failed && !own.has_failed))
		row->kind = shorten(&machine, row);
}
