// SPDX-License-Identifier: GPL-3.0-or-later
// The estimates behind bills.
#include "coordinator/bills/ring_daemons.h"
#include "coordinator/bills/toolstack.h"
#include "tests/unit/support/images.h"

#include <glib.h>

static void a_storm_pays_for_the_daemon(void **state)
{
	(void)state;
	const struct xp_reads reads = { .calls = 10000, .bytes = 40000 };

	assert_true(xp_ring_share(XP_RING_STORE, 300000, 300000, reads) == 1);
	assert_true(xp_ring_share(XP_RING_STORE, 100000, 400000, reads) == 0.25);
	assert_true(xp_ring_share(XP_RING_STORE, 0, 0, reads) == 0);
}

static void a_quiet_guest_does_not_pay_for_what_is_unseen(void **state)
{
	(void)state;
	const struct xp_reads from_a_private_ring = { .calls = 10000, .bytes = 40000 };
	const struct xp_reads from_a_socket = { .calls = 10, .bytes = 40000 };

	assert_true(xp_ring_share(XP_RING_STORE, 100, 100, from_a_private_ring) < 0.01);
	assert_true(xp_ring_share(XP_RING_STORE, 100, 100, from_a_socket) < 0.01);
}

static void shares_never_pass_the_whole(void **state)
{
	(void)state;
	g_autoptr(GRand) random = g_rand_new_with_seed(1);

	for (int round = 0; round < 10000; round++) {
		const uint64_t a = g_rand_int(random) >> round % 32, b = g_rand_int(random) >> 16;
		const struct xp_reads reads = { .calls = g_rand_int(random) >> round % 31,
			                        .bytes = g_rand_int(random) >> round % 29 };
		const double sum = xp_ring_share(round % 2, a, a + b, reads) +
		                   xp_ring_share(round % 2, b, a + b, reads);

		assert_true(sum >= 0 && sum <= 1.000001);
	}
}

static uint16_t follow(struct xp_toolstack *toolstack, uint64_t thread, uint64_t seconds,
                       uint16_t operation, uint16_t target)
{
	const struct xenprof_sample sample = {
		.time_ns = seconds * XP_NS_PER_S,
		.cause = { XENPROF_CAUSE_HYPERCALL, __HYPERVISOR_domctl, operation },
		.target = target,
	};

	return xp_toolstack_follow(toolstack, thread, &sample);
}

static void a_thread_keeps_its_last_target(void **state)
{
	(void)state;
	struct xp_toolstack toolstack = { 0 };

	assert_int_equal(follow(&toolstack, 1, 1, XEN_DOMCTL_getdomaininfo, 7), 0);
	assert_int_equal(follow(&toolstack, 1, 2, XEN_DOMCTL_shadow_op, 8), 8);
	assert_int_equal(follow(&toolstack, 2, 2, 0, 0), 0);
	assert_int_equal(follow(&toolstack, 2, 3, XEN_DOMCTL_destroydomain, 9), 9);
	for (int seconds = 3; seconds < 30; seconds++)
		assert_int_equal(follow(&toolstack, 1, seconds, XEN_DOMCTL_getdomaininfo, 7), 8);
	assert_int_equal(follow(&toolstack, 2, 30, 0, 0), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_storm_pays_for_the_daemon),
		cmocka_unit_test(a_quiet_guest_does_not_pay_for_what_is_unseen),
		cmocka_unit_test(shares_never_pass_the_whole),
		cmocka_unit_test(a_thread_keeps_its_last_target),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
