// SPDX-License-Identifier: GPL-3.0-or-later
// The agent's memory of the recent past: the clock, regions, tasks and who was running.
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "domu-agent/processes/backends.h"
#include "domu-agent/processes/current_task.h"
#include "domu-agent/processes/local_providers.h"

#include "abi/driver.h"

#include <cmocka.h>

#define US 1000ULL
#define S XP_NS_PER_S
// No process has these, as Linux's pids end at 2^22.
enum {
	SHELL = 5000001,
	CHILD,
	THREAD,
	PING,
	PONG,
	KTHREAD
};

static struct xp_time_bounds at(uint64_t time)
{
	return (struct xp_time_bounds){ time, time };
}

static void clock_bounds_always_hold_the_truth(void **state)
{
	struct xp_guest_clock clock = { 0 };
	unsigned int seed = 1;
	struct xp_time_bounds when;

	(void)state;
	assert_int_equal(xp_guest_clock_convert(&clock, 5 * S).earliest, 0);
	for (uint64_t guest = 10 * S; guest < 60 * S; guest += S / 5) {
		const uint64_t xen = 900 * S + guest + guest / 200000, before = guest - S / 4;

		xp_guest_clock_observe(
			&clock, xen,
			(struct xp_time_bounds){ guest - rand_r(&seed) % (500 * US),
		                                 guest + rand_r(&seed) % (500 * US) });
		when = xp_guest_clock_convert(&clock, 900 * S + before + before / 200000);
		assert_in_range(before, when.earliest, when.latest);
	}
	assert_true(when.latest - when.earliest < 1000 * US);
	xp_guest_clock_observe(&clock, 3 * S, at(61 * S));
	assert_int_equal(xp_guest_clock_convert(&clock, 3 * S).latest, 61 * S);
}

static void regions_agree_with_a_table_of_every_address_and_time(void **state)
{
	enum {
		ADDRESSES = 64,
		TIMES = 200
	};
	static uint64_t since[TIMES][ADDRESSES];
	XP_AUTO(xp_regions) regions = NULL;
	XP_AUTO(xp_regions) copy = NULL;
	unsigned int seed = 2;

	(void)state;
	for (uint64_t t = 1; t < TIMES; t++) {
		const uint64_t start = rand_r(&seed) % (ADDRESSES - 16),
			       size = 1 + rand_r(&seed) % 16;
		const bool adds = rand_r(&seed) % 4;

		memcpy(since[t], since[t - 1], sizeof(since[t]));
		for (uint64_t a = start; a < start + size; a++)
			since[t][a] = adds ? 10 * t : 0;
		if (adds)
			xp_regions_add(&regions, start, size, 10 * t, "");
		else
			xp_regions_remove(&regions, start, size, 10 * t);
		if (t == TIMES / 2)
			copy = xp_regions_share(regions);
	}
	for (uint64_t t = 1; t < TIMES; t++)
		for (uint64_t a = 0; a < ADDRESSES; a++) {
			const struct xp_region *found = xp_regions_find(regions, a, at(10 * t + 5));
			const struct xp_region *copied = xp_regions_find(copy, a, at(10 * t + 5));
			const uint64_t earlier = since[t - 1][a], later = since[t][a];

			assert_int_equal(found ? found->since : 0, later);
			assert_int_equal(copied ? copied->since : 0,
			                 since[XP_MIN(t, TIMES / 2)][a]);
			found = xp_regions_find(regions, a,
			                        (struct xp_time_bounds){ 10 * t - 5, 10 * t + 5 });
			assert_int_equal(found ? found->since : 0,
			                 earlier && later && earlier != later ? 0 : earlier ?: later);
		}
}

