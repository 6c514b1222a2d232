// SPDX-License-Identifier: GPL-3.0-or-later
// Unwinding made-up Linux stacks. The lab checks real ones.
#include <string.h>

#include "lib/unwind/kernel.h"
#include "tests/unit/support/images.h"

#define STACK 0xffffc90000004000
#define TASK_STACK 0xffffc90000100000
#define STACK_WORDS 64
#define USER_IP 0x401000
#define USER_SP 0x7ffc0000
#define IRET_TO_USER USER_IP, 0xe033, 0x246, USER_SP, 0xe02b
#define SAVED_REGS(bp) 15, 14, 13, 12, bp, 3, 11, 10, 9, 8, 0, 2, 1, 4, 5, -1

enum function {
	LEAF,
	CALLER,
	SWITCH,
	STUB,
	HANDLER,
	THUNK,
	FORK,
	PAGE,
	NR_FUNCTIONS
};
#define AT(function, offset) (XP_TEST_TEXT + 4096ULL * (function) + (offset))

static const struct {
	const char *name;
	struct xp_orc_entry orc;
} functions[] = {
	[LEAF] = { "leaf", { 16, -16, XP_ORC_SP, XP_ORC_PREVIOUS_SP, XP_ORC_CALL } },
	[CALLER] = { "caller", { 16, 0, XP_ORC_BP, 0, XP_ORC_CALL } },
	[SWITCH] = { "common_interrupt", { 8, 0, XP_ORC_SP_INDIRECT, 0, XP_ORC_CALL } },
	[STUB] = { "xen_asm_exc_page_fault", { .type = XP_ORC_END } },
	[HANDLER] = { "asm_exc_page_fault", { 0, 0, XP_ORC_SP, 0, XP_ORC_REGS } },
	[THUNK] = { "srso_safe_ret", { 0 } },
	[FORK] = { "ret_from_fork", { .type = XP_ORC_END } },
	[PAGE] = { "hypercall_page", { 0 } },
};

static struct {
	struct xenprof_capture capture;
	uint64_t words[2][STACK_WORDS];
} copy;
static struct xp_trace trace;
static struct xp_user_regs user;

static bool find_orc(void *context, uint64_t address, struct xp_orc_entry *out)
{
	(void)context;
	if (address - XP_TEST_TEXT >= 4096 * NR_FUNCTIONS)
		return false;
	*out = functions[(address - XP_TEST_TEXT) / 4096].orc;
	return true;
}

// All that is known is a call to leaf, which returns to caller+0x50, and the start of leaf.
static bool read_code(void *context, uint64_t address, void *bytes, size_t size)
{
	const int32_t distance = (int32_t)(AT(LEAF, 0) - AT(CALLER, 0x50));

	(void)context;
	if (address >= AT(LEAF, 0) && address + size <= AT(LEAF, 4))
		return memset(bytes, 0x51, size); // push %rcx
	if (address != AT(CALLER, 0x4b) || size != 5)
		return false;
	memcpy(mempcpy(bytes, "\xe8", 1), &distance, 4);
	return true;
}

static void unwind(bool has_orc, uint64_t ip, uint64_t bp, const uint64_t words[STACK_WORDS])
{
	XP_AUTO(xp_symtab) symbols = xp_symtab_new();

	for (int i = 0; i < NR_FUNCTIONS; i++)
		xp_symtab_add(symbols, AT(i, 0), 4096, 'T', functions[i].name, NULL);
	xp_symtab_finish(symbols);
	XP_AUTO(xp_kernel_unwinder)
	unwinder = xp_kernel_unwinder_new(
		&(struct xp_kernel_source){ .symbols = symbols,
	                                    .find_orc = has_orc ? find_orc : NULL,
	                                    .read_code = read_code });

	copy.capture = (struct xenprof_capture){
		.regs = { [XENPROF_REG_IP] = ip, [XENPROF_REG_SP] = STACK, [XENPROF_REG_BP] = bp },
		.segments = { { STACK, 8 * STACK_WORDS, XENPROF_SEGMENT_LIMITED },
		              { TASK_STACK, 8 * STACK_WORDS, 0 } },
	};
	memcpy(copy.words[0], words, sizeof(copy.words[0]));
	xp_unwind_kernel(unwinder, &copy.capture, &trace, &user);
}

