// SPDX-License-Identifier: GPL-3.0-or-later
// Loading a profile: counting sites, and placing each in a domain and a layer.
#include "lib/profile/load.h"

#include "lib/arch/registry.h"
#include "lib/profile/time/accounting.h"
#include "lib/profile/idle.h"
#include "lib/profile/labels.h"
#include "lib/profile/off_cpu/collect.h"
#include "lib/profile/spaces.h"
#include "lib/profile/time/scope.h"
#include "lib/profile/time/series.h"
#include "lib/profile/time/vcpu_times.h"
#include "lib/profile/time_attribution.h"
#include "lib/symbolize/causes.h"

#define CPU_BITS 14
#define BATCH_SAMPLES 1024
#define LOOKAHEAD 64

_Static_assert(XP_MAX_CPUS <= 1 << CPU_BITS && XP_MAX_INTERVALS <= 1 << (32 - CPU_BITS),
               "a cell must hold any CPU and interval");

struct cell {
	uint32_t site;
	uint32_t cpu : CPU_BITS, interval : 32 - CPU_BITS;
};

struct counts {
	struct xp_profile *profile;
	XP_ARRAY(uint64_t) of_site;   // all that is read
	XP_ARRAY(uint64_t) in_window; // by site, if there is a window and no cells
	struct xp_intern cells;       // only under a scope that needs them
	XP_ARRAY(uint64_t) of_cell;
	struct xp_accounting *accounting;
	struct xp_off_cpu *off_cpu;
};

static void clear_counts(struct counts *counts)
{
	free(counts->of_site.items);
	free(counts->in_window.items);
	free(counts->of_cell.items);
	xp_intern_clear(&counts->cells);
	xp_accounting_drop(&counts->accounting);
	xp_off_cpu_drop(&counts->off_cpu);
}

static bool needs_cells(const struct xp_scope *scope)
{
	return scope->splits_cpus || scope->grid.is_wanted;
}

static void count_cells(struct counts *counts, const struct xp_sample *samples, size_t count)
{
	const bool splits_cpus = counts->profile->scope.splits_cpus;
	struct cell cells[BATCH_SAMPLES];
	uint32_t ids[BATCH_SAMPLES];
	size_t nr_cells = 0;

	for (size_t i = 0; i < count; i++) {
		const uint32_t interval =
			xp_accounting_interval(counts->accounting, samples[i].time_us * 1000);

		if (interval != XP_NO_INTERVAL)
			cells[nr_cells++] = (struct cell){ .site = samples[i].site,
				                           .cpu = splits_cpus ? samples[i].cpu : 0,
				                           .interval = interval };
	}
	if (!nr_cells)
		return;
	xp_intern_all(&counts->cells, cells, nr_cells, ids);
	while (counts->of_cell.count < counts->cells.count)
		XP_PUSH(&counts->of_cell, 0);
	for (size_t i = 0; i < nr_cells; i++)
		counts->of_cell.items[ids[i] - 1]++;
}

static void count_samples(void *context, const struct xp_recording *recording,
                          const struct xp_sample *samples, size_t count)
{
	struct counts *counts = context;
	const struct xp_scope *scope = &counts->profile->scope;

	xp_accounting_take_samples(counts->accounting, recording, samples, count);
	while (counts->of_site.count <= recording->sites.count)
		XP_PUSH(&counts->of_site, 0);
	for (size_t i = 0; i < count; i++)
		counts->of_site.items[samples[i].site]++;
	for (size_t i = 0; needs_cells(scope) && i < count; i += BATCH_SAMPLES)
		count_cells(counts, samples + i, XP_MIN(count - i, BATCH_SAMPLES));
	if (needs_cells(scope) || !scope->window.is_set)
		return;
	while (counts->in_window.count < counts->of_site.count)
		XP_PUSH(&counts->in_window, 0);
	for (size_t i = 0; i < count; i++)
		counts->in_window.items[samples[i].site] +=
			xp_accounting_interval(counts->accounting, samples[i].time_us * 1000) !=
			XP_NO_INTERVAL;
}

