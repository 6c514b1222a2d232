// SPDX-License-Identifier: GPL-3.0-or-later
// Loading one profile from several recordings: each is loaded alone, and then added.
#include "lib/profile/merge/sources.h"

#include <glib.h>
#include <unistd.h>

#include "lib/profile/idle.h"
#include "lib/profile/load.h"
#include "lib/profile/match.h"
#include "lib/profile/merge/hosts.h"
#include "lib/profile/merge/inputs.h"
#include "lib/profile/merge/merge.h"
#include "lib/profile/merge/summary.h"
#include "lib/profile/time/clock_text.h"
#include "lib/sandbox/fs.h"
#include "lib/util/text.h"

#define MAX_REASON_BYTES 200
#define GAP_SLACK_NS (2 * XP_NS_PER_S)

struct loading {
	const struct xp_sources *sources;
	struct xp_inputs inputs;
	struct xp_merger *merger;
	// A kernel's addresses differ from boot to boot, so its image is applied to each part.
	struct xp_image_options kernels;
	GHashTable *kernel_paths; // of those that fitted
	struct xp_error *misfit;
	size_t nr_damaged;
	char *first_damaged, *other_host;
};

static void clear_loading(struct loading *loading)
{
	xp_inputs_clear(&loading->inputs);
	xp_merger_drop(&loading->merger);
	xp_error_drop(&loading->misfit);
	g_hash_table_unref(loading->kernel_paths);
	free(loading->first_damaged);
	free(loading->other_host);
}

bool xp_sources_are_several(const struct xp_sources *sources)
{
	struct stat status;

	return (sources->more_paths && *sources->more_paths) ||
	       (!xp_fs_stat(sources->path, &status) && S_ISDIR(status.st_mode));
}

static struct xp_error *load_part(struct loading *loading, const struct xp_input *input,
                                  struct xp_profile **out)
{
	const struct xp_image_options *kernels = &loading->kernels;
	struct xp_scope scope = xp_merger_scope(loading->merger);
	struct xp_image *image;

	if (input->is_of_history && loading->sources->summaries_suffice &&
	    (*out = xp_summary_load(input->path, &scope)))
		return NULL;
	scope.forgives_damage = input->is_of_history;
	XP_AUTO(xp_error) error = xp_profile_load(input->path, &scope, kernels, out);

	for (size_t i = 0; !error && (image = xp_image_set_at((*out)->images, i)); i++)
		g_hash_table_add(loading->kernel_paths, g_strdup(xp_image_path(image)));
	if (!error || (!kernels->xen && !kernels->vmlinux && !kernels->passive))
		return XP_TAKE(error);
	scope = xp_merger_scope(loading->merger);
	scope.forgives_damage = input->is_of_history;
	XP_TRY(xp_profile_load(input->path, &scope, NULL, out));
	if (!loading->misfit)
		loading->misfit = XP_TAKE(error);
	return NULL;
}

static bool is_wanted_host(const struct loading *loading, const struct xp_profile *part)
{
	if (!loading->sources->hosts)
		return true;
	XP_AUTO(xp_patterns) patterns = xp_patterns_new(part, loading->sources->hosts);

	return xp_patterns_match(patterns, part->recording->session.host);
}

static struct xp_error *add_part(struct loading *loading, const struct xp_input *input)
{
	const struct xp_sources *sources = loading->sources;
	XP_AUTO(xp_profile) part = NULL;
	XP_AUTO(xp_error) error = load_part(loading, input, &part);

	if (error && error->code == XP_ERR_MALFORMED && input->is_of_history) {
		if (!loading->nr_damaged++)
			loading->first_damaged =
				xp_printable(error->message, strlen(error->message));
		return NULL;
	}
	if (error)
		return error->code == XP_ERR_NOT_FOUND ||
		                       (input->is_of_history && xp_is_absence(error))
		               ? NULL
		               : XP_TAKE(error);
	if (!is_wanted_host(loading, part)) {
		loading->other_host =
			loading->other_host ?: xp_format("%s", part->recording->session.host);
		return NULL;
	}
	if (sources->narrow && part->labels)
		sources->narrow(sources->context, part);
	return xp_merger_add(loading->merger, part);
}

/** What the last gap file in @span says, or NULL. The caller frees it. */
static char *reason_for(const struct xp_inputs *inputs, struct xp_span span)
{
	const struct xp_gap_file *found = NULL;
	char text[MAX_REASON_BYTES + 1] = "";
	struct stat status;

	for (size_t i = 0; i < inputs->gaps.count; i++)
		if (inputs->gaps.items[i].unix_ns + GAP_SLACK_NS >= span.from_ns &&
		    inputs->gaps.items[i].unix_ns < span.to_ns)
			found = &inputs->gaps.items[i];
	XP_AUTO_CLOSE int fd = found ? xp_fs_open_regular(found->path, 0, &status) : -1;

	if (fd < 0 || read(fd, text, MAX_REASON_BYTES) <= 0)
		return NULL;
	return xp_printable(text, strcspn(text, "\r\n"));
}

static struct xp_error *nothing_found(const struct loading *loading, const char *name,
                                      struct xp_span shown)
{
	if (loading->other_host)
		return xp_error_remedy(xp_error_new(XP_ERR_NOT_FOUND, "%s has no host '%s'", name,
		                                    loading->sources->hosts),
		                       "choose among those that --by=host shows, such as %s",
		                       loading->other_host);
	if (loading->first_damaged)
		return xp_error_remedy(xp_error_new(XP_ERR_MALFORMED, "%s", loading->first_damaged),
		                       "give a wider --time");
	struct xp_span gap = { 0, shown.to_ns };

