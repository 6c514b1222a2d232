// SPDX-License-Identifier: GPL-3.0-or-later
// Adding up the recordings' figures as counters, of which there are only so many.
#pragma once

#include <glib.h>

#include "lib/util/base.h"

/** In one family. Figures beyond that are added to the series of XP_OTHER_DOMAINS. */
#define XP_MAX_SERIES 8192
/** A series is dropped once so many recordings in a row have had no figure for it. */
#define XP_MAX_MISSES 10

struct xp_counters;

struct xp_counters *xp_counters_new(void);
void xp_counters_drop(struct xp_counters **counters);

/**
 * Take what xp_figures_write() wrote. The figures of an open recording count only until the next
 * call. As they may then prove smaller, a counter waits until its sum has caught up.
 */
void xp_counters_add(struct xp_counters *counters, GBytes *figures, bool is_open);
void xp_counters_print(const struct xp_counters *counters, GString *out);

/** Start a family in Prometheus's text format. It is a counter if its name says so. */
void xp_print_family(GString *out, const char *name, const char *help);
