// SPDX-License-Identifier: GPL-3.0-or-later
// The sink that writes one recording.
#include "coordinator/sinks/recording.h"

#include <glib.h>

static struct xp_writer *writer_of(const struct xp_sink *sink)
{
	return ((const struct xp_recording_sink *)sink)->writer;
}

static void put_session(struct xp_sink *sink, const struct xp_session_info *session)
{
	xp_writer_session(writer_of(sink), session);
}

static void put_domain(struct xp_sink *sink, const struct xp_domain_info *domain)
{
	xp_writer_domain(writer_of(sink), domain);
}

static void forget_domain(struct xp_sink *sink, uint32_t domain_id)
{
	xp_writer_forget_domain(writer_of(sink), domain_id);
}

static void put_times(struct xp_sink *sink, const struct xp_totals *totals,
                      const struct xp_vcpu_time *times, size_t count)
{
	xp_writer_clock(writer_of(sink), totals->time_ns, g_get_real_time() * 1000);
	xp_writer_progress(writer_of(sink), totals, times, count);
}

static void put_schedule(struct xp_sink *sink, const struct xp_schedule *schedule)
{
	xp_writer_schedule(writer_of(sink), schedule);
}

static enum xp_detail detail(const struct xp_sink *sink, uint32_t domain_id)
{
	return xp_writer_detail(writer_of(sink), domain_id);
}

static uint32_t put_string(struct xp_sink *sink, const char *bytes, size_t size)
{
	return xp_writer_string(writer_of(sink), bytes, size);
}

static uint32_t put_frame(struct xp_sink *sink, const struct xp_frame *frame)
{
	return xp_writer_frame(writer_of(sink), frame);
}

static uint32_t put_stack(struct xp_sink *sink, uint32_t callers, uint32_t frame)
{
	return xp_writer_stack(writer_of(sink), callers, frame);
}

static uint32_t put_thread(struct xp_sink *sink, const struct xp_thread *thread)
{
	return xp_writer_thread(writer_of(sink), thread);
}

static uint32_t put_site(struct xp_sink *sink, const struct xp_site *site)
{
	return xp_writer_site(writer_of(sink), site);
}

static void put_sample(struct xp_sink *sink, uint64_t time_ns, uint32_t cpu, uint32_t site)
{
	xp_writer_sample(writer_of(sink), time_ns, cpu, site);
}

static void put_off_cpu(struct xp_sink *sink, const struct xp_off_cpu_sample *sample)
{
	xp_writer_off_cpu(writer_of(sink), sample);
}

static bool is_full(const struct xp_sink *sink)
{
	return xp_writer_is_full(writer_of(sink));
}

static struct xp_error *flush(struct xp_sink *sink)
{
	struct xp_error *error = xp_writer_flush(writer_of(sink));

	sink->epoch = xp_writer_epoch(writer_of(sink));
	return error;
}

static struct xp_error *finish(struct xp_sink *sink)
{
	return xp_writer_finish(writer_of(sink));
}

static const char *location(const struct xp_sink *sink)
{
	return xp_writer_moved_to(writer_of(sink))
	               ?: ((const struct xp_recording_sink *)sink)->path;
}

static void release(struct xp_sink *sink)
{
	xp_writer_drop(&((struct xp_recording_sink *)sink)->writer);
}

struct xp_sink *xp_recording_sink_new(struct xp_writer *writer, const char *path)
{
	static const struct xp_sink_ops ops = {
		.session = put_session,
		.domain = put_domain,
		.forget = forget_domain,
		.times = put_times,
		.schedule = put_schedule,
		.detail = detail,
		.string = put_string,
		.frame = put_frame,
		.stack = put_stack,
		.thread = put_thread,
		.site = put_site,
		.sample = put_sample,
		.off_cpu = put_off_cpu,
		.is_full = is_full,
		.flush = flush,
		.finish = finish,
		.location = location,
		.release = release,
	};
	struct xp_recording_sink *self = xp_alloc(1, sizeof(*self));

	*self = (struct xp_recording_sink){
		.base = { .ops = &ops, .epoch = xp_writer_epoch(writer) },
		.writer = writer,
		.path = path,
	};
	return &self->base;
}
