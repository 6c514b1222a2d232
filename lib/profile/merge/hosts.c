// SPDX-License-Identifier: GPL-3.0-or-later
// The hosts of a merged profile, and the times that were recorded of each.
#include "lib/profile/merge/hosts.h"

#include <glib.h>

// Each file of a history reads the clock anew, so neighbours may seem to overlap or lie apart.
#define SLACK_NS XP_NS_PER_S
#define HOSTS_NAMED 3

const char *xp_merged_text(struct xp_profile *profile, char *text)
{
	XP_PUSH(&profile->merged.texts, text);
	return text;
}

/** A host runs one session at a time, so another that overlaps it is of another host. */
static struct xp_error *check_host(const struct xp_merged_host *host,
                                   const struct xp_host_part *part, bool *is_same)
{
	*is_same = true;
	for (const struct xp_host_part *old = host->parts.items;
	     old < host->parts.items + host->parts.count; old++) {
		const bool is_of_session = old->session_start_ns == part->session_start_ns;
		const bool overlaps = xp_span_ns(xp_span_overlap(old->shown, part->shown)) >
		                      XP_MIN(SLACK_NS, xp_span_ns(part->shown) / 2);

		if (is_of_session && overlaps &&
		    xp_span_ns(xp_span_overlap(old->span, part->span)) > SLACK_NS / 10)
			return xp_error_remedy(xp_error_new(XP_ERR_USAGE,
			                                    "%s and %s hold the same samples",
			                                    old->path, part->path),
			                       "name each recording once, or it would count twice");
		*is_same &= is_of_session || !overlaps;
	}
	return NULL;
}

struct xp_error *xp_hosts_add(xp_merged_hosts *hosts, struct xp_profile *merged,
                              const struct xp_profile *profile, uint32_t *out)
{
	const struct xp_session_info *session = &profile->recording->session;
	const struct xp_span span = xp_profile_span(profile);
	const struct xp_host_part part = {
		.session_start_ns = session->start_ns,
		.span = span,
		.shown = xp_clock_shown(&profile->recording->clock, span),
		.path = xp_merged_text(merged, xp_format("%s", profile->path)),
	};
	uint32_t namesakes = 0;
	bool is_same = false;

	for (*out = 0; *out < hosts->count; (*out)++) {
		if (strcmp(hosts->items[*out].name, session->host))
			continue;
		XP_TRY(check_host(&hosts->items[*out], &part, &is_same));
		if (is_same)
			break;
		namesakes++;
	}
	if (!is_same) {
		const char *name = xp_merged_text(merged, xp_format("%s", session->host));
		const char *label =
			namesakes ? xp_merged_text(merged, xp_format("%s#%u", name, namesakes + 1))
				  : name;

		XP_PUSH(hosts, (struct xp_merged_host){ .name = name, .label = label });
	}
	struct xp_merged_host *host = &hosts->items[*out];

	host->nr_cpus = XP_MAX(host->nr_cpus, session->nr_cpus);
	host->covered_ns += xp_span_ns(span);
	XP_PUSH(&host->parts, part);
	return NULL;
}

static int compare_parts(const void *left, const void *right)
{
	const struct xp_host_part *a = left, *b = right;

	return XP_ORDER(a->shown.from_ns, b->shown.from_ns);
}

static void find_gaps(struct xp_merged_host *host, struct xp_span whole, struct xp_profile *merged)
{
	struct xp_gap gap = { .span.from_ns = whole.from_ns, .host = host->label, .reason = "" };

	qsort(host->parts.items, host->parts.count, sizeof(*host->parts.items), compare_parts);
	for (size_t i = 0; i <= host->parts.count; i++) {
		const struct xp_span next = i < host->parts.count
		                                    ? host->parts.items[i].shown
		                                    : (struct xp_span){ whole.to_ns, whole.to_ns };

		gap.span.to_ns = next.from_ns;
		if (xp_span_ns(gap.span) > SLACK_NS)
			XP_PUSH(&merged->merged.gaps, gap);
		gap.span.from_ns = XP_MAX(gap.span.from_ns, next.to_ns);
	}
}

