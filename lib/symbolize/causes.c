// SPDX-License-Identifier: GPL-3.0-or-later
// Names for why Xen was running. The numbers are those of Xen's public headers.
#include "lib/symbolize/causes.h"

#include <string.h>

#include "lib/arch/numbers.h"
#include "lib/arch/registry.h"

#define STUB_PREFIX "xen_hypercall_"

enum {
	SCHED_OP_COMPAT = 6,
	MEMORY_OP = 12,
	XEN_VERSION = 17,
	GRANT_TABLE_OP = 20,
	VCPU_OP = 24,
	SCHED_OP = 29,
	EVENT_CHANNEL_OP = 32,
	PHYSDEV_OP = 33,
	HVM_OP = 34,
	SYSCTL = 35,
	DOMCTL = 36,
};

enum {
	SCHED_BLOCK = 1,
	SCHED_POLL = 3
};

// clang-format off
static const char *const hypercalls[] = {
	"set_trap_table", "mmu_update", "set_gdt", "stack_switch", "set_callbacks",
	"fpu_taskswitch", "sched_op_compat", "platform_op", "set_debugreg", "get_debugreg",
	"update_descriptor", [12] = "memory_op", "multicall", "update_va_mapping", "set_timer_op",
	"event_channel_op_compat", "xen_version", "console_io", "physdev_op_compat",
	"grant_table_op", "vm_assist", "update_va_mapping_otherdomain", "iret", "vcpu_op",
	"set_segment_base", "mmuext_op", "xsm_op", "nmi_op", "sched_op", "callback_op",
	"xenoprof_op", "event_channel_op", "physdev_op", "hvm_op", "sysctl", "domctl", "kexec_op",
	"tmem_op", "argo_op", "xenpmu_op", "dm_op", "hypfs_op", [48] = "mca", "paging_domctl_cont",
};

static const char *const sched_ops[] = {
	"yield", "block", "shutdown", "poll", "remote_shutdown", "shutdown_code", "watchdog",
	"pin_override",
};

static const char *const memory_ops[] = {
	"increase_reservation", "decrease_reservation", "maximum_ram_page",
	"current_reservation", "maximum_reservation", "machphys_mfn_list", "populate_physmap",
	"add_to_physmap", [9] = "memory_map", "machine_memory_map", "exchange", "machphys_mapping",
	"set_memory_map", "maximum_gpfn", "remove_from_physmap", "set_pod_target",
	"get_pod_target", "get_sharing_freed_pages", "get_sharing_shared_pages", "paging_op",
	"access_op", "sharing_op", "add_to_physmap_batch", "claim_pages",
	"machphys_compat_mfn_list", "get_vnumainfo", "reserved_device_memory_map",
	"acquire_resource",
};

static const char *const event_channel_ops[] = {
	"bind_interdomain", "bind_virq", "bind_pirq", "close", "send", "status", "alloc_unbound",
	"bind_ipi", "bind_vcpu", "unmask", "reset", "init_control", "expand_array", "set_priority",
	"reset_cont",
};

static const char *const grant_table_ops[] = {
	"map_grant_ref", "unmap_grant_ref", "setup_table", "dump_table", "transfer", "copy",
	"query_size", "unmap_and_replace", "set_version", "get_status_frames", "get_version",
	"swap_grant_ref", "cache_flush",
};

static const char *const vcpu_ops[] = {
	"initialise", "up", "down", "is_up", "get_runstate_info", "register_runstate_memory_area",
	"set_periodic_timer", "stop_periodic_timer", "set_singleshot_timer",
	"stop_singleshot_timer", "register_vcpu_info", "send_nmi", "get_physid",
	"register_vcpu_time_memory_area", "register_runstate_phys_area",
	"register_vcpu_time_phys_area",
};

static const char *const physdev_ops[] = {
	[5] = "irq_status_query", "set_iopl", "set_iobitmap", "apic_read", "apic_write",
	"alloc_irq_vector", "free_irq_vector", "eoi", "map_pirq", "unmap_pirq", "manage_pci_add",
	"manage_pci_remove", "pirq_eoi_gmfn_v1", [19] = "restore_msi", "manage_pci_add_ext",
	"setup_gsi", [23] = "get_free_pirq", "pci_mmcfg_reserved", "pci_device_add",
	"pci_device_remove", "restore_msi_ext", "pirq_eoi_gmfn_v2", "dbgp_op", "prepare_msix",
	"release_msix", "pci_device_reset",
};

