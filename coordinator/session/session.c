// SPDX-License-Identifier: GPL-3.0-or-later
// One recording session, from the first check to the last chunk: when it starts, what it waits for,
// and when it ends. pipeline.c does the work.
#include "coordinator/session/session.h"

#include <glib.h>
#include <sys/resource.h>

#include "coordinator/first_error.h"
#include "coordinator/session/pause.h"
#include "coordinator/session/pipeline.h"
#include "coordinator/session/preflight.h"
#include "coordinator/sinks/history.h"
#include "coordinator/sinks/recording.h"
#include "coordinator/sources/table.h"
#include "lib/history/service.h"
#include "lib/util/hypervisor.h"
#include "lib/util/spawn.h"

#define TICK_NS XP_NS_PER_S
#define SHORT_WAIT_NS (100 * XP_NS_PER_MS)
#define MAX_PREPARATION_NS (120 * XP_NS_PER_S)
#define SILENT_WAIT_NS (3 * XP_NS_PER_S) // after this, say what we wait for

struct xp_session {
	const struct xp_options *options;
	const char *const *command; // the user's, until it is run
	bool cannot_run_command;
	struct rlimit users_files; // the limit that the command is to have
	struct xp_signals signals;
	struct xp_host *host;
	struct xp_lock lock;
	int pause; // of `serve`
	struct xp_lists *lists;
	struct xp_sink *sink;
	struct xp_writer *writer; // the sink's, unless it is a history
	struct xp_pipeline *pipeline;
};

static struct xp_error *open_sink(struct xp_session *session)
{
	const struct xp_options *options = session->options;

	if (options->is_serving)
		return xp_history_sink_open(
			options->output, options->max_bytes / XP_FILES_IN_HISTORY, &session->sink);
	XP_TRY(xp_writer_create(options->output, options->max_bytes, &session->writer));
	// A command that cannot be run is to fail before an older recording is replaced.
	xp_writer_keep_draft(session->writer, session->command);
	session->sink = xp_recording_sink_new(session->writer, options->output);
	return NULL;
}

static struct xp_error *pause_serve(struct xp_session *session)
{
	g_autofree char *path = g_canonicalize_filename(session->options->output, NULL);
	XP_AUTO_FREE char *reason = xp_format("another session was recording, to %s", path);

	return xp_pause_serve(reason, &session->signals, &session->pause);
}

static struct xp_error *open_on_xen(struct xp_session *session)
{
	const bool is_serving = session->options->is_serving;

	if (is_serving)
		XP_TRY(xp_pause_await_turn(&session->lock, &session->signals));
	XP_TRY(xp_host_open(&session->host));
	if (!is_serving)
		XP_TRY(xp_lock_take(&session->lock));
	XP_TRY(xp_preflight(session->host, session->options, &session->signals, &session->lists));
	XP_TRY(open_sink(session));
	// Last, so that a wrong command line costs the history nothing.
	return is_serving ? NULL : pause_serve(session);
}

/** Any number of these can run at once. */
static struct xp_error *open_locally(struct xp_session *session)
{
	if (session->options->is_detached)
		XP_TRY(xp_lock_take(&session->lock));
	return open_sink(session);
}

static struct xp_error *open_session(struct xp_session *session)
{
	getrlimit(RLIMIT_NOFILE, &session->users_files);
	// Each agent's channel takes a few, and each perf event one.
	xp_allow_many_files();
	XP_TRY(xp_signals_catch(&session->signals));
	if (XP_HAS_XEN && !xp_source_is_local(&session->options->source))
		XP_TRY(open_on_xen(session));
	else
		XP_TRY(open_locally(session));
	return xp_pipeline_open(session->host, session->options, session->lists, session->sink,
	                        &session->pipeline);
}

static void xp_session_drop(struct xp_session **pointer)
{
	struct xp_session *session = XP_TAKE(*pointer);

	xp_signals_end_command(&session->signals);
	xp_pipeline_drop(&session->pipeline);
	xp_sink_drop(&session->sink);
	if (XP_HAS_XEN) {
		xp_lists_drop(&session->lists);
		xp_host_drop(&session->host);
	}
	xp_close(&session->signals.fd);
	xp_lock_release(&session->lock);
	xp_close(&session->pause);
	free(session);
}

/** Sleep until something happens or @deadline_ns, and deal with it. */
static struct xp_error *serve(struct xp_session *session, uint64_t deadline_ns, bool tells_status)
{
	enum {
		SIGNALS,
		CLIENTS
	};
	struct pollfd fds[] = {
		[SIGNALS] = { .fd = session->signals.fd, .events = POLLIN },
		[CLIENTS] = { .fd = tells_status ? session->lock.listener : -1, .events = POLLIN },
	};
	struct xp_error *error =
		xp_pipeline_serve(session->pipeline, deadline_ns, fds, XP_COUNT(fds));

	if (fds[SIGNALS].revents)
		xp_signals_read(&session->signals);
	if (error || !fds[CLIENTS].revents)
		return error;
	XP_TRY(xp_pipeline_catch_up(session->pipeline));
	XP_AUTO_FREE char *status = xp_status_text(xp_pipeline_status(session->pipeline));

	xp_lock_answer(&session->lock, status);
	return NULL;
}

/** Wait only for what cannot be done once sampling has begun. */
static struct xp_error *prepare(struct xp_session *session)
{
	XP_TRY(serve(session, 0, false));

	const uint64_t begin = xp_monotonic_ns();
	bool has_said = false;

