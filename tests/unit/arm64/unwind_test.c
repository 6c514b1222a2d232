// SPDX-License-Identifier: GPL-3.0-or-later
// Arm64's stacks, at each instruction of random programs that are assembled, and run by a model.
#include <stdio.h>
#include <string.h>

#include "lib/arch/arm64.h"
#include "lib/arch/perf_regs.h"
#include "lib/unwind/cfi.h"
#include "tests/unit/support/images.h"

#define TEXT 0x400000
#define STACK_TOP 0xffffe0000000
#define SIGNATURE 0x002b000000000000
#define DEPTH 12
#define PROGRAMS 24

enum {
	X9 = 9,
	X29 = 29,
	X30,
	SP,
	PC,
	NR_REGS
};

/** What the model does for an instruction, in this order. */
struct step {
	int before;        // is added to SP
	int at;            // from SP, of x29 and then x30, or of x30 alone
	int stores, loads; // how many of those
	int after;         // is added to SP
	int to, from, add; // unless @to is 0, a sum
	bool signs, calls, returns;
};

struct program {
	FILE *source;
	bool has_cfi;
	size_t count;
	struct step steps[DEPTH * 16];
	uint64_t starts[DEPTH];
};

struct machine {
	uint64_t regs[NR_REGS];
	uint64_t returns[DEPTH];
	size_t depth;
	uint8_t stack[DEPTH * 48 << 10];
};

static struct machine machine;

static XP_PRINTF(3) void emit(struct program *program, struct step step, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vfprintf(program->source, format, arguments);
	va_end(arguments);
	fputc('\n', program->source);
	program->steps[program->count++] = step;
}

#define DOES(...) program, ((struct step){ __VA_ARGS__ })
#define CFI(...) (program->has_cfi ? fprintf(program->source, __VA_ARGS__) : 0)

/** As GCC makes them. With @grows it has an alloca(). */
static void emit_record_at_bottom(struct program *program, int size, bool grows, size_t callee)
{
	emit(DOES(.before = -size, .stores = 2), "stp x29, x30, [sp, #-%d]!", size);
	CFI(".cfi_def_cfa_offset %1$d; .cfi_offset 29, -%1$d; .cfi_offset 30, 8 - %1$d\n", size);
	emit(DOES(.to = X29, .from = SP), "mov x29, sp");
	if (grows) {
		CFI(".cfi_def_cfa_register 29\n");
		emit(DOES(.to = X9, .add = 96), "mov x9, #96");
		emit(DOES(.before = -96), "sub sp, sp, x9");
	}
	emit(DOES(.calls = true), "bl f%zu", callee);
	if (grows)
		emit(DOES(.to = SP, .from = X29), "mov sp, x29");
	emit(DOES(.loads = 2, .after = size), "ldp x29, x30, [sp], #%d", size);
	CFI(".cfi_restore 29; .cfi_restore 30; .cfi_def_cfa 31, 0\n");
}

/** As Clang makes them, and GCC for a large frame, with the record @at an offset. */
static void emit_record_within(struct program *program, int size, int at, size_t callee)
{
	emit(DOES(.before = -size), "sub sp, sp, #%d", size);
	CFI(".cfi_def_cfa_offset %d\n", size);
	emit(DOES(.at = at, .stores = 2), "stp x29, x30, [sp, #%d]", at);
	CFI(".cfi_offset 29, %1$d; .cfi_offset 30, 8 + %1$d\n", at - size);
	emit(DOES(.to = X29, .from = SP, .add = at), "add x29, sp, #%d", at);
	emit(DOES(.calls = true), "bl f%zu", callee);
	emit(DOES(.at = at, .loads = 2), "ldp x29, x30, [sp, #%d]", at);
	CFI(".cfi_restore 29; .cfi_restore 30\n");
	emit(DOES(.before = size), "add sp, sp, #%d", size);
	CFI(".cfi_def_cfa_offset 0\n");
}

