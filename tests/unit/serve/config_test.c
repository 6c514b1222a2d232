// SPDX-License-Identifier: GPL-3.0-or-later
// The settings of `serve`, as people write them.
#include <string.h>

#include "lib/history/config.h"
#include "tests/unit/support/images.h"
#include "tests/unit/support/recordings.h"

#define UUID "4ec07d61-6a2b-4b0e-9d3c-0f2b7a1c5e88"

static char *printed(const char *text)
{
	XP_AUTO(xp_config) config = NULL;
	char *result = NULL;
	size_t size;
	FILE *out = open_memstream(&result, &size);

	xp_test_succeeds(xp_config_parse("conf", text, strlen(text), &config));
	xp_config_print(config, out);
	fclose(out);
	return result;
}

static void the_defaults_are_safe(void **state)
{
	XP_AUTO_FREE char *text = printed("");

	(void)state;
	assert_string_equal(text, "frequency = 19\nsource = auto\nmax-size = 2 GiB\nmax-age = 7d\n"
	                          "listen = 127.0.0.1:9736\n");
}

static void each_spelling_has_its_value(void **state)
{
	static const char *const cases[][2] = {
		{ "\xef\xbb\xbf"
		  "frequency=49\r\n",
		  "frequency = 49" },
		{ "# a\r\r[Serve]\rFrequency : 49 Hz ; b", "frequency = 49" },
		{ "\tMAX_SIZE = 1.5GB # a = b\n", "max-size = 1536 MiB" },
		{ "max-size = \"512\" # MiB", "max-size = 512 MiB" },
		{ "max-size\u00a0= 3\u00a0GiB", "max-size = 3 GiB" },
		{ "max-age = 2 Weeks", "max-age = 14d" },
		{ "max-age = 1.5h", "max-age = 90m" },
		{ "source = Timer", "source = timer" },
		{ "passive-domains = web, db#3,\npassive-domains = 'a\\,b'",
		  "passive-domains = web,db#3,a\\,b" },
		{ "private-domains = " UUID ", all", "private-domains = " UUID ",all" },
		{ "listen = 9000", "listen = 127.0.0.1:9000" },
		{ "listen = 0.0.0.0", "listen = 0.0.0.0:9736" },
		{ "listen = localhost:1", "listen = 127.0.0.1:1" },
		{ "listen = ::1", "listen = [::1]:9736" },
		{ "listen = [::]:80", "listen = [::]:80" },
		{ "listen = OFF", "listen = off" },
		{ "otlp-url: https://a.example/b//", "otlp-url = https://a.example/b" },
		{ "otlp-url = http://[::1]:4318\notlp-token-file = /t", "otlp-token-file = /t" },
	};

	(void)state;
	for (size_t i = 0; i < XP_COUNT(cases); i++) {
		XP_AUTO_FREE char *text = printed(cases[i][0]);
		g_auto(GStrv) lines = g_strsplit(text, "\n", -1);

		if (!g_strv_contains((const char *const *)lines, cases[i][1]))
			fail_msg("no '%s' in:\n%s", cases[i][1], text);
	}
}

static void what_is_in_doubt_is_refused(void **state)
{
	static const char *const cases[][2] = {
		{ "\r\n\r\nprivat-domains = all", "conf, line 3: unknown key 'privat-domains'" },
		{ "Settings for host 7", "is no setting" },
		{ "frequency = 19\nfrequency = 19", "set twice" },
		{ "frequency = 0", "no rate" },
		{ "frequency = 1.5", "no rate" },
		{ "max-size = 1,5 GiB", "no size" },
		{ "max-size = 1.000", "no size" },
		{ "max-size = 1e3", "no size" },
		{ "max-size = 99999999999999999999999", "no size" },
		{ "max-age = 7", "with its unit" },
		{ "private-domains = # none yet", "has no value" },
		{ "private-domains = ,", "names no guest" },
		{ "private-domains = vault", "give UUIDs" },
		{ "passive-domains = 7", "another id" },
		{ "passive-domains = \"a\", \"b\"", "wrongly quoted" },
		{ "listen = :9736", "no address" },
		{ "listen = 127.0.0.1:99999", "no address" },
		{ "otlp-url = collector.example:4318", "no URL" },
		{ "otlp-url = file:///etc/shadow", "no URL" },
		{ "otlp-url = https://me:secret@a.example", "line 1: otlp-url: it has a user" },
		{ "otlp-tenant = a", "no URL" },
		{ "otlp-url = https://a.example\notlp-user = me", "no password" },
		{ "otlp-url = http://a.example\notlp-token-file = /t", "in the clear" },
		{ "otlp-url = http://4318\notlp-token-file = /t", "in the clear" },
		{ "ca-file = ca.pem", "no full path" },
	};
	struct xp_config *config;

	(void)state;
	for (size_t i = 0; i < XP_COUNT(cases); i++)
		xp_test_fails(xp_config_parse("conf", cases[i][0], strlen(cases[i][0]), &config),
		              XP_ERR_USAGE, cases[i][1]);
	xp_test_fails(xp_config_parse("conf", "\xff\xfe#\0", 4, &config), XP_ERR_USAGE, "UTF-16");
	xp_test_fails(xp_config_read("/dev/zero", &config), XP_ERR_USAGE, "cannot read /dev/zero");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_defaults_are_safe),
		cmocka_unit_test(each_spelling_has_its_value),
		cmocka_unit_test(what_is_in_doubt_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
