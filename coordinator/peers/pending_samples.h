// SPDX-License-Identifier: GPL-3.0-or-later
// The samples that wait for one peer's answers, oldest first.
#pragma once

#include "coordinator/naming/sites.h"
#include "lib/protocol/wire.h"

enum xp_question_kind {
	XP_QUESTION_FULL,
	XP_QUESTION_FLAT,     // for xp_sites_write_flat()
	XP_QUESTION_FALLBACK, // to a worker, in place of the domain's agent
};

struct xp_pending_sample {
	uint64_t id;
	uint64_t asked_ns; // on the monotonic clock
	enum xp_question_kind kind;
	struct xp_unwound unwound; // cut after its last address
};

/** All zeros is empty. */
struct xp_pending_samples {
	struct xp_wire bytes;
};

/** Append @unwound. The caller fills in the rest. */
struct xp_pending_sample *xp_pending_push(struct xp_pending_samples *pending,
                                          const struct xp_unwound *unwound);
/** Remove the oldest. */
void xp_pending_pop(struct xp_pending_samples *pending);

static inline size_t xp_pending_size(const struct xp_pending_samples *pending)
{
	return xp_wire_size(&pending->bytes);
}

/** NULL if there is none. It is valid until the next push. */
static inline const struct xp_pending_sample *
xp_pending_oldest(const struct xp_pending_samples *pending)
{
	return xp_pending_size(pending) ? xp_wire_data(&pending->bytes) : NULL;
}

struct xp_peer;

/** Takes back a sample that @peer will not answer for. */
typedef void xp_unanswered_fn(void *context, const struct xp_peer *peer,
                              const struct xp_unwound *unwound);
