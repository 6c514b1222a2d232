// SPDX-License-Identifier: GPL-3.0-or-later
// The recordings that some paths name, and when each was made.
#include "lib/profile/merge/inputs.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <unistd.h>

#include "lib/history/files.h"
#include "lib/recording/format.h"
#include "lib/recording/reader.h"
#include "lib/sandbox/fs.h"

// After the clock has stepped back, the next name says nothing of where a file ends.
#define USUAL_FILE_NS (62 * XP_NS_PER_S)
#define SLACK_NS (2 * XP_NS_PER_S)

bool xp_is_input_name(const char *name)
{
	struct xp_history_file file;
	const char *rest = xp_history_parse(name, &file);

	return rest ? !*rest
	            : *name != '.' &&
	                       (g_str_has_suffix(name, ".xenprof") ||
	                        g_str_has_suffix(name, ".data") || g_str_has_suffix(name, ".xp"));
}

bool xp_is_absence(const struct xp_error *error)
{
	return error->code == XP_ERR_NOT_FOUND || error->os_error == ENOENT;
}

static struct xp_error *measure(struct xp_inputs *inputs, struct xp_input *input)
{
	XP_AUTO(xp_recording) recording = NULL;

	XP_TRY(xp_recording_open(input->path, &recording));
	XP_TRY(xp_recording_measure(recording, input->is_of_history));
	input->shown = xp_clock_shown(&recording->clock,
	                              (struct xp_span){ recording->start_ns, recording->end_ns });
	inputs->recorded = xp_span_join(inputs->recorded, input->shown);
	*(recording->session.start_unix_ns ? &inputs->dated : &inputs->undated) = input->path;
	return NULL;
}

static struct xp_error *add_file(struct xp_inputs *inputs, const char *path)
{
	XP_PUSH(&inputs->files, (struct xp_input){ .path = xp_format("%s", path) });
	return measure(inputs, &inputs->files.items[inputs->files.count - 1]);
}

/** Only the first and the last file that can be read need be opened. */
static struct xp_error *measure_history(struct xp_inputs *inputs, struct xp_input *files,
                                        size_t count)
{
	for (size_t i = 0; i < count; i++) {
		const uint64_t next_ns = i + 1 < count ? files[i + 1].shown.from_ns : 0;

		files[i].shown.to_ns =
			XP_MAX(next_ns + SLACK_NS, files[i].shown.from_ns + USUAL_FILE_NS);
		files[i].shown.from_ns -= XP_MIN(files[i].shown.from_ns, SLACK_NS);
	}
	for (int is_from_end = 0; is_from_end < 2; is_from_end++)
		for (size_t i = 0; i < count; i++) {
			struct xp_input *file = &files[is_from_end ? count - 1 - i : i];
			XP_AUTO(xp_error) error = measure(inputs, file);

			if (!error && xp_span_ns(file->shown))
				break;
			if (error && !xp_is_absence(error) && error->code != XP_ERR_MALFORMED)
				return XP_TAKE(error);
		}
	return NULL;
}

/** perf's files are called *.data too. One that cannot be opened is left for the reader to refuse.
 */
static bool is_something_else(const char *path)
{
	struct stat status;
	XP_AUTO_CLOSE int fd = xp_fs_open_regular(path, 0, &status);
	char magic[sizeof(XP_FORMAT_MAGIC)] = "";

	if (fd < 0)
		return !xp_fs_stat(path, &status) && !S_ISREG(status.st_mode);
	return pread(fd, magic, sizeof(magic), 0) >= 0 &&
	       memcmp(magic, XP_FORMAT_MAGIC, sizeof(magic));
}

static int compare_names(const void *left, const void *right)
{
	return strcmp(*(const char *const *)left, *(const char *const *)right);
}

static struct xp_error *cannot_list(const char *directory)
{
	struct xp_error *error = xp_error_os("cannot list %s", directory);

	return xp_error_remedy(error, error->os_error == EACCES ? "recordings are private: use sudo"
	                                                        : "name the recordings in it");
}

static struct xp_error *add_directory(struct xp_inputs *inputs, const char *directory)
{
	size_t size;
	XP_AUTO_FREE char *listing = xp_fs_list(directory, &size);
	g_autoptr(GPtrArray) names = g_ptr_array_new();
	g_autoptr(GPtrArray) others = g_ptr_array_new_with_free_func(g_free);
	const size_t first = inputs->files.count;
	struct xp_history_file file;

	if (!listing)
		return cannot_list(directory);
	inputs->has_directory = true;
	for (char *name = listing; name < listing + size; name += strlen(name) + 1)
		if (xp_is_input_name(name))
			g_ptr_array_add(names, name);
	g_ptr_array_sort(names, compare_names);
	for (guint i = 0; i < names->len; i++) {
		g_autofree char *path = g_build_filename(directory, names->pdata[i], NULL);

		if (!xp_history_parse(names->pdata[i], &file))
			g_ptr_array_add(others, g_steal_pointer(&path));
		else if (file.kind == XP_HISTORY_GAP)
			XP_PUSH(&inputs->gaps,
			        (struct xp_gap_file){ xp_format("%s", path), file.unix_ns });
		else if (file.kind == XP_HISTORY_RECORDING)
			XP_PUSH(&inputs->files, (struct xp_input){ .path = xp_format("%s", path),
			                                           .shown.from_ns = file.unix_ns,
			                                           .is_of_history = true });
	}
	if (inputs->files.count > first)
		XP_TRY(measure_history(inputs, inputs->files.items + first,
		                       inputs->files.count - first));
	for (guint i = 0; i < others->len; i++)
		if (!is_something_else(others->pdata[i]))
			XP_TRY(add_file(inputs, others->pdata[i]));
	return NULL;
}

struct xp_error *xp_inputs_add(struct xp_inputs *inputs, const char *path)
{
	struct stat status;

	return !xp_fs_stat(path, &status) && S_ISDIR(status.st_mode) ? add_directory(inputs, path)
	                                                             : add_file(inputs, path);
}

void xp_inputs_clear(struct xp_inputs *inputs)
{
	for (size_t i = 0; i < inputs->files.count; i++)
		free(inputs->files.items[i].path);
	for (size_t i = 0; i < inputs->gaps.count; i++)
		free(inputs->gaps.items[i].path);
	free(inputs->files.items);
	free(inputs->gaps.items);
}
