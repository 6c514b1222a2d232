// SPDX-License-Identifier: GPL-3.0-or-later
// Callers and callees, from the call tree.
#include "lib/view/graph.h"

#include "lib/profile/labels.h"
#include "lib/profile/match.h"
#include "lib/view/columns.h"

struct walk {
	struct xp_graph *graph;
	const struct xp_amount *totals; // by node
	uint32_t *open_functions;       // how often each is on the current path
	struct xp_intern call_ids;
	XP_ARRAY(struct xp_call) calls;
	XP_ARRAY(uint32_t) open_calls; // likewise
	XP_ARRAY(uint32_t) path;       // of calls, or 0
};

static uint32_t find_call(struct walk *walk, const struct xp_node *node)
{
	const struct xp_tree *tree = walk->graph->tree;
	const uint32_t caller = node->parent ? xp_node_at(tree, node->parent)->function : 0;
	const struct xp_call call = { .caller = caller, .callee = node->function };

	if (!caller || xp_function_is_heading(xp_function_at(tree, caller)) ||
	    xp_function_is_heading(xp_function_at(tree, call.callee)))
		return 0;
	const uint32_t id = xp_intern(&walk->call_ids, &call);

	if (id > walk->calls.count) {
		XP_PUSH(&walk->calls, call);
		XP_PUSH(&walk->open_calls, 0);
	}
	return id;
}

static void visit(void *context, uint32_t id, bool is_entering)
{
	struct walk *walk = context;
	const struct xp_node *node = xp_node_at(walk->graph->tree, id);
	const uint32_t call =
		is_entering ? find_call(walk, node) : walk->path.items[--walk->path.count];

	if (!is_entering) {
		walk->open_functions[node->function]--;
		if (call)
			walk->open_calls.items[call - 1]--;
		return;
	}
	XP_PUSH(&walk->path, call);
	if (!walk->open_functions[node->function]++)
		xp_amount_add(&walk->graph->vertices[node->function].total, walk->totals[id]);
	if (call && !walk->open_calls.items[call - 1]++)
		xp_amount_add(&walk->calls.items[call - 1].amount, walk->totals[id]);
}

static int compare_calls(const void *left, const void *right)
{
	const struct xp_call *a = left, *b = right;

	return XP_ORDER(b->amount.value, a->amount.value) ?: XP_ORDER(a->caller, b->caller) ?: XP_ORDER(a->callee, b->callee);
}

static int compare_functions(const void *left, const void *right, void *vertices)
{
	const uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
	const struct xp_vertex *of = vertices;

	return XP_ORDER(of[b].total.value, of[a].total.value) ?: XP_ORDER(a, b);
}

static void list_calls(struct xp_graph *graph, struct xp_call *calls, size_t count)
{
	struct xp_vertex *vertices = graph->vertices;
	uint32_t callers = 0, callees = 0;

	if (count)
		qsort(calls, count, sizeof(*calls), compare_calls);
	graph->by_callee = xp_alloc(count, sizeof(*calls));
	graph->by_caller = xp_alloc(count, sizeof(*calls));
	for (size_t i = 0; i < count; i++) {
		vertices[calls[i].callee].nr_callers++;
		vertices[calls[i].caller].nr_callees++;
	}
	// Each run is filled from its end.
	for (uint32_t i = 1; i <= graph->tree->functions.count; i++) {
		vertices[i].first_caller = callers += vertices[i].nr_callers;
		vertices[i].first_callee = callees += vertices[i].nr_callees;
	}
	while (count--) {
		graph->by_callee[--vertices[calls[count].callee].first_caller] = calls[count];
		graph->by_caller[--vertices[calls[count].caller].first_callee] = calls[count];
	}
}

struct xp_graph *xp_graph_build(struct xp_profile *profile)
{
	struct xp_graph *graph = xp_alloc(1, sizeof(*graph));
	const struct xp_tree *tree = graph->tree = xp_tree_build_of_calls(profile);
	XP_AUTO_FREE struct xp_amount *totals = xp_tree_self(tree, profile);
	XP_AUTO_FREE uint32_t *open = xp_alloc(tree->functions.count + 1, sizeof(*open));
	struct walk walk = {
		.graph = graph,
		.totals = totals,
		.open_functions = open,
		.call_ids.key_size = offsetof(struct xp_call, amount),
	};

	graph->vertices = xp_alloc(tree->functions.count + 1, sizeof(*graph->vertices));
	for (uint32_t node = 1; node <= tree->nodes.count; node++)
		xp_amount_add(&graph->vertices[xp_node_at(tree, node)->function].self,
		              totals[node]);
	for (uint32_t node = tree->nodes.count; node; node--)
		xp_amount_add(&totals[xp_node_at(tree, node)->parent], totals[node]);
	xp_tree_walk(tree, visit, &walk);
	xp_intern_clear(&walk.call_ids);
	list_calls(graph, walk.calls.items, walk.calls.count);
	free(walk.calls.items);
	free(walk.open_calls.items);
	free(walk.path.items);

