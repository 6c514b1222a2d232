// SPDX-License-Identifier: GPL-3.0-or-later
// What the user asked of a session.
#pragma once

#include <popt.h>

#include "coordinator/sources/source.h"

/** Lists end in NULL, and each item may hold several, separated by commas. */
struct xp_options {
	const char *output;
	double seconds; // 0 for no limit
	const char *const *command;
	const char **active, **passive, **private, **images;
	int allow_absent;
	const char *xen_image, *vmlinux;
	struct xp_source_options source;
	uint64_t max_bytes;
	int quiet;
	bool is_detached; // `stop` and `status` are to find it
	bool is_serving;  // the output is then a history's directory
};

/** The options of `record`, `start` and `top`. */
extern const struct poptOption xp_session_options[];
/** Check what was parsed by them. @command may be empty. */
XP_RESULT xp_options_finish(const char *const *command, struct xp_options *out);
