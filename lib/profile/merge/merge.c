// SPDX-License-Identifier: GPL-3.0-or-later
// Adding up profiles.
#include "lib/profile/merge/merge.h"

#include "lib/profile/labels.h"
#include "lib/profile/load.h"
#include "lib/profile/merge/domains.h"
#include "lib/profile/merge/hosts.h"
#include "lib/profile/merge/progress.h"
#include "lib/profile/merge/tables.h"

#define BATCH_ENTRIES 1024
#define KEY_BYTES (sizeof(struct xp_entry) - offsetof(struct xp_entry, site))

struct coverage_key {
	uint32_t host, interval;
};

struct xp_merger {
	struct xp_profile *profile;
	struct xp_span shown;
	xp_merged_hosts hosts;
	struct xp_merged_domains domains;
	struct xp_progress *progress; // if the scope wants to be told
	struct xp_source_traits source;
	bool differ_in_rate;
	struct xp_intern entry_keys; // of those that their site does not tell apart
	XP_ARRAY(uint32_t) entry_of_key;
	XP_ARRAY(uint32_t) entry_of_site;    // plus one
	XP_ARRAY(struct xp_entry) unsampled; // which come last
	struct xp_intern interval_keys, coverage_keys;
	XP_ARRAY(uint64_t) coverage_ns;
};

/** One part, while it is added. */
struct addition {
	struct xp_merger *merger;
	const struct xp_profile *part;
	struct xp_table_copy tables;
	struct xp_domain_copy domains;
	uint8_t events[XENPROF_MAX_EVENTS];
	uint32_t *intervals, *sites;
};

struct xp_merger *xp_merger_new(const char *name, const struct xp_scope *scope,
                                struct xp_span shown)
{
	struct xp_merger *merger = xp_alloc(1, sizeof(*merger));
	struct xp_profile *profile = merger->profile = xp_alloc(1, sizeof(*profile));

	profile->path = xp_format("%s", name);
	profile->scope = *scope;
	profile->waits.splits_cpus = scope->splits_cpus;
	profile->waits.keeps_rows = scope->keeps_schedule;
	profile->recording = xp_recording_new();
	profile->recording->is_complete = merger->source.sees_xen = merger->source.is_local = true;
	merger->shown = shown;
	merger->progress = scope->on_progress ? xp_progress_new(shown) : NULL;
	merger->entry_keys.key_size = KEY_BYTES;
	merger->interval_keys.key_size = sizeof(uint64_t);
	merger->coverage_keys.key_size = sizeof(struct coverage_key);
	xp_merged_domains_init(&merger->domains);
	return merger;
}

void xp_merger_drop(struct xp_merger **pointer)
{
	struct xp_merger *merger = XP_TAKE(*pointer);

	if (!merger)
		return;
	xp_profile_drop(&merger->profile);
	xp_hosts_clear(&merger->hosts);
	xp_merged_domains_clear(&merger->domains);
	xp_progress_drop(&merger->progress);
	xp_intern_clear(&merger->entry_keys);
	xp_intern_clear(&merger->interval_keys);
	xp_intern_clear(&merger->coverage_keys);
	free(merger->entry_of_key.items);
	free(merger->entry_of_site.items);
	free(merger->unsampled.items);
	free(merger->coverage_ns.items);
	free(merger);
}

struct xp_scope xp_merger_scope(struct xp_merger *merger)
{
	struct xp_scope scope = merger->profile->scope;

	if (scope.period.kind || scope.grid.is_wanted)
		scope.period = xp_period_between(merger->shown.from_ns, merger->shown.to_ns);
	scope.is_part = true;
	scope.on_schedule = NULL;
	scope.context = merger->progress;
	if (merger->progress) {
		scope.on_progress = xp_progress_take;
		xp_progress_begin_part(merger->progress);
	}
	return scope;
}

void xp_merger_note(struct xp_merger *merger, char *text)
{
	XP_PUSH(&merger->profile->merged.notes, xp_merged_text(merger->profile, text));
}

static const char *kept(const struct xp_merger *merger, const char *text)
{
	return xp_merged_text(merger->profile, xp_format("%s", text));
}

