// SPDX-License-Identifier: GPL-3.0-or-later
// `opreport`, in the layout that scripts for OProfile 0.9 parse.
#include "pp/oprofile/opreport.h"

#include <glib.h>
#include <inttypes.h>

#include "lib/profile/images.h"
#include "lib/profile/labels.h"
#include "lib/util/words.h"
#include "lib/view/graph.h"
#include "pp/oprofile/session.h"

#define RULE "-------------------------------------------------------------------------------"

static struct {
	int symbols, details, callgraph, debug_info, accumulated, shows_address, long_filenames;
	int no_header, global_percent, is_reversed;
	char *sort, *output;
} options;

#define FLAG(name, letter, field, help)                                                            \
	{                                                                                          \
		name, letter, POPT_ARG_NONE, &options.field, 0, help, NULL                         \
	}

static const struct poptOption opreport_options[] = {
	FLAG("symbols", 'l', symbols, "list symbols, not images"),
	FLAG("details", 'd', details, "list each symbol's addresses too"),
	FLAG("callgraph", 'c', callgraph, "list callers and callees"),
	FLAG("debug-info", 'g', debug_info, "give source files and lines"),
	FLAG("accumulated", 'a', accumulated, "add running totals"),
	FLAG("show-address", 'w', shows_address, "give each symbol's address"),
	FLAG("long-filenames", 'f', long_filenames, "give whole paths"),
	FLAG("no-header", 'n', no_header, "leave out the headings"),
	FLAG("global-percent", '%', global_percent, "give details as shares of all samples"),
	FLAG("reverse-sort", 'r', is_reversed, "reverse the order"),
	{ "sort", 's', POPT_ARG_STRING, &options.sort, 0,
	  "by vma, sample, symbol, debug, image or app-name", "LIST" },
	{ "output-file", 'o', POPT_ARG_STRING, &options.output, 0, "write here", "FILE" },
	XP_OP_INCLUDE(xp_op_symbol_options),
	POPT_TABLEEND
};

enum order {
	BY_SAMPLE,
	BY_IMAGE,
	BY_APP,
	BY_SYMBOL,
	BY_VMA,
	BY_DEBUG,
	NR_ORDERS
};

struct row {
	struct place {
		const char *image, *app, *symbol;
		uint64_t address;
		uint64_t parent; // for a detail, the id of its symbol's row
	} place;
	const char *line;
	uint64_t counts[XENPROF_MAX_EVENTS];
	uint32_t id;
};

struct rows {
	struct xp_intern places;
	XP_ARRAY(struct row) list;
};

struct report {
	struct xp_profile *profile;
	struct rows symbols, details;
	enum order orders[NR_ORDERS];
	size_t nr_orders;
	double threshold;
	uint64_t totals[XENPROF_MAX_EVENTS], running[XENPROF_MAX_EVENTS];
};

static void clear_report(struct report *report)
{
	xp_intern_clear(&report->symbols.places);
	xp_intern_clear(&report->details.places);
	free(report->symbols.list.items);
	free(report->details.list.items);
	xp_profile_drop(&report->profile);
}

static void add_order(struct report *report, size_t order)
{
	for (size_t i = 0; i < report->nr_orders; i++)
		if (report->orders[i] == order)
			return;
	report->orders[report->nr_orders++] = order;
}

static struct xp_error *parse_orders(struct report *report)
{
	static const char *const names[] = {
		"sample", "image", "app-name", "symbol", "vma", "debug"
	};
	g_auto(GStrv) words = xp_list_split(options.sort);

	for (char **word = words; *word; word++) {
		size_t order = 0;

		while (order < NR_ORDERS && strcmp(*word, names[order]))
			order++;
		if (order == NR_ORDERS)
			return xp_error_remedy(
				xp_error_new(XP_ERR_USAGE, "cannot sort by '%s'", *word),
				"choose among vma, sample, symbol, debug, image, app-name");
		add_order(report, order);
	}
	for (size_t order = 0; order < NR_ORDERS; order++)
		add_order(report, order);
	return NULL;
}

