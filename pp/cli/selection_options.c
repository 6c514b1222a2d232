// SPDX-License-Identifier: GPL-3.0-or-later
// The options that every reading command shares: which part of a recording, and with what images.
#include "pp/cli/selection_options.h"

#include <glib.h>

#include "lib/profile/time/clock_text.h"
#include "lib/util/words.h"
#include "pp/cli/debuginfod.h"
#include "pp/cli/roots.h"

static struct {
	struct xp_selection selection;
	const char *time, *last;
	int uses_debuginfod;
} given;

#define OPTION(name, field, help, value)                                                           \
	{                                                                                          \
		name, '\0', POPT_ARG_STRING, &given.field, 0, help, value                          \
	}

const struct poptOption xp_selection_options[] = {
	OPTION("domain", selection.domain, "only these domains, by name, id or UUID", "LIST"),
	OPTION("layer", selection.layer, "only xen, kernel, user, idle, lost or unobserved",
	       "LIST"),
	OPTION("process", selection.process, "only processes with these names", "LIST"),
	OPTION("thread", selection.thread, "only threads with these names", "LIST"),
	OPTION("pid", selection.pid, "only these processes", "LIST"),
	OPTION("tid", selection.tid, "only these threads", "LIST"),
	OPTION("cgroup", selection.cgroup, "only these cgroups, and those below them", "LIST"),
	OPTION("container", selection.container, "only these containers, by id or name", "LIST"),
	OPTION("image", selection.image, "only samples in these binaries", "LIST"),
	OPTION("symbol", selection.symbol, "only samples in these functions", "LIST"),
	OPTION("vcpu", selection.vcpu, "only these vCPUs, such as 0,2-3", "LIST"),
	OPTION("cpu", selection.cpu, "only these physical CPUs", "LIST"),
	OPTION("event", selection.event, "this event, and not the first", "NAME"),
	OPTION("host", selection.host, "only the recordings of these hosts", "LIST"),
	OPTION("time", time, "only this time: 02:10-02:15, with dates or not, or seconds: 1.5-3",
	       "FROM-TO"),
	OPTION("last", last, "only this much of the end, such as 90s, 5m or 2h", "LENGTH"),
	OPTION("xen", selection.images.xen, "Xen's image", "FILE"),
	OPTION("vmlinux", selection.images.vmlinux, "dom0's kernel image", "FILE"),
	OPTION("passive-images", selection.images.passive,
	       "guests' kernels, in order or as DOMAIN=FILE", "LIST"),
	OPTION("binaries", selection.images.binaries,
	       "programs, modules, debug files or directories of them, matched by build-id",
	       "LIST"),
	OPTION("perf-map", selection.images.perf_maps,
	       "JITs' perf-PID.map files, each as FILE or DOMAIN=FILE", "LIST"),
	OPTION("root", selection.images.search.root,
	       "guests' mounted disks, or copies of their files", "DIR,..."),
	{ "debuginfod", '\0', POPT_ARG_NONE, &given.uses_debuginfod, 0,
	  "fetch missing debug files from the servers in DEBUGINFOD_URLS", NULL },
	POPT_TABLEEND
};

static struct xp_error *parse_last(const char *text, struct xp_period *period)
{
	*period = xp_period_last(0);
	if (given.time)
		return xp_error_remedy(
			xp_error_new(XP_ERR_USAGE, "--time and --last both choose the time"),
			"give one of them");
	if (xp_parse_duration(text, &period->length_ns) && period->length_ns)
		return NULL;
	return xp_error_remedy(xp_error_new(XP_ERR_USAGE, "'%s' is not a length of time", text),
	                       "give one such as 90s, 5m, 2h or 1d");
}

struct xp_image_options xp_given_images(void)
{
	struct xp_image_options images = given.selection.images;

	images.search.fetch = given.uses_debuginfod ? xp_fetch_debug_file : NULL;
	images.search.layers = xp_container_layers(images.search.root);
	images.warn = xp_say;
	return images;
}

struct xp_error *xp_given_selection(struct xp_selection *out)
{
	*out = given.selection;
	out->images = xp_given_images();
	if (given.last)
		return parse_last(given.last, &out->period);
	return given.time ? xp_period_parse(given.time, &out->period) : NULL;
}

char *xp_given_arguments(const char *const *paths)
{
	GString *text = g_string_new(NULL);

	for (; *paths; paths++) {
		XP_AUTO_FREE char *word = xp_shell_word(*paths);

		g_string_append_printf(text, " %s%s", **paths == '-' ? "./" : "", word);
	}
	for (const struct poptOption *option = xp_selection_options; option->longName; option++) {
		const char *value =
			option->argInfo == POPT_ARG_STRING ? *(char **)option->arg : NULL;
		XP_AUTO_FREE char *word = value ? xp_shell_word(value) : NULL;

		if (word && option->arg != &given.selection.domain)
			g_string_append_printf(text, " --%s=%s", option->longName, word);
	}
	if (given.uses_debuginfod)
		g_string_append(text, " --debuginfod");
	return g_strchug(g_string_free(text, false));
}
