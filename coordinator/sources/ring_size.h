// SPDX-License-Identifier: GPL-3.0-or-later
// How large each CPU's rings are: to suit the rate, within a share of Xen's free memory.
#pragma once

#include "coordinator/xen/host.h"

/** In pages. Each is a power of two. */
struct xp_ring_size {
	uint32_t samples, captures;
	uint32_t stints; // or 0
};

struct xp_xen_memory {
	uint64_t free_pages; // and not promised to a domain that is being built
	uint64_t dom0_pages;
	uint32_t nr_cpus; // online
};

XP_RESULT xp_xen_memory_read(const struct xp_host *host, struct xp_xen_memory *out);

/** The size that suits @rate samples a second on a CPU. */
struct xp_ring_size xp_ring_size_for(uint64_t rate, bool stacks);
/** Shrink *@size until the session takes at most a quarter of the free memory. */
XP_RESULT xp_ring_size_fit(const struct xp_xen_memory *memory, struct xp_ring_size *size);
/** Read *@memory, and fit a session with no options into it. */
XP_RESULT xp_ring_size_default(const struct xp_host *host, struct xp_xen_memory *memory,
                               struct xp_ring_size *size);
/** The size with @pages in every ring. */
struct xp_ring_size xp_ring_size_of(uint32_t pages);
/** Check a size that the user gave, which may take up to half. */
XP_RESULT xp_ring_size_check(const struct xp_xen_memory *memory, uint32_t pages);
/** All that a session takes from Xen with rings of @size. */
uint64_t xp_session_pages(const struct xp_xen_memory *memory, struct xp_ring_size size);
