// SPDX-License-Identifier: GPL-3.0-or-later
// The exporter's process that has the network, and no privilege.
#pragma once

#include "exporter/push/client.h"

/** What root has made ready for it. A descriptor that is not wanted is -1. */
struct xp_handover {
	const struct xp_config *config;
	pid_t service;
	int directory, changes, listener;
	int places[XP_NR_STORES];
	struct xp_credentials credentials[XP_NR_STORES];
};

/** This returns only if it fails. */
XP_RESULT xp_export_for_ever(const struct xp_handover *handover);
