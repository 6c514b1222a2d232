// SPDX-License-Identifier: GPL-3.0-or-later
// Naming a sealed guest's samples from its memory alone. Each operating system has a namer.
#pragma once

#include "lib/blocked/threads.h"
#include "lib/guest/memory.h"
#include "lib/process/frame_ref.h"

#include "abi/fields.h"

/** A vCPU's state, as Xen tells it. */
struct xp_guest_cpu {
	uint64_t root; // the frame of its top page table, which under KPTI may be the user's
	uint64_t ip, sp;
	uint64_t per_cpu; // as XENPROF_WORD_PER_CPU, or 0 if that cannot be told
	uint64_t syscall_entry;
	uint64_t idt;              // of an HVM or PVH guest
	uint64_t page_fault_entry; // of a PV guest
	bool is_pv, in_kernel;
};

/** What the search for a kernel has found, so that its fingerprint needs no second search. */
struct xp_kernel_landmarks {
	uint64_t root;          // the frame of a top page table that maps it all
	uint64_t banner;        // linux_banner
	uint64_t build_id_note; // the header of its own note
	uint64_t text_start, text_end;
};

/** What a namer is given. It outlives the namer. */
struct xp_guest {
	struct xp_guest_memory *memory;
	struct xp_guest_cpu cpu;
	bool stacks; // whether callers are wanted
	/**
	 * Trade @bytes, which this frees, for a read-only copy that guests with the very same bytes
	 * have in common. It is aligned to a page, and lasts as the guest does.
	 */
	const void *(*share)(void *context, void *bytes, size_t size);
	/** The time on the samples' clock. It costs as much as reading a frame. */
	uint64_t (*now)(void *context);
	void *context;
	struct xp_kernel_landmarks *landmarks; // or NULL. An opener fills in those that it knows
};

struct xp_guest_namer;

struct xp_guest_namer_ops {
	/** A batch follows, all sampled before this call. The memory has been refreshed. */
	void (*begin_batch)(struct xp_guest_namer *namer);
	/** @capture may be NULL, and lacks its words if it was made before they were asked for. */
	void (*describe)(struct xp_guest_namer *namer, const struct xenprof_question *question,
	                 const struct xenprof_capture *capture, struct xp_description *out);
	void (*close)(struct xp_guest_namer *namer);
};

/** The first member of each system's own struct. */
struct xp_guest_namer {
	const struct xp_guest_namer_ops *ops;
	struct xenprof_fields fields; // what its captures are to hold
	struct xp_threads *threads;   // for surveys of those that are blocked; or NULL
	const char *shortfall;        // what cannot be named and why, for the report; or NULL
};

/** The first look. XP_ERR_NOT_FOUND means that the guest runs no such system, or not yet. */
typedef struct xp_error *xp_guest_namer_opener(const struct xp_guest *guest,
                                               struct xp_guest_namer **out);
