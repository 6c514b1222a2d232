// SPDX-License-Identifier: GPL-3.0-or-later
// The start of an import's recording.
#include "pp/import/job.h"

void xp_import_describe(const struct xp_import_job *job, const char *form, struct xp_writer *writer)
{
	xp_writer_domain(writer, &(struct xp_domain_info){ .id = XP_IMPORTED_DOMAIN,
	                                                   .mode = XP_DOMAIN_ACTIVE,
	                                                   .name = job->domain ?: form,
	                                                   .note = job->note });
}

struct xp_error *xp_import_start(const struct xp_import_job *job, const char *form,
                                 struct xp_writer **out)
{
	XP_TRY(xp_writer_create(job->output, 0, out));
	xp_writer_keep_draft(*out, true);
	xp_import_describe(job, form, *out);
	return NULL;
}
