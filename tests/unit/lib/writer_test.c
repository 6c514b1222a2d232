// SPDX-License-Identifier: GPL-3.0-or-later
// The writer never writes what the reader refuses, and does not lose a file that is taken from it.
#include <glib.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/recording/format.h"
#include "lib/recording/reader.h"
#include "tests/unit/support/images.h"
#include "tests/unit/support/recordings.h"

#define PATH "writer.xp"
#define LIMIT (1024 * 1024)

const uint64_t xp_max_defined_bytes = LIMIT; // in place of the library's

static void add_sample(struct xp_writer *writer, uint32_t domain, uint64_t address_space)
{
	const struct xp_site site = { .address_space = address_space, .domain = domain };

	xp_writer_sample(writer, 0, 0, xp_writer_site(writer, &site));
}

/** A writer whose file holds one sample. */
static struct xp_writer *begin(const char *path, uint64_t max_bytes)
{
	struct xp_writer *writer = xp_test_writer(path, max_bytes);

	add_sample(writer, XP_TEST_GUEST, 0);
	xp_test_succeeds(xp_writer_flush(writer));
	return writer;
}

static uint64_t samples_in(const char *path)
{
	XP_AUTO(xp_recording) recording = NULL;

	xp_test_succeeds(xp_recording_read(path, NULL, NULL, &recording));
	return recording->kept;
}

static void reach_depth(struct xp_writer *writer, uint32_t excess)
{
	for (uint32_t i = 0, stack = 0; i < XP_MAX_STACK_DEPTH + excess; i++)
		stack = xp_test_stack(writer, XENPROF_LAYER_USER, "again", stack);
}

static void reach_lives(struct xp_writer *writer, uint32_t excess)
{
	xp_writer_domain(writer, &(struct xp_domain_info){ .id = XP_MAX_DOMAIN_ID + excess });
}

static void reach_cpus(struct xp_writer *writer, uint32_t excess)
{
	xp_writer_sample(writer, 0, XP_MAX_CPUS - 1 + excess, 1);
}

static void reach_vcpus(struct xp_writer *writer, uint32_t excess)
{
	const struct xp_vcpu_time time = { .domain = XP_TEST_GUEST,
		                           .vcpu = XP_MAX_CPUS - 1 + excess };

	xp_writer_progress(writer, &(struct xp_totals){ 0 }, &time, 1);
}

static void reach_definitions(struct xp_writer *writer, uint32_t excess)
{
	for (size_t i = 0; i < (excess ? LIMIT : LIMIT - 4096) / sizeof(struct xp_site); i++)
		xp_writer_site(writer,
		               &(struct xp_site){ .address_space = i, .domain = XP_TEST_GUEST });
}

static void each_limit_can_be_reached_but_not_passed(void **state)
{
	static void (*const reach[])(struct xp_writer *, uint32_t) = {
		reach_depth, reach_lives, reach_cpus, reach_vcpus, reach_definitions,
	};

	(void)state;
	for (size_t i = 0; i < 2 * XP_COUNT(reach); i++) {
		XP_AUTO(xp_writer) writer = begin(PATH, 0);
		const uint32_t excess = i % 2;

		reach[i / 2](writer, excess);
		add_sample(writer, XP_TEST_GUEST, 0);
		if (excess)
			xp_test_fails(xp_writer_flush(writer), XP_ERR_LIMIT, "cannot hold");
		else
			xp_test_succeeds(xp_writer_flush(writer));
		assert_int_equal(samples_in(PATH) == 1, excess);
	}
}

static void a_bounded_file_gives_back_the_share_of_what_it_drops(void **state)
{
	XP_AUTO(xp_writer) writer = begin(PATH, 65536);
	g_autoptr(GRand) random = g_rand_new_with_seed(3);

	(void)state;
	for (size_t i = 0; i < 3 * LIMIT / sizeof(struct xp_site); i++) {
		assert_int_equal(xp_writer_detail(writer, XP_TEST_GUEST), XP_DETAIL_FULL);
		add_sample(writer, XP_TEST_GUEST, (uint64_t)g_rand_int(random) << 31);
		if (xp_writer_is_full(writer))
			xp_test_succeeds(xp_writer_flush(writer));
	}
	assert_true(samples_in(PATH) > 1000);
}

static void domains_that_ended_long_ago_do_not_fill_a_bounded_file(void **state)
{
	XP_AUTO(xp_writer) writer = begin(PATH, 256 * 1024);
	g_autoptr(GRand) random = g_rand_new_with_seed(5);

	(void)state;
	for (uint32_t id = XP_TEST_OTHER + 1; id < 3000; id++) {
		struct xp_domain_info domain = { .id = id, .end_ns = XP_NS_PER_S * 60 * id };

		for (size_t i = 0; i < XP_COUNT(domain.kernel.functions); i++)
			domain.kernel.functions[i] = g_rand_int(random);
		xp_writer_domain(writer, &domain);
		xp_writer_progress(writer, &(struct xp_totals){ .time_ns = domain.end_ns },
		                   &(struct xp_vcpu_time){ .domain = id }, 1);
		// Even the oldest can still be referred to.
		add_sample(writer, id % 100 ? id : XP_TEST_OTHER + 1, 0);
		xp_test_succeeds(xp_writer_flush(writer));
	}
	assert_true(xp_writer_epoch(writer) > 8 && samples_in(PATH) > 100);
}

