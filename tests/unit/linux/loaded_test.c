// SPDX-License-Identifier: GPL-3.0-or-later
// A real kernel's memory, changed as loads and unloads change it, and as a hostile guest might.
#include <malloc.h>
#include <string.h>

#include "lib/linux/module.h"
#include "tests/unit/support/guest_kernel.h"
#include "tests/unit/support/images.h"

#define BATCH_NS (100 * XP_NS_PER_MS)
#define LIST_POISON 0xdead000000000122
#define ROUNDS 24

static struct xp_test_kernel test;
static struct xp_module_layout layout;
static struct xp_module dummy;
static uint64_t node, dummy_xmit, head;

static void *at(uint64_t address)
{
	void *bytes = xp_snapshot_at(test.snapshot, 0, address);

	assert_non_null(bytes);
	return bytes;
}

static uint64_t *word(uint64_t address)
{
	return at(address);
}

static void reopen(void)
{
	xp_test_kernel_open(&test);
	xp_test_succeeds(XP_TAKE(test.error));
}

static void start(void **state)
{
	test.snapshot = XP_SNAPSHOT_OR_SKIP((const char *)*state);
	test.snapshot->now_ns = XP_NS_PER_S;
	reopen();
	const struct xp_kernel_space space = { .memory = test.snapshot->guest.memory,
		                               .root = xp_linux_kernel_root(test.kernel) };

	dummy_xmit = xp_snapshot_symbol(test.snapshot, "dummy_xmit");
	node = head = xp_linux_kernel_symbol(test.kernel, "modules");
	assert_true(xp_module_layout_from_btf(test.btf, &layout));
	do {
		node = *word(node);
		assert_true(xp_module_read(&space, &layout, node, &dummy));
	} while (strcmp(dummy.name, "dummy"));
}

static int finish(void **state)
{
	(void)state;
	xp_test_kernel_clear(&test);
	return 0;
}

/** The image that the next batch gives to @address, or "". */
static const char *next_image(uint64_t address)
{
	xp_test_kernel_batch(&test, BATCH_NS);
	return xp_test_kernel_name(&test, address).image ?: "";
}

/** Returns the node that came before it. */
static uint64_t unlink_node(uint64_t link)
{
	const uint64_t next = *word(link), previous = *word(link + 8);

	*word(previous) = next;
	*word(next + 8) = previous;
	*word(link + 8) = LIST_POISON;
	return previous;
}

static void link_after(uint64_t link, uint64_t previous)
{
	*word(link) = *word(previous);
	*word(link + 8) = previous;
	*word(*word(previous) + 8) = link;
	*word(previous) = link;
}

static void the_steady_state_reads_one_batch_of_frames_at_most(void **state)
{
	start(state);
	const uint64_t others[] = { xp_snapshot_symbol(test.snapshot, "hash_sendmsg"),
		                    test.snapshot->cpus[XP_SNAPSHOT_BPF].state.ip, dummy_xmit };
	struct xp_user_regs user;
	struct xp_trace trace;

	for (int batch = 0; batch < 4; batch++) {
		const uint64_t before = test.snapshot->reads;

		xp_test_kernel_batch(&test, BATCH_NS);
		xp_test_kernel_unwind_cpu(&test, XP_SNAPSHOT_IDLE, &trace, &user);
		assert_true(!batch || test.snapshot->reads == before);
		for (size_t i = 0; i < XP_COUNT(others); i++)
			assert_non_null(xp_test_kernel_name(&test, others[i]).symbol);
		assert_true(!batch || test.snapshot->reads == before + 1);
	}
}

static void code_on_no_list_is_seldom_searched_for(void **state)
{
	int searches = 0;

	start(state);
	for (int batch = 0; batch < 600; batch++) {
		const uint64_t before = test.snapshot->reads;

		assert_string_equal(next_image(0xfffffffffe000000), "");
		searches += test.snapshot->reads != before;
	}
	assert_in_range(searches, 10, 25);
}

