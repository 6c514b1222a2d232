// SPDX-License-Identifier: GPL-3.0-or-later
// One table says which words stand for a task, whether Xen copies them or they are read later.
#include "lib/linux_task/running_task.h"

#include <string.h>

#include "lib/arch/registry.h"
#include "lib/guest/fields.h"

#define PF_KTHREAD 0x00200000
#define PID_MAX_LIMIT (4 << 20)

#define PER_CPU XP_NR_TASK_WORDS
#define WORD(from, member)                                                                         \
	{                                                                                          \
		.base = (from), .at = offsetof(struct xp_linux_layout, member)                     \
	}

static const struct {
	uint16_t base, at;
} sources[XP_NR_TASK_WORDS] = {
	[XP_TASK] = WORD(PER_CPU, per_cpu.current_task),
	[XP_TASK_TOP_OF_STACK] = WORD(PER_CPU, per_cpu.top_of_stack),
	[XP_TASK_LOADED_MM] = WORD(PER_CPU, per_cpu.loaded_mm),
	[XP_TASK_ENTRY_SP] = WORD(PER_CPU, per_cpu.entry_sp),
	[XP_TASK_USER_IP] = WORD(XP_TASK_TOP_OF_STACK, user_regs.ip),
	[XP_TASK_FLAGS] = WORD(XP_TASK, task.flags),
	[XP_TASK_MM] = WORD(XP_TASK, task.mm),
	[XP_TASK_IDS] = WORD(XP_TASK, task.pid),
	[XP_TASK_PARENT] = WORD(XP_TASK, task.real_parent),
	[XP_TASK_LEADER] = WORD(XP_TASK, task.group_leader),
	[XP_TASK_NAME] = WORD(XP_TASK, task.comm),
	[XP_TASK_NAME_REST] = WORD(XP_TASK, task.comm_rest),
	[XP_TASK_CSS_SET] = WORD(XP_TASK, task.cgroups),
	[XP_TASK_LEADER_NAME] = WORD(XP_TASK_LEADER, task.comm),
	[XP_TASK_LEADER_NAME_REST] = WORD(XP_TASK_LEADER, task.comm_rest),
	[XP_TASK_MMAP_BASE] = WORD(XP_TASK_MM, mm.mmap_base),
	[XP_TASK_EXEC_VM] = WORD(XP_TASK_MM, mm.exec_vm),
	[XP_TASK_START_CODE] = WORD(XP_TASK_MM, mm.start_code),
	[XP_TASK_END_CODE] = WORD(XP_TASK_MM, mm.end_code),
	[XP_TASK_START_STACK] = WORD(XP_TASK_MM, mm.start_stack),
	[XP_TASK_MM_ID] = WORD(XP_TASK_MM, mm.ctx_id),
	[XP_TASK_TLB_GEN] = WORD(XP_TASK_MM, mm.tlb_gen),
	[XP_TASK_VDSO] = WORD(XP_TASK_MM, mm.vdso),
	[XP_TASK_VDSO_IMAGE] = WORD(XP_TASK_MM, mm.vdso_image),
	[XP_TASK_EXE_FILE] = WORD(XP_TASK_MM, mm.exe_file),
	[XP_TASK_EXE_MNT] = WORD(XP_TASK_EXE_FILE, file.mnt),
	[XP_TASK_EXE_DENTRY] = WORD(XP_TASK_EXE_FILE, file.dentry),
	[XP_TASK_EXE_INODE] = WORD(XP_TASK_EXE_FILE, file.inode),
	[XP_TASK_EXE_CTIME] = WORD(XP_TASK_EXE_INODE, inode.ctime_nsec),
	[XP_TASK_CGROUP] = WORD(XP_TASK_CSS_SET, cgroup.dfl_cgrp),
	[XP_TASK_V1_CSS] = WORD(XP_TASK_CSS_SET, cgroup.v1_css),
	// A struct cgroup begins with a css of its own.
	[XP_TASK_CGROUP_SERIAL] = WORD(XP_TASK_CGROUP, cgroup.serial_nr),
	[XP_TASK_V1_SERIAL] = WORD(XP_TASK_V1_CSS, cgroup.serial_nr),
};

_Static_assert(XP_NR_TASK_WORDS <= XENPROF_MAX_FIELDS, "a capture holds them all");
_Static_assert(XP_NR_TASK_WORDS - XP_TASK_EXE_MNT <= XENPROF_MAX_LASTING_WORDS, "Xen keeps them");

static int64_t offset_of_word(const struct xp_linux_reader *reader, size_t word)
{
	return *(const int64_t *)((const char *)&reader->at + sources[word].at);
}

/** 0 if it is not where Linux puts it. */
static uint64_t find_direct_map(const struct xp_linux_reader *reader)
{
	const uint64_t from = xp_host_arch->direct_map_start;
	xp_guest_pages pages = { 0 };
	uint64_t start = 0;

	xp_guest_list_pages(reader->memory, reader->root, from, -from / XP_PAGE_BYTES, 1, &pages);
	if (pages.count)
		start = pages.items[0].address - pages.items[0].frame * XP_PAGE_BYTES;
	free(pages.items);
	return start < from || start % xp_host_arch->region_step ? 0 : start;
}

