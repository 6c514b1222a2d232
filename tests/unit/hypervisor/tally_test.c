// SPDX-License-Identifier: GPL-3.0-or-later
// Exact counts: Xen's own code keeps the tallies, and the coordinator's sums them.
#include "coordinator/stat/counts.h"
#include "hypervisor-patch/stat/tally.c" // NOLINT(bugprone-suspicious-include)
#include "tests/unit/support/images.h"

#define DOMAINS 12
#define VCPUS 8

static void read_all(struct xp_stat_counts *counts)
{
	struct xenprof_stat_row batch[XENPROF_STAT_VCPU_ROWS + 20];
	g_autoptr(GArray) rows = g_array_new(false, false, sizeof(*batch));
	struct xenprof_stat op = { .rows = (uintptr_t)batch };

	do {
		op.count = XP_COUNT(batch);
		assert_int_equal(xenprof_tallies_read(&op), 0);
		g_array_append_vals(rows, batch, op.count);
	} while (op.cursor);
	xp_stat_counts_update(counts, (void *)rows->data, rows->len);
}

static void add_up(void *total, const struct xenprof_cause *cause, const struct xp_stat_sum *sum)
{
	(void)cause;
	xp_stat_sum_add(total, sum);
}

static void reserve(unsigned int count)
{
	while (xenprof_tallies_reserve(count) == -EAGAIN)
		;
}

/** Domain 1 is hostile, and tries every number and detail. */
static uint32_t random_key(GRand *random, domid_t domid)
{
	const int range = domid == 1 ? 65536 : 4;

	return key_of(g_rand_int_range(random, XENPROF_CAUSE_HYPERCALL, XENPROF_CAUSE_ENTRY),
	              g_rand_int_range(random, 0, range) % 3000,
	              g_rand_int_range(random, 0, range));
}

static void forget(struct xp_stat_counts *counts, domid_t domid)
{
	xp_stat_domain_of(counts, domid)->is_forgotten = true;
	xenprof_tallies_hide(domid);
	xenprof_tallies_recycle();
}

static void each_interval_has_exactly_its_own_calls(void **state)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(17);
	struct xp_stat_counts counts = { 0 };

	(void)state;
	reserve(DOMAINS * VCPUS);
	for (int interval = 0; interval < 20; interval++) {
		struct xp_stat_sum expected[DOMAINS] = { 0 };

		for (int call = 0; call < 5000; call++) {
			const domid_t domid = g_rand_int_range(random, 0, DOMAINS);
			const uint64_t ticks = g_rand_int_range(random, 1, 100000);
			struct tally *tally =
				xenprof_tally_of(domid, g_rand_int_range(random, 0, VCPUS));

			slot_add(xenprof_tally_slot(tally, random_key(random, domid)), 1, ticks);
			xp_stat_sum_add(&expected[domid], &(struct xp_stat_sum){ 1, ticks, ticks });
		}
		read_all(&counts);
		for (domid_t domid = 0; domid < DOMAINS; domid++) {
			struct xp_stat_sum total = { 0 };

			xp_stat_for_each(xp_stat_domain_of(&counts, domid), add_up, &total);
			assert_memory_equal(&total, &expected[domid], sizeof(total));
		}
		// Its domid comes back in the next interval, on the same few tallies.
		forget(&counts, g_rand_int_range(random, 2, DOMAINS));
		xp_stat_counts_next_interval(&counts);
	}
	assert_in_range(xenprof_tally_of(1, 0)->nr_keys, MAX_NUMBERED_KEYS, NR_SLOTS - 1);
	assert_in_range(xenprof_tally_of(0, 0)->nr_keys, 1, 5 * 4 * 4);
	xp_stat_counts_free(&counts);
	xenprof_tallies_free();
}

static void a_vcpu_with_no_room_gets_no_others_tally(void **state)
{
	(void)state;
	reserve(1);
	assert_non_null(xenprof_tally_of(1, 0));
	assert_null(xenprof_tally_of(2, 0));
	reserve(2);
	assert_ptr_not_equal(xenprof_tally_of(2, 0), xenprof_tally_of(1, 0));
	assert_int_equal(xenprof_tallies_reserve(XENPROF_STAT_MAX_VCPUS + 1), -E2BIG);
	assert_int_equal(xenprof_tallies_read(&(struct xenprof_stat){ .count = 1 }), -EINVAL);
	xenprof_tallies_free();
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_interval_has_exactly_its_own_calls),
		cmocka_unit_test(a_vcpu_with_no_room_gets_no_others_tally),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
