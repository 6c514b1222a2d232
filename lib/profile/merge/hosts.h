// SPDX-License-Identifier: GPL-3.0-or-later
// The hosts of a merged profile, and the times that were recorded of each.
#pragma once

#include "lib/profile/profile.h"

struct xp_host_part {
	uint64_t session_start_ns;
	struct xp_span span, shown; // on its samples' clock, and since 1970
	const char *path;
};

struct xp_merged_host {
	const char *name;  // as it was recorded
	const char *label; // with #2 and so on, for other hosts of that name
	uint32_t nr_cpus;
	uint64_t covered_ns;
	XP_ARRAY(struct xp_host_part) parts;
};

typedef XP_ARRAY(struct xp_merged_host) xp_merged_hosts;

/** A string that lasts as long as @profile. It takes @text. */
const char *xp_merged_text(struct xp_profile *profile, char *text);

/** Add @part to its host, and give that host's index. Fails if it repeats an earlier part. */
XP_RESULT xp_hosts_add(xp_merged_hosts *hosts, struct xp_profile *merged,
                       const struct xp_profile *part, uint32_t *out);
/** Put the hosts' names, CPUs and gaps in @merged, and its start and end. */
void xp_hosts_finish(xp_merged_hosts *hosts, struct xp_profile *merged);
void xp_hosts_clear(xp_merged_hosts *hosts);
