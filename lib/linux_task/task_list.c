// SPDX-License-Identifier: GPL-3.0-or-later
// The list of processes is only an index. What is found in it is read again before it is used.
#include "lib/linux_task/task_list.h"

#include "lib/arch/registry.h"

#define MAX_PROCESSES 8192
#define MAX_THREADS 1024
#define STACK_BYTES XENPROF_KERNEL_STACK_BYTES
#define RELIST_NS (5 * XP_NS_PER_S)
#define NR_ANSWERS 16

struct process {
	uint64_t task, stack, tables;
};

/** What one address space and stack came to in this batch. */
struct answer {
	uint64_t batch, root, stack;
	uint64_t start_time;
	bool is_found;
	struct xp_running_task task;
};

struct xp_task_list {
	const struct xp_guest *guest;
	const struct xp_linux_reader *reader;
	uint64_t init_task, clock; // addresses, or 0
	XP_ARRAY(struct process) processes;
	uint64_t listed_ns;
	// At now_ns on the samples' clock, the guest's own was at guest_ns or later.
	uint64_t now_ns, guest_ns;
	uint64_t batch, timed_batch;
	size_t nr_answers;
	struct answer answers[NR_ANSWERS];
};

struct xp_task_list *xp_task_list_new(const struct xp_guest *guest,
                                      const struct xp_linux_kernel *kernel,
                                      const struct xp_linux_reader *reader)
{
	struct xp_task_list *list = xp_alloc(1, sizeof(*list));

	list->guest = guest;
	list->reader = reader;
	list->init_task = xp_linux_kernel_symbol(kernel, "init_task");
	list->clock = xp_linux_kernel_symbol(kernel, "last_jiffies_update");
	list->batch = 1;
	return list;
}

void xp_task_list_drop(struct xp_task_list **list)
{
	if (*list)
		free((*list)->processes.items);
	free(XP_TAKE(*list));
}

void xp_task_list_begin_batch(struct xp_task_list *list)
{
	list->batch++;
}

/**
 * A process has two top tables under KPTI, and in a PV guest. Both point to the same tables below,
 * of which those at the two ends of the user's half stand for it here. 0 is no process.
 */
static uint64_t lower_tables(const uint64_t *top)
{
	const struct xp_page_entry first = xp_host_arch->decode_page_entry(top[0]);
	const struct xp_page_entry last =
		xp_host_arch->decode_page_entry(top[XP_PAGE_BYTES / 16 - 1]);

	return last.present ? last.frame : first.present ? first.frame : 0;
}

static uint64_t tables_of_task(const struct xp_linux_reader *reader, uint64_t task)
{
	const uint64_t mm = xp_linux_word(reader, task, reader->at.task.mm);
	const uint64_t pgd = xp_linux_word(reader, mm, reader->at.mm.pgd);
	uint64_t top[XP_PAGE_BYTES / 16];

	return pgd && xp_guest_read(reader->memory, reader->root, pgd, top, sizeof(top))
	               ? lower_tables(top)
	               : 0;
}

static uint64_t tables_of_root(const struct xp_linux_reader *reader, uint64_t root)
{
	uint64_t top[XP_PAGE_BYTES / 8];

	return xp_guest_copy_pages(reader->memory, &(struct xp_guest_page){ .frame = root }, 1,
	                           (uint8_t *)top)
	               ? lower_tables(top)
	               : 0;
}

static void read_processes(struct xp_task_list *list)
{
	const struct xp_linux_reader *reader = list->reader;
	const struct xp_linux_layout *at = &reader->at;
	// The rest is left for naming the batch.
	const uint64_t reserve = xp_guest_memory_allowance(reader->memory) / 2;

	list->processes.count = 0;
	for (uint64_t task = list->init_task;
	     task && list->processes.count < MAX_PROCESSES &&
	     xp_guest_memory_allowance(reader->memory) > reserve;) {
		XP_PUSH(&list->processes,
		        (struct process){ .task = task,
		                          .stack = xp_linux_word(reader, task, at->task.stack),
		                          .tables = tables_of_task(reader, task) });
		list->guest_ns =
			XP_MAX(list->guest_ns, xp_linux_word(reader, task, at->task.start_time));
		// Newest first: in a long list, those are the likeliest to be busy.
		const uint64_t link = xp_linux_word(reader, task + 8, at->task.tasks);

		task = link && link - at->task.tasks != list->init_task ? link - at->task.tasks : 0;
	}
	list->timed_batch = 0;
}

static bool has_stack(uint64_t stack, uint64_t sp)
{
	return stack && sp - stack < STACK_BYTES;
}

