// SPDX-License-Identifier: GPL-3.0-or-later
// Matching what a user typed against a recording's names.
#include "lib/profile/match.h"

#include <fnmatch.h>
#include <glib.h>

#include "lib/util/words.h"

#define DOMAINS_IN_REMEDY 20

struct xp_patterns {
	GStrv items;
	bool *are_globs;
};

size_t xp_length_without_clone(const char *name)
{
	static const char *const clones[] = { ".isra.", ".constprop.", ".part.",
		                              ".cold",  ".llvm.",      ".lto_priv." };

	for (const char *dot = strchr(name, '.'); dot; dot = strchr(dot + 1, '.'))
		for (size_t i = 0; i < XP_COUNT(clones); i++)
			if (g_str_has_prefix(dot, clones[i]))
				return dot - name;
	return strlen(name);
}

static bool whole_matches(const char *item, bool is_glob, const char *text)
{
	return !(is_glob ? fnmatch(item, text, 0) : strcmp(item, text));
}

static bool part_matches(const char *item, bool is_glob, const char *text)
{
	const char *separator = strrchr(text, *text == '/' ? '/' : '#');

	return whole_matches(item, is_glob, text) ||
	       (separator && whole_matches(item, is_glob, separator + 1));
}

static bool item_matches(const char *item, bool is_glob, const char *text)
{
	const size_t length = xp_length_without_clone(text);
	g_autofree char *original = text[length] ? g_strndup(text, length) : NULL;

	return !strcmp(item, text) || part_matches(item, is_glob, text) ||
	       (original && part_matches(item, is_glob, original));
}

static bool is_glob(const struct xp_recording *recording, const char *item)
{
	// As a glob, [lost] would be any name of one of those letters.
	if (!xp_word_has_wildcards(item) ||
	    (*item == '[' && !strpbrk(item, "*?") && g_str_has_suffix(item, "]")))
		return false;
	for (uint32_t id = 1; id <= recording->strings.count; id++)
		if (strstr(xp_string_at(recording, id), item) &&
		    item_matches(item, false, xp_string_at(recording, id)))
			return false;
	return true;
}

struct xp_patterns *xp_patterns_new(const struct xp_profile *profile, const char *list)
{
	struct xp_patterns *patterns = xp_alloc(1, sizeof(*patterns));

	patterns->items = xp_list_split(list);
	patterns->are_globs = xp_alloc(g_strv_length(patterns->items) + 1, sizeof(bool));
	for (size_t i = 0; patterns->items[i]; i++)
		patterns->are_globs[i] = is_glob(profile->recording, patterns->items[i]);
	return patterns;
}

void xp_patterns_drop(struct xp_patterns **patterns)
{
	if (!*patterns)
		return;
	g_strfreev((*patterns)->items);
	free((*patterns)->are_globs);
	free(XP_TAKE(*patterns));
}

bool xp_patterns_match(const struct xp_patterns *patterns, const char *text)
{
	for (size_t i = 0; patterns->items[i]; i++)
		if (item_matches(patterns->items[i], patterns->are_globs[i], text))
			return true;
	return false;
}

bool xp_parse_range(const char *text, uint64_t *low, uint64_t *high)
{
	g_auto(GStrv) ends = g_strsplit(text, "-", 2);

	return ends[0] && g_ascii_string_to_unsigned(ends[0], 10, 0, UINT32_MAX, low, NULL) &&
	       g_ascii_string_to_unsigned(ends[1] ?: ends[0], 10, *low, UINT32_MAX, high, NULL);
}

bool xp_numbers_match(const char *list, const char *text)
{
	g_auto(GStrv) ranges = xp_list_split(list);
	const uint64_t number = strtoull(text, NULL, 10);
	uint64_t low, high;

	for (char **range = ranges; *text && *range; range++)
		if (xp_parse_range(*range, &low, &high) && number >= low && number <= high)
			return true;
	return false;
}

static bool is_called(const struct xp_profile *profile, uint32_t domain, const char *name)
{
	const struct xp_domain_info *info = &profile->recording->domains.items[domain].info;

	if (domain == profile->host)
		return !g_ascii_strcasecmp(name, profile->domains[domain].label);
	return !strcmp(name, profile->domains[domain].label) ||
	       xp_word_is_domain(name, info->name, info->domid);
}

bool xp_domain_matches(const struct xp_profile *profile, uint32_t domain, const char *name)
{
	const struct xp_domain_info *info = &profile->recording->domains.items[domain].info;

	if (is_called(profile, domain, name))
		return true;
	if (domain == profile->host)
		return false;
	if (!xp_pattern_is_domain(name, info->name, info->domid))
		return xp_word_is_uuid(name, info->uuid);
	for (uint32_t other = 1; other < profile->recording->domains.count; other++)
		if (is_called(profile, other, name))
			return false;
	return true;
}

struct xp_error *xp_refuse_twins(const struct xp_profile *profile, const char *name)
{
	const struct xp_domain *domains = profile->recording->domains.items;

	for (size_t i = 1; xp_word_is_bare_name(name) && i < profile->recording->domains.count;
	     i++) {
		const uint32_t *twins = profile->domains[i].twins;

		if (twins[0] && !strcmp(name, domains[i].info.name))
			return xp_twins_error(name, domains[twins[0]].info.uuid,
			                      domains[twins[1]].info.uuid);
	}
	return NULL;
}

struct xp_error *xp_unknown_domain(const struct xp_profile *profile, const char *name)
{
	const size_t count = profile->recording->domains.count - !profile->has_host;
	g_autoptr(GString) names = g_string_new(NULL);

	for (size_t i = 1; i < XP_MIN(count, DOMAINS_IN_REMEDY); i++) {
		XP_AUTO_FREE char *typed = xp_list_escape(profile->domains[i].label);

		g_string_append_printf(names, "%s%s", i > 1 ? ", " : "", typed);
	}
	return xp_error_remedy(
		xp_error_new(XP_ERR_NOT_FOUND, "%s has no domain '%s'", profile->path, name),
		"choose among %s%s", names->str, count > DOMAINS_IN_REMEDY ? " and others" : "");
}

struct xp_error *xp_unknown_symbol(const struct xp_profile *profile, const char *name)
{
	return xp_error_remedy(
		xp_error_new(XP_ERR_NOT_FOUND, "%s has no sample in '%s'", profile->path, name),
		"`xenprof report --by=symbol` lists the names; a glob such as '*copy*' works too");
}
