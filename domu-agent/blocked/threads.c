// SPDX-License-Identifier: GPL-3.0-or-later
// The side-band records list the threads. The kernel unwinds and names its own part of a stack.
#include "domu-agent/blocked/threads.h"

#include <stdio.h>
#include <string.h>

#include "domu-agent/blocked/proc_threads.h"

#define MAX_KERNEL_FRAMES 64 // in /proc/PID/stack

struct kernel_frame {
	char symbol[256], image[64];
	uint32_t offset;
};

struct local_threads {
	struct xp_threads base;
	struct xp_describer *describer;
	uint32_t tid; // the last of the walk, or 0
	struct xp_proc_sleeper sleeper;
	struct kernel_frame frames[MAX_KERNEL_FRAMES];
};

static bool count(struct xp_threads *base, struct xp_run_queues *out)
{
	xp_sideband_update(((struct local_threads *)base)->describer->sideband, 0);
	return xp_proc_run_queues(out);
}

static uint64_t next(struct xp_threads *base)
{
	struct local_threads *threads = (struct local_threads *)base;
	const struct xp_tasks *tasks = &threads->describer->sideband->tasks;
	const struct xp_task *task = NULL;

	if (threads->tid) {
		task = xp_tasks_newest(tasks, threads->tid);
		task = task ? task->hh.prev : NULL;
	} else if (tasks->newest) {
		task = ELMT_FROM_HH(tasks->newest->hh.tbl, tasks->newest->hh.tbl->tail);
	}
	while (task && (task->until || !task->tid))
		task = task->hh.prev;
	return threads->tid = task ? task->tid : 0;
}

static void rewind_walk(struct xp_threads *base)
{
	((struct local_threads *)base)->tid = 0;
}

static void check(struct xp_threads *base, const uint64_t *ids, size_t nr_ids, uint8_t *states)
{
	(void)base;
	xp_proc_thread_states(ids, nr_ids, states);
}

static void name_frame(const struct xp_frame_ref *ref, struct xp_named_frame *out)
{
	const struct kernel_frame *frame = ref->owner;

	out->layer = XENPROF_LAYER_KERNEL;
	out->symbol = frame->symbol;
	out->image = frame->image;
	out->offset = frame->offset;
}

/** A line is "[<0>] SYMBOL+0xOFFSET/0xSIZE [MODULE]". Returns how the frames end. */
static uint16_t add_kernel_frames(struct local_threads *threads, struct xp_description *out)
{
	char *rest = threads->sleeper.kernel_stack;

	while (out->depth < MAX_KERNEL_FRAMES && strchr(rest, '\n')) {
		struct kernel_frame *frame = &threads->frames[out->depth];
		const char *line = strsep(&rest, "\n");

		strcpy(frame->image, "vmlinux");
		if (sscanf(line, "%*s %255[^+]+%x/%*x %63s", frame->symbol, &frame->offset,
		           frame->image) < 2)
			break;
		frame->offset -= !!frame->offset; // to inside the call
		out->frames[out->depth++] = (struct xp_frame_ref){ .image_id = XP_IMAGE_ID_NONE,
			                                           .name = name_frame,
			                                           .owner = frame };
		if (!*rest && !strncmp(frame->symbol, "ret_from_fork", strlen("ret_from_fork")))
			return XENPROF_END_COMPLETE;
		if (!*rest && out->depth < MAX_KERNEL_FRAMES)
			return XENPROF_END_NO_USER;
	}
	return out->depth == MAX_KERNEL_FRAMES ? XENPROF_END_DEPTH_LIMIT
	                                       : XENPROF_END_NO_UNWIND_DATA;
}

static void describe(struct xp_threads *base, uint64_t id, uint64_t time_ns,
                     struct xp_description *out)
{
	struct local_threads *threads = (struct local_threads *)base;
	const struct xp_proc_sleeper *sleeper = &threads->sleeper;
	const bool is_read = xp_proc_sleeper(id, &threads->sleeper);
	const struct xp_user_context user = xp_describe_thread(threads->describer, id, out);

	(void)time_ns;
	out->depth = 0;
	out->end = is_read ? add_kernel_frames(threads, out) : XENPROF_END_NOT_CAPTURED;
	if (out->end != XENPROF_END_NO_USER || !sleeper->user_ip || !user.process)
		return;
	// /proc gives no other register, so a stack ends at a frame that needs one.
	xp_user_stack(&user,
	              &(struct xp_cfi_cursor){
			      .regs = { [XENPROF_REG_IP] = sleeper->user_ip,
	                                [XENPROF_REG_SP] = sleeper->user_sp },
			      .known = 1U << XENPROF_REG_IP | 1U << XENPROF_REG_SP,
			      .stack_address = sleeper->user_sp,
			      .stack_size = sleeper->stack_size,
			      .stack = sleeper->stack,
		      },
	              out);
	if (out->end == XENPROF_END_SIZE_LIMIT && !sleeper->is_stack_cut)
		out->end = XENPROF_END_UNREADABLE;
}

struct xp_threads *xp_local_threads_new(struct xp_describer *describer)
{
	static const struct xp_thread_ops ops = {
		.counts_only_io = true,
		.check_ns = 30000,
		.describe_ns = 250000,
		.count = count,
		.next = next,
		.rewind = rewind_walk,
		.check = check,
		.describe = describe,
	};
	struct local_threads *threads = xp_alloc(1, sizeof(*threads));

	threads->base.ops = &ops;
	threads->describer = describer;
	return &threads->base;
}
