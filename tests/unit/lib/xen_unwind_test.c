// SPDX-License-Identifier: GPL-3.0-or-later
// Unwinding made-up Xen stacks by made-up code. The lab checks real ones.
#include <string.h>

#include "lib/image/image.h"
#include "lib/unwind/xen.h"
#include "tests/unit/support/images.h"

#define STACK 0xffff830000007d00
#define TEXT 0xffff82d040200000

// The labels at_* and after_* are taken out of the table that the unwinder sees.
static const char source[] = "entry: call handler\n"
			     "after_entry: jmp entry\n"
			     "handler: push %rbx\n"
			     "	call leaf\n"
			     "after_handler: test %eax, %eax\n"
			     "	jne handler.cold\n"
			     "at_handler: pop %rbx\n"
			     "	ret\n"
			     "handler.cold: push %rax\n"
			     "at_cold: pop %rax\n"
			     "	jmp at_handler\n"
			     "leaf: sub $8, %rsp\n"
			     "at_leaf: add $8, %rsp\n"
			     "	ret\n"
			     "shrink_wrapped: test %eax, %eax\n"
			     "	je at_early\n"
			     "	push %rax\n"
			     "	call panic\n"
			     "	nop\n"
			     "at_early: ret\n"
			     "variable: push %rbp\n"
			     "	mov %rsp, %rbp\n"
			     "	sub %rax, %rsp\n"
			     "	call saver\n"
			     "after_variable: leave\n"
			     "	ret\n"
			     "saver: add $-16, %rsp\n"
			     "	mov %rbp, 8(%rsp)\n"
			     "	xor %ebp, %ebp\n"
			     "at_saver: mov 8(%rsp), %rbp\n"
			     "	sub $-16, %rsp\n"
			     "	ret\n"
			     "realigned: lea 8(%rsp), %r10\n"
			     "	and $-64, %rsp\n"
			     "	push -8(%r10)\n"
			     "	push %rbp\n"
			     "	mov %rsp, %rbp\n"
			     "	push %r10\n"
			     "	call leaf\n"
			     "after_realigned: pop %r10\n"
			     "	pop %rbp\n"
			     "	lea -8(%r10), %rsp\n"
			     "at_realigned_end: ret\n"
			     "fill_predictor: mov %rsp, %rax\n"
			     "1:	call 2f\n"
			     "	int3\n"
			     "2:	dec %ecx\n"
			     "at_filling: jnz 1b\n"
			     "	mov %rax, %rsp\n"
			     "at_filled: ret\n"
			     "switcher: push %rbx\n"
			     "	je 1f\n"
			     "	mov %rdi, %rsp\n"
			     "	call *%rbx\n"
			     "	lfence\n"
			     "1:	nop\n"
			     "at_switcher: pop %rbx\n"
			     "	ret\n"
			     "panic: jmp panic\n"
			     "end: .skip 16\n";

static struct xp_trace trace;
static struct xp_image *labelled, *image;
static struct xp_code_rules *rules;

static bool read_code(const void *context, uint64_t address, void *bytes, size_t size)
{
	return xp_image_read((void *)context, address, bytes, size);
}

static int link_xen(void **state)
{
	if (xp_test_enter_scratch(state))
		return -1;
	xp_test_write("xen.s", source, strlen(source));
	xp_test_shell("as xen.s -o xen.o && ld xen.o -e 0 -Ttext=%#lx -o labelled && "
	              "strip -w -N 'at_*' -N 'after_*' labelled -o xen-syms",
	              TEXT);
	xp_test_succeeds(xp_image_open("labelled", &labelled));
	xp_test_succeeds(xp_image_open("xen-syms", &image));
	rules = xp_code_rules_new(xp_image_symbols(image), read_code, image);
	return 0;
}

static uint64_t label(const char *name)
{
	const uint64_t address = xp_symtab_find(xp_image_symbols(labelled), name);

	assert_true(address);
	return address;
}

static void unwind_words(uint64_t ip, uint64_t bp, const uint64_t *words, size_t size)
{
	XP_AUTO_FREE struct xenprof_xen_stack *stack = xp_alloc(1, sizeof(*stack) + size);

	*stack = (struct xenprof_xen_stack){ STACK, bp };
	memcpy(stack->words, words, size);
	xp_unwind_xen(rules, ip, stack, sizeof(*stack) + size, &trace);
}

#define UNWIND(at, bp, ...)                                                                        \
	unwind_words(label(at), bp, (uint64_t[]){ __VA_ARGS__ },                                   \
	             sizeof((uint64_t[]){ __VA_ARGS__ }))

static void assert_whole(uint32_t depth)
{
	assert_int_equal(trace.end, XENPROF_END_COMPLETE);
	assert_int_equal(trace.depth, depth);
	assert_int_equal(trace.addresses[depth - 1], label("after_entry") - 1);
}

