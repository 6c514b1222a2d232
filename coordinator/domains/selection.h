// SPDX-License-Identifier: GPL-3.0-or-later
// Which domains are active, passive or private, and with which images. A listed domain is followed
// by its UUID, and by its name if that is its own, so that it keeps its place when it boots anew.
#pragma once

#include "coordinator/session/options.h"
#include "lib/recording/recording.h"

struct xp_lists;

/** What the lists say of one domain. */
struct xp_choice {
	enum xp_domain_mode mode;
	const char *image; // the file that was given for it, or NULL
	bool admits_agent; // if it is passive, it turns active when one comes
	bool is_by_name;   // and not by a pattern, or for want of a list
};

/** Of each of @running, only the domid, name and UUID are read. The first is dom0. */
XP_RESULT xp_lists_parse(const struct xp_options *options, const struct xp_domain_info *running,
                         size_t count, struct xp_lists **out);
void xp_lists_drop(struct xp_lists **lists);

struct xp_choice xp_lists_choose(const struct xp_lists *lists, const struct xp_domain_info *domain);
