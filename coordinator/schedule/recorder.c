// SPDX-License-Identifier: GPL-3.0-or-later
// Taking the schedule from the source to the sink.
#include "coordinator/schedule/recorder.h"

#include "coordinator/domains/accounting.h"
#include "coordinator/domains/following.h"
#include "coordinator/schedule/tracker.h"

struct xp_recorder {
	struct xp_source *source;
	struct xp_domains *domains;
	struct xp_sink *sink;
	struct xp_tracker *tracker;
	struct xp_schedule_bucket bucket;
	uint64_t lost, reported_lost;
};

static uint32_t domain_id(void *recorder, uint16_t domid)
{
	return xp_domains_discover(((struct xp_recorder *)recorder)->domains, domid)->info.id;
}

static bool is_capped(void *recorder, uint16_t domid, bool was_capped)
{
	struct xp_source *source = ((struct xp_recorder *)recorder)->source;

	return source->ops->is_capped(source, domid, was_capped);
}

struct xp_recorder *xp_recorder_new(struct xp_source *source, struct xp_domains *domains,
                                    struct xp_sink *sink, const struct xp_schedule_bounds *bounds)
{
	if (!source->sees.schedule)
		return NULL;
	struct xp_recorder *self = xp_alloc(1, sizeof(*self));
	const struct xp_tracker_hooks hooks = { .domain_id = domain_id,
		                                .is_capped = is_capped,
		                                .context = self };

	*self = (struct xp_recorder){
		.source = source,
		.domains = domains,
		.sink = sink,
		.tracker = xp_tracker_new(&hooks, xp_domains_runstates(domains),
		                          xp_domains_totals(domains)->time_ns),
		.bucket = xp_schedule_bucket_for(bounds, source->events[0].period_ns),
	};
	return self;
}

void xp_recorder_drop(struct xp_recorder **recorder)
{
	if (!*recorder)
		return;
	xp_tracker_drop(&(*recorder)->tracker);
	free((*recorder)->bucket.merging.rows.items);
	free(XP_TAKE(*recorder));
}

struct xp_error *xp_recorder_drain(struct xp_recorder *self)
{
	if (!self)
		return NULL;
	XP_TRY(self->source->ops->drain_stints(self->source, xp_tracker_queue, self->tracker,
	                                       &self->lost));
	xp_tracker_advance(self->tracker);
	return NULL;
}

void xp_recorder_end_span(struct xp_recorder *self, bool is_last)
{
	struct xp_schedule schedule;

	if (!self ||
	    !xp_tracker_end_span(self->tracker, xp_domains_runstates(self->domains),
	                         xp_domains_totals(self->domains)->time_ns, is_last, &schedule))
		return;
	schedule.span.lost = self->lost - self->reported_lost;
	schedule.span.switches += schedule.span.lost;
	self->reported_lost = self->lost;
	schedule = xp_bound_schedule(&self->bucket, &schedule);
	self->sink->ops->schedule(self->sink, &schedule);
}
