// SPDX-License-Identifier: GPL-3.0-or-later
// Parsing and showing each kind of value in the configuration.
#include "lib/history/config_values.h"

#include <glib.h>
#include <inttypes.h>
#include <string.h>

#include "lib/history/address.h"
#include "lib/util/words.h"

#define MAX_HZ 1000
#define MIB (1ULL << 20)
#define MAX_BYTES (1ULL << 40)
#define MINUTE_NS (60 * XP_NS_PER_S)
#define DAY_NS (MINUTE_NS * 60 * 24)
#define MAX_AGE_NS (366 * DAY_NS)

/** A table of these has the largest first, and ends in zeros. */
struct unit {
	const char *names; // in lower case, each between bars
	const char *shown;
	uint64_t size;
};

static const struct unit rates[] = { { "||hz|", "", 1 }, { 0 } };
static const struct unit sizes[] = {
	{ "|t|tb|tib|", " TiB", MIB << 20 },
	{ "|g|gb|gib|", " GiB", MIB << 10 },
	{ "||m|mb|mib|", " MiB", MIB },
	{ 0 },
};
static const struct unit ages[] = {
	{ "|w|week|weeks|", NULL, 7 * DAY_NS },
	{ "|d|day|days|", "d", DAY_NS },
	{ "|h|hour|hours|", "h", 60 * MINUTE_NS },
	{ "|m|min|minute|minutes|", "m", MINUTE_NS },
	{ 0 },
};

static struct xp_error *refuse(const char *cause, const char *remedy)
{
	return xp_error_remedy(xp_error_new(XP_ERR_USAGE, "%s", cause), "%s", remedy);
}

/** The result is a whole number of the smallest unit. */
static bool parse_amount(const char *text, const struct unit *units, uint64_t most, uint64_t *out)
{
	const size_t whole = strspn(text, "0123456789");
	const size_t fraction = text[whole] == '.' ? strspn(text + whole + 1, "0123456789") : 0;
	const char *rest = text + whole + (fraction ? fraction + 1 : 0);
	g_autofree char *name = g_ascii_strdown(rest + strspn(rest, " \t"), -1);
	XP_AUTO_FREE char *word = xp_format("|%s|", name);
	uint64_t size = 0, least = 1;

	for (; units->names; units++) {
		size = strstr(units->names, word) && !strchr(name, '|') ? units->size : size;
		least = XP_MAX(units->size, 1);
	}
	const double amount = size ? g_ascii_strtod(text, NULL) * (double)size : 0;

	// In some countries 1.000 is a thousand.
	if (!whole || fraction > 2 || amount < (double)least || amount > (double)most)
		return false;
	*out = (uint64_t)amount / least * least;
	return true;
}

static char *show_amount(uint64_t amount, const struct unit *units)
{
	while (!units->shown || amount % units->size)
		units++;
	return xp_format("%" PRIu64 "%s", amount / units->size, units->shown);
}

static struct xp_error *parse_rate(const char *text, void *field)
{
	return !strchr(text, '.') && parse_amount(text, rates, MAX_HZ, field)
	               ? NULL
	               : refuse("that is no rate for a service",
	                        "give from 1 to 1000 samples a second; `xenprof record` goes "
	                        "higher");
}

static char *show_rate(const void *field)
{
	return show_amount(*(const uint64_t *)field, rates);
}

static struct xp_error *parse_size(const char *text, void *field)
{
	return parse_amount(text, sizes, MAX_BYTES, field)
	               ? NULL
	               : refuse("that is no size from 1 MiB to 1 TiB",
	                        "write it as 512 MiB or 1.5 GiB");
}

static char *show_size(const void *field)
{
	return show_amount(*(const uint64_t *)field, sizes);
}

static struct xp_error *parse_age(const char *text, void *field)
{
	return parse_amount(text, ages, MAX_AGE_NS, field)
	               ? NULL
	               : refuse("that is no time from a minute to a year",
	                        "write it with its unit, as 30m, 12h or 7d");
}

static char *show_age(const void *field)
{
	return show_amount(*(const uint64_t *)field, ages);
}

static struct xp_error *parse_word(const char *text, void *field)
{
	free(*(char **)field);
	*(char **)field = xp_format("%s", text);
	return NULL;
}

static char *show_string(const void *field)
{
	const char *text = *(char *const *)field;

	return text ? xp_format("%s", text) : NULL;
}

static struct xp_error *parse_source(const char *text, void *field)
{
	g_autofree char *name = g_ascii_strdown(text, -1);

