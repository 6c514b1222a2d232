// SPDX-License-Identifier: GPL-3.0-or-later
// xenprof stat: its options, and when it reads and prints.
#include "coordinator/stat/command.h"

#include <math.h>
#include <poll.h>
#include <string.h>

#include "coordinator/session/signals.h"
#include "coordinator/stat/counting.h"
#include "coordinator/stat/print.h"
#include "lib/util/spawn.h"

#define MAX_SECONDS (366 * 24 * 3600)
#define MIN_INTERVAL 0.01
#define LISTING_PERIOD_NS (500 * XP_NS_PER_MS)
#define TEXT_TOP 15

static double duration = NAN, period = NAN;
static char *format, *output;
static const char **events, **domains;
static int by_name, top = INT_MIN;

static const struct poptOption options[] = {
	{ "duration", 'd', POPT_ARG_DOUBLE, &duration, 0, "stop after this long", "SECONDS" },
	{ "interval", 'I', POPT_ARG_DOUBLE, &period, 0, "print the counts of each such interval",
	  "SECONDS" },
	{ "domain", 0, POPT_ARG_ARGV, &domains, 0,
	  "show only these: names, ids, UUIDs, globs or all", "LIST" },
	{ "event", 'e', POPT_ARG_ARGV, &events, 0,
	  "up to four from `xenprof events` (default: cycles, instructions, cache-misses)",
	  "LIST" },
	{ "by-name", 0, POPT_ARG_NONE, &by_name, 0,
	  "show only the table with a row for each hypercall, exit and kind of event", NULL },
	{ "top", 'n', POPT_ARG_INT, &top, 0,
	  "rows of that table; 0 is all (default: 15 in text, else all)", "N" },
	{ "format", 0, POPT_ARG_STRING, &format, 0, "text, json or csv", "FORMAT" },
	{ "output", 'o', POPT_ARG_STRING, &output, 0, "write here, and not to standard output",
	  "FILE" },
	POPT_TABLEEND,
};

struct run {
	struct xp_stat_view view;
	struct xp_signals signals;
	struct xp_host *host;
	struct xp_counting *counting;
	FILE *out;
};

static void release_run(struct run *run)
{
	xp_signals_end_command(&run->signals);
	xp_counting_drop(&run->counting);
	xp_host_drop(&run->host);
	xp_close(&run->signals.fd);
	g_strfreev(run->view.domains);
	if (run->out && run->out != stdout)
		fclose(run->out);
}

static struct xp_error *read_options(struct xp_stat_view *view)
{
	g_autofree char *list = domains ? g_strjoinv(",", (char **)domains) : NULL;

	if (!isnan(duration))
		XP_TRY(xp_check_range("-d", duration, 0.001, MAX_SECONDS));
	if (!isnan(period))
		XP_TRY(xp_check_range("-I", period, MIN_INTERVAL, MAX_SECONDS));
	if (period > duration)
		return xp_error_remedy(xp_error_new(XP_ERR_USAGE, "-I is longer than -d"),
		                       "give both in seconds");
	XP_TRY(xp_parse_table_format(format, &view->format));
	if (top == INT_MIN)
		top = view->format == XP_TABLE_TEXT ? TEXT_TOP : 0;
	XP_TRY(xp_check_range("--top", top, 0, INT_MAX));
	view->top = top;
	view->by_name = by_name;
	view->has_intervals = !isnan(period);
	view->domains = list ? xp_list_split(list) : NULL;
	return NULL;
}

static struct xp_error *check_domains(const struct run *run)
{
	const struct xp_stat_counts *counts = &run->counting->interval.counts;

	for (char *const *word = run->view.domains; word && *word; word++) {
		bool is_known = xp_word_has_wildcards(*word) || !strcmp(*word, XP_ALL_WORD) ||
		                !g_ascii_strcasecmp(*word, XP_HOST_WORD);

		for (size_t i = 0; i < counts->domains.count; i++)
			is_known |= xp_stat_word_is_domain(*word, counts->domains.items[i]);
		if (!is_known)
			return xp_error_remedy(
				xp_error_new(XP_ERR_NOT_FOUND, "no running domain is '%s'", *word),
				"see `xl list`; a glob also takes guests that start later");
	}
	return NULL;
}

static struct xp_error *print_interval(struct run *run)
{
	XP_TRY(xp_counting_read(run->counting));
	xp_stat_print(&run->counting->interval, &run->view, run->out);
	xp_counting_next_interval(run->counting);
	if (fflush(run->out) || ferror(run->out))
		return xp_error_os("cannot write to %s", output ?: "standard output");
	return NULL;
}

static uint64_t after(uint64_t start_ns, double seconds)
{
	return isnan(seconds) ? UINT64_MAX : start_ns + llround(seconds * XP_NS_PER_S);
}

static void wait_until(struct run *run, uint64_t deadline_ns)
{
	const uint64_t now = xp_monotonic_ns(), left = deadline_ns - XP_MIN(now, deadline_ns);

	ppoll(&(struct pollfd){ .fd = run->signals.fd, .events = POLLIN }, 1,
	      &(struct timespec){ .tv_sec = left / XP_NS_PER_S, .tv_nsec = left % XP_NS_PER_S },
	      NULL);
	xp_signals_read(&run->signals);
}

static struct xp_error *count(struct run *run, const char *const *command)
{
	XP_TRY(xp_counting_start(run->counting));

	const uint64_t start = xp_monotonic_ns(), end = after(start, duration);
	uint64_t next_print = after(start, period), next_listing = start + LISTING_PERIOD_NS;

	if (command[0])
		XP_TRY(xp_spawn(command, NULL, &run->signals.command));
	for (;;) {
		wait_until(run, XP_MIN(XP_MIN(next_print, next_listing), end));

		const uint64_t now = xp_monotonic_ns();

		if (run->signals.must_end || now >= end)
			return print_interval(run);
		if (now >= next_print) {
			XP_TRY(print_interval(run));
			// After a stall, the intervals that were missed are in that one.
			next_print = after(
				start, (floor((double)(now - start) / XP_NS_PER_S / period + 1e-6) +
			                1) * period);
		}
		if (now >= next_listing) {
			XP_TRY(xp_counting_follow_domains(run->counting));
			next_listing = now + LISTING_PERIOD_NS;
		}
	}
}

static struct xp_error *run_stat(const char *const *command)
{
	__attribute__((cleanup(release_run))) struct run run = { .signals.fd = -1 };

	XP_TRY(read_options(&run.view));
	XP_TRY(xp_signals_catch(&run.signals));
	XP_TRY(xp_host_open(&run.host));
	XP_TRY(xp_counting_open(run.host, events, &run.counting));
	XP_TRY(check_domains(&run));
	run.out = output && strcmp(output, "-") != 0 ? fopen(output, "we") : stdout;
	if (!run.out)
		return xp_error_os("cannot write to %s", output);
	if (!command[0] && isnan(duration) && isnan(period))
		xp_say("counting until Ctrl-C");

	struct xp_error *error = count(&run, command);

	// A reader such as `head` has had enough.
	if (error && error->os_error == EPIPE)
		xp_error_drop(&error);
	return error
	               ?: xp_signals_command_failure(&run.signals, command[0],
	                                             "the counts are whole");
}

const struct xp_command xp_stat_command = {
	.name = "stat",
	.summary = "count each domain's hypercalls, exits, events, switches and hardware events",
	.operands = "[-- COMMAND...]",
	.options = options,
	.max_operands = -1,
	.run = run_stat,
};
