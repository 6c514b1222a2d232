// SPDX-License-Identifier: GPL-3.0-or-later
// What `stat` shows of an interval: each domain's totals, and its calls by name.
#pragma once

#include "coordinator/stat/counts.h"
#include "coordinator/stat/hardware.h"

struct xp_stat_interval {
	struct xp_stat_counts counts;
	struct xp_stat_events events;
	struct xenprof_info info;
	uint32_t nr_cpus;
	uint32_t unseen;         // XENPROF_STAT_UNSEEN_*
	uint64_t from_ns, to_ns; // since counting began
	uint64_t lost;
};

enum xp_stat_kind {
	XP_STAT_HYPERCALL,
	XP_STAT_EXIT,
	XP_STAT_EVENT, // an event channel that was made pending for the domain
	XP_STAT_SWITCH,
	XP_STAT_SUBCALL, // a call inside a multicall, whose own row includes its time
	XP_STAT_KINDS
};

/** In each of these, what is unknown or does not apply is NAN. */
struct xp_stat_totals {
	const struct xp_stat_domain *domain;
	char *word; // its name in tables
	double cpu_ms;
	double counts[XP_STAT_KINDS], ms[XP_STAT_KINDS];
	double events_sent;
	double hardware[XENPROF_STAT_EVENTS];
	double counted_percent; // of its running time, for the hardware events
	double ipc, mpki, miss_percent;
};

struct xp_stat_call {
	const struct xp_stat_totals *of;
	enum xp_stat_kind kind;
	char *name;
	struct xp_stat_sum sum;
};

struct xp_stat_figures {
	XP_ARRAY(struct xp_stat_totals) domains; // the busiest first, and Xen last
	XP_ARRAY(struct xp_stat_call) calls;     // those that took longest first
	GPtrArray *notes;                        // why figures are unknown
	bool has_ipc, has_misses;                // by the choice of events
};

/** Of the domains that @words name, or of all if that is NULL. */
struct xp_stat_figures *xp_stat_figures_new(const struct xp_stat_interval *interval,
                                            char *const *words);
void xp_stat_figures_drop(struct xp_stat_figures **figures);
bool xp_stat_word_is_domain(const char *word, const struct xp_stat_domain *domain);
