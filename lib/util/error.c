// SPDX-License-Identifier: GPL-3.0-or-later
// Building and printing errors.
#include "lib/util/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "lib/util/text.h"

#define REMEDY "remedy: "

#define FORMAT_ARGUMENTS(format)                                                                   \
	({                                                                                         \
		char *text_;                                                                       \
		va_list args_;                                                                     \
		va_start(args_, format);                                                           \
		if (vasprintf(&text_, format, args_) < 0)                                          \
			abort();                                                                   \
		va_end(args_);                                                                     \
		text_;                                                                             \
	})

struct xp_error *xp_error_new(enum xp_errc code, const char *format, ...)
{
	struct xp_error *error = xp_alloc(1, sizeof(*error));

	error->code = code;
	error->message = FORMAT_ARGUMENTS(format);
	return error;
}

struct xp_error *xp_error_os(const char *format, ...)
{
	const int os_error = errno;
	XP_AUTO_FREE char *attempt = FORMAT_ARGUMENTS(format);
	struct xp_error *error = xp_error_new(XP_ERR_SYSTEM, "%s: %s", attempt, strerror(os_error));

	error->os_error = os_error;
	return error;
}

struct xp_error *xp_error_wrap(struct xp_error *error, const char *format, ...)
{
	if (!error)
		return NULL;
	XP_AUTO_FREE char *attempt = FORMAT_ARGUMENTS(format);
	XP_AUTO_FREE char *cause = error->message;

	error->message = xp_format("%s: %s", attempt, cause);
	return error;
}

struct xp_error *xp_error_remedy(struct xp_error *error, const char *format, ...)
{
	if (!error)
		return NULL;
	char *remedy = FORMAT_ARGUMENTS(format);

	free(error->remedy);
	error->remedy = remedy;
	return error;
}

struct xp_error *xp_error_from_output(const char *program, const char *output)
{
	XP_AUTO_FREE char *lines = xp_format("%s", output);
	XP_AUTO_FREE char *prefix = xp_format("%s: ", program ?: "");
	const char *cause = NULL, *remedy = NULL;

	for (char *rest = lines, *line; (line = strtok_r(NULL, "\n", &rest));) {
		if (!strncmp(line, prefix, strlen(prefix)))
			line += strlen(prefix);
		if (program ? !strncmp(line, REMEDY, strlen(REMEDY)) : cause != NULL) {
			remedy = line + (program ? strlen(REMEDY) : 0);
		} else {
			// What came before was not fatal.
			cause = line;
			remedy = NULL;
		}
	}
	struct xp_error *error = xp_error_new(XP_ERR_MISMATCH, "%s", cause ?: "it gave no reason");

	return remedy ? xp_error_remedy(error, "%s", remedy) : error;
}

void xp_error_drop(struct xp_error **error)
{
	if (!*error)
		return;
	free((*error)->message);
	free((*error)->remedy);
	free(XP_TAKE(*error));
}

void xp_say(const char *format, ...)
{
	XP_AUTO_FREE char *raw = FORMAT_ARGUMENTS(format);
	XP_AUTO_FREE char *text = xp_printable(raw, strlen(raw));

	fprintf(stderr, "%s: %s\n", program_invocation_short_name, text);
}

int xp_error_report(struct xp_error *error)
{
	if (!error)
		return EXIT_SUCCESS;
	const int status = error->exit_status ?: error->code == XP_ERR_USAGE ? 2 : EXIT_FAILURE;

	xp_say("%s", error->message);
	if (error->remedy)
		xp_say(REMEDY "%s", error->remedy);
	xp_error_drop(&error);
	return status;
}
