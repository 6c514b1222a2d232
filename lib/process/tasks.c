// SPDX-License-Identifier: GPL-3.0-or-later
// Each thread id has a chain of versions. Those that have ended wait in a queue to be freed.
#include "lib/process/tasks.h"

#include <string.h>

#define MAX_RETIRED 16384
// A thread spends longer than this in the kernel on each side of an exec's record.
#define EXEC_MARGIN_NS 20000

struct xp_task *xp_tasks_newest(const struct xp_tasks *tasks, uint32_t tid)
{
	struct xp_task *task;

	HASH_FIND(hh, tasks->newest, &tid, sizeof(tid), task);
	return task;
}

static struct xp_process *new_process(struct xp_tasks *tasks, uint32_t pid)
{
	struct xp_process *process = xp_alloc(1, sizeof(*process));

	process->pid = pid;
	process->serial = ++tasks->serial;
	return process;
}

static void retire(struct xp_tasks *tasks, struct xp_task *task, uint64_t time)
{
	if (task->until)
		return;
	task->until = XP_MAX(time, 1);
	task->process->nr_threads--;
	task->next_retired = NULL;
	*(tasks->nr_retired++ ? &tasks->last_retired->next_retired : &tasks->first_retired) = task;
	tasks->last_retired = task;
}

static struct xp_task *add_version(struct xp_tasks *tasks, uint32_t tid, const char *name,
                                   struct xp_process *process, uint64_t time)
{
	struct xp_task *task = xp_alloc(1, sizeof(*task));

	task->tid = tid;
	memcpy(task->name, name, strnlen(name, XP_COMM_BYTES - 1));
	task->since = time;
	task->process = process;
	process->references++;
	process->nr_threads++;
	HASH_REPLACE(hh, tasks->newest, tid, sizeof(tid), task, task->older);
	if (task->older) {
		task->older->newer = task;
		retire(tasks, task->older, time);
	}
	return task;
}

static void free_version(struct xp_tasks *tasks, struct xp_task *task)
{
	struct xp_process *process = task->process;

	// Versions are retired oldest first, so this is the end of its chain.
	if (task->newer)
		task->newer->older = NULL;
	else
		HASH_DEL(tasks->newest, task);
	free(task);
	if (--process->references)
		return;
	xp_regions_drop(&process->mappings);
	xp_jit_drop(&process->jit);
	free(process);
}

static struct xp_task *take_oldest_retired(struct xp_tasks *tasks)
{
	struct xp_task *task = tasks->first_retired;

	tasks->first_retired = task->next_retired;
	tasks->nr_retired--;
	return task;
}

void xp_tasks_clear(struct xp_tasks *tasks)
{
	while (tasks->nr_retired)
		free_version(tasks, take_oldest_retired(tasks));
	while (tasks->newest)
		free_version(tasks, tasks->newest);
}

bool xp_tasks_process_exists(const struct xp_tasks *tasks, uint32_t pid)
{
	const struct xp_memory_provider *memory = tasks->providers.memory;

	return memory->process_exists(memory->context, pid);
}

void xp_tasks_reap(struct xp_tasks *tasks, uint64_t time)
{
	for (size_t left = tasks->nr_retired; left; left--) {
		if (tasks->first_retired->until >= time && tasks->nr_retired <= MAX_RETIRED)
			break;
		struct xp_task *task = take_oldest_retired(tasks);

		// A leader that has exited still stands for its other threads.
		if (!task->newer && task->tid == task->process->pid &&
		    task->process->references > 1 && xp_tasks_process_exists(tasks, task->tid)) {
			task->until = 0;
			task->process->nr_threads++;
			retire(tasks, task, tasks->nr_retired ? tasks->last_retired->until : time);
		} else {
			free_version(tasks, task);
		}
	}
}

struct xp_process *xp_tasks_process(const struct xp_tasks *tasks, uint32_t pid)
{
	const struct xp_task *leader = xp_tasks_newest(tasks, pid);

	return leader && leader->process->pid == pid ? leader->process : NULL;
}

struct xp_task *xp_tasks_add(struct xp_tasks *tasks, uint32_t pid, uint32_t tid, const char *name)
{
	struct xp_process *process = tid == pid ? NULL : xp_tasks_process(tasks, pid);

	return add_version(tasks, tid, name, process ?: new_process(tasks, pid), 0);
}

struct xp_task *xp_tasks_fork(struct xp_tasks *tasks, uint32_t parent_tid, uint32_t pid,
                              uint32_t tid, uint64_t time)
{
	const struct xp_task *parent = xp_tasks_newest(tasks, parent_tid),
			     *known = xp_tasks_newest(tasks, tid);
	struct xp_process *process = tid == pid ? NULL : xp_tasks_process(tasks, pid);

	// A scan after this fork already added the thread. Keep that, unless an exec has since
	// given its leader another program.
	if (known && time < tasks->valid_since && (!process || known->process == process))
		return NULL;
	if (!process) {
		process = new_process(tasks, pid);
		process->forked = time;
	}
	if (parent && tid == pid) {
		process->parent = parent->process->pid;
		process->is_kernel = parent->process->is_kernel;
		process->mappings = xp_regions_share(parent->process->mappings);
	}
	return add_version(tasks, tid, parent ? parent->name : "", process, time);
}

void xp_tasks_rename(struct xp_tasks *tasks, uint32_t pid, uint32_t tid, const char *name,
                     bool is_exec, uint64_t time)
{
	struct xp_process *before = xp_tasks_process(tasks, pid), *process = before;

	if (is_exec || !before)
		process = new_process(tasks, pid);
	if (is_exec && before) {
		process->parent = before->parent;
		process->forked = before->forked;
	}
	add_version(tasks, tid, name, process, time);
	// A thread that takes its leader's id by an exec leaves its own with no record of an exit.
	for (struct xp_task *task = tasks->newest; is_exec && before && before->nr_threads && task;
	     task = task->hh.next)
		if (task->process == before)
			retire(tasks, task, time);
}

void xp_tasks_exit(struct xp_tasks *tasks, uint32_t tid, uint64_t time)
{
	struct xp_task *task = xp_tasks_newest(tasks, tid);

	if (task)
		retire(tasks, task, time);
}

const struct xp_task *xp_tasks_find(const struct xp_tasks *tasks, uint32_t pid, uint32_t tid,
                                    struct xp_time_bounds when)
{
	const struct xp_task *task = xp_tasks_newest(tasks, tid);

	if (when.latest < tasks->valid_since)
		return NULL;
	while (task && task->since > when.latest)
		task = task->older;
	// A thread runs on for a little after its exit is recorded, so `until` is no bound.
	for (; task && task->since > when.earliest && task->older; task = task->older) {
		if (task->older->process != task->process &&
		    when.latest - when.earliest > 2 * EXEC_MARGIN_NS)
			return NULL;
		if (task->since <= xp_time_middle(when))
			break;
	}
	return task && task->process->pid == pid ? task : NULL;
}
