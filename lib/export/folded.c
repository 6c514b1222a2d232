// SPDX-License-Identifier: GPL-3.0-or-later
// Folded stacks: a line for each path, with semicolons between frames, and then a number.
#include "lib/export/folded.h"

#include <glib.h>
#include <inttypes.h>

#include "lib/view/tree.h"

struct folder {
	const struct xp_export *export;
	const struct xp_tree *tree;
	const struct xp_amount *self;
	GString *line;
	XP_ARRAY(size_t) lengths; // of the line, before each frame in it
};

static void visit(void *context, uint32_t node, bool is_entering)
{
	struct folder *folder = context;
	GString *line = folder->line;

	if (!is_entering) {
		g_string_truncate(line, folder->lengths.items[--folder->lengths.count]);
		return;
	}
	const struct xp_function *function =
		xp_function_at(folder->tree, xp_node_at(folder->tree, node)->function);
	const bool is_hidden =
		function->kind == XP_KIND_DOMAIN && xp_is_folded_import(folder->export->profile);
	const char *name = is_hidden ? "" : function->name;
	const uint64_t number = xp_export_number(folder->export, folder->self[node]);

	XP_PUSH(&folder->lengths, line->len);
	if (line->len)
		g_string_append_c(line, ';');
	for (const char *semicolon; (semicolon = strchr(name, ';')); name = semicolon + 1)
		g_string_append(g_string_append_len(line, name, semicolon - name), "\\x3b");
	g_string_append(line, name);
	if (number)
		fprintf(folder->export->out, "%s %" PRIu64 "\n", line->str, number);
}

static struct xp_error *write_folded(const struct xp_export *export)
{
	XP_AUTO(xp_tree) tree = xp_tree_build(export->profile);
	XP_AUTO_FREE struct xp_amount *self = xp_tree_self(tree, export->profile);
	g_autoptr(GString) line = g_string_new(NULL);
	struct folder folder = { .export = export, .tree = tree, .self = self, .line = line };

	xp_tree_walk(tree, visit, &folder);
	free(folder.lengths.items);
	if (xp_export_lost(export))
		fprintf(export->out, "%s %" PRIu64 "\n", xp_layer_placeholders[XP_LAYER_LOST],
		        xp_export_lost(export));
	return NULL;
}

const struct xp_export_format xp_folded_format = {
	.name = "folded",
	.write = write_folded,
	.has_unit = true,
};