/** The first events are one if both are clocks, whatever drove them. */
static struct xp_error *add_events(struct xp_merger *merger, const struct xp_profile *part,
                                   uint8_t *ids)
{
	struct xp_session_info *session = &merger->profile->recording->session;

	for (uint32_t i = 0; i < part->recording->session.nr_events; i++) {
		const struct xp_event *event = &part->recording->session.events[i];
		const bool is_clock = !i && event->period_ns && session->events[0].period_ns;

		for (ids[i] = 0; !is_clock && ids[i] < session->nr_events; ids[i]++)
			if (!strcmp(session->events[ids[i]].name, event->name) &&
			    !session->events[ids[i]].period_ns == !event->period_ns)
				break;
		if (ids[i] == XENPROF_MAX_EVENTS || (!i && ids[i]))
			return xp_error_remedy(
				xp_error_new(XP_ERR_MISMATCH, "the %s of %s cannot be added to %s",
			                     event->name, part->path, session->events[0].name),
				"give recordings of the same events");
		struct xp_event *merged = &session->events[ids[i]];

		if (ids[i] == session->nr_events) {
			*merged = *event;
			merged->name = kept(merger, event->name);
			session->nr_events++;
		}
		merger->differ_in_rate |= event->period_ns ? merged->period_ns != event->period_ns
		                                           : merged->period != event->period;
	}
	return NULL;
}

static void add_session(struct xp_merger *merger, const struct xp_profile *part)
{
	struct xp_session_info *session = &merger->profile->recording->session;
	const struct xp_session_info *own = &part->recording->session;

	if (!session->source) {
		session->xen_version = kept(merger, own->xen_version);
		session->cpu_model = kept(merger, own->cpu_model);
		session->source = kept(merger, own->source);
		session->source_reason = kept(merger, own->source_reason);
		session->start_unix_ns = own->start_unix_ns;
		session->cpu_khz = own->cpu_khz;
		session->architecture = own->architecture;
	}
	if (strcmp(session->xen_version, own->xen_version))
		session->xen_version = "";
	if (strcmp(session->source, own->source))
		session->source = "several";
	if (strcmp(session->source_reason, own->source_reason))
		session->source_reason = "";
	session->stacks |= own->stacks;
	session->traits |= own->traits & XP_SOURCE_HIDES_LOSS;
	merger->source.sees_xen &= part->source.sees_xen;
	merger->source.is_local &= part->source.is_local;
	merger->source.misses_kernel |= part->source.misses_kernel;
	merger->source.is_timer |= part->source.is_timer;
	merger->source.pauses_vcpus |= part->source.pauses_vcpus;
}

static void add_totals(const struct addition *addition)
{
	const struct xp_profile *part = addition->part;
	const struct xp_recording *own = part->recording;
	struct xp_profile *profile = addition->merger->profile;
	struct xp_recording *recording = profile->recording;
	const struct xp_span span = xp_profile_span(part);

	for (size_t event = 0; event < own->session.nr_events; event++) {
		const uint8_t id = addition->events[event];

		xp_amount_add(&profile->late[id], part->late[event]);
		profile->usual_weight[id] =
			XP_MAX(profile->usual_weight[id], part->usual_weight[event]);
	}
	profile->lost_weight += part->lost_weight;
	profile->unaccounted_ns += part->unaccounted_ns;
	recording->kept += part->in_scope;
	recording->totals.lost += xp_profile_lost(part);
	recording->totals.paused_ns +=
		XP_MIN(0x1p63, (double)own->totals.paused_ns * xp_span_ns(span) /
	                               ((own->end_ns - own->start_ns) ?: 1));
	// Only the end of a recording can be missing.
	if (span.to_ns == own->end_ns) {
		recording->is_complete &= own->is_complete;
		recording->is_running |= own->is_running;
	}
	xp_waits_join(&profile->waits, &part->waits, addition->domains.domain_of,
	              (int64_t)(xp_unix_ns(own, span.from_ns) - span.from_ns) / 1000);
}

