// SPDX-License-Identifier: GPL-3.0-or-later
// The first instructions of functions of Windows 7 and 10, as published listings give them.
#include <setjmp.h>
#include <stdarg.h>

#include "lib/windows/x64_code.h"

#include <cmocka.h>

#define CODE(bytes) ((const uint8_t[XP_X64_ENTRY_BYTES]){ bytes })

static void a_system_call_entry_shows_its_stack_and_page_table(void **state)
{
	struct xp_x64_syscall_entry entry;

	(void)state;
	assert_true(xp_x64_decode_syscall_entry(CODE("\x0f\x01\xf8"
	                                             "\x65\x48\x89\x24\x25\x10\0\0\0"
	                                             "\x65\x48\x8b\x24\x25\xa8\x01\0\0"
	                                             "\x6a\x2b"),
	                                        &entry));
	assert_int_equal(entry.kernel_stack, 0x1a8);
	assert_int_equal(entry.kernel_root, 0);
	assert_true(xp_x64_decode_syscall_entry(CODE("\x0f\x01\xf8"
	                                             "\x65\x48\x89\x24\x25\x10\x70\0\0"
	                                             "\x65\x48\x8b\x24\x25\0\x70\0\0"
	                                             "\x65\x0f\xba\x24\x25\x18\x70\0\0\x01"
	                                             "\x72\x03"
	                                             "\x0f\x22\xdc"
	                                             "\x65\x48\x8b\x24\x25\x08\x70\0\0"
	                                             "\x6a\x2b"),
	                                        &entry));
	assert_int_equal(entry.kernel_stack, 0x7008);
	assert_int_equal(entry.kernel_root, 0x7000);
	assert_false(xp_x64_decode_syscall_entry(CODE("\x0f\x01\xf8"), &entry));
}

static void an_accessor_shows_its_members_offset(void **state)
{
	struct xp_x64_accessor accessor;

	(void)state;
	assert_true(xp_x64_decode_accessor(
		CODE("\x65\x48\x8b\x04\x25\x88\x01\0\0\x48\x8b\x40\x70\xc3"), &accessor));
	assert_true(accessor.is_per_cpu);
	assert_int_equal(accessor.per_cpu_offset, 0x188);
	assert_int_equal(accessor.offset, 0x70);
	assert_true(xp_x64_decode_accessor(CODE("\x48\x8b\x81\x20\x02\0\0\xc3"), &accessor));
	assert_false(accessor.is_per_cpu || accessor.returns_address);
	assert_int_equal(accessor.offset, 0x220);
	// This one goes on to follow the pointer.
	assert_false(xp_x64_decode_accessor(CODE("\x48\x8b\x41\x08\x48\x8b\0\xc3"), &accessor));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_system_call_entry_shows_its_stack_and_page_table),
		cmocka_unit_test(an_accessor_shows_its_members_offset),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
