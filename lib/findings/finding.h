// SPDX-License-Identifier: GPL-3.0-or-later
// One thing that an operator should be told.
#pragma once

/** Its texts are the profile's labels: printable, and otherwise unescaped. */
struct xp_finding {
	const char *kind;   // a word for scripts, such as cap
	const char *domain; // the label of the one that it is about
	const char *text, *evidence;
	const char *command; // for a shell
	double ns;           // the time that it is about
};
