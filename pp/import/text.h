// SPDX-License-Identifier: GPL-3.0-or-later
// Importing a text, in whichever form it is.
#pragma once

#include <stdio.h>

#include "pp/import/job.h"

/** Read @in to its end. If it can seek, it may be read twice, for exacter weights. */
XP_RESULT xp_import_text(FILE *in, struct xp_import_job *job);
