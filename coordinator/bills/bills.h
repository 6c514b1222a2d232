// SPDX-License-Identifier: GPL-3.0-or-later
// Which guest pays for work that no backend claims: that of dom0's daemons and its toolstack, and
// Xen's scrubbing.
#pragma once

#include "coordinator/domains/domains.h"
#include "coordinator/naming/sites.h"

struct xp_bills;

struct xp_payer {
	uint16_t domid;                // to be looked up, if there is no domain; or 0
	struct xp_live_domain *domain; // or NULL
	bool is_estimate;
};

/** The arguments must outlive the result. */
struct xp_bills *xp_bills_new(const struct xp_host *host, const struct xp_source *source,
                              const struct xp_sink *sink, const struct xp_symtab *xen);
void xp_bills_drop(struct xp_bills **bills);

/** Call once sampling has begun. Guests that start later are counted from their start. */
void xp_bills_start(struct xp_bills *bills);
void xp_bills_domain_started(struct xp_bills *bills, struct xp_live_domain *domain);
void xp_bills_domain_expired(struct xp_bills *bills, const struct xp_live_domain *domain);

/** For a sample of dom0's, whose agent says XENPROF_SERVES_*. @thread is an id of the sink's. */
struct xp_payer xp_bills_for_service(struct xp_bills *bills, uint16_t serves, uint32_t thread,
                                     const struct xenprof_sample *sample);
/** For a sample of an idle vCPU. False if no sample like it is ever a guest's to pay for. */
bool xp_bills_for_xen(struct xp_bills *bills, const struct xp_unwound *unwound,
                      struct xp_naming *naming);
