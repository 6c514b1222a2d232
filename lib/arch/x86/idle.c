// SPDX-License-Identifier: GPL-3.0-or-later
// The functions in which Xen and Linux idle on x86, for struct xp_arch.
#include "lib/arch/x86/idle.h"

#include <stddef.h>

// clang-format off
const char *const xp_x86_xen_idle[] = {
	"idle_loop", "default_idle", "default_dead_idle", "acpi_idle_do_entry",
	"acpi_processor_idle", "acpi_dead_idle", "acpi_processor_ffh_cstate_enter", "mwait_idle",
	"mwait_idle_with_hints", "sched_guest_idle", "play_dead", NULL,
};

const char *const xp_x86_kernel_idle[] = {
	"xen_hypercall_sched_op", "xen_hypercall_sched_op_compat", "xen_safe_halt",
	"native_safe_halt", "pv_native_safe_halt", "native_halt", "default_idle",
	"default_idle_call", "arch_cpu_idle", "do_idle", "cpu_idle_poll", "poll_idle", "mwait_idle",
	"mwait_idle_with_hints", "intel_idle", "intel_idle_irq", "intel_idle_ibrs", "amd_e400_idle",
	"acpi_safe_halt", "acpi_idle_do_entry", "acpi_processor_ffh_cstate_enter", "io_idle",
	"cpuidle_enter_state", NULL,
};

const char *const xp_x86_any_hypercall[] = {
	"xen_hypercall_pv", "xen_hypercall_hvm", "xen_hypercall_amd", "xen_hypercall_intel", NULL,
};
// clang-format on