static const char *const hvm_ops[] = {
	"set_param", "get_param", "set_pci_intx_level", "set_isa_irq_level", "set_pci_link_route",
	"flush_tlbs", [9] = "pagetable_dying", "get_time", "xentrace", "set_mem_access",
	"get_mem_access", [15] = "get_mem_type", [23] = "set_evtchn_upcall_vector",
	"guest_request_vm_event", "altp2m",
};

static const char *const version_ops[] = {
	"version", "extraversion", "compile_info", "capabilities", "changeset",
	"platform_parameters", "get_features", "pagesize", "guest_handle", "commandline",
	"build_id", "extraversion2", "capabilities2", "changeset2", "commandline2",
};

static const char *const sysctls[] = {
	[1] = "readconsole", "tbuf_op", "physinfo", "sched_id", "perfc_op", "getdomaininfolist",
	"debug_keys", "getcpuinfo", "availheap", "get_pmstat", "cpu_hotplug", "pm_op",
	[14] = "page_offline_op", "lockprof_op", "cputopoinfo", "numainfo", "cpupool_op",
	"scheduler_op", "coverage_op", "psr_cmt_op", "pcitopoinfo", "psr_alloc",
	[25] = "get_cpu_levelling_caps", "get_cpu_featureset", "livepatch_op",
	[29] = "get_cpu_policy",
};

static const char *const domctls[] = {
	[1] = "createdomain", "destroydomain", "pausedomain", "unpausedomain", "getdomaininfo",
	[9] = "setvcpuaffinity", "shadow_op", "max_mem", "setvcpucontext", "getvcpucontext",
	"getvcpuinfo", "max_vcpus", "scheduler_op", "setdomainhandle", "setdebugging",
	"irq_permission", "iomem_permission", "ioport_permission", "hypercall_init",
	"soft_reset_cont", "settimeoffset", "getvcpuaffinity", [27] = "resumedomain", "sendtrigger",
	"subscribe", [33] = "gethvmcontext", "sethvmcontext", "set_address_size",
	"get_address_size", "assign_device", "bind_pt_irq", "memory_mapping", "ioport_mapping",
	[42] = "set_ext_vcpucontext", "get_ext_vcpucontext", [45] = "test_assign_device",
	"set_target", "deassign_device", "unbind_pt_irq", [50] = "get_device_group",
	[54] = "debug_op", "gethvmcontext_partial", "vm_event_op", "mem_sharing_op",
	[59] = "gettscinfo", "settscinfo", "getpageframeinfo3", "setvcpuextstate",
	"getvcpuextstate", "set_access_required", "audit_p2m", "set_virq_handler",
	"set_broken_page_p2m", "setnodeaffinity", "getnodeaffinity", [71] = "cacheflush",
	"get_vcpu_msrs", "set_vcpu_msrs", "setvnumainfo", "psr_cmt_op", [77] = "monitor_op",
	"psr_alloc", "soft_reset", [82] = "get_cpu_policy", "set_cpu_policy", "vmtrace_op",
	"get_paging_mempool_size", "set_paging_mempool_size",
};
// clang-format on

static const char *operation_name(const struct xenprof_cause *cause)
{
	switch (cause->number) {
	case MEMORY_OP:
		return XP_NAME_IN(memory_ops, cause->detail & 0x3f); // the rest is a restart point
	case GRANT_TABLE_OP:
		return XP_NAME_IN(grant_table_ops, cause->detail & 0xfff); // likewise
	case XEN_VERSION:
		return XP_NAME_IN(version_ops, cause->detail);
	case VCPU_OP:
		return XP_NAME_IN(vcpu_ops, cause->detail);
	case SCHED_OP_COMPAT:
	case SCHED_OP:
		return XP_NAME_IN(sched_ops, cause->detail);
	case EVENT_CHANNEL_OP:
		return XP_NAME_IN(event_channel_ops, cause->detail);
	case PHYSDEV_OP:
		return XP_NAME_IN(physdev_ops, cause->detail);
	case HVM_OP:
		return XP_NAME_IN(hvm_ops, cause->detail);
	case SYSCTL:
		return XP_NAME_IN(sysctls, cause->detail);
	case DOMCTL:
		return XP_NAME_IN(domctls, cause->detail);
	default:
		return NULL;
	}
}

