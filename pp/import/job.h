// SPDX-License-Identifier: GPL-3.0-or-later
// What an import is asked to do, whatever the form of its input, and the start of its recording.
#pragma once

#include "lib/recording/writer.h"

#define XP_IMPORTED_DOMAIN 1

struct xp_import_job {
	const char *name;    // of the input, for messages
	const char *output;  // left as it was on failure
	const char *domain;  // or NULL, for the form's own
	char **events;       // the only ones to take, or NULL
	const char *note;    // for the report's header, or NULL
	bool shows_loss;     // so a text with no lost samples had none
	uint64_t least_lost; // if more is known than the text shows
	/** If set: the line of the frame that sample @index was taken at, or NULL. Indexes go up.
	 */
	const char *(*sampled_frame)(void *context, uint64_t index);
	void *context;
	uint64_t samples; // set once the recording is written
};

/** Start the recording, with its one domain, which is called @form by default. */
XP_RESULT xp_import_start(const struct xp_import_job *job, const char *form,
                          struct xp_writer **out);
/** Describe that domain again, as the job's note may have changed. */
void xp_import_describe(const struct xp_import_job *job, const char *form,
                        struct xp_writer *writer);