static void a_module_names_only_samples_from_while_it_was_seen(void **state)
{
	start(state);
	assert_string_equal(next_image(dummy_xmit), "[dummy]");
	const uint64_t early = test.snapshot->now_ns - BATCH_NS;

	// Another module takes its very place, with a new directory.
	memcpy(at(dummy.address + layout.name), "other", 6);
	++*word(dummy.id_address);
	assert_string_equal(next_image(dummy_xmit), "");
	assert_string_equal(next_image(dummy_xmit), "[other]");
	xp_linux_kernel_prepare(test.kernel, early);
	assert_string_equal(xp_test_kernel_name(&test, dummy_xmit).image, "[dummy]");

	// It is loaded again, and anything may have run there in between.
	++*word(dummy.id_address);
	assert_string_equal(next_image(dummy_xmit), "");
	assert_string_equal(next_image(dummy_xmit), "[other]");

	unlink_node(node);
	*word(dummy.directory) = 0;
	assert_string_equal(next_image(dummy_xmit), "");
	assert_string_equal(next_image(dummy_xmit), "");
	xp_test_kernel_batch(&test, 2 * XP_HISTORY_NS);
	xp_test_kernel_batch(&test, BATCH_NS);
	xp_linux_kernel_prepare(test.kernel, early);
	assert_null(xp_test_kernel_name(&test, dummy_xmit).image);
}

static void a_new_modules_init_text_is_named_until_it_is_up(void **state)
{
	start(state);
	const uint64_t text = dummy.text, table = dummy.address + layout.kallsyms + 8;

	unlink_node(node);
	reopen();
	// Its text serves as its init text, and the page after its struct as its text.
	*word(dummy.address + layout.text.base) = (dummy.address | 4095) + 1;
	*word(dummy.address + layout.init.base) = text;
	*(uint32_t *)at(dummy.address + layout.init.size) = dummy.text_size;
	*(uint32_t *)at(dummy.address + layout.state) = 1;
	assert_int_equal(*word(dummy.address + layout.kallsyms), table);
	link_after(node, head);
	assert_string_equal(next_image(dummy_xmit), "");
	assert_string_equal(next_image(dummy_xmit), "[dummy]");
	assert_string_equal(xp_test_kernel_name(&test, dummy_xmit).symbol, "dummy_xmit");
	assert_null(xp_test_kernel_name(&test, dummy_xmit).build_id);

	*(uint32_t *)at(dummy.address + layout.state) = 0;
	assert_string_equal(next_image(dummy_xmit), "");
}

static void a_program_that_has_gone_is_not_named_or_unwound(void **state)
{
	start(state);
	const uint64_t ip = test.snapshot->cpus[XP_SNAPSHOT_BPF].state.ip;
	const uint64_t program = *word(xp_linux_kernel_symbol(test.kernel, "bpf_kallsyms") + 8);
	struct xp_user_regs user;
	struct xp_trace trace;

	assert_string_equal(next_image(ip), "[bpf]");
	xp_test_kernel_unwind_cpu(&test, XP_SNAPSHOT_BPF, &trace, &user);
	assert_int_equal(trace.end, XENPROF_END_NO_USER);
	const uint64_t previous = unlink_node(program);

	assert_string_equal(next_image(ip), "");
	xp_test_kernel_unwind_cpu(&test, XP_SNAPSHOT_BPF, &trace, &user);
	assert_int_equal(trace.depth, 1);

	link_after(program, previous);
	assert_string_equal(next_image(ip), "");
	assert_string_equal(next_image(ip), "[bpf]");
}

static void what_is_loaded_is_named_with_no_btf(void **state)
{
	struct xp_user_regs user;
	struct xp_trace trace;

	start(state);
	*(uint8_t *)at(xp_linux_kernel_symbol(test.kernel, "__start_BTF")) = 0;
	reopen();
	assert_null(test.btf);
	assert_string_equal(next_image(test.snapshot->cpus[XP_SNAPSHOT_BPF].state.ip), "[bpf]");
	assert_string_equal(xp_test_kernel_name(&test, dummy_xmit).symbol, "dummy_xmit");
	assert_non_null(xp_test_kernel_name(&test, dummy_xmit).build_id);
	xp_test_kernel_unwind_cpu(&test, XP_SNAPSHOT_MODULE, &trace, &user);
	assert_int_equal(trace.end, XENPROF_END_NO_USER);
}

