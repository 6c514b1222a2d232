// SPDX-License-Identifier: GPL-3.0-or-later
// Loading a chosen part of a recording: a window of time, an event, and filters on keys.
#include "lib/profile/selection.h"

#include <fnmatch.h>
#include <glib.h>

#include "lib/profile/labels.h"
#include "lib/profile/match.h"
#include "lib/profile/merge/sources.h"
#include "lib/util/words.h"

struct key_filter {
	const struct xp_key *key;
	const char *list;
	const struct xp_patterns *patterns;
	bool keeps_matches;
	struct xp_intern labels;
	XP_ARRAY(bool) matches;
};

static bool text_matches(const struct key_filter *filter, const char *label)
{
	if (filter->key->is_number)
		return xp_numbers_match(filter->list, label);
	g_autofree char *parent = filter->key->is_tree ? g_strdup(label) : NULL;

	for (char *slash; parent && (slash = strrchr(parent, '/')) && slash > parent;) {
		*slash = '\0';
		if (xp_patterns_match(filter->patterns, parent))
			return true;
	}
	return xp_patterns_match(filter->patterns, label);
}

static bool label_matches(struct key_filter *filter, const char *label)
{
	const uint32_t index = xp_intern(&filter->labels, &label) - 1;

	if (index == filter->matches.count)
		XP_PUSH(&filter->matches, text_matches(filter, label));
	return filter->matches.items[index];
}

static bool passes_key_filter(struct xp_profile *profile, const struct xp_entry *entry,
                              void *context)
{
	struct key_filter *filter = context;
	const struct xp_key *key = filter->key;
	bool matches = label_matches(filter, key->of(profile, entry));

	for (size_t i = 0; !matches && i < XP_COUNT(key->aliases) && key->aliases[i]; i++)
		matches = label_matches(filter, key->aliases[i](profile, entry));
	return matches == filter->keeps_matches;
}

void xp_profile_filter_by(struct xp_profile *profile, const struct xp_key *key, const char *list,
                          bool keeps_matches)
{
	XP_AUTO(xp_patterns) patterns = xp_patterns_new(profile, list);
	struct key_filter filter = { .key = key,
		                     .list = list,
		                     .patterns = patterns,
		                     .keeps_matches = keeps_matches,
		                     .labels.key_size = sizeof(char *) };

	xp_profile_filter(profile, passes_key_filter, &filter);
	xp_intern_clear(&filter.labels);
	free(filter.matches.items);
}

static bool is_in_chosen_domain(struct xp_profile *profile, const struct xp_entry *entry,
                                void *picks_payers)
{
	const uint32_t domain = *(bool *)picks_payers ? xp_payer_of(profile, entry) : entry->domain;

	return !profile->domains[domain].is_left_out;
}

static struct xp_error *filter_domains(struct xp_profile *profile, const char *list,
                                       bool picks_payers)
{
	const size_t count = profile->recording->domains.count;
	g_auto(GStrv) names = xp_list_split(list);

	for (size_t i = 0; i < count; i++)
		profile->domains[i].is_left_out = true;
	for (char **name = names; *name; name++) {
		bool is_known = false;

		XP_TRY(xp_refuse_twins(profile, *name));
		for (size_t i = 1; i < count; i++) {
			const bool matches = xp_domain_matches(profile, i, *name);

			profile->domains[i].is_left_out &= !matches;
			is_known |= matches;
		}
		if (!is_known)
			return xp_unknown_domain(profile, *name);
	}
	xp_profile_filter(profile, is_in_chosen_domain, &picks_payers);
	return NULL;
}

static bool is_of_chosen_event(struct xp_profile *profile, const struct xp_entry *entry,
                               void *context)
{
	(void)context;
	return entry->event == profile->event;
}

static struct xp_error *choose_event(struct xp_profile *profile, const char *name)
{
	const struct xp_session_info *session = &profile->recording->session;
	g_autoptr(GString) names = g_string_new(NULL);

	for (profile->event = 0; profile->event < session->nr_events; profile->event++) {
		const char *candidate = session->events[profile->event].name;

		if (name && g_ascii_strcasecmp(name, candidate)) {
			g_string_append_printf(names, "%s%s", names->len ? ", " : "", candidate);
			continue;
		}
		if (session->nr_events > 1)
			xp_profile_filter(profile, is_of_chosen_event, NULL);
		profile->is_filtered = false;
		return NULL;
	}
	return xp_error_remedy(
		xp_error_new(XP_ERR_NOT_FOUND, "%s has no event '%s'", profile->path, name),
		"choose among %s", names->str);
}

