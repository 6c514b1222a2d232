// SPDX-License-Identifier: GPL-3.0-or-later
// Naming a profile's frames from the images that were given, and finding an entry's image.
#include "lib/profile/images.h"

#include <glib.h>

#include "lib/profile/match.h"
#include "lib/symbolize/frame_names.h"
#include "lib/symbolize/kernel_match.h"
#include "lib/symbolize/perf_maps.h"
#include "lib/util/text.h"
#include "lib/util/words.h"

static void name_domain(struct xp_profile *profile, const struct xp_image_options *options,
                        uint32_t domain, struct xp_image *image,
                        const struct xp_kernel_match *match)
{
	const char **note = &profile->recording->domains.items[domain].info.note;

	profile->domains[domain].kernel = image;
	if (!match->has_slide) {
		if (match->nr_raw && options->warn)
			options->warn("%s is the kernel of %s, but the recording does not show "
			              "where that "
			              "was loaded, so %zu addresses stay unnamed",
			              xp_image_path(image), profile->domains[domain].label,
			              match->nr_raw);
		return;
	}
	xp_name_kernel(profile->recording, domain, image, match->slide);
	// These are how the coordinator says that it had no image, or one that it could not use.
	if (g_str_has_prefix(*note, XP_NOTE_NO_IMAGE) || g_str_has_prefix(*note, "unnamed: "))
		*note = "";
}

/** Apply a kernel to each instance of domain @name. One that it does not fit gets no names. */
static struct xp_error *apply_kernel(struct xp_profile *profile,
                                     const struct xp_image_options *options, const char *name,
                                     const char *path)
{
	struct xp_recording *recording = profile->recording;
	XP_AUTO(xp_error) mismatch = NULL;
	struct xp_image *image;
	bool fits = false;

	XP_TRY(xp_image_set_open(profile->images, path, &image));
	for (uint32_t i = 1; i < recording->domains.count; i++) {
		struct xp_kernel_match match;

		if (i == profile->host || !xp_domain_matches(profile, i, name))
			continue;
		struct xp_error *error = xp_match_kernel(recording, i, image, &match);

		if (error) {
			xp_error_drop(&mismatch);
			mismatch =
				xp_error_wrap(error, "cannot name %s", profile->domains[i].label);
			continue;
		}
		name_domain(profile, options, i, image, &match);
		fits = true;
	}
	if (!fits)
		return mismatch ? XP_TAKE(mismatch) : xp_unknown_domain(profile, name);
	if (mismatch && options->warn)
		options->warn("%s", mismatch->message);
	return NULL;
}

static struct xp_error *apply_passive(struct xp_profile *profile,
                                      const struct xp_image_options *options)
{
	const struct xp_recording *recording = profile->recording;
	g_auto(GStrv) items = xp_list_split(options->passive);
	uint32_t domain = 0;

	for (char **item = items; *item; item++) {
		const char *file = xp_list_split_image(*item);

		if (file) {
			XP_TRY(xp_refuse_twins(profile, *item));
			XP_TRY(apply_kernel(profile, options, *item, file));
			continue;
		}
		while (++domain < recording->domains.count &&
		       recording->domains.items[domain].info.mode != XP_DOMAIN_PASSIVE)
			;
		if (domain == recording->domains.count)
			return xp_error_remedy(xp_error_new(XP_ERR_USAGE,
			                                    "no passive domain is left for %s",
			                                    *item),
			                       "give it as DOMAIN=FILE");
		XP_TRY(apply_kernel(profile, options, profile->domains[domain].label, *item));
	}
	return NULL;
}

static struct xp_error *apply_binary(struct xp_profile *profile, const char *path)
{
	struct xp_recording *recording = profile->recording;
	const uint32_t known_strings = recording->strings.count;
	struct xp_image *image;

	XP_TRY(xp_image_set_open(profile->images, path, &image));
	const char *build_id = xp_image_build_id(image);
	const uint32_t string = xp_recording_add_string(recording, build_id);

	if (!string || string > known_strings)
		return xp_error_remedy(
			xp_error_new(XP_ERR_MISMATCH, "no sample in %s has the build-id of %s (%s)",
		                     profile->path, path, string ? build_id : "none"),
			"give the very build that ran, or its debug file");
	xp_name_by_build_id(recording, string, image);
	return NULL;
}

/** The one domain, of those that @name matches if it is given, with samples of process @pid. */
static struct xp_error *find_process(const struct xp_profile *profile, const char *name,
                                     uint32_t pid, uint32_t *domain)
{
	const struct xp_recording *recording = profile->recording;

	*domain = 0;
	for (uint32_t id = 1; id <= recording->sites.count; id++) {
		const struct xp_site *site = xp_site_at(recording, id);

		if (!site->thread || site->domain == *domain ||
		    xp_thread_at(recording, site->thread)->pid != pid ||
		    (name && !xp_domain_matches(profile, site->domain, name)))
			continue;
		if (*domain)
			return xp_error_remedy(
				xp_error_new(XP_ERR_USAGE, "both %s and %s have a process %u",
			                     profile->domains[*domain].label,
			                     profile->domains[site->domain].label, pid),
				"give its perf map as DOMAIN=FILE");
		*domain = site->domain;
	}
	if (*domain)
		return NULL;
	return xp_error_remedy(
		xp_error_new(XP_ERR_MISMATCH, "%s has no sample of process %u",
	                     name ?: profile->path, pid),
		"call the map perf-PID.map, with the pid that --by=domain,process,pid shows");
}

