// SPDX-License-Identifier: GPL-3.0-or-later
// Single steps, by the trap flag and SIGTRAP.
#include "tests/unit/windows/single_step.h"

#include <signal.h>
#include <string.h>
#include <sys/mman.h>

#define CODE_BYTES 0x2000 // of a module, with its header

static struct {
	uint64_t start, last_ip, last_sp, top;
	size_t count, depth;
	uint64_t slots[MAX_CALLS]; // of the return addresses
	struct pe_step steps[MAX_STEPS];
} trace;

// It reads a stack that ASan has marked.
static __attribute__((no_sanitize("address"))) void on_step(int number, siginfo_t *info,
                                                            void *context)
{
	static const int order[] = { REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
		                     REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
		                     REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP };
	const greg_t *regs = ((ucontext_t *)context)->uc_mcontext.gregs;
	const uint64_t ip = regs[REG_RIP], sp = regs[REG_RSP];
	const volatile uint64_t *stack = (const uint64_t *)sp;

	(void)number;
	(void)info;
	if (ip - trace.start >= CODE_BYTES || trace.count == MAX_STEPS)
		return;
	struct pe_step *step = &trace.steps[trace.count++];

	trace.top = trace.top ?: sp;
	while (trace.depth && sp > trace.slots[trace.depth - 1])
		trace.depth--;
	// A call has pushed an address just past itself.
	if (sp == trace.last_sp - 8 && *stack - trace.last_ip - 2 < 6 && *stack != ip)
		trace.slots[trace.depth++] = sp;
	trace.last_ip = ip;
	trace.last_sp = sp;
	step->depth = trace.depth;
	for (size_t i = 0; i < trace.depth; i++)
		step->returns[i] = *(const uint64_t *)trace.slots[i];
	for (size_t i = 0; i < XP_COUNT(order); i++)
		step->state.regs[i] = regs[order[i]];
	step->state.user.address = sp;
	for (; sp + 8 * step->state.user.count < trace.top; step->state.user.count++)
		step->state.user.words[step->state.user.count] = stack[step->state.user.count];
	step->state.user.count++; // a return address of 0, as a thread's first function has
}

static void move_to_guest(uint64_t *words, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (words[i] - trace.start < CODE_BYTES)
			words[i] += PROGRAM_BASE - trace.start;
}

const struct pe_step *pe_step_through(const struct pe_rig *rig, const char *name, size_t *count)
{
	uint8_t *code = mmap(NULL, CODE_BYTES, PROT_READ | PROT_WRITE | PROT_EXEC,
	                     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	const struct sigaction action = { .sa_sigaction = on_step, .sa_flags = SA_SIGINFO };
	uint8_t *entry = code + (loaded_export(PROGRAM_BASE, name) - PROGRAM_BASE);

	memcpy(code, loaded_at(pe_cr3_of(rig, FIRST, true), PROGRAM_BASE), CODE_BYTES);
	memset(&trace, 0, sizeof(trace));
	trace.start = (uintptr_t)code;
	sigaction(SIGTRAP, &action, NULL);
	__asm__ volatile("sub $256, %%rsp; pushf; pushf; orl $0x100, (%%rsp); popf\n"
	                 "sub $40, %%rsp; call *%0; add $40, %%rsp; popf; add $256, %%rsp"
	                 : "+a"(entry)
	                 :
	                 : "rcx", "rdx", "memory");
	munmap(code, CODE_BYTES);
	for (struct pe_step *step = trace.steps; step < trace.steps + trace.count; step++) {
		step->state.thread = FIRST;
		move_to_guest(step->state.regs, XENPROF_NR_REGS);
		move_to_guest(step->state.user.words, step->state.user.count);
		move_to_guest(step->returns, step->depth);
	}
	*count = trace.count;
	return trace.steps;
}
