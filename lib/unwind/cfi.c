// SPDX-License-Identifier: GPL-3.0-or-later
// Unwinding by CFI: applying an address's rules to the registers and the stack.
#include "lib/unwind/cfi.h"

#include <dwarf.h>
#include <string.h>

#include "lib/util/hash.h"

#define MIN_ROW_BITS 7
#define MAX_ROW_BITS 14
#define ROWS_PER_MISS 2
#define MAX_OPERANDS 8
#define BIT(reg) (1U << (reg))

#define POINTERS_MASK (BIT(XENPROF_REG_IP) | BIT(XENPROF_REG_SP) | BIT(XENPROF_REG_BP))
#define SAVED_MASK (BIT(XENPROF_REG_IP) | BIT(XENPROF_REG_BP) | XENPROF_CALLEE_SAVED_MASK)

/** The cache of rows grows with its misses, as most binaries are seldom met. */
struct xp_cfi {
	struct xp_cfi_row *rows;
	uint32_t bits, misses;
	uint64_t code_mask; // takes the signature from a return address
	struct xp_cfi_tables *tables;
	struct xp_cfi_source source;
};

struct xp_cfi *xp_cfi_from_source(const struct xp_cfi_source *source)
{
	struct xp_cfi *cfi = xp_alloc(1, sizeof(*cfi));

	*cfi = (struct xp_cfi){ .rows = xp_alloc(1 << MIN_ROW_BITS, sizeof(struct xp_cfi_row)),
		                .bits = MIN_ROW_BITS,
		                .source = *source };
	cfi->source.arch = source->arch ?: xp_host_arch;
	cfi->code_mask = cfi->source.arch->code_address_mask();
	cfi->tables = xp_cfi_tables_new(&cfi->source);
	return cfi;
}

void xp_cfi_drop(struct xp_cfi **cfi)
{
	if (!*cfi)
		return;
	xp_cfi_tables_drop(&(*cfi)->tables);
	free((*cfi)->rows);
	free(XP_TAKE(*cfi));
}

void xp_cfi_retry(struct xp_cfi *cfi)
{
	xp_cfi_tables_retry(cfi->tables);
	for (struct xp_cfi_row *row = cfi->rows; row < cfi->rows + (1 << cfi->bits); row++)
		if (row->kind == XP_ROW_MISSING)
			row->kind = XP_ROW_EMPTY;
}

bool xp_cfi_function(struct xp_cfi *cfi, uint64_t address, uint64_t *start)
{
	return xp_cfi_tables_function(cfi->tables, address, start);
}

static struct xp_cfi_row *row_for(const struct xp_cfi *cfi, uint64_t address)
{
	return &cfi->rows[xp_hash_address(address, cfi->bits)];
}

static void grow_cache(struct xp_cfi *cfi)
{
	XP_AUTO_FREE struct xp_cfi_row *old = cfi->rows;
	const size_t count = 1 << cfi->bits++;

	cfi->rows = xp_alloc(2 * count, sizeof(*old));
	for (size_t i = 0; i < count; i++)
		if (old[i].kind != XP_ROW_EMPTY)
			*row_for(cfi, old[i].address) = old[i];
}

static bool fail(struct xp_cfi_cursor *cursor, uint32_t end)
{
	cursor->end = end;
	return false;
}

static bool lack_register(struct xp_cfi_cursor *cursor)
{
	cursor->lacks_register = true;
	return fail(cursor, XENPROF_END_UNREADABLE);
}

static bool load(struct xp_cfi_cursor *cursor, uint64_t address, uint64_t *word)
{
	const uint64_t offset = address - cursor->stack_address;

	if (offset >= cursor->stack_size || cursor->stack_size - offset < sizeof(*word))
		return fail(cursor, address < cursor->stack_address ? XENPROF_END_UNREADABLE
		                                                    : XENPROF_END_SIZE_LIMIT);
	memcpy(word, cursor->stack + offset, sizeof(*word));
	return true;
}

