// SPDX-License-Identifier: GPL-3.0-or-later
// Some domains' names for a message, as the user would type them.
#include "coordinator/session/name_list.h"

#include "lib/util/words.h"

struct xp_name_list *xp_name_list_new(size_t most)
{
	struct xp_name_list *list = xp_alloc(1, sizeof(*list));

	*list = (struct xp_name_list){ .text = g_string_new(""), .most = most };
	return list;
}

void xp_name_list_drop(struct xp_name_list **list)
{
	if (*list)
		g_string_free((*list)->text, true);
	free(XP_TAKE(*list));
}

void xp_name_list_add(struct xp_name_list *list, const struct xp_domain_info *domain)
{
	if (list->count++ >= list->most)
		return;
	XP_AUTO_FREE char *word = xp_domain_word(domain->name, domain->domid);
	XP_AUTO_FREE char *typed = xp_list_escape(word);

	g_string_append_printf(list->text, "%s%s", list->count > 1 ? ", " : "", typed);
}

const char *xp_name_list_text(struct xp_name_list *list)
{
	if (list->count > list->most)
		g_string_append_printf(list->text, " and %zu more", list->count - list->most);
	return list->text->str;
}
