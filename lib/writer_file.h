// SPDX-License-Identifier: GPL-3.0-or-later
// The file under a writer: it holds whole chunks, and stays within its size.
#pragma once

#include "lib/error.h"

struct xp_writer_file;

XP_RESULT xp_writer_file_create(const char *path, uint64_t max_bytes, struct xp_writer_file **out);
void xp_writer_file_drop(struct xp_writer_file **file);

/** Add a chunk, header and all. On failure the file is left with its earlier chunks. */
XP_RESULT xp_writer_file_append(struct xp_writer_file *file, const void *chunk, size_t size,
                                bool starts_epoch);
/** Give it its real name, in place of any file that has it. */
XP_RESULT xp_writer_file_publish(struct xp_writer_file *file);
/** Whether a new epoch must start now, so that there is an old one to give up later. */
bool xp_writer_file_wants_epoch(const struct xp_writer_file *file);
XP_RESULT xp_writer_file_sync(struct xp_writer_file *file);
