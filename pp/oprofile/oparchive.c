// SPDX-License-Identifier: GPL-3.0-or-later
// `oparchive`: a session and its binaries, in a directory that archive:DIR reads back.
#include "pp/oprofile/oparchive.h"

#include <glib.h>
#include <stdio.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "lib/profile/images.h"
#include "lib/profile/labels.h"
#include "lib/sandbox/fs.h"
#include "pp/cli/output.h"
#include "pp/oprofile/session.h"
#include "pp/oprofile/session_files.h"

static struct {
	char *directory;
	int lists_files;
} options;

static const struct poptOption oparchive_options[] = {
	{ "output-directory", 'o', POPT_ARG_STRING, &options.directory, 0,
	  "where to make the archive", "DIR" },
	{ "list-files", 'l', POPT_ARG_NONE, &options.lists_files, 0,
	  "only list what would be copied", NULL },
	XP_OP_INCLUDE(xp_op_session_options),
	POPT_TABLEEND
};

static struct xp_error *archive(struct xp_profile *profile, const char *path, const char *place)
{
	XP_AUTO_FREE char *copy = NULL;
	XP_AUTO(xp_output) output = NULL;
	XP_AUTO_CLOSE int in = -1;
	struct stat old;
	ssize_t size = 1;

	if (options.lists_files) {
		puts(xp_label(profile, path));
		return NULL;
	}
	XP_TRY(xp_image_open_file(path, &in));
	XP_TRY(xp_make_path_below(options.directory, place, &copy));
	// A link in the archive could lead anywhere.
	if (!xp_fs_lstat(copy, &old) && !S_ISREG(old.st_mode))
		return xp_error_remedy(xp_error_new(XP_ERR_USAGE, "%s is not a regular file", copy),
		                       "remove it, or give another directory");
	XP_TRY(xp_output_open(copy, path, &output));
	while (size > 0)
		size = sendfile(STDOUT_FILENO, in, NULL, INT_MAX);
	if (size < 0)
		return xp_error_remedy(xp_error_os("cannot copy %s to %s", path, copy),
		                       "give a directory with room for it");
	return xp_output_finish(output);
}

static struct xp_error *archive_session(struct xp_profile *profile)
{
	const char *const *files = xp_op_loaded_files();
	const char *name = xp_op_loaded_session();
	g_auto(GStrv) older =
		options.lists_files ? NULL : xp_op_session_files(options.directory, name);

	// Its other recordings would be added to these.
	if (older && g_strv_length(older) > g_strv_length((char **)files))
		return xp_error_remedy(xp_error_new(XP_ERR_USAGE,
		                                    "%s has a longer session called %s",
		                                    options.directory, name),
		                       "remove it, or give another directory");
	for (unsigned int part = 0; files[part]; part++) {
		XP_AUTO_FREE char *place = xp_op_session_file("", name, part);

		XP_TRY(archive(profile, files[part], place));
	}
	return NULL;
}

/** An image goes under its recorded path, unless it has none or another build has taken that. */
static struct xp_error *archive_image(struct xp_profile *profile, struct xp_image *image,
                                      const char *recorded, GHashTable *taken)
{
	XP_AUTO_FREE char *debug_file = xp_debug_file_path(xp_image_build_id(image));
	const bool has_place = *recorded == '/' && !strstr(recorded, "/.") &&
	                       !strstr(recorded, "/samples/") &&
	                       g_hash_table_add(taken, (void *)recorded);

	XP_TRY(archive(profile, xp_image_path(image), has_place ? recorded : debug_file));
	if (has_place && !xp_fs_stat(debug_file, &(struct stat){ 0 }))
		XP_TRY(archive(profile, debug_file, debug_file));
	return NULL;
}

static struct xp_error *run_oparchive(const char *const *operands)
{
	g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) missing = g_hash_table_new(NULL, NULL);
	XP_AUTO(xp_profile) profile = NULL;

	if (!options.directory && !options.lists_files)
		return xp_error_remedy(xp_error_new(XP_ERR_USAGE, "the archive has no directory"),
		                       "give one with -o");
	XP_TRY(xp_op_load(operands, true, &profile));
	XP_TRY(archive_session(profile));
	for (size_t i = 0; i < profile->entries.count; i++) {
		const struct xp_entry *entry = &profile->entries.items[i];
		struct xp_image *image = xp_entry_image(profile, entry);

		if (!image)
			g_hash_table_add(missing, (void *)xp_op_image(profile, entry));
		else if (g_hash_table_add(seen, image))
			XP_TRY(archive_image(profile, image, xp_op_image(profile, entry), seen));
	}
	if (g_hash_table_size(missing))
		xp_say("%u images are not on this machine; the recording still has their names",
		       g_hash_table_size(missing));
	return NULL;
}

const struct xp_command xp_oparchive_command = {
	.name = "oparchive",
	.summary = "save a session with its binaries",
	.operands = XP_OP_SELECTORS,
	.options = oparchive_options,
	.max_operands = -1,
	.run = run_oparchive,
};
