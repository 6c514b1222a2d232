// SPDX-License-Identifier: GPL-3.0-or-later
// Waits as tables, and what a reader should know of them.
#pragma once

#include <glib.h>

#include "lib/view/table.h"
#include "lib/view/waits/rows.h"

/** A table that is not for people also gives each thief's kind. */
struct xp_table *xp_waits_table(struct xp_profile *profile, const struct xp_wait_grouping *grouping,
                                enum xp_table_format format);

void xp_wait_key_columns(struct xp_table *table, const struct xp_wait_grouping *grouping);
/** Add the lengths of their waits to a table whose rows begin with a domain and a vCPU. It takes
 * @vcpus. */
struct xp_table *xp_with_vcpus_waits(struct xp_table *vcpus, struct xp_profile *profile);

/** Add the header's lines on waits that are unknown, lost or merged. */
void xp_wait_note_lines(struct xp_profile *profile, GPtrArray *lines);
/** The same facts as a JSON object, or NULL if waits are unknown. */
struct json_object *xp_schedule_json(struct xp_profile *profile);
