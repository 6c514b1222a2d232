// SPDX-License-Identifier: GPL-3.0-or-later
// The files of a history. Each is named after the UTC time at which it begins, such as
// 20270103T014100.250Z.xenprof.
#pragma once

#include "lib/util/error.h"

#define XP_HISTORY_DIRECTORY "/var/lib/xenprof/history"

enum xp_history_kind {
	XP_HISTORY_GAP,       // a line that says why there is nothing until the next recording
	XP_HISTORY_RECORDING, // of a minute at most
	XP_HISTORY_SUMMARY,   // of the recording with the same time
	XP_NR_HISTORY_KINDS
};

struct xp_history_file {
	uint64_t unix_ns; // whole milliseconds
	enum xp_history_kind kind;
};

typedef XP_ARRAY(struct xp_history_file) xp_history_files;

/** The caller frees it. */
char *xp_history_path(const char *directory, struct xp_history_file file);
/** Whether @name starts with a file's name. If so, returns the rest: "", or a draft's suffix. */
const char *xp_history_parse(const char *name, struct xp_history_file *out);
/** For sorting struct xp_history_file: by time, and then by kind. */
int xp_history_order(const void *first, const void *second);
/** Whether a session still writes the recording at @path. */
bool xp_history_is_open(const char *path);
/**
 * Replace *@out by the files in the directory that is open at @fd, in that order. This needs no
 * right to the directory but the descriptor.
 */
XP_RESULT xp_history_list(int fd, xp_history_files *out);

/** A descriptor that is readable once a file has been added or finished, or -1. */
int xp_history_watch(const char *directory);
/** Whether that has happened since the last call. This does not wait. */
bool xp_history_has_changed(int watch);

static inline void xp_history_files_clear(xp_history_files *files)
{
	free(files->items);
}
#define XP_AUTO_HISTORY_FILES __attribute__((cleanup(xp_history_files_clear))) xp_history_files