static void take_off_cpu(void *counts, const struct xp_recording *recording,
                         const struct xp_off_cpu_sample *samples, size_t count)
{
	xp_off_cpu_take(((struct counts *)counts)->off_cpu, recording, samples, count);
}

static void take_progress(void *context, const struct xp_recording *recording)
{
	const struct counts *counts = context;
	const struct xp_scope *scope = &counts->profile->scope;

	xp_accounting_take_progress(counts->accounting, recording);
	if (scope->on_progress)
		scope->on_progress(scope->context, recording);
}

/** The window on the samples' clock. Unless it ends within the recording, its end is open. */
static struct xp_span window_span(const struct xp_recording *recording, struct xp_window window)
{
	const uint64_t start_ns = recording->start_ns;

	if (!window.is_set)
		return (struct xp_span){ 0, UINT64_MAX };
	return (struct xp_span){ start_ns + window.from_ns,
		                 start_ns + XP_MIN(window.to_ns, UINT64_MAX - start_ns) };
}

static void take_schedule(void *context, const struct xp_recording *recording,
                          const struct xp_schedule *schedule)
{
	struct xp_profile *profile = ((struct counts *)context)->profile;
	const struct xp_span span = window_span(recording, profile->scope.window);

	if (profile->scope.wants_waits)
		xp_waits_add(&profile->waits, schedule, span.from_ns / 1000,
		             span.to_ns == UINT64_MAX ? UINT64_MAX : span.to_ns / 1000);
	if (profile->scope.on_schedule)
		profile->scope.on_schedule(profile->scope.context, recording, schedule);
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
		.interval = cell.interval,
		.cpu = profile->scope.splits_cpus ? cell.cpu : XP_NO_CPU,
		.layer = xp_site_is_idle(profile, roles, site) ? XP_LAYER_IDLE : site->layer,
		.event = site->event,
	};

	XP_PUSH(&profile->entries, entry);
}

static struct xp_source_traits traits_of(const struct xp_session_info *session)
{
	// For those that state none.
	static const struct {
		const char *name;
		struct xp_source_traits traits;
	} sources[] = {
		{ .name = "timer", .traits = { .sees_xen = true, .is_timer = true } },
		{ .name = "poll", .traits = { .is_timer = true, .pauses_vcpus = true } },
		{ .name = "perf" },
		{ .name = "folded", .traits = { .lacks_layers = true } },
	};

