// SPDX-License-Identifier: GPL-3.0-or-later
// What users type to choose domains.
#include <glib.h>

#include "coordinator/domains/selection.h"
#include "lib/util/words.h"
#include "tests/unit/support/images.h"

#define LIST(...) ((const char *[]){ __VA_ARGS__, NULL })

static struct xp_lists *lists;
static const char *image;
static bool admits_agent;

// The UUID of a guest is a byte that is at first its domid, and then zeros.
#define GUEST(id, label)                                                                           \
	{                                                                                          \
		.domid = (id), .name = (label), .uuid = { id }                                     \
	}
#define UUID(byte) byte "000000-0000-0000-0000-000000000000"

static enum xp_domain_mode mode_with_uuid(uint32_t domid, const char *name, uint8_t uuid)
{
	const struct xp_domain_info domain = { .domid = domid, .name = name, .uuid = { uuid } };

	const struct xp_choice choice = xp_lists_choose(lists, &domain);

	image = choice.image;
	admits_agent = choice.admits_agent;
	return choice.mode;
}

static enum xp_domain_mode mode_of(uint32_t domid, const char *name)
{
	return mode_with_uuid(domid, name, domid);
}

static struct xp_error *parse(struct xp_options options)
{
	static const struct xp_domain_info running[] = {
		GUEST(0, "Domain-0"),    GUEST(3, "web"),
		GUEST(7, "db"),          GUEST(8, "3"),
		GUEST(9, "a,b"),         GUEST(10, "Xen"),
		GUEST(11, "my vm, old"), GUEST(12, "my vm, old"),
		GUEST(13, "prod/mail"),  { .domid = 14, .name = "prod/mail", .uuid = { 13 } },
		GUEST(15, "d*"),         GUEST(16, "Debian 12 [old]"),
		GUEST(17, "all"),
	};

	xp_lists_drop(&lists);
	return xp_lists_parse(&options, running, XP_COUNT(running), &lists);
}

static void with_no_list_every_guest_is_passive(void **state)
{
	(void)state;
	xp_test_succeeds(parse((struct xp_options){ .images = LIST("db=/a=b") }));
	assert_int_equal(mode_of(0, "Domain-0"), XP_DOMAIN_ACTIVE);
	assert_int_equal(mode_of(9, "new"), XP_DOMAIN_PASSIVE);
	assert_null(image);
	assert_int_equal(mode_of(7, "db"), XP_DOMAIN_PASSIVE);
	assert_string_equal(image, "/a=b");
}

static void a_domain_listed_by_id_keeps_its_place_after_a_reboot(void **state)
{
	(void)state;
	xp_test_succeeds(parse((struct xp_options){ .active = LIST("3") }));
	assert_int_equal(mode_of(8, "web"), XP_DOMAIN_ACTIVE);
	assert_int_equal(mode_with_uuid(3, "other", 99), XP_DOMAIN_UNLISTED);
}

