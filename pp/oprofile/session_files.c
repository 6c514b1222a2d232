// SPDX-License-Identifier: GPL-3.0-or-later
// Listing, renaming and deleting a session's recordings.
#include "pp/oprofile/session_files.h"

#include <glib.h>
#include <stdio.h>
#include <unistd.h>

#include "lib/sandbox/fs.h"

char *xp_op_session_file(const char *directory, const char *name, unsigned int part)
{
	return part ? xp_format("%s/samples/%s+%u.xenprof", directory, name, part)
	            : xp_format("%s/samples/%s.xenprof", directory, name);
}

static bool exists(const char *path)
{
	return !xp_fs_stat(path, &(struct stat){ 0 });
}

/** One more than the highest. */
static unsigned int count_parts(const char *directory, const char *name)
{
	for (unsigned int part = 1;; part++) {
		XP_AUTO_FREE char *path = xp_op_session_file(directory, name, part);

		if (!exists(path))
			return part;
	}
}

char **xp_op_session_files(const char *directory, const char *name)
{
	g_autoptr(GStrvBuilder) files = g_strv_builder_new();

	for (unsigned int part = 0, count = count_parts(directory, name); part < count; part++) {
		XP_AUTO_FREE char *path = xp_op_session_file(directory, name, part);

		if (exists(path))
			g_strv_builder_add(files, path);
	}
	return g_strv_builder_end(files);
}

/** With no @new_path, delete it. */
static struct xp_error *move_file(const char *path, const char *new_path)
{
	if (!exists(path) || !(new_path ? rename(path, new_path) : unlink(path)))
		return NULL;
	return xp_error_remedy(xp_error_os("cannot remove %s", path),
	                       "run this as its owner, or give another --session-dir");
}

struct xp_error *xp_op_session_move(const char *directory, const char *name, const char *new_name)
{
	for (unsigned int part = count_parts(directory, name); part--;) {
		XP_AUTO_FREE char *path = xp_op_session_file(directory, name, part);
		XP_AUTO_FREE char *new_path =
			new_name ? xp_op_session_file(directory, new_name, part) : NULL;

		XP_TRY(move_file(path, new_path));
	}
	return NULL;
}

struct xp_error *xp_op_session_make_room(const char *directory, const char *name)
{
	XP_AUTO_FREE char *latest = xp_op_session_file(directory, name, 0);
	XP_AUTO_FREE char *next = xp_op_session_file(directory, name, count_parts(directory, name));

	return move_file(latest, next);
}

struct xp_error *xp_op_session_take_back_room(const char *directory, const char *name)
{
	XP_AUTO_FREE char *latest = xp_op_session_file(directory, name, 0);
	XP_AUTO_FREE char *moved =
		xp_op_session_file(directory, name, count_parts(directory, name) - 1);

	return exists(latest) ? NULL : move_file(moved, latest);
}
