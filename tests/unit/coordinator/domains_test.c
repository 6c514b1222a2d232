// SPDX-License-Identifier: GPL-3.0-or-later
// Domains that come, go and change during a session, on a fake host.
#include <string.h>

#include "coordinator/session/pipeline.h"
#include "coordinator/session/preflight.h"
#include "coordinator/sinks/history.h"
#include "tests/unit/support/fake_host.h"

// AddressSanitizer's, whose header GCC lacks.
size_t allocated_bytes(void) __asm__("__sanitizer_get_current_allocated_bytes");

static const char *web[] = { "web", NULL };

static uint64_t running_ms(const struct xp_recording *recording, const char *name, unsigned int nth)
{
	uint64_t ns = 0;

	for (size_t i = 0; i < recording->vcpus.count; i++)
		if (recording->vcpus.items[i].domain == xp_fake_recorded(name, nth)->id)
			ns += recording->vcpus.items[i].running_ns;
	return ns / XP_NS_PER_MS;
}

static void reboot(unsigned int ms)
{
	if (ms == 1500)
		xp_fake_destroy(1);
	if (ms == 2000)
		xp_fake_create(2, "web", 1);
}

static void a_reboot_makes_a_new_instance_with_its_own_names(void **state)
{
	(void)state;
	xp_fake_create(1, "web", 1);
	xp_fake.script = reboot;
	xp_fake_record((struct xp_options){ .seconds = 4, .passive = web });
	assert_int_equal(xp_fake_count("web", 0).by_worker, 150);
	assert_int_equal(xp_fake_count("web", 1).by_worker, 200);
	assert_int_not_equal(xp_fake_recorded("web", 0)->end_ns, 0);
	assert_int_equal(xp_fake_recorded("web", 1)->kernel.syscall_entry, 2);
	assert_int_equal(xp_fake.nr_workers, 2);
}

static void reuse_domid(unsigned int ms)
{
	if (ms != 1500)
		return;
	xp_fake_destroy(1);
	xp_fake_create(1, "db", 2);
}

static void a_domid_that_is_used_again_is_another_domain(void **state)
{
	(void)state;
	xp_fake_create(1, "web", 1);
	xp_fake.script = reuse_domid;
	xp_fake_record((struct xp_options){ .seconds = 3 });
	assert_int_equal(xp_fake_count("web", 0).all, 150);
	assert_int_equal(xp_fake_count("db", 0).all, 150);
}

static void come_and_go_unseen(unsigned int ms)
{
	xp_fake.store_is_late = ms >= 100;
	if (ms == 200)
		xp_fake_create(7, "brief", 7);
	if (ms == 500)
		xp_fake_destroy(7);
}

static void a_domain_that_was_never_seen_keeps_its_samples(void **state)
{
	(void)state;
	xp_fake.script = come_and_go_unseen;
	xp_fake_record((struct xp_options){ .seconds = 3 });
	assert_int_equal(xp_fake_count("Domain-7", 0).all, 30);
	assert_null(xp_fake_recorded("Domain-7", 1));
}

static void fail_to_build(unsigned int ms)
{
	if (ms == 200) {
		struct xp_fake_domain *domain = xp_fake_create(3, "broken", 3);

		domain->is_busy = false;
		domain->info.cpu_time = 0;
	}
	if (ms == 2500)
		xp_fake_destroy(3);
}

static void a_domain_that_never_ran_is_left_out(void **state)
{
	(void)state;
	xp_fake.script = fail_to_build;
	xp_fake_record((struct xp_options){ .seconds = 3 });
	assert_null(xp_fake_recorded("broken", 0));
}

static void arrive_rename_and_reboot(unsigned int ms)
{
	if (ms == 500)
		xp_fake_create(1, "web--incoming", 1);
	if (ms == 1500)
		xp_fake_write(1, "name", "shop");
	if (ms == 2500)
		xp_fake_destroy(1);
	if (ms == 3000)
		xp_fake_create(2, "shop", 1);
}

static void a_listed_domain_stays_listed_under_a_new_name(void **state)
{
	(void)state;
	xp_fake_create(9, "other", 9);
	xp_fake.script = arrive_rename_and_reboot;
	xp_fake_record((struct xp_options){ .seconds = 4, .passive = web, .allow_absent = true });
	assert_int_equal(xp_fake_count("shop", 0).by_worker, 200);
	assert_int_equal(xp_fake_count("shop", 1).by_worker, 100);
	assert_int_equal(xp_fake_recorded("other", 0)->mode, XP_DOMAIN_UNLISTED);
	assert_int_equal(xp_fake_count("other", 0).all, 400);
	assert_int_equal(xp_fake_count("other", 0).by_worker, 0);
}

