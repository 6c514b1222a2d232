// SPDX-License-Identifier: GPL-3.0-or-later
// What the agent's parser may ask of its broker, beside files. The function that
// sends a request in the parser is the one that serves it in the broker.
#pragma once

#include "lib/sandbox/fs.h"
#include "lib/sandbox/sandbox.h"

enum {
	XP_REQUEST_BPF_FUNCTIONS = XP_FIRST_OWN_REQUEST,
	XP_REQUEST_CGROUP_PATH, // id
	XP_REQUEST_CLOCK,
	XP_REQUEST_DRIVER,
	XP_REQUEST_KALLSYMS,
	XP_REQUEST_KEEP_RECORDING,
	XP_REQUEST_KERNEL_MEMORY, // address, size
	XP_REQUEST_LISTING,       // a directory's path
	XP_REQUEST_PERF_EVENT,    // stream, CPU, ring size
	XP_REQUEST_PERF_MAP,      // pid
	XP_REQUEST_READY,         // to serve a session
	XP_REQUEST_RUN_QUEUES,
	XP_REQUEST_SLEEPER,       // tid
	XP_REQUEST_THREAD_STATES, // tids, as text
};

/** A reply of any length comes as a file. The result is as for xp_read_whole(). */
static inline char *xp_ask_for_bytes(uint64_t type, const char *text, size_t *size)
{
	XP_AUTO_CLOSE int fd =
		xp_sandbox_call_for_fd(&(struct xp_request){ .type = type, .text = text });

	return xp_read_whole(fd, size);
}