static int compare_by(const struct row *a, const struct row *b, enum order order)
{
	for (size_t event = 0; order == BY_SAMPLE && event < XENPROF_MAX_EVENTS; event++)
		if (a->counts[event] != b->counts[event])
			return XP_ORDER(b->counts[event], a->counts[event]);
	switch (order) {
	case BY_IMAGE:
		return strcmp(a->place.image, b->place.image);
	case BY_APP:
		return strcmp(a->place.app, b->place.app);
	case BY_SYMBOL:
		return strcmp(a->place.symbol, b->place.symbol);
	case BY_VMA:
		return XP_ORDER(a->place.address, b->place.address);
	case BY_DEBUG:
		return strverscmp(a->line, b->line);
	default:
		return 0;
	}
}

static int compare_symbols(const void *left, const void *right, void *context)
{
	const struct report *report = context;
	int order = 0;

	for (size_t i = 0; !order && i < report->nr_orders; i++)
		order = compare_by(left, right, report->orders[i]);
	return options.is_reversed ? -order : order;
}

static int compare_details(const void *left, const void *right)
{
	const struct place *a = left, *b = right;

	return XP_ORDER(a->parent, b->parent) ?: XP_ORDER(a->address, b->address);
}

static const char *file_name(struct xp_profile *profile, const char *path)
{
	return options.long_filenames || *path != '/' ? path : xp_label(profile, basename(path));
}

static const char *line_at(struct xp_profile *profile, const struct xp_entry *entry,
                           uint64_t address)
{
	struct xp_image *image = options.debug_info ? xp_entry_image(profile, entry) : NULL;
	const char *file;
	unsigned int line;

	if (!image || !xp_image_source_line(image, address, &file, &line))
		return "(no location information)";
	return xp_label_format(profile, "%s:%u", options.long_filenames ? file : basename(file),
	                       line);
}

static uint32_t count_in(struct report *report, struct rows *rows, const struct place *place,
                         const struct xp_entry *entry)
{
	const uint32_t id = xp_intern(&rows->places, place);

	if (id > rows->list.count)
		XP_PUSH(&rows->list,
		        (struct row){ .place = *place,
		                      .line = line_at(report->profile, entry, place->address),
		                      .id = id });
	rows->list.items[id - 1].counts[entry->event] += entry->amount.samples;
	return id;
}

static void count_entry(struct report *report, const struct xp_entry *entry)
{
	struct xp_profile *profile = report->profile;
	const struct xp_frame *frame =
		entry->frame ? xp_frame_at(profile->recording, entry->frame) : NULL;
	const struct xp_thread *thread = xp_entry_thread(profile, entry);
	const char *guest = xp_op_guest_part(profile, entry), *image = xp_op_image(profile, entry);
	struct place place = { .image = guest ?: image,
		               .app = guest ?: image,
		               .symbol = xp_no_label };

	if (options.symbols) {
		place.image = image;
		place.symbol = xp_op_symbol(profile, entry);
		place.address = frame && frame->symbol ? frame->address - frame->offset : 0;
		if (!guest && thread && thread->process_name && entry->layer == XP_LAYER_USER)
			place.app = xp_label_of_string(profile, thread->process_name);
	}
	place.parent = count_in(report, &report->symbols, &place, entry);
	place.address = frame ? frame->address : 0;
	if (options.details)
		count_in(report, &report->details, &place, entry);
}

static double share(uint64_t part, uint64_t whole)
{
	return whole ? 100.0 * part / whole : 0;
}

static bool passes_threshold(const struct report *report, const struct row *row)
{
	for (size_t event = 0; event < XENPROF_MAX_EVENTS; event++)
		if (row->counts[event] &&
		    share(row->counts[event], report->totals[event]) >= report->threshold)
			return true;
	return false;
}

