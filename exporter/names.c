// SPDX-License-Identifier: GPL-3.0-or-later
// What metrics and stores know a domain by.
#include "exporter/names.h"

#include <glib.h>

#include "lib/profile/labels.h"
#include "lib/util/words.h"

#define MAX_NAME_CHARACTERS 128L

struct xp_identity xp_identity_of(struct xp_profile *profile, uint32_t domain)
{
	const struct xp_domain_info *info = &profile->recording->domains.items[domain].info;
	const char *whole = *info->name && domain != profile->host ? info->name
	                                                           : profile->domains[domain].label;
	g_autofree char *name =
		g_utf8_substring(whole, 0, XP_MIN(g_utf8_strlen(whole, -1), MAX_NAME_CHARACTERS));
	XP_AUTO_FREE char *uuid = xp_uuid_text(info->uuid);

	return (struct xp_identity){ .name = xp_label(profile, name),
		                     .uuid = xp_label(profile,
		                                      uuid[strspn(uuid, "0-")] ? uuid : "") };
}
