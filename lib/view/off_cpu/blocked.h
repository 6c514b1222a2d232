// SPDX-License-Identifier: GPL-3.0-or-later
// Time off the CPU, for people and for scripts: each domain's sleep, and the heaviest stacks.
#pragma once

#include <glib.h>

#include "lib/profile/profile.h"
#include "lib/view/table.h"

/** A row for each chosen domain: idle apart from I/O wait, QEMU, and its blocked threads. */
struct xp_table *xp_sleep_table(struct xp_profile *profile);

/** The @limit heaviest stacks, each with its frames from the outermost, and semicolons between. */
struct xp_table *xp_stacks_table(struct xp_profile *profile, size_t limit);
/** The same for people, a frame to a line, from the innermost. */
void xp_stacks_print(struct xp_profile *profile, size_t limit, FILE *out);

/** Add the header's lines about which time is shown, if that is not CPU time. */
void xp_shown_lines(const struct xp_profile *profile, GPtrArray *lines);
/** The chosen domains whose share of that time is unknown, and why; or NULL. Use g_free(). */
char *xp_unknown_off_cpu(const struct xp_profile *profile);
