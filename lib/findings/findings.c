// SPDX-License-Identifier: GPL-3.0-or-later
// Choosing the few findings that matter most, and printing them.
#include "lib/findings/findings.h"

#include <string.h>

#include "lib/findings/cpu_time.h"
#include "lib/findings/waiting.h"
#include "lib/view/table.h"

// Over less, one slow moment would pass for a pattern.
#define MIN_DURATION_NS (900 * XP_NS_PER_MS)

/** Shares of a domain's time would mislead if a filter had taken part of it away. */
static bool keeps_whole_domains(const struct xp_selection *selection, struct xp_profile *profile)
{
	struct xp_selection others = *selection;

	others.domain = NULL;
	return !*xp_selection_describe(&others, profile);
}

static int compare_findings(const void *left, const void *right)
{
	const struct xp_finding *a = left, *b = right;

	return XP_ORDER(b->ns, a->ns) ?: strcmp(a->text, b->text);
}

static size_t count_kind(const struct xp_finding *findings, size_t count, const char *kind)
{
	size_t matches = 0;

	for (size_t i = 0; i < count; i++)
		matches += !strcmp(findings[i].kind, kind);
	return matches;
}

static void choose(struct xp_findings *chosen, struct xp_search *search)
{
	const struct xp_finding *all = search->found.items;
	XP_AUTO_FREE bool *is_chosen = xp_alloc(search->found.count + 1, sizeof(bool));

	// The kinds take turns, so that one trouble of many guests leaves room for the others.
	for (size_t turn = 0; turn < XP_MAX_FINDINGS; turn++)
		for (size_t i = 0; i < search->found.count && chosen->count < XP_MAX_FINDINGS; i++)
			if (!is_chosen[i] &&
			    count_kind(chosen->items, chosen->count, all[i].kind) == turn) {
				chosen->items[chosen->count++] = all[i];
				is_chosen[i] = true;
			}
	qsort(chosen->items, chosen->count, sizeof(*all), compare_findings);
	for (size_t i = 0; i < chosen->count; i++) {
		struct xp_finding *finding = &chosen->items[i];
		const size_t others = count_kind(all, search->found.count, finding->kind) -
		                      count_kind(chosen->items, chosen->count, finding->kind);

		if (others && !count_kind(finding + 1, chosen->count - i - 1, finding->kind))
			finding->evidence = xp_label_format(
				search->profile, "%s The same goes for %zu more domain%s.",
				finding->evidence, others, others == 1 ? "" : "s");
	}
}

struct xp_findings xp_findings_of(struct xp_profile *profile, const struct xp_selection *selection,
                                  const char *source)
{
	struct xp_search search = { .profile = profile,
		                    .source = source,
		                    .ns = (double)xp_profile_covered_ns(profile) };
	struct xp_findings findings = {
		.is_known = profile->has_host && xp_is_timed(profile, profile->event) &&
		            search.ns >= MIN_DURATION_NS && keeps_whole_domains(selection, profile),
	};

	if (!findings.is_known)
		return findings;
	xp_find_waiting(&search);
	xp_find_in_cpu_time(&search);
	if (search.found.count)
		qsort(search.found.items, search.found.count, sizeof(*search.found.items),
		      compare_findings);
	choose(&findings, &search);
	free(search.found.items);
	return findings;
}

void xp_findings_print(const struct xp_findings *findings, FILE *out)
{
	if (findings->is_known)
		fputs(findings->count ? "\nFindings\n" : "\nFindings: none\n", out);
	for (size_t i = 0; i < findings->count; i++)
		fprintf(out, "  %zu. %s\n     %s\n     $ %s\n", i + 1, findings->items[i].text,
		        findings->items[i].evidence, findings->items[i].command);
}

void xp_findings_print_json(const struct xp_findings *findings, FILE *out)
{
	static const char *const texts[] = { "kind", "domain", "text", "evidence", "command" };
	XP_AUTO(xp_table) table = xp_table_new();

	for (size_t i = 0; i < XP_COUNT(texts); i++)
		xp_table_column(table, texts[i], XP_COLUMN_TEXT);
	xp_table_column(table, "ms", XP_COLUMN_MS);
	for (const struct xp_finding *finding = findings->items;
	     finding < findings->items + findings->count; finding++) {
		xp_table_text(table, finding->kind);
		xp_table_text(table, finding->domain);
		xp_table_text(table, finding->text);
		xp_table_text(table, finding->evidence);
		xp_table_text(table, finding->command);
		xp_table_number(table, finding->ns / XP_NS_PER_MS);
	}
	if (findings->is_known)
		xp_table_print(table, XP_TABLE_JSON, out);
	else
		fputs("null", out);
}
