// SPDX-License-Identifier: GPL-3.0-or-later
// Finding Windows' kernel, and learning from its own code where it keeps the running thread.
#pragma once

#include "lib/guest/namer.h"
#include "lib/windows/modules.h"

/** Indices of a capture's words. Each is 0 if the kernel does not show where that is. */
struct xp_windows_words {
	uint32_t pid, tid, name;  // the name has two
	uint32_t owner, attached; // processes: a thread may borrow another's address space
	uint32_t peb;
};

struct xp_windows_kernel {
	uint64_t base, size;
	uint64_t root;        // of the System process, which never ends; or 0
	uint64_t module_list; // or 0
	struct xp_windows_words words;
};

/** Whether @cpu may be Windows' at all. This reads nothing. */
bool xp_windows_is_possible(const struct xp_guest_cpu *cpu);
/** Find the kernel, reading it through @modules, and fill in the @fields that give out->words. */
XP_RESULT xp_windows_find_kernel(const struct xp_guest *guest, struct xp_pe_modules *modules,
                                 struct xenprof_fields *fields, struct xp_windows_kernel *out);
