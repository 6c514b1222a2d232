// SPDX-License-Identifier: GPL-3.0-or-later
// `xenprof serve`: keeps a session and the exporter running, and the history within its bounds.
// They share only the history's files, so none of them can hold up another.
#include "pp/serve/serve.h"

#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/history/config.h"
#include "lib/history/gaps.h"
#include "lib/history/service.h"
#include "lib/history/upkeep.h"
#include "pp/delegate.h"
#include "pp/serve/child.h"
#include "pp/serve/summaries.h"

#define UPKEEP_NS (70 * XP_NS_PER_S) // unless a new recording has brought it about

static struct {
	const char *config, *history;
	int checks, pauses;
} options = { .history = XP_HISTORY_DIRECTORY };

static const struct poptOption serve_options[] = {
	{ "config", 'c', POPT_ARG_STRING, &options.config, 0,
	  "the settings (default: " XP_CONFIG_PATH ", if it exists)", "FILE" },
	{ "history", 0, POPT_ARG_STRING | POPT_ARGFLAG_SHOW_DEFAULT, &options.history, 0,
	  "where to keep the history", "DIR" },
	{ "check", 0, POPT_ARG_NONE, &options.checks, 0, "only print the settings", NULL },
	{ "pause", 0, POPT_ARG_NONE, &options.pauses, 0,
	  "run COMMAND while the running service has its sampler out of Xen", NULL },
	POPT_TABLEEND
};

struct service {
	struct xp_upkeep *upkeep;
	struct xp_child session, exporter;
	int signals, changes;
	uint64_t upkeep_due_ns;
};

static void clear_service(struct service *service)
{
	xp_upkeep_drop(&service->upkeep);
	g_strfreev(service->session.arguments);
	g_strfreev(service->exporter.arguments);
	xp_close(&service->signals);
	xp_close(&service->changes);
}

static void add_option(GStrvBuilder *builder, const char *name, const char *value)
{
	if (value)
		g_strv_builder_add_many(builder, name, value, NULL);
}

static GStrv session_arguments(const char *coordinator, const struct xp_config *config)
{
	g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
	XP_AUTO_FREE char *hz = xp_format("%" PRIu64, config->hz);
	XP_AUTO_FREE char *mib = xp_format("%" PRIu64, config->max_bytes >> 20);

	g_strv_builder_add_many(builder, coordinator, XP_SERVE_SESSION, "--quiet", "--allow-absent",
	                        "--output", options.history, "--frequency", hz, "--max-size", mib,
	                        "--source", config->source, NULL);
	// Each switch of a vCPU would take more room than the samples. The sums of waits are exact.
	add_option(builder, "--schedule-rate", "0");
	add_option(builder, "--active-domains", config->active);
	add_option(builder, "--passive-domains", config->passive);
	add_option(builder, "--private-domains", config->private);
	return g_strv_builder_end(builder);
}

static GStrv exporter_arguments(const char *exporter)
{
	g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
	XP_AUTO_FREE char *pid = xp_format("%d", getpid());

	g_strv_builder_add_many(builder, exporter, "--history", options.history, "--service", pid,
	                        NULL);
	add_option(builder, "--config", options.config);
	return g_strv_builder_end(builder);
}

static struct xp_error *open_service(const struct xp_config *config, struct service *service)
{
	const struct xp_history_bounds bounds = { .max_bytes = config->max_bytes,
		                                  .max_age_ns = config->max_age_ns };
	XP_AUTO_FREE char *exporter = xp_program_path(XP_EXPORTER);
	XP_AUTO_FREE char *coordinator = NULL;
	sigset_t caught;

	XP_TRY(xp_find_xen_coordinator(false, &coordinator));
	if (!exporter)
		return xp_error_remedy(
			xp_error_new(XP_ERR_NOT_FOUND, XP_EXPORTER " is not installed"),
			"install xenprof again");
	XP_TRY(xp_upkeep_open(options.history, bounds, &service->upkeep));
	service->session = (struct xp_child){ .title = "the session",
		                              .arguments = session_arguments(coordinator, config) };
	service->exporter = (struct xp_child){ .title = "the exporter",
		                               .arguments = exporter_arguments(exporter),
		                               .may_finish = true };
	sigemptyset(&caught);
	sigaddset(&caught, SIGINT);
	sigaddset(&caught, SIGTERM);
	sigaddset(&caught, SIGCHLD);
	signal(SIGCHLD, SIG_DFL);
	sigprocmask(SIG_BLOCK, &caught, NULL);
	service->signals = signalfd(-1, &caught, SFD_CLOEXEC | SFD_NONBLOCK);
	service->changes = xp_history_watch(options.history);
	return service->signals < 0 || service->changes < 0
	               ? xp_error_os("cannot watch %s", options.history)
	               : NULL;
}

