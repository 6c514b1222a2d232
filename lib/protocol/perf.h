// SPDX-License-Identifier: GPL-3.0-or-later
// What the perf source adds to abi/agent.h. It goes only to the agent that its session has started.
#pragma once

#include <stdint.h>

/** To an agent with --perf=fed: a struct xenprof_records, and then perf's own records. */
#define XENPROF_MSG_RECORDS 32

/** Forks, execs, mappings and exits. They come before the samples that they precede. */
struct xenprof_records {
	uint64_t until_ns; // all up to this time have now been sent; 0 if more follow at once
	uint32_t scan;     // a process that was already running, or XENPROF_SCAN_ALL, or 0
	uint32_t reserved;
};
#define XENPROF_SCAN_ALL UINT32_MAX // some records were lost

/**
 * A capture's flag. Its kernel segment holds the addresses that Linux itself has unwound, innermost
 * first, and its registers are the user's, or else 0. The address of that segment is the kernel's
 * link register, where the CPU has one.
 */
#define XENPROF_CAPTURE_CHAIN 0x100
