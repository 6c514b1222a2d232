// SPDX-License-Identifier: GPL-3.0-or-later
// Giving a history's recordings their summaries, which make a long series fast.
#pragma once

#include "lib/history/files.h"

/** Unless it has one. A failure is only reported, as the recording itself says as much. */
void xp_summarise(const char *directory, struct xp_history_file recording);
