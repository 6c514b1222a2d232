// SPDX-License-Identifier: GPL-3.0-or-later
// Listings of a profile's code, by function or by source file.
#include "pp/annotate/listing.h"

#include <inttypes.h>
#include <stdio.h>

#include "lib/profile/images.h"
#include "lib/profile/labels.h"
#include "pp/annotate/disassembler.h"
#include "pp/annotate/sources.h"
#include "pp/cli/output.h"

#define CONTEXT_LINES 3
#define MAX_FUNCTION_BYTES (1024 * 1024)
#define GIVE_IMAGE "give it with --xen, --vmlinux, --passive-images, --binaries or --root"

/** A sampled address in a function, or a sampled line in a file. */
struct hit {
	struct owner {
		const char *name, *image; // labels
		uint64_t build_id, start;
	} owner;
	uint64_t place;
	struct xp_amount amount;
	const struct xp_entry *entry;
};

/** The hits of one function or file, in order of place. */
struct run {
	const struct hit *next, *end;
	struct xp_amount amount;
};

struct lister {
	struct xp_profile *profile;
	const struct xp_listing_options *options;
	struct xp_sources *sources;
	XP_ARRAY(struct hit) hits;
	XP_ARRAY(struct run) runs;
	const char *file; // the source line last shown among instructions
	unsigned int line;
};

static int compare_owners(const struct owner *a, const struct owner *b)
{
	return strcmp(a->name, b->name) ?: strcmp(a->image, b->image) ?: XP_ORDER(a->build_id, b->build_id) ?: XP_ORDER(a->start, b->start);
}

static int compare_hits(const void *left, const void *right)
{
	const struct hit *a = left, *b = right;

	return compare_owners(&a->owner, &b->owner) ?: XP_ORDER(a->place, b->place) ?: XP_ORDER(a->entry, b->entry);
}

static int compare_runs(const void *left, const void *right)
{
	const struct run *a = left, *b = right;

	return XP_ORDER(b->amount.value, a->amount.value) ?: XP_ORDER(a->next, b->next);
}

static void add_hit(struct lister *lister, const struct xp_entry *entry)
{
	struct xp_profile *profile = lister->profile;
	const struct xp_frame *frame = xp_frame_at(profile->recording, entry->frame);
	struct hit hit = { .amount = entry->amount, .entry = entry };
	const char *file;
	unsigned int line;

	if (lister->options->shows_assembly) {
		// In a file, code with no symbol is still told apart by its unwind table.
		const bool is_function = xp_frame_has_function(profile, entry->frame);

		hit.place = xp_image_linked_address(xp_entry_image(profile, entry), frame->address);
		hit.owner = (struct owner){
			.name = is_function ? xp_symbol_label(profile, entry->frame)
			                    : "(no symbols)",
			.image = xp_image_label(profile, entry->frame),
			.build_id = frame->build_id,
			.start = is_function ? hit.place - frame->offset : 0,
		};
	} else if (xp_entry_source_line(profile, entry, &file, &line)) {
		hit.owner = (struct owner){ .name = xp_label(profile, file), .image = xp_no_label };
		hit.place = line;
	} else {
		return;
	}
	XP_PUSH(&lister->hits, hit);
}

static void find_runs(struct lister *lister)
{
	struct hit *hits = lister->hits.items;

	qsort(hits, lister->hits.count, sizeof(*hits), compare_hits);
	for (size_t i = 0; i < lister->hits.count; i++) {
		if (!i || compare_owners(&hits[i - 1].owner, &hits[i].owner))
			XP_PUSH(&lister->runs, (struct run){ .next = &hits[i] });
		struct run *run = &lister->runs.items[lister->runs.count - 1];

		run->end = &hits[i + 1];
		xp_amount_add(&run->amount, hits[i].amount);
	}
	qsort(lister->runs.items, lister->runs.count, sizeof(struct run), compare_runs);
}

static double percent_of(const struct lister *lister, struct xp_amount amount)
{
	return xp_percent(lister->profile, lister->profile->event, amount.value);
}

/** Begin a line with the run's hits up to the place @last, and move past them. */
static void print_count(const struct lister *lister, struct run *run, uint64_t last)
{
	struct xp_amount amount = { 0 };

	for (; run && run->next < run->end && run->next->place <= last; run->next++)
		xp_amount_add(&amount, run->next->amount);
	if (amount.samples)
		printf("%6" PRIu64 " %7.4f :", amount.samples, percent_of(lister, amount));
	else
		printf("%15s:", "");
}

static void print_title(const struct lister *lister, const struct run *run)
{
	const struct owner *owner = &run->next->owner;

	printf("\n/* %s%s%s total: %" PRIu64 " %.4f */\n", owner->name, *owner->image ? " in " : "",
	       owner->image, run->amount.samples, percent_of(lister, run->amount));
}

static void print_source_of(struct lister *lister, struct xp_image *image, uint64_t address)
{
	const char *path;
	unsigned int line;

	if (!image || !lister->options->shows_source ||
	    !xp_image_source_line(image, address, &path, &line))
		return;
	const char *file = xp_label(lister->profile, path);
	const GPtrArray *lines = xp_source_lines(lister->sources, path);

	if (file == lister->file && line == lister->line)
		return;
	lister->file = file;
	lister->line = line;
	print_count(lister, NULL, 0);
	printf("%s:%u  %s\n", basename(xp_label(lister->profile, path)), line,
	       line && line <= lines->len ? (const char *)lines->pdata[line - 1] : "");
}

