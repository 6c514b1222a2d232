// SPDX-License-Identifier: GPL-3.0-or-later
// The PE guest's kernel, which runs each thread to its end in turn.
#include "layout.h"
#include "spin.h"

#define AT(address) (*(volatile uint64_t *)(address))

struct __attribute__((packed)) table_pointer {
	uint16_t limit;
	const void *base;
};

void KiSystemCall64Shadow(void);
void KiSoftwareInterrupt(void);
void KiRunThread(uint64_t stack_top, uint64_t user_start, uint64_t program_entry);
void KiEndThread(void);

__declspec(dllexport) uint64_t PsLoadedModuleList[2], PsInitialSystemProcess;

static void (*dispatch)(void);

EXPORTED void KeStallExecutionProcessor(void)
{
	spin();
}

// It lies just after an export, whose name it must not get.
INTERNAL void service_interrupt(void)
{
	spin();
}

EXPORTED void KiDispatchInterrupt(void)
{
	service_interrupt();
}

EXPORTED void IofCallDriver(void)
{
	dispatch();
}

EXPORTED void NtDeviceIoControlFile(void)
{
	IofCallDriver();
}

EXPORTED void ExpWorkerThread(void)
{
	KeStallExecutionProcessor();
	KiEndThread();
}

static void write_msr(uint32_t number, uint64_t value)
{
	__asm__ volatile("wrmsr" ::"c"(number), "a"((uint32_t)value), "d"((uint32_t)(value >> 32)));
}

static void set_up_cpu(void)
{
	static uint64_t gdt[] = { [2] = 0x00209b0000000000,
		                  0x00cf93000000ffff,
		                  0x00cffb000000ffff,
		                  0x00cff3000000ffff,
		                  0x0020fb0000000000 };
	static uint64_t idt[2 * 256];
	const uint64_t handler = (uint64_t)KiSoftwareInterrupt;
	volatile struct table_pointer gdt_pointer, idt_pointer;

	// An initialiser would hold absolute addresses.
	gdt_pointer.limit = sizeof(gdt) - 1;
	gdt_pointer.base = gdt;
	idt_pointer.limit = sizeof(idt) - 1;
	idt_pointer.base = idt;
	for (int i = 0; i <= SOFTWARE_INTERRUPT; i += SOFTWARE_INTERRUPT) {
		idt[2 * i] = (handler & 0xffff) | 0x8e0000100000 | (handler >> 16) << 48;
		idt[2 * i + 1] = handler >> 32;
	}
	__asm__ volatile("lgdt %0; lidt %1" ::"m"(gdt_pointer), "m"(idt_pointer) : "memory");
	write_msr(0xc0000101, PCR);                // GS
	write_msr(0xc0000081, 0x0023001000000000); // the selectors for system calls
	write_msr(0xc0000082, (uint64_t)KiSystemCall64Shadow);
}

void KiSystemStartup(void (*driver_entry)(void), uint64_t user_start, uint64_t program_entry);
void KiSystemStartup(void (*driver_entry)(void), uint64_t user_start, uint64_t program_entry)
{
	dispatch = driver_entry;
	set_up_cpu();
	for (int n = 0;; n = (n + 1) % NR_THREADS) {
		const uint64_t cr3 = AT(PROCESS(n) + PROCESS_CR3);
		const uint64_t stack_top = AT(THREAD(n) + THREAD_STACK_TOP);

		__asm__ volatile("mov %0, %%cr3" ::"r"(cr3) : "memory");
		AT(PCR + PCR_THREAD) = THREAD(n);
		AT(PCR + PCR_KERNEL_CR3) = cr3;
		AT(PCR + PCR_KERNEL_SP) = stack_top;
		KiRunThread(stack_top, n ? user_start : 0, program_entry);
	}
}
