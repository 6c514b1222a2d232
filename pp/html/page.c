// SPDX-License-Identifier: GPL-3.0-or-later
// Collecting a page's samples, keeping them within its size, and printing it.
#include "pp/html/page.h"

#include <inttypes.h>

#include "lib/export/export.h"
#include "lib/view/json.h"
#include "pp/html/merge.h"

// Deflated. With the domains' series, and in base64, they come to under 15 MB.
#define MAX_WHOLE_BYTES 5000000
#define MAX_SLICED_BYTES 4000000

// The page, before and after its data. pp/rules.mk joins it from its parts.
__asm__(".pushsection .rodata\n"
        "page_head: .incbin \"build/generated/head.html\"\n.byte 0\n"
        "page_tail: .incbin \"build/generated/tail.html\"\n.byte 0\n"
        ".popsection");
extern const char page_head[], page_tail[];

struct xp_page *xp_page_new(struct xp_tree *tree)
{
	struct xp_page *page = xp_alloc(1, sizeof(*page));

	*page = (struct xp_page){ .names = tree,
		                  .accounts.key_size = sizeof(struct xp_account),
		                  .whole = xp_stacks_new(),
		                  .columns = xp_page_columns_new() };
	page->whole->tree.nodes = tree->nodes;
	tree->nodes = (__typeof__(tree->nodes)){ 0 };
	return page;
}

void xp_page_drop(struct xp_page **pointer)
{
	struct xp_page *page = XP_TAKE(*pointer);

	if (!page)
		return;
	xp_tree_drop(&page->names);
	xp_intern_clear(&page->accounts);
	free(page->amounts.items);
	xp_stacks_drop(&page->whole);
	xp_stacks_drop(&page->sliced);
	xp_page_columns_drop(&page->columns);
	free(page);
}

uint32_t xp_page_add(struct xp_page *page, uint32_t node, struct xp_account account,
                     struct xp_amount amount)
{
	// A group then needs only its count of samples.
	account.per_sample = amount.samples ? amount.value / amount.samples : -1;
	const uint32_t id = xp_intern(&page->accounts, &account);

	if (id > page->amounts.count)
		XP_PUSH(&page->amounts, (struct xp_amount){ 0 });
	xp_amount_add(&page->amounts.items[id - 1], amount);
	return xp_stacks_add(
		page->whole,
		(struct xp_group){ .node = node, .account = id, .samples = amount.samples });
}

void xp_page_fit(struct xp_page *page, uint32_t *groups, size_t count)
{
	if (xp_stacks_bytes(page->whole, page->names) <= MAX_WHOLE_BYTES)
		return;
	XP_AUTO(xp_stacks) all = page->whole;
	XP_AUTO_FREE uint32_t *moves = NULL;

	page->whole = xp_stacks_merge(all, page->names, MAX_WHOLE_BYTES, 0, &moves);
	for (size_t i = 0; i < count; i++)
		groups[i] = moves[groups[i]];
}

void xp_page_fit_cells(struct xp_page *page, uint32_t nr_slices)
{
	const size_t bytes = MAX_SLICED_BYTES + MAX_WHOLE_BYTES -
	                     XP_MIN(xp_stacks_bytes(page->whole, page->names), MAX_WHOLE_BYTES);
	XP_AUTO_FREE uint32_t *moves = NULL;

	if (xp_cells_bytes(page->whole->cells.count) <= bytes)
		return;
	page->sliced = xp_stacks_merge(page->whole, page->names, bytes, nr_slices, &moves);
	page->whole->cells.count = 0;
}

/** NULL if nothing was. */
static char *describe_merging(const struct xp_page *page)
{
	const uint64_t whole = page->whole->threshold,
		       sliced = page->sliced ? page->sliced->threshold : 0;
	XP_AUTO_FREE char *in_ranges =
		whole ? xp_format(", or under %" PRIu64 " once a range of time is chosen,", sliced)
		      : xp_format(", once a range of time is chosen,");

	if (!whole && !sliced)
		return NULL;
	return xp_format("to keep the page small, frames of under %" PRIu64
	                 " samples%s are joined as [merged]; "
	                 "a page of fewer domains or less time (--domain, --time) has more of them",
	                 whole ?: sliced, sliced ? in_ranges : "");
}

void xp_page_begin(const struct xp_page *page, const char *title, const char *const *summary,
                   FILE *out)
{
	XP_AUTO_FREE char *merging = describe_merging(page);

	fputs(page_head, out);
	fputs("{\n\"title\": ", out);
	xp_json_print_string(title, out);
	fputs(",\n\"summary\": [", out);
	for (const char *const *line = summary; *line; line++) {
		fputs(line == summary ? "" : ",\n", out);
		xp_json_print_string(*line, out);
	}
	if (merging) {
		fprintf(out, ",\n\"Merged:   %s\"", merging);
		xp_say("%s", merging);
	}
	fputs("],\n", out);
}

static void encode_accounts(struct xp_page *page)
{
	static const char *const names[] = { "domain", "host", "payer",   "sampled_in", "layer",
		                             "charge", "side", "samples", "value" };
	struct xp_page_column *columns[XP_COUNT(names)];

	for (size_t i = 0; i < XP_COUNT(names); i++)
		columns[i] = xp_page_column_new(page->columns, "accounts", names[i]);
	for (uint32_t id = 1; id <= page->accounts.count; id++) {
		const struct xp_account *account = xp_intern_key(&page->accounts, id);
		const struct xp_amount amount = page->amounts.items[id - 1];
		const uint64_t numbers[] = {
			account->domain,     account->host,  account->payer,
			account->sampled_in, account->layer, account->charge,
			account->side,       amount.samples, xp_whole_number(amount.value)
		};

		for (size_t i = 0; i < XP_COUNT(names); i++)
			xp_page_column_add(columns[i], numbers[i]);
	}
}

static void encode_functions(struct xp_page *page, const struct xp_intern *used)
{
	struct xp_page_column *names = xp_page_column_new(page->columns, "functions", "name");
	struct xp_page_column *kinds = xp_page_column_new(page->columns, "functions", "kind");
	struct xp_page_column *images = xp_page_column_new(page->columns, "functions", "image");
	struct xp_page_column *paths = xp_page_column_new(page->columns, "images", "name");
	struct xp_intern seen = { .key_size = sizeof(char *) };

	for (uint32_t id = 1; id <= used->count; id++) {
		const struct xp_function *function =
			xp_function_at(page->names, *(const uint32_t *)xp_intern_key(used, id));

		xp_page_column_add_label(names, function->name);
		xp_page_column_add(kinds, function->kind);
		xp_page_column_add(images, xp_intern(&seen, &function->image) - 1);
	}
	for (uint32_t id = 1; id <= seen.count; id++)
		xp_page_column_add_label(paths, *(const char *const *)xp_intern_key(&seen, id));
	xp_intern_clear(&seen);
}

void xp_page_end(struct xp_page *page, FILE *out)
{
	struct xp_intern used = { .key_size = sizeof(uint32_t) };

	encode_accounts(page);
	xp_stacks_encode(page->whole, "whole", &used, page->columns);
	if (page->sliced)
		xp_stacks_encode(page->sliced, "sliced", &used, page->columns);
	encode_functions(page, &used);
	xp_intern_clear(&used);
	xp_page_columns_print(page->columns, out);
	putc('}', out);
	fputs(page_tail, out);
}
