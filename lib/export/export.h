// SPDX-License-Identifier: GPL-3.0-or-later
// Writing a chosen part of a recording in another tool's format. Each format shows lost samples.
#pragma once

#include <glib.h>
#include <math.h>
#include <stdio.h>

#include "lib/export/timeline.h"

struct xp_export {
	const struct xp_export_format *format;
	struct xp_profile *profile;
	struct xp_timeline *timeline;       // for the formats that ask for one
	char *events;                       // which one is held, and which are left out
	const char *filters;                // as options, or empty
	const struct xp_findings *findings; // for the page, if the caller has looked for them
	bool is_in_time; // microseconds, not samples, in a format that has a unit
	FILE *out;       // while it is written
};

/** Each format's file defines one. `xenprof export` lists them in pp/export/export.c. */
struct xp_export_format {
	const char *name;
	struct xp_error *(*write)(const struct xp_export *export);
	unsigned int needs; // enum xp_need
	bool has_unit;      // it has one number to a stack: samples or time
	bool is_for_files;  // and not for a terminal
	bool replays;       // it calls xp_profile_replay()
	bool has_timeline;
};

/** Load what @selection picks from @path, in as much detail as @format needs. */
XP_RESULT xp_export_load(const struct xp_export_format *format,
                         const struct xp_selection *selection, const char *path, bool is_in_time,
                         struct xp_export **out);
/** Write it, once. @out may be any stream, one in memory too; the caller checks it for errors. */
XP_RESULT xp_export_write(struct xp_export *export, FILE *out);
void xp_export_drop(struct xp_export **export);

// The rest is for the formats.

/** The lines of the report's header, and those about the filters and the events. */
GStrv xp_export_summary(const struct xp_export *export);

/** @value as an integer, even from a recording whose numbers make no sense. */
static inline uint64_t xp_whole_number(double value)
{
	return value < 0x1p63 ? llround(fmax(value, 0)) : INT64_MAX;
}

static inline uint64_t xp_export_number(const struct xp_export *export, struct xp_amount amount)
{
	return export->is_in_time ? xp_whole_number(amount.value / 1000) : amount.samples;
}

/** How many lost samples to list. In time they are not listed, since each domain has its share. */
static inline uint64_t xp_export_lost(const struct xp_export *export)
{
	return export->is_in_time ? 0 : xp_profile_lost(export->profile);
}
