// SPDX-License-Identifier: GPL-3.0-or-later
// What OProfile's reading commands share: selectors, common options, and names for images.
#include "pp/oprofile/session.h"

#include <glib.h>
#include <inttypes.h>

#include "lib/profile/labels.h"
#include "lib/profile/match.h"
#include "lib/profile/selection.h"
#include "lib/profile/time_attribution.h"
#include "lib/sandbox/fs.h"
#include "lib/util/words.h"
#include "pp/cli/warnings.h"
#include "pp/oprofile/session_files.h"

static struct {
	char *session_dir, *image_path, *root;
	char *include, *exclude, *threshold, *demangle, *merge;
	int excludes_dependent;
} options;

static char *loaded_session, **loaded_files;

const struct poptOption xp_op_session_options[] = {
	{ "session-dir", '\0', POPT_ARG_STRING, &options.session_dir, 0,
	  "where samples are kept (./" XP_OPERF_SESSION_DIR ", or else " XP_OP_SESSION_DIR ")",
	  "DIR" },
	{ "image-path", 'p', POPT_ARG_STRING, &options.image_path, 0,
	  "look for binaries in these directories", "LIST" },
	{ "root", 'R', POPT_ARG_STRING, &options.root, 0, "look for binaries below this directory",
	  "DIR" },
	{ "exclude-dependent", 'x', POPT_ARG_NONE, &options.excludes_dependent, 0,
	  "no effect: no image is listed under another", NULL },
	POPT_TABLEEND
};

const struct poptOption xp_op_threshold_options[] = {
	{ "threshold", 't', POPT_ARG_STRING, &options.threshold, 0,
	  "leave out what has a smaller share", "PERCENT" },
	POPT_TABLEEND
};

const struct poptOption xp_op_symbol_options[] = {
	{ "include-symbols", 'i', POPT_ARG_STRING, &options.include, 0, "only these symbols",
	  "LIST" },
	{ "exclude-symbols", 'e', POPT_ARG_STRING, &options.exclude, 0, "all but these symbols",
	  "LIST" },
	{ "demangle", 'D', POPT_ARG_STRING, &options.demangle, 0,
	  "names are always demangled as for `normal`", "STYLE" },
	{ "merge", 'm', POPT_ARG_STRING, &options.merge, 0,
	  "no effect: CPUs and threads are always merged", "LIST" },
	XP_OP_INCLUDE(xp_op_threshold_options),
	XP_OP_INCLUDE(xp_op_session_options),
	POPT_TABLEEND
};

const char *xp_op_guest_part(struct xp_profile *profile, const struct xp_entry *entry)
{
	const uint16_t domid = profile->recording->domains.items[entry->domain].info.domid;
	const char *part =
		xp_entry_site(profile, entry)->layer == XENPROF_LAYER_XEN ? "xen" : "apps";

	if (!profile->has_host || entry->domain == profile->host || !domid)
		return NULL;
	if (xp_entry_site(profile, entry)->layer == XENPROF_LAYER_KERNEL) {
		const struct xp_frame *frame =
			entry->frame ? xp_frame_at(profile->recording, entry->frame) : NULL;

		part = frame && (frame->address >= profile->arch->modules_start ||
		                 strstr(xp_string_at(profile->recording, frame->image), ".ko"))
		               ? "modules"
		               : "kernel";
	}
	return xp_label_format(profile, "domain%u-%s", domid, part);
}

const char *xp_op_image(struct xp_profile *profile, const struct xp_entry *entry)
{
	static const char *const nameless[] = { "no-xen", "no-vmlinux", "anon" };
	const uint32_t image =
		entry->frame ? xp_frame_at(profile->recording, entry->frame)->image : 0;

	if (image)
		return xp_label_of_string(profile, image);
	return xp_op_guest_part(profile, entry) ?: nameless[xp_entry_site(profile, entry)->layer];
}

const char *xp_op_symbol(struct xp_profile *profile, const struct xp_entry *entry)
{
	if (entry->frame && xp_frame_at(profile->recording, entry->frame)->symbol)
		return xp_symbol_label(profile, entry->frame);
	return "(no symbols)";
}

void xp_op_no_effect(const char *option, const char *why)
{
	xp_say("%s has no effect here: %s", option, why);
}

struct selectors {
	char *session, *archive, *images, *excluded_images;
	char *event, *cpu, *pid, *tid;
};

static void clear_selectors(struct selectors *all)
{
	char *texts[] = { all->session, all->archive, all->images, all->excluded_images,
		          all->event,   all->cpu,     all->pid,    all->tid };

	for (size_t i = 0; i < XP_COUNT(texts); i++)
		free(texts[i]);
}

static struct xp_error *parse_selector(struct selectors *all, const char *word)
{
	const struct {
		const char *tag;
		char **field;
		bool is_list;
	} tags[] = {
		{ .tag = "session:", .field = &all->session },
		{ .tag = "archive:", .field = &all->archive },
		{ .tag = "event:", .field = &all->event },
		{ .tag = "image-exclude:", .field = &all->excluded_images, .is_list = true },
		{ .tag = "cpu:", .field = &all->cpu, .is_list = true },
		{ .tag = "tgid:", .field = &all->pid, .is_list = true },
		{ .tag = "tid:", .field = &all->tid, .is_list = true },
		{ .tag = "image:", .field = &all->images, .is_list = true },
		{ .tag = "", .field = &all->images, .is_list = true },
	};
	size_t i = 0;

