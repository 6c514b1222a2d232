// SPDX-License-Identifier: GPL-3.0-or-later
// Copying a polled vCPU's stacks and words from a guest's memory, for which this file stands in.
#include <glib.h>
#include <string.h>
#include <sys/mman.h>

#include "coordinator/poll/capture.h"
#include "coordinator/poll/queue.h"
#include "lib/guest/fields.h"
#include "tests/unit/support/images.h"

#define STACKS 0xffffc90000000000 // the 512 pages of the last table
#define USER 0x7f0000000000       // the same, of a process
#define NR_FRAMES 64
#define M2P_FRAME 63
#define WORDS 512
#define PRESENT(frame) ((uint64_t)(frame) << 12 | 3)
#define PAGE(index) (STACKS + (index) * (uint64_t)XP_PAGE_BYTES)

static uint64_t memory[NR_FRAMES][WORDS];
static long mapped_now, map_calls;
static struct xp_frame_set frames;
static struct xp_poll_reader reader;
static struct xp_capture_buffer copy;
static struct xenprof_fields fields;

void *xenforeignmemory_map(xenforeignmemory_handle *handle, uint32_t domid, int protection,
                           size_t count, const xen_pfn_t numbers[], int errors[])
{
	uint8_t *bytes = xp_alloc(count, XP_PAGE_BYTES);

	(void)handle, (void)domid;
	assert_int_equal(protection, PROT_READ);
	for (size_t i = 0; i < count; i++) {
		errors[i] = numbers[i] >= NR_FRAMES;
		if (!errors[i])
			memcpy(bytes + i * XP_PAGE_BYTES, memory[numbers[i]], XP_PAGE_BYTES);
	}
	mapped_now += count;
	map_calls++;
	return bytes;
}

int xenforeignmemory_unmap(xenforeignmemory_handle *handle, void *bytes, size_t count)
{
	(void)handle;
	free(bytes);
	mapped_now -= count;
	return 0;
}

void *xencall_alloc_buffer(xencall_handle *handle, size_t size)
{
	(void)handle;
	return xp_alloc(1, size);
}

void xencall_free_buffer(xencall_handle *handle, void *buffer)
{
	(void)handle;
	free(buffer);
}

int xencall2(xencall_handle *handle, unsigned int call, uint64_t operation, uint64_t argument)
{
	struct xen_machphys_mfn_list *list = (void *)argument; // NOLINT(performance-no-int-to-ptr)

	(void)handle, (void)call;
	assert_int_equal(operation, XENMEM_machphys_mfn_list);
	list->extent_start.p[list->nr_extents++] = M2P_FRAME;
	return 0;
}

/** Pages 1 to 4 are a task's stack, 6 and 7 an interrupt stack, and 9 to 20 have no guard. */
static int build_guest(void **state)
{
	(void)state;
	memset(memory, 0, sizeof(memory));
	memory[1][STACKS >> 39 & 511] = PRESENT(2);
	memory[2][0] = PRESENT(3);
	memory[3][0] = PRESENT(4);
	for (int page = 1; page <= 20; page++) {
		memory[4][page] = page == 5 || page == 8 ? 0 : PRESENT(40 - page);
		for (int i = 0; i < WORDS; i++)
			memory[40 - page][i] = page * WORDS + i;
	}
	memory[40 - 7][WORDS - 1] = PAGE(4) + 16;
	xp_frame_set_clear(&frames);
	frames = (struct xp_frame_set){ .domid = 1 };
	xp_poll_reader_clear(&reader);
	xp_poll_reader_init(&reader, &(struct xp_host){ 0 });
	fields = (struct xenprof_fields){ 0 };
	return 0;
}

/** Returns how many times memory was mapped while the guest would have been paused. */
static long capture(const vcpu_guest_context_t *vcpu, bool hvm, struct xp_capture_request request)
{
	const struct xenprof_segment *segments = copy.capture.segments;

	xp_poll_reader_begin(&reader, &frames);
	map_calls = 0;
	xp_capture_vcpu(&reader, vcpu, hvm, request, &copy);
	xp_poll_reader_end(&reader);
	assert_int_equal(mapped_now, 0);
	assert_true(xp_guest_memory_allowance(reader.memory) > 0);
	assert_int_equal(copy.capture.size,
	                 sizeof(copy.capture) + segments[0].size + segments[1].size +
	                         segments[2].size +
	                         (request.fields ? XENPROF_WORDS_BYTES(fields.count) : 0));
	return map_calls;
}

static long capture_at(uint64_t sp)
{
	const vcpu_guest_context_t vcpu = { .user_regs = { .rsp = sp, .rbp = 6, .rip = 16 },
		                            .ctrlreg[3] = 1 << 12 | 0x801 };

	return capture(&vcpu, true, (struct xp_capture_request){ .kernel_stack = true });
}