static void add_intervals(const struct addition *addition, uint32_t host)
{
	struct xp_merger *merger = addition->merger;
	xp_time_steps *intervals = &merger->profile->intervals;

	for (size_t i = 0; i < addition->part->intervals.count; i++) {
		const struct xp_time_step *own = &addition->part->intervals.items[i];
		const struct coverage_key key = {
			host, xp_intern(&merger->interval_keys, &own->shown_ns) - 1
		};
		const uint32_t index = xp_intern(&merger->coverage_keys, &key) - 1;

		if (key.interval == intervals->count)
			XP_PUSH(intervals, (struct xp_time_step){ .shown_ns = own->shown_ns });
		if (index == merger->coverage_ns.count)
			XP_PUSH(&merger->coverage_ns, 0);
		struct xp_time_step *interval = &intervals->items[key.interval];

		merger->coverage_ns.items[index] += own->covered_ns;
		interval->covered_ns =
			XP_MAX(interval->covered_ns, merger->coverage_ns.items[index]);
		interval->span =
			xp_span_join(interval->span,
		                     xp_clock_shown(&addition->part->recording->clock, own->span));
		addition->intervals[i] = key.interval;
	}
}

/** Until the end, a merged site has its instance in place of its domain, to keep hosts apart. */
static struct xp_site copy_site(struct addition *addition, uint32_t id)
{
	struct xp_site site = *xp_site_at(addition->part->recording, id);

	site.domain = xp_copy_domain(&addition->domains, site.domain);
	if (site.serves)
		xp_copy_domain(&addition->domains, site.serves);
	site.serves = addition->domains.domain_of[site.serves];
	site.thread = xp_copy_thread(&addition->tables, site.thread);
	site.stack = xp_copy_stack(&addition->tables, site.stack);
	site.event = addition->events[site.event];
	return site;
}

/** Hashing them in batches hides the cache misses. */
static void add_sites(struct addition *addition, const struct xp_entry *entries, size_t count)
{
	struct xp_site sites[BATCH_ENTRIES];
	uint32_t own_ids[BATCH_ENTRIES], ids[BATCH_ENTRIES];
	size_t nr_sites = 0;

	for (size_t i = 0; i < count; i++)
		if (entries[i].site && !addition->sites[entries[i].site]) {
			own_ids[nr_sites] = entries[i].site;
			sites[nr_sites++] = copy_site(addition, entries[i].site);
		}
	if (!nr_sites)
		return;
	xp_intern_all(&addition->merger->profile->recording->sites, sites, nr_sites, ids);
	for (size_t i = 0; i < nr_sites; i++)
		addition->sites[own_ids[i]] = ids[i];
}

/** Where the index of an entry with this key is kept, plus one. */
static uint32_t *index_of(struct xp_merger *merger, const struct xp_entry *entry)
{
	if (entry->site && entry->cpu == XP_NO_CPU) {
		while (merger->entry_of_site.count <= entry->site)
			XP_PUSH(&merger->entry_of_site, 0);
		return &merger->entry_of_site.items[entry->site];
	}
	const uint32_t index = xp_intern(&merger->entry_keys, &entry->site) - 1;

	if (index == merger->entry_of_key.count)
		XP_PUSH(&merger->entry_of_key, 0);
	return &merger->entry_of_key.items[index];
}

static void add_entry(struct addition *addition, struct xp_entry entry)
{
	struct xp_merger *merger = addition->merger;
	struct xp_profile *profile = merger->profile;
	uint32_t none = 0;

	entry.site = addition->sites[entry.site];
	entry.frame = addition->tables.frames[entry.frame];
	entry.instance = xp_copy_domain(&addition->domains, entry.domain);
	entry.domain = addition->domains.domain_of[entry.domain];
	entry.interval = addition->intervals[entry.interval];
	entry.event = addition->events[entry.event];
	xp_amount_add(&profile->selected[entry.event], entry.amount);
	// Few entries of a series are equal, and it is never replayed.
	uint32_t *index = profile->intervals.count ? &none : index_of(merger, &entry);
	struct xp_entry *list = entry.site ? profile->entries.items : merger->unsampled.items;

	if (*index) {
		xp_amount_add(&list[*index - 1].amount, entry.amount);
	} else if (entry.site) {
		XP_PUSH(&profile->entries, entry);
		*index = profile->entries.count;
	} else {
		XP_PUSH(&merger->unsampled, entry);
		*index = merger->unsampled.count;
	}
}

