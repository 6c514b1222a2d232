// SPDX-License-Identifier: GPL-3.0-or-later
// The guest runs on while its lists are walked. So they only suggest addresses, and a walk that
// goes astray costs time but gives no name.
#include "lib/linux_blocked/threads.h"

#include <string.h>

#include "lib/linux_blocked/read_ahead.h"
#include "lib/linux_blocked/run_queues.h"
#include "lib/linux_blocked/sleeper.h"

// CPU time in the worker, its reader and Xen together. docs/internals/benchmarks.md has the method.
#define SURVEY_NS 60000
#define RUN_QUEUE_NS 6000

#define PREVIOUS 8             // in a list_head
#define MAX_STEPS (256 * 1024) // of one walk, which a changing list can lead into a circle

struct linux_threads {
	struct xp_threads base;
	struct xp_read_ahead view;
	struct xp_linux_reader reader; // through that
	struct xp_linux_run_queues queues;
	struct xp_sleeper_layout layout;
	uint64_t init_task, scheduler_start, scheduler_end;
	xp_task_describer *describe;
	void *context;

	// Where the walk is: in which process, and at which of its threads.
	uint64_t leader, thread;
	uint32_t steps;

	struct xp_running_task task; // the last description's names point into it
	struct xp_capture_buffer buffer;
};

static bool count(struct xp_threads *base, struct xp_run_queues *out)
{
	struct linux_threads *threads = (struct linux_threads *)base;

	xp_read_ahead_begin(&threads->view);
	// The first reading goes through every possible CPU.
	threads->view.learns = threads->queues.has_cpus;
	const uint32_t nr_cpus = xp_linux_run_queues_read(&threads->queues, &threads->reader, out);

	threads->view.learns = true;
	out->cost_ns = SURVEY_NS + (uint64_t)nr_cpus * RUN_QUEUE_NS;
	return nr_cpus && !threads->view.has_failed;
}

/** The task before the list_head at @node, whose own node is at @offset; or 0. */
static uint64_t previous(const struct xp_linux_reader *reader, uint64_t node, int64_t offset)
{
	const uint64_t link = xp_linux_word(reader, node, PREVIOUS);

	return link ? link - offset : 0;
}

/** Ask for all that the walk and a check will read of @task at once. */
static void prefetch(const struct linux_threads *threads, uint64_t task)
{
	const struct xp_linux_layout *at = &threads->reader.at;
	const uint64_t addresses[] = { task + threads->layout.state, task + at->task.tasks,
		                       task + at->task.thread_node, task + at->task.signal };

	xp_guest_prefetch(threads->reader.memory, threads->reader.root, addresses,
	                  XP_COUNT(addresses));
}

/** The thread that is older than the last, in its process or else in the one before. */
static uint64_t step(struct linux_threads *threads)
{
	const struct xp_linux_reader *reader = &threads->reader;
	const struct xp_linux_layout *at = &reader->at;
	uint64_t from = threads->thread + at->task.thread_node;

	if (!threads->leader || threads->thread == threads->leader) {
		threads->leader =
			previous(reader, (threads->leader ?: threads->init_task) + at->task.tasks,
		                 at->task.tasks);
		if (!threads->leader || threads->leader == threads->init_task)
			return 0;
		prefetch(threads, threads->leader);
		from = xp_linux_word(reader, threads->leader, at->task.signal) +
		       at->signal.thread_head;
		// Most have one thread, and their signal_struct need not be read.
		if (xp_linux_word(reader, threads->leader, at->task.thread_node) == from)
			return threads->leader;
	}
	const uint64_t thread = previous(reader, from, at->task.thread_node);

	prefetch(threads, thread);
	// A thread that has exited leads nowhere.
	return xp_linux_word(reader, thread, at->task.group_leader) == threads->leader
	               ? thread
	               : threads->leader;
}

