// SPDX-License-Identifier: GPL-3.0-or-later
// The Linux namer on snapshots of real guests, against what each said of itself.
#include <stdio.h>
#include <string.h>

#include "lib/linux_task/paths.h"
#include "lib/linux_task/vma.h"
#include "tests/unit/support/images.h"
#include "tests/unit/support/sealed_samples.h"

#define PLANTED "/usr/local/bin/planted"
#define LIBC "/usr/lib/x86_64-linux-gnu/libc.so.6"
#define LIBLZMA "/disk/usr/lib/x86_64-linux-gnu/liblzma.so.5"

static struct xp_sealed_rig *rig;
static struct xp_sealed_sample sample, other;

static int start_afresh(void **state)
{
	(void)state;
	xp_snapshot_restore(rig->snapshot);
	rig->snapshot->now_ns = 1000 * XP_NS_PER_S;
	xp_sealed_rig_reopen(rig);
	return !rig->namer;
}

static uint64_t *word(enum xp_task_word which)
{
	return xp_sealed_word(rig, &sample, which);
}

static uint64_t *member(uint64_t object, int64_t offset)
{
	return xp_snapshot_at(rig->snapshot, 0, object + offset);
}

/** Its mm goes to a later process, and its parent is no longer there either. */
static void end_process(void)
{
	*member(*word(XP_TASK_MM), rig->reader.at.mm.ctx_id) += 1000;
	*word(XP_TASK_PARENT) = 0;
}

static const char *image_at(const struct xp_description *out, uint32_t index)
{
	assert_in_range(index, 0, out->depth - 1);
	return xp_frame_ref_name(&out->frames[index]).image ?: "";
}

static bool has_image(const struct xp_description *out, const char *image)
{
	for (uint32_t i = 0; i < out->depth; i++)
		if (!strcmp(image_at(out, i), image))
			return true;
	return false;
}

static void assert_process(const struct xp_description *out, const char *name)
{
	const struct xp_snapshot_task *truth = xp_snapshot_task(rig->snapshot, name);

	assert_true(out->has_thread);
	assert_int_equal(out->pid, truth->pid);
	assert_string_equal(out->process_name, name);
	assert_string_equal(out->cgroup, truth->cgroup);
}

static void assert_whole(const struct xp_description *out, const char *outermost)
{
	assert_int_equal(out->end, XENPROF_END_COMPLETE);
	assert_string_equal(image_at(out, out->depth - 1), outermost);
}

static void running_tasks_have_names_and_whole_stacks(void **state)
{
	const struct xp_description *out = &rig->description;

	(void)state;
	xp_sealed_sample_cpu(rig, XP_SNAPSHOT_CHAIN, true, &sample);
	assert_process(xp_sealed_describe(rig, &sample), "chain");
	assert_int_equal(out->tid, out->pid);
	assert_whole(out, PLANTED);
	assert_string_equal(xp_frame_ref_name(&out->frames[out->depth - 1]).symbol, "_start");
	assert_true(out->depth > 30);

	xp_sealed_sample_cpu(rig, XP_SNAPSHOT_MODULE, true, &sample);
	assert_process(xp_sealed_describe(rig, &sample), "module");
	assert_true(has_image(out, "vmlinux") && has_image(out, LIBC));
	assert_whole(out, PLANTED);

	xp_sealed_sample_cpu(rig, XP_SNAPSHOT_XZ, true, &sample);
	assert_process(xp_sealed_describe(rig, &sample), "xz");
	assert_true(has_image(out, LIBLZMA));
	// The unwind tables of both this and the next were dropped from the page cache.
	assert_whole(out, "/disk" LIBC);

	xp_sealed_sample_sleeper(rig, xp_snapshot_task(rig->snapshot, "redis-server")->pid,
	                         &sample);
	assert_process(xp_sealed_describe(rig, &sample), "redis-server");
	assert_string_equal(xp_frame_ref_name(&out->frames[0]).symbol, "epoll_wait");
	assert_whole(out, "/usr/bin/redis-server");
}

