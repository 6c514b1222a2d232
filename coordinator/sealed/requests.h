// SPDX-License-Identifier: GPL-3.0-or-later
// What passes between a sealed guest's worker and the coordinator, beside abi/agent.h. Both are the
// same program, but the worker may have been taken over.
#pragma once

#include <sys/types.h>

#include "lib/guest/namer.h"
#include "lib/recording/recording.h"
#include "lib/sandbox/message.h"

#define XP_WINDOW_FRAMES 64
#define XP_WINDOW_BYTES ((size_t)XP_WINDOW_FRAMES * XP_PAGE_BYTES)

#define XP_NO_KERNEL_YET "it was running no kernel when it was looked at"
#define XP_ENDED_EARLY "it ended before it could be looked at"

#define XP_SAVED_FRAMES (32 * 1024)
#define XP_SAVED_CPU_NS (10 * (int64_t)XP_NS_PER_S)

struct xp_worker_orders {
	uint64_t hash_seed; // for tables, so that no guest can make two of them collide
	int64_t saved_frames, saved_cpu_ns; // the most that it may save up, and starts with
	bool names;                         // or else only the fingerprint is wanted
	bool stacks;
};

/** A table, by its contents. This only finds it: whoever uses it compares the bytes. */
struct xp_table_key {
	uint64_t size, hash[2];
};

/** Each gets a reply, but for the last. */
enum xp_reader_op {
	XP_READER_BEGIN,   // first, and only once: gives the vCPU's state, and the window
	XP_READER_READ,    // copy frames to the window
	XP_READER_NOW,     // the time on the samples' clock
	XP_READER_FIND,    // gives a table; or a draft to fill in, if there is none
	XP_READER_PUBLISH, // seals the draft, and gives the table that now has its key
	XP_READER_TRIM,    // the window's pages will not be needed for a while
};

struct xp_reader_request {
	uint32_t op;
	uint32_t count; // of frames
	union {
		pid_t pid;
		struct xp_table_key key;
		uint64_t frames[XP_WINDOW_FRAMES];
	};
};

struct xp_reader_reply {
	bool failed;   // after a READ or a NOW: the guest's memory cannot be had
	bool is_draft; // after a FIND
	enum xp_errc code;
	uint64_t time_ns;
	struct xp_guest_cpu cpu;
	char message[160]; // with the code, why BEGIN failed
};

/**
 * The body of LOOKED. Text follows: the namer's shortfall, or why there is no namer. A second one
 * says that the first no longer holds, and that the worker leaves.
 */
struct xp_look_result {
	uint32_t look;       // enum xp_look. With a system, the worker stays to name its samples
	uint16_t may_retry;  // the guest may still be booting
	uint16_t has_kernel; // the fingerprint is filled in
	uint64_t text_start, text_end; // of the kernel itself, or 0
	struct xp_fingerprint kernel;
	struct xenprof_fields fields;
};
