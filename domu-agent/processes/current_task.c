// SPDX-License-Identifier: GPL-3.0-or-later
// Which thread a sample was in. Without the driver its time is known only roughly. If several
// threads ran near it, its address space or its code address may tell which it was.
#include "domu-agent/processes/current_task.h"

#include <string.h>

#include "lib/util/hash.h"

#include "abi/driver.h"

#define MAX_CANDIDATES 512
// For so long a new process may be a vfork's child, in its parent's address space.
#define VFORK_NS (100 * XP_NS_PER_MS)
// Allowed for once the clocks have proved wrong. A little would only hide the next proof.
#define SKEW_NS (32 * XP_NS_PER_MS)

struct search {
	const struct xp_tasks *tasks;
	struct xp_time_bounds when;
	bool in_user_mode;
	uint64_t user_ip; // or 0
	uint64_t address_space;
	struct xp_owner *owner;
};

static struct xp_current_task thread(const struct search *search, uint32_t pid, uint32_t tid)
{
	return (struct xp_current_task){
		.is_known = true,
		.pid = pid,
		.tid = tid,
		.task = xp_tasks_find(search->tasks, pid, tid ?: pid, search->when),
	};
}

/** Whether its address space was its own, and no other's, all through the sample's time. */
static bool owns_address_space(const struct search *search, const struct xp_task *task)
{
	return task && !task->process->is_kernel && task->since <= search->when.earliest &&
	       task->process->forked + VFORK_NS < search->when.earliest &&
	       (!task->until || task->until > search->when.latest + VFORK_NS);
}

static void remember_owner(const struct search *search, const struct xp_task *task)
{
	if (owns_address_space(search, task))
		*search->owner = (struct xp_owner){ .address_space = search->address_space,
			                            .serial = task->process->serial,
			                            .pid = task->process->pid };
}

static const struct xp_task *known_owner(const struct search *search)
{
	const struct xp_owner *owner = search->owner;
	const struct xp_task *leader =
		owner->serial && owner->address_space == search->address_space
			? xp_tasks_find(search->tasks, owner->pid, owner->pid, search->when)
			: NULL;

	return owns_address_space(search, leader) && leader->process->serial == owner->serial
	               ? leader
	               : NULL;
}

static bool is_on_stack(const struct xenprof_capture *capture, unsigned int top_word)
{
	const uint64_t depth = capture->context.opaque[top_word] - capture->regs[XENPROF_REG_SP];

	return depth && depth <= XENPROF_KERNEL_STACK_BYTES;
}

static struct xp_current_task by_driver(const struct search *search,
                                        const struct xenprof_capture *capture)
{
	const struct xenprof_context *context = &capture->context;
	const uint64_t previous = context->opaque[XENPROF_WORD_PREVIOUS_IDS];

	if (!search->in_user_mode && is_on_stack(capture, XENPROF_WORD_PREVIOUS_TOP)) {
		struct xp_current_task current = thread(search, previous, previous >> 32);

		current.is_leaving = true;
		return current;
	}
	struct xp_current_task current = thread(search, context->pid, context->tid);

	if (search->in_user_mode)
		remember_owner(search, current.task);
	else if (context->opaque[XENPROF_WORD_TOP])
		current.is_interrupted = !is_on_stack(capture, XENPROF_WORD_TOP);
	return current;
}

/** The runs that a sample may be in. */
struct choice {
	const struct xp_run *first, *last;
	bool spans_processes, spans_threads;
};

static void consider(struct choice *choice, const struct xp_run *run)
{
	choice->first = choice->first ?: run;
	choice->last = run;
	choice->spans_processes |= run->pid != choice->first->pid;
	choice->spans_threads |= run->tid != choice->first->tid;
}

static bool has_code_at(const struct search *search, const struct xp_task *task)
{
	return xp_regions_find(task->process->mappings, search->user_ip,
	                       xp_time_exactly(search->when.earliest)) ||
	       xp_regions_find(task->process->mappings, search->user_ip,
	                       xp_time_exactly(search->when.latest));
}

