// SPDX-License-Identifier: GPL-3.0-or-later
// Perf maps from a sealed guest's page cache, as the files of lib/process.
#pragma once

#include "lib/linux_process/resident_files.h"
#include "lib/linux_task/running_task.h"

/** A map is read only for a sample of its own process, whose task is then at *@task. */
struct xp_resident_maps {
	const struct xp_linux_reader *reader;
	struct xp_resident_files *files;
	const struct xp_running_task *const *task;
};

/** @maps must outlive the result. */
struct xp_files_provider xp_resident_maps_provider(struct xp_resident_maps *maps);