static void every_mapping_is_as_the_guest_lists_it(void **state)
{
	struct xp_running_task task;
	size_t nr_files = 0;

	(void)state;
	xp_sealed_sample_sleeper(rig, xp_snapshot_task(rig->snapshot, "redis-server")->pid,
	                         &sample);
	assert_true(xp_running_task_of_words(&rig->places, xp_sealed_words(rig, &sample), &task));
	XP_AUTO_FREE char *path = xp_format("%s/maps/%u", rig->snapshot->directory, task.pid);
	FILE *maps = fopen(path, "re");

	for (char line[512], *rest; fgets(line, sizeof(line), maps);) {
		const uint64_t start = strtoull(line, &rest, 16),
			       end = strtoull(rest + 1, &rest, 16);
		const bool is_code = rest[3] == 'x' && !strstr(line, "[vsyscall]");
		struct xp_vma vma;

		assert_int_equal(xp_vma_find(&rig->reader, &task, start, &vma), is_code);
		assert_int_equal(xp_vma_find(&rig->reader, &task, end - 1, &vma), is_code);
		if (!is_code)
			continue;
		assert_true(vma.start == start && vma.end == end);
		assert_int_equal(vma.offset, strtoull(rest + 5, NULL, 16));
		// Its own root is /disk.
		XP_AUTO_FREE char *name = xp_path_of_file(&rig->reader, &task, vma.file);
		XP_AUTO_FREE char *listed = xp_format("/disk%s\n", name ?: "");

		assert_true(strstr(line, "[vdso]") || !strcmp(strchr(line, '/'), listed));
		nr_files++;
	}
	fclose(maps);
	assert_true(nr_files > 10);
}

static void the_steady_state_reads_nothing(void **state)
{
	(void)state;
	xp_sealed_sample_cpu(rig, XP_SNAPSHOT_CHAIN, true, &sample);
	xp_sealed_describe(rig, &sample);
	xp_sealed_begin_batch(rig);
	xp_guest_memory_refresh(rig->reader.memory);
	const uint64_t reads = rig->snapshot->reads;

	for (int i = 0; i < 3000; i++) {
		sample.question.time_ns += XP_NS_PER_MS;
		rig->namer->ops->describe(rig->namer, &sample.question, &sample.buffer.capture,
		                          &rig->description);
	}
	assert_int_equal(rig->snapshot->reads, reads);
	assert_whole(&rig->description, PLANTED);
}

static void a_process_that_has_ended_keeps_its_program_and_its_leaf(void **state)
{
	const struct xp_description *out = &rig->description;

	(void)state;
	xp_sealed_sample_cpu(rig, XP_SNAPSHOT_MODULE, true, &sample);
	const uint32_t depth = xp_sealed_describe(rig, &sample)->depth;
	const uint64_t outermost = out->frames[depth - 1].address;

	xp_sealed_rig_reopen(rig);
	end_process();
	assert_process(xp_sealed_describe(rig, &sample), "module");
	assert_whole(out, PLANTED);
	assert_true(out->depth == depth && out->frames[depth - 1].address == outermost);
	assert_true(has_image(out, LIBC));
}

static void a_library_is_placed_as_last_time_only_if_a_known_frame_shows_it(void **state)
{
	const struct xp_description *out = &rig->description;

	(void)state;
	xp_sealed_sample_cpu(rig, XP_SNAPSHOT_CHAIN, true, &sample);
	xp_sealed_sample_cpu(rig, XP_SNAPSHOT_MODULE, true, &other);
	end_process();
	// Nothing tells where its C library was.
	assert_string_equal(image_at(xp_sealed_describe(rig, &sample), 0), PLANTED);
	assert_true(out->depth > 30 && out->end != XENPROF_END_COMPLETE && !has_image(out, LIBC));

	xp_sealed_describe(rig, &other);
	for (int pages = 1; pages < 300; pages++) {
		*word(XP_TASK_MMAP_BASE) -= XP_PAGE_BYTES;
		assert_false(has_image(xp_sealed_describe(rig, &sample), LIBC));
		assert_int_not_equal(out->end, XENPROF_END_COMPLETE);
	}
	*word(XP_TASK_MMAP_BASE) += 299UL * XP_PAGE_BYTES;
	assert_whole(xp_sealed_describe(rig, &sample), PLANTED);
}

