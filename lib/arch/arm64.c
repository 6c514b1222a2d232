// SPDX-License-Identifier: GPL-3.0-or-later
// Arm64's table, for programs and Linux. What only Xen's sampler or a sealed guest needs is unset.
#include "lib/arch/arm64.h"

#include <elf.h>

#include "lib/arch/arm64/frames.h"
#include "lib/arch/arm64/plt.h"

#define NONE XP_NO_REGISTER
#define BITS(low, high) ((2ULL << (high)) - (1ULL << (low)))

/*
 * A capture has room for 17 of the 33 registers, so it takes those that unwind rules use. Compilers
 * count a frame from x9 to x12 while they probe the stack, and glibc keeps a return address in x14
 * or x15. The first five that a callee preserves stand where x86-64's do.
 */
#define X9_TO_X16 1, 2, 4, 5, 8, 9, 10, 11
#define X19_TO_X23 XENPROF_CALLEE_SAVED_REGS
#define X29_TO_PC XENPROF_REG_BP, XP_REG_LINK, XENPROF_REG_SP, XENPROF_REG_IP

// perf and DWARF number them alike.
static const uint8_t perf_regs[XENPROF_NR_REGS] = { X9_TO_X16, X19_TO_X23, X29_TO_PC };
static const uint8_t dwarf_regs[] = {
	[0 ... 8] = NONE, X9_TO_X16, [17 ... 18] = NONE, X19_TO_X23, [24 ... 28] = NONE, X29_TO_PC,
};

/** A signature takes the bits above an address, whose width is the kernel's choice. */
static uint64_t code_address_mask(void)
{
#ifdef __aarch64__
	register uint64_t link __asm__("x30") = BITS(0, 54);

	// XPACLRI, which does nothing on a CPU without pointer authentication.
	__asm__("hint #7" : "+r"(link));
	return link;
#else
	return BITS(0, 47);
#endif
}

static bool is_no_exit(const struct xenprof_cause *cause)
{
	(void)cause;
	return false;
}

static char *exit_name(const struct xenprof_cause *cause)
{
	(void)cause;
	return NULL;
}

// clang-format off
static const char *const kernel_idle[] = {
	"cpu_do_idle", "arch_cpu_idle", "default_idle_call", "do_idle", "cpu_idle_poll", "poll_idle",
	"cpuidle_idle_call", "cpuidle_enter_state", NULL,
};
// clang-format on

static const char *const no_names[] = { NULL };

const struct xp_arch xp_arch_arm64 = {
	.id = XP_ARCH_ARM64,
	.name = "arm64",

	.elf_machine = EM_AARCH64,
	.elf_machine_32 = EM_ARM,
	.bfd_target = "elf64-littleaarch64",
	.bfd_target_32 = "elf32-littlearm",
	.bfd_machine = "aarch64",
	.gnu_triplet = "aarch64-linux-gnu",

	// Where Linux is linked depends on its version and its configuration. With no link address,
	// its own addresses are recorded from _stext.
	.kernel_space = 0xfff0000000000000,
	.kernel_text = 0xfff0000000000000,
	.kaslr_step = 1,
	.modules_start = UINT64_MAX,

	.perf_regs_mask = BITS(9, 16) | BITS(19, 23) | BITS(29, 32),
	.perf_regs = perf_regs,
	.perf_link_mask = BITS(30, 30),
	.dwarf_regs = dwarf_regs,
	.nr_dwarf_regs = XP_COUNT(dwarf_regs),
	.has_link_register = true,
	.code_address_mask = code_address_mask,
	.derive_frame = xp_arm64_derive_frame,
	// In struct rt_sigframe: a siginfo, the head of a ucontext, and the fault's address.
	.signal_regs_offset = 128 + 176 + 8,

	.measure_plt = xp_arm64_measure_plt,
	.plt_word = xp_arm64_plt_word,

	.hypercall_stub_bytes = 12,

	.is_vm_exit = is_no_exit,
	.exit_name = exit_name,
	.exit_is_idle = is_no_exit,

	.xen_idle = no_names,
	.kernel_idle = kernel_idle,
	.any_hypercall = no_names,
};
