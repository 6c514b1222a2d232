// SPDX-License-Identifier: GPL-3.0-or-later
// One offline page: the files in pp/html/, with the profile as data that model.js reads.
#include "lib/varint.h"
#include "pp/domain_tables.h"
#include "pp/export/formats.h"
#include "pp/labels.h"
#include "pp/summary.h"
#include "pp/tree.h"

#define BATCH_SAMPLES 1024
#define MAX_SLICES 200
#define MIN_SAMPLES_IN_SLICE 10 // on a busy CPU; with fewer, a timeline shows only chance

// The page, before and after its data. pp/rules.mk joins it from its parts.
__asm__(".pushsection .rodata\n"
        "page_head: .incbin \"build/generated/head.html\"\n.byte 0\n"
        "page_tail: .incbin \"build/generated/tail.html\"\n.byte 0\n"
        ".popsection");
extern const char page_head[], page_tail[];

/** Samples that the page need not tell apart, but for their time. */
struct group {
	uint32_t node, domain, payer;
	uint16_t weight;
	uint8_t layer, charge;
};

struct cell {
	uint32_t slice, group;
};

struct page {
	struct xp_profile *profile;
	struct xp_intern groups, cells;
	uint32_t *group_of_entry;
	struct xp_amount *amounts;        // by group
	XP_ARRAY(uint64_t) counts;        // by cell
	struct cell batch[BATCH_SAMPLES]; // with entries' indexes in place of groups
	size_t batch_size;
	uint64_t start_ns, duration_ns;
	uint32_t nr_slices;
	XP_ARRAY(uint8_t) numbers;
};

static void group_entries(struct page *page, const struct xp_tree *tree)
{
	struct xp_profile *profile = page->profile;
	XP_AUTO_FREE bool *providers = xp_find_providers(profile);

	page->group_of_entry = xp_alloc(profile->entries.count, sizeof(*page->group_of_entry));
	page->amounts = xp_alloc(profile->entries.count + 1, sizeof(*page->amounts));
	for (size_t i = 0; i < profile->entries.count; i++) {
		const struct xp_entry *entry = &profile->entries.items[i];
		const struct group group = {
			.node = tree->node_of_entry[i],
			.domain = entry->domain,
			.payer = xp_payer_of(profile, entry),
			.weight = xp_entry_site(profile, entry)->weight,
			.layer = entry->layer,
			.charge = xp_charge_for(profile, providers, entry),
		};

		page->group_of_entry[i] = xp_intern(&page->groups, &group);
		xp_amount_add(&page->amounts[page->group_of_entry[i]], entry->amount);
	}
}

static void count_batch(struct page *page)
{
	uint32_t ids[BATCH_SAMPLES];

	for (size_t i = 0; i < page->batch_size; i++)
		page->batch[i].group = page->group_of_entry[page->batch[i].group];
	xp_intern_all(&page->cells, page->batch, page->batch_size, ids);
	while (page->counts.count < page->cells.count)
		XP_PUSH(&page->counts, 0);
	for (size_t i = 0; i < page->batch_size; i++)
		page->counts.items[ids[i] - 1]++;
	page->batch_size = 0;
}

static void count_sample(void *context, const struct xp_entry *entry,
                         const struct xp_sample *sample)
{
	struct page *page = context;
	const uint64_t time_ns = XP_MAX(sample->time_us * 1000, page->start_ns) - page->start_ns;
	const double slice = (double)time_ns / page->duration_ns * page->nr_slices;

	page->batch[page->batch_size++] = (struct cell){ XP_MIN(slice, page->nr_slices - 1),
		                                         entry - page->profile->entries.items };
	if (page->batch_size == BATCH_SAMPLES)
		count_batch(page);
}

static void put(struct page *page, uint64_t number)
{
	const uint8_t *end = xp_put_varint(XP_EXTEND(&page->numbers, XP_MAX_VARINT_BYTES), number);

	page->numbers.count = end - page->numbers.items;
}

