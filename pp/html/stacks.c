// SPDX-License-Identifier: GPL-3.0-or-later
// Building the page's stacks, and encoding them in an order that compresses well.
#include "pp/html/stacks.h"

/** Its id, which is @next if it is new. Most first numbers have one pair, which needs no hashing.
 */
static uint32_t find_pair(struct xp_pair_index *index, uint32_t first, uint32_t second,
                          uint32_t next)
{
	while (index->firsts.count <= first)
		XP_PUSH(&index->firsts, (struct xp_first_pair){ 0 });
	struct xp_first_pair *pair = &index->firsts.items[first];
	const uint32_t key[] = { first, second };

	if (!pair->id)
		*pair = (struct xp_first_pair){ .second = second, .id = next };
	if (pair->second == second)
		return pair->id;
	index->others.key_size = sizeof(key);
	const uint32_t other = xp_intern(&index->others, key) - 1;

	if (other == index->other_ids.count)
		XP_PUSH(&index->other_ids, next);
	return index->other_ids.items[other];
}

static void clear_index(struct xp_pair_index *index)
{
	free(index->firsts.items);
	xp_intern_clear(&index->others);
	free(index->other_ids.items);
}

struct xp_stacks *xp_stacks_new(void)
{
	return xp_alloc(1, sizeof(struct xp_stacks));
}

void xp_stacks_drop(struct xp_stacks **pointer)
{
	struct xp_stacks *stacks = XP_TAKE(*pointer);

	if (!stacks)
		return;
	free(stacks->tree.nodes.items);
	free(stacks->groups.items);
	clear_index(&stacks->node_index);
	clear_index(&stacks->group_index);
	free(stacks->cells.items);
	free(stacks->hidden);
	free(stacks);
}

uint32_t xp_stacks_add(struct xp_stacks *stacks, struct xp_group group)
{
	const uint32_t id = find_pair(&stacks->group_index, group.node, group.account,
	                              stacks->groups.count + 1);

	if (id > stacks->groups.count)
		XP_PUSH(&stacks->groups, group);
	else
		stacks->groups.items[id - 1].samples += group.samples;
	return id;
}

uint32_t xp_stacks_child(struct xp_stacks *stacks, uint32_t parent, uint32_t function)
{
	const uint32_t id =
		find_pair(&stacks->node_index, parent, function, stacks->tree.nodes.count + 1);

	if (id > stacks->tree.nodes.count)
		XP_PUSH(&stacks->tree.nodes,
		        (struct xp_node){ .parent = parent, .function = function });
	return id;
}

/** A stable counting sort of the indexes in @order, or of all if that is NULL, by their @keys. */
static uint32_t *sort_indexes(const uint32_t *order, const uint32_t *keys, size_t count)
{
	uint32_t largest = 0, *sorted = xp_alloc(count + 1, sizeof(*sorted));

	for (size_t i = 0; i < count; i++)
		largest = XP_MAX(largest, keys[i]);
	XP_AUTO_FREE uint32_t *starts = xp_alloc((size_t)largest + 2, sizeof(*starts));

	for (size_t i = 0; i < count; i++)
		starts[keys[i] + 1]++;
	for (size_t key = 1; key <= largest; key++)
		starts[key] += starts[key - 1];
	for (size_t i = 0; i < count; i++) {
		const uint32_t index = order ? order[i] : i;

		sorted[starts[keys[index]]++] = index;
	}
	return sorted;
}

struct node_encoder {
	const struct xp_tree *tree;
	struct xp_intern *used;
	struct xp_page_column *ups, *functions;
	uint32_t *ranks; // by node
	uint32_t count, up;
};

static void encode_node(void *context, uint32_t node, bool is_entering)
{
	struct node_encoder *encoder = context;

	if (!is_entering) {
		encoder->up++;
		return;
	}
	xp_page_column_add(encoder->ups, encoder->up);
	xp_page_column_add(encoder->functions,
	                   xp_intern(encoder->used, &xp_node_at(encoder->tree, node)->function));
	encoder->ranks[node] = ++encoder->count;
	encoder->up = 0;
}

