// SPDX-License-Identifier: GPL-3.0-or-later
// Asking libpfm. Its header has its own copy of Linux's, so the two cannot be in one file.
#include "coordinator/perf/model_events.h"

#include <perfmon/pfmlib_perf_event.h>

#include "coordinator/perf/arm_events.h"

struct xp_error *xp_perf_encode_model_event(const char *name, struct xp_perf_code *out)
{
	struct perf_event_attr event = { 0 };
	pfm_perf_encode_arg_t encoding = { .attr = &event, .size = sizeof(encoding) };

	*out = (struct xp_perf_code){ .type = PERF_TYPE_RAW };
	if (xp_arm_event_code(name, &out->config))
		return NULL;
	int status = pfm_initialize();

	if (status == PFM_SUCCESS)
		status = pfm_get_os_event_encoding(name, PFM_PLM0 | PFM_PLM3, PFM_OS_PERF_EVENT,
		                                   &encoding);
	if (status == PFM_ERR_NOTFOUND || status == PFM_ERR_NOTSUPP)
		return xp_error_new(XP_ERR_NOT_FOUND, "unknown event '%s'", name);
	if (status != PFM_SUCCESS)
		return xp_error_new(XP_ERR_USAGE, "event '%s': %s", name, pfm_strerror(status));
	*out = (struct xp_perf_code){ .type = event.type,
		                      .config = event.config,
		                      .config1 = event.config1 };
	return NULL;
}
