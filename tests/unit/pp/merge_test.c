// SPDX-License-Identifier: GPL-3.0-or-later
// Merging random stacks: what stays is exact, and what is not exact is marked.
#include <glib.h>
#include <math.h>

#include "lib/profile/labels.h"
#include "pp/html/merge.h"
#include "tests/unit/support/recordings.h"

#define NR_DOMAINS 3
#define NR_FUNCTIONS 40 // the domains are the first
#define NR_ACCOUNTS 2
#define NR_SLICES 16
#define NR_STACKS 1500
#define MAX_DEPTH 8
#define NR_SEEDS 12

static struct xp_tree *make_names(void)
{
	static const char texts[NR_FUNCTIONS] = { 0 };
	struct xp_tree *names = xp_alloc(1, sizeof(*names));

	names->functions.key_size = sizeof(struct xp_function);
	for (size_t i = 0; i < NR_FUNCTIONS; i++)
		xp_intern(&names->functions,
		          &(struct xp_function){ .name = &texts[i],
		                                 .image = xp_no_label,
		                                 .kind = i < NR_DOMAINS ? XP_KIND_DOMAIN
		                                                        : XP_LAYER_USER });
	return names;
}

static void add_cell(struct xp_stacks *stacks, struct xp_group group, uint32_t slice)
{
	const uint32_t id = xp_stacks_add(stacks, group);

	XP_PUSH(&stacks->cells,
	        (struct xp_cell_count){ .group = id, .slice = slice, .samples = group.samples });
}

static struct xp_stacks *make_stacks(uint32_t seed)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(seed);
	struct xp_stacks *stacks = xp_stacks_new();

	for (size_t i = 0; i < NR_STACKS; i++) {
		uint32_t node =
			xp_stacks_child(stacks, 0, g_rand_int_range(random, 1, NR_DOMAINS + 1));

		for (int depth = g_rand_int_range(random, 1, MAX_DEPTH); depth; depth--)
			node = xp_stacks_child(stacks, node,
			                       NR_DOMAINS + 1 +
			                               (NR_FUNCTIONS - NR_DOMAINS) *
			                                       pow(g_rand_double(random), 4));
		add_cell(stacks,
		         (struct xp_group){ .node = node,
		                            .account = g_rand_int_range(random, 1, NR_ACCOUNTS + 1),
		                            .samples = g_rand_int_range(random, 1, 4) },
		         g_rand_int_range(random, 0, NR_SLICES));
	}
	return stacks;
}

/** Counts in one account and slice. */
struct sums {
	uint64_t own[NR_FUNCTIONS + 2], total[NR_FUNCTIONS + 2];
	uint64_t calls[NR_FUNCTIONS + 2][NR_FUNCTIONS + 2]; // by callee and caller
	GHashTable *paths; // from a frame's path, as far as it is not merged, to its samples
};

static struct sums sum_up(const struct xp_stacks *stacks, uint32_t account, uint32_t slice)
{
	struct sums sums = { .paths =
		                     g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL) };

	for (size_t i = 0; i < stacks->cells.count; i++) {
		const struct xp_cell_count *cell = &stacks->cells.items[i];
		const struct xp_group *group = xp_group_at(stacks, cell->group);
		uint32_t functions[XP_MAX_PATH_LENGTH];
		char path[MAX_DEPTH + 3] = "";

		if (group->account != account || cell->slice != slice)
			continue;
		const size_t length = xp_tree_path(&stacks->tree, group->node, functions);

		sums.own[functions[0]] += cell->samples;
		for (size_t depth = 0; depth < length; depth++) {
			const uint32_t function = functions[length - 1 - depth];

			sums.total[function] += strchr(path, function) ? 0 : cell->samples;
			if (depth)
				sums.calls[function][functions[length - depth]] += cell->samples;
			path[depth] = function;
			if (!strchr(path, NR_FUNCTIONS + 1))
				g_hash_table_replace(
					sums.paths, g_strdup(path),
					GSIZE_TO_POINTER(GPOINTER_TO_SIZE(g_hash_table_lookup(
								 sums.paths, path)) +
				                         cell->samples));
		}
	}
	return sums;
}

static void check_bound(uint64_t shown, uint64_t truth, bool is_marked)
{
	assert_true(is_marked ? shown <= truth : shown == truth);
}