/** For how long any of the hosts that had @domain was recorded. */
static uint64_t cover_guest(const xp_merged_hosts *hosts, const struct xp_merged *merged,
                            uint32_t domain)
{
	XP_ARRAY(struct xp_host_part) parts = { 0 };
	uint64_t covered_ns = 0, until_ns = 0;

	for (const struct xp_merged_host *host = hosts->items; host < hosts->items + hosts->count;
	     host++) {
		bool had_it = false;

		for (size_t i = 0; i < merged->instances.count; i++)
			had_it |= merged->instances.items[i].domain == domain &&
			          merged->instances.items[i].host == host->label;
		if (had_it && host->parts.count)
			memcpy(XP_EXTEND(&parts, host->parts.count), host->parts.items,
			       host->parts.count * sizeof(*parts.items));
	}
	if (parts.count)
		qsort(parts.items, parts.count, sizeof(*parts.items), compare_parts);
	for (size_t i = 0; i < parts.count; i++) {
		covered_ns += xp_span_ns(xp_span_overlap(parts.items[i].shown,
		                                         (struct xp_span){ until_ns, UINT64_MAX }));
		until_ns = XP_MAX(until_ns, parts.items[i].shown.to_ns);
	}
	free(parts.items);
	return covered_ns;
}

static void cover_instances(const xp_merged_hosts *hosts, struct xp_profile *profile)
{
	const struct xp_merged *merged = &profile->merged;
	XP_AUTO_FREE struct {
		const char *host;
		bool has_moved;
		uint64_t covered_ns;
	} *guests = xp_alloc(profile->recording->domains.count, sizeof(*guests));
	struct xp_instance *instance, *end = merged->instances.items + merged->instances.count;

	for (instance = merged->instances.items; instance < end; instance++) {
		const struct xp_domain_info *info =
			&profile->recording->domains.items[instance->domain].info;
		const char *host = guests[instance->domain].host ?: instance->host;

		guests[instance->domain].host = host;
		guests[instance->domain].has_moved |=
			host != instance->host && info->domid && info->mode != XP_DOMAIN_HOST;
		for (size_t i = 0; i < hosts->count; i++)
			if (hosts->items[i].label == instance->host)
				instance->covered_ns = hosts->items[i].covered_ns;
	}
	for (instance = merged->instances.items; instance < end; instance++) {
		uint64_t *covered_ns = &guests[instance->domain].covered_ns;

		if (guests[instance->domain].has_moved)
			instance->covered_ns = *covered_ns =
				*covered_ns ?: cover_guest(hosts, merged, instance->domain);
	}
}

void xp_hosts_finish(xp_merged_hosts *hosts, struct xp_profile *merged)
{
	struct xp_recording *recording = merged->recording;
	g_autoptr(GString) names = g_string_new(NULL);
	struct xp_span whole = { 0 };

	for (size_t i = 0; i < hosts->count; i++) {
		const struct xp_merged_host *host = &hosts->items[i];

		if (i < HOSTS_NAMED)
			g_string_append_printf(names, "%s%s", i ? ", " : "", host->label);
		recording->session.nr_cpus =
			XP_MIN(recording->session.nr_cpus + host->nr_cpus, XP_MAX_CPUS);
		merged->merged.covered_ns = XP_MAX(merged->merged.covered_ns, host->covered_ns);
		for (size_t j = 0; j < host->parts.count; j++)
			whole = xp_span_join(whole, host->parts.items[j].shown);
	}
	for (size_t i = 0; i < hosts->count; i++)
		find_gaps(&hosts->items[i], whole, merged);
	if (hosts->count > HOSTS_NAMED)
		g_string_append_printf(names, " and %zu more", hosts->count - HOSTS_NAMED);
	cover_instances(hosts, merged);
	merged->merged.nr_hosts = hosts->count;
	recording->session.host = xp_merged_text(merged, xp_format("%s", names->str));
	recording->session.start_ns = recording->start_ns = whole.from_ns;
	recording->totals.time_ns = recording->end_ns = whole.to_ns;
	if (recording->session.start_unix_ns)
		recording->session.start_unix_ns = whole.from_ns;
	xp_clock_add(&recording->clock, (struct xp_clock_step){ 0 });
}

void xp_hosts_clear(xp_merged_hosts *hosts)
{
	for (size_t i = 0; i < hosts->count; i++)
		free(hosts->items[i].parts.items);
	free(hosts->items);
}