/** @item is FILE or DOMAIN=FILE. */
static struct xp_error *apply_perf_map(struct xp_profile *profile,
                                       const struct xp_image_options *options, char *item)
{
	const char *file = xp_list_split_image(item), *path = file ?: item;
	xp_jit_names names = { 0 };
	uint32_t pid, domain;
	bool is_javas = false;

	XP_TRY(xp_pid_of_perf_map(path, &pid));
	XP_TRY(find_process(profile, file ? item : NULL, pid, &domain));
	XP_TRY(xp_jit_names_read(profile->recording, path, domain, &names, &is_javas));
	const size_t count = xp_jit_names_apply(profile->recording, &names);

	free(names.items);
	if (!count && options->warn)
		options->warn("%s names nothing that was unnamed in process %u", path, pid);
	else if (is_javas && options->warn)
		options->warn("%s holds for earlier samples only if the JVM ran with "
		              "-XX:-MethodFlushing",
		              path);
	return NULL;
}

static struct xp_error *apply_perf_maps(struct xp_profile *profile,
                                        const struct xp_image_options *options)
{
	g_auto(GStrv) items = xp_list_split(options->perf_maps);
	xp_jit_names names = { 0 };

	xp_jit_names_recorded(profile->recording, &names);
	xp_jit_names_apply(profile->recording, &names);
	free(names.items);
	for (char **item = items; *item; item++)
		XP_TRY(apply_perf_map(profile, options, *item));
	return NULL;
}

bool xp_images_need_pids(struct xp_recording *recording)
{
	xp_jit_names names = { 0 };

	xp_jit_names_recorded(recording, &names);
	free(names.items);
	return names.count;
}

struct xp_image *xp_entry_image(struct xp_profile *profile, const struct xp_entry *entry)
{
	const struct xp_recording *recording = profile->recording;
	struct xp_image *kernel = profile->domains[entry->domain].kernel;

	if (!entry->frame)
		return NULL;
	const struct xp_frame *frame = xp_frame_at(recording, entry->frame);
	const char *path = xp_string_at(recording, frame->image);
	const bool is_local = !profile->has_host ||
	                      (entry->domain != profile->host &&
	                       !recording->domains.items[entry->domain].info.domid) ||
	                      (entry->site && frame->layer == XENPROF_LAYER_XEN);

	// A kernel with no build-id was matched by its contents.
	if (!frame->build_id)
		return kernel && !strcmp(xp_image_path(kernel), path) ? kernel : NULL;
	return xp_image_set_find(profile->images, recording, frame, is_local);
}

bool xp_entry_source_line(struct xp_profile *profile, const struct xp_entry *entry,
                          const char **file, unsigned int *line)
{
	struct xp_image *image = xp_entry_image(profile, entry);

	if (!image)
		return false;
	const uint64_t address = xp_frame_at(profile->recording, entry->frame)->address;

	return xp_image_source_line(image, xp_image_linked_address(image, address), file, line);
}

/** Say @what of @count files, of which @path is one. */
static void warn_of_files(const struct xp_image_options *options, const char *path, size_t count,
                          const char *what)
{
	if (!path || !options->warn)
		return;
	XP_AUTO_FREE char *shown = xp_printable(path, strlen(path));
	XP_AUTO_FREE char *more = count > 1 ? xp_format(" and %zu more", count - 1) : NULL;

	options->warn("%s%s: %s", shown, more ?: "", what);
}

static void apply_found_files(struct xp_profile *profile, const struct xp_image_options *options)
{
	g_autoptr(GHashTable) stripped = g_hash_table_new(NULL, NULL);
	const char *path = NULL;

	for (uint32_t id = 1; id <= profile->recording->frames.count; id++) {
		struct xp_frame *frame = xp_frame_at(profile->recording, id);
		const struct xp_entry entry = { .frame = id, .domain = profile->host };
		struct xp_image *image = frame->symbol ? NULL : xp_entry_image(profile, &entry);

		if (image && !xp_name_frame(profile->recording, frame, image) &&
		    !xp_image_has_full_symbols(image) && g_hash_table_add(stripped, image))
			path = path ?: xp_image_path(image);
	}
	if (!options->search.fetch)
		warn_of_files(options, path, g_hash_table_size(stripped),
		              "stripped, with no debug file; unpack the debug package into another "
		              "--root, or use --debuginfod");
	const size_t nr_others = xp_image_set_other_builds(profile->images, &path);

	warn_of_files(options, path, nr_others,
	              "not the build that ran; give the files as they were then");
}

struct xp_error *xp_images_apply(struct xp_profile *profile, const struct xp_image_options *options)
{
	static const struct xp_image_options none;
	struct xp_image *xen;

	options = options ?: &none;
	XP_TRY(xp_image_set_create(&options->search, &profile->images));
	if (options->xen) {
		XP_TRY(xp_image_set_open(profile->images, options->xen, &xen));
		XP_TRY(xp_name_xen(profile->recording, xen));
	}
	// A recording made inside a guest has that guest alone.
	if (options->vmlinux)
		XP_TRY(apply_kernel(profile, options, profile->has_host ? "0" : "*",
		                    options->vmlinux));
	if (options->passive)
		XP_TRY(apply_passive(profile, options));
	g_auto(GStrv) binaries = xp_list_split(options->binaries);
	bool searches =
		options->search.root || options->search.directories || options->search.fetch;

	for (char **path = binaries; *path; path++)
		if (xp_image_set_add_directory(profile->images, *path))
			searches = true;
		else
			XP_TRY(apply_binary(profile, *path));
	if (searches)
		apply_found_files(profile, options);
	return apply_perf_maps(profile, options);
}