static void modules_of_an_unknown_layout_are_given_up(void **state)
{
	uint64_t frames = 0, first_frames = 0;

	start(state);
	*(uint8_t *)at(xp_linux_kernel_symbol(test.kernel, "__start_BTF")) = 0;
	*word(xp_linux_kernel_symbol(test.kernel, "bpf_kallsyms") + 8) =
		xp_linux_kernel_symbol(test.kernel, "bpf_kallsyms");
	for (uint64_t link = *word(head); link != head; link = *word(link))
		*word(link - layout.list + layout.kallsyms) = 0;
	reopen();
	for (uint64_t batch = 0; batch < 300; batch++) {
		const uint64_t before = test.snapshot->frames_read;

		assert_string_equal(next_image(dummy_xmit + batch * XP_PAGE_BYTES), "");
		frames = test.snapshot->frames_read - before;
		first_frames = first_frames ?: frames;
	}
	assert_in_range(frames, 0, first_frames / 2);
}

static uint64_t find_old_symbol(void *context, const char *name)
{
	(void)context;
	return strcmp(name, "_stext") ? 0 : XP_TEST_TEXT + 0x2000000 + 0x1c8;
}

static void boot_code_before_the_text_is_no_part_of_the_slide(void **state)
{
	struct xp_kernel_code code = { .provider = &(struct xp_kernel_provider){
					       .find_symbol = find_old_symbol } };

	(void)state;
	xp_kernel_code_find_text(&code);
	assert_int_equal(code.slide, 0x2000000);
}

static void loops_and_huge_counts_cost_little(void **state)
{
	start(state);
	*word(*word(head + 8)) = *word(head);
	*word(dummy.address + layout.kallsyms + 16) = UINT32_MAX;
	*word(dummy.address + layout.nr_orcs) = UINT32_MAX;
	reopen();
	const uint64_t before = test.snapshot->frames_read;

	assert_string_equal(next_image(dummy_xmit), "[dummy]");
	assert_null(xp_test_kernel_name(&test, dummy_xmit).symbol);
	assert_null(xp_test_kernel_name(&test, 0xfffffffffe000000).image);
	assert_non_null(
		xp_test_kernel_name(&test, xp_snapshot_symbol(test.snapshot, "hash_sendmsg"))
			.symbol);
	assert_in_range(test.snapshot->frames_read - before, 1, 200);
}

static void a_spent_allowance_loses_one_batch(void **state)
{
	start(state);
	for (int frames = 0; frames < 12; frames++) {
		xp_test_kernel_batch(&test, BATCH_NS);
		xp_guest_memory_allow(test.snapshot->guest.memory, frames);
		const struct xp_named_frame frame = xp_test_kernel_name(&test, dummy_xmit);

		assert_true(!frame.image || (frame.symbol && !strcmp(frame.symbol, "dummy_xmit")));
	}
	assert_string_equal(next_image(dummy_xmit), "[dummy]");
	assert_string_equal(xp_test_kernel_name(&test, dummy_xmit).symbol, "dummy_xmit");
}

static void shared_tables_do_not_depend_on_where_the_kernel_is(void **state)
{
	start(state);
	const uint64_t text = xp_linux_kernel_symbol(test.kernel, "_stext");

	assert_int_equal(test.snapshot->shared.count, 2);
	for (size_t i = 0; i < test.snapshot->shared.count; i++)
		assert_null(memmem(test.snapshot->shared.items[i],
		                   malloc_usable_size(test.snapshot->shared.items[i]), &text,
		                   sizeof(text)));
}

static uint64_t *table_at(uint64_t entry)
{
	return (uint64_t *)(test.snapshot->ram + (entry & 0xffffff000));
}

static void an_unprotected_kernel_is_found(void **state)
{
	start(state);
	uint64_t *middle =
		table_at(table_at(table_at(xp_linux_kernel_root(test.kernel) << 12)[511])[510]);

	// As with rodata=off, all of it is mapped, and may be written and run.
	for (int i = 0; i < 512; i++) {
		struct xp_guest_page page;

		if (xp_guest_translate(test.snapshot->guest.memory,
		                       xp_linux_kernel_root(test.kernel),
		                       0xffffffff80000000 + ((uint64_t)i << 21), &page))
			middle[i] = page.frame << 12 | 0x83;
	}
	reopen();
	assert_string_equal(next_image(dummy_xmit), "[dummy]");
}

