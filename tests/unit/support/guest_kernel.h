// SPDX-License-Identifier: GPL-3.0-or-later
// The kernel of a snapshot, opened as a worker would open it.
#pragma once

#include "lib/linux/kernel.h"
#include "tests/unit/support/snapshot.h"

struct xp_test_kernel {
	struct xp_snapshot *snapshot;
	struct xp_linux_kernel *kernel; // NULL if it could not be opened
	struct xp_btf *btf;
	struct xp_error *error;
};

#define XP_TEST_KERNEL __attribute__((cleanup(xp_test_kernel_clear))) struct xp_test_kernel

/** Open the kernel of test->snapshot, in place of any that was open. */
void xp_test_kernel_open(struct xp_test_kernel *test);
/** This drops the snapshot too. */
void xp_test_kernel_clear(struct xp_test_kernel *test);

/** Let @ns pass, and begin a batch whose samples are from the middle of that time. */
void xp_test_kernel_batch(struct xp_test_kernel *test, uint64_t ns);
struct xp_named_frame xp_test_kernel_name(struct xp_test_kernel *test, uint64_t address);
/** Unwind the stack that is now at @sp. */
void xp_test_kernel_unwind(struct xp_test_kernel *test, uint64_t ip, uint64_t sp, uint64_t bp,
                           struct xp_trace *trace, struct xp_user_regs *user);
void xp_test_kernel_unwind_cpu(struct xp_test_kernel *test, int cpu, struct xp_trace *trace,
                               struct xp_user_regs *user);

/** The frames that are read while the log is on, as places to corrupt. */
struct xp_frame_log {
	struct xp_snapshot *snapshot;
	bool is_on;
	XP_ARRAY(uint64_t) single; // read by themselves: tables of pages, lists and small structs
	XP_ARRAY(uint64_t) bulk;
};

/** Make @log's snapshot read through it, and turn it on. The caller frees the arrays. */
void xp_frame_log_start(struct xp_frame_log *log);
/** Spoil one word, chosen by the bits of @choice, in one of @count @frames. */
void xp_test_corrupt(struct xp_snapshot *snapshot, const uint64_t *frames, size_t count,
                     uint64_t choice);