	while (!g_str_has_prefix(word, tags[i].tag))
		i++;
	const char *value = word + strlen(tags[i].tag);
	XP_AUTO_FREE char *earlier = XP_TAKE(*tags[i].field);

	if (*word == '{')
		return xp_error_remedy(
			xp_error_new(XP_ERR_USAGE, "profiles in braces are not compared here"),
			"use `xenprof diff` on two files in the samples directory");
	if (!*tags[i].tag && word[strcspn(word, ":/")] == ':')
		return xp_error_remedy(xp_error_new(XP_ERR_USAGE, "unknown selector '%s'", word),
		                       "give " XP_OP_SELECTORS);
	if (earlier && !tags[i].is_list)
		return xp_error_remedy(xp_error_new(XP_ERR_USAGE, "%s is given twice", tags[i].tag),
		                       "give it once");
	if (earlier || !tags[i].is_list || strcmp(value, "all") || tags[i].field == &all->images)
		*tags[i].field = xp_format("%s%s%s", earlier ?: "", earlier ? "," : "", value);
	return NULL;
}

struct image_filter {
	const struct xp_patterns *patterns;
	bool keeps_matches;
	GHashTable *verdicts; // by label
};

static bool label_matches(struct image_filter *filter, const char *label)
{
	void *verdict;

	if (label && !g_hash_table_lookup_extended(filter->verdicts, label, NULL, &verdict))
		g_hash_table_insert(
			filter->verdicts, (void *)label,
			verdict = GINT_TO_POINTER(xp_patterns_match(filter->patterns, label)));
	return label && verdict;
}

static bool passes_image_filter(struct xp_profile *profile, const struct xp_entry *entry,
                                void *context)
{
	struct image_filter *filter = context;

	return filter->keeps_matches == (label_matches(filter, xp_op_image(profile, entry)) ||
	                                 label_matches(filter, xp_op_guest_part(profile, entry)));
}

/** A recording has real paths, where a user types ./a.out, /bin/sh or a link. */
static char *add_real_paths(const char *list)
{
	g_auto(GStrv) items = xp_list_split(list);
	GString *longer = g_string_new(list);

	for (char **item = items; *item; item++) {
		XP_AUTO_FREE char *real = xp_fs_realpath(*item);
		XP_AUTO_FREE char *escaped = real ? xp_list_escape(real) : NULL;

		if (escaped)
			g_string_append_printf(longer, ",%s", escaped);
	}
	return g_string_free(longer, false);
}

static void filter_images(struct xp_profile *profile, const char *list, bool keeps_matches)
{
	g_autoptr(GHashTable) verdicts = g_hash_table_new(NULL, NULL);
	g_autofree char *paths = add_real_paths(list);
	XP_AUTO(xp_patterns) patterns = xp_patterns_new(profile, paths);

	if (list)
		xp_profile_filter(profile, passes_image_filter,
		                  &(struct image_filter){ .patterns = patterns,
		                                          .keeps_matches = keeps_matches,
		                                          .verdicts = verdicts });
}

static bool is_sampled(struct xp_profile *profile, const struct xp_entry *entry, void *context)
{
	(void)profile, (void)context;
	return entry->site;
}

static struct xp_error *require_samples(const struct xp_profile *profile)
{
	if (profile->entries.count)
		return NULL;
	if (!profile->recording->kept && !profile->recording->is_running)
		return xp_error_remedy(
			xp_error_new(XP_ERR_NOT_FOUND, "%s has no samples", profile->path),
			"profile for longer, while the program is busy");
	return xp_error_remedy(
		xp_error_new(XP_ERR_NOT_FOUND, "no sample in %s matches", profile->path),
		profile->recording->is_running ? "run `opcontrol --dump`, or select less"
					       : "select less; `opreport` lists the images");
}

/** OProfile counts periods, where xenprof's own reports share out time. */
static void count_periods(struct xp_profile *profile)
{
	for (size_t i = 0; i < profile->entries.count; i++) {
		struct xp_entry *entry = &profile->entries.items[i];

		entry->amount.value = entry->amount.samples *= xp_entry_weight(profile, entry);
	}
	xp_profile_filter(profile, is_sampled, NULL);
}

static void explain_ignored_options(void)
{
	if (options.excludes_dependent)
		xp_op_no_effect("--exclude-dependent", "no image is listed under another");
	if (options.merge)
		xp_op_no_effect("--merge", "CPUs, threads and libraries are always merged");
	if (options.demangle && strcmp(options.demangle, "normal"))
		xp_op_no_effect("--demangle", "recordings hold names already demangled");
}

