// SPDX-License-Identifier: GPL-3.0-or-later
// The PE guest's ntdll.dll: where threads begin, and system calls.
#include "spin.h"

static inline __attribute__((always_inline)) void system_call(int number)
{
	__asm__ volatile("syscall; nop"
	                 : "+a"(number)
	                 :
	                 : "rcx", "rdx", "r8", "r9", "r10", "r11", "memory");
}

// Like Windows' own stubs, it leaves the stack alone.
EXPORTED void NtDeviceIoControlFile(void)
{
	system_call(0);
}

EXPORTED void RtlUserThreadStart(void *unused, void (*entry)(void))
{
	entry();
	system_call(1);
}
