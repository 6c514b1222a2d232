// SPDX-License-Identifier: GPL-3.0-or-later
// Sizing the rings for hosts of any size.
#include <glib.h>
#include <string.h>

#include "coordinator/sources/ring_size.h"
#include "tests/unit/support/images.h"

#include "abi/control.h"

#define MIB 256

static uint64_t ring_pages(const struct xp_xen_memory *memory, struct xp_ring_size size)
{
	return memory->nr_cpus * (1ULL + size.samples + size.captures);
}

static void debians_free_memory_serves_up_to_256_cpus(void **state)
{
	(void)state;
	for (uint32_t cpus = 1; cpus <= 256; cpus++) {
		const struct xp_xen_memory memory = { .free_pages = 128 * MIB, .nr_cpus = cpus };
		struct xp_ring_size size = xp_ring_size_for(499, true);

		xp_test_succeeds(xp_ring_size_fit(&memory, &size));
		assert_in_range(ring_pages(&memory, size), 8 * MIB, 32 * MIB);
		assert_true(size.captures >= 16);
	}
}

static uint64_t number_after(const char *text, const char *prefix)
{
	assert_non_null(strstr(text, prefix));
	return strtoull(strstr(text, prefix) + strlen(prefix), NULL, 10);
}

static void follow_remedy(struct xp_xen_memory *memory, const struct xp_error *error)
{
	memory->free_pages += memory->dom0_pages - MIB * number_after(error->remedy, "mem-set 0 ");
}

static void any_host_gets_a_size_or_a_remedy_that_works(void **state)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	int refusals = 0;

	(void)state;
	for (int i = 0; i < 20000; i++) {
		struct xp_xen_memory memory = {
			.free_pages = g_rand_int(random) >> g_rand_int_range(random, 4, 32),
			.dom0_pages = 1 << 24,
			.nr_cpus = g_rand_int_range(random, 1, 1025),
		}, same = memory;
		const struct xp_ring_size wanted =
			xp_ring_size_for(g_rand_int_range(random, 1, 50001), i % 2);
		struct xp_ring_size size = wanted;
		XP_AUTO(xp_error) error = xp_ring_size_fit(&memory, &size);

		if (error) {
			refusals++;
			follow_remedy(&memory, error);
			size = wanted;
			xp_test_succeeds(xp_ring_size_fit(&memory, &size));
		}
		assert_true(ring_pages(&memory, size) <= memory.free_pages / 4);
		assert_int_equal(__builtin_popcount(size.samples), 1);
		assert_in_range(size.captures, 8, XENPROF_MAX_RING_PAGES);

		uint32_t asked = 1 << g_rand_int_range(random, 0, 12);
		XP_AUTO(xp_error) too_many = xp_ring_size_check(&same, asked);

		if (too_many && strstr(too_many->remedy, "mem-set"))
			follow_remedy(&same, too_many);
		else if (too_many)
			asked = number_after(too_many->remedy, "--ring-pages=");
		xp_test_succeeds(xp_ring_size_check(&same, asked));
		assert_true(ring_pages(&same, (struct xp_ring_size){ .samples = asked,
		                                                     .captures = asked }) <=
		            same.free_pages / 2);
	}
	assert_in_range(refusals, 1000, 19000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(debians_free_memory_serves_up_to_256_cpus),
		cmocka_unit_test(any_host_gets_a_size_or_a_remedy_that_works),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
