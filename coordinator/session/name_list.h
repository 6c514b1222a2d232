// SPDX-License-Identifier: GPL-3.0-or-later
// Some domains' names for a message, as the user would type them.
#pragma once

#include <glib.h>

#include "lib/recording/recording.h"

#define XP_FEW_NAMES 4

struct xp_name_list {
	GString *text;
	size_t count, most;
};

/** Past @most, domains are only counted. */
struct xp_name_list *xp_name_list_new(size_t most);
void xp_name_list_drop(struct xp_name_list **list);
void xp_name_list_add(struct xp_name_list *list, const struct xp_domain_info *domain);
/** Such as "web, db and 3 more". Call this once, and last. */
const char *xp_name_list_text(struct xp_name_list *list);