static void print_images(struct report *report)
{
	const struct xp_session_info *session = &report->profile->recording->session;

	for (int line = 0; line < 3 && !options.no_header; line++) {
		for (size_t event = 0; event < XENPROF_MAX_EVENTS; event++) {
			if (report->totals[event] && !line)
				printf("%17.17s|", session->events[event].name);
			else if (report->totals[event])
				printf("%.18s", line == 1 ? "  samples|      %|" : RULE);
		}
		putchar('\n');
	}
	for (size_t i = 0; i < report->symbols.list.count; i++) {
		const struct row *row = &report->symbols.list.items[i];

		if (!passes_threshold(report, row))
			continue;
		for (size_t event = 0; event < XENPROF_MAX_EVENTS; event++)
			if (report->totals[event])
				printf("%9" PRIu64 " %7.4f ", row->counts[event],
				       share(row->counts[event], report->totals[event]));
		puts(file_name(report->profile, row->place.image));
	}
}

static void print_counts(const struct report *report, const struct row *row, const uint64_t *wholes,
                         uint64_t *running)
{
	if (options.shows_address)
		printf("%08" PRIx64 " ", row->place.address);
	for (size_t event = 0; event < XENPROF_MAX_EVENTS; event++) {
		if (!report->totals[event])
			continue;
		running[event] += row->counts[event];
		printf("%-8" PRIu64 " ", row->counts[event]);
		if (options.accumulated)
			printf("%-13" PRIu64 " ", running[event]);
		printf("%7.4f  ", share(row->counts[event], wholes[event]));
		if (options.accumulated)
			printf("%7.4f    ", share(running[event], wholes[event]));
	}
	if (options.debug_info)
		printf("%-27s ", row->line);
}

static void print_details(const struct report *report, const struct row *symbol, const size_t *ends)
{
	uint64_t running[XENPROF_MAX_EVENTS] = { 0 };

	for (size_t i = ends[symbol->id - 1]; i < ends[symbol->id]; i++) {
		fputs("  ", stdout);
		print_counts(report, &report->details.list.items[i],
		             options.global_percent ? report->totals : symbol->counts, running);
		putchar('\n');
	}
}

static void print_symbols(struct report *report)
{
	XP_AUTO_FREE size_t *ends = xp_alloc(report->symbols.list.count + 1, sizeof(*ends));

	if (report->details.list.count)
		qsort(report->details.list.items, report->details.list.count, sizeof(struct row),
		      compare_details);
	for (size_t i = 0; i < report->details.list.count; i++)
		ends[report->details.list.items[i].place.parent] = i + 1;
	if (!options.no_header) {
		fputs(options.shows_address ? "vma      " : "", stdout);
		for (size_t event = 0; event < XENPROF_MAX_EVENTS; event++)
			if (report->totals[event])
				fputs(options.accumulated
				              ? "samples  cum. samples  %        cum. %     "
				              : "samples  %        ",
				      stdout);
		printf("%s%-25s%-25ssymbol name\n",
		       options.debug_info ? "linenr info                 " : "", "image name",
		       "app name");
	}
	for (size_t i = 0; i < report->symbols.list.count; i++) {
		const struct row *row = &report->symbols.list.items[i];

		if (!passes_threshold(report, row))
			continue;
		print_counts(report, row, report->totals, report->running);
		printf("%-24s %-24s %s\n", file_name(report->profile, row->place.image),
		       file_name(report->profile, row->place.app), row->place.symbol);
		print_details(report, row, ends);
	}
}

static void print_function(struct xp_profile *profile, const struct xp_function *function,
                           int indent, uint64_t count, uint64_t whole, const char *suffix)
{
	const char *image = *function->image ? file_name(profile, function->image) : "-";

	if (xp_is_kernel_image(function->kind, function->image))
		image = "vmlinux";
	printf("%*s%-8" PRIu64 " %7.4f  %-24s %-24s %s%s\n", indent, "", count, share(count, whole),
	       image, image, function->name, suffix);
}

