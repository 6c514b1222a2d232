// SPDX-License-Identifier: GPL-3.0-or-later
// Where named samples and times go. A sink numbers the parts of a name as they are defined, so that
// a sample is only a time, a CPU and a site. lib/recording/recording.h describes the parts.
#pragma once

#include "lib/recording/writer/budget.h"
#include "lib/util/error.h"
#include "lib/waits/schedule.h"

/** The first member of each sink's own struct. */
struct xp_sink {
	const struct xp_sink_ops *ops;
	// A flush may change this, to bound the sink's memory. All ids but domains' are then void.
	uint32_t epoch;
};

/** Only flush() and finish() may block or fail: nothing is drained meanwhile. */
struct xp_sink_ops {
	/** A later call replaces what an earlier one said, here and for a domain of the same id. */
	void (*session)(struct xp_sink *sink, const struct xp_session_info *session);
	void (*domain)(struct xp_sink *sink, const struct xp_domain_info *domain);
	/** Nothing will refer to this domain again. */
	void (*forget)(struct xp_sink *sink, uint32_t domain_id);
	/** The vCPUs whose time has changed, and the totals. About once a second. */
	void (*times)(struct xp_sink *sink, const struct xp_totals *totals,
	              const struct xp_vcpu_time *times, size_t count);
	/** Likewise, if the source sees the schedule. xp_schedule_waits() lists its waits. */
	void (*schedule)(struct xp_sink *sink, const struct xp_schedule *schedule);

	/** How much a domain's next sample may define, so that no guest crowds out the others. */
	enum xp_detail (*detail)(const struct xp_sink *sink, uint32_t domain_id);
	/** Each returns the id of its argument, defining it if it is new. An empty string is 0. */
	uint32_t (*string)(struct xp_sink *sink, const char *bytes, size_t size);
	uint32_t (*frame)(struct xp_sink *sink, const struct xp_frame *frame);
	uint32_t (*stack)(struct xp_sink *sink, uint32_t callers, uint32_t frame);
	uint32_t (*thread)(struct xp_sink *sink, const struct xp_thread *thread);
	uint32_t (*site)(struct xp_sink *sink, const struct xp_site *site);
	/** Samples do not come in order of time. */
	void (*sample)(struct xp_sink *sink, uint64_t time_ns, uint32_t cpu, uint32_t site);
	void (*off_cpu)(struct xp_sink *sink, const struct xp_off_cpu_sample *sample);

	/** Whether it wants a flush before the one that comes each second. */
	bool (*is_full)(const struct xp_sink *sink);
	struct xp_error *(*flush)(struct xp_sink *sink);
	/** Flush for the last time. */
	struct xp_error *(*finish)(struct xp_sink *sink);
	/** Where the user finds the result. */
	const char *(*location)(const struct xp_sink *sink);
	/** Release all but the sink's own allocation. */
	void (*release)(struct xp_sink *sink);
};

static inline void xp_sink_drop(struct xp_sink **sink)
{
	if (*sink)
		(*sink)->ops->release(*sink);
	free(XP_TAKE(*sink));
}
