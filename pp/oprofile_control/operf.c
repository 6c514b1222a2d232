// SPDX-License-Identifier: GPL-3.0-or-later
// OProfile's operf: `xenprof record --source=perf`, into a session's directory.
#include "pp/oprofile_control/operf.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <signal.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/util/words.h"
#include "pp/delegate.h"
#include "pp/oprofile/session_files.h"
#include "pp/oprofile_control/events.h"

#define SIGNALLED_STATUS 128 // plus the signal, as a shell has it

static struct {
	int system_wide, callgraph, append, separates, is_lazy, version, help;
	char *pid, *events, *vmlinux, *session_dir, *verbose;
} options;

#define FLAG(name, letter, field, help)                                                            \
	{                                                                                          \
		name, letter, POPT_ARG_NONE, &options.field, 0, help, NULL                         \
	}

static const struct poptOption operf_options[] = {
	FLAG("system-wide", 's', system_wide, "profile all processes, until Ctrl-C"),
	{ "pid", 'p', POPT_ARG_STRING, &options.pid, 0,
	  "profile this process, until it ends or Ctrl-C", "PID" },
	{ "events", 'e', POPT_ARG_STRING, &options.events, 0,
	  "each as " XP_OP_EVENT_SYNTAX ", with names from ophelp", "LIST" },
	FLAG("callgraph", 'g', callgraph, "record stacks"),
	{ "vmlinux", 'k', POPT_ARG_STRING, &options.vmlinux, 0, "the running kernel's image",
	  "FILE" },
	{ "session-dir", 'd', POPT_ARG_STRING, &options.session_dir, 0,
	  "where samples go (./" XP_OPERF_SESSION_DIR ")", "DIR" },
	FLAG("append", 'a', append, "add to the current samples"),
	FLAG("separate-thread", 't', separates, "samples always keep their thread"),
	FLAG("separate-cpu", 'c', separates, "and their CPU"),
	FLAG("lazy-conversion", 'l', is_lazy, "no effect: nothing is converted"),
	{ "verbose", 'V', POPT_ARG_STRING, &options.verbose, 0, "no effect", "LIST" },
	FLAG("version", 'v', version, "print the version"),
	{ NULL, 'h', POPT_ARG_NONE | POPT_ARGFLAG_DOC_HIDDEN, &options.help, 0, NULL, NULL },
	{ NULL, 'u', POPT_ARG_NONE | POPT_ARGFLAG_DOC_HIDDEN, &options.help, 0, NULL, NULL },
	POPT_TABLEEND
};

struct session {
	const char *directory;
	char *events; // in our spelling, or empty for the default
	char *current, *events_file;
	int lock;
};

static void clear_session(struct session *session)
{
	g_free(session->events);
	free(session->current);
	free(session->events_file);
	xp_close(&session->lock);
}

static struct xp_error *lock(struct session *session)
{
	g_autofree char *samples = g_path_get_dirname(session->current);