static inline __attribute__((always_inline)) void
restore_registers(const struct xp_cfi_row *row, uint64_t cfa, struct xp_cfi_cursor *cursor)
{
	for (unsigned int left = row->saves; left; left &= left - 1) {
		const unsigned int i = __builtin_ctz(left), reg = xp_cfi_saved_regs[i];
		const uint64_t slot = cfa + row->saved_at[i];

		// GCC leaves a rule in force after the epilogue has popped its register.
		if (load(cursor, slot, &cursor->regs[reg]))
			cursor->known |= BIT(reg);
		else if (cursor->regs[XENPROF_REG_SP] - slot > XENPROF_RED_ZONE_BYTES)
			cursor->known &= ~BIT(reg);
	}
}

/**
 * Arm64 has its frame record anywhere in a frame, so a step by the frame pointer gives only a bound
 * for the stack pointer. The caller's own record then shows where its frame is.
 */
static bool find_cfa_by_record(const struct xp_cfi_row *row, const struct xp_cfi_cursor *cursor,
                               uint64_t *cfa)
{
	if ((cursor->known & POINTERS_MASK) != (POINTERS_MASK & ~BIT(XENPROF_REG_SP)) ||
	    !row->saved_at[1] || row->saved_at[0] != row->saved_at[1] + (int)sizeof(uint64_t))
		return false;
	*cfa = cursor->regs[XENPROF_REG_BP] - row->saved_at[1];
	return true;
}

static bool read_register(struct xp_cfi_cursor *cursor, uint8_t reg, uint64_t addend,
                          uint64_t *value)
{
	if (reg >= XENPROF_NR_REGS || !(cursor->known & BIT(reg)))
		return lack_register(cursor);
	*value = cursor->regs[reg] + addend;
	return true;
}

static inline __attribute__((always_inline)) bool
step_simple(const struct xp_cfi_row *row, uint64_t code_mask, struct xp_cfi_cursor *restrict cursor)
{
	const uint32_t needed = BIT(row->cfa_reg) | BIT(XENPROF_REG_SP);
	const bool is_linked = !row->saved_at[0];
	uint64_t cfa = cursor->regs[row->cfa_reg] + row->cfa_offset, ip;

	if ((cursor->known & needed) != needed && !find_cfa_by_record(row, cursor, &cfa))
		return lack_register(cursor);
	// A leaf may have no frame at all. It cannot repeat, as the step loses the link register.
	if (cfa + is_linked <= cursor->regs[XENPROF_REG_SP])
		return fail(cursor, XENPROF_END_UNREADABLE);
	if (is_linked ? !read_register(cursor, XP_REG_LINK, 0, &ip)
	              : !load(cursor, cfa + row->saved_at[0], &ip))
		return false;
	cursor->known = (cursor->known & SAVED_MASK) | BIT(XENPROF_REG_SP);
	restore_registers(row, cfa, cursor);
	cursor->regs[XENPROF_REG_IP] = ip & code_mask;
	cursor->regs[XENPROF_REG_SP] = cfa;
	cursor->interrupted = false;
	return true;
}

static bool step_by_pointers(const struct xp_cfi_row *row, uint64_t code_mask,
                             struct xp_cfi_cursor *cursor)
{
	if (!step_simple(row, code_mask, cursor))
		return false;
	cursor->known &= POINTERS_MASK;
	return true;
}

static bool step_signal(const struct xp_arch *arch, struct xp_cfi_cursor *cursor)
{
	struct xp_cfi_cursor caller = *cursor;
	uint64_t saved;

	if (!read_register(cursor, XENPROF_REG_SP, arch->signal_regs_offset, &saved))
		return false;
	for (size_t number = 0; number < arch->nr_dwarf_regs; number++) {
		const uint8_t reg = arch->dwarf_regs[number];

		if (reg != XP_NO_REGISTER &&
		    !load(cursor, saved + number * sizeof(uint64_t), &caller.regs[reg]))
			return false;
	}
	caller.known = BIT(XENPROF_NR_REGS) - 1;
	caller.interrupted = true;
	*cursor = caller;
	return true;
}