static struct choice choose(const struct search *search, const struct xp_run *runs, size_t count)
{
	const struct xp_task *owner = count > 1 ? known_owner(search) : NULL;
	struct choice possible = { 0 }, owned = { 0 };

	for (const struct xp_run *run = runs; run < runs + count; run++) {
		if (search->in_user_mode && run->end && run->end < search->when.earliest)
			continue;
		if (owner && run->pid == owner->process->pid) {
			consider(&possible, run);
			consider(&owned, run);
			continue;
		}
		const struct xp_task *task = thread(search, run->pid, run->tid).task;

		if (search->in_user_mode && task && task->process->is_kernel)
			continue;
		if (search->user_ip && owns_address_space(search, task) &&
		    !has_code_at(search, task))
			continue;
		consider(&possible, run);
		// Kernel threads borrow address spaces, and so does a vfork.
		if (!owns_address_space(search, task))
			consider(&owned, run);
	}
	return owner && owned.first ? owned : possible;
}

/** Whether the switch records put @task in an address space that they gave to another process. */
static bool contradicts_owner(const struct search *search, const struct xp_task *task)
{
	const struct xp_task *owner = known_owner(search);

	return owner && owns_address_space(search, task) &&
	       owner->process->pid != task->process->pid;
}

static struct xp_time_bounds widen(struct xp_time_bounds when, uint64_t ns)
{
	return (struct xp_time_bounds){ .earliest = when.earliest - XP_MIN(when.earliest, ns),
		                        .latest = when.latest + ns };
}

static struct xp_current_task by_switches(const struct search *search,
                                          const struct xp_switches *log, struct xp_owners *owners)
{
	const struct xp_run *runs = NULL;
	const size_t count = xp_switches_find(log, search->when, &runs);
	const struct choice choice = choose(search, runs, count <= MAX_CANDIDATES ? count : 0);

	if (!choice.first)
		return (struct xp_current_task){ 0 };
	const uint64_t end = choice.last->end ?: UINT64_MAX;

	// A thread that has been reaped is recorded with no ids.
	if (choice.spans_processes || choice.first->pid == UINT32_MAX)
		return (struct xp_current_task){ 0 };
	const struct xp_current_task current =
		thread(search, choice.first->pid, choice.spans_threads ? 0 : choice.first->tid);

	// In a switch, the kernel is in the next process's address space.
	if (!search->in_user_mode && (count > 1 || end <= search->when.latest))
		return current;
	if (contradicts_owner(search, current.task)) {
		// One of the two answers was wrong, and so may any other be.
		memset(owners->slots, 0, sizeof(owners->slots));
		owners->skew_ns = SKEW_NS;
		return (struct xp_current_task){ 0 };
	}
	remember_owner(search, current.task);
	return current;
}

struct xp_current_task xp_current_task_find(const struct xp_sideband *sideband,
                                            struct xp_owners *owners,
                                            const struct xp_guest_clock *clock,
                                            const struct xenprof_question *question,
                                            const struct xenprof_capture *capture)
{
	const struct search search = {
		.tasks = &sideband->tasks,
		.when = widen(xp_guest_clock_convert(clock, question->time_ns), owners->skew_ns),
		.in_user_mode = capture ? capture->flags & XENPROF_CAPTURE_USER_MODE
		                        : question->layer == XENPROF_LAYER_USER,
		.user_ip = question->layer == XENPROF_LAYER_USER ? question->ip : 0,
		.address_space = question->address_space,
		.owner = &owners->slots[xp_hash_address(question->address_space, XP_OWNER_BITS)],
	};

	if (capture && capture->flags & XENPROF_CAPTURE_CONTEXT)
		return by_driver(&search, capture);
	// perf tells no address space.
	if (clock->is_own)
		return (struct xp_current_task){ 0 };
	if (sideband->follows_switches && question->vcpu < sideband->nr_cpus)
		return by_switches(&search, &sideband->cpus[question->vcpu].switches, owners);
	const struct xp_task *owner = search.in_user_mode ? known_owner(&search) : NULL;

	if (!owner)
		return (struct xp_current_task){ 0 };
	return thread(&search, owner->process->pid,
	              owner->process->references > 1 ? 0 : owner->tid);
}