#define WORDS(...) ((const uint64_t[STACK_WORDS]){ __VA_ARGS__ })
#define EXPECT(reason, ...)                                                                        \
	do {                                                                                       \
		const uint64_t expected[] = { __VA_ARGS__ };                                       \
		assert_int_equal(trace.end, XENPROF_END_##reason);                                 \
		assert_int_equal(trace.depth, XP_COUNT(expected));                                 \
		assert_memory_equal(trace.addresses, expected, sizeof(expected));                  \
	} while (0)

static void calls_lead_to_the_users_registers(void **state)
{
	(void)state;
	unwind(true, AT(LEAF, 9), 0,
	       WORDS(STACK + 24, AT(CALLER, 5), 0, 0, AT(HANDLER, 5), SAVED_REGS(66),
	             IRET_TO_USER));
	EXPECT(NO_USER, AT(LEAF, 9), AT(CALLER, 4), AT(HANDLER, 4));
	assert_int_equal(user.known, (1 << XENPROF_NR_REGS) - 1);
	assert_int_equal(user.regs[XENPROF_REG_IP], USER_IP);
	assert_int_equal(user.regs[XENPROF_REG_SP], USER_SP);
	assert_int_equal(user.regs[XENPROF_REG_BP], 66);
	assert_int_equal(user.regs[12], 12);
}

static void an_interrupt_stack_leads_back_to_the_task(void **state)
{
	(void)state;
	memcpy(copy.words[1],
	       WORDS(AT(HANDLER, 5), SAVED_REGS(0), AT(LEAF, 0), 0x10, 0x202, TASK_STACK + 8 * 30,
	             0x18, [31] = AT(FORK, 0)),
	       sizeof(copy.words[1]));
	unwind(true, AT(SWITCH, 1), 0, WORDS(TASK_STACK));
	EXPECT(COMPLETE, AT(SWITCH, 1), AT(HANDLER, 4), AT(LEAF, 0), AT(FORK, 0));
}

static void an_entry_stub_is_left_by_xens_frame(void **state)
{
	(void)state;
	unwind(true, AT(STUB, 0), 77, WORDS(1, 2, 6, IRET_TO_USER));
	EXPECT(NO_USER, AT(STUB, 0));
	assert_int_equal(user.regs[XENPROF_REG_BP], 77);
	unwind(true, AT(PAGE, 23 * 32 + 9), 77, WORDS(0, 1, 2, 0, IRET_TO_USER));
	EXPECT(NO_USER, AT(PAGE, 23 * 32 + 9));
	unwind(true, AT(STUB, 0), 0, WORDS(1, 2, AT(CALLER, 5)));
	EXPECT(NO_UNWIND_DATA, AT(STUB, 0));
}

static void a_return_thunk_goes_to_the_returning_function(void **state)
{
	(void)state;
	unwind(true, AT(THUNK, 0), STACK + 16,
	       WORDS(AT(THUNK, 7), AT(CALLER, 0x50), 0, AT(FORK, 9)));
	EXPECT(COMPLETE, AT(LEAF, 0), AT(CALLER, 0x4f), AT(FORK, 8));
	unwind(true, AT(THUNK, 0), 0, WORDS(AT(FORK, 9)));
	EXPECT(COMPLETE, AT(THUNK, 0), AT(FORK, 8));
}

static void hypercall_stubs_are_left_from_each_instruction(void **state)
{
	static const int pushed[][2] = { { 0, 0 }, { 1, 1 },  { 3, 2 },  { 5, 0 },
		                         { 8, 2 }, { 10, 2 }, { 12, 1 }, { 13, 0 } };

	(void)state;
	for (size_t i = 0; i < XP_COUNT(pushed); i++) {
		uint64_t words[STACK_WORDS] = { 0 };

		words[pushed[i][1]] = AT(FORK, 9);
		unwind(true, AT(PAGE, 64 + pushed[i][0]), 0, words);
		EXPECT(COMPLETE, AT(PAGE, 64 + pushed[i][0]), AT(FORK, 8));
	}
}

static void frame_pointers_serve_without_orc(void **state)
{
	(void)state;
	unwind(false, AT(LEAF, 40), STACK + 8,
	       WORDS(AT(SWITCH, 9), STACK + 24, AT(CALLER, 5), 0, AT(HANDLER, 5), SAVED_REGS(0),
	             IRET_TO_USER));
	EXPECT(NO_USER, AT(LEAF, 40), AT(CALLER, 4), AT(HANDLER, 4));
	unwind(false, AT(LEAF, 40), STACK + 8, WORDS(AT(CALLER, 0x50), 0, AT(FORK, 9)));
	EXPECT(COMPLETE, AT(LEAF, 40), AT(CALLER, 0x4f), AT(FORK, 8));
}

static void a_marked_frame_pointer_leads_to_the_saved_registers(void **state)
{
	(void)state;
	// The entry code has no name that we know, and its first registers look like a frame.
	unwind(false, AT(LEAF, 40), STACK,
	       WORDS(STACK + 24 + 1, AT(SWITCH, 5), 0, 0x1000, 0x10, 2, 0x2000, 0, 3, 11, 10, 9, 8,
	             0, 2, 1, 4, 5, -1, IRET_TO_USER));
	EXPECT(NO_USER, AT(LEAF, 40), AT(SWITCH, 4));
	assert_int_equal(user.regs[XENPROF_REG_IP], USER_IP);
	unwind(false, AT(LEAF, 40), STACK,
	       WORDS(0, AT(HANDLER, 5), 0x1000, 0x10, 2, 0x2000, 0, 3, 11, 10, 9, 8, 0, 2, 1, 4, 5,
	             -1, IRET_TO_USER));
	assert_int_equal(user.regs[XENPROF_REG_IP], USER_IP);
}

static void pushes_with_no_frame_do_not_hide_the_caller(void **state)
{
	(void)state;
	unwind(false, AT(LEAF, 3), STACK + 24, WORDS(0x246, 7, AT(CALLER, 0x50), 0, AT(FORK, 9)));
	EXPECT(COMPLETE, AT(LEAF, 3), AT(CALLER, 0x4f), AT(FORK, 8));
}

static void a_cut_stack_says_why(void **state)
{
	(void)state;
	unwind(true, AT(CALLER, 1), STACK + 8 * STACK_WORDS, WORDS(0));
	EXPECT(SIZE_LIMIT, AT(CALLER, 1));
	unwind(true, AT(LEAF, 1), 0, WORDS(0, 0x1234));
	EXPECT(UNREADABLE, AT(LEAF, 1));
	unwind(true, AT(LEAF, 1), 0, WORDS(0, 0xffffffffc0000005));
	EXPECT(NO_UNWIND_DATA, AT(LEAF, 1), 0xffffffffc0000004);
	unwind(true, AT(CALLER, 1), STACK, WORDS(0, AT(CALLER, 5)));
	assert_int_equal(trace.end, XENPROF_END_DEPTH_LIMIT);
}

static void each_orc_layout_is_told_and_decoded(void **state)
{
	// Three calls, saved registers and an end, in the order of enum xp_orc_format.
	static const uint8_t flags[][5] = {
		{ 0, 0, 0, 1, 4 }, { 0, 0, 0, 5, 8 }, { 2, 2, 2, 11, 1 }, { 2, 2, 2, 11, 1 }
	};
	static const int32_t ips[] = { 0x100, 0x110 - 4, 0x120 - 8, 0x130 - 12, 0x140 - 16 };

	(void)state;
	for (size_t format = 0; format < XP_COUNT(flags); format++) {
		uint8_t entries[5][XP_ORC_ENTRY_BYTES];
		const uint8_t bases = format == XP_ORC_FORMAT_7 ? 0x83 : 0x15;
		struct xp_orc_entry entry = { 0 };

		for (int i = 0; i < 5; i++)
			memcpy(entries[i],
			       (uint8_t[]){ 24, 0, 0xf0, 0xff, i < 4 ? bases : 0,
			                    flags[format][i] },
			       XP_ORC_ENTRY_BYTES);
		const struct xp_orc_table table = { 0, ips, *entries, 5,
			                            xp_orc_detect_format((uint8_t *)entries, 5) };

		assert_int_equal(table.format, format);
		assert_false(xp_orc_find(&table, 0xff, &entry));
		assert_true(xp_orc_find(&table, 0x12f, &entry));
		assert_true(entry.sp_offset == 24 && entry.bp_offset == -16 &&
		            entry.sp_base == XP_ORC_SP && entry.bp_base == XP_ORC_PREVIOUS_SP &&
		            entry.type == XP_ORC_CALL);
		assert_true(xp_orc_find(&table, 0x130, &entry) && entry.type == XP_ORC_REGS);
		assert_true(xp_orc_find(&table, 0x140, &entry) && entry.type == XP_ORC_END);
	}
}

static void an_old_images_table_is_sorted(void **state)
{
	XP_AUTO(xp_image) image = NULL;
	struct xp_orc_table table;
	struct xp_orc_entry entry;

	(void)state;
	// Two sections of code, the later one first. The earlier one's end is the other's start.
	xp_test_shell("printf '%%s\\n' '.globl _start; _start: .fill 32'"
	              " '.section .orc_unwind_ip,\"a\"'"
	              " '.irp at,16,32,0,16; .long _start + \\at - .; .endr'"
	              " '.section .orc_unwind,\"a\"; .short 24,0,5, 0,0,0, 8,0,5, 0,0,0' |"
	              " as -o old.o && ld -Ttext=0x100000 -o old old.o");
	xp_test_succeeds(xp_image_open("old", &image));
	assert_true(xp_orc_from_image(image, &table));
	assert_true(xp_orc_find(&table, 0x10000f, &entry) && entry.sp_offset == 8);
	assert_true(xp_orc_find(&table, 0x100010, &entry) && entry.sp_offset == 24);
	assert_true(xp_orc_find(&table, 0x100020, &entry) && entry.type == XP_ORC_UNDEFINED);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(calls_lead_to_the_users_registers),
		cmocka_unit_test(an_interrupt_stack_leads_back_to_the_task),
		cmocka_unit_test(an_entry_stub_is_left_by_xens_frame),
		cmocka_unit_test(a_return_thunk_goes_to_the_returning_function),
		cmocka_unit_test(hypercall_stubs_are_left_from_each_instruction),
		cmocka_unit_test(frame_pointers_serve_without_orc),
		cmocka_unit_test(a_marked_frame_pointer_leads_to_the_saved_registers),
		cmocka_unit_test(pushes_with_no_frame_do_not_hide_the_caller),
		cmocka_unit_test(a_cut_stack_says_why),
		cmocka_unit_test(each_orc_layout_is_told_and_decoded),
		cmocka_unit_test(an_old_images_table_is_sorted),
	};

	return cmocka_run_group_tests(tests, xp_test_enter_scratch, xp_test_leave_scratch);
}
