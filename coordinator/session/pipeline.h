// SPDX-License-Identifier: GPL-3.0-or-later
// A session's parts from the source to the sink, wired together, and the work that they do.
#pragma once

#include <poll.h>

#include "coordinator/domains/domains.h"
#include "coordinator/domains/selection.h"
#include "coordinator/session/status.h"

struct xp_pipeline;

/**
 * Open the source, and find the domains. The arguments must outlive the result. With no @host there
 * are no @lists either, and the session is of this machine alone.
 */
XP_RESULT xp_pipeline_open(const struct xp_host *host, const struct xp_options *options,
                           const struct xp_lists *lists, struct xp_sink *sink,
                           struct xp_pipeline **out);
void xp_pipeline_drop(struct xp_pipeline **pipeline);

/** Sleep until @deadline_ns, one of the caller's @others, or work comes; and do that work. */
XP_RESULT xp_pipeline_serve(struct xp_pipeline *pipeline, uint64_t deadline_ns,
                            struct pollfd *others, size_t nr_others);
/**
 * Before the start: whether an agent has yet to greet us, a busy guest to be looked at, or an image
 * that the user named to be checked. After the stop: whether a peer may still send names.
 */
bool xp_pipeline_awaits_peers(struct xp_pipeline *pipeline, uint64_t waited_ns);
/** Say which, followed by @advice, and continue children that are stopped. False if none. */
bool xp_pipeline_say_awaited(const struct xp_pipeline *pipeline, uint64_t waited_ns,
                             const char *advice);

XP_RESULT xp_pipeline_start(struct xp_pipeline *pipeline);
/** Whether guests that ran at the start have yet to be looked at. */
bool xp_pipeline_is_starting(const struct xp_pipeline *pipeline);
/** Whether the one process that is sampled has gone. */
bool xp_pipeline_has_ended(const struct xp_pipeline *pipeline);
/** How long ago it started, by the samples' clock. */
uint64_t xp_pipeline_elapsed_ns(const struct xp_pipeline *pipeline);
/** Call once a second between the start and the stop. */
XP_RESULT xp_pipeline_tick(struct xp_pipeline *pipeline);
/** Bring the sink up to date, but for samples that wait for their names. */
XP_RESULT xp_pipeline_catch_up(struct xp_pipeline *pipeline);
/** Write out what the sink has. */
XP_RESULT xp_pipeline_flush(struct xp_pipeline *pipeline);
/** These two do all their steps whatever fails, and return the first error. */
XP_RESULT xp_pipeline_stop(struct xp_pipeline *pipeline);
/** Give up on the names that are still to come, and finish the sink. */
XP_RESULT xp_pipeline_finish(struct xp_pipeline *pipeline);

struct xp_status xp_pipeline_status(const struct xp_pipeline *pipeline);
