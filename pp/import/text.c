// SPDX-License-Identifier: GPL-3.0-or-later
// Telling folded stacks from perf's text, and reading the latter again if its weights need it.
#include "pp/import/text.h"

#include "pp/import/folded_import.h"
#include "pp/import/perf_import.h"

static struct xp_error *read_once(FILE *in, struct xp_import_job *job, struct xp_perf_units *units)
{
	__attribute__((cleanup(xp_lines_clear))) struct xp_lines lines;

	XP_TRY(xp_lines_start(&lines, in, job->name));
	if (xp_is_folded(lines.unread))
		return xp_import_folded(&lines, job);
	return xp_import_perf_script(&lines, job, units);
}

struct xp_error *xp_import_text(FILE *in, struct xp_import_job *job)
{
	const off_t start = ftello(in);
	struct xp_perf_units units = { .can_read_again = start >= 0 };

	job->samples = 0;
	XP_TRY(read_once(in, job, &units));
	if (job->samples)
		return NULL;
	if (start < 0 || fseeko(in, start, SEEK_SET))
		return xp_error_remedy(
			xp_error_new(XP_ERR_LIMIT,
		                     "the periods in %s vary too much to be weighed in one reading",
		                     job->name),
			"import the perf.data itself, or save the text in a file");
	return read_once(in, job, &units);
}
