// SPDX-License-Identifier: GPL-3.0-or-later
// Fuzzes ORC tables, and the kernel unwinder over them and a hostile stack.
#include <assert.h>
#include <string.h>

#include "lib/unwind/kernel.h"

#define TEXT 0xffffffff81000000
#define STACK 0xffffc90000000000
#define NR_ENTRIES 16
#define NR_WORDS 64
#define FUNCTION_BYTES 32

struct input {
	uint8_t format, ip, bp;
	uint8_t ips[NR_ENTRIES], entries[NR_ENTRIES][XP_ORC_ENTRY_BYTES];
	uint8_t words[NR_WORDS][2];
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static bool find_orc(void *table, uint64_t address, struct xp_orc_entry *out)
{
	return xp_orc_find(table, address, out);
}

// Each word is a byte above an address that matters, which random bytes would never hit.
static uint64_t make_word(const uint8_t bytes[2])
{
	static const uint64_t bases[] = { 0, TEXT, STACK, STACK + 256, -256 };

	return bases[bytes[0] % XP_COUNT(bases)] + bytes[1];
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const char *const names[] = { "one",           "two",
		                             "xen_iret",      "entry_SYSCALL_64",
		                             "srso_safe_ret", "ret_from_fork",
		                             "hypercall_page" };
	XP_AUTO(xp_symtab) symbols = xp_symtab_new();
	struct input input = { 0 };
	int32_t ips[NR_ENTRIES];
	struct {
		struct xenprof_capture capture;
		uint64_t words[NR_WORDS];
	} copy = { .capture.segments = { { STACK, sizeof(copy.words), XENPROF_SEGMENT_LIMITED } } };
	struct xp_user_regs user;
	struct xp_trace trace;

	memcpy(&input, data, XP_MIN(size, sizeof(input)));
	for (size_t i = 0; i < XP_COUNT(names); i++)
		xp_symtab_add(symbols, TEXT + i * FUNCTION_BYTES, FUNCTION_BYTES, 'T', names[i],
		              NULL);
	xp_symtab_finish(symbols);
	for (int i = 0; i < NR_ENTRIES; i++)
		ips[i] = input.ips[i] - 4 * i;
	for (int i = 0; i < NR_WORDS; i++)
		copy.words[i] = make_word(input.words[i]);
	copy.capture.regs[XENPROF_REG_IP] = TEXT + input.ip;
	copy.capture.regs[XENPROF_REG_SP] = STACK;
	copy.capture.regs[XENPROF_REG_BP] = STACK + input.bp;
	struct xp_orc_table table = { TEXT, ips, (uint8_t *)input.entries, NR_ENTRIES, 0 };

	table.format = xp_orc_detect_format(table.entries, input.format % NR_ENTRIES);
	XP_AUTO(xp_kernel_unwinder)
	unwinder = xp_kernel_unwinder_new(
		&(struct xp_kernel_source){ .symbols = symbols,
	                                    .context = &table,
	                                    .find_orc = input.format < 192 ? find_orc : NULL });

	xp_unwind_kernel(unwinder, &copy.capture, &trace, &user);
	assert(trace.depth >= 1 && trace.depth <= XP_MAX_TRACE_DEPTH);
	assert(trace.end && trace.end < XENPROF_NR_ENDS);
	return 0;
}
