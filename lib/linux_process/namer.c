// SPDX-License-Identifier: GPL-3.0-or-later
// A sample's task, from its words or else the task list, and then its frames as an agent joins
// them.
#include "lib/linux_process/namer.h"

#include <string.h>

#include "lib/arch/registry.h"
#include "lib/guest/fields.h"
#include "lib/linux_blocked/threads.h"
#include "lib/linux_process/address_spaces.h"
#include "lib/linux_task/paths.h"
#include "lib/linux_task/task_list.h"
#include "lib/util/hash.h"

#define SAVE_SP_BYTES 16 // within which entry_SYSCALL_64 has stored the user's stack pointer
#define CGROUP_BITS 8
#define CGROUP_RETRY_NS XP_NS_PER_S

struct known_cgroup {
	uint64_t key;
	char *path;
	uint64_t retry_ns; // with no path
};

/** Where the user's registers are in no frame on the stack. */
struct syscall_code {
	struct xp_code_range entry, exit;
};

struct linux_namer {
	struct xp_guest_namer base;
	const struct xp_guest *guest;
	struct xp_linux_kernel *kernel;
	struct xp_phases phases;
	struct syscall_code syscalls;
	struct xp_linux_reader reader;
	struct xp_task_fields places;
	struct xp_task_list *list;       // NULL if tasks cannot be told
	struct xp_resident_files *files; // or NULL
	struct xp_address_spaces *spaces;
	struct xp_running_task task; // of the last sample that had words
	bool has_words;              // whether this one has
	struct known_cgroup cgroups[1 << CGROUP_BITS];
};

static struct xp_frame_ref locate_in_kernel(void *context, uint64_t address)
{
	const struct linux_namer *namer = context;

	return xp_linux_kernel_locate(namer->kernel, address);
}

/**
 * KPTI changes page tables at each end of a system call, which is slow, and with the stack pointer
 * lent for it. All other registers are the user's there.
 */
static void cross_syscall_code(const struct linux_namer *namer,
                               const struct xenprof_capture *capture, struct xp_user_regs *entry)
{
	const struct syscall_code *code = &namer->syscalls;
	const uint64_t ip = capture->regs[XENPROF_REG_IP];
	const uint64_t user_ip = capture->regs[xp_host_arch->syscall_return_reg];
	uint64_t sp = 0;

	if (ip - code->entry.address < code->entry.size)
		sp = namer->task.words[XP_TASK_ENTRY_SP];
	else if (ip - code->exit.address < code->exit.size && !entry->known &&
	         user_ip == namer->task.words[XP_TASK_USER_IP])
		sp = capture->segments[XENPROF_SEGMENT_USER].address;
	if (!sp)
		return;
	memcpy(entry->regs, capture->regs, sizeof(entry->regs));
	entry->regs[XENPROF_REG_IP] = user_ip;
	entry->regs[XENPROF_REG_SP] = sp;
	entry->known = (1U << XENPROF_NR_REGS) - 1;
}

static unsigned int unwind_kernel(void *context, const struct xenprof_capture *capture,
                                  struct xp_user_regs *entry, struct xp_description *out)
{
	const struct linux_namer *namer = context;
	struct xp_trace trace;

	xp_linux_kernel_unwind(namer->kernel, capture, &trace, entry);
	xp_linux_kernel_locate_all(namer->kernel, &trace, out->frames);
	out->depth = trace.depth;
	out->end = trace.end;
	if (trace.end != XENPROF_END_NO_USER)
		return 0;
	if (trace.depth == 1 && namer->has_words)
		cross_syscall_code(namer, capture, entry);
	const unsigned int phases = xp_phases_of_trace(&namer->phases, &trace);

	// The stack is the next task's before current_task is.
	if (phases & XP_IN_SWITCH)
		out->end = XENPROF_END_NOT_CAPTURED;
	return phases;
}

static const struct xp_kernel_frames kernel_frames = { .locate = locate_in_kernel,
	                                               .unwind = unwind_kernel };

static const char *find_cgroup(struct linux_namer *namer, const struct xp_running_task *task,
                               uint64_t time)
{
	if (!task->words[XP_TASK_CGROUP])
		return NULL;
	const uint64_t key = xp_hash_mix(
		xp_hash_mix(task->words[XP_TASK_CGROUP], task->words[XP_TASK_CGROUP_SERIAL]),
		task->words[XP_TASK_V1_SERIAL]);
	struct known_cgroup *known = &namer->cgroups[xp_hash_address(key, CGROUP_BITS)];

	if (known->key != key || (!known->path && time >= known->retry_ns)) {
		free(known->path);
		*known = (struct known_cgroup){ .key = key,
			                        .path = xp_path_of_cgroup(&namer->reader, task),
			                        .retry_ns = time + CGROUP_RETRY_NS };
	}
	return known->path;
}

static void describe_thread(struct linux_namer *namer, const struct xp_running_task *task,
                            uint64_t time, struct xp_description *out)
{
	out->has_thread = task;
	out->pid = task ? task->pid : 0;
	out->tid = task ? task->tid : 0;
	out->process_name = task && *task->process_name ? task->process_name : NULL;
	out->thread_name = task && *task->name ? task->name : NULL;
	out->cgroup = task ? find_cgroup(namer, task, time) : NULL;
	out->serves = XENPROF_UNKNOWN;
}

static void describe_frames(struct linux_namer *namer, const struct xp_running_task *task,
                            const struct xenprof_question *question,
                            const struct xenprof_capture *capture, struct xp_description *out)
{
	struct xp_join join = {
		.frames = &kernel_frames,
		.kernel = namer,
		.stacks = namer->guest->stacks,
		.is_kernel_thread = task && task->is_kernel,
		.knows_thread = task,
		.has_user_memory = task && task->has_own_tables,
	};

	xp_linux_kernel_prepare(namer->kernel, question->time_ns);
	xp_address_spaces_join(namer->spaces, task, &join, question, capture, out);
}