static void a_program_that_was_replaced_is_not_named(void **state)
{
	(void)state;
	xp_sealed_sample_cpu(rig, XP_SNAPSHOT_CHAIN, true, &sample);
	end_process();
	*word(XP_TASK_EXE_CTIME) ^= 1;
	assert_process(xp_sealed_describe(rig, &sample), "chain");
	assert_string_equal(image_at(&rig->description, 0), "");
}

static void a_library_that_was_replaced_is_named_by_the_sampled_page(void **state)
{
	(void)state;
	xp_sealed_sample_cpu(rig, XP_SNAPSHOT_MODULE, true, &other);
	xp_sealed_sample_sleeper(rig, xp_snapshot_task(rig->snapshot, "xz")->pid, &sample);
	uint64_t *frame = &xp_sealed_words(rig, &sample)->words[XENPROF_WORD_IP_FRAME];
	const uint64_t own_frame = *frame;

	// The guest has two C libraries.
	assert_string_equal(image_at(xp_sealed_describe(rig, &sample), 0), "/disk" LIBC);
	xp_sealed_describe(rig, &other);
	*word(XP_TASK_TLB_GEN) += 1;
	for (int i = 0; i < 3; i++) {
		*frame = xp_sealed_words(rig, &other)->words[XENPROF_WORD_IP_FRAME];
		assert_string_equal(image_at(xp_sealed_describe(rig, &sample), 0), LIBC);
		*frame = own_frame;
		assert_string_equal(image_at(xp_sealed_describe(rig, &sample), 0), "/disk" LIBC);
	}
	*frame = 0;
	assert_string_equal(image_at(xp_sealed_describe(rig, &sample), 0), "");
	sample.question.time_ns += 3 * XP_NS_PER_S;
	assert_string_equal(image_at(xp_sealed_describe(rig, &sample), 0), "/disk" LIBC);
}

static void the_vdso_of_a_process_that_has_ended_is_named(void **state)
{
	bool has_name = false;

	(void)state;
	xp_sealed_sample_cpu(rig, XP_SNAPSHOT_CHAIN, true, &sample);
	end_process();
	for (uint64_t offset = 0; offset < XP_PAGE_BYTES; offset += 16) {
		sample.buffer.capture.regs[XENPROF_REG_IP] = *word(XP_TASK_VDSO) + offset;
		assert_string_equal(image_at(xp_sealed_describe(rig, &sample), 0), "[vdso]");
		has_name |= !!strstr(xp_frame_ref_name(&rig->description.frames[0]).symbol ?: "",
		                     "time");
	}
	assert_true(has_name);
}

static void stacks_go_on_where_kpti_has_lent_the_stack_pointer(void **state)
{
	(void)state;
	xp_sealed_sample_sleeper(rig, xp_snapshot_task(rig->snapshot, "redis-server")->pid,
	                         &sample);
	struct xenprof_capture *capture = &sample.buffer.capture;
	const uint64_t entry =
		xp_linux_kernel_symbol(rig->kernel, "entry_SYSCALL_64_safe_stack") - 1;

	assert_true(rig->places.index[XP_TASK_ENTRY_SP]);
	*word(XP_TASK_ENTRY_SP) = capture->regs[XENPROF_REG_SP];
	capture->flags &= ~XENPROF_CAPTURE_USER_MODE;
	capture->regs[XENPROF_REG_IP] = entry;
	capture->regs[XENPROF_REG_SP] = sample.question.address_space;
	assert_whole(xp_sealed_describe(rig, &sample), "/usr/bin/redis-server");
	assert_string_equal(image_at(&rig->description, 0), "vmlinux");
}

