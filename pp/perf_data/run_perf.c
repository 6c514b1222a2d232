// SPDX-License-Identifier: GPL-3.0-or-later
// Starting `perf script`, and hearing how it ended.
#include "pp/perf_data/run_perf.h"

#include <fcntl.h>
#include <glib.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/recording/recording.h"

#define PIPE_BYTES (1 << 20)
#define FIELDS_WARNING "Overriding previous field request"
#define PIPE_CUT_WARNING "unexpected end of event stream"

enum {
	REQUEST_START = XP_FIRST_OWN_REQUEST,
	REQUEST_FINISH,
};

// Without --no-inline, a sample would go to another function than in `perf report`. A tracepoint's
// own text is left out, since it can be anything.
static const char *const *const options_of[XP_NR_PERF_LISTINGS] = {
	[XP_PERF_SAMPLES] =
		(const char *const[]){
			"--header", "--ns", "--no-inline", "--show-lost-events",
			("--max-stack=" G_STRINGIFY(XP_MAX_STACK_DEPTH)), "--fields=+pid",
			"--fields=trace:comm,pid,tid,cpu,time,period,event,ip,sym,symoff,dso",
			NULL },
	[XP_PERF_FRAMES] =
		(const char *const[]){ "--hide-call-graph", "--fields=ip,sym,symoff,dso", NULL },
};

static void stop(struct xp_perf_run *run)
{
	if (!run->pid)
		return;
	kill(run->pid, SIGKILL);
	waitpid(run->pid, NULL, 0);
	run->pid = 0;
	xp_close(&run->messages);
}

void xp_perf_runner_clear(struct xp_perf_runner *runner)
{
	for (size_t i = 0; i < XP_COUNT(runner->runs); i++)
		stop(&runner->runs[i]);
	if (runner->is_prepared)
		xp_close(&runner->data.fd);
}

static struct xp_error *prepare(struct xp_perf_runner *runner)
{
	// A FIFO may have lost its writer by now.
	const int fd = runner->path ? open(runner->path, O_RDONLY | O_NONBLOCK | O_CLOEXEC)
	                            : dup(STDIN_FILENO);

	fcntl(fd, F_SETFL, 0);
	struct xp_error *error = xp_perf_data_prepare(fd, runner->name, &runner->data);

	runner->is_prepared = !error;
	if (error)
		xp_close(&runner->data.fd);
	return error;
}

static struct xp_error *start(struct xp_perf_runner *runner, enum xp_perf_listing listing,
                              int *text)
{
	struct xp_perf_run *run = &runner->runs[listing];
	g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
	g_autoptr(GError) failure = NULL;

	stop(run);
	if (!runner->is_prepared)
		XP_TRY(prepare(runner));
	XP_AUTO_FREE char *input = xp_format(
		"--input=%s", runner->path && !runner->data.is_copy ? runner->path : "/dev/stdin");

	g_strv_builder_add_many(builder, "perf", "script", input, NULL);
	g_strv_builder_addv(builder, (const char **)options_of[listing]);
	g_auto(GStrv) arguments = g_strv_builder_end(builder);

	run->messages = memfd_create("perf", MFD_CLOEXEC);
	signal(SIGCHLD, SIG_DFL);
	if (g_spawn_async_with_pipes_and_fds(NULL, (const char *const *)arguments, NULL,
	                                     G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD, NULL,
	                                     NULL, runner->data.fd, -1, run->messages, NULL, NULL,
	                                     0, &run->pid, NULL, text, NULL, &failure)) {
		fcntl(*text, F_SETPIPE_SZ, PIPE_BYTES);
		return NULL;
	}
	xp_close(&run->messages);
	return xp_error_remedy(
		xp_error_new(XP_ERR_NOT_FOUND, "%s is perf's data, and perf cannot be run: %s",
	                     runner->name, failure->message),
		"install perf (linux-perf on Debian); or run `perf script` where it was recorded, "
		"and import that text");
}

