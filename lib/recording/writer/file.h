// SPDX-License-Identifier: GPL-3.0-or-later
// The file under a writer: it holds whole chunks, stays within its size, and outlives `rm`.
#pragma once

#include "lib/util/error.h"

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
/** The number of the oldest epoch that has not been given up. */
uint32_t xp_writer_file_first_epoch(const struct xp_writer_file *file);
/** Its path, if a rename or a replacement has changed that; else NULL. */
const char *xp_writer_file_moved_to(const struct xp_writer_file *file);
/** See that it is on the disk, under some name, even if it has been deleted. */
XP_RESULT xp_writer_file_save(struct xp_writer_file *file);
