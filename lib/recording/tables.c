// SPDX-License-Identifier: GPL-3.0-or-later
// A recording as it is held in memory.
#include "lib/recording/tables.h"

uint32_t xp_recording_add_string(struct xp_recording *recording, const char *text)
{
	return *text ? xp_intern_string(&recording->strings, text, strlen(text)) : 0;
}

uint32_t xp_recording_host(const struct xp_recording *recording)
{
	for (uint32_t i = 1; i < recording->domains.count; i++)
		if (recording->domains.items[i].info.mode == XP_DOMAIN_HOST)
			return i;
	return 0;
}

const char *xp_mode_name(enum xp_domain_mode mode)
{
	static const char *const names[] = {
		[XP_DOMAIN_HOST] = "host",       [XP_DOMAIN_ACTIVE] = "active",
		[XP_DOMAIN_PASSIVE] = "passive", [XP_DOMAIN_UNLISTED] = "unlisted",
		[XP_DOMAIN_PRIVATE] = "private",
	};

	return names[mode];
}
