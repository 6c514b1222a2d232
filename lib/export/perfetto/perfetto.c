// SPDX-License-Identifier: GPL-3.0-or-later
// A trace for Perfetto. Its times are the seconds of --time. A CPU's track shows every domain,
// whatever the filter on domains, since those are the thieves.
#include "lib/export/perfetto/perfetto.h"

#include "lib/export/perfetto/trace.h"
#include "lib/profile/labels.h"
#include "lib/view/waits/rows.h"

/** A CPU's, with the host for its domain; a vCPU's; or with XP_SEVERAL, the parent of those. */
struct track {
	uint32_t id;
	uint32_t name;         // of the slices that stand for it on other tracks, or 0
	uint64_t free_from_us; // where its last slice ends
};

struct slice {
	uint64_t from_us, to_us;
	uint32_t track, name; // the first is an index of tracks
};

struct exporter {
	struct xp_profile *profile;
	struct xp_tree *tree;
	struct xp_trace *trace;
	uint64_t start_us, from_us, to_us;
	struct xp_intern track_keys, wait_keys;
	XP_ARRAY(struct track) tracks;
	XP_ARRAY(uint32_t) wait_names;
	XP_ARRAY(struct slice) slices;
	bool shows_cpu[XP_SEVERAL + 1];
};

static uint32_t find_track(struct exporter *self, uint32_t domain, uint32_t number)
{
	const uint32_t index = xp_intern(&self->track_keys, (uint32_t[]){ domain, number }) - 1;

	if (index == self->tracks.count)
		XP_PUSH(&self->tracks, (struct track){ 0 });
	return index;
}

/** The index of a track, which is now in the trace. */
static uint32_t use_track(struct exporter *self, uint32_t domain, uint32_t number)
{
	const uint32_t index = find_track(self, domain, number);
	const bool is_cpu = domain == self->profile->host;

	if (self->tracks.items[index].id)
		return index;
	const uint32_t group = find_track(self, domain, XP_SEVERAL);
	struct track *parent = &self->tracks.items[group];
	XP_AUTO_FREE char *name = xp_format("%sCPU %u", is_cpu ? "" : "v", number);

	if (!parent->id)
		parent->id = xp_trace_track(self->trace, 0, is_cpu ? 0 : (int32_t)domain,
		                            is_cpu ? "CPUs" : self->profile->domains[domain].label);
	if (index != group)
		self->tracks.items[index].id =
			xp_trace_track(self->trace, parent->id, (int32_t)number, name);
	return index;
}

static uint32_t name_of(struct exporter *self, uint32_t domain, uint32_t number)
{
	struct xp_profile *profile = self->profile;
	const uint32_t index = find_track(self, domain, number);
	struct track *track = &self->tracks.items[index];

	if (!track->name)
		track->name = xp_trace_name(
			self->trace,
			domain == profile->host
				? xp_label_format(profile, "running on CPU %u", number)
				: xp_label_format(profile, "%s vCPU %u",
		                                  profile->domains[domain].label, number));
	return track->name;
}

static void add_slice(struct exporter *self, uint32_t track, uint32_t name, uint64_t from_us,
                      uint64_t to_us)
{
	XP_PUSH(&self->slices, (struct slice){ .from_us = XP_MAX(from_us, self->from_us),
	                                       .to_us = XP_MIN(to_us, self->to_us),
	                                       .track = track,
	                                       .name = name });
}

static bool shows_vcpu(const struct exporter *self, uint32_t domain, uint32_t vcpu)
{
	return domain && xp_vcpu_is_selected(self->profile, domain, vcpu);
}

static void add_stint(struct exporter *self, const struct xp_stint *stint)
{
	const uint64_t end_us = stint->start_us + stint->length_us;
	const uint32_t host = self->profile->host;

	if (!self->shows_cpu[stint->cpu])
		return;
	add_slice(self, use_track(self, host, stint->cpu),
	          stint->domain ? name_of(self, stint->domain, stint->vcpu)
	                        : xp_trace_name(self->trace, "[unknown]"),
	          stint->start_us, end_us);
	if (shows_vcpu(self, stint->domain, stint->vcpu))
		add_slice(self, use_track(self, stint->domain, stint->vcpu),
		          name_of(self, host, stint->cpu), stint->start_us, end_us);
}

static void add_wait(struct exporter *self, const struct xp_wait *wait)
{
	const uint64_t end_us = xp_wait_end_us(wait);

	if (!self->shows_cpu[wait->cpu] || !shows_vcpu(self, wait->domain, wait->vcpu) ||
	    wait->vcpu == XP_SEVERAL)
		return;
	const uint32_t index =
		xp_intern(&self->wait_keys, (uint32_t[]){ wait->kind, wait->thief }) - 1;

	if (index == self->wait_names.count) {
		const char *thief = xp_thief_label(self->profile, wait->kind, wait->thief);
		const uint32_t name = xp_trace_name(
			self->trace, xp_label_format(self->profile, "waiting for %s", thief));

		XP_PUSH(&self->wait_names, name);
	}
	add_slice(self, use_track(self, wait->domain, wait->vcpu), self->wait_names.items[index],
	          end_us - XP_MIN(wait->length_us, end_us), end_us);
}

static int compare_slices(const void *left, const void *right)
{
	const struct slice *a = left, *b = right;

	return XP_ORDER(a->track, b->track) ?: XP_ORDER(a->from_us, b->from_us) ?: XP_ORDER(a->to_us, b->to_us);
}

