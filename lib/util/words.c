// SPDX-License-Identifier: GPL-3.0-or-later
// What users type in lists, and how they name a domain.
#include "lib/util/words.h"

#include <glib.h>
#include <ctype.h>
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define DIGITS "0123456789"
#define OPERATOR "operator"
#define HEX(digits) "%*" #digits "[0-9a-fA-F]"
#define UUID_LENGTH 36

/** The length of the bracketed text that starts at @text, or 0 if the bracket is not closed. */
static size_t bracketed_length(const char *text)
{
	const char closing = *text == '(' ? ')' : '>';
	size_t depth = 0;

	for (const char *c = text; *c; c++) {
		depth += *c == *text;
		if (*c == closing && !--depth)
			return c + 1 - text;
	}
	return 0;
}

/** How much of the text at @c cannot be divided. */
static size_t token_length(const char *c)
{
	if (!strncmp(c, OPERATOR, strlen(OPERATOR)))
		return strlen(OPERATOR) + strspn(c + strlen(OPERATOR), "<");
	if (*c == '(' || *c == '<')
		return bracketed_length(c) ?: 1;
	return c[0] == '\\' && c[1] == ',' ? 2 : 1;
}

static char *copy_item(const char *start, const char *end)
{
	char *item = xp_alloc(end - start + 1, 1), *out = item;

	while (start < end && isspace((unsigned char)*start))
		start++;
	while (start < end && isspace((unsigned char)end[-1]))
		end--;
	for (; start < end; start++)
		if (start[0] != '\\' || start[1] != ',')
			*out++ = *start;
	return item;
}

char **xp_list_split(const char *list)
{
	XP_ARRAY(char *) items = { 0 };

	for (const char *start = list, *c = list; list && *list; start = ++c) {
		while (*c && *c != ',')
			c += token_length(c);
		XP_PUSH(&items, copy_item(start, c));
		if (!*c)
			break;
	}
	XP_PUSH(&items, NULL);
	return items.items;
}

char *xp_list_escape(const char *name)
{
	char *word = xp_alloc(2 * strlen(name) + 1, 1);

	for (char *out = word; *name; *out++ = *name++)
		if (*name == ',')
			*out++ = '\\';
	return word;
}

char *xp_shell_word(const char *text)
{
	XP_ARRAY(char) word = { 0 };
	bool is_plain = *text;

	XP_PUSH(&word, '\'');
	for (const char *c = text; *c; c++) {
		is_plain &= isalnum((unsigned char)*c) || strchr("_-+.,:/@%", *c);
		if (*c == '\'')
			memcpy(XP_EXTEND(&word, 3), (char[]){ '\'', '\\', '\'' }, 3);
		XP_PUSH(&word, *c);
	}
	XP_PUSH(&word, '\'');
	XP_PUSH(&word, '\0');
	return is_plain ? strcpy(word.items, text) : word.items; // NOLINT: it is the shorter
}

char *xp_list_split_image(char *item)
{
	char *equals = strchr(item, '=');

	// A path may hold '=', and a domain's name may hold '/'.
	if (!equals || (memchr(item, '/', equals - item) &&
	                (*item == '/' || *item == '.' || !access(item, F_OK))))
		return NULL;
	*equals = '\0';
	return equals + 1;
}

static bool is_digits(const char *text)
{
	return !text[strspn(text, DIGITS)];
}

bool xp_word_is_a_uuid(const char *word)
{
	int length = 0;

	sscanf(word, HEX(8) "-" HEX(4) "-" HEX(4) "-" HEX(4) "-" HEX(12) "%n", &length);
	return length == UUID_LENGTH && !word[length];
}

/** Whether @word means something other than a domain of that name. */
static bool is_no_name(const char *word)
{
	const char *hash = strrchr(word, '#');

	return is_digits(hash ? hash + 1 : word) || !strcasecmp(word, XP_HOST_WORD) ||
	       !strcmp(word, "dom0") || !strcmp(word, XP_ALL_WORD);
}

void xp_choices_add(struct xp_choices *choices, const char *word, size_t total)
{
	if (choices->count++)
		g_strlcat(choices->text, choices->count < total ? ", " : " or ",
		          sizeof(choices->text));
	g_strlcat(choices->text, word, sizeof(choices->text));
}

bool xp_name_is_reserved(const char *name, uint32_t domid)
{
	if (!*name || (!domid && !strcmp(name, "dom0")))
		return false;
	return is_no_name(name) || !strcasecmp(name, "total");
}

char *xp_domain_word(const char *name, uint32_t domid)
{
	return xp_name_is_reserved(name, domid) ? xp_format("%s#%u", name, domid)
	                                        : xp_format("%s", name);
}

static bool is_id(const char *text, uint32_t domid)
{
	return *text && is_digits(text) && strtoull(text, NULL, 10) == domid;
}

bool xp_word_is_domain(const char *word, const char *name, uint32_t domid)
{
	const char *hash = strrchr(word, '#');

	if (!is_no_name(word))
		return !strcmp(word, name);
	if (!hash)
		return is_id(word, domid) || (!domid && !strcmp(word, "dom0"));
	return strlen(name) == (size_t)(hash - word) && !memcmp(word, name, hash - word) &&
	       (!hash[1] || is_id(hash + 1, domid));
}

bool xp_word_has_wildcards(const char *word)
{
	return strpbrk(word, "*?[\\");
}

bool xp_pattern_is_domain(const char *word, const char *name, uint32_t domid)
{
	return strcmp(word, XP_ALL_WORD) ? xp_word_has_wildcards(word) && !fnmatch(word, name, 0)
	                                 : domid;
}

char *xp_uuid_text(const uint8_t *uuid)
{
	XP_AUTO_FREE char *hex = xp_hex(uuid, XP_UUID_BYTES);

	return xp_format("%.8s-%.4s-%.4s-%.4s-%.12s", hex, hex + 8, hex + 12, hex + 16, hex + 20);
}

bool xp_word_is_uuid(const char *word, const uint8_t *uuid)
{
	XP_AUTO_FREE char *text = xp_uuid_text(uuid);

	return !strcasecmp(word, text);
}

bool xp_word_is_bare_name(const char *word)
{
	return !is_no_name(word) && !xp_word_is_a_uuid(word);
}

struct xp_error *xp_twins_error(const char *name, const uint8_t *first, const uint8_t *second)
{
	XP_AUTO_FREE char *one = xp_uuid_text(first);
	XP_AUTO_FREE char *other = xp_uuid_text(second);
	XP_AUTO_FREE char *typed = xp_list_escape(name);

	return xp_error_remedy(
		xp_error_new(XP_ERR_USAGE, "more than one domain is called '%s'", name),
		"give one by its UUID, such as %s or %s; or all of them as '%s#'", one, other,
		typed);
}