static void assert_cut(void)
{
	assert_int_equal(trace.end, XENPROF_END_NO_UNWIND_DATA);
	assert_int_equal(trace.depth, 1);
}

static void stale_return_addresses_are_passed_over(void **state)
{
	(void)state;
	UNWIND("at_leaf", 0, label("after_variable"), label("after_handler"),
	       label("after_realigned"), label("after_entry"));
	assert_whole(3);
	assert_int_equal(trace.addresses[1], label("after_handler") - 1);
}

static void a_trace_crosses_an_interrupt(void **state)
{
	(void)state;
	// Word 4 starts the registers that entry code saved.
	UNWIND("at_leaf", 0, 0, label("after_handler"), 0,
	       label("after_entry"), [20] = label("at_handler"), 0xe008, 0x202, STACK + 8 * 25, 0,
	       0, label("after_entry"));
	assert_whole(5);
	assert_int_equal(trace.addresses[3], label("at_handler"));
}

static void the_idle_loop_has_no_caller(void **state)
{
	(void)state;
	UNWIND("at_leaf", 0, 0, label("after_handler"), 0);
	assert_int_equal(trace.end, XENPROF_END_COMPLETE);
	assert_int_equal(trace.depth, 2);
}

static void a_cold_part_has_the_frame_of_its_function(void **state)
{
	(void)state;
	xp_code_rules_drop(&rules);
	rules = xp_code_rules_new(xp_image_symbols(image), read_code, image);
	UNWIND("at_cold", 0, 0, 0, label("after_entry"));
	assert_whole(2);
}

static void calls_that_never_return_spoil_nothing(void **state)
{
	(void)state;
	UNWIND("at_early", 0, label("after_entry"));
	assert_whole(2);
	UNWIND("at_switcher", 0, 0, label("after_entry"));
	assert_whole(2);
}

static void frames_of_varying_size_are_crossed(void **state)
{
	(void)state;
	UNWIND("at_saver", 0, 0, STACK + 8 * 6,
	       label("after_variable"), [7] = label("after_entry"));
	assert_whole(3);
	UNWIND("at_leaf", STACK + 8 * 3, 0, label("after_realigned"), STACK + 8 * 9, 0,
	       label("after_entry"), [8] = label("after_entry"));
	assert_whole(3);
	UNWIND("at_realigned_end", 0, label("after_entry"));
	assert_whole(2);
}

static void what_cannot_be_known_is_cut(void **state)
{
	(void)state;
	UNWIND("at_filling", 0, 0, label("after_entry"));
	assert_cut();
	UNWIND("at_filled", 0, label("after_entry"));
	assert_whole(2);
	// No call ends here.
	UNWIND("at_leaf", 0, 0, label("at_handler"), 0, label("after_entry"));
	assert_cut();
}

static bool read_noise(const void *context, uint64_t address, void *bytes, size_t size)
{
	(void)context, (void)address;
	for (size_t i = 0; i < size; i++)
		((uint8_t *)bytes)[i] = random();
	return true;
}

static void any_code_and_any_stack_come_to_an_end(void **state)
{
	XP_AUTO(xp_symtab) symbols = xp_symtab_new();
	uint64_t words[64];
	size_t nr_rules = 0;

	(void)state;
	srandom(1);
	for (uint64_t i = 0; i < 500; i++)
		xp_symtab_add(symbols, TEXT + 256 * i, 256, 't', i % 4 ? "f" : "f.cold", NULL);
	xp_symtab_finish(symbols);
	xp_code_rules_drop(&rules);
	rules = xp_code_rules_new(symbols, read_noise, NULL);
	for (uint64_t ip = TEXT; ip < TEXT + 500 * 256ULL; ip += 3) {
		for (size_t i = 0; i < XP_COUNT(words); i++)
			words[i] = random() % 2 ? ip - random() % 512 : STACK + random() % 512;
		unwind_words(ip, words[0], words, sizeof(words));
		assert_true(trace.end && trace.addresses[0] == ip);
		nr_rules += !!xp_code_rules_find(rules, ip);
	}
	assert_true(nr_rules > 500);
	xp_code_rules_drop(&rules);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(stale_return_addresses_are_passed_over),
		cmocka_unit_test(a_trace_crosses_an_interrupt),
		cmocka_unit_test(the_idle_loop_has_no_caller),
		cmocka_unit_test(a_cold_part_has_the_frame_of_its_function),
		cmocka_unit_test(calls_that_never_return_spoil_nothing),
		cmocka_unit_test(frames_of_varying_size_are_crossed),
		cmocka_unit_test(what_cannot_be_known_is_cut),
		cmocka_unit_test(any_code_and_any_stack_come_to_an_end),
	};

	return cmocka_run_group_tests(tests, link_xen, xp_test_leave_scratch);
}