static void a_process_keeps_the_names_of_its_time(void **state)
{
	struct xp_tasks tasks = { .providers = xp_local_providers };

	(void)state;
	xp_regions_add(&xp_tasks_add(&tasks, SHELL, SHELL, "sh")->process->mappings, 0x1000, 0x1000,
	               0, "/bin/sh");
	xp_tasks_fork(&tasks, SHELL, CHILD, CHILD, 1 * S);
	xp_tasks_rename(&tasks, CHILD, CHILD, "cc", true, 2 * S);
	xp_regions_add(&xp_tasks_process(&tasks, CHILD)->mappings, 0x1000, 0x1000, 2 * S,
	               "/bin/cc");
	xp_tasks_fork(&tasks, CHILD, CHILD, THREAD, 3 * S);
	xp_tasks_exit(&tasks, THREAD, 4 * S);
	xp_tasks_exit(&tasks, CHILD, 4 * S);
	xp_tasks_fork(&tasks, SHELL, CHILD, CHILD, 5 * S);

	static const char *const expected[] = { NULL, "sh", "cc", "cc", "cc", "sh" };

	for (size_t i = 0; i < XP_COUNT(expected); i++) {
		const struct xp_time_bounds when = at(i * S + S / 2);
		const struct xp_task *task = xp_tasks_find(&tasks, CHILD, CHILD, when);

		assert_int_equal(!task, !expected[i]);
		if (!task)
			continue;
		assert_string_equal(task->name, expected[i]);
		assert_string_equal(xp_regions_find(task->process->mappings, 0x1800, when)->name +
		                            5,
		                    expected[i]);
	}
	assert_non_null(xp_tasks_find(&tasks, CHILD, THREAD, at(4 * S + US)));
	assert_null(xp_tasks_find(&tasks, SHELL, THREAD, at(4 * S)));
	assert_null(xp_tasks_find(&tasks, CHILD, CHILD,
	                          (struct xp_time_bounds){ 2 * S - 500 * US, 2 * S + 500 * US }));
	xp_tasks_reap(&tasks, 6 * S);
	assert_int_equal(HASH_COUNT(tasks.newest), 2);
	assert_null(xp_tasks_find(&tasks, CHILD, CHILD, at(3 * S)));
	xp_tasks_clear(&tasks);
}

static void an_exec_leaves_no_thread_in_the_old_program(void **state)
{
	struct xp_tasks tasks = { .providers = xp_local_providers, .valid_since = 3 * S };

	(void)state;
	// Read from /proc, and then told again by records from before that.
	xp_tasks_add(&tasks, CHILD, CHILD, "go");
	xp_tasks_add(&tasks, CHILD, THREAD, "go");
	xp_tasks_rename(&tasks, CHILD, CHILD, "go", true, 1 * S);
	xp_tasks_fork(&tasks, CHILD, CHILD, THREAD, 2 * S);
	assert_ptr_equal(xp_tasks_find(&tasks, CHILD, THREAD, at(4 * S))->process,
	                 xp_tasks_process(&tasks, CHILD));
	// The other thread runs a program.
	xp_tasks_exit(&tasks, CHILD, 5 * S);
	xp_tasks_rename(&tasks, CHILD, CHILD, "next", true, 5 * S);
	xp_tasks_reap(&tasks, 6 * S);
	assert_int_equal(HASH_COUNT(tasks.newest), 1);
	xp_tasks_clear(&tasks);
}

static void a_fork_loop_is_held_in_bounded_memory(void **state)
{
	struct xp_tasks tasks = { .providers = xp_local_providers };

	(void)state;
	xp_tasks_add(&tasks, SHELL, SHELL, "sh");
	for (uint32_t i = 0; i < 50000; i++) {
		xp_tasks_fork(&tasks, SHELL, CHILD + i, CHILD + i, S + i);
		xp_tasks_exit(&tasks, CHILD + i, S + i);
	}
	xp_tasks_reap(&tasks, 0);
	assert_in_range(HASH_COUNT(tasks.newest), 1000, 20000);
	xp_tasks_clear(&tasks);
}

struct domain {
	struct xp_sideband_cpu cpu;
	struct xp_sideband sideband;
	struct xp_owners owners;
	struct xp_guest_clock clock;
};

static int make_domain(void **state)
{
	struct domain *domain = *state = xp_alloc(1, sizeof(*domain));

	domain->sideband = (struct xp_sideband){ .follows_switches = true,
		                                 .nr_cpus = 1,
		                                 .cpus = &domain->cpu };
	xp_tasks_add(&domain->sideband.tasks, PING, PING, "ping");
	xp_tasks_add(&domain->sideband.tasks, PONG, PONG, "pong");
	xp_tasks_add(&domain->sideband.tasks, KTHREAD, KTHREAD, "3.xvda-0")->process->is_kernel =
		true;
	return 0;
}

static int drop_domain(void **state)
{
	struct domain *domain = *state;

	xp_tasks_clear(&domain->sideband.tasks);
	free(domain->cpu.switches.runs.items);
	free(domain);
	return 0;
}