static void print_callgraph(struct report *report)
{
	struct xp_profile *profile = report->profile;
	const uint64_t all = profile->selected[profile->event].samples;
	XP_AUTO(xp_graph) graph = xp_graph_build(profile);
	XP_AUTO_FREE bool *wanted = xp_op_wanted_functions(profile, graph->tree);

	if (!options.no_header)
		printf("samples  %%        %-25s%-25ssymbol name\n" RULE "\n", "image name",
		       "app name");
	for (size_t i = 0; i < graph->ranking.count; i++) {
		const uint32_t id =
			graph->ranking
				.items[options.is_reversed ? graph->ranking.count - 1 - i : i];
		const struct xp_function *function = xp_function_at(graph->tree, id);
		const struct xp_vertex *vertex = &graph->vertices[id];
		const uint64_t whole = options.global_percent ? all : vertex->total.samples;

		if (share(vertex->total.samples, all) < report->threshold || !wanted[id])
			continue;
		for (uint32_t n = vertex->nr_callers; n--;) {
			const struct xp_call *call = &graph->by_callee[vertex->first_caller + n];

			print_function(profile, xp_function_at(graph->tree, call->caller), 2,
			               call->amount.samples, whole, "");
		}
		print_function(profile, function, 0, vertex->self.samples, all, "");
		for (uint32_t n = 0; n < vertex->nr_callees; n++) {
			const struct xp_call *call = &graph->by_caller[vertex->first_callee + n];

			print_function(profile, xp_function_at(graph->tree, call->callee), 2,
			               call->amount.samples, whole, "");
		}
		print_function(profile, function, 2, vertex->self.samples, whole, " [self]");
		puts(RULE);
	}
}

static struct xp_error *run_opreport(const char *const *operands)
{
	__attribute__((cleanup(clear_report))) struct report report = {
		.symbols.places.key_size = sizeof(struct place),
		.details.places.key_size = sizeof(struct place),
	};
	XP_AUTO(xp_output) output = NULL;

	options.shows_address |= options.details;
	options.symbols |= options.shows_address || options.debug_info || options.accumulated;
	if (options.callgraph &&
	    (options.sort || options.shows_address || options.debug_info || options.accumulated))
		xp_op_no_effect("each of -s, -d, -w, -g and -a", "a call graph has one layout");
	XP_TRY(parse_orders(&report));
	XP_TRY(xp_op_threshold(&report.threshold));
	XP_TRY(xp_op_load(operands, !options.callgraph, &report.profile));
	XP_TRY(xp_op_open_output(report.profile, options.output, &output));
	if (!options.no_header)
		xp_op_print_header(report.profile, "");
	if (options.callgraph) {
		print_callgraph(&report);
		return xp_output_finish(output);
	}
	for (size_t event = 0; options.global_percent && event < XENPROF_MAX_EVENTS; event++)
		report.totals[event] = report.profile->selected[event].samples;
	XP_TRY(xp_op_filter_symbols(report.profile));
	for (size_t event = 0; !options.global_percent && event < XENPROF_MAX_EVENTS; event++)
		report.totals[event] = report.profile->selected[event].samples;
	for (size_t i = 0; i < report.profile->entries.count; i++)
		count_entry(&report, &report.profile->entries.items[i]);
	qsort_r(report.symbols.list.items, report.symbols.list.count, sizeof(struct row),
	        compare_symbols, &report);
	(options.symbols ? print_symbols : print_images)(&report);
	return xp_output_finish(output);
}

const struct xp_command xp_opreport_command = {
	.name = "opreport",
	.summary = "list samples by image or by symbol",
	.operands = XP_OP_SELECTORS,
	.options = opreport_options,
	.max_operands = -1,
	.run = run_opreport,
};
