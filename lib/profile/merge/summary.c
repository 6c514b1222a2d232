// SPDX-License-Identifier: GPL-3.0-or-later
// The summary of one file of a history. It is a recording too, with sums in place of samples.
#include "lib/profile/merge/summary.h"

#include <glib.h>
#include <math.h>

#include "lib/profile/load.h"
#include "lib/profile/time/scope.h"
#include "lib/recording/writer.h"

#define RECORDING_SUFFIX ".xenprof"

typedef XP_ARRAY(struct xp_sum) sum_list;

struct sum_key {
	uint32_t interval, site, layer;
};

static char *summary_path(const char *path)
{
	const size_t cut = g_str_has_suffix(path, RECORDING_SUFFIX) ? strlen(RECORDING_SUFFIX) : 0;

	return xp_format("%.*s.summary", (int)(strlen(path) - cut), path);
}

static void put_sums(struct xp_writer *writer, const struct xp_profile *profile)
{
	struct xp_intern keys = { .key_size = sizeof(struct sum_key) };
	sum_list sums = { 0 };

	for (size_t i = 0; i < profile->entries.count; i++) {
		const struct xp_entry *entry = &profile->entries.items[i];
		const bool is_for_another = xp_payer_of(profile, entry) != entry->domain;
		const struct xp_site site = {
			.domain = entry->domain,
			.serves = is_for_another ? xp_entry_site(profile, entry)->serves : 0,
			.layer = XP_MIN(entry->layer, XP_LAYER_USER),
			.is_estimate = xp_is_estimate(profile, entry),
			.weight = entry->layer, // so that each site has one layer
		};
		const struct sum_key key = { entry->interval, xp_writer_site(writer, &site),
			                     entry->layer };
		const uint32_t index = xp_intern(&keys, &key) - 1;

		if (index >= sums.count)
			XP_PUSH(&sums,
			        (struct xp_sum){
					.time_ns =
						profile->intervals.items[key.interval].span.from_ns,
					.site = key.site,
					.layer = key.layer,
				});
		sums.items[index].ns += llround(fmin(entry->amount.value, 0x1p62));
		sums.items[index].samples += entry->amount.samples;
	}
	xp_writer_sums(writer, sums.items, sums.count);
	xp_intern_clear(&keys);
	free(sums.items);
}

struct xp_error *xp_summary_write(const char *path)
{
	const struct xp_scope scope = {
		.omissions = XP_OMIT_PROCESS_IDS | XP_OMIT_VCPUS | XP_OMIT_REPLAY,
		.grid = { .is_wanted = true, .row_ns = XP_SUMMARY_STEP_NS },
	};
	XP_AUTO_FREE char *output = summary_path(path);
	XP_AUTO(xp_profile) profile = NULL;
	XP_AUTO(xp_writer) writer = NULL;
	XP_AUTO(xp_error) error = xp_profile_load(path, &scope, NULL, &profile);

	// One with no length has nothing to sum.
	if (error)
		return error->code == XP_ERR_NOT_FOUND ? NULL : XP_TAKE(error);
	const struct xp_recording *recording = profile->recording;
	struct xp_session_info session = recording->session;
	struct xp_totals totals = recording->totals;

	if (!recording->is_complete || !profile->has_host || session.nr_events > 1 ||
	    !xp_is_timed(profile, 0) || !session.start_unix_ns || recording->clock.steps.count > 1)
		return NULL;
	session.start_unix_ns = xp_unix_ns(recording, session.start_ns);
	totals.time_ns = recording->end_ns;
	XP_TRY(xp_writer_create(output, 0, &writer));
	xp_writer_session(writer, &session);
	for (size_t i = 1; i < recording->domains.count; i++)
		xp_writer_domain(writer, &recording->domains.items[i].info);
	xp_writer_progress(writer, &totals, NULL, 0);
	put_sums(writer, profile);
	return xp_writer_end_file(writer);
}

static void take_sums(void *context, const struct xp_sum *sums, size_t count)
{
	memcpy(XP_EXTEND((sum_list *)context, count), sums, count * sizeof(*sums));
}

static void clear_sums(sum_list *sums)
{
	free(sums->items);
}

/** The sums of a site in one interval are mostly next to each other in time, and become one entry.
 */
static bool add_entries(struct xp_profile *profile, const sum_list *sums)
{
	XP_AUTO_FREE uint32_t *last_of_site =
		xp_alloc(profile->recording->sites.count + 1, sizeof(*last_of_site));
	const struct xp_time_step *intervals = profile->intervals.items;
	uint32_t interval = 0;

	XP_RESERVE(&profile->entries, sums->count);
	for (const struct xp_sum *sum = sums->items; sum < sums->items + sums->count; sum++) {
		const struct xp_amount amount = { .value = sum->ns, .samples = sum->samples };
		const uint32_t last = last_of_site[sum->site];

		while (interval && sum->time_ns < intervals[interval].span.from_ns)
			interval--;
		while (interval + 1 < profile->intervals.count &&
		       sum->time_ns >= intervals[interval].span.to_ns)
			interval++;
		if (sum->layer >= XP_NR_LAYERS)
			return false;
		profile->in_scope += sum->samples;
		if (last && profile->entries.items[last - 1].interval == interval) {
			xp_amount_add(&profile->entries.items[last - 1].amount, amount);
			continue;
		}
		XP_PUSH(&profile->entries,
		        (struct xp_entry){
				.amount = amount,
				.site = sum->site,
				.domain = xp_site_at(profile->recording, sum->site)->domain,
				.interval = interval,
				.cpu = XP_NO_CPU,
				.layer = sum->layer });
		last_of_site[sum->site] = profile->entries.count;
	}
	return true;
}

struct xp_profile *xp_summary_load(const char *path, const struct xp_scope *scope)
{
	if (!scope->grid.is_wanted || scope->grid.step_ns % XP_SUMMARY_STEP_NS ||
	    scope->grid.origin_ns % XP_SUMMARY_STEP_NS)
		return NULL;
	XP_AUTO_FREE char *input = summary_path(path);
	XP_AUTO(xp_profile) profile = xp_alloc(1, sizeof(*profile));
	__attribute__((cleanup(clear_sums))) sum_list sums = { 0 };
	const struct xp_read_options options = { .on_sums = take_sums, .context = &sums };
	XP_AUTO(xp_error) error = xp_recording_read_with(input, &options, &profile->recording);

	// The recording itself says as much, whatever is wrong with its summary.
	if (error || !sums.count || !profile->recording->is_complete)
		return NULL;
	struct xp_recording *recording = profile->recording;

	// Its session is the recording's, which began with an earlier file.
	recording->start_ns = recording->end_ns;
	for (size_t i = 0; i < sums.count; i++)
		recording->start_ns = XP_MIN(recording->start_ns, sums.items[i].time_ns);
	const struct xp_span whole = { recording->start_ns, recording->end_ns };
	const struct xp_span shown = xp_clock_shown(&recording->clock, whole);

	if (shown.from_ns < scope->period.span.from_ns || shown.to_ns > scope->period.span.to_ns)
		return NULL;
	profile->path = xp_format("%s", path);
	profile->scope = *scope;
	xp_profile_prepare(profile);
	error = xp_scope_cut_intervals(profile);
	return !error && add_entries(profile, &sums) ? XP_TAKE(profile) : NULL;
}
