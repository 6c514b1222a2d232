// SPDX-License-Identifier: GPL-3.0-or-later
// Time off the CPU in a page. Its samples differ in weight and may span many slices, so the page
// counts small units of time in their place.
#pragma once

#include "lib/export/export.h"
#include "pp/html/stacks.h"

/** The amount of an entry off the CPU, with those units as its samples. */
struct xp_amount xp_amount_in_units(const struct xp_entry *entry);
/** The place of an entry's state in page/data.js's list of them. */
uint8_t xp_state_number(const struct xp_profile *profile, const struct xp_entry *entry);
/** Add the cells of the timeline's entries off the CPU, whose groups are in @groups. */
void xp_add_off_cpu_cells(struct xp_stacks *stacks, const struct xp_export *export,
                          const uint32_t *groups);
/** By domain and slice, the weight of all its samples of waits, which share its waiting in a range.
 */
void xp_encode_wait_weights(const struct xp_export *export, struct xp_page_columns *columns);