static bool is_hypercall(const struct xenprof_cause *cause)
{
	return cause->kind == XENPROF_CAUSE_HYPERCALL || cause->kind == XENPROF_CAUSE_MULTICALL;
}

char *xp_hypercall_name(const struct xenprof_cause *cause)
{
	if (!is_hypercall(cause))
		return NULL;
	XP_AUTO_FREE char *call =
		xp_name_or_number(cause->kind == XENPROF_CAUSE_MULTICALL ? "multicall:" : "",
	                          XP_NAME_IN(hypercalls, cause->number), cause->number);
	const char *operation = cause->detail == XENPROF_UNKNOWN ? NULL : operation_name(cause);

	return operation ? xp_format("%s:%s", call, operation) : XP_TAKE(call);
}

char *xp_exit_name(const struct xp_arch *arch, const struct xenprof_cause *cause)
{
	static const char *const kinds[] = {
		[XENPROF_CAUSE_IDLE_VCPU] = "idle_vcpu", [XENPROF_CAUSE_INTERRUPT] = "interrupt",
		[XENPROF_CAUSE_SOFTIRQ] = "softirq",     [XENPROF_CAUSE_HYPERCALL] = "hypercall",
		[XENPROF_CAUSE_MULTICALL] = "hypercall", [XENPROF_CAUSE_ENTRY] = "entry",
	};

	if (cause->kind == XENPROF_CAUSE_NONE)
		return NULL;
	return arch->exit_name(cause)
	               ?: xp_name_or_number("", XP_NAME_IN(kinds, cause->kind), XENPROF_UNKNOWN);
}

char *xp_cause_frame_name(const struct xp_arch *arch, const struct xenprof_cause *cause)
{
	XP_AUTO_FREE char *name = xp_hypercall_name(cause) ?: xp_exit_name(arch, cause);
	const bool is_exit = arch->is_vm_exit(cause);

	if (!name)
		return NULL;
	return xp_format("[%s%s]",
	                 is_hypercall(cause) ? "hypercall "
	                 : is_exit           ? "exit "
	                                     : "",
	                 name);
}

bool xp_cause_is_idle(const struct xp_arch *arch, const struct xenprof_cause *cause)
{
	const uint16_t number = cause->number;

	if (is_hypercall(cause))
		return (number == SCHED_OP || number == SCHED_OP_COMPAT) &&
		       (cause->detail == SCHED_BLOCK || cause->detail == SCHED_POLL);
	return arch->exit_is_idle(cause);
}

const char *xp_hypercall_of_stub(const char *symbol)
{
	if (strncmp(symbol, STUB_PREFIX, strlen(STUB_PREFIX)))
		return NULL;
	for (size_t i = 0; i < XP_COUNT(hypercalls); i++)
		if (hypercalls[i] && !strcmp(symbol + strlen(STUB_PREFIX), hypercalls[i]))
			return hypercalls[i];
	return NULL;
}

void xp_split_hypercall_pages(struct xp_recording *recording)
{
	const uint32_t page = xp_recording_add_string(recording, XP_SYMBOL_HYPERCALL_PAGE);
	const uint32_t stub_bytes =
		xp_arch_by_id(recording->session.architecture)->hypercall_stub_bytes;

	for (uint32_t id = 1; id <= recording->frames.count; id++) {
		struct xp_frame *frame = xp_frame_at(recording, id);

		// Folded stacks have no addresses.
		if (frame->symbol != page || frame->layer != XENPROF_LAYER_KERNEL ||
		    !frame->address)
			continue;
		const uint16_t number = XP_MIN(frame->offset / stub_bytes, XENPROF_UNKNOWN);
		XP_AUTO_FREE char *name =
			xp_name_or_number(STUB_PREFIX, XP_NAME_IN(hypercalls, number), number);

		frame->symbol = xp_recording_add_string(recording, name);
		frame->offset %= stub_bytes;
	}
}
