// SPDX-License-Identifier: GPL-3.0-or-later
// Speedscope's JSON, as one sampled profile of the whole host.
#include <inttypes.h>

#include "lib/command.h"
#include "pp/export/formats.h"
#include "pp/table.h"
#include "pp/tree.h"

/** Frame 0 stands for the lost samples, so a function's frame is its id. */
static void print_frames(const struct xp_tree *tree, FILE *out)
{
	fprintf(out, "{\"name\":\"%s\"}", xp_layer_stand_ins[XP_LAYER_LOST]);
	for (uint32_t id = 1; id <= tree->functions.count; id++) {
		const struct xp_function *function = xp_function_at(tree, id);

		fputs(",\n{\"name\":", out);
		xp_json_print_string(function->name, out);
		if (*function->image) {
			fputs(",\"file\":", out);
			xp_json_print_string(function->image, out);
		}
		putc('}', out);
	}
}

static void print_stack(const struct xp_tree *tree, uint32_t node, FILE *out)
{
	uint32_t path[XP_MAX_PATH_LENGTH];

	putc('[', out);
	for (size_t depth = xp_tree_path(tree, node, path); depth--;)
		fprintf(out, "%u%c", path[depth], depth ? ',' : ']');
}

struct xp_error *xp_export_speedscope(const struct xp_export *export)
{
	XP_AUTO(xp_tree) tree = xp_tree_build(export->profile);
	XP_AUTO_FREE struct xp_amount *self = xp_tree_self(tree, export->profile);
	uint64_t total = xp_export_lost(export);
	FILE *out = export->out;
	size_t count = 0;

	fputs("{\"$schema\":\"https://www.speedscope.app/file-format-schema.json\",\n"
	      "\"exporter\":\"xenprof " XP_VERSION "\",\n\"shared\":{\"frames\":[\n",
	      out);
	print_frames(tree, out);
	fprintf(out, "]},\n\"profiles\":[{\"type\":\"sampled\",\"unit\":\"%s\",\"name\":",
	        export->is_in_time ? "microseconds" : "none");
	xp_json_print_string(export->profile->recording->session.host, out);
	fputs(",\n\"samples\":[", out);
	for (uint32_t node = 1; node <= tree->nodes.count; node++) {
		if (!xp_export_number(export, self[node]))
			continue;
		fputs(count++ ? ",\n" : "\n", out);
		print_stack(tree, node, out);
	}
	if (xp_export_lost(export))
		fputs(count ? ",\n[0]" : "[0]", out);
	fputs("],\n\"weights\":[", out);
	count = 0;
	for (uint32_t node = 1; node <= tree->nodes.count + 1; node++) {
		const bool is_lost = node > tree->nodes.count;
		const uint64_t weight =
			is_lost ? xp_export_lost(export) : xp_export_number(export, self[node]);

		if (weight)
			fprintf(out, "%s%" PRIu64, count++ ? "," : "", weight);
		total += is_lost ? 0 : weight;
	}
	fprintf(out, "],\n\"startValue\":0,\"endValue\":%" PRIu64 "}]}\n", total);
	return NULL;
}
