// SPDX-License-Identifier: GPL-3.0-or-later
// Encoding what a writer has gathered as a chunk, and appending it to the file.
#pragma once

#include "lib/util/error.h"

struct xp_writer;

/** Nothing is left waiting, even on failure. After one failure every chunk of the file fails. */
XP_RESULT xp_writer_write_chunk(struct xp_writer *writer, bool is_last);
