// SPDX-License-Identifier: GPL-3.0-or-later
// Names for x86's exceptions and VM exits. The numbers are AMD's and Intel's.
#include "lib/arch/x86/exits.h"

enum {
	VMX_HLT = 12,
	VMX_IO = 30,
	VMX_MSR_READ = 31,
	VMX_MSR_WRITE = 32,
	VMX_MWAIT = 36,
	VMX_EPT_VIOLATION = 48,
	VMX_EPT_MISCONFIG = 49,
};

enum {
	SVM_FIRST_EXCEPTION = 64,
	SVM_FIRST_NAMED = 96,
	SVM_HLT = 120,
	SVM_IO = 123,
	SVM_MSR = 124,
	SVM_MWAIT = 139,
	SVM_MWAIT_CONDITIONAL = 140,
	SVM_NESTED_PAGE_FAULT = 1024,
};

// clang-format off
static const char *const exceptions[] = {
	"divide_error", "debug", "nmi", "breakpoint", "overflow", "bound_range", "invalid_opcode",
	"device_not_available", "double_fault", [10] = "invalid_tss", "segment_not_present",
	"stack_fault", "general_protection", "page_fault", [16] = "x87_error", "alignment_check",
	"machine_check", "simd_error", "virtualization", "control_protection",
};

// From SVM_FIRST_NAMED up.
static const char *const svm_exits[] = {
	"intr", "nmi", "smi", "init", "vintr", "cr0_sel_write", "idtr_read", "gdtr_read",
	"ldtr_read", "tr_read", "idtr_write", "gdtr_write", "ldtr_write", "tr_write", "rdtsc",
	"rdpmc", "pushf", "popf", "cpuid", "rsm", "iret", "swint", "invd", "pause", "hlt",
	"invlpg", "invlpga", "ioio", "msr", "task_switch", "ferr_freeze", "shutdown", "vmrun",
	"vmmcall", "vmload", "vmsave", "stgi", "clgi", "skinit", "rdtscp", "icebp", "wbinvd",
	"monitor", "mwait", "mwait_conditional", "xsetbv", "rdpru",
};

static const char *const vmx_exits[] = {
	"exception_nmi", "external_interrupt", "triple_fault", "init", "sipi", "io_smi",
	"other_smi", "pending_virt_intr", "pending_virt_nmi", "task_switch", "cpuid", "getsec",
	"hlt", "invd", "invlpg", "rdpmc", "rdtsc", "rsm", "vmcall", "vmclear", "vmlaunch",
	"vmptrld", "vmptrst", "vmread", "vmresume", "vmwrite", "vmxoff", "vmxon", "cr_access",
	"dr_access", "io_instruction", "msr_read", "msr_write", "invalid_guest_state",
	"msr_loading", [36] = "mwait_instruction", "monitor_trap_flag",
	[39] = "monitor_instruction", "pause_instruction", "mce_during_vmentry",
	[43] = "tpr_below_threshold", "apic_access", "eoi_induced", "access_gdtr_or_idtr",
	"access_ldtr_or_tr", "ept_violation", "ept_misconfig", "invept", "rdtscp",
	"vmx_preemption_timer_expired", "invvpid", "wbinvd", "xsetbv", "apic_write",
	[58] = "invpcid", "vmfunc", [62] = "pml_full", "xsaves", "xrstors", [74] = "bus_lock",
	"notify", "seamcall", "tdcall",
};

// A device's ports, memory or MSRs. Each list ends in one with no name.
struct range {
	uint32_t first, last;
	const char *name;
};

// What every HVM guest has at fixed places. The firmware places PCI devices.
static const struct range ports[] = {
	{ 0x20, 0x21, "pic" }, { 0x40, 0x43, "pit" }, { 0x60, 0x60, "keyboard" },
	{ 0x61, 0x61, "pit" }, { 0x64, 0x64, "keyboard" }, { 0x70, 0x71, "rtc" },
	{ 0x80, 0x80, "delay" }, { 0xa0, 0xa1, "pic" }, { 0xe9, 0xe9, "debug" },
	{ 0x170, 0x177, "ide" }, { 0x1f0, 0x1f7, "ide" }, { 0x2f8, 0x2ff, "serial" },
	{ 0x376, 0x376, "ide" }, { 0x3c0, 0x3df, "vga" }, { 0x3f6, 0x3f6, "ide" },
	{ 0x3f8, 0x3ff, "serial" }, { 0xcf8, 0xcf8, "pci_config" }, { 0xcfc, 0xcff, "pci_config" },
	{ 0xb008, 0xb00b, "pm_timer" }, { 0 },
};

static const struct range regions[] = {
	{ 0xa0000, 0xbffff, "vga" }, { 0xfec00000, 0xfec0ffff, "ioapic" },
	{ 0xfed00000, 0xfed0ffff, "hpet" }, { 0xfee00000, 0xfee0ffff, "lapic" }, { 0 },
};

