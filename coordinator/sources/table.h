// SPDX-License-Identifier: GPL-3.0-or-later
// The table of sources, and the choice of one.
#pragma once

#include "coordinator/sources/source.h"
#include "lib/util/words.h"

/** What --source takes. */
extern struct xp_choices xp_source_names;

/** Turn `auto` into the source that needs no Xen, where Xen's cannot serve. */
void xp_source_choose_side(struct xp_source_options *options);
/** Whether the source that @options names samples this kernel from within. */
bool xp_source_is_local(const struct xp_source_options *options);
/** Check that the source which @options names exists, and can count its events. */
XP_RESULT xp_source_check(const struct xp_source_options *options);
/** Open that source, or for `auto` the best that this host has. */
XP_RESULT xp_source_open(const struct xp_host *host, const struct xp_source_options *options,
                         struct xp_source **out);