static struct xp_error *check_list(const struct xp_key *key, const char *list)
{
	g_auto(GStrv) items = xp_list_split(list);
	const bool is_layer = !strcmp(key->name, "layer");
	uint64_t low, high;

	for (char **item = items; *item; item++) {
		bool is_known = !is_layer;

		for (size_t i = 0; i < XP_NR_LAYERS; i++)
			is_known |= !fnmatch(*item, xp_layer_names[i], 0);
		if (!is_known || (key->is_number && !xp_parse_range(*item, &low, &high)))
			return xp_error_remedy(
				xp_error_new(XP_ERR_USAGE, "'%s' is not a %s", *item, key->name),
				is_layer ? "choose among xen, kernel, user, idle, lost, unobserved"
					 : "give numbers or ranges, such as 0,2-3");
	}
	return NULL;
}

static const struct {
	const char *key;
	size_t offset;
} filters[] = {
#define FILTER(name)                                                                               \
	{                                                                                          \
		.key = #name, .offset = offsetof(struct xp_selection, name)                        \
	}
	FILTER(layer), FILTER(process), FILTER(thread),    FILTER(pid),
	FILTER(tid),   FILTER(image),   FILTER(symbol),    FILTER(vcpu),
	FILTER(cpu),   FILTER(cgroup),  FILTER(container), FILTER(host),
};

static const char *list_for(const struct xp_selection *selection, size_t filter)
{
	return *(const char *const *)((const char *)selection + filters[filter].offset);
}

static void describe_filter(GString *text, const char *key, const char *list)
{
	if (list)
		g_string_append_printf(text, "%s--%s=%s", text->len ? " " : "", key, list);
}

const char *xp_selection_describe(const struct xp_selection *selection, struct xp_profile *profile)
{
	g_autoptr(GString) text = g_string_new(NULL);

	describe_filter(text, "domain", selection->domain);
	for (size_t i = 0; i < XP_COUNT(filters); i++)
		describe_filter(text, filters[i].key, list_for(selection, i));
	return xp_label(profile, text->str);
}

static bool has_kernel_images(const struct xp_selection *selection)
{
	return selection->images.xen || selection->images.vmlinux || selection->images.passive;
}

static struct xp_scope scope_for(const struct xp_selection *selection, const struct xp_keys *keys)
{
	unsigned int needs = selection->needs;

	for (size_t i = 0; keys && i < keys->count; i++)
		needs |= keys->items[i]->needs;
	for (size_t i = 0; i < XP_COUNT(filters); i++)
		if (list_for(selection, i))
			needs |= xp_key_named(filters[i].key)->needs;
	// The recorded addresses are the evidence that such an image is the one that ran.
	needs |= has_kernel_images(selection) ? XP_NEED_OFFSETS : 0;
	return (struct xp_scope){
		.omissions =
			(selection->omissions & ~(needs & XP_NEED_OFFSETS ? XP_OMIT_OFFSETS : 0)) |
			(needs & XP_NEED_IDS ? 0 : XP_OMIT_PROCESS_IDS) |
			(needs & XP_NEED_VCPU ? 0 : XP_OMIT_VCPUS) |
			(selection->will_replay ? 0 : XP_OMIT_REPLAY),
		.states = selection->states,
		.splits_cpus = needs & XP_NEED_CPU,
		.wants_waits = selection->states ||
		               needs & (XP_NEED_WAITS | XP_NEED_SCHEDULE | XP_NEED_STOLEN),
		.keeps_stolen = needs & XP_NEED_STOLEN,
		.keeps_schedule = needs & XP_NEED_SCHEDULE,
		.period = selection->period,
		.window = selection->window,
		.grid = { .is_wanted = needs & XP_NEED_TIME,
		          .wants_peaks = keys && keys->count == 1,
		          .row_ns = selection->interval_ns },
		.on_schedule = selection->on_schedule,
		.on_progress = selection->on_progress,
		.context = selection->context,
	};
}

