// SPDX-License-Identifier: GPL-3.0-or-later
// Finding a sample's thread, and its frames by the running kernel.
#include "domu-agent/session/describe.h"

#include <malloc.h>
#include <string.h>

#include "domu-agent/processes/backends.h"
#include "lib/process/join.h"

#include "abi/driver.h"

/** The kernel as it was at one sample. */
struct kernel_at {
	struct xp_live_kernel *kernel;
	const struct xp_sideband *sideband;
	struct xp_time_bounds when;
};

static void describe_thread(const struct xp_describer *describer,
                            const struct xp_current_task *current, struct xp_time_bounds when,
                            struct xp_description *out)
{
	const struct xp_task *task = current->task;
	const struct xp_task *leader = task && task->tid == current->pid
	                                       ? task
	                                       : xp_tasks_find(&describer->sideband->tasks,
	                                                       current->pid, current->pid, when);

	out->has_thread = current->is_known;
	out->pid = current->pid;
	out->tid = current->tid;
	out->process_name = leader ? leader->name : NULL;
	out->thread_name = task && task->tid == current->tid ? task->name : NULL;
	out->cgroup = out->thread_name ? xp_cgroups_find(&describer->sideband->cgroups, task, when,
	                                                 describer->sideband->updated)
	                               : NULL;
	// An interrupt that lands on a backend's thread may be for any guest, or for none.
	out->serves = task && !current->is_interrupted
	                      ? xp_backend_serves(task, leader, when.latest)
	                      : XENPROF_UNKNOWN;
}

struct xp_user_context xp_describe_thread(const struct xp_describer *describer, uint32_t tid,
                                          struct xp_description *out)
{
	struct xp_sideband *sideband = describer->sideband;
	const struct xp_time_bounds when = xp_time_exactly(sideband->updated - 1);
	const struct xp_task *task = xp_tasks_newest(&sideband->tasks, tid);
	struct xp_process *process = task && !task->until ? task->process : NULL;

	describe_thread(describer,
	                &(struct xp_current_task){ .is_known = process,
	                                           .pid = process ? process->pid : 0,
	                                           .tid = tid,
	                                           .task = process ? task : NULL },
	                when, out);
	return (struct xp_user_context){ .tasks = &sideband->tasks,
		                         .binaries = describer->binaries,
		                         .process = process,
		                         .when = when,
		                         .now = sideband->updated };
}

static struct xp_frame_ref locate_in_kernel(void *context, uint64_t address)
{
	const struct kernel_at *at = context;

	xp_live_kernel_prepare(at->kernel, at->when, at->sideband->uevents);
	return xp_live_kernel_locate(at->kernel, at->sideband->generated, address);
}

static void take_chain(const struct kernel_at *at, const struct xenprof_capture *capture,
                       struct xp_trace *trace, struct xp_user_regs *entry)
{
	const uint64_t *chain = (const void *)(capture + 1);
	const size_t count = capture->segments[XENPROF_SEGMENT_KERNEL].size / sizeof(*chain);
	const uint64_t link = capture->segments[XENPROF_SEGMENT_KERNEL].address;

	trace->end = capture->regs[XENPROF_REG_IP] ? XENPROF_END_NO_USER : XENPROF_END_COMPLETE;
	for (size_t i = 0; i < count; i++) {
		xp_trace_push(trace, chain[i] - !!i);
		// Once a function has made a call, its link register points into itself.
		if (!i && link && (count == 1 || link != chain[1]) &&
		    xp_live_kernel_are_apart(at->kernel, at->sideband->generated, chain[0],
		                             link - 1))
			xp_trace_push(trace, link - 1);
	}
	if (capture->segments[XENPROF_SEGMENT_KERNEL].flags & XENPROF_SEGMENT_LIMITED)
		trace->end = XENPROF_END_DEPTH_LIMIT;
	entry->known = (1U << XENPROF_NR_REGS) - 1;
	memcpy(entry->regs, capture->regs, sizeof(entry->regs));
}

static void name_gap(const struct xp_frame_ref *ref, struct xp_named_frame *out)
{
	(void)ref;
	out->layer = XENPROF_LAYER_KERNEL;
	out->symbol = "[unknown callers]";
}

/** Linux cannot unwind from a hypercall page. The user's code must not seem to have called that. */
static void mark_gap(struct xp_description *out)
{
	const char *symbol = out->depth == 1 ? xp_frame_ref_name(out->frames).symbol : NULL;

	if (symbol && !strcmp(symbol, "hypercall_page"))
		out->frames[out->depth++] = (struct xp_frame_ref){ .name = name_gap };
}

static unsigned int unwind_kernel(void *context, const struct xenprof_capture *capture,
                                  struct xp_user_regs *entry, struct xp_description *out)
{
	const struct kernel_at *at = context;
	struct xp_live_kernel *kernel = at->kernel;
	struct xp_regions *generated = at->sideband->generated;
	struct xp_trace trace;

	trace.depth = 0;
	xp_live_kernel_prepare(kernel, at->when, at->sideband->uevents);
	if (capture->flags & XENPROF_CAPTURE_CHAIN)
		take_chain(at, capture, &trace, entry);
	else
		xp_live_kernel_unwind(kernel, generated, capture, &trace, entry);
	xp_live_kernel_locate_all(kernel, generated, &trace, out->frames);
	out->depth = trace.depth;
	out->end = trace.end;
	if (capture->flags & XENPROF_CAPTURE_CHAIN && trace.end == XENPROF_END_NO_USER)
		mark_gap(out);
	return trace.end == XENPROF_END_NO_USER ? xp_live_kernel_phases(kernel, &trace) : 0;
}

static const struct xp_kernel_frames kernel_frames = { .locate = locate_in_kernel,
	                                               .unwind = unwind_kernel };

void xp_describe(struct xp_describer *describer, const struct xenprof_question *question,
                 const struct xenprof_capture *capture, struct xp_description *out)
{
	if (xp_binaries_trim(describer->binaries))
		malloc_trim(0);
	const struct xp_current_task current = xp_current_task_find(
		describer->sideband, &describer->owners, &describer->clock, question, capture);
	struct xp_time_bounds when = xp_guest_clock_convert(&describer->clock, question->time_ns);

	// It was taken before it was asked about.
	when.latest = XP_MIN(when.latest, describer->sideband->updated - 1);
	when.earliest = XP_MIN(when.earliest, when.latest);
	describer->latest = when.earliest;

	struct xp_process *process = current.task ? current.task->process : NULL;
	const bool has_context = capture && capture->flags & XENPROF_CAPTURE_CONTEXT;
	struct kernel_at at = { .kernel = describer->kernel,
		                .sideband = describer->sideband,
		                .when = when };
	const struct xp_join join = {
		.frames = &kernel_frames,
		.kernel = &at,
		.user = { .tasks = &describer->sideband->tasks,
		          .binaries = describer->binaries,
		          .process = process,
		          .when = when,
		          .now = describer->sideband->updated },
		.stacks = describer->stacks,
		.is_kernel_thread = process && process->is_kernel,
		.knows_thread = has_context,
		.has_user_memory = !current.is_leaving,
	};

	describe_thread(describer, &current, when, out);
	if (has_context && capture->context.opaque[XENPROF_WORD_SERVES])
		out->serves = capture->context.opaque[XENPROF_WORD_SERVES] - 1;
	do
		xp_join_frames(&join, question, capture, out);
	while (xp_live_kernel_catch_up(describer->kernel));
}
