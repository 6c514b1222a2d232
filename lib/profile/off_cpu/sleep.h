// SPDX-License-Identifier: GPL-3.0-or-later
// What a profile says of time off the CPU: of each entry, and of each domain's sleep.
#pragma once

#include "lib/profile/profile.h"

/** Under which of enum xp_shown a site with @cause is an entry; 0 for none. */
unsigned int xp_shown_for(const struct xenprof_cause *cause);

static inline bool xp_entry_is_off_cpu(const struct xp_profile *profile,
                                       const struct xp_entry *entry)
{
	return XENPROF_CAUSE_IS_OFF_CPU(xp_entry_site(profile, entry)->cause.kind);
}

/** One of running, waiting, capped, blocked and qemu. */
const char *xp_state_name(const struct xenprof_cause *cause);
/** Such as "port 0x3f8", or NULL. The caller frees it, and the next. */
char *xp_device_name(const struct xenprof_cause *cause);
/** What ends an off-CPU stack. NULL where that is the usual state of all that is @shown. */
char *xp_state_frame_name(const struct xenprof_cause *cause, unsigned int shown);

/** A domain's time asleep. Each figure is NAN if it is not known. */
struct xp_sleep {
	// These three make up the time that Xen counts its vCPUs as blocked.
	double idle_ns, io_wait_ns, unknown_ns;
	double qemu_ns;    // which Xen counts as offline
	double threads_ns; // in uninterruptible sleep, summed over threads
	double threads;    // how many were, on average
};

/** Any profile has these, whatever it shows; but qemu_ns only with XP_NEED_WAITS. */
struct xp_sleep xp_sleep_of(const struct xp_profile *profile, uint32_t domain);
/** Why @domain's blocked threads are unknown, or NULL if they are not. */
const char *xp_why_unsurveyed(const struct xp_profile *profile, uint32_t domain);

/** How much of a domain's time lies in recordings that have the schedule, from 0 to 1. */
double xp_scheduled_share(const struct xp_profile *profile, uint32_t domain);

static inline bool xp_waits_are_known(const struct xp_profile *profile, uint32_t domain)
{
	return xp_scheduled_share(profile, domain) > 0;
}
