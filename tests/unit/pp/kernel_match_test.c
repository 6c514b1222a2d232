// SPDX-License-Identifier: GPL-3.0-or-later
// Giving an image to a report, mostly for a domain that has no fingerprint.
#include "lib/profile/load.h"
#include "lib/symbolize/kernel_match.h"
#include "lib/view/unnamed.h"
#include "tests/unit/support/images.h"
#include "tests/unit/support/recordings.h"

#define SLIDE (37ULL << 21)
#define BUILD_ID "1111111111111111111111111111111111111111"

static struct xp_fingerprint fingerprint; // of the guest; all zeros for none

static uint32_t string(struct xp_writer *writer, const char *text)
{
	return xp_writer_string(writer, text, strlen(text));
}

static void sample(struct xp_writer *writer, struct xp_frame frame)
{
	frame.layer = XENPROF_LAYER_KERNEL;
	xp_writer_sample(
		writer, 1, 0,
		xp_writer_site(writer, &(struct xp_site){
					       .domain = XP_TEST_GUEST,
					       .layer = frame.layer,
					       .weight = 1,
					       .stack = xp_writer_stack(
						       writer, 0, xp_writer_frame(writer, &frame)),
				       }));
}

/** Its agent names the first @nr_named functions, and then 40 are sampled with no answer. */
static void record(int nr_named)
{
	XP_AUTO(xp_writer) writer = xp_test_writer("recording", 0);

	xp_writer_domain(writer, &(struct xp_domain_info){
					 .id = XP_TEST_GUEST,
					 .domid = 1,
					 .mode = XP_DOMAIN_ACTIVE,
					 .name = "web",
					 .note = "no image: give one",
					 .kernel = fingerprint,
				 });
	for (int i = 0; i < 40; i++) {
		const uint64_t address = XP_TEST_TEXT + (100 + i) * XP_TEST_FUNCTION_BYTES + 3;

		if (i < nr_named)
			sample(writer, (struct xp_frame){ .address = address,
			                                  .image = string(writer, "vmlinux"),
			                                  .build_id = string(writer, BUILD_ID),
			                                  .symbol = string(writer, "named"),
			                                  .offset = 3 });
		sample(writer, (struct xp_frame){ .address = address + SLIDE });
	}
	xp_test_succeeds(xp_writer_finish(writer));
}

static struct xp_error *load(const char *images, struct xp_profile **out)
{
	return xp_profile_load("recording", &(struct xp_scope){ 0 },
	                       &(struct xp_image_options){ .passive = images }, out);
}

static int count_unnamed(const struct xp_recording *recording)
{
	int count = 0;

	for (uint32_t id = 1; id <= recording->sites.count; id++)
		count += !xp_frame_at(
				  recording,
				  xp_stack_at(recording, xp_site_at(recording, id)->stack)->frame)
		                  ->symbol;
	return count;
}

static void its_own_kernel_names_what_its_agent_missed(void **state)
{
	XP_AUTO(xp_profile) profile = NULL;

	(void)state;
	record(20);
	xp_test_succeeds(load("web=own", &profile));
	assert_int_equal(count_unnamed(profile->recording), 0);
	assert_string_equal(profile->recording->domains.items[XP_TEST_GUEST].info.note, "");
}

static void a_slide_is_not_guessed(void **state)
{
	XP_AUTO(xp_profile) profile = NULL;

	(void)state;
	record(2);
	xp_test_succeeds(load("web=own", &profile));
	assert_int_equal(count_unnamed(profile->recording), 40);
}

static void only_another_build_id_is_called_another_kernel(void **state)
{
	XP_AUTO(xp_profile) profile = NULL;

	(void)state;
	record(20);
	xp_test_fails(load("web=other", &profile), XP_ERR_MISMATCH, "the domain's is " BUILD_ID);
	xp_test_fails(load("web=map", &profile), XP_ERR_NOT_FOUND, "cannot be checked");
	record(0);
	xp_test_fails(load("web=own", &profile), XP_ERR_NOT_FOUND, "cannot be checked");
}

static void assert_header(const char *images, const char *expected)
{
	XP_AUTO(xp_profile) profile = NULL;
	g_autoptr(GPtrArray) lines = g_ptr_array_new_with_free_func(free);

	xp_test_succeeds(load(images, &profile));
	xp_unnamed_lines(profile, lines);
	assert_string_equal(lines->len ? lines->pdata[0] : "", expected);
}

static void the_header_asks_for_an_image_only_where_that_works(void **state)
{
	XP_AUTO(xp_image) map = NULL;

	(void)state;
	record(0);
	assert_header(NULL, "Unnamed:  40 of active domains with no agent (web); have "
	                    "xenprof-agent there, or record a guest as passive");
	xp_test_succeeds(xp_image_open("map", &map));
	const struct xp_symtab *symbols = xp_image_symbols(map);

	fingerprint = (struct xp_fingerprint){
		.syscall_entry = xp_symtab_find(symbols, "entry_SYSCALL_64") + SLIDE,
		.page_fault_entry = xp_symtab_find(symbols, "asm_exc_page_fault") + SLIDE,
		.banner = xp_symtab_find(symbols, "linux_banner") + SLIDE,
	};
	for (int i = 0; i < XP_FINGERPRINT_FUNCTIONS; i++)
		fingerprint.functions[i] = XP_TEST_TEXT + SLIDE + i * XP_TEST_FUNCTION_BYTES;
	record(0);
	fingerprint = (struct xp_fingerprint){ 0 };
	assert_header(NULL, "Unnamed:  40 in kernels that were not named from memory (web); give "
	                    "--passive-images=DOMAIN=FILE");
	assert_header("web=map", "");
}

static int make_kernels(void **state)
{
	xp_test_enter_scratch(state);
	xp_test_link_linux("own", 6, 0x11);
	xp_test_link_linux("other", 6, 0x22);
	xp_test_shell("nm own >map");
	return 0;
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(its_own_kernel_names_what_its_agent_missed),
		cmocka_unit_test(a_slide_is_not_guessed),
		cmocka_unit_test(only_another_build_id_is_called_another_kernel),
		cmocka_unit_test(the_header_asks_for_an_image_only_where_that_works),
	};

	return cmocka_run_group_tests(tests, make_kernels, xp_test_leave_scratch);
}