	for (uint32_t function = 1; function <= tree->functions.count; function++)
		if (!xp_function_is_heading(xp_function_at(tree, function)) &&
		    xp_function_at(tree, function)->kind != XP_KIND_CUT)
			XP_PUSH(&graph->ranking, function);
	if (graph->ranking.count)
		qsort_r(graph->ranking.items, graph->ranking.count, sizeof(uint32_t),
		        compare_functions, graph->vertices);
	return graph;
}

void xp_graph_drop(struct xp_graph **graph)
{
	if (!*graph)
		return;
	xp_tree_drop(&(*graph)->tree);
	free((*graph)->vertices);
	free((*graph)->ranking.items);
	free((*graph)->by_callee);
	free((*graph)->by_caller);
	free(XP_TAKE(*graph));
}

struct lister {
	struct xp_profile *profile;
	const struct xp_graph *graph;
	struct xp_table *table;
	bool is_brief;
};

static void start_table(struct lister *lister)
{
	lister->table = xp_table_new();
	xp_amount_columns(lister->table);
	if (!lister->is_brief)
		xp_table_column(lister->table, "function", XP_COLUMN_TEXT);
	xp_table_column(lister->table, "relation", XP_COLUMN_TEXT);
	xp_table_column(lister->table, "layer", XP_COLUMN_TEXT);
	xp_table_column(lister->table, "symbol", XP_COLUMN_TEXT);
}

/** @relation is indented, for the brief form in which it alone shows whose row this is. */
static void add_row(struct lister *lister, uint32_t subject, const char *relation, uint32_t other,
                    struct xp_amount amount)
{
	const struct xp_function *function = xp_function_at(lister->graph->tree, other);

	xp_amount_cells(lister->table, lister->profile, lister->profile->event, amount);
	if (!lister->is_brief)
		xp_table_text(lister->table, xp_function_at(lister->graph->tree, subject)->name);
	xp_table_text(lister->table, relation + (lister->is_brief ? 0 : strspn(relation, " ")));
	xp_table_text(lister->table,
	              function->kind < XP_NR_LAYERS ? xp_layer_names[function->kind] : "");
	xp_table_text(lister->table, function->name);
}

static void add_callers(struct lister *lister, uint32_t function, size_t limit)
{
	const struct xp_vertex *vertex = &lister->graph->vertices[function];
	const struct xp_call *calls = lister->graph->by_callee + vertex->first_caller;

	for (size_t i = 0; i < XP_MIN(vertex->nr_callers, limit); i++)
		add_row(lister, function, "    caller", calls[i].caller, calls[i].amount);
}

static void add_callees(struct lister *lister, uint32_t function, size_t limit)
{
	const struct xp_vertex *vertex = &lister->graph->vertices[function];
	const struct xp_call *calls = lister->graph->by_caller + vertex->first_callee;

	if (vertex->self.value)
		add_row(lister, function, "    self", function, vertex->self);
	for (size_t i = 0; i < XP_MIN(vertex->nr_callees, limit); i++)
		add_row(lister, function, "    callee", calls[i].callee, calls[i].amount);
}

struct xp_table *xp_graph_table(struct xp_profile *profile, enum xp_table_format format,
                                size_t limit)
{
	XP_AUTO(xp_graph) graph = xp_graph_build(profile);
	struct lister lister = { .profile = profile,
		                 .graph = graph,
		                 .is_brief = format == XP_TABLE_TEXT };

	start_table(&lister);
	for (size_t i = 0; i < XP_MIN(graph->ranking.count, limit); i++) {
		const uint32_t function = graph->ranking.items[i];

		add_row(&lister, function, "total", function, graph->vertices[function].total);
		add_callers(&lister, function, SIZE_MAX);
		add_callees(&lister, function, SIZE_MAX);
	}
	return lister.table;
}

struct xp_error *xp_neighbours_table(struct xp_profile *profile, const char *symbol,
                                     bool are_callers, size_t limit, struct xp_table **out)
{
	XP_AUTO(xp_graph) graph = xp_graph_build(profile);
	XP_AUTO(xp_patterns) patterns = xp_patterns_new(profile, symbol);
	struct lister lister = { .profile = profile, .graph = graph };

	for (size_t i = 0; i < graph->ranking.count; i++) {
		const uint32_t function = graph->ranking.items[i];

		if (!xp_patterns_match(patterns, xp_function_at(graph->tree, function)->name))
			continue;
		if (!lister.table)
			start_table(&lister);
		(are_callers ? add_callers : add_callees)(&lister, function, limit);
	}
	*out = lister.table;
	return lister.table ? NULL : xp_unknown_symbol(profile, symbol);
}