	if (session->traits & XP_SOURCE_IS_STATED)
		return (struct xp_source_traits){
			.sees_xen = session->traits & XP_SOURCE_SEES_XEN,
			.is_timer = session->traits & XP_SOURCE_IS_TIMER,
			.pauses_vcpus = session->traits & XP_SOURCE_PAUSES_VCPUS,
			.is_local = session->traits & XP_SOURCE_IS_LOCAL,
			.misses_kernel = session->traits & XP_SOURCE_MISSES_KERNEL,
			.follows_processes = session->traits & XP_SOURCE_FOLLOWS_PROCESSES,
		};
	for (size_t i = 0; i < XP_COUNT(sources); i++)
		if (!strcmp(session->source, sources[i].name))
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

void xp_profile_prepare(struct xp_profile *profile)
{
	profile->arch = xp_arch_by_id(profile->recording->session.architecture);
	profile->source = traits_of(&profile->recording->session);
	for (uint32_t id = 1;
	     profile->source.lacks_layers && id <= profile->recording->frames.count; id++)
		profile->source.lacks_layers =
			xp_frame_at(profile->recording, id)->layer == XENPROF_LAYER_USER;
	find_host(profile);
	profile->source.is_local &= !profile->has_host && profile->host > 1;
	profile->domains = xp_alloc(profile->recording->domains.count, sizeof(*profile->domains));
}

static void make_entries(struct xp_profile *profile, const struct counts *counts)
{
	XP_AUTO_FREE uint8_t *roles = xp_idle_cache_new(profile->recording);
	const uint64_t *of_site =
		profile->scope.window.is_set ? counts->in_window.items : counts->of_site.items;
	const size_t nr_sites = needs_cells(&profile->scope) ? 0 : counts->of_site.count;

	XP_RESERVE(&profile->entries,
	           nr_sites + counts->of_cell.count + 2 * profile->recording->domains.count);
	for (uint32_t site = 1; site < nr_sites; site++)
		if (of_site[site])
			add_entry(profile, roles, (struct cell){ .site = site }, of_site[site]);
	for (uint32_t i = 0; i < counts->of_cell.count; i++)
		add_entry(profile, roles,
		          *(const struct cell *)xp_intern_key(&counts->cells, i + 1),
		          counts->of_cell.items[i]);
	xp_find_usual_weights(profile, counts->of_site.items, counts->of_site.count);
	if (profile->intervals.count) {
		xp_attribute_series(profile, counts->accounting);
	} else {
		xp_fill_vcpu_times(counts->accounting, 0, profile);
		xp_attribute_time(profile);
	}
	for (size_t i = 0; i < profile->entries.count; i++) {
		const struct xp_entry *entry = &profile->entries.items[i];

		xp_amount_add(&profile->selected[entry->event], entry->amount);
		profile->in_scope += entry->amount.samples;
	}
}

/** Leaves *@out as it is, if the recording needs pids that @scope omits. */
static struct xp_error *load(const char *path, const struct xp_scope *scope,
                             const struct xp_image_options *images, struct xp_profile **out)
{
	XP_AUTO(xp_profile) profile = xp_alloc(1, sizeof(*profile));
	__attribute__((cleanup(clear_counts))) struct counts counts = {
		.profile = profile, .cells.key_size = sizeof(struct cell)
	};
	struct xp_read_options options = {
		.omissions = scope->omissions,
		.on_samples = count_samples,
		.on_off_cpu = take_off_cpu,
		.on_progress = take_progress,
		.on_schedule = scope->wants_waits || scope->on_schedule ? take_schedule : NULL,
		.context = &counts,
	};

	profile->path = xp_format("%s", path);
	profile->scope = *scope;
	profile->waits.splits_cpus = scope->splits_cpus;
	profile->waits.keeps_rows = scope->keeps_schedule;
	profile->waits.keeps_stolen = scope->keeps_stolen;
	XP_TRY(xp_recording_open(path, &profile->recording));
	XP_TRY(xp_scope_settle(profile));
	counts.accounting = xp_accounting_new(profile);
	counts.off_cpu = xp_off_cpu_new(&profile->scope);
	if (profile->scope.window.is_set)
		options.window = window_span(profile->recording, profile->scope.window);
	XP_TRY(xp_recording_scan(profile->recording, &options));
	XP_TRY(xp_accounting_check(counts.accounting));
	if (scope->omissions & XP_OMIT_PROCESS_IDS && xp_images_need_pids(profile->recording))
		return NULL;
	xp_profile_prepare(profile);
	xp_labels_create(profile);
	XP_TRY(xp_images_apply(profile, images));
	xp_split_hypercall_pages(profile->recording);
	xp_spaces_prepare(profile);
	make_entries(profile, &counts);
	XP_TRY(xp_off_cpu_finish(counts.off_cpu, profile));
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
	// They have been told.
	with_pids.on_progress = NULL;
	with_pids.on_schedule = NULL;
	if (!profile)
		XP_TRY(load(path, &with_pids, images, &profile));
	*out = profile;
	return NULL;
}

static void clear_merged(struct xp_merged *merged)
{
	for (size_t i = 0; i < merged->parts.count; i++) {
		xp_recording_drop(&merged->parts.items[i].recording);
		free(merged->parts.items[i].sites);
	}
	for (size_t i = 0; i < merged->texts.count; i++)
		free(merged->texts.items[i]);
	free(merged->instances.items);
	free(merged->parts.items);
	free(merged->gaps.items);
	free(merged->notes.items);
	free(merged->texts.items);
}

void xp_profile_drop(struct xp_profile **profile)
{
	if (!*profile)
		return;
	xp_image_set_drop(&(*profile)->images);
	xp_labels_drop(&(*profile)->labels);
	xp_recording_drop(&(*profile)->recording);
	xp_waits_clear(&(*profile)->waits);
	clear_merged(&(*profile)->merged);
	free((*profile)->intervals.items);
	free((*profile)->entries.items);
	free((*profile)->off_cpu_samples.items);
	free((*profile)->domains);
	free((*profile)->vcpu_times.items);
	free((*profile)->path);
	free(XP_TAKE(*profile));
}

struct replay {
	const struct xp_profile *profile;
	const struct xp_part *part;
	uint32_t *entry_of_site; // plus one
	struct xp_intern cells;  // of the entries, in their order, if CPUs are split
	xp_entry_sink *sink;
	void *context;
};

static inline void replay_sample(const struct replay *replay, const struct xp_sample *sample,
                                 uint32_t cpu)
{
	const struct xp_profile *profile = replay->profile;
	const struct cell cell = { .site = sample->site, .cpu = cpu };
	const uint32_t id = profile->scope.splits_cpus ? xp_intern_find(&replay->cells, &cell)
	                                               : replay->entry_of_site[cell.site];

	if (id)
		replay->sink(replay->context, &profile->entries.items[id - 1], sample);
}

/**
 * Samples come in order of time, so each step from one to its site's facts misses the caches.
 * GCC takes a function that only prefetches for one with no effect, unless it is inlined.
 */
static inline __attribute__((always_inline)) void
prefetch_entries(const struct replay *replay, const struct xp_sample *samples, size_t count)
{
	const struct xp_profile *profile = replay->profile;
	uint32_t sites[LOOKAHEAD];

	for (size_t i = 0; i < count; i++) {
		sites[i] = replay->part->sites ? replay->part->sites[samples[i].site]
		                               : samples[i].site;
		__builtin_prefetch(&replay->entry_of_site[sites[i]]);
	}
	for (size_t i = 0; i < count; i++) {
		const uint32_t id = replay->entry_of_site[sites[i]];

		if (!id)
			continue;
		__builtin_prefetch(&profile->entries.items[id - 1]);
		__builtin_prefetch(&profile->entries.items[id - 1].event);
		__builtin_prefetch(&xp_site_at(profile->recording, sites[i])->domain);
		__builtin_prefetch(&xp_site_at(profile->recording, sites[i])->weight);
	}
}

static void replay_samples(void *context, const struct xp_recording *recording,
                           const struct xp_sample *samples, size_t count)
{
	const struct replay *replay = context;
	const struct xp_part *part = replay->part;
	const struct xp_span span = window_span(recording, part->window);

	for (size_t i = 0; i < count; i++) {
		struct xp_sample sample = samples[i];
		const uint64_t time_ns = XP_MAX(sample.time_us * 1000, recording->start_ns);

		if (i % LOOKAHEAD == 0)
			prefetch_entries(replay, samples + i, XP_MIN(count - i, LOOKAHEAD));
		if (time_ns < span.from_ns || time_ns >= span.to_ns)
			continue;
		if (part->sites) {
			sample.site = part->sites[sample.site];
			sample.time_us = xp_unix_ns(recording, time_ns) / 1000;
		}
		replay_sample(replay, &sample, sample.cpu);
	}
}

static void replay_off_cpu(const struct replay *replay)
{
	const struct xp_profile *profile = replay->profile;

	for (size_t i = 0; i < profile->off_cpu_samples.count; i++) {
		const struct xp_off_cpu_sample *sample = &profile->off_cpu_samples.items[i];

		replay_sample(replay,
		              &(struct xp_sample){ .time_us = sample->time_us - sample->span_us / 2,
		                                   .cpu = sample->cpu,
		                                   .site = sample->site },
		              xp_off_cpu_cpu(xp_site_at(profile->recording, sample->site), sample));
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
	const struct xp_part whole = { profile->recording, profile->scope.window, NULL };
	const bool is_merged = profile->merged.nr_recordings;
	struct xp_error *error = NULL;

	for (size_t i = 0; !error && i < (is_merged ? profile->merged.parts.count : 1); i++) {
		replay.part = is_merged ? &profile->merged.parts.items[i] : &whole;
		error = xp_recording_replay(replay.part->recording, replay_samples, &replay);
	}
	replay_off_cpu(&replay);
	xp_intern_clear(&replay.cells);
	return error;
}