static void a_program_whose_first_page_has_gone_is_still_unwound(void **state)
{
	const struct xp_description *out = &rig->description;
	struct xp_snapshot *snapshot = rig->snapshot;
	struct xp_guest_page header;
	struct xp_running_task task;
	struct xp_vma code;

	(void)state;
	xp_sealed_sample_cpu(rig, XP_SNAPSHOT_MODULE, true, &sample);
	const uint32_t depth = xp_sealed_describe(rig, &sample)->depth;

	assert_true(xp_running_task_of_words(&rig->places, xp_sealed_words(rig, &sample), &task));
	assert_true(xp_vma_find(&rig->reader, &task, *word(XP_TASK_START_CODE), &code));
	assert_true(xp_guest_translate(rig->reader.memory,
	                               snapshot->cpus[XP_SNAPSHOT_MODULE].state.root,
	                               code.start - code.offset, &header));
	const uint64_t page =
		*member(xp_linux_kernel_symbol(rig->kernel, "vmemmap_base"), 0) + 64 * header.frame;

	// One of the pointers to its struct page is the page cache's.
	for (uint8_t *at = snapshot->ram;
	     (at = memmem(at, snapshot->ram + snapshot->ram_bytes - at, &page, sizeof(page)));)
		memset(at, 0, sizeof(page));
	xp_sealed_rig_reopen(rig);
	assert_whole(xp_sealed_describe(rig, &sample), PLANTED);
	assert_int_equal(out->depth, depth);
	assert_string_equal(xp_frame_ref_name(&out->frames[depth - 1]).build_id, "");
}

static void a_derived_rule_gives_no_caller_that_made_no_call(void **state)
{
	const struct xp_description *out = &rig->description;
	size_t nr_changed = 0;

	(void)state;
	xp_sealed_sample_cpu(rig, XP_SNAPSHOT_XZ, true, &sample);
	const uint32_t last = xp_sealed_describe(rig, &sample)->depth - 1;
	const uint64_t return_address = out->frames[last].address + 1;
	const struct xenprof_capture *capture = &sample.buffer.capture;
	uint64_t *stack = (uint64_t *)(capture + 1);

	for (size_t i = 0; i < capture->segments[XENPROF_SEGMENT_USER].size / 8; i++)
		if (stack[i] > UINT32_MAX && (stack[i] - return_address) % XP_PAGE_BYTES == 0) {
			stack[i]--;
			nr_changed++;
		}
	assert_true(nr_changed);
	assert_int_equal(xp_sealed_describe(rig, &sample)->depth, last);
	assert_int_equal(out->end, XENPROF_END_NO_UNWIND_DATA);
}

static void a_switch_and_a_cgroup_that_has_gone_give_no_wrong_names(void **state)
{
	const struct xp_description *out = &rig->description;

	(void)state;
	xp_sealed_sample_cpu(rig, XP_SNAPSHOT_MODULE, true, &sample);
	*word(XP_TASK_LOADED_MM) += 64;
	*word(XP_TASK_CGROUP_SERIAL) -= 1;
	assert_int_equal(xp_sealed_describe(rig, &sample)->end, XENPROF_END_NOT_CAPTURED);
	assert_string_equal(out->process_name, "module");
	assert_false(has_image(out, PLANTED));
	assert_null(out->cgroup);
}

static void samples_with_no_words_are_named_if_their_task_had_started(void **state)
{
	const struct xp_description *out = &rig->description;

	(void)state;
	xp_sealed_sample_cpu(rig, XP_SNAPSHOT_CHAIN, false, &sample);
	assert_process(xp_sealed_describe(rig, &sample), "chain");
	assert_int_equal(out->tid, out->pid);
	assert_whole(out, PLANTED);

	xp_sealed_sample_cpu(rig, XP_SNAPSHOT_XZ, false, &other);
	assert_process(xp_sealed_describe(rig, &other), "xz");
	assert_int_equal(out->tid, 0); // one of three

	xp_sealed_sample_cpu(rig, XP_SNAPSHOT_MODULE, false, &other);
	assert_process(xp_sealed_describe(rig, &other), "module");
	assert_string_equal(image_at(out, out->depth - 1), LIBC);

	sample.question.time_ns -= 900 * XP_NS_PER_S;
	assert_false(xp_sealed_describe(rig, &sample)->has_thread);
}