static struct xp_error *find_files(const struct selectors *all)
{
	const bool has_own = !xp_fs_stat(XP_OPERF_SESSION_DIR, &(struct stat){ 0 });
	const char *usual = has_own ? XP_OPERF_SESSION_DIR : XP_OP_SESSION_DIR;
	const char *directory = all->archive ?: options.session_dir ?: usual;
	const char *name = all->session ?: "current";
	XP_AUTO_FREE char *path = xp_op_session_file(directory, name, 0);

	free(loaded_session);
	loaded_session = xp_format("%s", name);
	g_strfreev(loaded_files);
	loaded_files = xp_op_session_files(directory, name);
	if (*loaded_files)
		return NULL;
	return xp_error_remedy(
		xp_error_os("no samples were found in %s", path),
		"run `operf COMMAND`; or `opcontrol --start`, and then `opcontrol --dump`");
}

const char *xp_op_loaded_session(void)
{
	return loaded_session;
}

const char *const *xp_op_loaded_files(void)
{
	return (const char *const *)loaded_files;
}

struct xp_error *xp_op_open_output(const struct xp_profile *profile, const char *path,
                                   struct xp_output **out)
{
	for (char **file = loaded_files; path && *file; file++)
		XP_TRY(xp_check_distinct(path, *file));
	XP_TRY(xp_check_distinct_from_images(profile->images, path));
	return xp_output_open(path, profile->path, out);
}

struct xp_error *xp_op_load(const char *const *selectors, bool keeps_all_events,
                            struct xp_profile **out)
{
	__attribute__((cleanup(clear_selectors))) struct selectors all = { 0 };
	const struct xp_keys keys = { .items = { xp_key_named("event") },
		                      .count = keeps_all_events };
	XP_AUTO(xp_profile) profile = NULL;

	for (; *selectors; selectors++)
		XP_TRY(parse_selector(&all, *selectors));
	explain_ignored_options();
	XP_TRY(find_files(&all));
	const struct xp_selection selection = {
		.more_paths = (const char *const *)loaded_files + 1,
		.event = all.event,
		.cpu = all.cpu,
		.pid = all.pid,
		.tid = all.tid,
		.images.search = { .root = options.root ?: all.archive,
		                   .directories = options.image_path },
	};

	XP_TRY(xp_selection_load(&selection, loaded_files[0], &keys, &profile));
	count_periods(profile);
	filter_images(profile, all.images, true);
	filter_images(profile, all.excluded_images, false);
	XP_TRY(require_samples(profile));
	xp_warn_if_incomplete(profile);
	xp_warn_of_unnamed(profile);
	if (profile->recording->totals.lost)
		xp_say("%" PRIu64 " samples were lost", profile->recording->totals.lost);
	if (profile->source.pauses_vcpus)
		xp_say("polling cannot see Xen, whose time lies within the domains' samples");
	*out = XP_TAKE(profile);
	return NULL;
}

bool *xp_op_wanted_functions(const struct xp_profile *profile, const struct xp_tree *tree)
{
	XP_AUTO(xp_patterns) included = xp_patterns_new(profile, options.include);
	XP_AUTO(xp_patterns) excluded = xp_patterns_new(profile, options.exclude);
	bool *wanted = xp_alloc(tree->functions.count + 1, sizeof(*wanted));

	for (uint32_t id = 1; id <= tree->functions.count; id++) {
		const char *name = xp_function_at(tree, id)->name;

		wanted[id] = (!options.include || xp_patterns_match(included, name)) &&
		             !xp_patterns_match(excluded, name);
	}
	return wanted;
}

struct xp_error *xp_op_filter_symbols(struct xp_profile *profile)
{
	static const struct xp_key key = { .name = "symbol", .of = xp_op_symbol };

	if (options.include)
		xp_profile_filter_by(profile, &key, options.include, true);
	if (options.exclude)
		xp_profile_filter_by(profile, &key, options.exclude, false);
	return require_samples(profile);
}

struct xp_error *xp_op_threshold(double *percent)
{
	const char *text = options.threshold ?: "0";
	char *end;

	*percent = g_ascii_strtod(text, &end);
	if (end > text && (!*end || !strcmp(end, "%")) && *percent >= 0 && *percent <= 100)
		return NULL;
	return xp_error_remedy(xp_error_new(XP_ERR_USAGE, "'%s' is not a threshold", text),
	                       "give a percentage from 0 to 100");
}

void xp_op_print_header(const struct xp_profile *profile, const char *prefix)
{
	const struct xp_session_info *session = &profile->recording->session;
	const bool is_timer = profile->source.is_timer;

	printf("%sCPU: %s, speed ", prefix, *session->cpu_model ? session->cpu_model : "unknown");
	if (session->cpu_khz)
		printf("%g MHz (estimated)\n", session->cpu_khz / 1000.0);
	else
		puts("unknown");
	if (is_timer)
		printf("%sProfiling through timer interrupt\n", prefix);
	for (uint32_t i = 0; !is_timer && i < session->nr_events; i++)
		if (profile->selected[i].samples)
			printf("%sCounted %s events count %" PRIu64 "\n", prefix,
			       session->events[i].name, session->events[i].period);
}