static const struct range msrs[] = {
	{ 0x10, 0x10, "tsc" }, { 0x1b, 0x1b, "apic_base" }, { 0x48, 0x48, "spec_ctrl" },
	{ 0x49, 0x49, "pred_cmd" }, { 0xe7, 0xe7, "mperf" }, { 0xe8, 0xe8, "aperf" },
	{ 0x1d9, 0x1d9, "debugctl" }, { 0x6e0, 0x6e0, "tsc_deadline" },
	{ 0x808, 0x808, "x2apic_tpr" }, { 0x80b, 0x80b, "x2apic_eoi" },
	{ 0x830, 0x830, "x2apic_icr" }, { 0x838, 0x838, "x2apic_timer" },
	{ 0x83f, 0x83f, "x2apic_self_ipi" }, { 0xc0000080, 0xc0000080, "efer" },
	{ 0xc0000103, 0xc0000103, "tsc_aux" }, { 0 },
};

// clang-format on

/** Such as ioio:0x3f8:serial. */
static char *with_place(const char *exit, const struct range *ranges, uint32_t place)
{
	while (ranges->name && (place < ranges->first || place > ranges->last))
		ranges++;
	return xp_format("%s:0x%x%s%s", exit, place, ranges->name ? ":" : "", ranges->name ?: "");
}

static char *with_region(const char *exit, uint16_t detail)
{
	return with_place(exit, regions, (uint32_t)detail << XENPROF_MMIO_SHIFT);
}

static char *with_msr(const char *exit, uint16_t detail)
{
	static const uint32_t starts[] = { XENPROF_MSR_RANGES };

	return with_place(exit, msrs,
	                  starts[(detail >> XENPROF_MSR_RANGE_BITS) % XP_COUNT(starts)] +
	                          detail % (1 << XENPROF_MSR_RANGE_BITS));
}

/** NULL unless @cause is an exit that says what the guest was touching. */
static char *detailed_name(const struct xenprof_cause *cause)
{
	const uint16_t number = cause->number, detail = cause->detail;

	if (detail == XENPROF_UNKNOWN)
		return NULL;
	if (cause->kind == XENPROF_CAUSE_SVM_EXIT && number == SVM_IO)
		return with_place("ioio", ports, detail);
	if (cause->kind == XENPROF_CAUSE_SVM_EXIT && number == SVM_MSR)
		return with_msr(detail & XENPROF_MSR_WRITE ? "msr:write" : "msr:read", detail);
	if (cause->kind == XENPROF_CAUSE_SVM_EXIT && number == SVM_NESTED_PAGE_FAULT)
		return with_region("npf", detail);
	switch (cause->kind == XENPROF_CAUSE_VMX_EXIT ? number : XENPROF_UNKNOWN) {
	case VMX_IO:
		return with_place(vmx_exits[number], ports, detail);
	case VMX_MSR_READ:
	case VMX_MSR_WRITE:
		return with_msr(vmx_exits[number], detail);
	case VMX_EPT_VIOLATION:
	case VMX_EPT_MISCONFIG:
		return with_region(vmx_exits[number], detail);
	default:
		return NULL;
	}
}

static char *svm_exit_name(uint16_t code)
{
	if (code < SVM_FIRST_EXCEPTION)
		return xp_format("%s%u_%s", code & 32 ? "dr" : "cr", code % 16,
		                 code & 16 ? "write" : "read");
	if (code < SVM_FIRST_NAMED)
		return xp_name_or_number(
			"exception:", XP_NAME_IN(exceptions, code - SVM_FIRST_EXCEPTION),
			code - SVM_FIRST_EXCEPTION);
	if (code == SVM_NESTED_PAGE_FAULT)
		return xp_format("npf");
	return xp_name_or_number("", XP_NAME_IN(svm_exits, code - SVM_FIRST_NAMED), code);
}

bool xp_x86_is_vm_exit(const struct xenprof_cause *cause)
{
	return cause->kind == XENPROF_CAUSE_SVM_EXIT || cause->kind == XENPROF_CAUSE_VMX_EXIT;
}

char *xp_x86_exit_name(const struct xenprof_cause *cause)
{
	char *name = detailed_name(cause);

	if (name)
		return name;
	switch (cause->kind) {
	case XENPROF_CAUSE_PV_TRAP:
		return xp_name_or_number("trap:", XP_NAME_IN(exceptions, cause->number),
		                         cause->number);
	case XENPROF_CAUSE_SVM_EXIT:
		return svm_exit_name(cause->number);
	case XENPROF_CAUSE_VMX_EXIT:
		return xp_name_or_number("", XP_NAME_IN(vmx_exits, cause->number), cause->number);
	default:
		return NULL;
	}
}

bool xp_x86_exit_is_idle(const struct xenprof_cause *cause)
{
	const uint16_t number = cause->number;

	if (cause->kind == XENPROF_CAUSE_SVM_EXIT)
		return number == SVM_HLT || number == SVM_MWAIT || number == SVM_MWAIT_CONDITIONAL;
	return cause->kind == XENPROF_CAUSE_VMX_EXIT && (number == VMX_HLT || number == VMX_MWAIT);
}