static void describe(struct xp_guest_namer *base, const struct xenprof_question *question,
                     const struct xenprof_capture *capture, struct xp_description *out)
{
	struct linux_namer *namer = (struct linux_namer *)base;
	const struct xenprof_words *words =
		namer->list ? xp_capture_words(capture, &base->fields) : NULL;
	const struct xp_running_task *task = NULL;

	namer->has_words = words && xp_running_task_of_words(&namer->places, words, &namer->task);
	if (namer->has_words)
		task = &namer->task;
	else if (!words && namer->list)
		task = xp_task_list_find(namer->list, question, capture);
	if (task && task->pid && base->threads)
		xp_threads_hint(base->threads, task->words[XP_TASK]);
	describe_frames(namer, task, question, capture, out);
	// The page tables may have passed to a process that has done an exec since.
	if (!words && task && question->layer == XENPROF_LAYER_USER &&
	    !xp_address_spaces_had_code(namer->spaces, question->ip))
		task = NULL;
	describe_thread(namer, task, question->time_ns, out);
}

static void describe_sleeper(void *context, const struct xp_running_task *task, uint64_t time_ns,
                             const struct xenprof_capture *capture, struct xp_description *out)
{
	struct linux_namer *namer = context;
	const struct xenprof_question question = { .time_ns = time_ns, .layer = XENPROF_LAYER_XEN };

	namer->has_words = false;
	describe_frames(namer, capture ? task : NULL, &question, capture, out);
	describe_thread(namer, task, time_ns, out);
}

static void begin_batch(struct xp_guest_namer *base)
{
	struct linux_namer *namer = (struct linux_namer *)base;

	xp_linux_kernel_begin_batch(namer->kernel);
	xp_address_spaces_begin_batch(namer->spaces);
	if (namer->list)
		xp_task_list_begin_batch(namer->list);
	if (namer->files)
		xp_resident_files_begin_batch(namer->files);
}

static void close_namer(struct xp_guest_namer *base)
{
	struct linux_namer *namer = (struct linux_namer *)base;

	for (size_t i = 0; i < XP_COUNT(namer->cgroups); i++)
		free(namer->cgroups[i].path);
	xp_linux_threads_drop(&base->threads);
	xp_address_spaces_drop(&namer->spaces);
	xp_resident_files_drop(&namer->files);
	xp_task_list_drop(&namer->list);
	xp_linux_kernel_drop(&namer->kernel);
	free(namer);
}

static struct xp_code_range find_function(const void *kernel, const char *name)
{
	const struct xp_symbol symbol = xp_linux_kernel_function(kernel, name);

	return (struct xp_code_range){ .address = symbol.address, .size = symbol.size };
}

static struct syscall_code find_syscall_code(const struct xp_linux_kernel *kernel)
{
	const uint64_t start = xp_linux_kernel_symbol(kernel, "entry_SYSCALL_64") + SAVE_SP_BYTES;
	const uint64_t size =
		xp_linux_kernel_symbol(kernel, "entry_SYSCALL_64_after_hwframe") - start;

	return (struct syscall_code){ .entry = { .address = start,
		                                 .size = size < XP_PAGE_BYTES ? size : 0 },
		                      .exit = find_function(kernel, "syscall_return_via_sysret") };
}

/** Returns what cannot be named, or NULL. */
static const char *open_tasks(struct linux_namer *namer, const struct xp_btf *btf)
{
	if (!btf)
		return "its kernel has no BTF, so its processes are told apart only by address "
		       "space";
	if (!xp_linux_reader_init(&namer->reader, namer->guest, namer->kernel, btf))
		return "its kernel's BTF does not show the running task, so its processes are told "
		       "apart only by address space";
	xp_task_fields_choose(&namer->reader, namer->guest->stacks, &namer->places,
	                      &namer->base.fields);
	// A PV guest's tables hold machine frames, which are in no order.
	if (namer->base.fields.direct_map && !namer->guest->cpu.is_pv)
		xp_guest_memory_set_direct_map(namer->guest->memory, namer->reader.root,
		                               namer->base.fields.direct_map,
		                               XENPROF_DIRECT_MAP_BYTES);
	namer->syscalls = find_syscall_code(namer->kernel);
	namer->list = xp_task_list_new(namer->guest, namer->kernel, &namer->reader);
	namer->base.threads =
		xp_linux_threads_new(&namer->reader, namer->kernel, btf, describe_sleeper, namer);
	namer->files = xp_resident_files_new(namer->guest, namer->kernel, btf);
	return namer->files ? NULL
	                    : "its kernel's BTF does not show the page cache, so its programs' "
	                      "code is unnamed";
}

struct xp_error *xp_linux_namer_open(const struct xp_guest *guest, struct xp_guest_namer **out)
{
	static const struct xp_guest_namer_ops ops = {
		.begin_batch = begin_batch,
		.describe = describe,
		.close = close_namer,
	};
	struct xp_linux_kernel *kernel = NULL;
	XP_AUTO(xp_btf) btf = NULL;
	struct xp_error *error = xp_linux_kernel_open(guest, &kernel, &btf);

	if (error)
		return error;
	struct linux_namer *namer = xp_alloc(1, sizeof(*namer));

	namer->base.ops = &ops;
	namer->guest = guest;
	namer->kernel = kernel;
	namer->phases = xp_phases_find(find_function, kernel);
	namer->base.shortfall = open_tasks(namer, btf);
	namer->spaces = xp_address_spaces_new(&namer->reader, namer->files);
	*out = &namer->base;
	return NULL;
}
