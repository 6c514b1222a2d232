// SPDX-License-Identifier: GPL-3.0-or-later
// The lab's PE guest, laid out in a buffer, and the Windows namer on it.
#pragma once

#include "lib/windows/namer.h"
#include "tests/lab/windows/layout.h"
#include "tests/lab/windows/loader.h"

#define FIRST 1  // first.exe's thread
#define SECOND 2 // whose process lacks ntdll.dll's .pdata
#define STACK_WORDS 256
#define ALLOWANCE 4096

struct pe_rig {
	uint8_t *ram;
	struct boot boot;
	uint64_t cr3s[NR_THREADS][2], *running; // noted before a test can spoil the tables
	struct xp_guest guest;
	struct xp_guest_namer *namer;
	uint64_t frames_read, now;
	struct xp_description description;
};

/** A thread, stopped. In the kernel it has a stack in each mode. */
struct pe_state {
	int thread;
	uint64_t regs[XENPROF_NR_REGS];
	struct pe_stack {
		uint64_t address;
		size_t count;
		uint64_t words[STACK_WORDS];
	} kernel, user;
};

uint64_t *pe_kernel_word(const struct pe_rig *rig, uint64_t address);
uint64_t pe_cr3_of(const struct pe_rig *rig, int thread, bool in_kernel);
/** The vCPU is in user mode, where KVA shadow hides the kernel. */
int pe_set_up(void **state);
int pe_tear_down(void **state);
bool pe_look(struct pe_rig *rig);
const struct xp_description *pe_describe(struct pe_rig *rig, const struct pe_state *state);
/** IMAGE!SYMBOL for each frame, innermost first. */
const char *pe_text_of(const struct xp_description *description);
/** The address after the first @size @bytes in the export @name. */
uint64_t pe_after(const struct pe_rig *rig, uint64_t base, const char *name, const char *bytes,
                  size_t size);
/** @thread, at the start of Main. */
struct pe_state pe_in_main(const struct pe_rig *rig, int thread);
/** The same, but in a system call from there, and at the start of the driver. */
struct pe_state pe_in_driver(const struct pe_rig *rig);