static void a_vague_clock_gives_no_wrong_process(void **state)
{
	enum {
		RUNS = 20000
	};
	struct domain *domain = *state;
	struct xp_switches *log = &domain->cpu.switches;
	unsigned int seed = 3, named = 0;
	uint64_t time = S;

	for (int i = 0; i < RUNS; i++) {
		const uint32_t pid = i % 2 ? PONG : PING;

		xp_switches_enter(log, pid, pid, time, RUNS);
		time += i ? 5 * US + rand_r(&seed) % (10 * US) : 1000 * US;
		xp_switches_leave(log, time);
		time += US;
	}
	xp_guest_clock_observe(&domain->clock, S,
	                       (struct xp_time_bounds){ S - 100 * US, S + 300 * US });
	for (uint32_t pid = PING; pid <= PONG; pid++)
		xp_regions_add(&xp_tasks_process(&domain->sideband.tasks, pid)->mappings,
		               (uint64_t)pid << 20, 4096, 0, "");
	for (int i = 0; i < RUNS; i += 7) {
		const struct xp_run *run = &log->runs.items[i];
		const struct xenprof_question question = {
			.time_ns = i ? run->start + rand_r(&seed) % (run->end - run->start)
			             : S + 500 * US,
			.address_space = (uint64_t)run->pid << 12,
			.ip = (uint64_t)run->pid << 20,
			.layer = i % 5 ? XENPROF_LAYER_KERNEL : XENPROF_LAYER_USER,
		};
		const struct xp_current_task current = xp_current_task_find(
			&domain->sideband, &domain->owners, &domain->clock, &question, NULL);

		assert_true(!current.is_known || current.pid == run->pid);
		named += current.is_known;
	}
	assert_in_range(named, RUNS / 7 * 8 / 10, RUNS);
}

static void sample_by_clocks_that_disagree(struct domain *domain, uint8_t layer)
{
	enum {
		RUNS = 1000
	};
	const uint64_t turn = 4000 * US, skew = 3000 * US;
	unsigned int seed = 4, wrong = 0;

	for (int i = 0; i < RUNS + 50; i++) {
		const uint32_t pid = i % 2 ? PONG : PING;

		xp_switches_enter(&domain->cpu.switches, pid, pid, S + i * turn, 2 * RUNS);
		xp_switches_leave(&domain->cpu.switches, S + (i + 1) * turn - US);
	}
	for (uint32_t pid = PING; pid <= PONG; pid++)
		xp_regions_add(&xp_tasks_process(&domain->sideband.tasks, pid)->mappings, 4096,
		               4096, 0, "");
	for (int i = 0; i < RUNS; i++) {
		const uint32_t pid = i % 2 ? PONG : PING;
		const uint64_t time = S + i * turn + rand_r(&seed) % turn;
		const struct xenprof_question question = { .time_ns = time + skew,
			                                   .address_space = (uint64_t)pid << 12,
			                                   .ip = 4096,
			                                   .layer = layer };

		xp_guest_clock_observe(&domain->clock, time, at(time));
		const struct xp_current_task current = xp_current_task_find(
			&domain->sideband, &domain->owners, &domain->clock, &question, NULL);

		wrong += current.is_known && current.pid != pid;
		assert_true(i < 50 || !current.is_known || current.pid == pid);
	}
	assert_in_range(wrong, 1, 30);
}

static void user_samples_soon_show_that_clocks_disagree(void **state)
{
	sample_by_clocks_that_disagree(*state, XENPROF_LAYER_USER);
}

static void kernel_samples_soon_show_that_clocks_disagree(void **state)
{
	sample_by_clocks_that_disagree(*state, XENPROF_LAYER_KERNEL);
}

static void a_switch_belongs_to_the_thread_whose_stack_it_is_on(void **state)
{
	struct domain *domain = *state;
	const uint64_t top = 0xffffc90000104000;
	const struct xenprof_question question = { .layer = XENPROF_LAYER_KERNEL };
	struct xenprof_capture capture = { .flags = XENPROF_CAPTURE_CONTEXT,
		                           .context = { .pid = PONG, .tid = PONG } };

	capture.context.opaque[XENPROF_WORD_PREVIOUS_IDS] = (uint64_t)PING << 32 | PING;
	capture.context.opaque[XENPROF_WORD_PREVIOUS_TOP] = top;
	for (int switched = 0; switched < 2; switched++) {
		capture.regs[XENPROF_REG_SP] = top - 400 + switched * 0x8000;
		const struct xp_current_task current = xp_current_task_find(
			&domain->sideband, &domain->owners, &domain->clock, &question, &capture);

		assert_string_equal(current.task->name, switched ? "pong" : "ping");
		assert_int_equal(current.is_leaving, !switched);
	}
}

static void an_interrupt_is_told_by_its_stack(void **state)
{
	struct domain *domain = *state;
	const uint64_t top = 0xffffc90000104000;
	const struct xenprof_question question = { .layer = XENPROF_LAYER_KERNEL };
	struct xenprof_capture capture = { .flags = XENPROF_CAPTURE_CONTEXT,
		                           .context = { .pid = KTHREAD, .tid = KTHREAD } };

	capture.context.opaque[XENPROF_WORD_TOP] = top;
	for (int elsewhere = 0; elsewhere < 2; elsewhere++) {
		capture.regs[XENPROF_REG_SP] = top - 400 + elsewhere * 0x8000;
		const struct xp_current_task current = xp_current_task_find(
			&domain->sideband, &domain->owners, &domain->clock, &question, &capture);

		assert_int_equal(current.pid, KTHREAD);
		assert_int_equal(current.is_interrupted, elsewhere);
	}
}