static bool summaries_suffice(const struct xp_selection *selection, const struct xp_keys *keys)
{
	for (size_t i = 0; keys && i < keys->count; i++)
		if (!keys->items[i]->is_in_summary)
			return false;
	for (size_t i = 0; i < XP_COUNT(filters); i++)
		if (list_for(selection, i) && !xp_key_named(filters[i].key)->is_in_summary)
			return false;
	// A kernel's names tell idling from work.
	return !selection->needs && !selection->states && !has_kernel_images(selection);
}

/** Whole domains are chosen only from all the recordings, as is a cgroup. */
static void narrow_part(const void *context, struct xp_profile *part)
{
	const struct xp_selection *selection = context;
	const struct xp_image_options *images = &selection->images;

	// These name frames only once the parts are merged.
	if (images->binaries || images->perf_maps || images->search.root || images->search.fetch)
		return;
	for (size_t i = 0; i < XP_COUNT(filters); i++)
		if (list_for(selection, i) && !xp_key_named(filters[i].key)->is_in_summary)
			xp_profile_filter_by(part, xp_key_named(filters[i].key),
			                     list_for(selection, i), true);
}

static struct xp_error *load_any(const struct xp_selection *selection, const char *path,
                                 const struct xp_keys *keys, struct xp_profile **out)
{
	const struct xp_scope scope = scope_for(selection, keys);
	const struct xp_sources sources = {
		.path = path,
		.more_paths = selection->more_paths,
		.hosts = selection->host,
		.images = &selection->images,
		.summaries_suffice = summaries_suffice(selection, keys),
		// A long series would not fit in memory whole.
		.narrow = scope.grid.is_wanted ? narrow_part : NULL,
		.context = selection,
	};

	return xp_sources_are_several(&sources)
	               ? xp_sources_load(&sources, &scope, out)
	               : xp_profile_load(path, &scope, sources.images, out);
}

struct xp_error *xp_selection_load_unfiltered(const struct xp_selection *selection,
                                              const char *path, const struct xp_keys *keys,
                                              struct xp_profile **out)
{
	XP_AUTO(xp_profile) profile = NULL;

	for (size_t i = 0; i < XP_COUNT(filters); i++)
		XP_TRY(check_list(xp_key_named(filters[i].key), list_for(selection, i)));
	XP_TRY(load_any(selection, path, keys, &profile));
	if (selection->event || !keys || xp_keys_find(keys, "event") < 0)
		XP_TRY(choose_event(profile, selection->event));
	profile->is_filtered |= profile->scope.window.is_set;
	*out = XP_TAKE(profile);
	return NULL;
}

/** An empty report would say that nothing ran in the cgroup. */
static struct xp_error *require_cgroups(const struct xp_profile *profile)
{
	for (uint32_t id = 1; id <= profile->recording->threads.count; id++)
		if (xp_thread_at(profile->recording, id)->cgroup)
			return NULL;
	return xp_error_remedy(xp_error_new(XP_ERR_NOT_FOUND, "%s has no cgroups", profile->path),
	                       "choose by --process, or record again with this version of xenprof");
}

struct xp_error *xp_selection_filter(const struct xp_selection *selection,
                                     struct xp_profile *profile)
{
	static const char *const keys_of_vcpus[] = { "vcpu", "cpu", "host", NULL };
	// A merged profile has only the hosts that were asked for.
	const bool is_merged = profile->merged.nr_recordings;

	if (selection->cgroup || selection->container)
		XP_TRY(require_cgroups(profile));
	if (selection->domain)
		XP_TRY(filter_domains(profile, selection->domain, selection->picks_payers));
	profile->vcpus = selection->vcpu;
	profile->cpus = selection->cpu;
	for (size_t i = 0; i < XP_COUNT(filters); i++)
		if (list_for(selection, i) && !g_strv_contains(keys_of_vcpus, filters[i].key))
			profile->sample_filter = filters[i].key;
	for (size_t i = 0; i < XP_COUNT(filters); i++)
		if (list_for(selection, i) && !(is_merged && !strcmp(filters[i].key, "host")))
			xp_profile_filter_by(profile, xp_key_named(filters[i].key),
			                     list_for(selection, i), true);
	return NULL;
}

struct xp_error *xp_selection_load(const struct xp_selection *selection, const char *path,
                                   const struct xp_keys *keys, struct xp_profile **out)
{
	XP_AUTO(xp_profile) profile = NULL;

	XP_TRY(xp_selection_load_unfiltered(selection, path, keys, &profile));
	XP_TRY(xp_selection_filter(selection, profile));
	*out = XP_TAKE(profile);
	return NULL;
}
