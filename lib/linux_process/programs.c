// SPDX-License-Identifier: GPL-3.0-or-later
// ASLR moves a program and its libraries, but the libraries mostly keep their distances.
#include "lib/linux_process/programs.h"

#include "lib/util/hash.h"

#define MAX_MAPPINGS 64
#define MIDDLE (1ULL << 62) // keeps relative addresses from wrapping

static void clear_program(struct xp_program *program)
{
	xp_regions_drop(&program->own);
	xp_regions_drop(&program->libraries);
}

void xp_programs_clear(struct xp_programs *programs)
{
	for (size_t i = 0; i < XP_COUNT(programs->slots); i++)
		clear_program(&programs->slots[i]);
}

/** An inode's address is used again, and its file may be rewritten. Both change its ctime. */
static uint64_t key_of(const struct xp_running_task *task)
{
	const uint64_t *words = task->words;

	return xp_hash_mix(xp_hash_mix(words[XP_TASK_EXE_INODE], words[XP_TASK_EXE_CTIME]),
	                   words[XP_TASK_END_CODE] - words[XP_TASK_START_CODE]);
}

static struct xp_program *slot_of(struct xp_programs *programs, const struct xp_running_task *task)
{
	return &programs->slots[xp_hash_address(key_of(task), XP_PROGRAM_BITS)];
}

static struct xp_regions **regions_for(struct xp_program *program,
                                       const struct xp_running_task *task, uint64_t address,
                                       uint64_t *shift)
{
	const bool is_own = xp_is_in_program(task, address);

	*shift = MIDDLE - task->words[is_own ? XP_TASK_START_CODE : XP_TASK_MMAP_BASE];
	return is_own ? &program->own : &program->libraries;
}

void xp_programs_learn(struct xp_programs *programs, const struct xp_running_task *task,
                       uint64_t address, const struct xp_mapping *mapping)
{
	struct xp_program *program = slot_of(programs, task);
	uint64_t shift;

	// Anonymous code is nothing that another process would have.
	if (!task->words[XP_TASK_EXE_INODE] || !task->words[XP_TASK_END_CODE] || !*mapping->name)
		return;
	if (program->key != key_of(task))
		clear_program(program);
	program->key = key_of(task);
	struct xp_regions **regions = regions_for(program, task, address, &shift);

	if (xp_regions_count(*regions) >= MAX_MAPPINGS)
		xp_regions_drop(regions);
	xp_mapping_put(regions, shift, mapping);
}

bool xp_programs_recall(struct xp_programs *programs, const struct xp_running_task *task,
                        uint64_t address, struct xp_mapping *out)
{
	struct xp_program *program = slot_of(programs, task);
	uint64_t shift;
	struct xp_regions *regions = *regions_for(program, task, address, &shift);

	return program->key == key_of(task) && xp_mapping_get(regions, shift, address, out);
}
