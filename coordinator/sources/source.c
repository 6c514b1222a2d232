// SPDX-License-Identifier: GPL-3.0-or-later
// What all sources share.
#include "coordinator/sources/source.h"

void *xp_source_new(size_t size, const struct xp_source_ops *ops, const char *name)
{
	struct xp_source *source = xp_alloc(1, size);

	*source = (struct xp_source){ .ops = ops,
		                      .name = name,
		                      .traits = XP_SOURCE_IS_STATED,
		                      .fd = -1,
		                      .due_ns = UINT64_MAX };
	return source;
}

void xp_source_drop(struct xp_source **source)
{
	if (!*source)
		return;
	(*source)->ops->release(*source);
	free((*source)->reason);
	free((*source)->note);
	free(XP_TAKE(*source));
}

struct xp_error *xp_source_set_clock(struct xp_source *source, int hz, int max_hz)
{
	if (hz > max_hz)
		return xp_error_remedy(xp_error_new(XP_ERR_LIMIT,
		                                    "the %s source cannot keep up %d Hz",
		                                    source->name, hz),
		                       "give -F %d or less", max_hz);
	const uint64_t period = XP_NS_PER_S / hz;

	source->traits |= XP_SOURCE_IS_TIMER;
	source->nr_events = 1;
	source->events[0] =
		(struct xp_event){ .name = "cpu-clock", .period = period, .period_ns = period };
	return NULL;
}

struct xp_error *xp_source_check_advanced(struct xp_source *source)
{
	const uint32_t advanced = source->ops->advanced ? source->ops->advanced(source) : ~0U;

	for (uint32_t i = 0; i < source->nr_events; i++)
		if (!(advanced & 1U << i))
			return xp_error_remedy(
				xp_error_new(XP_ERR_UNSUPPORTED,
			                     "the counter for %s has not advanced on any CPU in a "
			                     "second",
			                     source->events[i].name),
				"choose an event that this CPU counts, or use --source=timer");
	return NULL;
}
