// SPDX-License-Identifier: GPL-3.0-or-later
// A survey's view of snapshots of real guests, in which a sleeping thread is made a blocked one.
#include <string.h>

#include "lib/linux_blocked/run_queues.h"
#include "lib/linux_blocked/sleeper.h"
#include "tests/unit/support/images.h"
#include "tests/unit/support/sealed_samples.h"

#define TASK_UNINTERRUPTIBLE 0x2
#define TASK_IDLE 0x402

static struct xp_sealed_rig *rig;
static struct xp_threads *threads;
static struct xp_sleeper_layout layout;
static struct xp_linux_run_queues queues;

static uint32_t *member(uint64_t object, int64_t offset)
{
	return xp_snapshot_at(rig->snapshot, 0, object + offset);
}

static struct xp_run_queues begin(void)
{
	struct xp_run_queues counts = { 0 };

	xp_guest_memory_refresh(rig->reader.memory);
	xp_sealed_begin_batch(rig);
	assert_true(threads->ops->count(threads, &counts));
	return counts;
}

static uint8_t state_of(uint64_t task)
{
	uint8_t state;

	threads->ops->check(threads, &task, 1, &state);
	return state;
}

/** Walk all threads, none of which is blocked, and return the one with @tid. */
static uint64_t walk_to(uint32_t tid)
{
	uint64_t found = 0;

	begin();
	for (uint64_t task; (task = threads->ops->next(threads));) {
		assert_int_equal(state_of(task), XP_THREAD_OTHER);
		if (*member(task, rig->reader.at.task.pid) == tid) {
			assert_false(found);
			found = task;
		}
	}
	return found;
}

static uint64_t block_redis(void)
{
	const uint64_t task = walk_to(xp_snapshot_task(rig->snapshot, "redis-server")->pid);

	*member(task, layout.state) = TASK_UNINTERRUPTIBLE;
	return task;
}

static void the_walk_meets_each_thread_and_idle_workers_are_not_blocked(void)
{
	size_t nr_redis = 0;

	assert_int_equal(begin().nr_blocked, 0);
	for (size_t i = 0; i < rig->snapshot->tasks.count; i++) {
		const struct xp_snapshot_task *task = &rig->snapshot->tasks.items[i];

		if (task->pid == xp_snapshot_task(rig->snapshot, "redis-server")->pid)
			nr_redis += !!walk_to(task->tid);
	}
	assert_true(nr_redis > 2 && walk_to(1) && walk_to(2));
	const uint64_t task = block_redis();

	*member(task, layout.state) = TASK_IDLE;
	begin();
	assert_int_equal(state_of(task), XP_THREAD_OTHER);
}

static void the_run_queues_are_summed_with_their_signs(void)
{
	*member(rig->snapshot->cpus[1].per_cpu, queues.nr_uninterruptible) += 7;
	*member(rig->snapshot->cpus[3].per_cpu, queues.nr_uninterruptible) -= 5;
	assert_int_equal(begin().nr_blocked, 2);
	*member(rig->snapshot->cpus[3].per_cpu, queues.nr_uninterruptible) -= 5;
	assert_int_equal(begin().nr_blocked, 0);
	if (queues.iowait_sleeptime == -1)
		return;
	const struct xp_run_queues before = begin();

	*member(rig->snapshot->cpus[2].per_cpu, queues.iowait_sleeptime + 4) += 1;
	assert_true(before.has_io_wait);
	assert_int_equal(begin().io_wait_ns - before.io_wait_ns, 1ULL << 32);
}

static const struct xp_description *describe(uint64_t task)
{
	threads->ops->describe(threads, task, rig->snapshot->now_ns, &rig->description);
	return &rig->description;
}

static bool has_frame(const struct xp_description *out, const char *symbol)
{
	for (uint32_t i = 0; i < out->depth; i++)
		if (!strcmp(xp_frame_ref_name(&out->frames[i]).symbol ?: "", symbol))
			return true;
	return false;
}

static void a_blocked_thread_has_its_whole_stack_for_three_requests(void)
{
	const uint64_t task = block_redis();

	for (int round = 0; round < 3; round++) {
		rig->snapshot->reads = rig->snapshot->frames_read = 0;
		begin();
		assert_int_equal(state_of(task), XP_THREAD_BLOCKED);
		const struct xp_description *out = describe(task);

		assert_string_equal(out->process_name, "redis-server");
		assert_int_equal(out->end, XENPROF_END_COMPLETE);
		assert_true(has_frame(out, "do_epoll_wait") && has_frame(out, "aeMain"));
		assert_false(has_frame(out, "__schedule"));
	}
	assert_in_range(rig->snapshot->reads, 2, 3);
}

static void a_thread_that_wakes_meanwhile_has_no_frames(void)
{
	const uint64_t task = block_redis();

	begin();
	assert_int_equal(state_of(task), XP_THREAD_BLOCKED);
	*member(task, layout.state) = 0;
	assert_string_equal(describe(task)->process_name, "redis-server");
	assert_int_equal(rig->description.depth, 0);
	assert_int_equal(rig->description.end, XENPROF_END_NOT_CAPTURED);
}

static void with_no_reading_left_the_count_is_unknown(void)
{
	begin();
	xp_guest_memory_allow(rig->reader.memory, 1);
	assert_false(threads->ops->count(threads, &(struct xp_run_queues){ 0 }));
}

static void damage_costs_only_names(void)
{
	const uint64_t task = block_redis();
	uint8_t damage[512];

	for (uint64_t seed = 0; seed < 100; seed++) {
		for (size_t i = 0; i < sizeof(damage); i++)
			damage[i] = xp_hash_mix(seed, i);
		xp_sealed_survey_damaged(rig, task, damage, sizeof(damage));
	}
	begin();
	assert_int_equal(state_of(task), XP_THREAD_BLOCKED);
}

static void on_kernel(void **kernel)
{
	static void (*const tests[])(void) = {
		the_walk_meets_each_thread_and_idle_workers_are_not_blocked,
		the_run_queues_are_summed_with_their_signs,
		a_blocked_thread_has_its_whole_stack_for_three_requests,
		a_thread_that_wakes_meanwhile_has_no_frames,
		with_no_reading_left_the_count_is_unknown,
		damage_costs_only_names,
	};
	XP_AUTO(xp_linux_kernel) own = NULL;
	XP_AUTO(xp_btf) btf = NULL;

	rig = xp_sealed_rig_new(XP_SNAPSHOT_OR_SKIP((const char *)*kernel));
	assert_null(xp_linux_kernel_open(&rig->snapshot->guest, &own, &btf));
	threads = rig->namer->threads;
	xp_guest_memory_guess(rig->reader.memory); // as a worker does
	assert_int_equal(!threads, !btf);
	for (size_t i = 0; threads && i < XP_COUNT(tests); i++) {
		assert_true(i || (xp_sleeper_layout_find(btf, &layout) &&
		                  xp_linux_run_queues_find(own, btf, &queues)));
		xp_snapshot_restore(rig->snapshot);
		tests[i]();
	}
	xp_linux_kernel_drop(&own);
	xp_sealed_rig_drop(&rig);
}

int main(void)
{
	static const char *const kernels[] = { XP_SNAPSHOT_KERNELS };
	struct CMUnitTest tests[XP_COUNT(kernels)];

	for (size_t i = 0; i < XP_COUNT(kernels); i++)
		tests[i] = (struct CMUnitTest){ .name = kernels[i],
			                        .test_func = on_kernel,
			                        .initial_state = (void *)kernels[i] };
	return cmocka_run_group_tests(tests, NULL, NULL);
}
