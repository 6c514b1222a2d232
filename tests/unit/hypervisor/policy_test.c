// SPDX-License-Identifier: GPL-3.0-or-later
// The sampler's table of what to copy from each domain, through many guests' lives.
#include <xen/vmap.h>

#include "hypervisor-patch/common/policy.c" // NOLINT(bugprone-suspicious-include)
#include "tests/unit/support/images.h"

#define LIVING 200

static struct domain_policies *all;

static void begin(domid_t domid)
{
	assert_int_equal(
		xenprof_set_domain(all, &(struct xenprof_set_domain){ .domid = domid,
	                                                              .copy = XENPROF_COPY_CONTEXT,
	                                                              .context_gfns = { domid },
	                                                              .nr_context_pages = 1 }),
		0);
}

static size_t count_entries(void)
{
	size_t count = 0;

	for (size_t i = 0; i < XP_COUNT(all->details); i++)
		for (struct policy *policy = all->details[i]; policy; policy = policy->next)
			count++;
	return count;
}

static void guests_that_come_and_go_take_no_more_memory(void **state)
{
	unsigned int sequence;

	(void)state;
	all = xzalloc(struct domain_policies);
	for (domid_t domid = 1; domid < 10000; domid++) {
		begin(domid);
		struct policy *policy = xenprof_find_policy(all, domid, &sequence);

		assert_int_equal(policy->processes[0], 0);
		policy->processes[0] = domid;
		if (domid <= LIVING)
			continue;
		policy = xenprof_find_policy(all, domid - LIVING, &sequence);
		assert_int_equal(policy->context_gfns[0], domid - LIVING);
		assert_int_equal(policy->processes[0], domid - LIVING);
		assert_int_equal(
			xenprof_set_domain(all,
		                           &(struct xenprof_set_domain){ .domid = domid - LIVING }),
			0);
		assert_false(policy_held(policy, sequence));
	}
	assert_null(xenprof_find_policy(all, 1, &sequence));
	assert_in_range(count_entries(), LIVING, LIVING + XP_COUNT(all->details));
	xenprof_policies_free(all);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(guests_that_come_and_go_take_no_more_memory),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
