// SPDX-License-Identifier: GPL-3.0-or-later
// Reading the configuration. A line that is not understood is an error: it may be the one that
// keeps a guest private.
#include "lib/history/config.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <string.h>

#include "lib/history/config_values.h"
#include "lib/sandbox/fs.h"

#define MAX_CONFIG_BYTES (1 << 20)
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define NO_BREAK_SPACE "\xc2\xa0"
#define SEE_THE_KEYS "`man xenprof` lists the keys"

const char *const xp_store_names[XP_NR_STORES] = {
	[XP_PYROSCOPE] = "pyroscope", [XP_OTLP] = "otlp"
};

#define KEY(text, member, kind, ...)                                                               \
	{                                                                                          \
		.name = (text), .offset = offsetof(struct xp_config, member),                      \
		.type = &xp_##kind##_value, __VA_ARGS__                                            \
	}
#define STORE_KEYS(prefix, store)                                                                  \
	KEY(prefix "-url", stores[store].url, url),                                                \
		KEY(prefix "-token-file", stores[store].token_file, path),                         \
		KEY(prefix "-user", stores[store].user, word),                                     \
		KEY(prefix "-tenant", stores[store].tenant, word)

static const struct key {
	const char *name;
	size_t offset;
	const struct xp_value_type *type;
	const char *usual; // or NULL
} keys[] = {
	// A prime, so that it keeps step with no timer.
	KEY("frequency", hz, rate, .usual = "19"),
	KEY("source", source, source, .usual = "auto"),
	KEY("max-size", max_bytes, size, .usual = "2 GiB"),
	KEY("max-age", max_age_ns, age, .usual = "7d"),
	KEY("active-domains", active, domains),
	KEY("passive-domains", passive, domains),
	KEY("private-domains", private, uuids),
	KEY("listen", listen, address, .usual = "localhost"),
	STORE_KEYS("pyroscope", XP_PYROSCOPE),
	STORE_KEYS("otlp", XP_OTLP),
	KEY("ca-file", ca_file, path),
};

static void *field_of(const struct xp_config *config, const struct key *key)
{
	return (char *)config + key->offset;
}

static const struct key *find_key(char *name)
{
	g_strdelimit(name, "_", '-');
	for (size_t i = 0; i < XP_COUNT(keys); i++)
		if (!g_ascii_strcasecmp(name, keys[i].name))
			return &keys[i];
	return NULL;
}

/** Without its quotes, its comment and the spaces around it. NULL if a quote is left open. */
static char *bare_value(char *text)
{
	text = g_strstrip(text);
	if (*text == '"' || *text == '\'') {
		char *close = strchr(text + 1, *text);

		if (!close || !strchr("#;", close[1 + strspn(close + 1, " \t")]))
			return NULL;
		*close = '\0';
		return text + 1;
	}
	// One that follows no space is part of a name, as in web#3.
	char *end = text;

	while (*end && !(strchr("#;", *end) && (end == text || g_ascii_isspace(end[-1]))))
		end++;
	*end = '\0';
	return g_strstrip(text);
}

static struct xp_error *take_value(struct xp_config *config, const struct key *key, char *text)
{
	const char *value = bare_value(text);

	if (!value || !*value)
		return xp_error_remedy(xp_error_new(XP_ERR_USAGE, "%s %s", key->name,
		                                    value ? "has no value" : "is wrongly quoted"),
		                       "write %s = VALUE, or take the line out", key->name);
	// It may hold a password.
	return xp_error_wrap(key->type->parse(value, field_of(config, key)), "%s%s%s", key->name,
	                     strchr(value, '@') ? "" : " = ", strchr(value, '@') ? "" : value);
}

static struct xp_error *take_line(struct xp_config *config, char *line, bool *is_given)
{
	line = g_strstrip(line);
	if (strchr("#;", *line) || !g_ascii_strcasecmp(line, "[serve]"))
		return NULL;
	char *sign = strpbrk(line, "=:");

	if (!sign)
		return xp_error_remedy(xp_error_new(XP_ERR_USAGE, "'%.60s' is no setting", line),
		                       "write KEY = VALUE, or start a comment with #");
	*sign = '\0';
	const struct key *key = find_key(g_strstrip(line));

