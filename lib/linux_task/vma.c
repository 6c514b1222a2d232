// SPDX-License-Identifier: GPL-3.0-or-later
// Searching a process's mappings: a red-black tree before Linux 6.1, and a maple tree since.
#include "lib/linux_task/vma.h"

#include <string.h>

#define VM_EXEC 4
#define MAX_DEPTH 64

// A pointer to a maple node has the node's type in its low bits.
#define MAPLE_NODE_BYTES 256
#define MAPLE_TYPE(pointer) ((int64_t)((pointer) >> 3 & 15))

static uint64_t search_rb_tree(const struct xp_linux_reader *reader, uint64_t mm, uint64_t address)
{
	const struct xp_linux_layout *at = &reader->at;
	uint64_t node = xp_linux_word(reader, mm, at->mm.rb_node);

	for (int depth = 0; node && depth < MAX_DEPTH; depth++) {
		const uint64_t vma = node - at->vma.rb;

		if (address < xp_linux_word(reader, vma, at->vma.start))
			node = xp_linux_word(reader, vma, at->vma.rb_left);
		else if (address >= xp_linux_word(reader, vma, at->vma.end))
			node = xp_linux_word(reader, vma, at->vma.rb_right);
		else
			return vma;
	}
	return 0;
}

static uint64_t maple_slot(const struct xp_linux_reader *reader, const struct xp_maple_layout *at,
                           uint64_t pointer, uint64_t address)
{
	const uint64_t node = pointer - pointer % MAPLE_NODE_BYTES;
	uint64_t pivots[MAPLE_NODE_BYTES / 8];
	size_t i = 0;

	if ((uint64_t)at->nr_pivots > XP_COUNT(pivots) ||
	    !xp_guest_read(reader->memory, reader->root, node + at->pivot, pivots,
	                   8 * at->nr_pivots))
		return 0;
	// A pivot is its slot's last address. The last slot in use may have none.
	while (i < (size_t)at->nr_pivots && pivots[i] < address && (pivots[i] || !i))
		i++;
	return xp_linux_word(reader, node + 8 * i, at->slot);
}

static uint64_t search_maple_tree(const struct xp_linux_reader *reader, uint64_t mm,
                                  uint64_t address)
{
	const struct xp_linux_layout *at = &reader->at;
	uint64_t pointer = xp_linux_word(reader, mm, at->mm.ma_root);

	for (int depth = 0; pointer && depth < MAX_DEPTH; depth++) {
		if (MAPLE_TYPE(pointer) == at->maple_leaf.type)
			return maple_slot(reader, &at->maple_leaf, pointer, address);
		if (MAPLE_TYPE(pointer) == at->maple_arange.type)
			pointer = maple_slot(reader, &at->maple_arange, pointer, address);
		else if (MAPLE_TYPE(pointer) == at->maple_range.type)
			pointer = maple_slot(reader, &at->maple_range, pointer, address);
		else
			break;
	}
	return 0;
}

static bool find_vma(const struct xp_linux_reader *reader, const struct xp_running_task *task,
                     uint64_t address, struct xp_vma *out)
{
	const struct xp_linux_layout *at = &reader->at;
	const uint64_t mm = task->words[XP_TASK_MM];
	const uint64_t vma = at->mm.ma_root != -1 ? search_maple_tree(reader, mm, address)
	                                          : search_rb_tree(reader, mm, address);

	*out = (struct xp_vma){ .start = xp_linux_word(reader, vma, at->vma.start),
		                .end = xp_linux_word(reader, vma, at->vma.end),
		                .file = xp_linux_word(reader, vma, at->vma.file) };
	if (out->file)
		out->offset = xp_linux_word(reader, vma, at->vma.pgoff) * XP_PAGE_BYTES;
	// The tree may have changed under the search.
	return address >= out->start && address < out->end &&
	       xp_linux_word(reader, vma, at->vma.mm) == mm &&
	       xp_linux_word(reader, vma, at->vma.flags) & VM_EXEC;
}

bool xp_vma_find(const struct xp_linux_reader *reader, const struct xp_running_task *task,
                 uint64_t address, struct xp_vma *out)
{
	if (find_vma(reader, task, address, out))
		return true;
	// A busy process frees the nodes that cached frames point to.
	xp_guest_memory_refresh(reader->memory);
	return find_vma(reader, task, address, out);
}

bool xp_mm_was_alive(const struct xp_linux_reader *reader, const struct xp_running_task *task)
{
	const uint64_t mm = task->words[XP_TASK_MM];

	return xp_linux_word(reader, mm, reader->at.mm.ctx_id) == task->words[XP_TASK_MM_ID] &&
	       xp_linux_u32(reader, mm, reader->at.mm.mm_users);
}

bool xp_mm_is_alive(const struct xp_linux_reader *reader, const struct xp_running_task *task,
                    uint64_t *tlb_gen)
{
	const struct xp_linux_layout *at = &reader->at;
	const uint64_t last = XP_MAX(XP_MAX((uint64_t)at->mm.ctx_id, (uint64_t)at->mm.tlb_gen),
	                             (uint64_t)at->mm.mm_users);
	uint8_t mm[XP_PAGE_BYTES];
	uint64_t id;
	uint32_t users;

	if (last > sizeof(mm) - 8 ||
	    !xp_linux_copy_now(reader, task->words[XP_TASK_MM], mm, last + 8))
		return false;
	memcpy(&id, mm + at->mm.ctx_id, sizeof(id));
	memcpy(&users, mm + at->mm.mm_users, sizeof(users));
	memcpy(tlb_gen, mm + at->mm.tlb_gen, sizeof(*tlb_gen));
	return id == task->words[XP_TASK_MM_ID] && users;
}

uint64_t xp_mm_root(const struct xp_linux_reader *reader, const struct xp_running_task *task)
{
	const uint64_t pgd = xp_linux_word(reader, task->words[XP_TASK_MM], reader->at.mm.pgd);
	struct xp_guest_page page;

	return pgd && xp_guest_translate(reader->memory, reader->root, pgd, &page) ? page.frame : 0;
}
