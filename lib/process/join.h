// SPDX-License-Identifier: GPL-3.0-or-later
// Joining a Linux sample's kernel frames and user frames into one stack.
#pragma once

#include "lib/process/phases.h"
#include "lib/process/user_stack.h"
#include "lib/unwind/kernel.h"

struct xp_kernel_frames {
	struct xp_frame_ref (*locate)(void *kernel, uint64_t address);
	/**
	 * Add @capture's kernel frames to @out, and say how they end. If that is at the entry from
	 * user code, fill in @entry and return the phases that they pass through.
	 */
	unsigned int (*unwind)(void *kernel, const struct xenprof_capture *capture,
	                       struct xp_user_regs *entry, struct xp_description *out);
};

/** What a namer knows of one sample, beside its question and capture. */
struct xp_join {
	const struct xp_kernel_frames *frames;
	void *kernel;
	struct xp_user_context user;
	bool stacks; // whether callers are wanted
	// For a sample in the kernel:
	bool is_kernel_thread;
	bool knows_thread;    // so the registers saved at the entry are of @user's process
	bool has_user_memory; // the page tables were that process's too
};

/** Set the frames of @out and their end. @capture may be NULL. */
void xp_join_frames(const struct xp_join *join, const struct xenprof_question *question,
                    const struct xenprof_capture *capture, struct xp_description *out);
