// SPDX-License-Identifier: GPL-3.0-or-later
// The table of sources, and the choice of one. What is asked for by name works or fails.
#include "coordinator/sources/table.h"

#include <string.h>
#include <unistd.h>

#include "lib/util/hypervisor.h"

extern const struct xp_source_type xp_counters_source, xp_timer_source, xp_poll_source,
	xp_perf_source;

// The best first.
static const struct xp_source_type *const types[] = {
#ifndef XP_WITHOUT_XEN
	&xp_counters_source,
	&xp_timer_source,
	&xp_poll_source,
#endif
	&xp_perf_source,
};

struct xp_choices xp_source_names;

/** Before main(), as --help shows the list. */
static __attribute__((constructor)) void list_names(void)
{
	xp_choices_add(&xp_source_names, "auto", XP_COUNT(types) + 1);
	for (size_t i = 0; i < XP_COUNT(types); i++)
		xp_choices_add(&xp_source_names, types[i]->name, XP_COUNT(types) + 1);
}

static bool is_auto(const struct xp_source_options *options)
{
	return !strcmp(options->name, "auto");
}

static bool wants_counters(const struct xp_source_options *options)
{
	return options->events && (strcmp(options->events[0], "cpu-clock") || options->events[1]);
}

static bool is_candidate(const struct xp_source_type *type, const struct xp_source_options *options)
{
	if (!is_auto(options))
		return !strcmp(options->name, type->name);
	return !type->is_local &&
	       (!options->events || type->counts_events == wants_counters(options));
}

void xp_source_choose_side(struct xp_source_options *options)
{
	const bool is_own_command = options->follows_command && geteuid();

	if (is_auto(options) && (!XP_HAS_XEN || options->pid || is_own_command || !xp_is_dom0()))
		options->name = xp_perf_source.name;
}

bool xp_source_is_local(const struct xp_source_options *options)
{
	for (size_t i = 0; i < XP_COUNT(types); i++)
		if (is_candidate(types[i], options))
			return types[i]->is_local;
	return false;
}

struct xp_error *xp_source_check(const struct xp_source_options *options)
{
	for (size_t i = 0; i < XP_COUNT(types); i++) {
		if (!is_candidate(types[i], options))
			continue;
		if (types[i]->counts_events || !wants_counters(options))
			return NULL;
		return xp_error_remedy(
			xp_error_new(XP_ERR_USAGE, "the %s source counts no events", options->name),
			"leave out -e, or use --source=counters");
	}
	return xp_error_remedy(xp_error_new(XP_ERR_USAGE, "unknown source '%s'", options->name),
	                       "use %s%s", xp_source_names.text,
	                       XP_HAS_XEN ? "" : "; the others are for Xen's dom0");
}

static void explain_choice(struct xp_source *source, const struct xp_source_type *type,
                           struct xp_error *missing)
{
	if (type->drawback) {
		xp_say("%s, so %s", missing->message, type->drawback);
		xp_say("remedy: %s", missing->remedy);
	}
	source->reason = source->reason ?: XP_TAKE(missing->message);
}

struct xp_error *xp_source_open(const struct xp_host *host, const struct xp_source_options *options,
                                struct xp_source **out)
{
	XP_AUTO(xp_error) missing = NULL; // why the best is not there

	XP_TRY(xp_source_check(options));
	for (size_t i = 0; i < XP_COUNT(types); i++) {
		if (!is_candidate(types[i], options))
			continue;
		if (missing && types[i]->drawback && options->refuses_drawbacks)
			break;
		XP_AUTO(xp_error) error = types[i]->open(host, options, out);

		if (!error && missing)
			explain_choice(*out, types[i], missing);
		if (!error || error->code != XP_ERR_NOT_FOUND)
			return XP_TAKE(error);
		missing = missing ?: XP_TAKE(error);
	}
	return XP_TAKE(missing);
}
