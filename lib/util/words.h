// SPDX-License-Identifier: GPL-3.0-or-later
// What users type in lists, and how they name a domain. docs/names.md gives the rules.
#pragma once

#include "lib/util/error.h"

#define XP_HOST_WORD "Xen"
#define XP_ALL_WORD "all" // every guest
#define XP_UUID_BYTES 16

/**
 * The items of @list, which may be NULL, without the spaces around them. A comma stays in its item
 * after a backslash, or within () or <>. The array ends in NULL; free it as g_strfreev() does.
 */
char **xp_list_split(const char *list);
/** @name as it is typed in a list. The caller frees it. */
char *xp_list_escape(const char *name);
/** @text as one word for a shell, in quotes if it needs them. The caller frees it. */
char *xp_shell_word(const char *text);
/** If @item is DOMAIN=FILE, end it after DOMAIN and return FILE. A bare path gives NULL. */
char *xp_list_split_image(char *item);

/** The values that an option takes, as "a, b or c". Shell completion reads that form in --help. */
struct xp_choices {
	char text[512];
	size_t count;
};

/** Add the next of @total choices. */
void xp_choices_add(struct xp_choices *choices, const char *word, size_t total);

/** Whether a domain's bare name would be taken for an id, the host, dom0, all or a table's sum. */
bool xp_name_is_reserved(const char *name, uint32_t domid);
/** NAME, or NAME#DOMID if that is reserved. The caller frees it. */
char *xp_domain_word(const char *name, uint32_t domid);
/** Whether @word is this domain's id, name, NAME#DOMID or NAME#, or `dom0` for that. */
bool xp_word_is_domain(const char *word, const char *name, uint32_t domid);
bool xp_word_has_wildcards(const char *word);
/** Whether @word is `all` and this is a guest, or is a glob that matches its name. */
bool xp_pattern_is_domain(const char *word, const char *name, uint32_t domid);
/** The caller frees it. */
char *xp_uuid_text(const uint8_t *uuid);
bool xp_word_is_a_uuid(const char *word);
/** Whether @word is @uuid, in either case. */
bool xp_word_is_uuid(const char *word, const uint8_t *uuid);
/** Whether @word is a name and no more, and so has to mean one domain at a time. */
bool xp_word_is_bare_name(const char *word);
/** The refusal of @name, which the domains with these two UUIDs have at one time. */
XP_RESULT xp_twins_error(const char *name, const uint8_t *first, const uint8_t *second);
