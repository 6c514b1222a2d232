// SPDX-License-Identifier: GPL-3.0-or-later
// Noticing that a guest has left the kernel that was looked at, from its samples' page tables.
#include "lib/guest/kernel_watch.h"

#include <string.h>

#include "lib/arch/registry.h"

#define CHECK_NS XP_NS_PER_S

static bool read_note(const struct xp_kernel_watch *watch, struct xp_guest_memory *memory,
                      uint8_t *out)
{
	uint8_t page[XP_PAGE_BYTES];

	if (!xp_guest_copy_pages(memory, &watch->note, 1, page))
		return false;
	memcpy(out, page + watch->note_offset, sizeof(watch->note_bytes));
	return true;
}

void xp_kernel_watch_begin(struct xp_kernel_watch *watch, const struct xp_guest *guest)
{
	const struct xp_kernel_landmarks *kernel = guest->landmarks;
	struct xp_kernel_watch fresh = {
		.note_offset = XP_MIN(kernel->build_id_note % XP_PAGE_BYTES,
		                      XP_PAGE_BYTES - sizeof(fresh.note_bytes)),
	};

	// A PV guest cannot replace its Linux.
	if (!guest->cpu.is_pv && kernel->build_id_note &&
	    xp_guest_translate(guest->memory, kernel->root, guest->cpu.syscall_entry,
	                       &fresh.entry) &&
	    xp_guest_translate(guest->memory, kernel->root, kernel->build_id_note, &fresh.note) &&
	    read_note(&fresh, guest->memory, fresh.note_bytes))
		*watch = fresh;
}

static bool is_due(struct xp_kernel_watch *watch, const struct xenprof_question *question)
{
	const bool saw_loader = watch->saw_loader;

	watch->saw_loader = question->ip < xp_host_arch->kernel_space;
	return saw_loader || watch->saw_loader || question->time_ns > watch->checked_ns + CHECK_NS;
}

bool xp_kernel_was_replaced(struct xp_kernel_watch *watch, struct xp_guest_memory *memory,
                            const struct xenprof_question *question)
{
	const uint64_t root = question->address_space / XP_PAGE_BYTES;
	uint8_t note[sizeof(watch->note_bytes)];
	struct xp_guest_page page;

	// The tables of a process that has exited prove nothing, and no longer map its sample.
	if (!watch->entry.address || question->layer != XENPROF_LAYER_KERNEL ||
	    !is_due(watch, question) || !xp_guest_translate(memory, root, question->ip, &page) ||
	    !page.executable)
		return false;
	watch->checked_ns = question->time_ns;
	// Even with KPTI, all of Linux's tables map its entry code.
	const bool has_moved = !xp_guest_translate(memory, root, watch->entry.address, &page) ||
	                       page.frame != watch->entry.frame;
	const bool has_changed =
		read_note(watch, memory, note) && memcmp(note, watch->note_bytes, sizeof(note));

	return (has_moved || has_changed) && xp_guest_memory_allowance(memory);
}
