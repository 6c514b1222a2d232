// SPDX-License-Identifier: GPL-3.0-or-later
// Finding the lowest count of samples at which the frames that reach it fit, and merging the rest.
#include "pp/html/merge.h"

#include <string.h>

#include "lib/profile/labels.h"

// Deflated sizes, a little above those of the benchmarks' recordings.
#define NODE_BYTES 2.5
#define GROUP_BYTES 2.5
#define CELL_BYTES 0.9
#define NAME_BYTES(length) (3 + 0.4 * (double)(length))
// A process, or a burst in one slice, stays with this fraction of the samples that others need.
#define PREFERENCE 8

struct merger {
	const struct xp_stacks *from;
	const struct xp_tree *names;
	uint32_t merged; // the function
	uint32_t nr_slices;
	uint64_t nr_domains;
	uint64_t *totals, *peaks; // by node, with all below it
	uint64_t *own;            // by function
	uint32_t *nr_cells;       // by group
	// These are of one attempt.
	uint64_t threshold;
	bool *stays;       // by node
	uint32_t *anchors; // by node: its new id, or that of the nearest above it that stays
	uint32_t *moves;   // by group
};

size_t xp_cells_bytes(size_t count)
{
	return CELL_BYTES * (double)count;
}

size_t xp_stacks_bytes(const struct xp_stacks *stacks, const struct xp_tree *names)
{
	XP_AUTO_FREE bool *is_used = xp_alloc(names->functions.count + 1, sizeof(*is_used));
	double bytes = NODE_BYTES * (double)stacks->tree.nodes.count +
	               GROUP_BYTES * (double)stacks->groups.count;

	for (size_t i = 0; i < stacks->tree.nodes.count; i++)
		is_used[stacks->tree.nodes.items[i].function] = true;
	for (uint32_t id = 1; id <= names->functions.count; id++)
		if (is_used[id])
			bytes += NAME_BYTES(strlen(xp_function_at(names, id)->name));
	return bytes;
}

static void count_samples(struct merger *merger)
{
	const struct xp_stacks *from = merger->from;

	for (uint32_t id = 1; id <= from->groups.count; id++) {
		const uint32_t node = xp_group_at(from, id)->node;

		merger->totals[node] += xp_group_at(from, id)->samples;
		if (node)
			merger->own[xp_node_at(&from->tree, node)->function] +=
				xp_group_at(from, id)->samples;
	}
	for (size_t i = 0; i < from->cells.count; i++) {
		const struct xp_cell_count *cell = &from->cells.items[i];
		uint64_t *peak = &merger->peaks[xp_group_at(from, cell->group)->node];

		merger->nr_cells[cell->group]++;
		*peak = XP_MAX(*peak, cell->samples);
	}
	for (uint32_t node = from->tree.nodes.count; node; node--) {
		const uint32_t parent = xp_node_at(&from->tree, node)->parent;

		merger->totals[parent] += merger->totals[node];
		merger->peaks[parent] = XP_MAX(merger->peaks[parent], merger->peaks[node]);
		merger->nr_domains += !parent && merger->totals[node];
	}
}

static bool should_stay(const struct merger *merger, uint32_t id)
{
	const struct xp_node *node = xp_node_at(&merger->from->tree, id);

	// What was merged before is merged afresh, as more may join it.
	if (!merger->stays[node->parent] || node->function == merger->merged)
		return false;
	const struct xp_function *function = xp_function_at(merger->names, node->function);

	if (function->kind >= XP_LAYER_IDLE && function->kind <= XP_KIND_DOMAIN)
		return true;
	return merger->totals[id] * (xp_function_is_heading(function) ? PREFERENCE : 1) >=
	               merger->threshold ||
	       merger->peaks[id] * PREFERENCE >= merger->threshold;
}

/** Whether it would have stayed in an average domain, had it always had the same callers. */
static bool is_hot_leaf(const struct merger *merger, uint32_t function)
{
	return function != merger->merged &&
	       merger->own[function] / (merger->nr_domains ?: 1) >= merger->threshold;
}

/** Returns false as soon as @to is sure to exceed @bytes. */
static bool move_groups(struct merger *merger, struct xp_stacks *to, double bytes)
{
	const struct xp_stacks *from = merger->from;

	for (uint32_t id = 1; id <= from->tree.nodes.count; id++) {
		const struct xp_node *node = xp_node_at(&from->tree, id);
		const uint32_t above = merger->anchors[node->parent];

		merger->anchors[id] =
			merger->stays[id] ? xp_stacks_child(to, above, node->function) : above;
	}
	for (uint32_t id = 1; id <= from->groups.count; id++) {
		struct xp_group group = *xp_group_at(from, id);
		uint32_t node = merger->anchors[group.node];

		if (!merger->stays[group.node]) {
			const uint32_t leaf = xp_node_at(&from->tree, group.node)->function;

			node = xp_stacks_child(to, node, merger->merged);
			if (is_hot_leaf(merger, leaf))
				node = xp_stacks_child(to, node, leaf);
		}
		group.node = node;
		merger->moves[id] = xp_stacks_add(to, group);
		if (NODE_BYTES * (double)to->tree.nodes.count +
		            GROUP_BYTES * (double)to->groups.count >
		    bytes)
			return false;
	}
	return true;
}