static void a_kernel_with_no_symbols_asks_for_an_image(void **state)
{
	static const char digits[] = { '0', 0, '1', 0, '2', 0, '3', 0 };

	start(state);
	const uint64_t end = xp_snapshot_symbol(test.snapshot, "__end_rodata");
	const uint64_t first = xp_snapshot_symbol(test.snapshot, "__start_rodata");
	uint8_t *rodata = at(first);

	for (uint8_t *found; (found = memmem(rodata, end - first, digits, sizeof(digits)));)
		*found = 'x';
	xp_test_kernel_open(&test);
	assert_int_equal(test.error->code, XP_ERR_UNSUPPORTED);
	assert_non_null(strstr(test.error->remedy, "--passive-images"));

	test.snapshot->guest.cpu.root = 0;
	xp_test_kernel_open(&test);
	assert_int_equal(test.error->code, XP_ERR_NOT_FOUND);
}

static void use_the_kernel(void)
{
	struct xp_user_regs user;
	struct xp_trace trace;

	xp_btf_size(test.btf, "task_struct", "thread.sp");
	for (int cpu = 0; test.kernel && cpu < XP_SNAPSHOT_CPUS; cpu++) {
		xp_test_kernel_batch(&test, BATCH_NS);
		xp_test_kernel_unwind_cpu(&test, cpu, &trace, &user);
		for (uint32_t i = 0; i < trace.depth; i++)
			assert_true(strlen(xp_test_kernel_name(&test, trace.addresses[i]).symbol
			                           ?: "") < 1 << 20);
	}
}

static uint64_t next_random(uint64_t *seed)
{
	*seed = *seed * 6364136223846793005 + 1442695040888963407;
	return *seed ^ *seed >> 29;
}

static void corrupt_memory_does_no_harm(void **state)
{
	start(state);
	struct xp_frame_log log = { .snapshot = test.snapshot };
	uint64_t seed = 1;
	int opened = 0;

	xp_frame_log_start(&log);
	reopen();
	use_the_kernel();
	log.is_on = false;
	for (int round = 0; round < ROUNDS; round++) {
		for (int i = 0; i < 4 * round; i++) {
			xp_test_corrupt(test.snapshot, log.single.items, log.single.count,
			                next_random(&seed));
			if (round % 3 == 0)
				xp_test_corrupt(test.snapshot, log.bulk.items, log.bulk.count,
				                next_random(&seed));
		}
		xp_test_kernel_open(&test);
		opened += !!test.kernel;
		use_the_kernel();
		xp_snapshot_restore(test.snapshot);
	}
	assert_in_range(opened, 3, ROUNDS - 1);
	free(log.single.items);
	free(log.bulk.items);
}

#define ON(kernel, function)                                                                       \
	{                                                                                          \
		.name = #function " on " kernel, .test_func = (function), .teardown_func = finish, \
		.initial_state = (void *)(kernel)                                                  \
	}

int main(void)
{
	const struct CMUnitTest tests[] = {
		ON("6.1", the_steady_state_reads_one_batch_of_frames_at_most),
		ON("fp", the_steady_state_reads_one_batch_of_frames_at_most),
		ON("6.1", code_on_no_list_is_seldom_searched_for),
		ON("5.10", a_module_names_only_samples_from_while_it_was_seen),
		ON("6.12", a_module_names_only_samples_from_while_it_was_seen),
		ON("6.12", a_new_modules_init_text_is_named_until_it_is_up),
		ON("6.1", a_program_that_has_gone_is_not_named_or_unwound),
		ON("5.10", what_is_loaded_is_named_with_no_btf),
		ON("6.12", what_is_loaded_is_named_with_no_btf),
		ON("6.1", modules_of_an_unknown_layout_are_given_up),
		cmocka_unit_test(boot_code_before_the_text_is_no_part_of_the_slide),
		ON("6.1", loops_and_huge_counts_cost_little),
		ON("6.1", a_spent_allowance_loses_one_batch),
		ON("6.1", shared_tables_do_not_depend_on_where_the_kernel_is),
		ON("6.12", shared_tables_do_not_depend_on_where_the_kernel_is),
		ON("6.1", an_unprotected_kernel_is_found),
		ON("6.1", a_kernel_with_no_symbols_asks_for_an_image),
		ON("5.10", corrupt_memory_does_no_harm),
		ON("text-symbols", corrupt_memory_does_no_harm),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
