// SPDX-License-Identifier: GPL-3.0-or-later
// The two sides of a comparison.
#include "pp/diff/sides.h"

#include <glib.h>

#include "lib/profile/labels.h"
#include "lib/util/words.h"
#include "pp/cli/inputs.h"
#include "pp/cli/selection_options.h"

static uint32_t sampled_domain(const struct xp_profile *profile, const struct xp_entry *entry)
{
	return xp_entry_site(profile, entry)->domain ?: entry->domain;
}

/** Otherwise a loss would look like a gain. */
static void make_up_for_loss(struct xp_profile *profile)
{
	XP_AUTO_FREE double *all = xp_alloc(profile->recording->domains.count, sizeof(*all));
	XP_AUTO_FREE double *kept = xp_alloc(profile->recording->domains.count, sizeof(*kept));

	for (size_t i = 0; i < profile->entries.count; i++) {
		const struct xp_entry *entry = &profile->entries.items[i];
		const uint32_t domain = sampled_domain(profile, entry);

		all[domain] += entry->amount.value;
		kept[domain] += entry->layer == XP_LAYER_LOST ? 0 : entry->amount.value;
	}
	for (size_t i = 0; i < profile->entries.count; i++) {
		struct xp_entry *entry = &profile->entries.items[i];
		const uint32_t domain = sampled_domain(profile, entry);

		if (kept[domain])
			entry->amount.value *= all[domain] / kept[domain];
	}
}

/** A host that was recorded for less time than the others did not do less work each second. */
static void make_up_for_gaps(struct xp_profile *profile)
{
	const struct xp_merged *merged = &profile->merged;

	for (size_t i = 0; i < profile->entries.count; i++) {
		struct xp_entry *entry = &profile->entries.items[i];
		const uint64_t covered_ns = merged->instances.items[entry->instance].covered_ns;

		if (covered_ns)
			entry->amount.value *= (double)merged->covered_ns / covered_ns;
	}
}

/** Likewise it did not wait less. Waits are later divided by the mean time of all hosts' schedules.
 */
static void make_up_for_gaps_in_waits(struct xp_profile *profile)
{
	const struct xp_merged *merged = &profile->merged;
	XP_AUTO_FREE double *covered_ns =
		xp_alloc(profile->recording->domains.count, sizeof(*covered_ns));

	for (size_t i = 0; i < merged->instances.count; i++) {
		const struct xp_instance *instance = &merged->instances.items[i];

		covered_ns[instance->domain] =
			XP_MAX(covered_ns[instance->domain], instance->covered_ns);
	}
	for (size_t i = 0; i < profile->waits.cells.count; i++) {
		struct xp_wait_cell *cell = &profile->waits.cells.items[i];

		if (covered_ns[cell->key.domain])
			cell->sum.ns *=
				1000.0 * profile->waits.recorded_us / covered_ns[cell->key.domain];
	}
}

static struct xp_error *load_side(const struct xp_sides_request *request,
                                  struct xp_selection *selection, const char *path,
                                  struct xp_profile **out)
{
	selection->needs |= request->needs;
	selection->omissions = XP_OMIT_OFFSETS | (request->needs_stacks ? 0 : XP_OMIT_CALLERS);
	XP_TRY(xp_check_distinct_from_inputs(selection, path, request->output));
	XP_TRY(xp_selection_load_unfiltered(selection, path, request->keys, out));
	if (request->makes_up_for_loss && (*out)->recording->totals.lost)
		make_up_for_loss(*out);
	if ((*out)->merged.nr_hosts > 1) {
		make_up_for_gaps(*out);
		make_up_for_gaps_in_waits(*out);
	}
	return xp_selection_filter(selection, *out);
}

static struct xp_error *load_operands(const struct xp_sides_request *request,
                                      struct xp_profile **profiles)
{
	if (g_strv_length((char **)request->operands) != XP_NR_SIDES)
		return xp_error_remedy(
			xp_error_new(XP_ERR_USAGE, "diff needs BEFORE AFTER, or two times"),
			"name two recordings, directories or lists such as a.data,b.data; or give "
			"--time and --against");
	for (int side = 0; side < XP_NR_SIDES; side++) {
		g_auto(GStrv) paths = xp_split_operand(request->operands[side]);
		struct xp_selection selection;

		XP_TRY(xp_given_selection(&selection));
		selection.more_paths = (const char *const *)paths + 1;
		XP_TRY(load_side(request, &selection, paths[0], &profiles[side]));
	}
	return NULL;
}