static bool combine(uint8_t atom, uint64_t *left, uint64_t right)
{
	switch (atom) {
	case DW_OP_plus:
		*left += right;
		return true;
	case DW_OP_minus:
		*left -= right;
		return true;
	case DW_OP_mul:
		*left *= right;
		return true;
	case DW_OP_and:
		*left &= right;
		return true;
	case DW_OP_shl:
		*left <<= right & 63;
		return true;
	case DW_OP_ge:
		*left = (int64_t)*left >= (int64_t)right;
		return true;
	default:
		return false;
	}
}

/** The operations that PLTs, signal frames, realigned stacks and hand-written CFI use. */
static bool evaluate(const struct xp_arch *arch, struct xp_cfi_cursor *cursor, const Dwarf_Op *ops,
                     size_t count, uint64_t cfa, uint64_t *result)
{
	uint64_t values[MAX_OPERANDS] = { 0 }, *top = values;

	for (size_t i = 0; i < count; i++) {
		const Dwarf_Op *op = &ops[i];
		const uint8_t atom = op->atom;
		bool ok = true;

		if (top == values + MAX_OPERANDS - 1)
			return fail(cursor, XENPROF_END_NO_UNWIND_DATA);
		if (atom >= DW_OP_lit0 && atom <= DW_OP_lit31)
			*++top = atom - DW_OP_lit0;
		else if (atom >= DW_OP_const1u && atom <= DW_OP_consts)
			*++top = op->number;
		else if (atom >= DW_OP_breg0 && atom <= DW_OP_breg31)
			ok = read_register(cursor, xp_reg_of_dwarf(arch, atom - DW_OP_breg0),
			                   op->number, ++top);
		else if (atom == DW_OP_bregx)
			ok = read_register(cursor, xp_reg_of_dwarf(arch, op->number), op->number2,
			                   ++top);
		else if (atom == DW_OP_call_frame_cfa)
			*++top = cfa;
		else if (atom == DW_OP_plus_uconst)
			*top += op->number;
		else if (atom == DW_OP_deref)
			ok = load(cursor, *top, top);
		else if (top > values + 1 && combine(atom, top - 1, *top))
			top--;
		else
			ok = fail(cursor, XENPROF_END_NO_UNWIND_DATA);
		if (!ok)
			return false;
	}
	*result = *top;
	return top > values || fail(cursor, XENPROF_END_NO_UNWIND_DATA);
}

/** The register of DWARF's @number. Without a rule it is as it was, if it is among @kept. */
static bool recover(const struct xp_arch *arch, Dwarf_Frame *rules, int number, uint32_t kept,
                    uint64_t cfa, struct xp_cfi_cursor *cursor, uint64_t *value)
{
	const uint8_t reg = xp_reg_of_dwarf(arch, number);
	Dwarf_Op room[3], *ops;
	size_t count;

	if (dwarf_frame_register(rules, number, room, &ops, &count))
		return fail(cursor, XENPROF_END_NO_UNWIND_DATA);
	if (!count)
		return (reg == XP_NO_REGISTER || kept & BIT(reg)) &&
		       read_register(cursor, reg, 0, value);
	if (count == 1 && ops->atom == DW_OP_regx)
		return read_register(cursor, xp_reg_of_dwarf(arch, ops->number), 0, value);
	if (ops[count - 1].atom == DW_OP_stack_value)
		return evaluate(arch, cursor, ops, count - 1, cfa, value);
	return evaluate(arch, cursor, ops, count, cfa, value) && load(cursor, *value, value);
}

static bool step_complex(const struct xp_cfi *cfi, Dwarf_Frame *rules, struct xp_cfi_cursor *cursor)
{
	const struct xp_arch *arch = cfi->source.arch;
	struct xp_cfi_cursor caller = *cursor;
	Dwarf_Op *ops;
	size_t count;
	uint64_t cfa, ip;

	if (!rules || dwarf_frame_cfa(rules, &ops, &count))
		return fail(cursor, XENPROF_END_NO_UNWIND_DATA);
	if (!evaluate(arch, cursor, ops, count, 0, &cfa))
		return false;
	caller.known = BIT(XENPROF_REG_IP);
	for (int number = 0; number < arch->nr_dwarf_regs; number++) {
		const uint8_t reg = arch->dwarf_regs[number];

		if (reg < XENPROF_REG_IP &&
		    recover(arch, rules, number, SAVED_MASK, cfa, cursor, &caller.regs[reg]))
			caller.known |= BIT(reg);
	}
	const int return_column = dwarf_frame_info(rules, NULL, NULL, &caller.interrupted);

	// The IP comes last, so that its failure is the one that is reported.
	if (!recover(arch, rules, return_column, UINT32_MAX, cfa, cursor, &ip))
		return false;
	if (!(caller.known & BIT(XENPROF_REG_SP)))
		return lack_register(cursor);
	if (arch->has_link_register)
		caller.known &= ~BIT(XP_REG_LINK);
	caller.regs[XENPROF_REG_IP] = ip & cfi->code_mask;
	*cursor = caller;
	return true;
}

