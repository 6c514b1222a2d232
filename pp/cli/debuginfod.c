// SPDX-License-Identifier: GPL-3.0-or-later
// Fetching debug files for a command, which may be confined.
#include "pp/cli/debuginfod.h"

#include <limits.h>
#include <string.h>

#include "lib/image/debuginfod.h"

#define FETCH_SECONDS 120
#define MAX_TIMEOUTS 2
#define REQUEST_FETCH XP_FIRST_OWN_REQUEST

/** A server that is not set or does not answer is not tried for every file. */
static char *fetch_directly(const char *build_id)
{
	static unsigned int nr_timeouts;
	static bool has_given_up;
	char *path = NULL;

	if (has_given_up)
		return NULL;
	struct xp_error *error = xp_debuginfod_fetch(build_id, FETCH_SECONDS, &path);

	nr_timeouts += error && error->code == XP_ERR_LIMIT;
	has_given_up =
		nr_timeouts == MAX_TIMEOUTS ||
		(error && (error->code == XP_ERR_USAGE || error->code == XP_ERR_UNSUPPORTED));
	return xp_error_report(error) ? NULL : path;
}

char *xp_fetch_debug_file(const char *build_id)
{
	char fetched[PATH_MAX] = "";
	struct xp_reply reply = { .data = fetched, .size = sizeof(fetched) - 1 };

	if (!xp_is_sandboxed())
		return fetch_directly(build_id);
	if (!xp_sandbox_call(&(struct xp_request){ .type = REQUEST_FETCH, .text = build_id },
	                     &reply))
		return NULL;
	return xp_format("%s", fetched);
}

bool xp_serve_fetch(void *context, const struct xp_request *request, struct xp_reply *reply)
{
	(void)context;
	if (request->type != REQUEST_FETCH)
		return false;
	XP_AUTO_FREE char *path = xp_fetch_debug_file(request->text);

	reply->size = path ? strnlen(path, PATH_MAX) : 0;
	memcpy(reply->data, path ?: "", reply->size);
	return path;
}