void xp_task_fields_choose(const struct xp_linux_reader *reader, bool stacks,
                           struct xp_task_fields *places, struct xenprof_fields *out)
{
	uint8_t *index = places->index;

	*out = (struct xenprof_fields){ .flags = XENPROF_FIELDS_IP_FRAME,
		                        .kernel_root = reader->root,
		                        .direct_map = find_direct_map(reader) };
	for (size_t i = 0; i < XP_NR_TASK_WORDS; i++) {
		const bool is_per_cpu = sources[i].base == PER_CPU;
		const uint32_t base = is_per_cpu ? XENPROF_WORD_PER_CPU : index[sources[i].base];
		const int64_t offset = offset_of_word(reader, i);
		const bool is_for_stacks = is_per_cpu && i != XP_TASK;

		index[i] = (is_per_cpu || base) && offset != -1 && (stacks || !is_for_stacks)
		                   ? xp_fields_add(out, base, offset)
		                   : 0;
		// In user mode the capture's registers say the same.
		if (index[i] && (i == XP_TASK_TOP_OF_STACK || i == XP_TASK_ENTRY_SP))
			out->fields[out->count - 1].is_for_kernel = true;
	}
	// An mm holds on to its program, and a css_set never changes its cgroups.
	if (index[XP_TASK_MM_ID] && index[XP_TASK_EXE_FILE]) {
		out->lasting = index[XP_TASK_EXE_FILE] + 1;
		out->keys[0] = index[XP_TASK_MM_ID];
		out->keys[1] = index[XP_TASK_EXE_FILE];
		out->keys[2] = index[XP_TASK_CSS_SET];
	}
	out->process = index[XP_TASK_MM_ID];
	out->process_code = index[XP_TASK_EXEC_VM];
	out->user_stack_end = index[XP_TASK_START_STACK];
	// Without loaded_mm, what lies at the user's addresses may be another process's.
	if (index[XP_TASK_LOADED_MM] && reader->at.user_regs.sp != -1) {
		out->user_ip = index[XP_TASK_USER_IP];
		out->user_sp = (struct xenprof_field){ .base = index[XP_TASK_TOP_OF_STACK],
			                               .offset = reader->at.user_regs.sp };
	}
	xp_fields_finish(out);
}

static void copy_name(char *name, const uint64_t *words)
{
	memcpy(name, words, XP_COMM_BYTES);
	name[XP_COMM_BYTES - 1] = '\0';
}

static bool interpret(struct xp_running_task *task)
{
	const uint64_t *words = task->words;

	task->tid = (uint32_t)words[XP_TASK_IDS];
	task->pid = words[XP_TASK_IDS] >> 32;
	task->is_kernel = words[XP_TASK_FLAGS] & PF_KTHREAD;
	copy_name(task->name, &words[XP_TASK_NAME]);
	copy_name(task->process_name,
	          &words[task->pid == task->tid ? XP_TASK_NAME : XP_TASK_LEADER_NAME]);
	if (task->pid || task->tid)
		return task->pid - 1 < PID_MAX_LIMIT && task->tid - 1 < PID_MAX_LIMIT;
	// Each CPU has an idle task, swapper/N. They are one thread here, as they are to perf.
	const bool is_idle = !strncmp(task->name, "swapper", 7);

	task->name[7] = task->process_name[7] = '\0';
	task->is_kernel = true;
	return is_idle;
}

bool xp_running_task_of_words(const struct xp_task_fields *places,
                              const struct xenprof_words *words, struct xp_running_task *out)
{
#pragma GCC unroll 64
	for (size_t i = 0; i < XP_NR_TASK_WORDS; i++)
		out->words[i] = places->index[i] ? words->words[places->index[i]] : 0;
	out->has_own_tables = !places->index[XP_TASK_LOADED_MM] ||
	                      out->words[XP_TASK_LOADED_MM] == out->words[XP_TASK_MM];
	out->ip_frame = out->has_own_tables ? words->words[XENPROF_WORD_IP_FRAME] : 0;
	if (!interpret(out))
		return false;
	// The threads that io_uring and vhost add to a process never leave the kernel.
	out->is_kernel |= places->index[XP_TASK_USER_IP] && !out->words[XP_TASK_USER_IP] &&
	                  xp_word_is_known(words, places->index[XP_TASK_USER_IP]);
	return true;
}

bool xp_running_task_read(const struct xp_linux_reader *reader, uint64_t task,
                          struct xp_running_task *out)
{
	*out = (struct xp_running_task){ .words[XP_TASK] = task };
	for (size_t i = 0; i < XP_NR_TASK_WORDS; i++)
		if (sources[i].base != PER_CPU)
			out->words[i] = xp_linux_word(reader, out->words[sources[i].base],
			                              offset_of_word(reader, i));
	return interpret(out);
}

bool xp_task_is_there(const struct xp_linux_reader *reader, const struct xp_running_task *task)
{
	const uint64_t *words = task->words;

	return xp_linux_word(reader, words[XP_TASK], reader->at.task.pid) == words[XP_TASK_IDS] &&
	       xp_linux_word(reader, words[XP_TASK], reader->at.task.mm) == words[XP_TASK_MM];
}