/** What perf said, on one line. */
static char *read_messages(const struct xp_perf_run *run)
{
	char text[XP_PERF_MESSAGE_BYTES / 2] = "";
	GString *joined = g_string_new(NULL);

	if (pread(run->messages, text, sizeof(text) - 1, 0) < 0)
		*text = '\0';
	g_auto(GStrv) lines = g_strsplit(text, "\n", 0);

	for (char **line = lines; *line; line++)
		if (*g_strstrip(*line) && !g_str_has_prefix(*line, FIELDS_WARNING))
			g_string_append_printf(joined, "%s%s", joined->len ? " " : "", *line);
	return g_string_free(joined, false);
}

/** Once its output has ended. Sets *@warnings to what it said, if it did not fail. */
static struct xp_error *finish(struct xp_perf_runner *runner, struct xp_perf_run *run,
                               char **warnings)
{
	int status = -1;

	if (!run->pid)
		return NULL;
	waitpid(run->pid, &status, 0);
	g_autofree char *messages = read_messages(run);

	run->pid = 0;
	xp_close(&run->messages);
	runner->data.is_cut |= strstr(messages, PIPE_CUT_WARNING) != NULL;
	if (!status) {
		*warnings = g_steal_pointer(&messages);
		return NULL;
	}
	return xp_error_remedy(
		xp_error_new(XP_ERR_MALFORMED, "perf cannot read %s%s: %s", runner->name,
	                     runner->data.is_cut ? ", which was cut short" : "",
	                     *messages             ? messages
	                     : WIFSIGNALED(status) ? strsignal(WTERMSIG(status))
	                                           : "it gave no reason"),
		runner->data.is_cut
			? "copy it again; or record again, and end perf with Ctrl-C"
			: "run `perf script` with the perf that recorded it, and import that text");
}

bool xp_perf_runner_serve(struct xp_perf_runner *runner, const struct xp_request *request,
                          struct xp_reply *reply)
{
	g_autofree char *warnings = NULL;
	const uint64_t listing = request->numbers[0];

	if ((request->type != REQUEST_START && request->type != REQUEST_FINISH) ||
	    listing >= XP_NR_PERF_LISTINGS)
		return false;
	XP_AUTO(xp_error)
	error = request->type == REQUEST_START ? start(runner, listing, &reply->fd)
	                                       : finish(runner, &runner->runs[listing], &warnings);
	struct xp_perf_outcome outcome = { .has_failed = error,
		                           .is_cut = runner->data.is_cut,
		                           .lost = runner->data.lost };

	g_strlcpy(outcome.cause, error ? error->message : warnings ?: "", sizeof(outcome.cause));
	g_strlcpy(outcome.remedy, error && error->remedy ? error->remedy : "",
	          sizeof(outcome.remedy));
	reply->size = sizeof(outcome);
	memcpy(reply->data, &outcome, sizeof(outcome));
	return true;
}

/** Returns the reply's descriptor. */
static int ask(struct xp_perf_runner *runner, uint64_t type, enum xp_perf_listing listing,
               struct xp_perf_outcome *out)
{
	const struct xp_request request = { .type = type, .numbers = { listing } };
	struct xp_reply reply = { .fd = -1, .data = out, .size = sizeof(*out) };

	if (!(xp_is_sandboxed() ? xp_sandbox_call(&request, &reply)
	                        : xp_perf_runner_serve(runner, &request, &reply)))
		*out = (struct xp_perf_outcome){ .has_failed = true, .cause = "cannot start perf" };
	return reply.fd;
}

int xp_perf_start(struct xp_perf_runner *runner, enum xp_perf_listing listing,
                  struct xp_perf_outcome *out)
{
	return ask(runner, REQUEST_START, listing, out);
}

bool xp_perf_finish(struct xp_perf_runner *runner, enum xp_perf_listing listing,
                    struct xp_perf_outcome *out)
{
	ask(runner, REQUEST_FINISH, listing, out);
	return !out->has_failed;
}