	for (size_t i = 0; i < loading->inputs.files.count; i++)
		if (loading->inputs.files.items[i].shown.from_ns < shown.from_ns)
			gap.from_ns =
				XP_MAX(gap.from_ns, loading->inputs.files.items[i].shown.from_ns);
	XP_AUTO_FREE char *reason = reason_for(&loading->inputs, gap);
	XP_AUTO_FREE char *from = xp_local_time_text(shown.from_ns, false);

	return xp_error_remedy(xp_error_new(XP_ERR_NOT_FOUND, "%s has a gap at %s%s%s", name, from,
	                                    reason ? ": " : "", reason ?: ""),
	                       "give a wider --time; `xenprof report --by=time` shows the gaps");
}

static struct xp_error *find_time(const struct xp_inputs *inputs, const char *name,
                                  struct xp_scope *scope, struct xp_span *shown)
{
	if (!inputs->dated && !inputs->undated)
		return xp_error_remedy(
			xp_error_new(XP_ERR_NOT_FOUND, "%s holds no recording", name),
			"name a recording, or a directory of files called *.xenprof or *.data");
	if (inputs->undated && (inputs->dated || scope->period.kind == XP_PERIOD_TYPED))
		return xp_error_remedy(xp_error_new(XP_ERR_MISMATCH,
		                                    "%s does not say when it was recorded",
		                                    inputs->undated),
		                       "report it by itself, with --time in seconds");
	// Its oldest files come and go.
	if (inputs->has_directory && scope->period.kind == XP_PERIOD_SECONDS)
		return xp_error_remedy(
			xp_error_new(XP_ERR_USAGE, "%s has no one start to count seconds from",
		                     name),
			"give --time as clock times, such as 02:10-02:15, or give --last=5m");
	XP_TRY(xp_period_resolve(&scope->period, name, inputs->recorded, shown));
	scope->window = (struct xp_window){ 0 };
	return xp_grid_settle(&scope->grid, *shown);
}

static struct xp_error *apply_images(struct loading *loading, struct xp_profile *profile)
{
	struct xp_image_options others = *loading->sources->images;
	struct xp_image *image;
	GHashTableIter iterator;
	void *path;

	if (loading->misfit && !g_hash_table_size(loading->kernel_paths))
		return XP_TAKE(loading->misfit);
	if (loading->misfit && others.warn)
		others.warn("%s", loading->misfit->message);
	others.xen = others.vmlinux = others.passive = NULL;
	XP_TRY(xp_images_apply(profile, &others));
	// For source lines.
	for (g_hash_table_iter_init(&iterator, loading->kernel_paths);
	     g_hash_table_iter_next(&iterator, &path, NULL);)
		XP_TRY(xp_image_set_open(profile->images, path, &image));
	if (!others.binaries && !others.search.root && !others.search.fetch)
		return NULL;
	XP_AUTO_FREE uint8_t *roles = xp_idle_cache_new(profile->recording);

	for (size_t i = 0; i < profile->entries.count; i++) {
		struct xp_entry *entry = &profile->entries.items[i];

		if (entry->frame && xp_site_is_idle(profile, roles, xp_entry_site(profile, entry)))
			entry->layer = XP_LAYER_IDLE;
	}
	return NULL;
}

static void explain_gaps(const struct xp_inputs *inputs, struct xp_profile *profile)
{
	// A gap file does not say whose it is.
	for (size_t i = 0; profile->merged.nr_hosts == 1 && i < profile->merged.gaps.count; i++) {
		struct xp_gap *gap = &profile->merged.gaps.items[i];
		char *reason = reason_for(inputs, gap->span);

		if (reason)
			gap->reason = xp_merged_text(profile, reason);
	}
}

struct xp_error *xp_sources_load(const struct xp_sources *sources, const struct xp_scope *given,
                                 struct xp_profile **out)
{
	__attribute__((cleanup(clear_loading))) struct loading loading = {
		.sources = sources,
		.kernels = { .xen = sources->images->xen,
		             .vmlinux = sources->images->vmlinux,
		             .passive = sources->images->passive },
		.kernel_paths = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
	};
	struct xp_scope scope = *given;
	struct xp_span shown = { 0 };
	size_t nr_more = 0;

	XP_TRY(xp_inputs_add(&loading.inputs, sources->path));
	for (; sources->more_paths && sources->more_paths[nr_more]; nr_more++)
		XP_TRY(xp_inputs_add(&loading.inputs, sources->more_paths[nr_more]));
	XP_AUTO_FREE char *name = nr_more ? xp_format("%s and %zu more", sources->path, nr_more)
	                                  : xp_format("%s", sources->path);

	XP_TRY(find_time(&loading.inputs, name, &scope, &shown));
	if (sources->images->perf_maps)
		scope.omissions &= ~XP_OMIT_PROCESS_IDS;
	loading.merger = xp_merger_new(name, &scope, shown);
	for (size_t i = 0; i < loading.inputs.files.count; i++) {
		const struct xp_input *input = &loading.inputs.files.items[i];

		if (!scope.period.kind || xp_span_ns(xp_span_overlap(input->shown, shown)))
			XP_TRY(add_part(&loading, input));
	}
	if (loading.nr_damaged)
		xp_merger_note(loading.merger,
		               xp_format("%zu of the files cannot be read: %s", loading.nr_damaged,
		                         loading.first_damaged));
	XP_AUTO(xp_profile) profile = xp_merger_finish(loading.merger);

	if (!profile)
		return nothing_found(&loading, name, shown);
	explain_gaps(&loading.inputs, profile);
	XP_TRY(apply_images(&loading, profile));
	*out = XP_TAKE(profile);
	return NULL;
}