/** Whether the recording has nothing of the instance but its time, and its memory was not read. */
static void assert_private(const char *name, unsigned int nth)
{
	const struct xp_domain_info *domain = xp_fake_recorded(name, nth);

	assert_non_null(domain);
	assert_int_equal(domain->mode, XP_DOMAIN_PRIVATE);
	assert_int_equal(domain->look, XP_LOOK_NONE);
	assert_int_equal(domain->kernel.syscall_entry, 0);
	assert_int_not_equal(xp_fake_count(name, nth).all, 0);
	assert_int_equal(xp_fake_count(name, nth).by_worker + xp_fake_count(name, nth).by_agent, 0);
}

static void rename_reboot_and_preserve(unsigned int ms)
{
	for (uint16_t domid = 1; domid <= 3; domid++)
		assert_false(xp_fake_domain(domid) && xp_fake_domain(domid)->policy.kernel_stack);
	if (ms == 500)
		xp_fake_write(1, "name", "shop");
	if (ms == 1500)
		xp_fake_destroy(1);
	if (ms == 1600)
		xp_fake_create(2, "shop", 1);
	if (ms == 2500) {
		xp_fake_destroy(2);
		xp_fake_create(2, "shop-20270101", 7);
		xp_fake_create(3, "web-2--incoming", 8);
		xp_fake_offer(3, XP_FAKE_GOOD);
	}
}

static void a_private_guest_stays_private(void **state)
{
	(void)state;
	xp_fake_create(1, "web", 1);
	xp_fake_create(4, "stub", 4);
	xp_fake_write(4, "target", "1");
	xp_fake_create(9, "other", 9);
	xp_fake.script = rename_reboot_and_preserve;
	const struct xp_recording *recording =
		xp_fake_record((struct xp_options){ .seconds = 4,
	                                            .active = (const char *[]){ "all", NULL },
	                                            .private = (const char *[]){ "web*", NULL } });

	assert_private("shop", 0);
	assert_private("shop", 1);
	assert_private("shop-20270101", 0);
	assert_private("web-2", 0);
	assert_private("stub", 0);
	assert_int_equal(xp_fake_count("other", 0).by_worker, 400);
	for (uint32_t id = 1; id <= recording->sites.count; id++) {
		const struct xp_site *site = xp_site_at(recording, id);

		if (site->domain != xp_fake_recorded("other", 0)->id)
			assert_int_equal(site->address_space | site->stack | site->thread, 0);
	}
}

static void take_private_name(unsigned int ms)
{
	if (ms == 500)
		xp_fake_write(xp_fake_create(5, "", 5)->info.domain, "name", NULL);
	if (ms == 1500) {
		xp_fake_write(2, "name", "web-2");
		xp_fake_write(5, "name", "web-5");
	}
	if (ms == 2500)
		assert_false(xp_fake_domain(2)->policy.kernel_stack ||
		             xp_fake_domain(3)->policy.kernel_stack);
}

static void a_guest_turns_private_with_its_name(void **state)
{
	(void)state;
	xp_fake_create(1, "web", 1);
	xp_fake_create(2, "shop", 2);
	xp_fake_create(3, "shop-dm", 3);
	xp_fake_write(3, "target", "2");
	xp_fake.script = take_private_name;
	xp_fake_record(
		(struct xp_options){ .seconds = 3, .private = (const char *[]){ "web*", NULL } });
	assert_int_equal(xp_fake_recorded("web-2", 0)->mode, XP_DOMAIN_PASSIVE);
	assert_private("web-2", 1);
	assert_private("shop-dm", 1);
	// While it had no name, it was not looked into either.
	assert_int_equal(xp_fake_recorded("web-5", 0)->mode, XP_DOMAIN_UNLISTED);
	assert_private("web-5", 1);
}

static void start_agent(unsigned int ms)
{
	if (ms == 1000)
		xp_fake_offer(2, XP_FAKE_GOOD);
}

