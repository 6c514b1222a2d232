// SPDX-License-Identifier: GPL-3.0-or-later
// OProfile's opcontrol and ophelp, which drive a xenprof session.
#include "pp/oprofile_control/opcontrol.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "lib/util/hypervisor.h"
#include "pp/delegate.h"
#include "pp/oprofile/session_files.h"
#include "pp/oprofile_control/daemon.h"
#include "pp/oprofile_control/settings.h"

static struct {
	int init, deinit, setup, start_daemon, start, dump, stop, shutdown, reset, status;
	int list_events, version;
} asked;
static char *save_as;

#define ACTION(name, letter, field, help)                                                          \
	{                                                                                          \
		name, letter, POPT_ARG_NONE, &asked.field, 0, help, NULL                           \
	}

static const struct poptOption options[] = {
	ACTION("init", 0, init, "no effect: nothing has to be loaded"),
	ACTION("setup", 0, setup, "only keep the settings"),
	ACTION("start-daemon", 0, start_daemon, "the same: nothing need run before --start"),
	ACTION("start", 's', start, "start sampling, or in a guest, take part"),
	ACTION("dump", 'd', dump, "bring the samples on disk up to date"),
	ACTION("stop", 't', stop, "stop sampling"),
	ACTION("shutdown", 'h', shutdown, "stop, and forget the domain lists"),
	ACTION("deinit", 0, deinit, "the same"),
	ACTION("reset", 0, reset, "delete the current samples"),
	{ "save", 0, POPT_ARG_STRING, &save_as, 0, "keep the current samples under a name",
	  "NAME" },
	ACTION("status", 0, status, "show the state and the settings"),
	ACTION("list-events", 'l', list_events, "list the events"),
	ACTION("version", 'v', version, "print the version"),
	{ NULL, 0, POPT_ARG_INCLUDE_TABLE, (void *)xp_opcontrol_setting_options, 0,
	  "Settings:", NULL },
	POPT_TABLEEND
};

struct control {
	GKeyFile *settings;
	const struct xp_daemon *daemon;
	const char *directory;
};

static bool has_session(const struct control *control, const char *name)
{
	g_auto(GStrv) files = xp_op_session_files(control->directory, name);

	return *files;
}

static struct xp_error *start(const struct control *control)
{
	XP_AUTO_FREE char *samples = xp_format("%s/samples", control->directory);
	XP_AUTO_FREE char *earlier = NULL;

	if (g_mkdir_with_parents(samples, 0700))
		return xp_error_remedy(xp_error_os("cannot make %s", samples),
		                       "run this as root, or give a --session-dir");
	// OProfile would add to these samples. But the settings may have changed since.
	for (int n = 1; !earlier && has_session(control, "current"); n++) {
		XP_AUTO_FREE char *name = xp_format("earlier-%d", n);

		if (has_session(control, name))
			continue;
		XP_TRY(xp_op_session_move(control->directory, "current", name));
		earlier = XP_TAKE(name);
	}
	struct xp_error *error = control->daemon->start(control->settings);

	if (error && earlier)
		xp_error_report(xp_op_session_move(control->directory, earlier, "current"));
	else if (earlier)
		xp_say("the earlier samples are now in %s/%s.xenprof, and are not added to",
		       samples, earlier);
	return error;
}

/** Give the current samples a @name, or with NULL delete them. Sampling carries on. */
static struct xp_error *move_samples(const struct control *control, const char *name)
{
	const bool was_running = control->daemon->is_running();

	if (was_running)
		XP_TRY(control->daemon->stop());
	XP_TRY(xp_op_session_move(control->directory, "current", name));
	return was_running ? start(control) : NULL;
}

