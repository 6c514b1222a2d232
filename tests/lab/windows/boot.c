// SPDX-License-Identifier: GPL-3.0-or-later
// The start of the PE guest, as a PVH kernel or an HVM guest's firmware.
#include "layout.h"
#include "loader.h"
#include "tests/programs/workloads/xen-notes.h"

extern uint64_t level_4[512];

__asm__("xen_note 18, .long _start\n"
        ".text\n"
        ".globl _start\n"
        ".code32\n"
        "_start: lgdt gdt_pointer\n"
        "	mov $0x20, %eax\n" // PAE
        "	mov %eax, %cr4\n"
        "	mov $level_4, %eax\n"
        "	mov %eax, %cr3\n"
        "	mov $0xc0000080, %ecx\n"
        "	mov $0x101, %eax\n" // long mode and system calls
        "	xor %edx, %edx\n"
        "	wrmsr\n"
        "	mov $0x80000011, %eax\n"
        "	mov %eax, %cr0\n"
        "	ljmp $0x10, $start_64\n"
        ".code64\n"
        "start_64: mov $stack_top, %esp\n"
        "	mov $0x18, %eax\n"
        "	mov %eax, %ss\n"
        "	call start\n"

        ".data\n"
        ".balign 4096\n"
        "level_4: .quad level_3 + 3\n"
        ".balign 4096\n"
        "level_3: .quad level_2 + 3\n"
        ".balign 4096\n"
        "level_2: .rept 8\n"
        "	.quad (. - level_2) << 18 | 0x83\n"
        ".endr\n"
        ".balign 4096\n"
        "gdt:	.quad 0, 0, 0x00af9b000000ffff, 0x00cf93000000ffff\n"
        "gdt_pointer: .short 31\n"
        "	.long gdt\n"
        ".balign 16\n"
        ".skip 4096\n"
        "stack_top:\n"
        ".text\n");

void start(void);
void start(void)
{
	for (volatile uint64_t *word = (uint64_t *)LOADER_START; word < (uint64_t *)LOADER_END;)
		*word++ = 0;
	const struct boot boot = load_guest(0);
	register uint64_t third __asm__("r8");

	for (int i = 256; i < 512; i++)
		level_4[i] = ((const uint64_t *)boot.cr3)[i];
	third = boot.program_entry;
	// The scheduler's stack is a page of the CPU's data that nothing else uses.
	__asm__ volatile("mov %0, %%rsp; call *%1" ::"r"(PCR + 0x5000), "r"(boot.kernel_entry),
	                 "c"(boot.driver_entry), "d"(boot.user_start), "r"(third)
	                 : "memory");
}