	return g_strv_contains((const char *[]){ "auto", "counters", "timer", "poll", NULL }, name)
	               ? parse_word(name, field)
	               : refuse("there is no such source", "use auto, counters, timer or poll");
}

static struct xp_error *parse_domains(const char *text, void *field)
{
	g_auto(GStrv) words = xp_list_split(text);

	for (char **word = words; *word; word++) {
		const char *earlier = *(char **)field;

		if (**word && !(*word)[strspn(*word, "0123456789")])
			return refuse("a guest has another id each time that it starts",
			              "give its name or its UUID");
		if (!**word)
			continue;
		// Splitting took out the backslashes.
		XP_AUTO_FREE char *item = xp_list_escape(*word);
		XP_AUTO_FREE char *list =
			xp_format("%s%s%s", earlier ?: "", earlier ? "," : "", item);

		XP_TRY(parse_word(list, field));
	}
	return *(char **)field ? NULL : refuse("it names no guest", "name one, or leave it out");
}

/** At boot no guest runs, so nothing would show that a name is mistyped. */
static struct xp_error *parse_uuids(const char *text, void *field)
{
	g_auto(GStrv) words = xp_list_split(text);

	for (char **word = words; *word; word++)
		if (**word && !xp_word_is_a_uuid(*word) && strcmp(*word, XP_ALL_WORD))
			return refuse(
				"a name that is mistyped, or changed, would leave its guest open",
				"give UUIDs from `xl list -v`, or all; or else list the guests "
				"that may be read in passive-domains");
	return parse_domains(text, field);
}

static struct xp_error *parse_address(const char *text, void *field)
{
	return xp_address_parse(text, field)
	               ? NULL
	               : refuse("that is no address and port",
	                        "write 127.0.0.1:9736, 0.0.0.0:9736 for every network, or off");
}

static char *show_address(const void *field)
{
	return xp_address_text(field);
}

static struct xp_error *parse_url(const char *text, void *field)
{
	g_autoptr(GUri) url = g_uri_parse(text, G_URI_FLAGS_ENCODED, NULL);
	const char *scheme = url ? g_uri_get_scheme(url) : "";

	if ((strcmp(scheme, "http") && strcmp(scheme, "https")) || !*(g_uri_get_host(url) ?: "") ||
	    g_uri_get_query(url) || g_uri_get_fragment(url) || strpbrk(text, " \t"))
		return refuse("that is no URL of a server", "write it as https://HOST:PORT");
	// Messages show the URL, and anyone may read this file.
	if (g_uri_get_userinfo(url))
		return refuse("it has a user in it",
		              "use the store's -user key, and put the password in its -token-file");
	XP_TRY(parse_word(text, field));
	while (g_str_has_suffix(*(char **)field, "/"))
		*strrchr(*(char **)field, '/') = '\0';
	return NULL;
}

bool xp_url_is_confidential(const char *text)
{
	g_autoptr(GUri) url = g_uri_parse(text, G_URI_FLAGS_ENCODED, NULL);
	const char *host = g_uri_get_host(url);
	union xp_address address;

	// Digits alone would be taken for a port.
	return !strcmp(g_uri_get_scheme(url), "https") ||
	       (host[strspn(host, "0123456789")] && xp_address_parse(host, &address) &&
	        xp_address_is_loopback(&address));
}

static struct xp_error *parse_path(const char *text, void *field)
{
	return *text == '/' ? parse_word(text, field)
	                    : refuse("that is no full path", "name a file, starting with /");
}

const struct xp_value_type xp_rate_value = { .parse = parse_rate, .show = show_rate };
const struct xp_value_type xp_size_value = { .parse = parse_size, .show = show_size };
const struct xp_value_type xp_age_value = { .parse = parse_age, .show = show_age };
const struct xp_value_type xp_address_value = { .parse = parse_address, .show = show_address };

#define STRING(parser) .parse = (parser), .show = show_string, .is_string = true
const struct xp_value_type xp_source_value = { STRING(parse_source) };
const struct xp_value_type xp_domains_value = { STRING(parse_domains), .is_list = true };
const struct xp_value_type xp_uuids_value = { STRING(parse_uuids), .is_list = true };
const struct xp_value_type xp_url_value = { STRING(parse_url) };
const struct xp_value_type xp_path_value = { STRING(parse_path) };
const struct xp_value_type xp_word_value = { STRING(parse_word) };
