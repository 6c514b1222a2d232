// SPDX-License-Identifier: GPL-3.0-or-later
// The command line of a session.
#include "coordinator/session/options.h"

#include <math.h>
#include <string.h>

#include "coordinator/sources/table.h"
#include "lib/util/command.h"

#include "abi/control.h"

#define MAX_SECONDS (366 * 24 * 3600)
#define MAX_SCHEDULE_RATE 1000000
#define MIN_MAX_MEGABYTES 1

static struct xp_options parsed = {
	.output = XP_DEFAULT_RECORDING,
	.seconds = NAN,
	.source = { .name = "auto",
	            .hz = XP_DEFAULT_HZ,
	            .pid = INT32_MIN,
	            .stack_bytes = INT32_MIN,
	            .schedule_rate = XP_DEFAULT_SCHEDULE_RATE },
};
static int max_megabytes, is_system_wide;

#define SHOWN POPT_ARGFLAG_SHOW_DEFAULT

const struct poptOption xp_session_options[] = {
	{ "output", 'o', POPT_ARG_STRING | SHOWN, &parsed.output, 0, "the recording", "FILE" },
	{ "duration", 'd', POPT_ARG_DOUBLE, &parsed.seconds, 0, "stop after this long", "SECONDS" },
	{ "pid", 'p', POPT_ARG_INT, &parsed.source.pid, 0,
	  "only this process, and those that it starts", "PID" },
	{ "system-wide", 'a', POPT_ARG_NONE, &is_system_wide, 0,
	  "all processes, even with a command (as always in dom0)", NULL },
	{ "active-domains", 0, POPT_ARG_ARGV, &parsed.active, 0,
	  "guests whose xenprof-agent names their samples: names, ids, UUIDs, globs or all",
	  "LIST" },
	{ "passive-domains", 0, POPT_ARG_ARGV, &parsed.passive, 0,
	  "guests to name by reading their memory (with neither list: all)", "LIST" },
	{ "private-domains", 0, POPT_ARG_ARGV, &parsed.private, 0,
	  "guests that are only counted, and whose memory is never read", "LIST" },
	{ "passive-images", 0, POPT_ARG_ARGV, &parsed.images, 0,
	  "kernels that cannot be named from memory, as DOMAIN=FILE or in the order of "
	  "--passive-domains",
	  "LIST" },
	{ "allow-absent", 0, POPT_ARG_NONE, &parsed.allow_absent, 0,
	  "accept listed guests that have yet to start; private ones only by UUID", NULL },
	{ "xen", 0, POPT_ARG_STRING, &parsed.xen_image, 0, "Xen's symbols (default: ask Xen)",
	  "FILE" },
	{ "vmlinux", 0, POPT_ARG_STRING, &parsed.vmlinux, 0,
	  "dom0's kernel (default: /proc/kallsyms)", "FILE" },
	{ "source", 0, POPT_ARG_STRING | SHOWN, &parsed.source.name, 0, xp_source_names.text,
	  "SOURCE" },
	{ "event", 'e', POPT_ARG_ARGV, &parsed.source.events, 0,
	  "an event from `xenprof events`; only in u(ser), k(ernel) or h(ypervisor); and how many "
	  "make a sample",
	  "NAME[:LAYERS][:COUNT]" },
	{ "frequency", 'F', POPT_ARG_INT | SHOWN, &parsed.source.hz, 0,
	  "samples a second on each CPU", "HZ" },
	{ "no-stacks", 0, POPT_ARG_NONE, &parsed.source.no_stacks, 0, "record no callers", NULL },
	// perf's users type it by habit.
	{ NULL, 'g', POPT_ARG_VAL | POPT_ARGFLAG_DOC_HIDDEN, &parsed.source.no_stacks, 0, NULL,
	  NULL },
	{ "stack-bytes", 0, POPT_ARG_INT, &parsed.source.stack_bytes, 0,
	  "how much of a user stack to unwind (default: all of one up to 65536, or else 16384)",
	  "BYTES" },
	{ "no-waits", 0, POPT_ARG_NONE, &parsed.source.no_waits, 0,
	  "record neither the schedule nor who waited for whom", NULL },
	{ "schedule-rate", 0, POPT_ARG_INT | SHOWN, &parsed.source.schedule_rate, 0,
	  "keep this many of a CPU's switches a second, and beyond that only the sums of waits",
	  "N" },
	{ "ring-pages", 0, POPT_ARG_INT, &parsed.source.ring_pages, 0,
	  "the size of each CPU's rings (default: to suit the rate and Xen's free memory)",
	  "PAGES" },
	{ "max-size", 0, POPT_ARG_INT, &max_megabytes, 0,
	  "keep only the newest part of the recording, within this size", "MIB" },
	{ "quiet", 'q', POPT_ARG_NONE, &parsed.quiet, 0, "show no progress or summary", NULL },
	POPT_TABLEEND
};

