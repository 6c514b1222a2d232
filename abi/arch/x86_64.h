/* SPDX-License-Identifier: MIT */
/* The registers in a capture, numbered as DWARF numbers them for x86-64. */
#ifndef XENPROF_ABI_ARCH_X86_64_H
#define XENPROF_ABI_ARCH_X86_64_H

#define XENPROF_REG_BP 6
#define XENPROF_REG_SP 7
#define XENPROF_REG_IP 16
#define XENPROF_NR_REGS 17

/* What a callee preserves, beside the stack and frame pointers: as a list, and as bits. */
#define XENPROF_CALLEE_SAVED_REGS 3, 12, 13, 14, 15
#define XENPROF_CALLEE_SAVED_MASK 0xf008U

/* Below the stack pointer, which signal handlers leave alone. */
#define XENPROF_RED_ZONE_BYTES 128

/*
 * The detail of a VM exit. That of an I/O exit is the port. That of a nested page fault is the
 * guest's physical address, shifted, if it lies where there is never RAM. That of an MSR exit is
 * the index of a range of MSRs, above the MSR's place in that range.
 */
#define XENPROF_MMIO_SHIFT 16
#define XENPROF_MSR_RANGES 0x00000000, 0x40000000, 0xc0000000, 0xc0010000
#define XENPROF_MSR_RANGE_BITS 13
#define XENPROF_MSR_WRITE 0x8000 /* on AMD, which has one exit for both directions */

/*
 * Which of an HVM vCPU's two GS bases is its kernel's, or 0 if that cannot be told. Entry code
 * runs on either side of SWAPGS, with interrupts off, and a process may give itself any base.
 */
static inline uint64_t xenprof_kernel_gs_base(uint64_t active, uint64_t shadow, _Bool in_user,
                                              _Bool interrupts_on)
{
	if (in_user || !(active >> 63))
		return shadow >> 63 ? shadow : 0;
	return interrupts_on || !(shadow >> 63) || shadow == active ? active : 0;
}

#endif