static void images_match_by_position(void **state)
{
	(void)state;
	xp_test_succeeds(parse(
		(struct xp_options){ .passive = LIST("db, 3"), .images = LIST("/x/v=1", "b") }));
	mode_of(7, "db");
	assert_string_equal(image, "/x/v=1");
	mode_of(3, "web");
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

static void a_number_is_an_id_whatever_guests_are_called(void **state)
{
	(void)state;
	xp_test_succeeds(parse((struct xp_options){ .active = LIST("3"), .passive = LIST("3#") }));
	assert_int_equal(mode_of(3, "web"), XP_DOMAIN_ACTIVE);
	assert_int_equal(mode_of(8, "3"), XP_DOMAIN_PASSIVE);
	xp_test_succeeds(parse((struct xp_options){ .active = LIST("20"), .allow_absent = true }));
	assert_int_equal(mode_of(20, "new"), XP_DOMAIN_ACTIVE);
	assert_int_equal(mode_of(21, "20"), XP_DOMAIN_UNLISTED);
}

static void odd_names_can_be_listed(void **state)
{
	(void)state;
	xp_test_succeeds(parse((struct xp_options){ .active = LIST("dom0,Xen#10"),
	                                            .images = LIST("a\\,b=/x\\,y") }));
	assert_int_equal(mode_of(10, "Xen"), XP_DOMAIN_ACTIVE);
	assert_int_equal(mode_of(9, "a,b"), XP_DOMAIN_PASSIVE);
	assert_string_equal(image, "/x,y");
	xp_test_fails(parse((struct xp_options){ .active = LIST("a,b") }), XP_ERR_NOT_FOUND,
	              "3#8, a\\,b, Xen#10");
	xp_test_fails(parse((struct xp_options){ .active = LIST("Xen") }), XP_ERR_USAGE, "Xen#");
}

static void twins_are_refused_by_name_and_each_remedy_works(void **state)
{
	(void)state;
	xp_test_fails(parse((struct xp_options){ .active = LIST("my vm\\, old") }), XP_ERR_USAGE,
	              UUID("0b") " or " UUID("0c") "; or all of them as 'my vm\\, old#'");
	xp_test_succeeds(parse((struct xp_options){ .active = LIST(UUID("0B")),
	                                            .images = LIST(UUID("0c") "=/k") }));
	assert_int_equal(mode_of(11, "my vm, old"), XP_DOMAIN_ACTIVE);
	assert_int_equal(mode_of(12, "my vm, old"), XP_DOMAIN_PASSIVE);
	assert_string_equal(image, "/k");
	xp_test_succeeds(parse((struct xp_options){ .active = LIST("my vm\\, old#") }));
	assert_int_equal(mode_of(11, "my vm, old"), XP_DOMAIN_ACTIVE);
	assert_int_equal(mode_of(12, "my vm, old"), XP_DOMAIN_ACTIVE);
	xp_test_fails(parse((struct xp_options){ .active = LIST("my vm\\, old#"),
	                                         .passive = LIST("12") }),
	              XP_ERR_USAGE, "both");
}

static void a_twin_listed_by_id_is_followed_by_its_uuid_alone(void **state)
{
	(void)state;
	xp_test_succeeds(parse((struct xp_options){ .active = LIST("12") }));
	assert_int_equal(mode_of(11, "my vm, old"), XP_DOMAIN_UNLISTED);
	assert_int_equal(mode_with_uuid(30, "renamed", 12), XP_DOMAIN_ACTIVE);
}

static void a_uuid_outranks_a_name(void **state)
{
	(void)state;
	xp_test_succeeds(parse((struct xp_options){ .active = LIST("web", UUID("07")),
	                                            .passive = LIST(UUID("20")),
	                                            .allow_absent = true }));
	assert_int_equal(mode_of(0x20, "web"), XP_DOMAIN_PASSIVE);
	assert_int_equal(mode_of(0x21, "db"), XP_DOMAIN_UNLISTED);
}

static void a_guest_in_migration_is_not_its_own_twin(void **state)
{
	(void)state;
	xp_test_succeeds(parse((struct xp_options){ .images = LIST("prod/mail=vmlinux") }));
	mode_of(13, "prod/mail");
	assert_string_equal(image, "vmlinux");
}

static void all_admits_every_agent_and_names_the_rest(void **state)
{
	(void)state;
	xp_test_succeeds(
		parse((struct xp_options){ .active = LIST("all"), .passive = LIST("db") }));
	assert_int_equal(mode_of(40, "later"), XP_DOMAIN_PASSIVE);
	assert_true(admits_agent);
	assert_int_equal(mode_of(7, "db"), XP_DOMAIN_PASSIVE);
	assert_false(admits_agent);
	xp_test_succeeds(
		parse((struct xp_options){ .active = LIST("web"), .passive = LIST("all") }));
	assert_int_equal(mode_of(0, "Domain-0"), XP_DOMAIN_ACTIVE);
	assert_int_equal(mode_of(3, "web"), XP_DOMAIN_ACTIVE);
	assert_int_equal(mode_of(7, "db"), XP_DOMAIN_PASSIVE);
	assert_false(admits_agent);
	xp_test_succeeds(parse((struct xp_options){ .active = LIST("all#") }));
	assert_int_equal(mode_of(17, "all"), XP_DOMAIN_ACTIVE);
	assert_int_equal(mode_of(7, "db"), XP_DOMAIN_UNLISTED);
}

static void a_glob_takes_guests_that_start_later(void **state)
{
	(void)state;
	xp_test_succeeds(parse((struct xp_options){ .active = LIST("my vm*"),
	                                            .passive = LIST("*"),
	                                            .images = LIST("w?b*=/k", "web=/own") }));
	assert_int_equal(mode_of(0, "Domain-0"), XP_DOMAIN_ACTIVE);
	mode_of(40, "my vm (2)");
	assert_true(admits_agent);
	assert_int_equal(mode_of(41, "web-2"), XP_DOMAIN_PASSIVE);
	assert_false(admits_agent);
	assert_string_equal(image, "/k");
	mode_of(3, "web");
	assert_string_equal(image, "/own");
	xp_test_fails(parse((struct xp_options){ .active = LIST("x*") }), XP_ERR_NOT_FOUND,
	              "matches 'x*'");
	xp_test_succeeds(parse((struct xp_options){ .active = LIST("x*"), .allow_absent = true }));
	xp_test_fails(parse((struct xp_options){ .images = LIST("w*=a,*b=b") }), XP_ERR_USAGE,
	              "two images");
}

static void a_label_with_wildcards_is_a_name_but_hides_no_private_guest(void **state)
{
	(void)state;
	xp_test_succeeds(parse((struct xp_options){ .active = LIST("d*,Debian 12 [old]") }));
	assert_int_equal(mode_of(15, "d*"), XP_DOMAIN_ACTIVE);
	assert_int_equal(mode_of(16, "Debian 12 [old]"), XP_DOMAIN_ACTIVE);
	assert_int_equal(mode_of(7, "db"), XP_DOMAIN_UNLISTED);
	xp_test_succeeds(parse((struct xp_options){ .private = LIST("d*,Debian 12 [old]") }));
	assert_int_equal(mode_of(16, "Debian 12 [old]"), XP_DOMAIN_PRIVATE);
	assert_int_equal(mode_of(7, "db"), XP_DOMAIN_PRIVATE);
	assert_int_equal(mode_of(3, "web"), XP_DOMAIN_PASSIVE);
}

static void private_outranks_patterns_and_later_names(void **state)
{
	(void)state;
	xp_test_succeeds(parse((struct xp_options){ .active = LIST("all,later"),
	                                            .images = LIST("*=/k"),
	                                            .private = LIST(UUID("30")),
	                                            .allow_absent = true }));
	assert_int_equal(mode_of(0x30, "later"), XP_DOMAIN_PRIVATE);
	assert_false(admits_agent);
	assert_null(image);
	xp_test_succeeds(parse((struct xp_options){ .private = LIST("all") }));
	assert_int_equal(mode_of(40, "later"), XP_DOMAIN_PRIVATE);
	assert_int_equal(mode_of(0, "Domain-0"), XP_DOMAIN_ACTIVE);
}

static void a_private_list_that_may_be_a_mistake_is_refused(void **state)
{
	const char **mistakes[] = { LIST("wbe"), LIST("x*"), LIST("99"), LIST("web,") };

	(void)state;
	for (size_t i = 0; i < XP_COUNT(mistakes); i++)
		xp_test_fails(
			parse((struct xp_options){ .private = mistakes[i], .allow_absent = true }),
			XP_ERR_NOT_FOUND, "give its UUID");
	xp_test_fails(parse((struct xp_options){ .private = LIST("") }), XP_ERR_USAGE, "empty");
	xp_test_fails(parse((struct xp_options){ .private = LIST("dom0") }), XP_ERR_USAGE,
	              "dom0 cannot be private");
	xp_test_fails(parse((struct xp_options){ .active = LIST("3"), .private = LIST("w*") }),
	              XP_ERR_USAGE, "web is private, by 'w*', but is also listed as active");
	xp_test_fails(parse((struct xp_options){ .images = LIST("db=/k"), .private = LIST("7") }),
	              XP_ERR_USAGE, "also listed as passive");
	xp_test_fails(parse((struct xp_options){ .active = LIST("all"), .private = LIST("all") }),
	              XP_ERR_USAGE, "another list");
}

static void any_escaped_names_come_back_from_a_list(void **state)
{
	static const char letters[] = "ab,,\\#(<";
	g_autoptr(GRand) random = g_rand_new_with_seed(1);

	(void)state;
	for (int round = 0; round < 5000; round++) {
		char names[2][8] = { "", "" };

		for (size_t n = 0; n < 2; n++) {
			const int length = g_rand_int_range(random, 0, 6);

			for (int i = 0; i < length; i++)
				names[n][i] = letters[g_rand_int_range(random, 0, strlen(letters))];
			names[n][length] = 'z';
		}
		XP_AUTO_FREE char *first = xp_list_escape(names[0]);
		XP_AUTO_FREE char *second = xp_list_escape(names[1]);
		XP_AUTO_FREE char *list = xp_format("%s, %s", first, second);
		g_auto(GStrv) items = xp_list_split(list);

		assert_int_equal(g_strv_length(items), 2);
		assert_string_equal(items[0], names[0]);
		assert_string_equal(items[1], names[1]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(with_no_list_every_guest_is_passive),
		cmocka_unit_test(a_domain_listed_by_id_keeps_its_place_after_a_reboot),
		cmocka_unit_test(images_match_by_position),
		cmocka_unit_test(mistakes_are_named),
		cmocka_unit_test(a_number_is_an_id_whatever_guests_are_called),
		cmocka_unit_test(odd_names_can_be_listed),
		cmocka_unit_test(twins_are_refused_by_name_and_each_remedy_works),
		cmocka_unit_test(a_twin_listed_by_id_is_followed_by_its_uuid_alone),
		cmocka_unit_test(a_uuid_outranks_a_name),
		cmocka_unit_test(a_guest_in_migration_is_not_its_own_twin),
		cmocka_unit_test(all_admits_every_agent_and_names_the_rest),
		cmocka_unit_test(a_glob_takes_guests_that_start_later),
		cmocka_unit_test(a_label_with_wildcards_is_a_name_but_hides_no_private_guest),
		cmocka_unit_test(private_outranks_patterns_and_later_names),
		cmocka_unit_test(a_private_list_that_may_be_a_mistake_is_refused),
		cmocka_unit_test(any_escaped_names_come_back_from_a_list),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
