// SPDX-License-Identifier: GPL-3.0-or-later
// The task that a sample found running, as words that were copied with it: it may be gone by now.
#pragma once

#include "lib/linux_task/layout.h"
#include "lib/process/tasks.h"

/** In the order of their copying, which keeps those of one page together. */
enum xp_task_word {
	XP_TASK,
	XP_TASK_TOP_OF_STACK,
	XP_TASK_LOADED_MM,
	XP_TASK_ENTRY_SP, // the user's, at this CPU's last system call
	XP_TASK_USER_IP,
	XP_TASK_FLAGS,
	XP_TASK_MM,
	XP_TASK_IDS,
	XP_TASK_PARENT,
	XP_TASK_LEADER,
	XP_TASK_NAME,
	XP_TASK_NAME_REST,
	XP_TASK_CSS_SET,
	XP_TASK_LEADER_NAME,
	XP_TASK_LEADER_NAME_REST,
	XP_TASK_MMAP_BASE,
	XP_TASK_EXEC_VM,
	XP_TASK_START_CODE,
	XP_TASK_END_CODE,
	XP_TASK_START_STACK,
	XP_TASK_MM_ID,   // never used again, unlike the address of the mm
	XP_TASK_TLB_GEN, // rises when a page that was in use is unmapped
	XP_TASK_VDSO,
	XP_TASK_VDSO_IMAGE,
	XP_TASK_EXE_FILE,
	XP_TASK_EXE_MNT, // this and the rest are lasting, as abi/fields.h has it
	XP_TASK_EXE_DENTRY,
	XP_TASK_EXE_INODE,
	XP_TASK_EXE_CTIME,
	XP_TASK_CGROUP,
	XP_TASK_V1_CSS,
	XP_TASK_CGROUP_SERIAL, // never used again
	XP_TASK_V1_SERIAL,
	XP_NR_TASK_WORDS
};

struct xp_running_task {
	uint64_t words[XP_NR_TASK_WORDS]; // 0 where they could not be read
	uint32_t pid, tid;                // tid is 0 if only the process is known
	char name[XP_COMM_BYTES], process_name[XP_COMM_BYTES];
	bool is_kernel;
	bool has_own_tables; // a switch loads the next task's before it leaves this one
	uint64_t ip_frame;   // of the user's address, or 0
};

/** Whether @address is in the code of @task's program itself. */
static inline bool xp_is_in_program(const struct xp_running_task *task, uint64_t address)
{
	return address >= task->words[XP_TASK_START_CODE] &&
	       address < task->words[XP_TASK_END_CODE];
}

/** Where each word is in a capture, or 0 if this kernel has no such member. */
struct xp_task_fields {
	uint8_t index[XP_NR_TASK_WORDS];
};

void xp_task_fields_choose(const struct xp_linux_reader *reader, bool stacks,
                           struct xp_task_fields *places, struct xenprof_fields *out);

/** Each returns false if the words are not those of a task. */
bool xp_running_task_of_words(const struct xp_task_fields *places,
                              const struct xenprof_words *words, struct xp_running_task *out);
/** The same words from the task_struct at @task, as it is now. */
bool xp_running_task_read(const struct xp_linux_reader *reader, uint64_t task,
                          struct xp_running_task *out);
/** Whether @task's task_struct is still its own. */
bool xp_task_is_there(const struct xp_linux_reader *reader, const struct xp_running_task *task);