static const struct xenprof_words *capture_words(const vcpu_guest_context_t *vcpu, bool hvm)
{
	assert_true(xenprof_fields_are_valid(&fields));
	xp_fields_finish(&fields);
	capture(vcpu, hvm,
	        (struct xp_capture_request){
			.kernel_stack = true, .user_stack_bytes = 8192, .fields = &fields });
	assert_non_null(xp_capture_words(&copy.capture, &fields));
	return xp_capture_words(&copy.capture, &fields);
}

/** A process with pages 0 to 3, in the kernel's top table and in one without the kernel. */
static void add_process(void)
{
	memory[1][USER >> 39] = memory[5][USER >> 39] = PRESENT(6);
	memory[6][0] = PRESENT(7);
	memory[7][0] = PRESENT(8);
	for (int page = 0; page < 4; page++) {
		memory[8][page] = PRESENT(10 + page);
		memory[10 + page][1] = 0xabc0 + page;
		memory[M2P_FRAME][10 + page] = 700 + page;
	}
}

static uint64_t word_at(size_t offset)
{
	uint64_t word;

	memcpy(&word, copy.bytes + offset, sizeof(word));
	return word;
}

static void a_stack_is_copied_up_to_its_guard_page(void **state)
{
	(void)state;
	capture_at(PAGE(3) + 12);
	assert_int_equal(copy.capture.segments[0].address, PAGE(3) + 8);
	assert_int_equal(copy.capture.segments[0].size, 2 * XP_PAGE_BYTES - 8);
	assert_int_equal(copy.capture.segments[0].flags + copy.capture.segments[1].size, 0);
	assert_int_equal(word_at(0), 3 * WORDS + 1);
	assert_int_equal(word_at(2 * XP_PAGE_BYTES - 16), 5 * WORDS - 1);
	assert_int_equal(copy.capture.regs[XENPROF_REG_BP], 6);
	assert_int_equal(copy.capture.regs[XENPROF_REG_IP], 16);
}

static void an_interrupt_stack_leads_to_the_tasks(void **state)
{
	(void)state;
	capture_at(PAGE(7));
	assert_int_equal(copy.capture.segments[1].address, PAGE(4) + 16);
	assert_int_equal(copy.capture.segments[1].size, XP_PAGE_BYTES - 16);
	assert_int_equal(word_at(XP_PAGE_BYTES), 4 * WORDS + 2);
	memory[40 - 10][WORDS - 1] = PAGE(4) + 24;
	capture_at(PAGE(10) + 64);
	assert_int_equal(copy.capture.segments[1].address, PAGE(4) + 24);
}

static void a_copy_ends_at_the_limit_or_where_ram_does(void **state)
{
	(void)state;
	capture_at(PAGE(9) + 8);
	assert_int_equal(copy.capture.segments[0].size, XENPROF_KERNEL_STACK_BYTES);
	assert_int_equal(copy.capture.segments[0].flags, XENPROF_SEGMENT_LIMITED);
	memory[4][10] = PRESENT(NR_FRAMES);
	capture_at(PAGE(9));
	assert_int_equal(copy.capture.segments[0].size, XP_PAGE_BYTES);
	capture_at(PAGE(5));
	assert_int_equal(copy.capture.segments[0].size, 0);
}

static void frames_are_mapped_ahead_but_tables_are_walked_anew(void **state)
{
	(void)state;
	assert_int_equal(capture_at(PAGE(4)), 5);
	assert_int_equal(capture_at(PAGE(4)), 0);
	memory[4][4] = PRESENT(40 - 12);
	assert_int_equal(capture_at(PAGE(4)), 1);
	assert_int_equal(word_at(0), 12 * WORDS);
	for (int i = 0; i < 4; i++) {
		xp_frame_set_map(&frames);
		xp_frame_set_unmap(&frames);
	}
	assert_int_equal(frames.frames.count, 0);
}

