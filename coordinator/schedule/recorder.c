// SPDX-License-Identifier: GPL-3.0-or-later
// Taking the schedule from the source to the sink. A span keeps its stints while a token bucket
// allows, and else only its waits, merged.
#include "coordinator/schedule/recorder.h"

#include "coordinator/domains/accounting.h"
#include "coordinator/schedule/tracker.h"
#include "lib/waits/merge.h"

// So that a short recording of the busiest host is whole.
#define BURST_ROWS XP_MAX_SPAN_ROWS
#define LEAST_CPUS 8 // a smaller host has the merged rows of so many
// A row takes up to 8 bytes, and a span should not fill more than a 16th of a bounded file.
#define FILE_BYTES_PER_ROW 128

struct xp_recorder {
	struct xp_source *source;
	struct xp_domains *domains;
	struct xp_sink *sink;
	struct xp_tracker *tracker;
	double rows_per_us, burst_rows, tokens;
	size_t most_merged_rows;
	struct xp_merging merging;
	uint64_t lost, told_lost;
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

/** With no stints and few samples, as in a history, waits would be most of the file. */
static uint64_t merged_rows_per_cpu(const struct xp_source *source,
                                    const struct xp_schedule_bounds *bounds)
{
	const uint64_t period_ns = source->events[0].period_ns;

	if (bounds->rate || !period_ns)
		return XP_MERGED_ROWS_PER_CPU;
	return XP_MIN(XP_MERGED_ROWS_PER_CPU, XP_NS_PER_S / period_ns / 2 + 1);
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
	const uint64_t fitting = bounds->max_bytes / FILE_BYTES_PER_ROW ?: BURST_ROWS;
	const uint64_t merged =
		merged_rows_per_cpu(source, bounds) * XP_MAX(LEAST_CPUS, bounds->nr_cpus);
	const double burst_rows = bounds->rate ? (double)XP_MIN(fitting, BURST_ROWS) : 0;

	*self = (struct xp_recorder){
		.source = source,
		.domains = domains,
		.sink = sink,
		.tracker = xp_tracker_new(&hooks, xp_domains_runstates(domains),
		                          xp_domains_totals(domains)->time_ns),
		.rows_per_us = (double)bounds->rate * bounds->nr_cpus / 1e6,
		.burst_rows = burst_rows,
		.tokens = burst_rows,
		.most_merged_rows = XP_MIN(merged, fitting),
	};
	return self;
}

void xp_recorder_drop(struct xp_recorder **recorder)
{
	if (!*recorder)
		return;
	xp_tracker_drop(&(*recorder)->tracker);
	free((*recorder)->merging.rows.items);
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

static bool can_keep_stints(struct xp_recorder *self, const struct xp_schedule *schedule)
{
	const double rows = (double)(schedule->nr_stints + schedule->nr_waits);

	self->tokens += self->rows_per_us * (double)(schedule->span.to_us - schedule->span.from_us);
	self->tokens = XP_MIN(self->tokens, self->burst_rows);
	if (rows > self->tokens)
		return false;
	self->tokens -= rows;
	return true;
}

void xp_recorder_end_span(struct xp_recorder *self, bool is_last)
{
	struct xp_schedule schedule;

	if (!self ||
	    !xp_tracker_end_span(self->tracker, xp_domains_runstates(self->domains),
	                         xp_domains_totals(self->domains)->time_ns, is_last, &schedule))
		return;
	schedule.span.lost = self->lost - self->told_lost;
	schedule.span.switches += schedule.span.lost;
	self->told_lost = self->lost;
	if (!can_keep_stints(self, &schedule))
		schedule = xp_merge_schedule(&schedule, self->most_merged_rows, &self->merging);
	self->sink->ops->schedule(self->sink, &schedule);
}