/** A vDSO from before Linux 5.8 has CFI for the return from a signal, but that leaves a frame out.
 */
static void derive_row(const struct xp_cfi_source *source, bool is_caller, struct xp_cfi_row *row)
{
	const struct xp_code_source code = { source->sections.context, source->sections.read };
	struct xp_frame_rule rule;

	if (!source->arch->derive_frame(&code, row->address + is_caller, is_caller, &rule))
		return;
	if (rule.is_signal) {
		row->kind = XP_ROW_SIGNAL;
	} else if (row->kind == XP_ROW_MISSING) {
		*row = (struct xp_cfi_row){ .address = row->address,
			                    .cfa_offset = rule.cfa_offset,
			                    .kind = XP_ROW_DERIVED,
			                    .cfa_reg = rule.cfa_reg,
			                    .saves = rule.bp_at ? BIT(1) : 0,
			                    .saved_at = { rule.return_at, rule.bp_at } };
		row->is_quick = xp_cfi_row_may_be_quick(row);
	}
}

const struct xp_cfi_row *xp_cfi_row(struct xp_cfi *cfi, uint64_t address, bool is_caller)
{
	struct xp_cfi_row *row = row_for(cfi, address);

	if (row->address == address && row->kind != XP_ROW_EMPTY)
		return row;
	if (cfi->bits < MAX_ROW_BITS && ++cfi->misses * ROWS_PER_MISS > 1U << cfi->bits) {
		grow_cache(cfi);
		row = row_for(cfi, address);
	}
	xp_cfi_tables_row(cfi->tables, address, row);
	if (cfi->source.arch->derive_frame &&
	    (row->kind == XP_ROW_MISSING || row->kind == XP_ROW_COMPLEX))
		derive_row(&cfi->source, is_caller, row);
	if (row->kind == XP_ROW_MISSING && cfi->source.derive)
		cfi->source.derive(cfi->source.sections.context, is_caller, row);
	return row;
}

static __attribute__((noinline)) bool step_slowly(struct xp_cfi *cfi, uint64_t address,
                                                  struct xp_cfi_cursor *cursor)
{
	// A caller's address is its IP less one. A binary is loaded at an even distance.
	const struct xp_cfi_row *row =
		xp_cfi_row(cfi, address, (cursor->regs[XENPROF_REG_IP] - address) % 2);

	if (row->kind == XP_ROW_DERIVED)
		return step_by_pointers(row, cfi->code_mask, cursor);
	if (row->kind == XP_ROW_SIMPLE)
		return step_simple(row, cfi->code_mask, cursor);
	if (row->kind == XP_ROW_SIGNAL)
		return step_signal(cfi->source.arch, cursor);
	if (row->kind == XP_ROW_COMPLEX) {
		XP_AUTO_FREE Dwarf_Frame *rules = xp_cfi_tables_find(cfi->tables, address);

		return step_complex(cfi, rules, cursor);
	}
	return fail(cursor, row->kind == XP_ROW_OUTERMOST ? XENPROF_END_COMPLETE
	                                                  : XENPROF_END_NO_UNWIND_DATA);
}

bool xp_cfi_step(struct xp_cfi *cfi, uint64_t address, struct xp_cfi_cursor *cursor)
{
	struct xp_cfi_row *row = row_for(cfi, address);

	if (row->address == address && row->kind == XP_ROW_SIMPLE)
		return step_simple(row, cfi->code_mask, cursor);
	return step_slowly(cfi, address, cursor);
}

