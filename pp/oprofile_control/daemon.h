// SPDX-License-Identifier: GPL-3.0-or-later
// What stands in for OProfile's daemon: a detached session in dom0, and the agent in a guest.
#pragma once

#include <glib.h>

#include "lib/util/error.h"

struct xp_daemon {
	bool (*is_running)(void);
	struct xp_error *(*start)(GKeyFile *settings);
	/** These two are for one that is running. */
	struct xp_error *(*dump)(void);
	struct xp_error *(*stop)(void);
};

extern const struct xp_daemon xp_session_daemon, xp_agent_daemon;
