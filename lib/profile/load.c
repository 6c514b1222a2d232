// SPDX-License-Identifier: GPL-3.0-or-later
// Loading a profile: counting sites, and placing each in a domain and a layer.
#include "lib/profile/load.h"

#include "lib/arch/registry.h"
#include "lib/profile/accounting.h"
#include "lib/profile/idle.h"
#include "lib/profile/labels.h"
#include "lib/profile/spaces.h"
#include "lib/profile/time_attribution.h"
#include "lib/symbolize/causes.h"

struct cell {
	uint32_t site, cpu;
};

struct counts {
	const struct xp_scope *scope;
	XP_ARRAY(uint64_t) of_site; // whatever the scope
	struct xp_intern cells;     // only under a scope that needs them
	XP_ARRAY(uint64_t) of_cell;
	struct xp_accounting *accounting;
};

static void clear_counts(struct counts *counts)
{
	free(counts->of_site.items);
	free(counts->of_cell.items);
	xp_intern_clear(&counts->cells);
	xp_accounting_drop(&counts->accounting);
}

static bool needs_cells(const struct xp_scope *scope)
{
	return scope->splits_cpus || scope->window.is_set;
}

static bool find_cell(const struct xp_scope *scope, uint64_t start_ns,
                      const struct xp_sample *sample, struct cell *cell)
{
	const uint64_t time_ns = XP_MAX(sample->time_us * 1000, start_ns) - start_ns;

	*cell = (struct cell){ .site = sample->site,
		               .cpu = scope->splits_cpus ? sample->cpu : XP_NO_CPU };
	return !scope->window.is_set ||
	       (time_ns >= scope->window.from_ns && time_ns < scope->window.to_ns);
}

static void count_samples(void *context, const struct xp_recording *recording,
                          const struct xp_sample *samples, size_t count)
{
	struct counts *counts = context;
	struct cell cell;

	xp_accounting_take_samples(counts->accounting, recording, samples, count);
	while (counts->of_site.count <= recording->sites.count)
		XP_PUSH(&counts->of_site, 0);
	for (size_t i = 0; i < count; i++)
		counts->of_site.items[samples[i].site]++;
	for (size_t i = 0; needs_cells(counts->scope) && i < count; i++) {
		if (!find_cell(counts->scope, recording->start_ns, &samples[i], &cell))
			continue;
		const uint32_t index = xp_intern(&counts->cells, &cell) - 1;

		if (index == counts->of_cell.count)
			XP_PUSH(&counts->of_cell, 0);
		counts->of_cell.items[index]++;
	}
}

static void take_progress(void *context, const struct xp_recording *recording)
{
	const struct counts *counts = context;

	xp_accounting_take_progress(counts->accounting, recording);
	if (counts->scope->on_progress)
		counts->scope->on_progress(counts->scope->context, recording);
}

static void add_entry(struct xp_profile *profile, uint8_t *roles, struct cell cell,
                      uint64_t samples)
{
	const struct xp_site *site = xp_site_at(profile->recording, cell.site);
	const struct xp_entry entry = {
		.amount.samples = samples,
		.site = cell.site,
		.frame = site->stack ? xp_stack_at(profile->recording, site->stack)->frame : 0,
		.domain = XENPROF_CAUSE_IS_DOMAINS(site->cause.kind) ? site->domain : profile->host,
		.cpu = cell.cpu,
		.layer = xp_site_is_idle(profile, roles, site) ? XP_LAYER_IDLE : site->layer,
		.event = site->event,
	};

	XP_PUSH(&profile->entries, entry);
}

static struct xp_source_traits traits_of(const char *source)
{
	static const struct {
		const char *name;
		struct xp_source_traits traits;
	} sources[] = {
		{ .name = "timer", .traits = { .sees_xen = true, .is_timer = true } },
		{ .name = "poll", .traits = { .is_timer = true, .pauses_vcpus = true } },
		{ .name = "perf" },
	};

	for (size_t i = 0; i < XP_COUNT(sources); i++)
		if (!strcmp(source, sources[i].name))
			return sources[i].traits;
	return (struct xp_source_traits){ .sees_xen = true }; // as the sampler's counters do
}

static void find_host(struct xp_profile *profile)
{
	struct xp_recording *recording = profile->recording;

	profile->host = xp_recording_host(recording);
	profile->has_host = profile->host;
	if (profile->has_host)
		return;
	const struct xp_domain blank = recording->domains.items[0];

	profile->host = recording->domains.count;
	XP_PUSH(&recording->domains, blank);
}

