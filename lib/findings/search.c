// SPDX-License-Identifier: GPL-3.0-or-later
// Commands that work as they are printed, whatever a guest is called.
#include "lib/findings/search.h"

#include <glib.h>

#include "lib/profile/match.h"
#include "lib/util/words.h"

static bool picks(const struct xp_profile *profile, const char *word, uint32_t domain)
{
	g_auto(GStrv) items = xp_list_split(word);
	XP_AUTO(xp_error) twins = items[0] ? xp_refuse_twins(profile, items[0]) : NULL;

	return items[0] && !items[1] && !twins && xp_domain_matches(profile, domain, items[0]);
}

/** Its name, unless a list cannot hold that, as when it starts with a space. */
static char *word_for(const struct xp_profile *profile, uint32_t domain)
{
	static const uint8_t no_uuid[XP_UUID_BYTES];
	const struct xp_domain_info *info = &profile->recording->domains.items[domain].info;
	XP_AUTO_FREE char *name = xp_list_escape(profile->domains[domain].label);

	if (picks(profile, name, domain))
		return XP_TAKE(name);
	return memcmp(info->uuid, no_uuid, sizeof(no_uuid)) ? xp_uuid_text(info->uuid)
	                                                    : xp_format("%u", info->domid);
}

const char *xp_report_command_for(const struct xp_search *search, uint32_t domain,
                                  const char *options)
{
	struct xp_profile *profile = search->profile;
	XP_AUTO_FREE char *word = domain == profile->host ? NULL : word_for(profile, domain);
	XP_AUTO_FREE char *quoted = word ? xp_shell_word(word) : NULL;
	XP_AUTO_FREE char *command =
		xp_format("xenprof report%s%s%s%s %s", *search->source ? " " : "", search->source,
	                  word ? " --domain=" : "", quoted ?: "", options);

	return xp_label(profile, command);
}
