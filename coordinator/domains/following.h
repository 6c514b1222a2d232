// SPDX-License-Identifier: GPL-3.0-or-later
// Following Xen's domains as they come and go.
#pragma once

#include "coordinator/domains/domains.h"
#include "coordinator/domains/selection.h"

/** The arguments must outlive @domains, which has no domain until the first refresh. */
void xp_domains_follow(struct xp_domains *domains, const struct xp_host *host,
                       const struct xp_lists *lists);
/** Call this before @domains is dropped. */
void xp_domains_stop_following(struct xp_domains *domains);

/** Take an event of any xenstore watch. Returns whether a refresh is due. */
bool xp_domains_watch_fired(struct xp_domains *domains, const char *path, const char *token);
/** Notice domains that have started, ended or been renamed, and free those that have expired. */
XP_RESULT xp_domains_refresh(struct xp_domains *domains);
/** The latest instance with @domid, which is added if it is new, or NULL if none is known. */
struct xp_live_domain *xp_domains_look_up(struct xp_domains *domains, uint16_t domid);
/** The domain that a sample names, though it was never seen alive. */
struct xp_live_domain *xp_domains_discover(struct xp_domains *domains, uint16_t domid);