static void backends_are_tied_to_their_guests(void **state)
{
	static const char model[] = "qemu-system-i386\0-name\0-x\0-xen-domid\00012\0-no-shutdown";
	static const char shared[] = "qemu-system-i386\0-xen-domid\0000",
			  cut[] = "qemu\0-xen-domid";
	struct xp_tasks *tasks = &((struct domain *)*state)->sideband.tasks;
	const struct xp_task *blkback = xp_tasks_find(tasks, KTHREAD, KTHREAD, at(S));
	const struct xp_task *impostor = xp_tasks_add(tasks, CHILD, CHILD, "3.xvda-0");

	assert_int_equal(xp_backend_serves(blkback, blkback, S), 3);
	assert_int_equal(xp_backend_serves(impostor, impostor, S), XENPROF_UNKNOWN);
	assert_int_equal(xp_kernel_thread_serves("vif7.0-q1-guest"), 7);
	assert_int_equal(xp_kernel_thread_serves("vif31000.12-q0-"), 31000);
	assert_int_equal(xp_kernel_thread_serves("ksoftirqd/0"), XENPROF_UNKNOWN);
	assert_int_equal(xp_kernel_thread_serves("40000.xvda-0"), XENPROF_UNKNOWN);
	assert_int_equal(xp_qemu_serves(model, sizeof(model)), 12);
	assert_int_equal(xp_qemu_serves(shared, sizeof(shared)), XENPROF_UNKNOWN);
	assert_int_equal(xp_qemu_serves(cut, sizeof(cut)), XENPROF_UNKNOWN);
	static const char helper[] = "libxl-save-helper\0--restore-domain\0"
				     "3\0"
				     "4\0"
				     "21\0"
				     "1";

	assert_int_equal(xp_save_helper_serves(helper, sizeof(helper)), 21);
	assert_int_equal(xp_save_helper_serves(helper, sizeof(helper) - 5), XENPROF_UNKNOWN);
}

static void a_tapdisk_is_tied_to_a_guest_only_if_it_serves_no_other(void **state)
{
	const struct xp_task *task = xp_tasks_add(&((struct domain *)*state)->sideband.tasks,
	                                          getpid(), getpid(), "tapdisk");
	static const char *const files[] = { "", "vdi-1", "vbd-9-768", "vbd-9-832", "vbd-10-768" };
	static const uint16_t expected[] = { XENPROF_UNKNOWN, XENPROF_UNKNOWN, 9, 9,
		                             XENPROF_UNKNOWN };
	char *paths[XP_COUNT(files)];

	for (size_t i = 0; i < XP_COUNT(files); i++) {
		paths[i] = xp_format("/dev/shm/td3-%d/%s", getpid(), files[i]);
		assert_int_equal(mkdir(paths[i], 0700), 0);
		assert_int_equal(xp_backend_serves(task, task, 2 * i * S), expected[i]);
	}
	for (size_t i = XP_COUNT(files); i--;) {
		rmdir(paths[i]);
		free(paths[i]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(clock_bounds_always_hold_the_truth),
		cmocka_unit_test(regions_agree_with_a_table_of_every_address_and_time),
		cmocka_unit_test(a_process_keeps_the_names_of_its_time),
		cmocka_unit_test(an_exec_leaves_no_thread_in_the_old_program),
		cmocka_unit_test(a_fork_loop_is_held_in_bounded_memory),
		cmocka_unit_test_setup_teardown(a_vague_clock_gives_no_wrong_process, make_domain,
		                                drop_domain),
		cmocka_unit_test_setup_teardown(user_samples_soon_show_that_clocks_disagree,
		                                make_domain, drop_domain),
		cmocka_unit_test_setup_teardown(kernel_samples_soon_show_that_clocks_disagree,
		                                make_domain, drop_domain),
		cmocka_unit_test_setup_teardown(a_switch_belongs_to_the_thread_whose_stack_it_is_on,
		                                make_domain, drop_domain),
		cmocka_unit_test_setup_teardown(an_interrupt_is_told_by_its_stack, make_domain,
		                                drop_domain),
		cmocka_unit_test_setup_teardown(backends_are_tied_to_their_guests, make_domain,
		                                drop_domain),
		cmocka_unit_test_setup_teardown(
			a_tapdisk_is_tied_to_a_guest_only_if_it_serves_no_other, make_domain,
			drop_domain),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