static void emit_no_record(struct program *program, int size, size_t callee)
{
	emit(DOES(.before = -size, .stores = 1), "str x30, [sp, #-%d]!", size);
	CFI(".cfi_def_cfa_offset %1$d; .cfi_offset 30, -%1$d\n", size);
	emit(DOES(.calls = true), "bl f%zu", callee);
	emit(DOES(.loads = 1, .after = size), "ldr x30, [sp], #%d", size);
	CFI(".cfi_restore 30; .cfi_def_cfa_offset 0\n");
}

static void emit_leaf(struct program *program, int size)
{
	emit(DOES(.before = -size), "sub sp, sp, #%d", size);
	CFI(".cfi_def_cfa_offset %d\n", size);
	if (program->has_cfi) {
		emit(DOES(.to = X9, .from = X30), "mov x9, x30");
		CFI(".cfi_register 30, 9\n");
		emit(DOES(.to = X30, .add = 1), "mov x30, #1");
		emit(DOES(.to = X30, .from = X9), "mov x30, x9");
		CFI(".cfi_restore 30\n");
	}
	emit(DOES(.before = size), "add sp, sp, #%d", size);
	CFI(".cfi_def_cfa_offset 0\n");
}

static void emit_function(struct program *program, size_t number)
{
	const int size = 16 * (1 + (int)(random() % 14)), shape = (int)(random() % 5);
	const bool is_signed = random() % 2;

	// A rule that is derived has no room for the largest frame.
	program->has_cfi = shape == 4 || random() % 3;
	program->starts[number] = TEXT + 4 * program->count;
	fprintf(program->source, "f%zu:\n", number);
	CFI(".cfi_startproc\n");
	if (is_signed) {
		emit(DOES(.signs = true), "hint #25"); // paciasp
		CFI(".cfi_negate_ra_state\n");
	}
	if (number == DEPTH - 1)
		emit_leaf(program, size);
	else if (shape < 2)
		emit_record_at_bottom(program, size, shape, number + 1);
	else if (shape == 2)
		emit_no_record(program, size, number + 1);
	else
		emit_record_within(program, shape == 3 ? size : 40960, size - 16, number + 1);
	if (is_signed) {
		emit(DOES(.signs = true), "hint #29"); // autiasp
		CFI(".cfi_negate_ra_state\n");
	}
	emit(DOES(.returns = true), "ret");
	CFI(".cfi_endproc\n");
}

static struct xp_image *assemble(FILE *source)
{
	struct xp_image *image;

	fclose(source);
	xp_test_shell("aarch64-linux-gnu-as code.s -o code.o && "
	              "aarch64-linux-gnu-ld --eh-frame-hdr -e %#x -Ttext=%#x code.o -o code",
	              TEXT, TEXT);
	xp_test_succeeds(xp_image_open("code", &image));
	return image;
}

static struct xp_image *make_program(struct program *program)
{
	*program = (struct program){ .source = fopen("code.s", "w"), .has_cfi = true };
	CFI(".cfi_startproc; .cfi_undefined 30\n");
	emit(DOES(.calls = true), "bl f1");
	emit(DOES(0), "nop");
	CFI(".cfi_endproc\n");
	for (size_t number = 1; number < DEPTH; number++)
		emit_function(program, number);
	return assemble(program->source);
}

static uint8_t *stack_at(uint64_t address)
{
	return machine.stack + sizeof(machine.stack) - (STACK_TOP - address);
}

static void run_step(const struct program *program)
{
	uint64_t *regs = machine.regs;
	const struct step *step = &program->steps[(regs[PC] - TEXT) / 4];

	regs[PC] += 4;
	regs[SP] += step->before;
	memcpy(stack_at(regs[SP] + step->at), &regs[SP - step->stores], 8UL * step->stores);
	memcpy(&regs[SP - step->loads], stack_at(regs[SP] + step->at), 8UL * step->loads);
	regs[SP] += step->after;
	if (step->to)
		regs[step->to] = (step->from ? regs[step->from] : 0) + step->add;
	regs[X30] ^= step->signs ? SIGNATURE : 0;
	if (step->calls) {
		machine.returns[machine.depth++] = regs[X30] = regs[PC];
		regs[PC] = program->starts[machine.depth];
	} else if (step->returns) {
		regs[PC] = machine.returns[--machine.depth];
	}
}

