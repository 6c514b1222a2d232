// SPDX-License-Identifier: GPL-3.0-or-later
// What users type to choose domains.
#include "coordinator/lists.h"
#include "tests/unit/support/images.h"

#define LIST(...) ((const char *[]){ __VA_ARGS__, NULL })

static struct xp_lists *lists;
static const char *image;

static struct xp_error *parse(struct xp_options options)
{
	static const struct xp_running_domain running[] = { { 0, "Domain-0" },
		                                            { 3, "web" },
		                                            { 7, "db" } };

	xp_lists_drop(&lists);
	return xp_lists_parse(&options, running, XP_COUNT(running), &lists);
}

static void with_no_list_every_guest_is_passive(void **state)
{
	(void)state;
	xp_test_succeeds(parse((struct xp_options){ .images = LIST("db=/a=b") }));
	assert_int_equal(xp_lists_mode(lists, 0, "Domain-0", &image), XP_DOMAIN_ACTIVE);
	assert_int_equal(xp_lists_mode(lists, 9, "new", &image), XP_DOMAIN_PASSIVE);
	assert_null(image);
	assert_int_equal(xp_lists_mode(lists, 7, "db", &image), XP_DOMAIN_PASSIVE);
	assert_string_equal(image, "/a=b");
}

static void a_domain_listed_by_id_keeps_its_place_after_a_reboot(void **state)
{
	(void)state;
	xp_test_succeeds(parse((struct xp_options){ .active = LIST("3") }));
	assert_int_equal(xp_lists_mode(lists, 8, "web", &image), XP_DOMAIN_ACTIVE);
	assert_int_equal(xp_lists_mode(lists, 3, "other", &image), XP_DOMAIN_UNLISTED);
}

static void images_match_by_position(void **state)
{
	(void)state;
	xp_test_succeeds(parse(
		(struct xp_options){ .passive = LIST("db, 3"), .images = LIST("/x/v=1", "b") }));
	xp_lists_mode(lists, 7, "db", &image);
	assert_string_equal(image, "/x/v=1");
	xp_lists_mode(lists, 3, "web", &image);
	assert_string_equal(image, "b");
}

static void mistakes_are_named(void **state)
{
	(void)state;
	xp_test_fails(parse((struct xp_options){ .active = LIST("wbe") }), XP_ERR_NOT_FOUND,
	              "web, db");
	xp_test_fails(parse((struct xp_options){ .active = LIST("web"), .passive = LIST("3") }),
	              XP_ERR_USAGE, "both");
	xp_test_fails(parse((struct xp_options){ .passive = LIST("web,db"), .images = LIST("a") }),
	              XP_ERR_USAGE, "by position");
	xp_test_fails(parse((struct xp_options){ .images = LIST("web=a,3=b") }), XP_ERR_USAGE,
	              "two images");
	xp_test_fails(parse((struct xp_options){ .passive = LIST("0") }), XP_ERR_USAGE, "dom0");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(with_no_list_every_guest_is_passive),
		cmocka_unit_test(a_domain_listed_by_id_keeps_its_place_after_a_reboot),
		cmocka_unit_test(images_match_by_position),
		cmocka_unit_test(mistakes_are_named),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