/** The first option that was given, of those that only a session of Xen's can obey; or NULL. */
static const char *option_for_xen(const struct xp_options *options)
{
	const struct {
		const char *name;
		const void *value;
	} all[] = {
		{ .name = "--active-domains", .value = options->active },
		{ .name = "--passive-domains", .value = options->passive },
		{ .name = "--private-domains", .value = options->private },
		{ .name = "--passive-images", .value = options->images },
		{ .name = "--xen", .value = options->xen_image },
	};

	for (size_t i = 0; i < XP_COUNT(all); i++)
		if (all[i].value)
			return all[i].name;
	return NULL;
}

static struct xp_error *finish_target(struct xp_options *options)
{
	struct xp_source_options *source = &options->source;

	if (source->pid == INT32_MIN)
		source->pid = 0;
	else
		XP_TRY(xp_check_range("--pid", source->pid, 1, INT32_MAX));
	if (source->pid && is_system_wide)
		return xp_error_remedy(
			xp_error_new(XP_ERR_USAGE, "--pid and --system-wide exclude each other"),
			"give one of them");
	source->follows_command = options->command && !source->pid && !is_system_wide;
	xp_source_choose_side(source);
	XP_TRY(xp_source_check(source));
	if (!xp_source_is_local(source) && source->pid)
		return xp_error_remedy(
			xp_error_new(XP_ERR_USAGE,
		                     "the %s source samples whole CPUs, and takes no --pid",
		                     source->name),
			"leave out --source, or select the process with `xenprof report "
			"--process`");
	if (xp_source_is_local(source) && option_for_xen(options))
		return xp_error_remedy(
			xp_error_new(
				XP_ERR_USAGE,
				"%s is for a session of a whole Xen host, and this one is by perf",
				option_for_xen(options)),
			"leave it out; or run this as root in dom0, with no --pid");
	return NULL;
}

struct xp_error *xp_options_finish(const char *const *command, struct xp_options *out)
{
	*out = parsed;
	out->command = command[0] ? command : NULL;
	XP_TRY(finish_target(out));
	if (isnan(out->seconds))
		out->seconds = 0;
	else
		XP_TRY(xp_check_range("-d", out->seconds, 0.001, MAX_SECONDS));
	XP_TRY(xp_check_range("-F", out->source.hz, 1, XENPROF_MAX_RATE));
	if (out->source.stack_bytes == INT32_MIN)
		out->source.stack_bytes = XENPROF_FIT_USER_STACK;
	else
		XP_TRY(xp_check_range("--stack-bytes", out->source.stack_bytes, 8,
		                      XENPROF_MAX_USER_STACK_BYTES));
	XP_TRY(xp_check_range("--schedule-rate", out->source.schedule_rate, 0, MAX_SCHEDULE_RATE));
	if (max_megabytes)
		XP_TRY(xp_check_range("--max-size", max_megabytes, MIN_MAX_MEGABYTES, INT32_MAX));
	out->max_bytes = (uint64_t)max_megabytes << 20;

	XP_TRY(xp_check_range("--ring-pages", out->source.ring_pages, 0, XENPROF_MAX_RING_PAGES));
	if (out->source.ring_pages & (out->source.ring_pages - 1))
		return xp_error_remedy(
			xp_error_new(XP_ERR_USAGE, "--ring-pages is no power of two"),
			"give one such as 256");
	return NULL;
}