/** By way of what perf would copy. */
static struct xp_cfi_cursor sample(void)
{
	struct xp_cfi_cursor cursor = { .known = (1U << XENPROF_NR_REGS) - 1,
		                        .stack_address = machine.regs[SP],
		                        .stack_size = STACK_TOP - machine.regs[SP],
		                        .stack = stack_at(machine.regs[SP]) };
	uint64_t values[NR_REGS];
	size_t count = 0;

	for (size_t reg = 0; reg < NR_REGS; reg++)
		if (xp_arch_arm64.perf_regs_mask >> reg & 1)
			values[count++] = machine.regs[reg];
	assert_int_equal(count, XENPROF_NR_REGS);
	xp_regs_from_perf(&xp_arch_arm64, values, cursor.regs);
	return cursor;
}

/** From @cursor, which is at the code at @address, the callers must be the first @depth. */
static void expect_callers(struct xp_cfi *cfi, struct xp_cfi_cursor cursor, uint64_t address,
                           size_t depth, bool is_quick)
{
	uint64_t callers[DEPTH + 1];
	struct xp_cfi_walk walk = { .start = TEXT,
		                    .end = 2ULL * TEXT,
		                    .address = address,
		                    .callers = callers,
		                    .capacity = XP_COUNT(callers),
		                    .may_drop_registers = is_quick };

	assert_false(xp_cfi_walk(cfi, &cursor, &walk));
	assert_int_equal(cursor.end, XENPROF_END_COMPLETE);
	assert_int_equal(walk.count, depth);
	for (size_t i = 0; i < depth; i++)
		assert_int_equal(callers[i] + 1, machine.returns[depth - 1 - i]);
}

static void start_machine(void)
{
	// What is left on a stack looks like return addresses.
	for (size_t i = 0; i < sizeof(machine.stack); i += 8)
		memcpy(machine.stack + i, &(uint64_t){ TEXT + i % 512 }, 8);
	memset(machine.regs, 0, sizeof(machine.regs));
	machine.regs[SP] = STACK_TOP;
	machine.regs[PC] = TEXT;
	machine.depth = 0;
}

static void each_instruction_has_the_exact_stack(void **state)
{
	struct program program;

	(void)state;
	for (unsigned int seed = 1; seed <= PROGRAMS; seed++) {
		srandom(seed);
		XP_AUTO(xp_image) image = make_program(&program);
		XP_AUTO(xp_cfi) cfi = xp_cfi_new(image);
		size_t nr_steps = 0;

		for (start_machine(); machine.regs[PC] != TEXT + 4; nr_steps++) {
			run_step(&program);
			expect_callers(cfi, sample(), machine.regs[PC], machine.depth, false);
			expect_callers(cfi, sample(), machine.regs[PC], machine.depth, true);
		}
		assert_int_equal(nr_steps, program.count - 1);
	}
}

/** Generated code has no tables, and its caller's stack pointer is anywhere above its record. */
static void cfi_goes_on_after_a_frame_pointer(void **state)
{
	struct program program;
	size_t nr_tried = 0;

	(void)state;
	srandom(PROGRAMS + 1);
	XP_AUTO(xp_image) image = make_program(&program);
	XP_AUTO(xp_cfi) cfi = xp_cfi_new(image);

	for (start_machine(); machine.depth < DEPTH - 1;) {
		const size_t depth = machine.depth;

		run_step(&program);
		const struct xp_cfi_row *row = xp_cfi_row(cfi, machine.regs[X30] - 1, true);

		if (machine.depth == depth || !row->saved_at[1] || row->kind == XP_ROW_COMPLEX)
			continue;
		const uint64_t sp = machine.regs[SP], bp = machine.regs[X29];

		machine.regs[X29] = machine.regs[SP] -= 64;
		memcpy(stack_at(machine.regs[SP]),
		       (uint64_t[]){ bp, machine.regs[X30] | SIGNATURE }, 16);
		struct xp_cfi_cursor cursor = sample();

		assert_true(xp_cfi_step_frame_pointer(&xp_arch_arm64, &cursor));
		assert_int_equal(cursor.regs[XENPROF_REG_IP], machine.regs[X30]);
		expect_callers(cfi, cursor, xp_cfi_code_address(&cursor), depth, true);
		machine.regs[SP] = sp;
		machine.regs[X29] = bp;
		nr_tried++;
	}
	assert_true(nr_tried >= 3);
}

