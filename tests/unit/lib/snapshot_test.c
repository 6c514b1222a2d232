// SPDX-License-Identifier: GPL-3.0-or-later
// The snapshots of real guests hold what snapshot.h says, on which other tests rely.
#include <string.h>

#include "tests/unit/support/images.h"
#include "tests/unit/support/snapshot.h"

static void is_as_described(void **state)
{
	XP_AUTO(xp_snapshot) snapshot = XP_SNAPSHOT_OR_SKIP((const char *)*state);
	const struct xp_guest_cpu *user = &snapshot->cpus[XP_SNAPSHOT_CHAIN].state;
	const uint64_t schedule = xp_snapshot_symbol(snapshot, "schedule");
	uint8_t *code = xp_snapshot_at(snapshot, 0, schedule);

	assert_non_null(code);
	assert_int_not_equal(xp_snapshot_symbol(snapshot, "_stext"), XP_TEST_TEXT);
	assert_false(user->in_kernel);
	assert_non_null(xp_snapshot_at(snapshot, user->root, user->ip));
	assert_true(user->root & 1); // KPTI's second table
	assert_non_null(xp_snapshot_task(snapshot, "bpf"));
	assert_non_null(strstr(xp_snapshot_task(snapshot, "redis-server")->cgroup, "/docker-"));

	const uint8_t first = (*code)++;

	xp_snapshot_restore(snapshot);
	assert_int_equal(*code, first);
}

int main(void)
{
	static const char *const kernels[] = { XP_SNAPSHOT_KERNELS };
	struct CMUnitTest tests[XP_COUNT(kernels)];

	for (size_t i = 0; i < XP_COUNT(kernels); i++)
		tests[i] = (struct CMUnitTest){ .name = kernels[i],
			                        .test_func = is_as_described,
			                        .initial_state = (void *)kernels[i] };
	return cmocka_run_group_tests(tests, NULL, NULL);
}