	for (uint64_t waited = 0; xp_pipeline_awaits_peers(session->pipeline, waited);
	     waited = xp_monotonic_ns() - begin) {
		XP_TRY(xp_signals_interruption(&session->signals));
		if (!has_said && waited > SILENT_WAIT_NS)
			has_said = xp_pipeline_say_awaited(session->pipeline, waited, "");
		if (waited > MAX_PREPARATION_NS)
			return xp_error_remedy(
				xp_error_new(XP_ERR_LIMIT, "reading the symbols takes too long"),
				"check that the images are on a local disk");
		XP_TRY(serve(session, begin + waited + SHORT_WAIT_NS, false));
	}
	return NULL;
}

static struct xp_error *run_command(struct xp_session *session)
{
	const char *const *command = XP_TAKE(session->command);

	if (!command)
		return NULL;
	setrlimit(RLIMIT_NOFILE, &session->users_files);
	struct xp_error *error = xp_spawn(command, NULL, &session->signals.command);

	xp_allow_many_files();
	session->cannot_run_command = error;
	xp_writer_keep_draft(session->writer, error);
	return error;
}

static struct xp_error *start(struct xp_session *session)
{
	g_autofree char *program =
		session->command ? g_find_program_in_path(*session->command) : NULL;

	XP_TRY(xp_pipeline_start(session->pipeline));
	// A command that is not there need not wait for the first looks to fail.
	if (!program || !xp_pipeline_is_starting(session->pipeline))
		XP_TRY(run_command(session));
	XP_TRY(xp_pipeline_flush(session->pipeline));
	return serve(session, 0, false);
}

/** When a session ends whose time began to count at @from_ns. */
static uint64_t end_from(const struct xp_session *session, uint64_t from_ns)
{
	const double seconds = session->options->seconds;

	return seconds && !session->command ? from_ns + (uint64_t)(seconds * XP_NS_PER_S)
	                                    : UINT64_MAX;
}

static struct xp_error *sample(struct xp_session *session, void (*on_sampling)(void))
{
	const uint64_t elapsed = xp_pipeline_elapsed_ns(session->pipeline);
	uint64_t now = xp_monotonic_ns(), next_tick = now + TICK_NS;
	uint64_t end = end_from(session, now - elapsed);

	for (;; now = xp_monotonic_ns()) {
		const bool is_over = session->signals.must_end || now >= end ||
		                     xp_pipeline_has_ended(session->pipeline);
		const bool has_started = !xp_pipeline_is_starting(session->pipeline);

		if (on_sampling && (has_started || is_over))
			XP_TAKE(on_sampling)();
		if (is_over)
			return NULL;
		// Until its look is over, a guest's short-lived processes could not be named.
		if (session->command && has_started) {
			XP_TRY(run_command(session));
			end = end_from(session, now);
		}
		if (now >= next_tick) {
			XP_TRY(xp_pipeline_tick(session->pipeline));
			xp_status_progress(session->options, xp_pipeline_status(session->pipeline));
			next_tick = xp_monotonic_ns() + TICK_NS;
		}
		XP_TRY(serve(session, XP_MIN(next_tick, end), has_started));
	}
}

/** The peers' own timeouts bound the wait. Another Ctrl-C gives up on the names still to come. */
static struct xp_error *finish(struct xp_session *session)
{
	struct xp_error *error = xp_pipeline_stop(session->pipeline);
	uint64_t say_at = xp_monotonic_ns() + SILENT_WAIT_NS;

	if (session->host)
		xp_signals_end_command(&session->signals);
	session->signals.must_end = false;
	// A command that ends meanwhile is no second Ctrl-C.
	const pid_t command = session->signals.command;

	session->signals.command = 0;
	while (xp_pipeline_awaits_peers(session->pipeline, 0) && !session->signals.must_end) {
		if (xp_monotonic_ns() > say_at &&
		    xp_pipeline_say_awaited(session->pipeline, 0,
		                            "; Ctrl-C or SIGTERM saves without its names"))
			say_at += 10 * SILENT_WAIT_NS;
		xp_keep_first_error(&error,
		                    serve(session, xp_monotonic_ns() + SHORT_WAIT_NS, false));
	}
	session->signals.command = command;
	xp_keep_first_error(&error, xp_pipeline_finish(session->pipeline));
	return error;
}

struct xp_error *xp_session_run(const struct xp_options *options, void (*on_sampling)(void))
{
	XP_AUTO(xp_session) session = xp_alloc(1, sizeof(*session));

	*session = (struct xp_session){
		.options = options,
		.command = options->command,
		.signals.fd = -1,
		.lock = { .kind = options->is_serving ? XP_LOCK_SERVE : XP_LOCK_USER,
		          .fd = -1,
		          .listener = -1 },
		.pause = -1,
	};
	XP_TRY(open_session(session));
	XP_TRY(prepare(session));
	XP_TRY(start(session));
	struct xp_error *error = sample(session, on_sampling);

	if (session->cannot_run_command)
		return error;
	const bool ends_command = options->command && session->signals.command;

	// Whatever went wrong, what has been sampled is saved if it can be.
	xp_keep_first_error(&error, finish(session));
	if (error)
		return error;
	xp_status_summary(options, xp_pipeline_status(session->pipeline));
	if (!session->host && ends_command) {
		xp_signals_await_command(&session->signals, options->command[0]);
		return NULL;
	}
	if (!session->host)
		return xp_signals_command_status(&session->signals,
		                                 options->command ? options->command[0] : "");
	return xp_signals_command_failure(&session->signals,
	                                  options->command ? options->command[0] : "",
	                                  "the recording is whole");
}