/** The kernel's frame, as its asm/sigcontext.h and asm/ucontext.h lay it out. */
struct signal_frame {
	uint8_t siginfo[128];
	uint64_t flags, link, stack[3], mask[16];
	_Alignas(16) uint64_t fault_address;
	uint64_t regs[NR_REGS];
};

/** A handler that has interrupted a leaf, whose caller is then only in the saved link register. */
static void unwind_signal(const char *directives)
{
	FILE *source = fopen("code.s", "w");
	const uint64_t leaf = TEXT + 4, handler = TEXT + 8, trampoline = TEXT + 16;
	struct signal_frame frame = { .regs = { [X30] = leaf, [SP] = STACK_TOP, [PC] = leaf } };

	fprintf(source,
	        ".cfi_startproc; .cfi_undefined 30; bl .+4; .cfi_endproc\n"
	        ".cfi_startproc; ret; ret; .cfi_endproc\n"
	        "%s; nop; mov x8, #139; svc #0; nop; %s\n",
	        directives, *directives ? ".cfi_endproc" : "");
	XP_AUTO(xp_image) image = assemble(source);
	XP_AUTO(xp_cfi) cfi = xp_cfi_new(image);

	start_machine();
	machine.regs[SP] -= 5008;
	machine.regs[X30] = trampoline;
	memcpy(stack_at(machine.regs[SP]), &frame, sizeof(frame));
	memcpy(machine.returns, (uint64_t[]){ leaf, leaf + 1, trampoline }, 3 * sizeof(uint64_t));
	machine.regs[PC] = handler;
	expect_callers(cfi, sample(), handler, 3, true);
	for (machine.regs[PC] = trampoline; machine.regs[PC] <= trampoline + 8;
	     machine.regs[PC] += 4)
		expect_callers(cfi, sample(), machine.regs[PC], 2, true);
	struct xp_cfi_cursor cut = sample();

	cut.stack_size = sizeof(frame) - 16;
	assert_false(xp_cfi_step(cfi, trampoline, &cut));
	assert_int_equal(cut.end, XENPROF_END_SIZE_LIMIT);
}

static void a_signal_frame_gives_back_the_link_register(void **state)
{
	(void)state;
	unwind_signal("");
	// As in the vDSO before Linux 5.8.
	unwind_signal(".cfi_startproc; .cfi_signal_frame; .cfi_def_cfa 29, 0; .cfi_offset 29, 0; "
	              ".cfi_offset 30, 8");
}

static void a_stale_link_register_is_not_followed(void **state)
{
	FILE *source = fopen("code.s", "w");

	(void)state;
	fputs(".cfi_startproc; nop; nop; ret; .cfi_endproc\n", source);
	XP_AUTO(xp_image) image = assemble(source);
	XP_AUTO(xp_cfi) cfi = xp_cfi_new(image);

	start_machine();
	machine.regs[X30] = TEXT + 4;
	struct xp_cfi_cursor cursor = sample();

	assert_true(xp_cfi_step(cfi, TEXT, &cursor));
	assert_false(xp_cfi_step(cfi, xp_cfi_code_address(&cursor), &cursor));
	assert_int_equal(cursor.end, XENPROF_END_UNREADABLE);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_instruction_has_the_exact_stack),
		cmocka_unit_test(cfi_goes_on_after_a_frame_pointer),
		cmocka_unit_test(a_signal_frame_gives_back_the_link_register),
		cmocka_unit_test(a_stale_link_register_is_not_followed),
	};

	return cmocka_run_group_tests(tests, xp_test_enter_scratch, xp_test_leave_scratch);
}