static void make_entries(struct xp_profile *profile, const struct counts *counts)
{
	XP_AUTO_FREE uint8_t *roles = xp_idle_cache_new(profile->recording);
	const size_t nr_sampled =
		needs_cells(&profile->scope) ? counts->of_cell.count : counts->of_site.count;

	XP_RESERVE(&profile->entries, nr_sampled + 2 * profile->recording->domains.count);
	for (uint32_t site = 1; !needs_cells(&profile->scope) && site < counts->of_site.count;
	     site++)
		if (counts->of_site.items[site])
			add_entry(profile, roles, (struct cell){ .site = site, .cpu = XP_NO_CPU },
			          counts->of_site.items[site]);
	for (uint32_t i = 0; i < counts->of_cell.count; i++)
		add_entry(profile, roles,
		          *(const struct cell *)xp_intern_key(&counts->cells, i + 1),
		          counts->of_cell.items[i]);
	xp_find_usual_weights(profile, counts->of_site.items, counts->of_site.count);
	xp_attribute_time(profile);
	for (size_t i = 0; i < profile->entries.count; i++) {
		const struct xp_entry *entry = &profile->entries.items[i];

		xp_amount_add(&profile->selected[entry->event], entry->amount);
	}
}

/** Leaves *@out as it is, if the recording needs pids that @scope omits. */
static struct xp_error *load(const char *path, const struct xp_scope *scope,
                             const struct xp_image_options *images, struct xp_profile **out)
{
	XP_AUTO(xp_profile) profile = xp_alloc(1, sizeof(*profile));
	__attribute__((cleanup(
		clear_counts))) struct counts counts = { .scope = scope,
		                                         .cells.key_size = sizeof(struct cell),
		                                         .accounting = xp_accounting_new(scope) };
	const struct xp_read_options options = { .omissions = scope->omissions,
		                                 .on_samples = count_samples,
		                                 .on_progress = take_progress,
		                                 .context = &counts };

	profile->path = xp_format("%s", path);
	profile->scope = *scope;
	XP_TRY(xp_recording_read_with(path, &options, &profile->recording));
	if (scope->omissions & XP_OMIT_PROCESS_IDS && xp_images_need_pids(profile->recording))
		return NULL;
	profile->arch = xp_arch_by_id(profile->recording->session.architecture);
	profile->source = traits_of(profile->recording->session.source);
	find_host(profile);
	profile->domains = xp_alloc(profile->recording->domains.count, sizeof(*profile->domains));
	xp_accounting_finish(counts.accounting, profile);
	xp_labels_create(profile);
	XP_TRY(xp_images_apply(profile, images));
	xp_split_hypercall_pages(profile->recording);
	xp_spaces_prepare(profile);
	make_entries(profile, &counts);
	*out = XP_TAKE(profile);
	return NULL;
}

struct xp_error *xp_profile_load(const char *path, const struct xp_scope *scope,
                                 const struct xp_image_options *images, struct xp_profile **out)
{
	struct xp_scope with_pids = *scope;
	struct xp_profile *profile = NULL;

	with_pids.omissions &= ~XP_OMIT_PROCESS_IDS;
	XP_TRY(load(path, images && images->perf_maps ? &with_pids : scope, images, &profile));
	with_pids.on_progress = NULL; // it has been told
	if (!profile)
		XP_TRY(load(path, &with_pids, images, &profile));
	*out = profile;
	return NULL;
}

void xp_profile_drop(struct xp_profile **profile)
{
	if (!*profile)
		return;
	xp_image_set_drop(&(*profile)->images);
	xp_labels_drop(&(*profile)->labels);
	xp_recording_drop(&(*profile)->recording);
	free((*profile)->entries.items);
	free((*profile)->domains);
	free((*profile)->vcpu_times.items);
	free((*profile)->path);
	free(XP_TAKE(*profile));
}

struct replay {
	const struct xp_profile *profile;
	uint32_t *entry_of_site; // plus one
	struct xp_intern cells;  // of the entries, in their order, if CPUs are split
	xp_entry_sink *sink;
	void *context;
};

static void replay_samples(void *context, const struct xp_recording *recording,
                           const struct xp_sample *samples, size_t count)
{
	const struct replay *replay = context;
	const struct xp_profile *profile = replay->profile;
	struct cell cell;

	for (size_t i = 0; i < count; i++) {
		if (!find_cell(&profile->scope, recording->start_ns, &samples[i], &cell))
			continue;
		const uint32_t id = profile->scope.splits_cpus
		                            ? xp_intern_find(&replay->cells, &cell)
		                            : replay->entry_of_site[cell.site];

		if (id)
			replay->sink(replay->context, &profile->entries.items[id - 1], &samples[i]);
	}
}

struct xp_error *xp_profile_replay(struct xp_profile *profile, xp_entry_sink *sink, void *context)
{
	XP_AUTO_FREE uint32_t *entry_of_site =
		xp_alloc(profile->recording->sites.count + 1, sizeof(*entry_of_site));
	struct replay replay = {
		.profile = profile,
		.entry_of_site = entry_of_site,
		.cells = { .key_size = sizeof(struct cell) },
		.sink = sink,
		.context = context,
	};

	for (size_t i = 0; i < profile->entries.count && profile->entries.items[i].site; i++) {
		const struct xp_entry *entry = &profile->entries.items[i];

		entry_of_site[entry->site] = i + 1;
		if (profile->scope.splits_cpus)
			xp_intern(&replay.cells,
			          &(struct cell){ .site = entry->site, .cpu = entry->cpu });
	}
	struct xp_error *error = xp_recording_replay(profile->recording, replay_samples, &replay);

	xp_intern_clear(&replay.cells);
	return error;
}
