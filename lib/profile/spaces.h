// SPDX-License-Identifier: GPL-3.0-or-later
// Address spaces, which stand in for processes where a guest's threads are not known.
#pragma once

#include "lib/profile/profile.h"

/** Note which domains have threads, and give a Linux process under KPTI one address space. */
void xp_spaces_prepare(struct xp_profile *profile);

/** Whether a guest's frame is an address and no more. */
static inline bool xp_frame_is_bare(const struct xp_frame *frame)
{
	return !frame->symbol && !frame->image && frame->layer != XENPROF_LAYER_XEN;
}

/** Whether all that is known of an entry's guest code is an address, and its address space. */
bool xp_entry_has_only_space(const struct xp_profile *profile, const struct xp_entry *entry);
/** Its process's name, or its address space's in a guest with no threads. It may be empty. */
const char *xp_process_label(struct xp_profile *profile, const struct xp_entry *entry);