static void fields_follow_pointers_and_tell_what_was_unread(void **state)
{
	const vcpu_guest_context_t vcpu = { .ctrlreg[3] = 1 << 12, .gs_base_kernel = PAGE(9) };
	const uint32_t task = xp_fields_add(&fields, XENPROF_WORD_PER_CPU, 16);
	const uint32_t before = xp_fields_add(&fields, task, -8);
	const uint32_t across = xp_fields_add(&fields, task, XP_PAGE_BYTES - 4);
	const uint32_t null = xp_fields_add(&fields, task, 8);
	const uint32_t past_null = xp_fields_add(&fields, null, PAGE(1));
	const uint32_t into_guard = xp_fields_add(&fields, task, 2 * XP_PAGE_BYTES - 4);
	const uint32_t no_ram = xp_fields_add(&fields, XENPROF_WORD_PER_CPU, XP_PAGE_BYTES);
	const uint32_t scaled = xp_fields_add(&fields, before, STACKS + 24);

	(void)state;
	fields.fields[fields.count - 1].shift = 3;
	memory[40 - 9][2] = PAGE(3);
	memory[40 - 3][1] = 0;
	memory[4][10] = PRESENT(NR_FRAMES);

	const struct xenprof_words *words = capture_words(&vcpu, true);

	assert_int_equal(words->words[before], 3 * WORDS - 1);
	assert_int_equal(words->words[across], 4ULL * WORDS << 32);
	assert_int_equal(words->words[scaled], 3 * WORDS + 2);
	assert_true(xp_word_is_known(words, null));
	assert_false(xp_word_is_known(words, past_null) || xp_word_is_known(words, into_guard) ||
	             xp_word_is_known(words, no_ram) ||
	             xp_word_is_known(words, XENPROF_WORD_IP_FRAME));
	assert_int_equal(words->words[into_guard], 0);

	fields.fields[0].offset += 8;
	xp_fields_finish(&fields);
	assert_null(xp_capture_words(&copy.capture, &fields));
	fields.fields[0].base = task;
	assert_false(xenprof_fields_are_valid(&fields));
}

static void the_per_cpu_base_is_the_kernels_on_either_side_of_swapgs(void **state)
{
	static const struct {
		uint16_t ring;
		uint64_t flags, active, shadow, expected;
	} cases[] = {
		{ .ring = 3, .active = USER, .shadow = PAGE(9), .expected = PAGE(9) },
		{ .ring = 3, .active = PAGE(1), .shadow = PAGE(9), .expected = PAGE(9) },
		{ .active = USER, .shadow = PAGE(9), .expected = PAGE(9) },
		{ .active = PAGE(9), .shadow = USER, .expected = PAGE(9) },
		{ .flags = 0x200, .active = PAGE(9), .shadow = PAGE(1), .expected = PAGE(9) },
		{ .active = PAGE(1), .shadow = PAGE(9) },
		{ .active = USER, .shadow = USER },
	};

	(void)state;
	for (size_t i = 0; i < XP_COUNT(cases); i++) {
		const uint16_t ring = cases[i].ring;
		const vcpu_guest_context_t vcpu = {
			.user_regs = { .cs = ring, .ss = ring, .rflags = cases[i].flags },
			.gs_base_kernel = ring ? cases[i].shadow : cases[i].active,
			.gs_base_user = ring ? cases[i].active : cases[i].shadow,
		};

		assert_int_equal(capture_words(&vcpu, true)->words[XENPROF_WORD_PER_CPU],
		                 cases[i].expected);
	}
}

static void the_kernel_is_read_from_a_table_that_leaves_it_out(void **state)
{
	vcpu_guest_context_t vcpu = {
		.user_regs = { .cs = 3, .ss = 3, .rip = USER + 4100, .rsp = USER + 8 },
		.ctrlreg[3] = 5 << 12,
		.gs_base_kernel = PAGE(9),
	};
	const uint32_t word = xp_fields_add(&fields, XENPROF_WORD_PER_CPU, 8);

	(void)state;
	add_process();
	fields.flags = XENPROF_FIELDS_IP_FRAME;
	assert_false(xp_word_is_known(capture_words(&vcpu, true), word));
	fields.kernel_root = 1;
	assert_int_equal(capture_words(&vcpu, true)->words[word], 9 * WORDS + 1);
	assert_int_equal(capture_words(&vcpu, true)->words[XENPROF_WORD_IP_FRAME], 11);
	assert_int_equal(copy.capture.segments[XENPROF_SEGMENT_USER].size, 8192);
	assert_int_equal(word_at(0), 0xabc0);

	vcpu.ctrlreg[1] = 5 << 12;
	vcpu.ctrlreg[3] = 1 << 12;
	fields.kernel_root = 2;
	assert_int_equal(capture_words(&vcpu, false)->words[word], 9 * WORDS + 1);
	assert_int_equal(capture_words(&vcpu, false)->words[XENPROF_WORD_IP_FRAME], 701);
}

static void a_kernel_sample_has_the_users_stack_up_to_its_arguments(void **state)
{
	const vcpu_guest_context_t vcpu = { .user_regs.rsp = PAGE(5) - 64,
		                            .ctrlreg[3] = 1 << 12,
		                            .gs_base_kernel = PAGE(9) };
	const uint32_t top = xp_fields_add(&fields, XENPROF_WORD_PER_CPU, 0);
	const struct xenprof_segment *user = &copy.capture.segments[XENPROF_SEGMENT_USER];

	(void)state;
	add_process();
	fields.flags = XENPROF_FIELDS_IP_FRAME;
	fields.user_sp = (struct xenprof_field){ .base = top, .offset = -16 };
	fields.user_stack_end = xp_fields_add(&fields, XENPROF_WORD_PER_CPU, 8);
	fields.user_ip = xp_fields_add(&fields, top, -40);
	memory[40 - 9][0] = PAGE(5);
	memory[40 - 9][1] = USER + 4096 + 808;
	memory[40 - 4][WORDS - 2] = USER + 4096 + 8;
	memory[40 - 4][WORDS - 5] = USER + 3 * 4096ULL;
	assert_int_equal(capture_words(&vcpu, true)->words[XENPROF_WORD_IP_FRAME], 13);
	assert_int_equal(user->size, 800);
	assert_int_equal(user->flags, 0);
	assert_int_equal(word_at(64), 0xabc1);
}

