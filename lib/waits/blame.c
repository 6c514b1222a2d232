// SPDX-License-Identifier: GPL-3.0-or-later
// Sharing a wait among those who held the CPU meanwhile.
#include "lib/waits/blame.h"

struct share {
	uint64_t from_us, to_us, stolen_us;
	uint32_t thief, kind;
};

struct shares {
	const struct xp_unblamed_wait *wait;
	xp_wait_fn *take;
	void *context;
	size_t count;
	struct share items[XP_MAX_STINTS_IN_WAIT];
};

static inline void give(const struct shares *shares, const struct share *share, bool is_counted)
{
	const struct xp_unblamed_wait *wait = shares->wait;
	const struct xp_wait row = {
		.from_us = share->from_us,
		.to_us = share->to_us,
		.stolen_us = share->stolen_us,
		.length_us = is_counted ? wait->length_us : 0,
		.count = is_counted,
		.domain = wait->domain,
		.thief = share->thief,
		.kind = share->kind,
		.vcpu = wait->vcpu,
		.cpu = wait->cpu,
		.rest_us = is_counted ? XP_MIN(wait->to_us - share->to_us, UINT32_MAX) : 0,
	};

	shares->take(shares->context, &row);
}

/** This leaves only the largest share. */
static void give_the_smaller(struct shares *shares)
{
	struct share *largest = shares->items;

	while (shares->count > 1) {
		const struct share *other = &shares->items[--shares->count];

		if (other->stolen_us > largest->stolen_us) {
			give(shares, largest, false);
			*largest = *other;
		} else {
			give(shares, other, false);
		}
	}
}

/** Times come latest first. */
static inline void add(struct shares *shares, enum xp_thief_kind kind, uint32_t thief,
                       uint64_t from_us, uint64_t to_us)
{
	if (from_us >= to_us)
		return;
	for (struct share *share = shares->items; share < shares->items + shares->count; share++) {
		if (share->thief == thief && share->kind == kind) {
			share->from_us = from_us;
			share->stolen_us += to_us - from_us;
			return;
		}
	}
	if (shares->count == XP_COUNT(shares->items))
		give_the_smaller(shares);
	shares->items[shares->count++] = (struct share){ .from_us = from_us,
		                                         .to_us = to_us,
		                                         .stolen_us = to_us - from_us,
		                                         .thief = thief,
		                                         .kind = kind };
}

static inline enum xp_thief_kind kind_of(const struct xp_unblamed_wait *wait,
                                         const struct xp_stint *stint)
{
	if (stint->domain == wait->domain)
		return XP_THIEF_OWN;
	return stint->domain ? XP_THIEF_DOMAIN : XP_THIEF_UNKNOWN;
}

void xp_blame(const struct xp_unblamed_wait *wait, const struct xp_cpu_stints *stints,
              xp_wait_fn *take, void *context)
{
	const uint64_t from_us = XP_MIN(XP_MAX(wait->from_us, stints->known_from_us), wait->to_us);
	uint64_t to_us = wait->to_us;
	enum xp_thief_kind kind = XP_THIEF_XEN;
	uint32_t thief = 0;
	struct shares shares; // not cleared, which would cost more than the rest

	shares.wait = wait;
	shares.take = take;
	shares.context = context;
	shares.count = 0;
	for (const struct xp_stint *stint = stints->end;
	     stint > stints->first && to_us > from_us;) {
		stint--;
		const uint64_t end_us = XP_MIN(stint->start_us + stint->length_us, to_us);

		if (end_us <= from_us)
			break;
		if (end_us < to_us) {
			add(&shares, wait->idle_is, 0, end_us, to_us);
			kind = wait->idle_is;
			thief = 0;
		}
		// A wait reaches into the vCPU's own stint if the next one was woken by a CPU whose
		// clock is ahead, and so seems to start late. That part is the next one's.
		if (stint->domain != wait->domain || stint->vcpu != wait->vcpu) {
			kind = kind_of(wait, stint);
			thief = stint->domain;
		}
		to_us = XP_MIN(XP_MAX(stint->start_us, from_us), end_us);
		add(&shares, kind, thief, to_us, end_us);
	}
	add(&shares, wait->idle_is, 0, from_us, to_us);
	add(&shares, XP_THIEF_UNKNOWN, 0, wait->from_us, from_us);
	add(&shares, XP_THIEF_CAP, 0, wait->from_us - wait->capped_us, wait->from_us);
	if (!shares.count)
		return;
	give_the_smaller(&shares);
	give(&shares, shares.items, wait->length_us);
}

void xp_schedule_waits(const struct xp_schedule *schedule, xp_wait_fn *take, void *context)
{
	struct xp_cpu_stints before = { .first = schedule->stints };

	for (size_t i = 0; i < schedule->nr_stints; i++) {
		const struct xp_stint *stint = &schedule->stints[i];

		if (!i || stint->cpu != before.first->cpu) {
			before.first = stint;
			before.known_from_us = schedule->span.from_us;
		} else if (stint - before.first > XP_MAX_STINTS_IN_WAIT) {
			before.first++;
			before.known_from_us = before.first->start_us;
		}
		if (!stint->wait_us)
			continue;
		const struct xp_unblamed_wait wait = {
			.from_us = stint->start_us - stint->wait_us,
			.to_us = stint->start_us,
			.length_us = stint->wait_us,
			.domain = stint->domain,
			.vcpu = stint->vcpu,
			.cpu = stint->cpu,
			.idle_is = XP_THIEF_XEN,
		};

		before.end = stint;
		xp_blame(&wait, &before, take, context);
	}
	for (size_t i = 0; i < schedule->nr_waits; i++)
		take(context, &schedule->waits[i]);
}
