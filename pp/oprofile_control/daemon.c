// SPDX-License-Identifier: GPL-3.0-or-later
// What stands in for OProfile's daemon: a detached session, or in a guest the agent.
#include "pp/oprofile_control/daemon.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "lib/util/command.h"
#include "pp/oprofile_control/run_coordinator.h"
#include "pp/oprofile_control/settings.h"

#define AGENT_PID_PATH "/run/opcontrol-agent.pid"
#define AGENT_LOG_PATH "/run/opcontrol-agent.log"
#define AGENT_START_MS 1500
#define STEP_MS 20
// Samples reach an agent, and then its file, once a second.
#define AGENT_FLUSH_SECONDS 2

static struct xp_error *ask_status(void)
{
	return xp_run_coordinator((const char *[]){ "status", "--but-serve", NULL }, false);
}

static bool session_is_running(void)
{
	XP_AUTO(xp_error) none = ask_status();

	return !none;
}

static struct xp_error *start_session(GKeyFile *settings)
{
	g_autoptr(GStrvBuilder) builder = g_strv_builder_new();

	// OProfile's scripts start guests after the daemon.
	g_strv_builder_add_many(builder, "start", "--quiet", "--allow-absent", NULL);
	xp_settings_add_arguments(settings, true, builder);
	g_auto(GStrv) arguments = g_strv_builder_end(builder);

	return xp_run_coordinator((const char *const *)arguments, true);
}

static struct xp_error *dump_session(void)
{
	// The first sends samples out for their names, and the second writes them.
	XP_TRY(ask_status());
	sleep(1);
	return ask_status();
}

static struct xp_error *stop_session(void)
{
	return xp_run_coordinator((const char *[]){ "stop", NULL }, true);
}

const struct xp_daemon xp_session_daemon = { .is_running = session_is_running,
	                                     .start = start_session,
	                                     .dump = dump_session,
	                                     .stop = stop_session };

/** A process that has ended has no such link, even before it is waited for. */
static bool is_agent(pid_t pid)
{
	XP_AUTO_FREE char *link = xp_format("/proc/%d/exe", pid);
	g_autofree char *name = g_file_read_link(link, NULL);

	return name && strstr(name, "/xenprof-agent");
}

/** The agent that we started, or 0. */
static pid_t find_agent(void)
{
	g_autofree char *text = NULL;
	const pid_t pid = g_file_get_contents(AGENT_PID_PATH, &text, NULL, NULL) ? atoi(text) : 0;

	return is_agent(pid) ? pid : 0;
}

static bool agent_is_running(void)
{
	return find_agent();
}

/** By polling, since pidfd_open() needs Linux 5.3. */
static bool ends_within(pid_t agent, int milliseconds)
{
	for (; milliseconds > 0 && is_agent(agent); milliseconds -= STEP_MS)
		usleep(STEP_MS * 1000);
	return !is_agent(agent);
}

static void leave_terminal(gpointer unused)
{
	(void)unused;
	setsid();
}

static struct xp_error *start_agent(GKeyFile *settings)
{
	XP_AUTO_FREE char *program = xp_program_path("xenprof-agent");
	XP_AUTO_CLOSE int log =
		open(AGENT_LOG_PATH, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
	g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
	g_autoptr(GError) failure = NULL;
	g_autofree char *output = NULL;
	pid_t pid;

	if (log < 0)
		return xp_error_remedy(xp_error_os("cannot write " AGENT_LOG_PATH),
		                       "run this as root");
	g_strv_builder_add(builder, program ?: "xenprof-agent");
	xp_settings_add_arguments(settings, false, builder);
	g_auto(GStrv) arguments = g_strv_builder_end(builder);

	if (!g_spawn_async_with_fds(NULL, arguments, NULL,
	                            G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD, leave_terminal,
	                            NULL, &pid, -1, log, log, &failure))
		return xp_error_remedy(xp_error_new(XP_ERR_NOT_FOUND, "%s", failure->message),
		                       "install xenprof-agent in this guest");
	XP_AUTO_FREE char *pid_text = xp_format("%d\n", pid);
	const bool ended = ends_within(pid, AGENT_START_MS);

	g_file_get_contents(AGENT_LOG_PATH, &output, NULL, NULL);
	if (ended)
		return xp_error_from_output("xenprof-agent", output ?: "");
	fputs(output ?: "", stderr);
	g_file_set_contents(AGENT_PID_PATH, pid_text, -1, NULL);
	return NULL;
}

static struct xp_error *dump_agent(void)
{
	sleep(AGENT_FLUSH_SECONDS);
	return NULL;
}

static struct xp_error *stop_agent(void)
{
	XP_TRY(dump_agent());
	const pid_t agent = find_agent();

	if (agent && !kill(agent, SIGTERM))
		ends_within(agent, INT_MAX);
	unlink(AGENT_PID_PATH);
	return NULL;
}

const struct xp_daemon xp_agent_daemon = {
	.is_running = agent_is_running, .start = start_agent, .dump = dump_agent, .stop = stop_agent
};
