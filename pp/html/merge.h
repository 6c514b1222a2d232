// SPDX-License-Identifier: GPL-3.0-or-later
// Merging a page's rarest frames, until its stacks fit a size.
#pragma once

#include "pp/html/stacks.h"

/** Roughly how many bytes @stacks' nodes, groups and names take once deflated, and its cells. */
size_t xp_stacks_bytes(const struct xp_stacks *stacks, const struct xp_tree *names);
size_t xp_cells_bytes(size_t count);

/**
 * @stacks, made to fit @bytes as far as that can be. A rare frame and all below it become one
 * frame, [merged], which is added to @names. Every frame that stays has all its samples. A hot
 * innermost function stays below [merged]. If there are cells, in @nr_slices, a frame that is hot
 * for one slice stays too. *@moves gets each old group's new id; the caller frees it.
 */
struct xp_stacks *xp_stacks_merge(const struct xp_stacks *stacks, struct xp_tree *names,
                                  size_t bytes, uint32_t nr_slices, uint32_t **moves);