static void rewind_walk(struct xp_threads *base)
{
	struct linux_threads *threads = (struct linux_threads *)base;

	threads->leader = threads->steps = 0;
}

static uint64_t next(struct xp_threads *base)
{
	struct linux_threads *threads = (struct linux_threads *)base;

	threads->view.learns = false;
	threads->thread = ++threads->steps < MAX_STEPS ? step(threads) : 0;
	if (!threads->thread)
		rewind_walk(base);
	return threads->thread;
}

static void check(struct xp_threads *base, const uint64_t *ids, size_t nr_ids, uint8_t *states)
{
	struct linux_threads *threads = (struct linux_threads *)base;
	const struct xp_linux_reader *reader = &threads->reader;

	xp_guest_prefetch(reader->memory, reader->root, ids, nr_ids);
	for (size_t i = 0; i < nr_ids; i++) {
		states[i] = xp_sleeper_state(reader, &threads->layout, ids[i]);
		if (threads->view.has_failed)
			states[i] = XP_THREAD_OTHER;
	}
}

/** Every sleep ends in the same functions. /proc/PID/stack leaves them out too. */
static void skip_scheduler(const struct linux_threads *threads, struct xp_description *out)
{
	uint32_t skipped = 0;

	while (skipped + 1 < out->depth && out->frames[skipped].image_id == XP_IMAGE_ID_KERNEL &&
	       out->frames[skipped].address >= threads->scheduler_start &&
	       out->frames[skipped].address < threads->scheduler_end)
		skipped++;
	out->depth -= skipped;
	memmove(out->frames, out->frames + skipped, out->depth * sizeof(*out->frames));
}

static void describe_thread(struct xp_threads *base, uint64_t id, uint64_t time_ns,
                            struct xp_description *out)
{
	struct linux_threads *threads = (struct linux_threads *)base;
	struct xp_running_task *task = &threads->task;

	threads->view.learns = true;
	const bool is_task = xp_running_task_read(&threads->reader, id, task);
	const bool is_captured =
		is_task && xp_sleeper_capture(&threads->reader, threads->view.source,
	                                      &threads->layout, task, &threads->buffer);

	threads->describe(threads->context, is_task && !threads->view.has_failed ? task : NULL,
	                  time_ns, is_captured ? &threads->buffer.capture : NULL, out);
	skip_scheduler(threads, out);
}

struct xp_threads *xp_linux_threads_new(const struct xp_linux_reader *reader,
                                        const struct xp_linux_kernel *kernel,
                                        const struct xp_btf *btf, xp_task_describer *describe,
                                        void *context)
{
	static const struct xp_thread_ops ops = {
		.check_ns = 4000,
		.sweep_ns = 30000,
		.describe_ns = 130000,
		.count = count,
		.next = next,
		.rewind = rewind_walk,
		.check = check,
		.describe = describe_thread,
	};
	XP_AUTO_FREE struct linux_threads *threads = xp_alloc(1, sizeof(*threads));

	threads->init_task = xp_linux_kernel_symbol(kernel, "init_task");
	if (!threads->init_task || !xp_linux_run_queues_find(kernel, btf, &threads->queues) ||
	    !xp_sleeper_layout_find(btf, &threads->layout))
		return NULL;
	threads->base.ops = &ops;
	xp_read_ahead_init(&threads->view, reader->memory);
	threads->reader = *reader;
	threads->reader.memory = threads->view.memory;
	threads->scheduler_start = xp_linux_kernel_symbol(kernel, "__sched_text_start");
	threads->scheduler_end = xp_linux_kernel_symbol(kernel, "__sched_text_end");
	threads->describe = describe;
	threads->context = context;
	return &XP_TAKE(threads)->base;
}

void xp_linux_threads_drop(struct xp_threads **threads)
{
	if (*threads)
		xp_read_ahead_clear(&((struct linux_threads *)*threads)->view);
	free(XP_TAKE(*threads));
}
