// SPDX-License-Identifier: GPL-3.0-or-later
// An error that carries its cause and a remedy. NULL is success.
#pragma once

#include "lib/util/base.h"

enum xp_errc {
	XP_ERR_SYSTEM,      // a system call failed; see os_error
	XP_ERR_USAGE,       // the command line is wrong
	XP_ERR_NOT_FOUND,   // no such domain, event, symbol or file
	XP_ERR_MALFORMED,   // input is not what it should be
	XP_ERR_MISMATCH,    // an image is not the one that ran
	XP_ERR_UNSUPPORTED, // this host or version cannot do it
	XP_ERR_BUSY,
	XP_ERR_LIMIT,
};

struct xp_error {
	enum xp_errc code;
	int os_error;
	int exit_status; // if not the usual one
	char *message;   // causes follow it, after colons
	char *remedy;    // or NULL
};

#define XP_RESULT __attribute__((warn_unused_result)) struct xp_error *

/** Return from the calling function if @call fails. */
#define XP_TRY(call)                                                                               \
	do {                                                                                       \
		struct xp_error *failure_ = (call);                                                \
		if (failure_)                                                                      \
			return failure_;                                                           \
	} while (0)

XP_RESULT xp_error_new(enum xp_errc code, const char *format, ...) XP_PRINTF(2)
	__attribute__((returns_nonnull));
/** An error from errno, whose text is appended. */
XP_RESULT xp_error_os(const char *format, ...) XP_PRINTF(1) __attribute__((returns_nonnull));
/** Put what was being attempted in front of @error's message. NULL passes through. */
XP_RESULT xp_error_wrap(struct xp_error *error, const char *format, ...) XP_PRINTF(2);
/** Set or replace the remedy. NULL passes through. */
XP_RESULT xp_error_remedy(struct xp_error *error, const char *format, ...) XP_PRINTF(2);
/**
 * The error with which another of our programs ended: what xp_error_report() printed as @program,
 * or if that is NULL, a line of cause and then perhaps one of remedy.
 */
XP_RESULT xp_error_from_output(const char *program, const char *output);
void xp_error_drop(struct xp_error **error);

/** Print and release @error. Returns the exit status: 0 for NULL, 2 for usage, else 1. */
int xp_error_report(struct xp_error *error);
/** Print a line to stderr after the program's name, safe for a terminal. */
void xp_say(const char *format, ...) XP_PRINTF(1);
