// SPDX-License-Identifier: GPL-3.0-or-later
// Whole copies of samples, for a domain whose kernel has yet to be looked at.
#pragma once

#include "coordinator/sources/source.h"

struct xp_held_samples;

struct xp_held_samples *xp_held_new(void);
/** Returns the bytes that the copy takes. */
size_t xp_held_add(struct xp_held_samples *held, uint32_t cpu, const struct xenprof_sample *sample,
                   const struct xenprof_capture *capture);
size_t xp_held_size(const struct xp_held_samples *held);
/** Give each to @take, oldest first, and free @held. Returns the bytes that they took. */
size_t xp_held_release(struct xp_held_samples *held, xp_sample_fn *take, void *context);
