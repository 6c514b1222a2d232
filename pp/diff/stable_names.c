// SPDX-License-Identifier: GPL-3.0-or-later
// Names that stay the same from one recording to the next, for comparing two.
#include "pp/diff/stable_names.h"

#include <string.h>

#include "lib/profile/labels.h"
#include "lib/profile/match.h"
#include "lib/util/words.h"

static const char *find_stable_label(struct xp_profile *profile, uint32_t domain)
{
	const struct xp_domain_info *info = &profile->recording->domains.items[domain].info;

	if (!*info->name || domain == profile->host)
		return profile->domains[domain].label;
	if (profile->domains[domain].twins[0]) {
		XP_AUTO_FREE char *uuid = xp_uuid_text(info->uuid);

		return xp_label_format(profile, "%s (%s)", info->name, uuid);
	}
	if (!strcmp(info->name, profile->domains[domain].label))
		return profile->domains[domain].label;
	return xp_name_is_reserved(info->name, info->domid)
	               ? xp_label_format(profile, "%s#", info->name)
	               : xp_label(profile, info->name);
}

const char *xp_stable_domain_label(struct xp_profile *profile, uint32_t domain)
{
	const char **label = &profile->domains[domain].stable_label;

	return *label = *label ?: find_stable_label(profile, domain);
}

static const char *stable_domain(struct xp_profile *profile, const struct xp_entry *entry)
{
	return xp_stable_domain_label(profile, entry->domain);
}

static const char *stable_bill(struct xp_profile *profile, const struct xp_entry *entry)
{
	return xp_stable_domain_label(profile, xp_payer_of(profile, entry));
}

static const char *stable_serves(struct xp_profile *profile, const struct xp_entry *entry)
{
	return xp_payer_of(profile, entry) == entry->domain ? xp_no_label
	                                                    : stable_bill(profile, entry);
}

const char *xp_stable_symbol_label(struct xp_profile *profile, uint32_t frame, unsigned int layer)
{
	if (!frame || !xp_frame_at(profile->recording, frame)->symbol)
		return xp_layer_placeholders[layer];
	const char *label = xp_symbol_label(profile, frame), *hash = strrchr(label, '#');
	const char *name = hash && layer == XP_LAYER_XEN ? hash + 1 : label;
	const int length = xp_length_without_clone(name);

	return name == label && !name[length] ? label
	                                      : xp_label_format(profile, "%.*s", length, name);
}

static const char *stable_symbol(struct xp_profile *profile, const struct xp_entry *entry)
{
	return xp_stable_symbol_label(profile, entry->frame, entry->layer);
}

void xp_use_stable_keys(struct xp_keys *keys)
{
	static const struct xp_key stable[] = {
		{ .name = "domain", .of = stable_domain },
		{ .name = "bill", .of = stable_bill },
		{ .name = "serves", .of = stable_serves },
		{ .name = "symbol", .of = stable_symbol, .is_of_frame = true }
	};

	for (size_t i = 0; i < XP_COUNT(stable); i++)
		if (xp_keys_find(keys, stable[i].name) >= 0)
			keys->items[xp_keys_find(keys, stable[i].name)] = &stable[i];
}
