// SPDX-License-Identifier: GPL-3.0-or-later
// What /proc says of blocked threads. In the parser, each of these is one request to the broker.
#pragma once

#include "lib/blocked/threads.h"
#include "lib/sandbox/request.h"

#define XP_SLEEPER_TEXT_BYTES 8192
#define XP_SLEEPER_STACK_BYTES 16384

struct xp_proc_sleeper {
	uint64_t user_ip, user_sp; // 0 if it has none
	uint32_t stack_size;
	bool is_stack_cut;
	char kernel_stack[XP_SLEEPER_TEXT_BYTES]; // as in /proc/PID/stack
	uint8_t stack[XP_SLEEPER_STACK_BYTES];    // from user_sp up
};

/** Of blocked threads, /proc/stat counts only those that wait for I/O. */
bool xp_proc_run_queues(struct xp_run_queues *out);
void xp_proc_thread_states(const uint64_t *tids, size_t count, uint8_t *states);
/** False unless thread @tid is blocked, and was at the same place throughout. */
bool xp_proc_sleeper(uint32_t tid, struct xp_proc_sleeper *out);

/** In the broker: serve XP_REQUEST_RUN_QUEUES, XP_REQUEST_THREAD_STATES or XP_REQUEST_SLEEPER. */
bool xp_proc_threads_serve(const struct xp_request *request, struct xp_reply *reply);
