// SPDX-License-Identifier: GPL-3.0-or-later
// Naming and unwinding in a snapshot's kernel.
#include "tests/unit/support/guest_kernel.h"

#define FRAMES_PER_LOOK 65536
#define FRAMES_PER_BATCH 4096

static void close_kernel(struct xp_test_kernel *test)
{
	xp_linux_kernel_drop(&test->kernel);
	xp_btf_drop(&test->btf);
	xp_error_drop(&test->error);
	while (test->snapshot && test->snapshot->shared.count)
		free(test->snapshot->shared.items[--test->snapshot->shared.count]);
}

void xp_test_kernel_open(struct xp_test_kernel *test)
{
	const struct xp_guest *guest = &test->snapshot->guest;

	close_kernel(test);
	xp_guest_memory_refresh(guest->memory);
	xp_guest_memory_allow(guest->memory, FRAMES_PER_LOOK);
	test->error = xp_linux_kernel_open(guest, &test->kernel, &test->btf);
}

void xp_test_kernel_clear(struct xp_test_kernel *test)
{
	close_kernel(test);
	xp_snapshot_drop(&test->snapshot);
}

void xp_test_kernel_batch(struct xp_test_kernel *test, uint64_t ns)
{
	test->snapshot->now_ns += ns;
	xp_guest_memory_refresh(test->snapshot->guest.memory);
	xp_guest_memory_allow(test->snapshot->guest.memory, FRAMES_PER_BATCH);
	xp_linux_kernel_begin_batch(test->kernel);
	xp_linux_kernel_prepare(test->kernel, test->snapshot->now_ns - ns / 2);
}

struct xp_named_frame xp_test_kernel_name(struct xp_test_kernel *test, uint64_t address)
{
	const struct xp_frame_ref ref = xp_linux_kernel_locate(test->kernel, address);

	return xp_frame_ref_name(&ref);
}

void xp_test_kernel_unwind(struct xp_test_kernel *test, uint64_t ip, uint64_t sp, uint64_t bp,
                           struct xp_trace *trace, struct xp_user_regs *user)
{
	struct {
		struct xenprof_capture capture;
		uint8_t bytes[XENPROF_KERNEL_STACK_BYTES];
	} copy = { .capture.regs = {
			   [XENPROF_REG_IP] = ip, [XENPROF_REG_SP] = sp, [XENPROF_REG_BP] = bp } };
	struct xenprof_segment *segment = &copy.capture.segments[XENPROF_SEGMENT_KERNEL];
	// Through a cache of its own, so that the snapshot's counts stay as they are.
	struct xp_snapshot snapshot = *test->snapshot;
	XP_AUTO(xp_guest_memory) memory = xp_guest_memory_new(xp_snapshot_read, &snapshot);

	xp_guest_memory_allow(memory, UINT32_MAX);
	segment->address = sp;
	segment->size = sizeof(copy.bytes) - sp % sizeof(copy.bytes);
	if (!xp_guest_read(memory, snapshot.cpus[XP_SNAPSHOT_BPF].state.root, sp, copy.bytes,
	                   segment->size))
		segment->size = 0;
	xp_linux_kernel_unwind(test->kernel, &copy.capture, trace, user);
}

void xp_test_kernel_unwind_cpu(struct xp_test_kernel *test, int cpu, struct xp_trace *trace,
                               struct xp_user_regs *user)
{
	const struct xp_snapshot_cpu *state = &test->snapshot->cpus[cpu];

	xp_test_kernel_unwind(test, state->state.ip, state->state.sp, state->frame_pointer, trace,
	                      user);
}

static void read_and_log(void *context, const uint64_t *frames, size_t count, uint8_t *bytes)
{
	struct xp_frame_log *log = context;

	for (size_t i = 0; log->is_on && i < count; i++) {
		if (count > 4)
			XP_PUSH(&log->bulk, frames[i]);
		else
			XP_PUSH(&log->single, frames[i]);
	}
	xp_snapshot_read(log->snapshot, frames, count, bytes);
}

void xp_frame_log_start(struct xp_frame_log *log)
{
	struct xp_guest *guest = &log->snapshot->guest;

	xp_guest_memory_drop(&guest->memory);
	guest->memory = xp_guest_memory_new(read_and_log, log);
	log->is_on = true;
}

void xp_test_corrupt(struct xp_snapshot *snapshot, const uint64_t *frames, size_t count,
                     uint64_t choice)
{
	const uint64_t frame = frames[(uint16_t)choice % count];
	const size_t nr_words = XP_PAGE_BYTES / sizeof(uint64_t);
	const uint32_t value = choice >> 32;

	if (frame >= snapshot->ram_bytes / XP_PAGE_BYTES)
		return;
	uint64_t *words = (uint64_t *)(snapshot->ram + frame * XP_PAGE_BYTES);
	size_t index = (choice >> 16) % nr_words;

	// Most of a struct is zeros that nothing reads.
	while (index + 1 < nr_words && !words[index])
		index++;
	const uint64_t changes[] = {
		0,
		UINT64_MAX,
		value,
		words[value % nr_words], // another pointer, which may make a loop
		words[index] ^ 1ULL << value % 64,
		words[index] + (int16_t)value,
		words[index] | UINT32_MAX,
		0xffffffff80000000 | value,
	};

	words[index] = changes[(choice >> 25) % XP_COUNT(changes)];
}