static void print_why_no_code(struct lister *lister, const struct owner *owner,
                              const struct xp_error *error)
{
	if (error)
		printf("/* No disassembly: %s%s%s. */\n", error->message, error->remedy ? "; " : "",
		       error->remedy ?: "");
	else
		printf("/* No file with its code (build-id %s) was found: " GIVE_IMAGE ". */\n",
		       owner->build_id ? xp_label_of_string(lister->profile, owner->build_id)
		                       : "unknown");
}

static void print_function(struct lister *lister, struct run *run)
{
	const struct owner *owner = &run->next->owner;
	struct xp_image *image = xp_entry_image(lister->profile, run->next->entry);
	XP_AUTO(xp_disassembler) code = xp_disassembler_new(image);
	g_autoptr(GString) text = g_string_new(NULL);
	struct xp_symbol symbol = { 0 };

	lister->file = NULL;
	if (!xp_disassemble(code, run->next->place, text))
		print_why_no_code(lister, owner, xp_disassembler_error(code));
	else if (owner->start && !xp_image_lookup(image, owner->start, &symbol))
		// With no symbol to give its size, it is shown up to its last sample.
		symbol = (struct xp_symbol){ .address = owner->start,
			                     .size = run->end[-1].place + 1 - owner->start };
	for (uint64_t offset = 0, size;
	     offset < XP_MIN(symbol.size, MAX_FUNCTION_BYTES) &&
	     (size = xp_disassemble(code, symbol.address + offset, text));
	     offset += size) {
		print_source_of(lister, image, symbol.address + offset);
		print_count(lister, run, symbol.address + offset + size - 1);
		printf("    %" PRIx64 ":  %s\n", symbol.address + offset,
		       xp_label(lister->profile, text->str));
	}
	while (run->next < run->end) {
		const uint64_t address = run->next->place;

		print_source_of(lister, image, address);
		print_count(lister, run, address);
		printf("    %" PRIx64 ":  ", address);
		if (xp_disassemble(code, address, text))
			fputs(xp_label(lister->profile, text->str), stdout);
		else if (owner->start)
			printf("<+0x%" PRIx64 ">", address - owner->start);
		putchar('\n');
	}
}

static void print_file(struct lister *lister, struct run *run)
{
	const GPtrArray *lines = xp_source_lines(lister->sources, run->next->owner.name);
	const bool is_whole = lister->options->shows_whole_files;
	uint64_t shown_until = 0;

	if (!lines->len)
		puts("/* The file was not found: name a directory that holds it. */");
	for (uint64_t line = 1; line <= lines->len; line++) {
		if (run->next < run->end && run->next->place <= line + CONTEXT_LINES)
			shown_until = run->next->place + CONTEXT_LINES;
		if (!is_whole && line > shown_until)
			continue;
		print_count(lister, run, line);
		if (!is_whole)
			printf("%5" PRIu64 "  ", line);
		puts(lines->pdata[line - 1]);
	}
	while (run->next < run->end) {
		const uint64_t line = run->next->place;

		print_count(lister, run, line);
		printf("%5" PRIu64 "\n", line);
	}
}

static struct xp_error *print_run(struct lister *lister, struct run *run)
{
	const char *directory = lister->options->output_directory;
	XP_AUTO(xp_output) output = NULL;

	if (directory) {
		g_autofree char *source = xp_source_find(lister->sources, run->next->owner.name);
		XP_AUTO_FREE char *path = NULL;

		XP_TRY(xp_make_path_below(directory, run->next->owner.name, &path));
		XP_TRY(xp_output_open(path, source ?: run->next->owner.name, &output));
	}
	print_title(lister, run);
	(lister->options->shows_assembly ? print_function : print_file)(lister, run);
	return output ? xp_output_finish(output) : NULL;
}

struct xp_error *xp_print_listing(struct xp_profile *profile,
                                  const struct xp_listing_options *options)
{
	XP_AUTO(xp_sources) sources = xp_sources_new(options->source_directories);
	struct lister lister = { .profile = profile, .options = options, .sources = sources };
	struct xp_error *error = NULL;

	for (size_t i = 0; i < profile->entries.count; i++)
		if (profile->entries.items[i].frame)
			add_hit(&lister, &profile->entries.items[i]);
	if (!lister.hits.count)
		return xp_error_remedy(
			xp_error_new(XP_ERR_NOT_FOUND, "none of these samples has %s",
		                     options->shows_assembly ? "an address" : "a source line"),
			"a file with debug information is needed; " GIVE_IMAGE);
	find_runs(&lister);
	for (size_t i = 0; !error && i < lister.runs.count; i++)
		if (percent_of(&lister, lister.runs.items[i].amount) >= options->threshold)
			error = print_run(&lister, &lister.runs.items[i]);
	free(lister.hits.items);
	free(lister.runs.items);
	return error;
}
