// SPDX-License-Identifier: GPL-3.0-or-later
// Telling from a JVM's code whether it keeps frame pointers.
#include "lib/linux_process/hotspot.h"

#include "lib/process/providers.h"
#include "tests/unit/support/images.h"

#define BANG "\x89\x84\x24\x00\xc0\xfe\xff\x55"
#define FRAMED BANG "\x48\x8b\xec\x48\x83\xec\x20"
#define PLAIN BANG "\x48\x83\xec\x20"
#define WRAPPER FRAMED "\x41\xc7\x87\x40\x03\x00\x00\x04\x00\x00\x00"
#define TRAITS(code) xp_hotspot_traits((const uint8_t *)(code), sizeof(code) - 1)

static void only_compiled_methods_decide(void **state)
{
	(void)state;
	assert_int_equal(TRAITS(FRAMED WRAPPER FRAMED), XP_RUNTIME_KEEPS_FRAME_POINTERS);
	assert_int_equal(TRAITS(WRAPPER WRAPPER WRAPPER FRAMED), XP_RUNTIME_UNDECIDED);
	assert_int_equal(TRAITS(FRAMED FRAMED PLAIN), 0);
	assert_int_equal(TRAITS(BANG), XP_RUNTIME_UNDECIDED);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(only_compiled_methods_decide) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
