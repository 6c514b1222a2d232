// SPDX-License-Identifier: GPL-3.0-or-later
// Taking the schedule from the source to the sink, within a bound on the recording's growth.
#pragma once

#include "coordinator/domains/domains.h"
#include "coordinator/schedule/bucket.h"

struct xp_recorder;

/**
 * The schedule starts at @domains' latest accounting. Returns NULL if @source has none, and the
 * other functions then do nothing. All but @bounds must outlive the result.
 */
struct xp_recorder *xp_recorder_new(struct xp_source *source, struct xp_domains *domains,
                                    struct xp_sink *sink, const struct xp_schedule_bounds *bounds);
void xp_recorder_drop(struct xp_recorder **recorder);

XP_RESULT xp_recorder_drain(struct xp_recorder *recorder);
/** Give the sink a span. Call after an accounting and then a drain. */
void xp_recorder_end_span(struct xp_recorder *recorder, bool is_last);
