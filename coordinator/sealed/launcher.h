// SPDX-License-Identifier: GPL-3.0-or-later
// The process that sealed guests' workers are forked from. It is this program run afresh, so they
// hold none of the coordinator's memory, and they share the cost of loading it.
#pragma once

#include "coordinator/sealed/requests.h"

#define XP_LAUNCHER_COMMAND "sealed"

/** All zeros has yet to be started. */
struct xp_launcher {
	pid_t pid;
	int socket;
};

/**
 * Ask for a worker on these sockets, without waiting. It will be our child, and sends its pid in
 * its first request. If it cannot start, the sockets close.
 */
XP_RESULT xp_launcher_launch(struct xp_launcher *launcher, const struct xp_worker_orders *orders,
                             int channel, int requests);
void xp_launcher_end(struct xp_launcher *launcher);
/** The program's main() returns this if argv[1] is XP_LAUNCHER_COMMAND. */
int xp_launcher_main(void);