static void all_uses_the_agents_that_there_are(void **state)
{
	(void)state;
	xp_fake_create(1, "web", 1);
	xp_fake_offer(1, XP_FAKE_GOOD);
	xp_fake_create(2, "late", 2);
	xp_fake_create(3, "sealed", 3);
	xp_fake.script = start_agent;
	xp_fake_record(
		(struct xp_options){ .seconds = 7, .active = (const char *[]){ "all", NULL } });
	assert_int_equal(xp_fake_count("web", 0).by_agent, 700);
	assert_in_range(xp_fake_count("late", 0).by_agent, 450, 610);
	assert_int_equal(xp_fake_recorded("late", 0)->mode, XP_DOMAIN_ACTIVE);
	assert_int_equal(xp_fake_count("sealed", 0).by_worker, 700);
	assert_int_equal(xp_fake_said("agent"), 0);
}

static void unused_agents_and_unlisted_guests_are_mentioned_once(void **state)
{
	(void)state;
	for (uint16_t domid = 1; domid <= 3; domid++) {
		xp_fake_create(domid, (const char *[]){ "web", "db", "mail" }[domid - 1], domid);
		xp_fake_offer(domid, XP_FAKE_GOOD);
	}
	xp_fake.script = start_agent;
	xp_fake_record((struct xp_options){ .seconds = 3, .passive = web });
	assert_int_equal(xp_fake_said("in no list, and so only counted: db, mail;"), 1);
	assert_int_equal(xp_fake_said("xenprof-agent runs in"), 1);
	assert_int_equal(xp_fake_said("xenprof-agent runs in db, mail,"), 1);
	assert_true(xp_fake_recorded("db", 0)->has_unused_agent);
}

static void set_start_time(const char *time)
{
	g_hash_table_insert(xp_fake.keys, g_strdup("/vm/web/start_time"), g_strdup(time));
	xp_fake_fire("@introduceDomain");
}

static void kexec(unsigned int ms)
{
	if (ms == 1500)
		set_start_time("2");
}

static void a_kexec_splits_the_time_and_counts_none_twice(void **state)
{
	(void)state;
	xp_fake_create(1, "web", 1)->info.flags = XEN_DOMINF_hvm_guest;
	xp_fake_domain(1)->info.cpu_time = 100 * XP_NS_PER_S;
	xp_fake_write(1, "vm", "/vm/web");
	set_start_time("1");
	xp_fake.script = kexec;
	const struct xp_recording *recording = xp_fake_record((struct xp_options){ .seconds = 4 });

	assert_int_equal(running_ms(recording, "web", 0), 1500);
	assert_int_equal(running_ms(recording, "web", 1), 2500);
	assert_int_equal(xp_fake_count("web", 0).all, 150);
	assert_string_equal(xp_fake_recorded("web", 1)->type, "pvh");
}

static void finish_stub(unsigned int ms)
{
	if (ms != 500)
		return;
	xp_fake_write(2, "target", "1");
	xp_fake_domain(2)->is_busy = true;
}

static void a_stub_domain_that_was_being_built_gets_its_owner(void **state)
{
	(void)state;
	xp_fake_create(1, "web", 1);
	xp_fake_create(2, "web-dm", 2)->is_busy = false;
	xp_fake_domain(2)->info.cpu_time = 0;
	xp_fake.script = finish_stub;
	xp_fake_record((struct xp_options){ .seconds = 2 });
	assert_int_equal(xp_fake_recorded("web-dm", 0)->owner, xp_fake_recorded("web", 0)->id);
}

static void destroy_web(unsigned int ms)
{
	if (ms == 1500)
		xp_fake_destroy(1);
}

static void samples_that_wait_long_keep_their_domain(void **state)
{
	(void)state;
	xp_fake_create(1, "web", 1);
	xp_fake.worker = XP_FAKE_SILENT;
	xp_fake.script = destroy_web;
	xp_fake_record((struct xp_options){ .seconds = 170 });
	assert_int_equal(xp_fake_count("web", 0).unanswered, 150);
}

static uint16_t next_domid, last_domid;
static unsigned int asked;

/** Ten guests a second, each with an agent, and each for a second and a half. */
static void churn(unsigned int ms)
{
	if (ms % 100)
		return;
	const struct xp_fake_domain *oldest =
		next_domid > 15 ? xp_fake_domain(next_domid - 15) : NULL;

	if (oldest) {
		asked += oldest->asked;
		xp_fake_destroy(oldest->info.domain);
	}
	if (next_domid <= last_domid) {
		XP_AUTO_FREE char *name = xp_format(next_domid % 4 ? "g%u" : "web", next_domid);

		xp_fake_create(next_domid, name, next_domid);
		xp_fake_offer(next_domid, XP_FAKE_GOOD);
	}
	next_domid++;
}