static struct xp_error *keep_up(struct service *service)
{
	service->upkeep_due_ns = xp_monotonic_ns() + UPKEEP_NS;
	return xp_upkeep_run(service->upkeep, xp_real_time_ns(), xp_summarise);
}

static uint64_t next_due_ns(const struct xp_child *child, uint64_t due_ns)
{
	return child->pid ? due_ns : XP_MIN(due_ns, child->due_ns);
}

/** Sleep until there is something to do. Returns whether we are told to end. */
static bool await_work(struct service *service)
{
	struct pollfd fds[] = { { .fd = service->signals, .events = POLLIN },
		                { .fd = service->changes, .events = POLLIN } };
	const uint64_t now = xp_monotonic_ns();
	const uint64_t due = next_due_ns(&service->session,
	                                 next_due_ns(&service->exporter, service->upkeep_due_ns));
	struct signalfd_siginfo signal;
	bool must_end = false;

	poll(fds, XP_COUNT(fds), due > now ? (int)((due - now) / XP_NS_PER_MS) + 1 : 0);
	while (read(service->signals, &signal, sizeof(signal)) == sizeof(signal))
		must_end |= signal.ssi_signo != SIGCHLD;
	if (xp_history_has_changed(service->changes))
		service->upkeep_due_ns = 0;
	return must_end;
}

static struct xp_error *supervise(struct service *service)
{
	bool needs_repair = true;

	do {
		XP_TRY(xp_child_reap(&service->session, &needs_repair));
		XP_TRY(xp_child_reap(&service->exporter, &(bool){ false }));
		if (needs_repair)
			xp_upkeep_repair(service->upkeep);
		needs_repair = false;
		// First, as a full disk may have no room for a session.
		if (xp_monotonic_ns() >= service->upkeep_due_ns)
			XP_TRY(keep_up(service));
		xp_child_start_if_due(&service->exporter);
		xp_child_start_if_due(&service->session);
	} while (!await_work(service));
	return NULL;
}

/** Another signal is passed on, so that the session saves without the names still to come. */
static void end_child(const struct service *service, const struct xp_child *child)
{
	struct signalfd_siginfo signal = { .ssi_signo = SIGTERM };

	while (child->pid && !waitpid(child->pid, NULL, WNOHANG)) {
		if (signal.ssi_signo != SIGCHLD) {
			xp_child_signal(child, SIGTERM);
			xp_child_signal(child, SIGCONT);
		}
		poll(&(struct pollfd){ .fd = service->signals, .events = POLLIN }, 1, -1);
		if (read(service->signals, &signal, sizeof(signal)) != sizeof(signal))
			signal.ssi_signo = SIGCHLD;
	}
}

static struct xp_error *serve(const struct xp_config *config)
{
	__attribute__((cleanup(clear_service))) struct service service = { .signals = -1,
		                                                           .changes = -1 };

	XP_TRY(open_service(config, &service));
	xp_say("sampling at %" PRIu64 " Hz into %s", config->hz, options.history);
	struct xp_error *error = supervise(&service);

	end_child(&service, &service.session);
	end_child(&service, &service.exporter);
	return error ?: keep_up(&service);
}

static struct xp_error *pause_for(const char *const *command)
{
	const char *start[] = { "xenprof", XP_SERVE_PAUSE, "--" };
	const size_t count = g_strv_length((char **)command) + 1;
	XP_AUTO_FREE const char **arguments = xp_alloc(XP_COUNT(start) + count, sizeof(*arguments));

	memcpy(mempcpy(arguments, start, sizeof(start)), command, count * sizeof(*arguments));
	return xp_delegate(arguments, false);
}

static struct xp_error *run_serve(const char *const *operands)
{
	XP_AUTO(xp_config) config = NULL;

	if (!options.pauses != !operands[0] || (options.pauses && options.checks))
		return xp_error_remedy(
			xp_error_new(XP_ERR_USAGE,
		                     "--pause takes a command, and nothing else does"),
			"write `xenprof serve --pause -- COMMAND`, or `xenprof serve` alone");
	if (options.pauses)
		return pause_for(operands);
	XP_TRY(xp_config_read(options.config, &config));
	if (!options.checks)
		return serve(config);
	xp_config_print(config, stdout);
	return NULL;
}

const struct xp_command xp_serve_command = {
	.name = "serve",
	.summary = "sample all the time: keep a history, give metrics, and push profiles",
	.operands = "[--pause -- COMMAND...]",
	.options = serve_options,
	.max_operands = -1,
	.run = run_serve,
};