static void check_slice(const struct xp_stacks *all, const struct xp_stacks *merged,
                        uint32_t account, uint32_t slice)
{
	struct sums truth = sum_up(all, account, slice), shown = sum_up(merged, account, slice);
	GHashTableIter paths;
	void *path, *samples;

	for (g_hash_table_iter_init(&paths, shown.paths);
	     g_hash_table_iter_next(&paths, &path, &samples);)
		assert_ptr_equal(samples, g_hash_table_lookup(truth.paths, path));
	for (size_t function = 1; function <= NR_FUNCTIONS; function++) {
		const uint8_t hidden = function > NR_DOMAINS ? merged->hidden[function] : 0;

		check_bound(shown.own[function], truth.own[function], hidden & XP_HIDDEN_OWN);
		check_bound(shown.total[function], truth.total[function], hidden & XP_HIDDEN_TOTAL);
		for (size_t caller = 1; caller <= NR_FUNCTIONS; caller++)
			check_bound(shown.calls[function][caller], truth.calls[function][caller],
			            hidden & XP_HIDDEN_CALLERS);
	}
	g_hash_table_unref(truth.paths);
	g_hash_table_unref(shown.paths);
}

static struct xp_stacks *merge(const struct xp_stacks *stacks, struct xp_tree *names, size_t bytes)
{
	XP_AUTO_FREE uint32_t *moves = NULL;

	return xp_stacks_merge(stacks, names, bytes, NR_SLICES, &moves);
}

static void merging_once_or_twice_shows_no_wrong_number(void **state)
{
	(void)state;
	for (uint32_t seed = 0; seed < NR_SEEDS; seed++) {
		XP_AUTO(xp_tree) names = make_names();
		XP_AUTO(xp_stacks) all = make_stacks(seed);
		const size_t bytes = xp_stacks_bytes(all, names) / (2 + seed % 4);
		XP_AUTO(xp_stacks) once = merge(all, names, bytes);
		XP_AUTO(xp_stacks) twice = merge(once, names, bytes / 2);

		assert_in_range(xp_stacks_bytes(once, names), bytes / 8, bytes);
		assert_in_range(xp_stacks_bytes(twice, names), bytes / 32, bytes / 2);
		for (uint32_t i = 0; i < NR_ACCOUNTS * NR_SLICES; i++) {
			check_slice(all, once, 1 + i / NR_SLICES, i % NR_SLICES);
			check_slice(all, twice, 1 + i / NR_SLICES, i % NR_SLICES);
		}
	}
}

static void a_burst_stays_where_as_many_scattered_samples_do_not(void **state)
{
	XP_AUTO(xp_tree) names = make_names();
	XP_AUTO(xp_stacks) all = make_stacks(0);
	uint32_t burst = 1, scattered = 1;

	(void)state;
	for (int depth = 0; depth < 3; depth++) {
		burst = xp_stacks_child(all, burst, NR_FUNCTIONS);
		scattered = xp_stacks_child(all, scattered, NR_FUNCTIONS - 1);
	}
	add_cell(all, (struct xp_group){ .node = burst, .account = 1, .samples = NR_SLICES }, 0);
	for (uint32_t slice = 0; slice < NR_SLICES; slice++)
		add_cell(all, (struct xp_group){ .node = scattered, .account = 1, .samples = 1 },
		         slice);
	XP_AUTO(xp_stacks) merged = merge(all, names, xp_stacks_bytes(all, names) / 6);
	const struct sums sums = sum_up(merged, 1, 0);
	char path[] = { xp_node_at(&all->tree, 1)->function, NR_FUNCTIONS, NR_FUNCTIONS,
		        NR_FUNCTIONS, 0 };

	assert_true(merged->threshold > NR_SLICES);
	assert_true(g_hash_table_contains(sums.paths, path));
	memset(path + 1, NR_FUNCTIONS - 1, 3);
	assert_false(g_hash_table_contains(sums.paths, path));
	g_hash_table_unref(sums.paths);
}

static void with_no_room_the_domains_stay(void **state)
{
	XP_AUTO(xp_tree) names = make_names();
	XP_AUTO(xp_stacks) all = make_stacks(0);
	XP_AUTO(xp_stacks) merged = merge(all, names, 1);

	(void)state;
	assert_int_equal(merged->tree.nodes.count, 2 * NR_DOMAINS);
	check_slice(all, merged, 1, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(merging_once_or_twice_shows_no_wrong_number),
		cmocka_unit_test(a_burst_stays_where_as_many_scattered_samples_do_not),
		cmocka_unit_test(with_no_room_the_domains_stay),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