/** Make the caller at @ip the walk's current frame, unless the walk is to end before it. */
static bool list_caller(struct xp_cfi_walk *walk, uint64_t ip)
{
	if (ip < walk->start || ip >= walk->end || walk->count == walk->capacity)
		return false;
	walk->address = walk->callers[walk->count++] = ip - walk->bias;
	return true;
}

/**
 * Follow cached rows that need only the stack and frame pointers, at a third of step_simple()'s
 * cost. Returns true if the walk has ended, and false at a frame that needs xp_cfi_step().
 */
static __attribute__((noinline)) bool walk_quickly(const struct xp_cfi *cfi,
                                                   struct xp_cfi_cursor *cursor,
                                                   struct xp_cfi_walk *restrict walk)
{
	if ((cursor->known & POINTERS_MASK) != POINTERS_MASK ||
	    cursor->stack_size < sizeof(uint64_t))
		return false;
	// The stack pointer and the CFA point into the copy here, and addresses are as linked.
	const uint64_t first = (uintptr_t)cursor->stack, end = first + cursor->stack_size;
	const uint64_t base = cursor->stack_address - first, to_linked = -walk->bias - 1;
	const uint64_t code = walk->start - walk->bias, code_size = walk->end - walk->start;
	uint64_t sp = cursor->regs[XENPROF_REG_SP] - base, bp = cursor->regs[XENPROF_REG_BP];
	uint64_t address = walk->address, *next = walk->callers + walk->count;
	const uint64_t *const full = walk->callers + walk->capacity;
	const struct xp_cfi cache = *cfi;
	bool has_ended = false;

	if (sp < first || sp > end)
		return false;
	for (;; *next++ = address) {
		const struct xp_cfi_row *row = row_for(&cache, address);

		if (row->address != address || !row->is_quick)
			break;
		const uint64_t cfa =
			(row->cfa_reg == XENPROF_REG_SP ? sp : bp - base) + row->cfa_offset;
		const uint64_t slot = cfa + row->saved_at[0];

		if (cfa > end || (int64_t)slot < (int64_t)sp)
			break;
		if (row->saved_at[1]) {
			if (cfa + row->saved_at[1] < first)
				break;
			memcpy(&bp, (const void *)(cfa + row->saved_at[1]), sizeof(bp));
		}
		memcpy(&address, (const void *)slot, sizeof(address));
		address = (address & cache.code_mask) + to_linked;
		sp = cfa;
		if (address - code >= code_size || next == full) {
			has_ended = true;
			break;
		}
	}
	walk->count = next - walk->callers;
	walk->address = has_ended ? walk->address : address;
	if (base + sp != cursor->regs[XENPROF_REG_SP]) {
		cursor->regs[XENPROF_REG_IP] = address - to_linked;
		cursor->regs[XENPROF_REG_SP] = base + sp;
		cursor->regs[XENPROF_REG_BP] = bp;
		cursor->known = POINTERS_MASK;
		cursor->interrupted = false;
	}
	return has_ended;
}

bool xp_cfi_walk(struct xp_cfi *cfi, struct xp_cfi_cursor *cursor, struct xp_cfi_walk *walk)
{
	do {
		if (walk->may_drop_registers && walk_quickly(cfi, cursor, walk))
			break;
		if (!xp_cfi_step(cfi, walk->address, cursor))
			return false;
	} while (list_caller(walk, xp_cfi_code_address(cursor)));
	return true;
}

bool xp_cfi_step_frame_pointer(const struct xp_arch *arch, struct xp_cfi_cursor *cursor)
{
	static const struct xp_cfi_row row = { .cfa_reg = XENPROF_REG_BP,
		                               .cfa_offset = 16,
		                               .saves = BIT(1),
		                               .saved_at = { -8, -16 } };

	if (!step_by_pointers(&row, arch->code_address_mask(), cursor))
		return false;
	if (arch->has_link_register)
		cursor->known &= ~BIT(XENPROF_REG_SP); // see find_cfa_by_record()
	return true;
}
