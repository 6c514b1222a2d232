// SPDX-License-Identifier: GPL-3.0-or-later
// What a sandboxed child asks of its broker.
#pragma once

#include <limits.h>
#include <sys/types.h>

#include "lib/util/error.h"

#define XP_MAX_REPLY_BYTES (64 * 1024)
#define XP_FIRST_OWN_REQUEST 64 // the types below it are the sandbox's

struct xp_request {
	uint64_t type;
	uint64_t numbers[3];
	const char *text, *more_text; // never NULL in the broker
};

struct xp_reply {
	int fd;     // or -1
	void *data; // with room for XP_MAX_REPLY_BYTES in the broker, and for @size in the child
	size_t size;
};

#define XP_REFUSED EPERM // by the policy

enum {
	XP_REQUEST_FAIL, // the work's error: its code, errno, message and remedy
	XP_REQUEST_OPEN,
	XP_REQUEST_STAT,
	XP_REQUEST_REALPATH,
	XP_REQUEST_READLINK,
	XP_REQUEST_MKSTEMP,
	XP_REQUEST_RENAME,
	XP_REQUEST_UNLINK,
	XP_REQUEST_MKDIRS,
	XP_REQUEST_LIST,
};

/** Make this process the child, whose broker is at the other end of @socket. */
void xp_sandbox_set_broker(int socket);
/** Whether this is the child. */
bool xp_is_sandboxed(void);
/** In the child: ask the broker. If it fails or refuses, errno says why. @reply may be NULL. */
bool xp_sandbox_call(const struct xp_request *request, struct xp_reply *reply);
/** The same, for a reply that is only a descriptor. Returns that, or -1. */
int xp_sandbox_call_for_fd(const struct xp_request *request);