static void add_off_cpu_samples(const struct addition *addition)
{
	const struct xp_profile *part = addition->part;

	for (size_t i = 0; i < part->off_cpu_samples.count; i++) {
		struct xp_off_cpu_sample sample = part->off_cpu_samples.items[i];

		sample.site = addition->sites[sample.site];
		sample.time_us = xp_unix_ns(part->recording, sample.time_us * 1000) / 1000;
		if (sample.site)
			XP_PUSH(&addition->merger->profile->off_cpu_samples, sample);
	}
}

struct xp_error *xp_merger_add(struct xp_merger *merger, struct xp_profile *part)
{
	struct xp_profile *profile = merger->profile;
	struct addition addition = { .merger = merger, .part = part };
	uint32_t host;

	XP_TRY(add_events(merger, part, addition.events));
	XP_TRY(xp_hosts_add(&merger->hosts, profile, part, &host));
	add_session(merger, part);
	XP_AUTO_FREE uint32_t *sites = xp_alloc(part->recording->sites.count + 1, sizeof(*sites));
	XP_AUTO_FREE uint32_t *intervals = xp_alloc(part->intervals.count + 1, sizeof(*intervals));

	addition.sites = sites;
	addition.intervals = intervals;
	addition.tables = xp_table_copy_begin(part->recording, profile->recording);
	addition.domains = xp_domain_copy_begin(&merger->domains, profile, part,
	                                        merger->hosts.items[host].label);
	add_intervals(&addition, host);
	for (size_t i = 0; i < part->entries.count; i++) {
		if (i % BATCH_ENTRIES == 0)
			add_sites(&addition, part->entries.items + i,
			          XP_MIN(part->entries.count - i, BATCH_ENTRIES));
		add_entry(&addition, part->entries.items[i]);
	}
	xp_copy_domain_totals(&addition.domains, addition.events);
	add_totals(&addition);
	add_off_cpu_samples(&addition);
	if (merger->progress)
		xp_progress_keep_part(merger->progress, addition.domains.domain_of);
	xp_table_copy_end(&addition.tables);
	xp_domain_copy_end(&addition.domains);
	profile->merged.nr_recordings++;
	if (profile->scope.omissions & XP_OMIT_REPLAY)
		return NULL;
	xp_recording_shed(part->recording);
	XP_PUSH(&profile->merged.parts, (struct xp_part){ .recording = XP_TAKE(part->recording),
	                                                  .window = part->scope.window,
	                                                  .sites = XP_TAKE(sites) });
	return NULL;
}

struct xp_profile *xp_merger_finish(struct xp_merger *merger)
{
	struct xp_profile *profile = merger->profile;
	struct xp_recording *recording = profile->recording;

	if (!profile->merged.nr_recordings)
		return NULL;
	if (merger->differ_in_rate)
		xp_merger_note(merger, xp_format("the recordings were made at different rates, so "
		                                 "compare times, and not counts of samples"));
	xp_hosts_finish(&merger->hosts, profile);
	// Hosts run side by side, so their lengths do not add up.
	profile->waits.recorded_us /= profile->merged.nr_hosts;
	profile->waits.merged_us /= profile->merged.nr_hosts;
	xp_profile_prepare(profile);
	xp_merged_domains_finish(&merger->domains, profile);
	for (uint32_t id = 1; id <= recording->sites.count; id++) {
		struct xp_site *site = xp_site_at(recording, id);

		site->domain = profile->merged.instances.items[site->domain].domain;
	}
	for (size_t i = 0; i < merger->unsampled.count; i++)
		XP_PUSH(&profile->entries, merger->unsampled.items[i]);
	profile->source = merger->source;
	profile->in_scope = recording->kept;
	recording->totals.taken = recording->kept + recording->totals.lost;
	recording->totals.lost_weight = XP_MIN(profile->lost_weight, 0x1p63);
	xp_labels_create(profile);
	if (merger->progress)
		xp_progress_tell(merger->progress, recording, profile->scope.on_progress,
		                 profile->scope.context);
	return XP_TAKE(merger->profile);
}
