// SPDX-License-Identifier: GPL-3.0-or-later
// Where the PE guest keeps things. Offsets are those of one Windows 10 or another.
#pragma once

#define KERNEL_BASE 0xfffff80312a17000
#define DRIVER_BASE 0xfffff80345670000
#define PCR 0xfffff803110f6000
#define POOL 0xffffa387efa00000
#define KERNEL_STACKS 0xffffb70dd7eb0000
#define KERNEL_STACK_BYTES 0x6000

#define PROGRAM_BASE 0x7ff64a7e0000
#define PLUGIN_BASE 0x7ffbc0110000
#define NTDLL_BASE 0x7ffbf62d0000
#define USER_DATA 0xd14a200000 // the PEB and the loader's list; each process's is further on
#define USER_STACK_TOP 0xd14a100000

#define PCR_THREAD 0x188
// KVA shadow leaves this page mapped.
#define PCR_KERNEL_CR3 0x7000
#define PCR_KERNEL_SP 0x7008
#define PCR_USER_SP 0x7010
#define PCR_SHADOW_FLAGS 0x7018

#define THREAD_STACK_TOP 0x28
#define THREAD_ATTACHED 0xb8
#define THREAD_PROCESS 0x220
#define THREAD_ID 0x480
#define PROCESS_CR3 0x28
#define PROCESS_USER_CR3 0x278
#define PROCESS_ID 0x440
#define PROCESS_PEB 0x550
#define PROCESS_NAME 0x5a8

// The System process's thread, and then two that run one program under two names.
#define NR_THREADS 3
#define THREAD(n) (POOL + 0x2000 * (n))
#define PROCESS(n) (THREAD(n) + 0x1000)
#define PID(n) (4 + 1200 * (n))
#define TID(n) (PID(n) + 8)

#define SOFTWARE_INTERRUPT 0x2f
