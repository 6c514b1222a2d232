// SPDX-License-Identifier: GPL-3.0-or-later
// Fuzzes the reading of a guest's modules and BPF programs, with and without BTF. The input is a
// list of changes to the frames that are read in a snapshot, made before and between batches.
#include <err.h>
#include <string.h>

#include "lib/linux/loaded.h"
#include "tests/unit/support/guest_kernel.h"

#define BATCHES 3

static struct xp_test_kernel test;
static struct xp_frame_log frames;
static struct xp_loaded_lists *lists;

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static uint64_t find_symbol(void *context, const char *name)
{
	(void)context;
	return xp_linux_kernel_symbol(test.kernel, name);
}

static bool use(void *context, struct xp_loaded_code *loaded)
{
	(void)context;
	return xp_loaded_lists_confirm(lists, loaded);
}

static void missed(void *context, uint64_t address)
{
	(void)context;
	xp_loaded_lists_search(lists, address);
}

static void corrupt(const uint8_t *data, size_t size, size_t stage)
{
	for (size_t i = 0; i + sizeof(uint64_t) <= size; i += sizeof(uint64_t)) {
		uint64_t choice;

		memcpy(&choice, data + i, sizeof(choice));
		if ((choice >> 28 & 15) % (BATCHES + 1) == stage)
			xp_test_corrupt(test.snapshot, frames.single.items, frames.single.count,
			                choice);
	}
	xp_guest_memory_refresh(test.snapshot->guest.memory);
	xp_guest_memory_allow(test.snapshot->guest.memory, 4096);
}

static void run(const uint8_t *data, size_t size)
{
	static const struct xp_kernel_provider provider = { .find_symbol = find_symbol,
		                                            .use = use,
		                                            .missed = missed };
	struct xp_snapshot *snapshot = test.snapshot;
	const struct xp_kernel_space space = { .memory = snapshot->guest.memory,
		                               .root = xp_linux_kernel_root(test.kernel) };
	struct xp_kernel_code code = { .provider = &provider, .orc.count = 1 };

	corrupt(data, size, BATCHES);
	lists = xp_loaded_lists_new(&snapshot->guest, &space, &code, size % 2 ? NULL : test.btf);
	for (size_t batch = 0; batch < BATCHES; batch++) {
		corrupt(data, size, batch);
		snapshot->now_ns += XP_HISTORY_NS;
		xp_loaded_lists_begin_batch(lists);
		code.when = xp_time_exactly(snapshot->now_ns - 1);
		for (size_t i = 0; i < XP_MIN(code.loaded.count, 16); i++) {
			const struct xp_frame_ref ref =
				xp_kernel_code_locate(&code, code.loaded.items[i].code->start + 16);

			xp_frame_ref_name(&ref);
		}
	}
	xp_loaded_lists_drop(&lists);
	xp_kernel_code_clear(&code);
	xp_snapshot_restore(snapshot);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (!test.snapshot) {
		frames.snapshot = test.snapshot = xp_snapshot_open("6.12");
		if (!test.snapshot)
			errx(1, "first run tests/lab/run --snapshots 6.12");
		xp_frame_log_start(&frames);
		xp_test_kernel_open(&test);
		frames.single.count = 0;
		run(NULL, 0);
		frames.is_on = false;
	}
	run(data, size);
	return 0;
}
