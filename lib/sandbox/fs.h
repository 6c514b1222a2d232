// SPDX-License-Identifier: GPL-3.0-or-later
// Calls on paths, for code that may run in a sandbox. There the broker makes them, if its policy
// allows. Elsewhere each is the call that it is named after.
#pragma once

#include <stddef.h>
#include <sys/stat.h>

/**
 * Open what exists. The descriptor closes on exec. In a sandbox a regular file can only be replaced
 * by a draft: one that is opened for writing gives a descriptor for fstat() alone.
 */
int xp_fs_open(const char *path, int flags);
/** Open @path for reading only if it is a regular file. @flags may add O_NOFOLLOW. */
int xp_fs_open_regular(const char *path, int flags, struct stat *status);
int xp_fs_stat(const char *path, struct stat *status);
int xp_fs_lstat(const char *path, struct stat *status);
/** The caller frees the result. */
char *xp_fs_realpath(const char *path);
/**
 * Where @path leads for a process whose root is @root, as a path of ours with no link below @root.
 * NULL if nothing is there. The caller frees it.
 */
char *xp_fs_resolve_below(const char *root, const char *path);

/**
 * The names in the directory @path, each followed by a NUL, or NULL. The caller frees them. In a
 * sandbox, the directory must be an input.
 */
char *xp_fs_list(const char *path, size_t *size);

/** Make a draft beside an output. @name ends in XXXXXX. */
int xp_fs_mkstemp(char *name);
/** In a sandbox, these two take only drafts. */
int xp_fs_rename(const char *draft, const char *path);
int xp_fs_unlink(const char *draft);
/** Make a directory and its parents, with mode 0700. */
int xp_fs_mkdirs(const char *path);

/** All that is left in @fd and a NUL, or NULL if @fd is -1. @size may be NULL. */
char *xp_read_whole(int fd, size_t *size);
