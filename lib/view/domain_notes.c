// SPDX-License-Identifier: GPL-3.0-or-later
// The header's lines about particular domains, kept short for a host with hundreds.
#include "lib/view/domain_notes.h"

#define DOMAINS_IN_LIST 4

struct list {
	const char *labels[DOMAINS_IN_LIST];
	size_t count;
};

static void add_domain(struct list *list, const struct xp_profile *profile, size_t domain)
{
	if (list->count < DOMAINS_IN_LIST)
		list->labels[list->count] = profile->domains[domain].label;
	list->count++;
}

static char *list_text(const struct list *list)
{
	GString *text = g_string_new(NULL);

	for (size_t i = 0; i < XP_MIN(list->count, DOMAINS_IN_LIST); i++)
		g_string_append_printf(text, "%s%s", i ? ", " : "", list->labels[i]);
	if (list->count > DOMAINS_IN_LIST)
		g_string_append_printf(text, " and %zu more", list->count - DOMAINS_IN_LIST);
	return g_string_free(text, false);
}

void xp_named_by_line(const struct xp_profile *profile, GPtrArray *lines)
{
	struct list by_agent = { 0 }, from_memory = { 0 };

	for (size_t i = 1; i < profile->recording->domains.count; i++) {
		const struct xp_domain_info *info = &profile->recording->domains.items[i].info;

		if (info->look == XP_LOOK_LINUX || info->look == XP_LOOK_WINDOWS)
			add_domain(&from_memory, profile, i);
		else if (info->mode == XP_DOMAIN_ACTIVE && profile->domains[i].has_threads)
			add_domain(&by_agent, profile, i);
	}
	g_autofree char *read = list_text(&from_memory), *asked = list_text(&by_agent);

	if (from_memory.count)
		g_ptr_array_add(lines, xp_format("Named:    from memory (%s)%s%s%s", read,
		                                 by_agent.count ? " and by agents (" : "", asked,
		                                 by_agent.count ? ")" : ""));
}

static void add_note(const struct xp_profile *profile, GPtrArray *lines, const struct list *list,
                     const char *note)
{
	g_autofree char *domains = list_text(list);

	if (list->count && xp_is_one_machine(profile))
		g_ptr_array_add(lines, xp_format("Note:     %s", note));
	else if (list->count)
		g_ptr_array_add(lines, xp_format("Note:     %s: %s", domains, note));
}

void xp_domain_note_lines(const struct xp_profile *profile, GPtrArray *lines)
{
	struct xp_intern notes = { 0 };
	XP_AUTO_FREE struct list *lists =
		xp_alloc(profile->recording->domains.count, sizeof(*lists));
	struct list unused = { 0 };

	for (size_t i = 1; i < profile->recording->domains.count; i++) {
		const struct xp_domain_info *info = &profile->recording->domains.items[i].info;

		if (info->has_unused_agent)
			add_domain(&unused, profile, i);
		// One Unnamed line counts all the guests that lack an image.
		if (!*info->note || g_str_has_prefix(info->note, XP_NOTE_NO_IMAGE))
			continue;
		const uint32_t id = xp_intern_string(&notes, info->note, strlen(info->note));

		add_domain(&lists[id - 1], profile, i);
	}
	for (uint32_t id = 1; id <= notes.count; id++)
		add_note(profile, lines, &lists[id - 1], xp_intern_key(&notes, id));
	add_note(profile, lines, &unused,
	         "an agent was running, but was not used; --active-domains=all would use it");
	xp_intern_clear(&notes);
}
