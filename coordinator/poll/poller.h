// SPDX-License-Identifier: GPL-3.0-or-later
// One round of polling: a sample of each vCPU that is at work. One thread at a time calls these.
#pragma once

#include "coordinator/poll/queue.h"
#include "coordinator/xen/host.h"

struct xp_poller;

struct xp_polled_domain {
	uint16_t domid;
	uint32_t nr_vcpus;
	bool hvm;
	bool may_map; // false if mapping its memory could populate it
};

XP_RESULT xp_poller_new(const struct xp_host *host, struct xp_poller **out);
void xp_poller_drop(struct xp_poller **poller);
/** Prepare to make captures. Polling works without, if this fails. */
XP_RESULT xp_poller_enable_stacks(struct xp_poller *poller);
/** Call this once, on the thread that will make the rounds. */
void xp_poller_attach(const struct xp_poller *poller);

/** @domains, in order of domid, replace those of the last call. */
void xp_poller_set_domains(struct xp_poller *poller, const struct xp_polled_domain *domains,
                           size_t count);
void xp_poller_set_policy(struct xp_poller *poller, const struct xp_capture_policy *wanted,
                          uint32_t user_stack_bytes);

/** Returns false if a domain was passed over, to limit how much of its time it is paused. */
bool xp_poller_round(struct xp_poller *poller, struct xp_sample_queue *out);