static void any_tables_and_stack_pointer_are_safe(void **state)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	size_t copied = 0;

	(void)state;
	for (size_t frame = 0; frame < NR_FRAMES; frame++)
		for (size_t i = 0; i < WORDS; i++)
			memory[frame][i] = (uint64_t)g_rand_int_range(random, -1, 1) << 47 |
			                   g_rand_int_range(random, 0, (NR_FRAMES + 4) << 12) |
			                   (i % 7 != 0);
	for (size_t frame = 0; frame < NR_FRAMES; frame++)
		for (size_t i = 0; i + 1 < WORDS; i++)
			memory[frame][i] &= UINT32_MAX;
	for (int round = 0; round < 2000; round++) {
		const uint64_t near_the_end = -(uint64_t)g_rand_int_range(random, 0, 20000);

		const uint64_t anywhere = (int64_t)(int32_t)g_rand_int(random) * 65521;
		const vcpu_guest_context_t vcpu = {
			.flags = round % 3 ? VGCF_in_kernel : 0,
			.user_regs = { .rsp = anywhere, .rip = anywhere / 3 },
			.ctrlreg = { [1] = 2 << 12, [3] = 1 << 12 },
			.gs_base_kernel = round % 5 ? anywhere : near_the_end,
		};

		capture_at(round % 8 ? anywhere : near_the_end);
		assert_in_range(frames.frames.count, 0, 100);
		copied += copy.capture.segments[0].size > 0;

		fields = (struct xenprof_fields){ .flags = XENPROF_FIELDS_IP_FRAME,
			                          .user_ip = 2,
			                          .user_stack_end = 3,
			                          .user_sp.base = 4 };
		for (int i = 0; round % 10 == 0 && i < XENPROF_MAX_FIELDS; i++)
			xp_fields_add(&fields,
			              g_rand_int_range(random, 0, XENPROF_FIRST_FIELD_WORD + i),
			              g_rand_int(random));
		if (fields.count)
			capture_words(&vcpu, false);
	}
	assert_in_range(copied, 100, 2000);
}

static void count_sample(void *context, uint32_t cpu, const struct xenprof_sample *sample,
                         const struct xenprof_capture *capture)
{
	uint64_t *counts = context;

	assert_int_equal(sample->ip, counts[0] + counts[1]);
	assert_int_equal(cpu, 3);
	counts[capture != NULL]++;
}

static void a_full_queue_gives_up_stacks_and_then_counts_its_losses(void **state)
{
	struct xp_sample_queue queue = { 0 };
	uint64_t counts[2] = { 0 };

	(void)state;
	capture_at(PAGE(9));
	for (uint64_t i = 0; queue.totals.lost < 5; i++)
		xp_sample_queue_add(&queue, 3, &(struct xenprof_sample){ .ip = i, .weight = 1 },
		                    &copy.capture);
	xp_sample_queue_drain(&queue, count_sample, counts);
	assert_true(counts[0] > 1000 && counts[1] > 1000);
	assert_int_equal(counts[0] + counts[1] + 5, queue.totals.taken);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(a_stack_is_copied_up_to_its_guard_page, build_guest),
		cmocka_unit_test_setup(an_interrupt_stack_leads_to_the_tasks, build_guest),
		cmocka_unit_test_setup(a_copy_ends_at_the_limit_or_where_ram_does, build_guest),
		cmocka_unit_test_setup(frames_are_mapped_ahead_but_tables_are_walked_anew,
		                       build_guest),
		cmocka_unit_test_setup(fields_follow_pointers_and_tell_what_was_unread,
		                       build_guest),
		cmocka_unit_test_setup(the_per_cpu_base_is_the_kernels_on_either_side_of_swapgs,
		                       build_guest),
		cmocka_unit_test_setup(the_kernel_is_read_from_a_table_that_leaves_it_out,
		                       build_guest),
		cmocka_unit_test_setup(a_kernel_sample_has_the_users_stack_up_to_its_arguments,
		                       build_guest),
		cmocka_unit_test_setup(any_tables_and_stack_pointer_are_safe, build_guest),
		cmocka_unit_test_setup(a_full_queue_gives_up_stacks_and_then_counts_its_losses,
		                       build_guest),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
