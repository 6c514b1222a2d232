// SPDX-License-Identifier: GPL-3.0-or-later
// Which guest a thread of the toolstack is building, saving or destroying, by its hypercalls.
#pragma once

#include "lib/util/base.h"

#include "abi/sample.h"

/** The threads that have named a guest lately. All zeros is none. */
struct xp_toolstack {
	struct xp_toolstack_thread {
		uint64_t id, seen_ns;
		uint16_t target;
	} threads[64];
};

/** The domid that @sample's own hypercall works on, or 0. A mere query is no work for a guest. */
uint16_t xp_toolstack_target(const struct xenprof_sample *sample);
/** The same, or else the last that the thread with this @id has worked on. */
uint16_t xp_toolstack_follow(struct xp_toolstack *toolstack, uint64_t id,
                             const struct xenprof_sample *sample);
