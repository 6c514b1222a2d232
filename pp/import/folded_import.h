// SPDX-License-Identifier: GPL-3.0-or-later
// Turning folded stacks into a recording of one domain.
#pragma once

#include "pp/import/job.h"
#include "pp/import/lines.h"

/** Whether a text that begins with @start is in this form. */
bool xp_is_folded(struct xp_span start);
XP_RESULT xp_import_folded(struct xp_lines *lines, struct xp_import_job *job);