	if (!key)
		return xp_error_remedy(xp_error_new(XP_ERR_USAGE, "unknown key '%.60s'", line),
		                       SEE_THE_KEYS);
	if (is_given[key - keys] && !key->type->is_list)
		return xp_error_remedy(xp_error_new(XP_ERR_USAGE, "%s is set twice", key->name),
		                       "take one line out");
	is_given[key - keys] = true;
	return take_value(config, key, sign + 1);
}

static struct xp_error *check_store(const struct xp_store_config *store, const char *name)
{
	if (!store->url && (store->token_file || store->user || store->tenant))
		return xp_error_remedy(
			xp_error_new(XP_ERR_USAGE, "%s has settings, but no URL", name),
			"add %s-url, or take them out", name);
	if (store->user && !store->token_file)
		return xp_error_remedy(xp_error_new(XP_ERR_USAGE, "%s-user has no password", name),
		                       "put it in a file, and name that in %s-token-file", name);
	if (store->token_file && !xp_url_is_confidential(store->url))
		return xp_error_remedy(
			xp_error_new(XP_ERR_USAGE,
		                     "%s's token would cross the network in the clear", name),
			"give %s-url as https://", name);
	return NULL;
}

struct xp_error *xp_config_parse(const char *name, const char *text, size_t size,
                                 struct xp_config **out)
{
	XP_AUTO(xp_config) config = xp_alloc(1, sizeof(*config));
	bool is_given[XP_COUNT(keys)] = { 0 };

	if (memchr(text, '\0', size))
		return xp_error_remedy(
			xp_error_new(XP_ERR_USAGE, "%s is in UTF-16, or is no text", name),
			"save it as UTF-8");
	for (size_t i = 0; i < XP_COUNT(keys); i++)
		if (keys[i].usual)
			XP_TRY(keys[i].type->parse(keys[i].usual, field_of(config, &keys[i])));
	g_autoptr(GString) copy = g_string_new_len(text, (gssize)size);

	g_string_replace(copy, BYTE_ORDER_MARK, "", 0);
	// As in what is pasted from a web page.
	g_string_replace(copy, NO_BREAK_SPACE, " ", 0);
	const char *next = copy->str;

	for (size_t number = 1; *next; number++) {
		g_autofree char *line = g_strndup(next, strcspn(next, "\r\n"));

		next += strlen(line);
		next += g_str_has_prefix(next, "\r\n") ? 2 : *next != '\0';
		XP_TRY(xp_error_wrap(take_line(config, line, is_given), "%s, line %zu", name,
		                     number));
	}
	for (size_t i = 0; i < XP_NR_STORES; i++)
		XP_TRY(xp_error_wrap(check_store(&config->stores[i], xp_store_names[i]), "%s",
		                     name));
	*out = XP_TAKE(config);
	return NULL;
}

struct xp_error *xp_config_read(const char *path, struct xp_config **out)
{
	const char *name = path ?: XP_CONFIG_PATH;
	struct stat status;
	size_t size = 0;

	// A link that leads nowhere is no reason to forget who is private.
	if (!path && lstat(name, &status) && errno == ENOENT)
		return xp_config_parse(name, "", 0, out);
	XP_AUTO_CLOSE int fd = xp_fs_open_regular(name, 0, &status);

	if (fd >= 0 && status.st_size > MAX_CONFIG_BYTES) {
		xp_close(&fd);
		errno = EFBIG;
	}
	XP_AUTO_FREE char *text = fd >= 0 ? xp_read_whole(fd, &size) : NULL;

	if (text)
		return xp_config_parse(name, text, size, out);
	return xp_error_remedy(
		xp_error_new(XP_ERR_USAGE, "cannot read %s: %s", name, strerror(errno)),
		"name a file of at most 1 MiB that you may read, with --config");
}

void xp_config_drop(struct xp_config **config)
{
	for (size_t i = 0; *config && i < XP_COUNT(keys); i++)
		if (keys[i].type->is_string)
			free(*(char **)field_of(*config, &keys[i]));
	free(XP_TAKE(*config));
}

void xp_config_print(const struct xp_config *config, FILE *out)
{
	for (size_t i = 0; i < XP_COUNT(keys); i++) {
		XP_AUTO_FREE char *value = keys[i].type->show(field_of(config, &keys[i]));

		if (value)
			fprintf(out, "%s = %s\n", keys[i].name, value);
	}
}
