// SPDX-License-Identifier: GPL-3.0-or-later
// Joining two profiles' call trees by their stable names, as one page.
#include "pp/diff/diff_page.h"

#include <glib.h>

#include "lib/profile/domain_order.h"
#include "lib/profile/labels.h"
#include "lib/view/json.h"
#include "pp/diff/stable_names.h"
#include "pp/html/page.h"

struct joiner {
	struct xp_page *page;
	struct xp_profile *owner; // of all the joint labels
	struct xp_intern domains;
};

static void rename_function(struct xp_function *stable, const struct xp_tree *tree,
                            struct xp_function function, const char *name)
{
	stable[xp_intern_find(&tree->functions, &function)].name = name;
}

/** By function of @tree, what it is called in any recording. One with no name is left out. */
static struct xp_function *find_stable_functions(struct xp_profile *profile,
                                                 const struct xp_tree *tree)
{
	const struct xp_recording *recording = profile->recording;
	struct xp_function *stable = xp_alloc(tree->functions.count + 1, sizeof(*stable));

	for (uint32_t id = 1; id <= tree->functions.count; id++) {
		stable[id] = *xp_function_at(tree, id);
		// A container's id and an address space last for one run.
		if (stable[id].kind == XP_KIND_CONTAINER ||
		    (stable[id].kind == XP_KIND_PROCESS &&
		     g_str_has_prefix(stable[id].name, "[address space ")))
			stable[id].name = NULL;
	}
	for (uint32_t id = 1; id <= recording->frames.count; id++) {
		const unsigned int layer = xp_frame_at(recording, id)->layer;

		rename_function(stable, tree,
		                (struct xp_function){ .name = xp_symbol_label(profile, id),
		                                      .image = xp_image_label(profile, id),
		                                      .kind = layer },
		                xp_stable_symbol_label(profile, id, layer));
	}
	for (uint32_t id = 1; id < recording->domains.count; id++)
		rename_function(stable, tree,
		                (struct xp_function){ .name = profile->domains[id].label,
		                                      .image = xp_no_label,
		                                      .kind = XP_KIND_DOMAIN },
		                xp_stable_domain_label(profile, id));
	return stable;
}

static bool is_unnamed(const struct xp_function *function)
{
	return function->kind < XP_LAYER_IDLE &&
	       !strcmp(function->name, xp_layer_placeholders[function->kind]);
}

/** By node of @tree, its node in the page. */
static uint32_t *join_nodes(struct joiner *joiner, struct xp_profile *profile,
                            const struct xp_tree *tree)
{
	struct xp_stacks *stacks = joiner->page->whole;
	XP_AUTO_FREE struct xp_function *stable = find_stable_functions(profile, tree);
	XP_AUTO_FREE uint32_t *functions = xp_alloc(tree->functions.count + 1, sizeof(*functions));
	uint32_t *nodes = xp_alloc(tree->nodes.count + 1, sizeof(*nodes));

	for (uint32_t id = 1; id <= tree->functions.count; id++) {
		if (!stable[id].name)
			continue;
		stable[id].name = xp_label(joiner->owner, stable[id].name);
		stable[id].image = xp_label(joiner->owner, stable[id].image);
		functions[id] = xp_intern(&joiner->page->names->functions, &stable[id]);
	}
	for (uint32_t id = 1; id <= tree->nodes.count; id++) {
		const struct xp_node *node = xp_node_at(tree, id);
		const uint32_t parent = nodes[node->parent], function = functions[node->function];
		// A run of one file's unnamed frames is one frame.
		const bool is_left_out =
			!function ||
			(parent && xp_node_at(&stacks->tree, parent)->function == function &&
		         is_unnamed(&stable[node->function]));

		nodes[id] = is_left_out ? parent : xp_stacks_child(stacks, parent, function);
	}
	return nodes;
}

static void join_side(struct joiner *joiner, struct xp_profile *profile, uint16_t side)
{
	XP_AUTO(xp_tree) tree = xp_tree_build(profile);
	XP_AUTO_FREE uint32_t *nodes = join_nodes(joiner, profile, tree);
	XP_AUTO_FREE uint32_t *domains =
		xp_alloc(profile->recording->domains.count, sizeof(*domains));
	XP_AUTO(xp_domain_order)
	order = xp_domain_order_new(profile, profile->entries.items, profile->entries.count);

	for (size_t i; xp_domain_order_next(order, &i);) {
		const struct xp_entry *entry = &profile->entries.items[i];

		if (!domains[entry->domain]) {
			const char *name = xp_label(joiner->owner,
			                            xp_stable_domain_label(profile, entry->domain));

			domains[entry->domain] = xp_intern(&joiner->domains, &name);
		}
		xp_page_add(joiner->page, nodes[tree->node_of_entry[i]],
		            (struct xp_account){ .domain = domains[entry->domain],
		                                 .layer = entry->layer,
		                                 .side = side },
		            entry->amount);
	}
}

void xp_diff_page_print(const struct xp_diff_page *diff, FILE *out)
{
	struct xp_tree *names = xp_alloc(1, sizeof(*names));

	names->functions.key_size = sizeof(struct xp_function);
	XP_AUTO(xp_page) page = xp_page_new(names);
	struct joiner joiner = { .page = page,
		                 .owner = diff->profiles[0],
		                 .domains.key_size = sizeof(char *) };
	struct xp_page_column *domains = xp_page_column_new(page->columns, "domains", "name");

	for (size_t side = 0; side < XP_COUNT(diff->profiles); side++)
		join_side(&joiner, diff->profiles[side], side);
	for (uint32_t id = 1; id <= joiner.domains.count; id++)
		xp_page_column_add_label(domains,
		                         *(const char *const *)xp_intern_key(&joiner.domains, id));
	xp_intern_clear(&joiner.domains);
	xp_page_fit(page, NULL, 0);
	xp_page_begin(page, "diff", diff->summary, out);
	fprintf(out,
	        "\"slices\": 1, \"comparison\": {\"scales\": [%.17g, %.17g], \"min_sigmas\": "
	        "%.9g,\n"
	        "\"min_percent_of_row\": %g, \"min_percent_of_all\": %g, \"unit\": ",
	        diff->scales[0], diff->scales[1], diff->min_sigmas, diff->min_percent_of_row,
	        diff->min_percent_of_all);
	xp_json_print_string(diff->unit, out);
	fputs("},\n", out);
	xp_page_end(page, out);
}