/** The thread of @leader that has @sp. With no @sp, any that has not exited. */
static uint64_t find_thread(const struct xp_linux_reader *reader, uint64_t leader, uint64_t sp,
                            bool *is_alone)
{
	const struct xp_linux_layout *at = &reader->at;
	const uint64_t signal = xp_linux_word(reader, leader, at->task.signal);
	const uint64_t head = signal + at->signal.thread_head;
	uint64_t link = xp_linux_word(reader, signal, at->signal.thread_head);

	*is_alone = xp_linux_word(reader, link, 0) == head;
	if (!sp)
		return leader;
	for (int i = 0; link && link != head && i < MAX_THREADS;
	     i++, link = xp_linux_word(reader, link, 0))
		if (has_stack(xp_linux_word(reader, link - at->task.thread_node, at->task.stack),
		              sp))
			return link - at->task.thread_node;
	return 0;
}

static bool search_by(const struct xp_task_list *list, uint64_t tables, bool by_tables,
                      struct answer *answer)
{
	const struct xp_linux_reader *reader = list->reader;
	const uint64_t sp = answer->stack;
	size_t matches = 0;

	for (size_t i = 0; i < list->processes.count; i++) {
		const struct process *process = &list->processes.items[i];
		bool is_alone;

		if (!(by_tables && tables && process->tables == tables) &&
		    !has_stack(process->stack, sp))
			continue;
		const uint64_t task = find_thread(reader, process->task, sp, &is_alone);
		const uint64_t own = tables_of_task(reader, task);

		// A kernel thread runs on anyone's tables. A process on others has since done an
		// exec.
		if (!task || (own ? own != tables : !sp))
			continue;
		// After a vfork() two processes share their tables.
		if (matches++ || !xp_running_task_read(reader, task, &answer->task))
			return false;
		answer->start_time = xp_linux_word(reader, task, reader->at.task.start_time);
		if (!sp && !is_alone) {
			answer->task.tid = 0;
			answer->task.name[0] = '\0';
		}
	}
	return matches;
}

/** A kernel thread is found by its stack, with no walk of the threads whose tables it borrows. */
static bool search(const struct xp_task_list *list, uint64_t tables, struct answer *answer)
{
	return (answer->stack && search_by(list, tables, false, answer)) ||
	       search_by(list, tables, true, answer);
}

static const struct answer *find_answer(struct xp_task_list *list, uint64_t root, uint64_t stack,
                                        uint64_t time)
{
	for (struct answer *known = list->answers; known < list->answers + NR_ANSWERS; known++)
		if (known->batch == list->batch && known->root == root && known->stack == stack)
			return known;
	struct answer *answer = &list->answers[list->nr_answers++ % NR_ANSWERS];
	const uint64_t tables = tables_of_root(list->reader, root);

	*answer = (struct answer){ .batch = list->batch, .root = root, .stack = stack };
	answer->is_found = search(list, tables, answer);
	if (!answer->is_found && (!list->listed_ns || time > list->listed_ns + RELIST_NS)) {
		list->listed_ns = time;
		read_processes(list);
		answer->is_found = search(list, tables, answer);
	}
	return answer;
}

/** Stacks and page tables are used again at once, so a task that began later is another. */
static bool had_started(struct xp_task_list *list, uint64_t start_time, uint64_t time)
{
	if (list->timed_batch != list->batch && (list->clock || !list->timed_batch)) {
		list->timed_batch = list->batch;
		list->guest_ns =
			XP_MAX(list->guest_ns, xp_linux_word(list->reader, list->clock, 0));
		list->now_ns = list->guest->now(list->guest->context);
	}
	return start_time + list->now_ns <= list->guest_ns + time;
}

const struct xp_running_task *xp_task_list_find(struct xp_task_list *list,
                                                const struct xenprof_question *question,
                                                const struct xenprof_capture *capture)
{
	const bool in_user = capture ? capture->flags & XENPROF_CAPTURE_USER_MODE
	                             : question->layer == XENPROF_LAYER_USER;
	uint64_t sp = 0;

	if (!in_user && !capture)
		return NULL;
	if (!in_user) {
		const struct xenprof_segment *interrupted =
			&capture->segments[XENPROF_SEGMENT_INTERRUPTED];

		sp = interrupted->size ? interrupted->address : capture->regs[XENPROF_REG_SP];
		sp -= sp % XP_PAGE_BYTES;
	}
	const struct answer *answer =
		find_answer(list, question->address_space / XP_PAGE_BYTES, sp, question->time_ns);

	return answer->is_found && had_started(list, answer->start_time, question->time_ns)
	               ? &answer->task
	               : NULL;
}
