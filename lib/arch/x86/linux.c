// SPDX-License-Identifier: GPL-3.0-or-later
// Names from Linux's arch/x86/entry, arch/x86/xen and arch/x86/lib, from 4.19 to 6.12.
#include "lib/arch/x86/linux.h"

#include <string.h>

#define HYPERCALL_IRET 23

static const struct {
	const char *prefix;
	enum xp_linux_code kind;
} names[] = {
	{ "entry_SYS", XP_LINUX_USER_ENTRY },
	{ "entry_INT80", XP_LINUX_USER_ENTRY },
	{ "syscall_return_via_sysret", XP_LINUX_USER_ENTRY },
	{ "swapgs_restore_regs", XP_LINUX_USER_ENTRY },
	{ "common_interrupt_return", XP_LINUX_USER_ENTRY },
	{ "xen_entry_SYS", XP_LINUX_USER_ENTRY },
	{ "xen_syscall", XP_LINUX_USER_ENTRY },
	{ "xen_sysenter_target", XP_LINUX_USER_ENTRY },
	{ "xen_sysret", XP_LINUX_USER_ENTRY },
	{ "xenpv_restore_regs", XP_LINUX_USER_ENTRY },
	{ "asm_exc_", XP_LINUX_ENTRY },
	{ "asm_sysvec_", XP_LINUX_ENTRY },
	{ "asm_common_interrupt", XP_LINUX_ENTRY },
	{ "asm_spurious_interrupt", XP_LINUX_ENTRY },
	{ "asm_int80_", XP_LINUX_ENTRY },
	{ "irq_entries_start", XP_LINUX_ENTRY },
	{ "spurious_entries_start", XP_LINUX_ENTRY },
	{ "error_entry", XP_LINUX_ENTRY },
	{ "error_return", XP_LINUX_ENTRY },
	{ "paranoid_e", XP_LINUX_ENTRY },
	{ "restore_regs_and_return", XP_LINUX_ENTRY },
	{ "native_iret", XP_LINUX_ENTRY },
	{ "native_irq_return", XP_LINUX_ENTRY },
	{ "xen_asm_", XP_LINUX_ENTRY },
	// Their names before 5.8.
	{ "xen_page_fault", XP_LINUX_ENTRY },
	{ "xen_general_protection", XP_LINUX_ENTRY },
	{ "xen_hypervisor_callback", XP_LINUX_ENTRY },
	{ "xen_error_entry", XP_LINUX_ENTRY },
	{ "exc_xen_hypervisor_callback", XP_LINUX_ENTRY },
	{ "xen_iret", XP_LINUX_ENTRY },
	{ "ret_from_fork", XP_LINUX_THREAD_START },
	{ "secondary_startup_64", XP_LINUX_THREAD_START },
	{ "common_startup_64", XP_LINUX_THREAD_START },
	{ "startup_xen", XP_LINUX_THREAD_START },
	{ "asm_cpu_bringup_and_idle", XP_LINUX_THREAD_START },
	{ "__x86_return_thunk", XP_LINUX_THUNK },
	{ "__x86_indirect_", XP_LINUX_THUNK },
	{ "__x86_retpoline_", XP_LINUX_THUNK },
	{ "retbleed_return_thunk", XP_LINUX_THUNK },
	{ "its_return_thunk", XP_LINUX_THUNK },
	{ "srso_return_thunk", XP_LINUX_THUNK },
	{ "srso_safe_ret", XP_LINUX_THUNK },
	{ "srso_alias_return_thunk", XP_LINUX_THUNK },
	{ "srso_alias_safe_ret", XP_LINUX_THUNK },
};

enum xp_linux_code xp_x86_classify_linux_code(const char *symbol, uint64_t offset)
{
	if (!strcmp(symbol, "hypercall_page"))
		return offset / XP_X86_HYPERCALL_STUB_BYTES == HYPERCALL_IRET ? XP_LINUX_ENTRY
		                                                              : XP_LINUX_HYPERCALL;
#pragma GCC unroll 64
	for (size_t i = 0; i < XP_COUNT(names); i++)
		if (symbol[0] == names[i].prefix[0] && symbol[1] == names[i].prefix[1] &&
		    symbol[2] == names[i].prefix[2] &&
		    !strncmp(symbol, names[i].prefix, strlen(names[i].prefix)))
			return names[i].kind;
	return XP_LINUX_ORDINARY;
}

bool xp_x86_linux_redirects_calls(const char *name)
{
	return !strncmp(name, "__SCT__", 7) || !strcmp(name, "clear_page_orig") ||
	       !strcmp(name, "clear_user_original") ||
	       !strcmp(name, "copy_user_generic_unrolled") || !strcmp(name, "BUG_func");
}