static void damage_costs_only_names(void **state)
{
	unsigned int seed = 1;
	size_t nr_whole = 0;

	(void)state;
	for (int kind = 0; kind < 6; kind++) {
		xp_sealed_sample_cpu(
			rig,
			(int[]){ XP_SNAPSHOT_CHAIN, XP_SNAPSHOT_MODULE, XP_SNAPSHOT_XZ }[kind / 2],
			kind % 2, &sample);
		for (int round = 0; round < 50; round++) {
			uint8_t damage[1024];

			for (size_t i = 0; i < sizeof(damage); i++)
				damage[i] = rand_r(&seed);
			const uint64_t before = rig->snapshot->frames_read;

			xp_sealed_describe_damaged(rig, &sample, damage, sizeof(damage));
			assert_in_range(rig->snapshot->frames_read - before, 0, 4096);
			nr_whole += rig->description.end == XENPROF_END_COMPLETE;
			if (kind % 2)
				assert_int_equal(rig->description.pid, *word(XP_TASK_IDS) >> 32);
		}
	}
	assert_true(nr_whole < 250);
}

static void with_no_btf_the_kernel_is_still_named(void **state)
{
	(void)state;
	xp_sealed_sample_cpu(rig, XP_SNAPSHOT_MODULE, true, &sample);
	assert_true(has_image(xp_sealed_describe(rig, &sample), "vmlinux"));
	assert_int_equal(rig->description.end, XENPROF_END_NO_USER);
	assert_false(rig->description.has_thread);
	assert_non_null(strstr(rig->namer->shortfall, "no BTF"));
}

static void is_missing(void **state)
{
	XP_AUTO(xp_snapshot) snapshot = XP_SNAPSHOT_OR_SKIP((const char *)*state);

	fail_msg("the namer does not open");
}

#define AFRESH(test) cmocka_unit_test_setup(test, start_afresh)

static int test_kernel(const char *kernel)
{
	const struct CMUnitTest missing[] = { cmocka_unit_test_prestate(is_missing,
		                                                        (void *)kernel) };
	const struct CMUnitTest no_btf[] = { cmocka_unit_test(
		with_no_btf_the_kernel_is_still_named) };
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(running_tasks_have_names_and_whole_stacks),
		cmocka_unit_test(every_mapping_is_as_the_guest_lists_it),
		cmocka_unit_test(stacks_go_on_where_kpti_has_lent_the_stack_pointer),
		cmocka_unit_test(the_steady_state_reads_nothing),
		cmocka_unit_test(samples_with_no_words_are_named_if_their_task_had_started),
		cmocka_unit_test(a_derived_rule_gives_no_caller_that_made_no_call),
		cmocka_unit_test(a_switch_and_a_cgroup_that_has_gone_give_no_wrong_names),
		cmocka_unit_test(a_library_that_was_replaced_is_named_by_the_sampled_page),
		cmocka_unit_test(a_process_that_has_ended_keeps_its_program_and_its_leaf),
		AFRESH(a_program_that_was_replaced_is_not_named),
		AFRESH(a_library_is_placed_as_last_time_only_if_a_known_frame_shows_it),
		AFRESH(the_vdso_of_a_process_that_has_ended_is_named),
		AFRESH(a_program_whose_first_page_has_gone_is_still_unwound),
		AFRESH(damage_costs_only_names),
	};
	struct xp_snapshot *snapshot = xp_snapshot_open(kernel);

	rig = snapshot ? xp_sealed_rig_new(snapshot) : NULL;
	if (!rig)
		return cmocka_run_group_tests_name(kernel, missing, NULL, NULL);
	return strcmp(kernel, "no-btf") ? cmocka_run_group_tests_name(kernel, tests, NULL, NULL)
	                                : cmocka_run_group_tests_name(kernel, no_btf, NULL, NULL);
}

int main(void)
{
	static const char *const kernels[] = { XP_SNAPSHOT_KERNELS };
	int failed = 0;

	for (size_t i = 0; i < XP_COUNT(kernels); i++) {
		failed += test_kernel(kernels[i]);
		xp_sealed_rig_drop(&rig);
	}
	return failed;
}
