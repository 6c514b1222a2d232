// SPDX-License-Identifier: GPL-3.0-or-later
// Sending an agent only what has changed in a user stack, as XENPROF_MSG_CHANGES. Most of a stack
// is as it was at its thread's last sample, and each page costs a guest thousands of instructions
// to copy from dom0.
#pragma once

#include "lib/protocol/wire.h"

#include "abi/agent.h"

/** The windows of abi/agent.h. Each end of a connection has its own, which only free() releases. */
struct xp_stack_windows;

struct xp_stack_windows *xp_stack_windows_new(void);

/** A message is the head, a question, the first @kept bytes of its capture, and the blocks. */
struct xp_stack_changes {
	struct xenprof_changes head;
	size_t kept, block_bytes;
	uint64_t blocks[XENPROF_WINDOW_BLOCKS][XENPROF_BLOCK_BYTES / sizeof(uint64_t)];
};

/** Returns false if @capture is better sent whole. Otherwise @out must be sent. */
bool xp_stack_changes_find(struct xp_stack_windows *windows, const struct xenprof_capture *capture,
                           struct xp_stack_changes *out);
/**
 * Turn @message into the XENPROF_MSG_SAMPLE that it stands for, which lasts until the next call.
 * Returns false if it is malformed.
 */
bool xp_stack_changes_apply(struct xp_stack_windows *windows, struct xp_message *message);
