// SPDX-License-Identifier: GPL-2.0-only
/*
 * Keeps each vCPU's entry in step with the scheduler. Xen may copy an entry between any two
 * instructions, but only while that vCPU is stopped, so the order of the stores is all that counts.
 */
#include <linux/binfmts.h>
#include <linux/sched.h>
#include <linux/sched/task_stack.h>
#include <linux/smp.h>
#include <linux/tracepoint.h>
#include <linux/version.h>

#include "xenprof.h"

static struct tracepoint *switch_point, *exec_point;

static void match_tracepoint(struct tracepoint *point, void *data)
{
	struct tracepoint **found = data;

	if (!strcmp(point->name, (*found)->name))
		*found = point;
}

/* The scheduler's tracepoints are not exported by name. */
struct tracepoint *xenprof_find_tracepoint(const char *name)
{
	struct tracepoint wanted = { .name = name }, *found = &wanted;

	for_each_kernel_tracepoint(match_tracepoint, &found);
	return found == &wanted ? NULL : found;
}

static __always_inline void describe(struct xenprof_context *context, struct task_struct *task)
{
	const unsigned long top = (unsigned long)task_stack_page(task) + THREAD_SIZE;
	const unsigned long *user_sp = &task_pt_regs(task)->sp;
	const struct mm_struct *mm = task->mm;

	WRITE_ONCE(context->opaque[XENPROF_WORD_TOP], top);
	WRITE_ONCE(context->pid, task->tgid);
	WRITE_ONCE(context->tid, task->pid);
	/* A thread with no memory of its own runs on a stranger's page tables. */
	if (!mm) {
		WRITE_ONCE(context->user_sp_address, 0);
		return;
	}
	WRITE_ONCE(context->user_stack_end, mm->start_stack);
	WRITE_ONCE(context->user_sp_address, (unsigned long)user_sp);
}

/*
 * This runs before the switch itself, which is long in a PV guest. The agent tells from the stack
 * pointer that @prev is still running, and then ignores the words that are being changed.
 */
static void notrace on_switch(void *data, bool preempt, struct task_struct *prev,
                              struct task_struct *next
#if LINUX_VERSION_CODE >= KERNEL_VERSION(5, 18, 0)
                              ,
                              unsigned int prev_state
#endif
)
{
	struct xenprof_context *context = xenprof_this_context();

	WRITE_ONCE(context->opaque[XENPROF_WORD_PREVIOUS_IDS], *(u64 *)&context->pid);
	WRITE_ONCE(context->opaque[XENPROF_WORD_PREVIOUS_TOP], context->opaque[XENPROF_WORD_TOP]);
	describe(context, next);
}

static void describe_current(void *unused)
{
	unsigned long flags;

	local_irq_save(flags);
	describe(xenprof_this_context(), current);
	local_irq_restore(flags);
}

/* An exec gives a thread its leader's id, and a kernel's helper its first memory. */
static void on_exec(void *data, struct task_struct *task, pid_t old_pid, struct linux_binprm *bprm)
{
	describe_current(NULL);
}

int xenprof_context_start(void)
{
	int err;

	switch_point = xenprof_find_tracepoint("sched_switch");
	exec_point = xenprof_find_tracepoint("sched_process_exec");
	if (!switch_point || !exec_point)
		return -EOPNOTSUPP;

	memset(xenprof_contexts, 0, XENPROF_NR_CONTEXTS * sizeof(*xenprof_contexts));
	err = tracepoint_probe_register(switch_point, on_switch, NULL);
	if (err)
		return err;
	err = tracepoint_probe_register(exec_point, on_exec, NULL);
	if (err)
		goto unregister_switch;
	on_each_cpu(describe_current, NULL, true);
	return 0;

unregister_switch:
	tracepoint_probe_unregister(switch_point, on_switch, NULL);
	return err;
}

void xenprof_context_stop(void)
{
	tracepoint_probe_unregister(exec_point, on_exec, NULL);
	tracepoint_probe_unregister(switch_point, on_switch, NULL);
}
