// SPDX-License-Identifier: GPL-3.0-or-later
// What lay at each address, and when: a process's mappings, JIT symbols, BPF programs.
#pragma once

#include <sys/types.h>

#include "lib/process/time_bounds.h"

struct xp_region {
	uint32_t references;
	uint32_t size; // at most UINT32_MAX
	uint64_t start;
	uint64_t since; // 0 if it was there before anyone looked
	// For a mapped file:
	dev_t device;
	uint64_t inode, offset;
	// Kept by binaries.c:
	uint32_t binary_slot;
	uint64_t binary_id, bias;
	bool has_no_binary;
	char name[];
};

/** NULL is empty. */
struct xp_regions;

/** Another reference to @regions. Changes through one are not seen through the other. */
struct xp_regions *xp_regions_share(struct xp_regions *regions);
void xp_regions_drop(struct xp_regions **regions);

/** Put a new region over whatever was there, from time @since on. It belongs to @regions. */
struct xp_region *xp_regions_add(struct xp_regions **regions, uint64_t start, uint64_t size,
                                 uint64_t since, const char *name);
void xp_regions_remove(struct xp_regions **regions, uint64_t start, uint64_t size, uint64_t time);
/** Put all of *@over, which this drops, over *@under, in linear time. It leaves no history. */
void xp_regions_overlay(struct xp_regions **under, struct xp_regions **over);
size_t xp_regions_count(const struct xp_regions *regions);
/** The one region that was at @address during @when, or NULL if there were none or several. */
struct xp_region *xp_regions_find(struct xp_regions *regions, uint64_t address,
                                  struct xp_time_bounds when);
/** After xp_regions_find(): the addresses around @address for which it would give the same. */
void xp_regions_extent(const struct xp_regions *regions, uint64_t address,
                       struct xp_time_bounds when, uint64_t *start, uint64_t *end);
/** Narrow the range from *@start to *@end to the addresses around @address that are now free. */
void xp_regions_gap(const struct xp_regions *regions, uint64_t address, uint64_t *start,
                    uint64_t *end);
/** The first address of the @index'th that is there now, of xp_regions_count(). */
uint64_t xp_regions_start(const struct xp_regions *regions, size_t index);
