// SPDX-License-Identifier: GPL-3.0-or-later
// Noticing that a guest has left the kernel that was looked at. Xen need not hear of a kexec, and
// does not of a resume from hibernation.
#pragma once

#include "lib/guest/namer.h"

/** All zeros watches nothing. */
struct xp_kernel_watch {
	struct xp_guest_page entry, note; // the pages of its system call entry and its build-id
	size_t note_offset;
	uint8_t note_bytes[32];
	uint64_t checked_ns;
	bool saw_loader; // the last kernel sample was outside any kernel's addresses
};

/** Call after a look that has filled in @guest's landmarks. */
void xp_kernel_watch_begin(struct xp_kernel_watch *watch, const struct xp_guest *guest);
/** Whether this sample proves that another kernel runs. Few calls read any memory. */
bool xp_kernel_was_replaced(struct xp_kernel_watch *watch, struct xp_guest_memory *memory,
                            const struct xenprof_question *question);