/** At most: the cells that merge into a group may share slices. */
static size_t count_cells(const struct merger *merger, const struct xp_stacks *to)
{
	XP_AUTO_FREE uint32_t *counts = xp_alloc(to->groups.count + 1, sizeof(*counts));
	size_t sum = 0;

	for (uint32_t id = 1; id <= merger->from->groups.count; id++)
		counts[merger->moves[id]] += merger->nr_cells[id];
	for (uint32_t id = 1; id <= to->groups.count; id++)
		sum += XP_MIN(counts[id], merger->nr_slices);
	return sum;
}

/** NULL if the result at this threshold exceeds @bytes. */
static struct xp_stacks *attempt(struct merger *merger, size_t bytes)
{
	XP_AUTO(xp_stacks) to = xp_stacks_new();
	size_t nr_staying = 0;

	for (uint32_t id = 1; id <= merger->from->tree.nodes.count; id++)
		nr_staying += merger->stays[id] = should_stay(merger, id);
	if (NODE_BYTES * (double)nr_staying > (double)bytes || !move_groups(merger, to, bytes) ||
	    xp_stacks_bytes(to, merger->names) + xp_cells_bytes(count_cells(merger, to)) > bytes)
		return NULL;
	return XP_TAKE(to);
}

static uint8_t *find_hidden(const struct merger *merger)
{
	const struct xp_stacks *from = merger->from;
	const size_t count = merger->names->functions.count + 1;
	uint8_t *hidden = xp_alloc(count, 1);

	if (from->hidden)
		memcpy(hidden, from->hidden, count);
	for (uint32_t id = 1; id <= from->tree.nodes.count; id++) {
		const uint32_t parent = xp_node_at(&from->tree, id)->parent;

		if (!merger->stays[id])
			hidden[xp_node_at(&from->tree, id)->function] |= XP_HIDDEN_CALLERS;
		if (!merger->stays[parent])
			hidden[xp_node_at(&from->tree, parent)->function] |= XP_HIDDEN_TOTAL;
	}
	for (uint32_t id = 1; id <= from->groups.count; id++) {
		const uint32_t node = xp_group_at(from, id)->node;

		if (merger->stays[node])
			continue;
		const uint32_t leaf = xp_node_at(&from->tree, node)->function;

		if (!is_hot_leaf(merger, leaf))
			hidden[leaf] |= XP_HIDDEN_OWN | XP_HIDDEN_TOTAL;
	}
	hidden[merger->merged] = 0;
	return hidden;
}

struct xp_stacks *xp_stacks_merge(const struct xp_stacks *stacks, struct xp_tree *names,
                                  size_t bytes, uint32_t nr_slices, uint32_t **moves)
{
	static const char name[] = "[merged]";
	const struct xp_function mark = { .name = name,
		                          .image = xp_no_label,
		                          .kind = XP_KIND_MERGED };
	const uint32_t merged = xp_intern(&names->functions, &mark);
	const size_t nr_nodes = stacks->tree.nodes.count + 1, nr_groups = stacks->groups.count + 1;
	XP_AUTO_FREE uint64_t *totals = xp_alloc(nr_nodes, sizeof(*totals));
	XP_AUTO_FREE uint64_t *peaks = xp_alloc(nr_nodes, sizeof(*peaks));
	XP_AUTO_FREE uint64_t *own = xp_alloc(names->functions.count + 1, sizeof(*own));
	XP_AUTO_FREE uint32_t *nr_cells = xp_alloc(nr_groups, sizeof(*nr_cells));
	XP_AUTO_FREE bool *stays = xp_alloc(nr_nodes, sizeof(*stays));
	XP_AUTO_FREE uint32_t *anchors = xp_alloc(nr_nodes, sizeof(*anchors));
	struct merger merger = { .from = stacks,
		                 .names = names,
		                 .merged = merged,
		                 .nr_slices = nr_slices,
		                 .totals = totals,
		                 .peaks = peaks,
		                 .own = own,
		                 .nr_cells = nr_cells,
		                 .stays = stays,
		                 .anchors = anchors,
		                 .threshold = XP_MAX(stacks->threshold, 2) };
	struct xp_stacks *to;

	*moves = merger.moves = xp_alloc(nr_groups, sizeof(**moves));
	stays[0] = true;
	count_samples(&merger);
	// In the end only the domains are left, and they stay whatever their size.
	while (!(to = attempt(&merger,
	                      merger.threshold / PREFERENCE > totals[0] ? SIZE_MAX : bytes)))
		merger.threshold += (merger.threshold + 1) / 2;
	to->threshold = merger.threshold;
	to->hidden = find_hidden(&merger);
	XP_RESERVE(&to->cells, stacks->cells.count);
	for (size_t i = 0; i < stacks->cells.count; i++) {
		struct xp_cell_count cell = stacks->cells.items[i];

		cell.group = merger.moves[cell.group];
		XP_PUSH(&to->cells, cell);
	}
	return to;
}