static struct xp_error *save(const struct control *control)
{
	if (!*save_as || strchr(save_as, '/') ||
	    g_regex_match_simple("\\+[0-9]+$", save_as, 0, 0) || !strcmp(save_as, "current") ||
	    has_session(control, save_as))
		return xp_error_remedy(xp_error_new(XP_ERR_USAGE,
		                                    "the name '%s' is in use or not allowed",
		                                    save_as),
		                       "choose another, with no slash and no +NUMBER at its end");
	if (!has_session(control, "current"))
		return xp_error_remedy(
			xp_error_new(XP_ERR_NOT_FOUND, "there are no samples to save"),
			"take some with `opcontrol --start`");
	return move_samples(control, save_as);
}

static struct xp_error *act(const struct control *control)
{
	const struct xp_daemon *daemon = control->daemon;
	const bool ends = asked.shutdown || asked.deinit;

	if (save_as)
		XP_TRY(save(control));
	if (asked.reset)
		XP_TRY(move_samples(control, NULL));

	const bool running = daemon->is_running();

	if (running && xp_settings_were_given())
		xp_say("the new settings take effect at the next --start after --stop");
	if (asked.start && !running)
		XP_TRY(start(control));
	if (asked.start)
		puts("Profiler running.");
	if (asked.dump && running)
		XP_TRY(daemon->dump());
	if ((asked.stop || ends) && (running || asked.start)) {
		puts("Stopping profiling.");
		XP_TRY(daemon->stop());
		if (daemon == &xp_agent_daemon && !has_session(control, "current"))
			xp_say("no session of dom0's sampled this guest; --event=TIMER needs none");
	} else if (asked.stop || ends || (asked.status && !running)) {
		puts("Daemon not running");
	} else if (asked.status) {
		puts("Daemon running");
	}
	if (asked.status)
		xp_settings_print(control->settings);
	return ends ? xp_settings_forget_domains(control->settings) : NULL;
}

static struct xp_error *run_ophelp(const char *const *operands)
{
	return xp_delegate((const char *[]){ "", "events", operands[0], NULL }, true);
}

/** In a guest, the one that runs is kept, whatever has been set since. */
static const struct xp_daemon *choose_daemon(enum xp_op_machine machine, GKeyFile *settings)
{
	if (machine != XP_OP_GUEST)
		return &xp_session_daemon;
	if (xp_agent_daemon.is_running())
		return &xp_agent_daemon;
	return xp_settings_have_timer(settings) || xp_session_daemon.is_running()
	               ? &xp_session_daemon
	               : &xp_agent_daemon;
}

static struct xp_error *run_opcontrol(const char *const *operands)
{
	static const char nothing[sizeof(asked)];
	g_autoptr(GKeyFile) settings = NULL;

	if (asked.version) {
		puts("opcontrol: xenprof " XP_VERSION ", in the manner of OProfile 0.9.9");
		return NULL;
	}
	if (asked.list_events)
		return run_ophelp(operands);
	if (!memcmp(&asked, nothing, sizeof(asked)) && !save_as && !xp_settings_were_given())
		return xp_error_remedy(xp_error_new(XP_ERR_USAGE, "nothing was asked for"),
		                       "see `opcontrol --help`");
	XP_AUTO_FREE char *xen = xp_xen_series();
	const enum xp_op_machine machine = xp_is_dom0() ? XP_OP_DOM0
	                                   : xen        ? XP_OP_GUEST
	                                                : XP_OP_NO_XEN;

	XP_TRY(xp_settings_update(machine, &settings));
	g_autofree char *directory = xp_settings_directory(settings);

	return act(&(struct control){ .settings = settings,
	                              .daemon = choose_daemon(machine, settings),
	                              .directory = directory });
}

const struct xp_command xp_opcontrol_command = {
	.name = "opcontrol",
	.summary = "control profiling, as OProfile 0.9 did",
	.options = options,
	.run = run_opcontrol,
};

const struct xp_command xp_ophelp_command = {
	.name = "ophelp",
	.summary = "list the events that this CPU can count, or describe one",
	.operands = "[EVENT]",
	.max_operands = 1,
	.run = run_ophelp,
};
