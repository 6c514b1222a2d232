// SPDX-License-Identifier: GPL-3.0-or-later
// What a broker lets its child do.
#pragma once

#include "lib/sandbox/request.h"

/** Any member may be NULL. Each function gets @context. */
struct xp_sandbox_policy {
	void *context;
	/** Whether @path may be read whatever it holds. */
	bool (*is_input)(void *context, const char *path);
	/** Whether another regular file may be. It is open at @fd, and @path has no links. */
	bool (*may_read)(void *context, const char *path, int fd);
	/** The one file, and the directory, that may be written. */
	const char *output, *output_directory;
	/** Grant a request of the program's own, or set errno and return false. */
	bool (*serve)(void *context, const struct xp_request *request, struct xp_reply *reply);
	/** The descriptors above 2 that the child keeps. */
	const int *kept_fds;
	size_t nr_kept_fds;
	/** For a child that talks to servers, and so must parse nothing of a guest's. */
	bool keeps_network;
};

/** Whether @fd holds a program, library, module, kernel or debug file. No core dump does. */
bool xp_is_program(int fd);
