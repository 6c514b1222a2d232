// SPDX-License-Identifier: GPL-3.0-or-later
// The frames of one guest that were read lately. Mapping them again before the guest is paused
// keeps most mapping out of the pause. Between readings only their numbers are kept.
#pragma once

#include "coordinator/xen/host.h"

struct xp_known_frame {
	xen_pfn_t number;
	const uint8_t *bytes; // NULL unless it is mapped, and RAM
	uint8_t age;          // readings since it was last used
};

struct xp_frame_mapping {
	void *start;
	size_t count;
};

/** All zeros but for the first two is empty. */
struct xp_frame_set {
	xenforeignmemory_handle *memory;
	uint32_t domid;
	XP_ARRAY(struct xp_known_frame) frames;
	size_t nr_mapped; // the first of the frames
	XP_ARRAY(struct xp_frame_mapping) mappings;
};

/** Add frame @number, to be mapped with the next that are. */
void xp_frame_set_add(struct xp_frame_set *set, uint64_t number);
/** Map every frame that is not mapped, read-only. */
void xp_frame_set_map(struct xp_frame_set *set);
/** A frame's bytes until the next unmapping, or NULL if it is no RAM. This may add and map it. */
const uint8_t *xp_frame_set_get(struct xp_frame_set *set, uint64_t number);
/** End a reading: unmap all, and forget what has not been used for a few. */
void xp_frame_set_unmap(struct xp_frame_set *set);
void xp_frame_set_clear(struct xp_frame_set *set);