static struct xp_error *find_time_before(const struct xp_profile *after, struct xp_period *out)
{
	const struct xp_span span = xp_profile_span(after);
	const uint64_t origin_ns =
		after->merged.nr_recordings ? 0 : after->recording->session.start_ns;
	const uint64_t to_ns = span.from_ns - origin_ns;

	if (!after->merged.nr_recordings && span.from_ns == after->recording->start_ns)
		return xp_error_remedy(xp_error_new(XP_ERR_NOT_FOUND,
		                                    "%s has nothing before that time", after->path),
		                       "give --against a range, as for --time");
	*out = xp_period_between(to_ns - XP_MIN(to_ns, xp_span_ns(span)), to_ns);
	out->kind = after->merged.nr_recordings ? XP_PERIOD_UNIX : XP_PERIOD_SECONDS;
	out->text = "the time before";
	return NULL;
}

static struct xp_error *load_times(const struct xp_sides_request *request,
                                   struct xp_profile **profiles)
{
	const bool is_just_before = !g_ascii_strcasecmp(request->against, "before");
	struct xp_selection selection;
	struct xp_period against;
	const char *path;

	XP_TRY(xp_given_selection(&selection));
	if (!selection.period.kind)
		return xp_error_remedy(
			xp_error_new(XP_ERR_USAGE, "--against needs a time to compare"),
			"give --time or --last too");
	if (!is_just_before)
		XP_TRY(xp_period_parse(request->against, &against));
	XP_TRY(xp_given_inputs(request->operands, 0, &selection, &path));
	XP_TRY(load_side(request, &selection, path, &profiles[XP_AFTER]));
	if (is_just_before)
		XP_TRY(find_time_before(profiles[XP_AFTER], &against));
	selection.period = against;
	return load_side(request, &selection, path, &profiles[XP_BEFORE]);
}

static GHashTable *names_in(const struct xp_recording *recording)
{
	GHashTable *names = g_hash_table_new(g_str_hash, g_str_equal);

	for (size_t i = 1; i < recording->domains.count; i++)
		g_hash_table_add(names, (char *)recording->domains.items[i].info.name);
	return names;
}

/** Domains are matched by name. One whose name only one side has is known by its UUID. */
static void follow_renames(struct xp_profile *before, const struct xp_profile *after)
{
	static const uint8_t none[XP_UUID_BYTES];
	g_autoptr(GHashTable) old_names = names_in(before->recording);
	g_autoptr(GHashTable) new_names = names_in(after->recording);
	struct xp_intern uuids = { .key_size = XP_UUID_BYTES };
	XP_ARRAY(const char *) names = { 0 };

	for (size_t i = 1; i < after->recording->domains.count; i++) {
		const struct xp_domain_info *info = &after->recording->domains.items[i].info;

		if (memcmp(info->uuid, none, sizeof(none)) &&
		    !g_hash_table_contains(old_names, info->name) &&
		    xp_intern(&uuids, info->uuid) > names.count)
			XP_PUSH(&names, info->name);
	}
	for (size_t i = 1; names.count && i < before->recording->domains.count; i++) {
		struct xp_domain_info *info = &before->recording->domains.items[i].info;
		const uint32_t id = xp_intern_find(&uuids, info->uuid);

		if (id && !g_hash_table_contains(new_names, info->name))
			info->name = xp_label(before, names.items[id - 1]);
	}
	xp_intern_clear(&uuids);
	free(names.items);
}

struct xp_error *xp_load_sides(const struct xp_sides_request *request,
                               struct xp_profile *profiles[XP_NR_SIDES])
{
	XP_TRY(request->against ? load_times(request, profiles) : load_operands(request, profiles));
	follow_renames(profiles[XP_BEFORE], profiles[XP_AFTER]);
	return NULL;
}
