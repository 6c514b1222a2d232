// SPDX-License-Identifier: GPL-3.0-or-later
// Turning samples, with whatever names they got, into a sink's sites.
#pragma once

#include "coordinator/domains/domain.h"
#include "coordinator/naming/xen_names.h"
#include "coordinator/sinks/sink.h"

struct xp_sites;

/** A sample with Xen's part unwound: all that is kept of it while it waits for names. */
struct xp_unwound {
	struct xenprof_sample sample;
	struct xp_live_domain *domain;
	uint32_t cpu;
	uint16_t xen_end, xen_depth;
	uint64_t xen_addresses[XP_MAX_TRACE_DEPTH]; // only xen_depth of them need be there
};

/** A sample's guest part, in the sink's ids. With no stack, its bare address is used. */
struct xp_naming {
	uint32_t stack, thread, serves;
	uint16_t end;     // XENPROF_END_*
	bool is_estimate; // @serves is
};

/** The arguments must outlive it. Flush @sink only through xp_sites_flush(). */
struct xp_sites *xp_sites_new(struct xp_sink *sink, const struct xp_xen_names *xen);
void xp_sites_drop(struct xp_sites **sites);
struct xp_sink *xp_sites_sink(const struct xp_sites *sites);
/** From now on, name from /proc/kallsyms the kernel samples that dom0's agent does not. */
void xp_sites_name_dom0(struct xp_sites *sites);

void xp_sites_unwind(const struct xp_sites *sites, uint32_t cpu, struct xp_live_domain *domain,
                     const struct xenprof_sample *sample, struct xp_unwound *out);
void xp_sites_write(struct xp_sites *sites, const struct xp_unwound *unwound,
                    const struct xp_naming *naming);
/** The same, and cache the site, for a flat sample: one whose address alone decides its name. */
void xp_sites_write_flat(struct xp_sites *sites, const struct xp_unwound *unwound,
                         const struct xp_naming *naming);
/** Write a flat sample, if one like it is cached. Most samples without stacks go this way. */
bool xp_sites_write_cached(struct xp_sites *sites, uint32_t cpu, struct xp_live_domain *domain,
                           const struct xenprof_sample *sample);

/** How many samples have been written with XENPROF_END_NO_ANSWER. */
uint64_t xp_sites_unanswered(const struct xp_sites *sites);
/** Writing flushes by itself when it must; a failure there comes out here. */
XP_RESULT xp_sites_flush(struct xp_sites *sites);