static void end_with_another_sample(struct xp_writer *writer)
{
	add_sample(writer, XP_TEST_GUEST, 0);
	xp_test_succeeds(xp_writer_finish(writer));
}

static void a_deleted_file_is_put_back(void **state)
{
	XP_AUTO(xp_writer) writer = begin(PATH, 0);

	(void)state;
	assert_int_equal(unlink(PATH), 0);
	xp_test_succeeds(xp_writer_flush(writer));
	assert_int_equal(samples_in(PATH), 1);
	assert_int_equal(unlink(PATH), 0);
	end_with_another_sample(writer);
	assert_int_equal(samples_in(PATH), 2);
	assert_null(xp_writer_moved_to(writer));
}

static void a_replaced_file_goes_on_beside_its_replacement(void **state)
{
	XP_AUTO(xp_writer) writer = begin(PATH, 0);
	g_autofree char *other = NULL;

	(void)state;
	assert_true(g_file_set_contents(PATH, "precious", -1, NULL));
	end_with_another_sample(writer);
	assert_int_equal(samples_in(xp_writer_moved_to(writer)), 2);
	assert_true(g_file_get_contents(PATH, &other, NULL, NULL));
	assert_string_equal(other, "precious");
}

static void a_renamed_file_is_followed(void **state)
{
	XP_AUTO(xp_writer) writer = begin(PATH, 0);

	(void)state;
	assert_int_equal(rename(PATH, "moved.xp"), 0);
	end_with_another_sample(writer);
	assert_true(g_str_has_suffix(xp_writer_moved_to(writer), "/moved.xp"));
	assert_int_equal(samples_in("moved.xp"), 2);
}

static void a_file_outlives_its_directory(void **state)
{
	(void)state;
	assert_int_equal(mkdir("gone", 0700), 0);
	XP_AUTO(xp_writer) writer = begin("gone/" PATH, 0);

	assert_int_equal(unlink("gone/" PATH) || rmdir("gone"), 0);
	end_with_another_sample(writer);
	assert_int_equal(samples_in(xp_writer_moved_to(writer)), 2);
	unlink(xp_writer_moved_to(writer));
}

static void a_file_that_was_emptied_is_no_success(void **state)
{
	XP_AUTO(xp_writer) writer = begin(PATH, 0);

	(void)state;
	assert_int_equal(truncate(PATH, 0), 0);
	xp_test_fails(xp_writer_finish(writer), XP_ERR_SYSTEM, "overwritten");
}

static void a_next_file_reads_alone_and_counts_from_the_last(void **state)
{
	XP_AUTO(xp_writer) writer = begin(PATH, 0);
	XP_AUTO(xp_recording) next = NULL;
	struct xp_vcpu_time time = { .domain = XP_TEST_GUEST, .running_ns = 700 };

	(void)state;
	xp_writer_progress(writer, &(struct xp_totals){ .time_ns = 1000, .lost = 3 }, &time, 1);
	xp_writer_forget_domain(writer, XP_TEST_OTHER);
	xp_test_succeeds(xp_writer_end_file(writer));
	xp_test_fails(xp_writer_next_file(writer, "absent/next.xp", 0), XP_ERR_SYSTEM, "absent");
	xp_test_succeeds(xp_writer_next_file(writer, "next.xp", 51000));
	add_sample(writer, XP_TEST_GUEST, 1);
	add_sample(writer, XP_TEST_GUEST, 2);
	time.running_ns = 900;
	xp_writer_progress(writer, &(struct xp_totals){ .time_ns = 2000, .lost = 4 }, &time, 1);
	xp_test_succeeds(xp_writer_end_file(writer));

	assert_int_equal(samples_in(PATH), 1);
	xp_test_succeeds(xp_recording_read("next.xp", NULL, NULL, &next));
	assert_true(next->is_complete);
	assert_int_equal(next->kept, 2);
	assert_int_equal(next->totals.lost, 1);
	assert_int_equal(next->start_ns, 1000);
	assert_int_equal(next->session.start_unix_ns, 50000);
	assert_int_equal(next->vcpus.items[0].running_ns, 200);
	assert_int_equal(next->domains.count,
	                 XP_TEST_OTHER); // the blank one, and not the forgotten
}

static void a_dash_is_refused(void **state)
{
	XP_AUTO(xp_writer) writer = NULL;

	(void)state;
	xp_test_fails(xp_writer_create("-", 0, &writer), XP_ERR_USAGE, "standard output");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_limit_can_be_reached_but_not_passed),
		cmocka_unit_test(a_bounded_file_gives_back_the_share_of_what_it_drops),
		cmocka_unit_test(domains_that_ended_long_ago_do_not_fill_a_bounded_file),
		cmocka_unit_test(a_deleted_file_is_put_back),
		cmocka_unit_test(a_replaced_file_goes_on_beside_its_replacement),
		cmocka_unit_test(a_renamed_file_is_followed),
		cmocka_unit_test(a_file_outlives_its_directory),
		cmocka_unit_test(a_file_that_was_emptied_is_no_success),
		cmocka_unit_test(a_next_file_reads_alone_and_counts_from_the_last),
		cmocka_unit_test(a_dash_is_refused),
	};

	return cmocka_run_group_tests(tests, xp_test_enter_scratch, xp_test_leave_scratch);
}
