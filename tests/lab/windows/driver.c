// SPDX-License-Identifier: GPL-3.0-or-later
// The PE guest's driver. It works by itself, in the kernel, under an interrupt and in Xen.
#include "layout.h"
#include "spin.h"

IMPORTED void KeStallExecutionProcessor(void);

EXPORTED void DriverExitToXen(void)
{
	for (volatile int i = 0; i < 100; i++) {
		int leaf = 0;

		__asm__ volatile("cpuid" : "+a"(leaf)::"rbx", "rcx", "rdx");
	}
}

EXPORTED void DriverTransfer(int size)
{
	volatile char *buffer = __builtin_alloca(size); // for a frame pointer

	*buffer = 0;
	spin();
	KeStallExecutionProcessor();
	__asm__ volatile("int %0; nop" ::"i"(SOFTWARE_INTERRUPT) : "rax", "rcx", "rdx", "memory");
	DriverExitToXen();
}

EXPORTED void DriverEntry(void)
{
	static volatile int size = 200;

	DriverTransfer(size);
}