/** In place of GLib's, so that a history's minutes are the fake host's. */
gint64 g_get_real_time(void)
{
	return (gint64)(xp_fake.now_ns / 1000);
}

/**
 * The memory in use as a minute ends, after @count more domains have come and gone. The session
 * frees one 150 s after its end, and the writer up to a minute later, so this waits for 220 s.
 */
static size_t memory_after(struct xp_pipeline *pipeline, uint16_t count)
{
	for (last_domid = next_domid + count - 1;
	     next_domid < last_domid + 2200 || xp_fake.now_ns / XP_NS_PER_S % 60 != 59;) {
		const uint64_t tick = xp_fake.now_ns + XP_NS_PER_S;

		while (xp_fake.now_ns < tick)
			xp_test_succeeds(
				xp_pipeline_serve(pipeline, tick, &(struct pollfd){ 0 }, 0));
		xp_test_succeeds(xp_pipeline_tick(pipeline));
	}
	return allocated_bytes();
}

/** As `serve` runs. One recording would have to remember every domain. */
static void check_churn(struct xp_options options)
{
	const uint16_t count = strtoul(getenv("LIFETIMES") ?: "1200", NULL, 10);
	XP_AUTO(xp_host) host = NULL;
	XP_AUTO(xp_lists) lists = NULL;
	XP_AUTO(xp_sink) sink = NULL;
	XP_AUTO(xp_pipeline) pipeline = NULL;

	options.source.name = "auto";
	xp_test_succeeds(xp_host_open(&host));
	xp_test_succeeds(xp_preflight(host, &options, &(struct xp_signals){ .fd = -1 }, &lists));
	xp_test_succeeds(xp_history_sink_open(".", 0, &sink));
	next_domid = 1;
	xp_fake.script = churn;
	xp_test_succeeds(xp_pipeline_open(host, &options, lists, sink, &pipeline));
	xp_test_succeeds(xp_pipeline_start(pipeline));
	// Both rounds then start at the same second of a minute.
	memory_after(pipeline, 0);
	// So many bring the tables to the size that the later ones need.
	const uint16_t first = XP_MIN(count, 2400);
	const size_t before = memory_after(pipeline, first), after = memory_after(pipeline, count);

	print_message("%zu bytes after %u domains, and %zu after %u more\n", before, first, after,
	              count);
	assert_true(after < before + count * 8UL);
	// On domains' comings and goings, and on dom0's name.
	assert_int_equal(xp_fake.watches->len, 3);
}

static void memory_stays_flat_over_thousands_of_passive_domains(void **state)
{
	(void)state;
	check_churn((struct xp_options){ 0 });
	assert_in_range(xp_fake.most_looks, 1, 4);
}

static void memory_stays_flat_over_thousands_of_agents(void **state)
{
	(void)state;
	check_churn((struct xp_options){ .active = web, .allow_absent = true });
	assert_true(asked > 10000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		XP_FAKE_TEST(a_reboot_makes_a_new_instance_with_its_own_names),
		XP_FAKE_TEST(a_domid_that_is_used_again_is_another_domain),
		XP_FAKE_TEST(a_domain_that_was_never_seen_keeps_its_samples),
		XP_FAKE_TEST(a_domain_that_never_ran_is_left_out),
		XP_FAKE_TEST(a_listed_domain_stays_listed_under_a_new_name),
		XP_FAKE_TEST(a_private_guest_stays_private),
		XP_FAKE_TEST(a_guest_turns_private_with_its_name),
		XP_FAKE_TEST(all_uses_the_agents_that_there_are),
		XP_FAKE_TEST(unused_agents_and_unlisted_guests_are_mentioned_once),
		XP_FAKE_TEST(a_kexec_splits_the_time_and_counts_none_twice),
		XP_FAKE_TEST(a_stub_domain_that_was_being_built_gets_its_owner),
		XP_FAKE_TEST(samples_that_wait_long_keep_their_domain),
		XP_FAKE_TEST(memory_stays_flat_over_thousands_of_passive_domains),
		XP_FAKE_TEST(memory_stays_flat_over_thousands_of_agents),
	};

	return cmocka_run_group_tests(tests, xp_test_enter_scratch, xp_test_leave_scratch);
}
