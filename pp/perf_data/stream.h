// SPDX-License-Identifier: GPL-3.0-or-later
// Importing a perf.data file, from the text that perf makes of it.
#pragma once

#include "pp/import/job.h"
#include "pp/perf_data/run_perf.h"

XP_RESULT xp_import_perf_data(struct xp_perf_runner *runner, struct xp_import_job *job);
