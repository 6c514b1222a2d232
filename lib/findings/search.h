// SPDX-License-Identifier: GPL-3.0-or-later
// What the rules for findings share: the list so far, and the making of commands.
#pragma once

#include "lib/findings/finding.h"
#include "lib/profile/labels.h"

struct xp_search {
	struct xp_profile *profile;
	const char *source; // as for xp_findings_of()
	double ns;          // the time in scope
	XP_ARRAY(struct xp_finding) found;
};

/** Whether @domain is one that the user chose, and not the host. */
static inline bool xp_is_subject(const struct xp_search *search, uint32_t domain)
{
	return domain != search->profile->host && !search->profile->domains[domain].is_left_out;
}

static inline bool xp_is_dom0(const struct xp_search *search, uint32_t domain)
{
	return domain != search->profile->host &&
	       !search->profile->recording->domains.items[domain].info.domid;
}

/** `xenprof report` with @options, for @domain alone unless that is the host. */
const char *xp_report_command_for(const struct xp_search *search, uint32_t domain,
                                  const char *options);