static void put_numbers(struct page *page, const struct xp_tree *tree)
{
	put(page, tree->nodes.count);
	for (uint32_t id = 1; id <= tree->nodes.count; id++) {
		put(page, id - xp_node_at(tree, id)->parent);
		put(page, xp_node_at(tree, id)->function);
	}
	put(page, page->groups.count);
	for (uint32_t id = 1; id <= page->groups.count; id++) {
		const struct group *group = xp_intern_key(&page->groups, id);

		put(page, group->node);
		put(page, group->domain);
		put(page, group->payer);
		put(page, group->layer);
		put(page, group->charge);
		put(page, page->amounts[id].samples);
		put(page, xp_whole_number(page->amounts[id].value));
	}
	put(page, page->cells.count);
	for (uint32_t id = 1; id <= page->cells.count; id++) {
		const struct cell *cell = xp_intern_key(&page->cells, id);

		put(page, cell->group - 1);
		put(page, cell->slice);
		put(page, page->counts.items[id - 1]);
	}
}

static void print_functions(const struct xp_tree *tree, FILE *out)
{
	struct xp_intern images = { .key_size = sizeof(char *) };

	fputs("\"functions\": [[\"all\",0,0]", out);
	for (uint32_t id = 1; id <= tree->functions.count; id++) {
		const struct xp_function *function = xp_function_at(tree, id);

		fputs(",\n[", out);
		xp_json_print_string(function->name, out);
		fprintf(out, ",%u,%u]", xp_intern(&images, &function->image),
		        (unsigned int)function->kind);
	}
	fputs("],\n\"images\": [\"\"", out);
	for (uint32_t id = 1; id <= images.count; id++) {
		putc(',', out);
		xp_json_print_string(*(const char *const *)xp_intern_key(&images, id), out);
	}
	fputs("],\n", out);
	xp_intern_clear(&images);
}

static void print_data(const struct page *page, const struct xp_tree *tree, FILE *out)
{
	struct xp_profile *profile = page->profile;
	XP_AUTO(xp_table) domains = xp_accounting_table(profile);
	g_auto(GStrv) lines = xp_summary_lines(profile);
	g_autofree char *numbers = g_base64_encode(page->numbers.items, page->numbers.count);

	fputs("{\n", out);
	xp_summary_print_json(profile, out);
	fputs("\"summary\": [", out);
	for (char **line = lines; *line; line++) {
		xp_json_print_string(*line, out);
		fputs(line[1] ? "," : "],\n\"domains\": ", out);
	}
	xp_table_print(domains, XP_FORMAT_JSON, out);
	fprintf(out,
	        ",\n\"host_domain\": %u, \"slices\": %u, \"from_s\": %.6f, \"length_s\": %.9f,\n",
	        profile->host, page->nr_slices, (double)profile->scope.from_ns / XP_NS_PER_S,
	        (double)page->duration_ns / XP_NS_PER_S);
	print_functions(tree, out);
	fprintf(out, "\"numbers\": \"%s\"\n}", numbers);
}

struct xp_error *xp_export_html(const struct xp_export *export)
{
	struct xp_profile *profile = export->profile;
	const uint64_t period_ns = profile->recording->session.events[profile->event].period_ns;
	XP_AUTO(xp_tree) tree = xp_tree_build(profile);
	struct page page = {
		.profile = profile,
		.groups.key_size = sizeof(struct group),
		.cells.key_size = sizeof(struct cell),
		.start_ns = profile->recording->start_ns + profile->scope.from_ns,
		.duration_ns = xp_profile_duration_ns(profile) ?: 1,
	};
	const uint64_t slices =
		page.duration_ns / MIN_SAMPLES_IN_SLICE / (period_ns ?: XP_NS_PER_MS);

	page.nr_slices = CLAMP(slices, 1, MAX_SLICES);
	group_entries(&page, tree);
	struct xp_error *error = xp_profile_replay(profile, count_sample, &page);

	if (!error) {
		count_batch(&page);
		put_numbers(&page, tree);
		fputs(page_head, export->out);
		print_data(&page, tree, export->out);
		fputs(page_tail, export->out);
	}
	xp_intern_clear(&page.groups);
	xp_intern_clear(&page.cells);
	free(page.group_of_entry);
	free(page.amounts);
	free(page.counts.items);
	free(page.numbers.items);
	return error;
}
