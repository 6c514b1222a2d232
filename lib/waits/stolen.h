// SPDX-License-Identifier: GPL-3.0-or-later
// The time that each thief took from each domain, in steps of time that grow with the recording.
#pragma once

#include "lib/util/intern.h"
#include "lib/util/slices.h"

/** As in struct xp_wait. */
struct xp_theft {
	uint32_t domain, kind, thief;
};

/** All zeros is empty. */
struct xp_stolen {
	uint64_t step_us;
	uint64_t from_us, to_us; // all of it lies between these
	struct xp_intern cells;
	XP_ARRAY(double) ns; // by cell
};

void xp_stolen_add(struct xp_stolen *stolen, struct xp_theft theft, uint64_t from_us,
                   uint64_t to_us, double ns);
/** As xp_waits_join(). */
void xp_stolen_join(struct xp_stolen *stolen, const struct xp_stolen *part,
                    const uint32_t *domain_map, int64_t shift_us);
void xp_stolen_clear(struct xp_stolen *stolen);

typedef void xp_theft_sink(void *context, struct xp_theft theft, uint32_t slice, double ns);
/** Give @sink all that lies in @slices. It may get one theft and slice several times. */
void xp_stolen_share(const struct xp_stolen *stolen, struct xp_slices slices, xp_theft_sink *sink,
                     void *context);