	if (!g_mkdir_with_parents(samples, 0700) && !access(samples, W_OK))
		session->lock = open(samples, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (session->lock < 0)
		return xp_error_remedy(xp_error_os("cannot write in %s", samples),
		                       "give another --session-dir");
	// Some file systems have no locks.
	if (flock(session->lock, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK)
		return xp_error_remedy(
			xp_error_new(XP_ERR_BUSY, "another operf is writing in %s", samples),
			"stop that one, or give another --session-dir");
	return NULL;
}

/** Reports add a session's recordings up, so a sample has to mean the same in each. */
static struct xp_error *prepare_to_append(const struct session *session)
{
	g_auto(GStrv) files = xp_op_session_files(session->directory, "current");
	g_autofree char *earlier = NULL;

	if (*files && g_file_get_contents(session->events_file, &earlier, NULL, NULL) &&
	    strcmp(earlier, session->events))
		return xp_error_remedy(
			xp_error_new(XP_ERR_MISMATCH,
		                     "the current samples are of %s, and not of %s",
		                     *earlier ? earlier : "the default event",
		                     *session->events ? session->events : "the default event"),
			"give the same --events, or leave out --append");
	return xp_op_session_make_room(session->directory, "current");
}

/** Nothing is deleted until there are new samples. */
static struct xp_error *prepare_to_replace(const struct session *session)
{
	XP_TRY(xp_op_session_move(session->directory, ".replaced", NULL));
	XP_TRY(xp_op_session_move(session->directory, "previous", ".replaced"));
	return xp_op_session_move(session->directory, "current", "previous");
}

static struct xp_error *settle(const struct session *session, bool has_samples)
{
	if (has_samples)
		g_file_set_contents_full(session->events_file, session->events, -1,
		                         G_FILE_SET_CONTENTS_NONE, 0600, NULL);
	if (options.append)
		return xp_op_session_take_back_room(session->directory, "current");
	if (has_samples)
		return xp_op_session_move(session->directory, ".replaced", NULL);
	XP_TRY(xp_op_session_move(session->directory, "previous", "current"));
	return xp_op_session_move(session->directory, ".replaced", "previous");
}

static GStrv record_arguments(const struct session *session, const char *const *command)
{
	g_autoptr(GStrvBuilder) builder = g_strv_builder_new();

	g_strv_builder_add_many(builder, "xenprof", "record", "--source=perf", "--output",
	                        session->current, NULL);
	if (*session->events)
		g_strv_builder_add_many(builder, "--event", session->events, NULL);
	if (options.vmlinux)
		g_strv_builder_add_many(builder, "--vmlinux", options.vmlinux, NULL);
	if (options.pid)
		g_strv_builder_add_many(builder, "--pid", options.pid, NULL);
	if (options.system_wide)
		g_strv_builder_add(builder, "--system-wide");
	if (!options.callgraph)
		g_strv_builder_add(builder, "--no-stacks");
	if (*command)
		g_strv_builder_add(builder, "--");
	g_strv_builder_addv(builder, (const char **)command);
	return g_strv_builder_end(builder);
}

/** Run it to its end, and pass on the signals that end it. Returns its exit status. */
static int record(GStrv arguments, const sigset_t *awaited)
{
	const pid_t recorder = fork();
	int status = 0;

	if (recorder < 0)
		return xp_error_report(xp_error_os("cannot start recording"));
	if (!recorder) {
		// It keeps the signals blocked, so that an early one is not fatal but read.
		prctl(PR_SET_PDEATHSIG, SIGTERM);
		_exit(xp_error_report(xp_delegate((const char **)arguments, false)));
	}
	while (!waitpid(recorder, &status, WNOHANG)) {
		siginfo_t signal;

		// A terminal's signals reach it by themselves.
		if (sigwaitinfo(awaited, &signal) > 0 && signal.si_signo != SIGCHLD &&
		    (signal.si_code != SI_KERNEL || signal.si_signo == SIGHUP))
			kill(recorder, signal.si_signo);
	}
	return WIFEXITED(status) ? WEXITSTATUS(status) : SIGNALLED_STATUS + WTERMSIG(status);
}

static void block_signals(sigset_t *set)
{
	struct sigaction hang_up;

	sigemptyset(set);
	sigaddset(set, SIGINT);
	sigaddset(set, SIGTERM);
	sigaddset(set, SIGCHLD);
	// Unless this is under nohup.
	if (!sigaction(SIGHUP, NULL, &hang_up) && hang_up.sa_handler != SIG_IGN)
		sigaddset(set, SIGHUP);
	signal(SIGCHLD, SIG_DFL);
	sigprocmask(SIG_BLOCK, set, NULL);
}

static struct xp_error *profile(const char *const *command, int *status)
{
	const char *directory = options.session_dir ?: XP_OPERF_SESSION_DIR;
	__attribute__((cleanup(clear_session))) struct session session = {
		.directory = directory,
		.current = xp_op_session_file(directory, "current", 0),
		.events_file = xp_format("%s/samples/operf.events", directory),
		.lock = -1,
	};
	g_auto(GStrv) events = xp_list_split(options.events);
	sigset_t awaited;

	XP_TRY(xp_op_translate_events((const char *const *)events, &session.events));
	XP_TRY(lock(&session));
	block_signals(&awaited);
	XP_TRY(options.append ? prepare_to_append(&session) : prepare_to_replace(&session));
	if (!*command)
		printf("operf: Press Ctl-c or 'kill -SIGINT %d' to stop profiling\n", getpid());
	fflush(stdout);
	g_auto(GStrv) arguments = record_arguments(&session, command);

	*status = record(arguments, &awaited);
	const bool has_samples = !access(session.current, F_OK);

	XP_TRY(settle(&session, has_samples));
	if (has_samples)
		fputs("Profiling done.\n", stderr);
	return NULL;
}

static struct xp_error *run_operf(const char *const *command)
{
	int status = 0;

	if (options.help)
		return xp_command_run(&xp_operf_command, "operf", 2,
		                      (const char *[]){ "", "--help", NULL });
	if (options.version) {
		puts("operf: xenprof " XP_VERSION ", in the manner of OProfile 1.4");
		return NULL;
	}
	if (!*command && !options.pid && !options.system_wide)
		return xp_error_remedy(xp_error_new(XP_ERR_USAGE, "there is nothing to profile"),
		                       "give a command, --pid or --system-wide");
	if (options.separates)
		xp_say("opreport adds threads and CPUs up; tid:N, tgid:N and cpu:N pick them "
		       "apart");
	XP_TRY(profile(command, &status));
	// The recorder has said why.
	if (status)
		exit(status);
	return NULL;
}

const struct xp_command xp_operf_command = {
	.name = "operf",
	.summary = "profile a command, a process or this Linux, as OProfile 1.4 did",
	.operands = "[COMMAND [ARGUMENT...]]",
	.options = operf_options,
	.max_operands = -1,
	.has_command_line = true,
	.run = run_operf,
};
