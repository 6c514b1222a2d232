// SPDX-License-Identifier: GPL-3.0-or-later
// The page of metrics: the history's figures since the exporter began, and our own cost.
#pragma once

#include <glib.h>
#include <sys/types.h>

#include "exporter/recordings.h"

struct xp_metrics;

/** @recordings must outlive the result. The cost is that of @service and its descendants. */
struct xp_metrics *xp_metrics_new(const struct xp_recordings *recordings, pid_t service);
void xp_metrics_drop(struct xp_metrics **metrics);

/** Take in the recordings that have been closed. */
void xp_metrics_update(struct xp_metrics *metrics);
/** This also reads the open one, but not more than once a second. */
void xp_metrics_print(struct xp_metrics *metrics, GString *out);
