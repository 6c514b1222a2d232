// SPDX-License-Identifier: GPL-3.0-or-later
// One domain's agent, from its greeting until it leaves. Only this folder includes this.
#pragma once

#include "coordinator/agents/agent_state.h"

void xp_agent_open_peer(struct xp_domain_agent *agent, struct xp_channel channel);
/** @agent may be NULL, or have no peer. */
void xp_agent_close_peer(const struct xp_domain_agent *agent);

void xp_agent_report_dropped(struct xp_domain_agent *agent, const struct xp_error *why);
/** Tell the user if the domain is active and no agent has come. True the first time. */
bool xp_agent_report_missing(struct xp_domain_agent *agent);
/** Takes @why. The session goes on, unless it has no other namer, or an image to check. */
void xp_agent_do_without(struct xp_domain_agent *agent, struct xp_error *why);