/** Returns each group's place in the order, by its id. */
static uint32_t *encode_groups(const struct xp_stacks *stacks, const uint32_t *node_ranks,
                               const char *table, struct xp_page_columns *columns)
{
	struct xp_page_column *steps = xp_page_column_new(columns, table, "group_step");
	struct xp_page_column *accounts = xp_page_column_new(columns, table, "group_account");
	struct xp_page_column *samples = xp_page_column_new(columns, table, "group_samples");
	const uint32_t count = stacks->groups.count;
	XP_AUTO_FREE uint32_t *nodes = xp_alloc(count + 1, sizeof(*nodes));
	uint32_t *ranks = xp_alloc(count + 1, sizeof(*ranks));

	for (uint32_t i = 0; i < count; i++)
		nodes[i] = node_ranks[xp_group_at(stacks, i + 1)->node];
	XP_AUTO_FREE uint32_t *order = sort_indexes(NULL, nodes, count);

	for (uint32_t rank = 0; rank < count; rank++) {
		const uint32_t i = order[rank];

		xp_page_column_add(steps, nodes[i] - (rank ? nodes[order[rank - 1]] : 0));
		xp_page_column_add(accounts, xp_group_at(stacks, i + 1)->account - 1);
		xp_page_column_add(samples, stacks->groups.items[i].samples);
		ranks[i + 1] = rank;
	}
	return ranks;
}

/** Merging leaves several cells for one group and slice, which are added up here. */
static void encode_cells(const struct xp_stacks *stacks, const uint32_t *group_ranks,
                         const char *table, struct xp_page_columns *columns)
{
	struct xp_page_column *counts = xp_page_column_new(columns, table, "group_cells");
	struct xp_page_column *steps = xp_page_column_new(columns, table, "cell_step");
	struct xp_page_column *samples = xp_page_column_new(columns, table, "cell_samples");
	const struct xp_cell_count *cells = stacks->cells.items;
	const size_t count = stacks->cells.count;
	XP_AUTO_FREE uint32_t *keys = xp_alloc(count + 1, sizeof(*keys));

	for (size_t i = 0; i < count; i++)
		keys[i] = cells[i].slice;
	XP_AUTO_FREE uint32_t *by_slice = sort_indexes(NULL, keys, count);

	for (size_t i = 0; i < count; i++)
		keys[i] = group_ranks[cells[i].group];
	XP_AUTO_FREE uint32_t *order = sort_indexes(by_slice, keys, count);

	for (size_t rank = 0, i = 0; rank < stacks->groups.count; rank++) {
		uint32_t nr_cells = 0;

		for (uint32_t last = 0; i < count && keys[order[i]] == rank; nr_cells++) {
			const uint32_t slice = cells[order[i]].slice;
			uint64_t sum = 0;

			while (i < count && keys[order[i]] == rank &&
			       cells[order[i]].slice == slice)
				sum += cells[order[i++]].samples;
			xp_page_column_add(steps, slice - last);
			xp_page_column_add(samples, sum);
			last = slice;
		}
		xp_page_column_add(counts, nr_cells);
	}
}

void xp_stacks_encode(const struct xp_stacks *stacks, const char *table, struct xp_intern *used,
                      struct xp_page_columns *columns)
{
	XP_AUTO_FREE uint32_t *node_ranks =
		xp_alloc(stacks->tree.nodes.count + 1, sizeof(*node_ranks));
	struct node_encoder encoder = { .tree = &stacks->tree, .used = used, .ranks = node_ranks };

	encoder.ups = xp_page_column_new(columns, table, "node_up");
	encoder.functions = xp_page_column_new(columns, table, "node_function");
	xp_tree_walk(&stacks->tree, encode_node, &encoder);
	XP_AUTO_FREE uint32_t *group_ranks = encode_groups(stacks, node_ranks, table, columns);
	struct xp_page_column *hidden = xp_page_column_new(columns, table, "hidden");

	for (uint32_t id = 1; id <= used->count; id++)
		xp_page_column_add(
			hidden, stacks->hidden
					? stacks->hidden[*(const uint32_t *)xp_intern_key(used, id)]
					: 0);
	xp_page_column_add(xp_page_column_new(columns, table, "threshold"), stacks->threshold);
	encode_cells(stacks, group_ranks, table, columns);
}