static uint64_t ns_of(const struct exporter *self, uint64_t time_us)
{
	return (XP_MAX(time_us, self->start_us) - self->start_us) * 1000;
}

/** Whether @next is the rest of a stint that a span's end has cut. */
static bool continues(const struct slice *slice, const struct slice *next)
{
	return next->track == slice->track && next->name == slice->name &&
	       next->from_us == slice->to_us;
}

/** CPUs' clocks differ a little, so a vCPU's slices can overlap. Perfetto would nest those. */
static void write_slices(struct exporter *self)
{
	const struct slice *end = self->slices.items + self->slices.count;

	qsort(self->slices.items, self->slices.count, sizeof(struct slice), compare_slices);
	for (const struct slice *next = self->slices.items; next < end;) {
		struct slice slice = *next++;
		struct track *track = &self->tracks.items[slice.track];

		for (; next < end && continues(&slice, next); next++)
			slice.to_us = next->to_us;
		slice.from_us = XP_MAX(slice.from_us, track->free_from_us);
		if (slice.from_us >= slice.to_us)
			continue;
		xp_trace_slice(self->trace, track->id, slice.name, ns_of(self, slice.from_us),
		               ns_of(self, slice.to_us));
		track->free_from_us = slice.to_us;
	}
}

static void write_schedule(struct exporter *self)
{
	const struct xp_waits *waits = &self->profile->waits;

	for (size_t i = 0; i < waits->stints.count; i++)
		add_stint(self, &waits->stints.items[i]);
	for (size_t i = 0; i < waits->rows.count; i++)
		add_wait(self, &waits->rows.items[i]);
	for (size_t i = 0; i < waits->spans.count; i++) {
		const struct xp_schedule_span *span = &waits->spans.items[i];
		const uint32_t nr_cpus =
			span->has_stints ? 0 : self->profile->recording->session.nr_cpus;

		for (uint32_t cpu = 0; cpu < nr_cpus && self->slices.count < XP_MAX_KEPT_STINTS;
		     cpu++)
			if (self->shows_cpu[cpu])
				add_slice(self, use_track(self, self->profile->host, cpu),
				          xp_trace_name(self->trace, "[over --schedule-rate]"),
				          span->from_us, span->to_us);
	}
	if (self->slices.count)
		write_slices(self);
}

/** A guest's sample is on its vCPU's track, and Xen's own on its CPU's. */
static void write_sample(void *context, const struct xp_entry *entry,
                         const struct xp_sample *sample)
{
	struct exporter *self = context;
	const struct xp_profile *profile = self->profile;
	const uint32_t node = self->tree->node_of_entry[entry - profile->entries.items];
	const uint32_t track = use_track(
		self, entry->domain,
		entry->domain == profile->host ? sample->cpu : xp_entry_site(profile, entry)->vcpu);

	xp_trace_sample(self->trace, self->tracks.items[track].id, node,
	                ns_of(self, sample->time_us));
}

static void write_summary(struct exporter *self, const struct xp_export *export)
{
	const uint32_t track = xp_trace_track(self->trace, 0, -1, "xenprof");
	g_auto(GStrv) lines = xp_export_summary(export);
	g_autofree char *text = g_strjoinv("\n", lines);

	xp_trace_note(self->trace, track,
	              xp_profile_lost(self->profile) ? "summary: samples were lost" : "summary",
	              text, ns_of(self, self->from_us));
}

static struct xp_error *write_perfetto(const struct xp_export *export)
{
	struct xp_profile *profile = export->profile;
	const struct xp_span span = xp_profile_span(profile);

	if (!xp_has_times(profile))
		return xp_error_remedy(
			xp_error_new(XP_ERR_NOT_FOUND, "%s has no times", profile->path),
			"choose another format, or import the text of `perf script -F +time`");
	if (profile->waits.has_too_many_rows)
		return xp_error_remedy(
			xp_error_new(XP_ERR_LIMIT, "a trace of over %d stints is too large to view",
		                     XP_MAX_KEPT_STINTS),
			"choose a part with --time");
	XP_AUTO(xp_tree) tree = xp_tree_build(profile);
	XP_AUTO(xp_trace) trace = xp_trace_new(tree, export->out);
	XP_AUTO_FREE struct exporter *self = xp_alloc(1, sizeof(*self));

	self->profile = profile;
	self->tree = tree;
	self->trace = trace;
	self->start_us = profile->recording->start_ns / 1000;
	self->from_us = span.from_ns / 1000;
	self->to_us = span.to_ns / 1000;
	self->track_keys.key_size = self->wait_keys.key_size = 2 * sizeof(uint32_t);
	for (uint32_t cpu = 0; cpu < XP_MAX_CPUS; cpu++)
		self->shows_cpu[cpu] = xp_cpu_is_selected(profile, cpu);
	self->shows_cpu[XP_SEVERAL] = xp_cpu_is_selected(profile, XP_SEVERAL);
	write_summary(self, export);
	write_schedule(self);
	struct xp_error *error = xp_profile_replay(profile, write_sample, self);

	xp_intern_clear(&self->track_keys);
	xp_intern_clear(&self->wait_keys);
	free(self->tracks.items);
	free(self->wait_names.items);
	free(self->slices.items);
	return error;
}

const struct xp_export_format xp_perfetto_format = {
	.name = "perfetto",
	.write = write_perfetto,
	.needs = XP_NEED_VCPU | XP_NEED_SCHEDULE,
	.is_for_files = true,
	.replays = true,
};
