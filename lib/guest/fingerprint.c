// SPDX-License-Identifier: GPL-3.0-or-later
// Fingerprinting a guest's kernel, starting from the registers of its first vCPU.
#include "lib/guest/fingerprint.h"

#include <string.h>
#include <xen/hvm/save.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "lib/guest/kernel_scan.h"
#include "coordinator/xen/sampler.h"
#include "lib/arch/registry.h"

#define HIGH_KERNEL_PAGES (1024 * 1024 * 1024 / XP_PAGE_BYTES)
#define UNIKERNEL_REACH (16 * 1024 * 1024ULL) // to each side of where it runs

#define PAGE_FAULT_VECTOR 14
#define CR0_PAGING (1ULL << 31)
#define CR3_FRAME 0x000ffffffffff000
#define EFER_LONG_MODE_ACTIVE (1 << 10)
#define SEGMENT_DPL(attributes) ((attributes) >> 5 & 3)

struct vcpu_state {
	uint64_t ip, sp, cr3, idt;
	uint64_t syscall_entry, page_fault_entry;
	bool in_kernel;
};

static struct xp_error *not_yet(uint32_t domid)
{
	return xp_error_new(XP_ERR_NOT_FOUND, "domain %u runs no kernel yet", domid);
}

static struct xp_error *not_64_bit(uint32_t domid)
{
	return xp_error_remedy(
		xp_error_new(XP_ERR_UNSUPPORTED, "domain %u runs a 32-bit kernel", domid),
		"only 64-bit kernels can be named; its time is still counted by layer");
}

static struct xp_error *read_pv_state(xc_interface *xen, uint32_t domid, struct vcpu_state *out)
{
	vcpu_guest_context_any_t any;
	const vcpu_guest_context_x86_64_t *context = &any.x64;
	unsigned int width;

	if (xc_domain_get_guest_width(xen, domid, &width) ||
	    xc_vcpu_getcontext(xen, domid, 0, &any))
		return not_yet(domid);
	if (width != 8)
		return not_64_bit(domid);
	*out = (struct vcpu_state){
		.ip = context->user_regs.rip,
		.sp = context->user_regs.rsp,
		.cr3 = context->ctrlreg[3],
		.syscall_entry = context->syscall_callback_eip,
		.page_fault_entry = context->trap_ctxt[PAGE_FAULT_VECTOR].address,
		.in_kernel = context->flags & VGCF_in_kernel,
	};
	return NULL;
}

static bool boots_through_firmware(xc_interface *xen, uint32_t domid)
{
	xc_domaininfo_t info;

	return xc_domain_getinfolist(xen, domid, 1, &info) == 1 &&
	       info.arch_config.emulation_flags & XEN_X86_EMU_PIC;
}

/** Mapping a page would populate it, and Xen crashes a guest whose cache for that has run out. */
static struct xp_error *choose_access(const struct xp_host *host, struct xp_guest_space *space)
{
	if (!xp_host_populates_on_demand(host, space->domid))
		return NULL;
	XP_AUTO(xp_error) error = xp_sampler_info(host, &(struct xenprof_info){ 0 });

	space->sampler = host;
	if (!error)
		return NULL;
	return xp_error_remedy(
		xp_error_new(XP_ERR_UNSUPPORTED,
	                     "domain %u populates its memory on demand, so only the sampler can "
	                     "search it for its kernel",
	                     space->domid),
		"record with the sampler, or boot the guest with memory equal to maxmem");
}

static struct xp_error *read_hvm_state(xc_interface *xen, uint32_t domid, struct vcpu_state *out)
{
	struct hvm_hw_cpu cpu;

	if (xc_domain_hvm_getcontext_partial(xen, domid, HVM_SAVE_CODE(CPU), 0, &cpu, sizeof(cpu)))
		return not_yet(domid);
	// Loaders run low, and 32-bit kernels high.
	if (!(cpu.msr_efer & EFER_LONG_MODE_ACTIVE))
		return cpu.cr0 & CR0_PAGING && cpu.idtr_base >> 31 ? not_64_bit(domid)
		                                                   : not_yet(domid);
	// UEFI, boot loaders and Linux's decompressor could all be taken for a unikernel.
	if (!cpu.msr_lstar && boots_through_firmware(xen, domid))
		return not_yet(domid);
	*out = (struct vcpu_state){
		.ip = cpu.rip,
		.sp = cpu.rsp,
		.cr3 = cpu.cr3,
		.idt = cpu.idtr_base,
		.syscall_entry = cpu.msr_lstar,
		.in_kernel = !SEGMENT_DPL(cpu.ss_arbytes),
	};
	return NULL;
}

static uint64_t read_gate(const struct xp_guest_space *space, uint64_t idt, int vector)
{
	uint16_t gate[8];

	if (!xp_space_read(space, idt + vector * sizeof(gate), gate, sizeof(gate)))
		return 0;
	return gate[0] | (uint64_t)gate[3] << 16 | (uint64_t)gate[4] << 32 |
	       (uint64_t)gate[5] << 48;
}

// An idle guest is often in its hypercall page, which Xen wrote and no image holds.
static uint64_t own_code_address(const struct xp_guest_space *space, const struct vcpu_state *vcpu)
{
	static const uint8_t pv_stub[] = { 0x51, 0x41, 0x53, 0xb8, 0, 0, 0, 0, 0x0f, 0x05 };
	static const uint8_t hvm_stub[] = { 0xb8, 0, 0, 0, 0, 0x0f, 0x01 };
	uint8_t first[sizeof(pv_stub)];
	uint64_t address = vcpu->ip;

	if (!xp_space_read(space, address - address % XP_PAGE_BYTES, first, sizeof(first)))
		return 0;
	const bool pv = !memcmp(first, pv_stub, sizeof(pv_stub));

	if (!pv && memcmp(first, hvm_stub, sizeof(hvm_stub)))
		return address;
	// The PV stub has two registers pushed only around its syscall.
	if ((pv && address % 32 != 8 && address % 32 != 10) ||
	    !xp_space_read(space, vcpu->sp + (pv ? 16 : 0), &address, sizeof(address)))
		return 0;
	return address;
}

static void hash_code(const struct xp_guest_space *space, const struct vcpu_state *vcpu,
                      struct xp_fingerprint *out)
{
	uint8_t code[XP_FINGERPRINT_CODE_BYTES];
	const uint64_t address = own_code_address(space, vcpu);

	if (address && xp_space_read(space, address - address % sizeof(code), code, sizeof(code))) {
		out->code_address = address - address % sizeof(code);
		out->code_hash = XXH3_64bits(code, sizeof(code));
	}
}

struct xp_error *xp_fingerprint_domain(const struct xp_host *host, uint32_t domid, bool hvm,
                                       struct xp_fingerprint *out)
{
	struct xp_guest_space space = { .memory = host->memory, .domid = domid };
	xc_interface *xen = host->control;
	struct vcpu_state vcpu = { 0 };

	*out = (struct xp_fingerprint){ 0 };
	XP_TRY(hvm ? read_hvm_state(xen, domid, &vcpu) : read_pv_state(xen, domid, &vcpu));
	if (hvm)
		XP_TRY(choose_access(host, &space));
	space.root = (vcpu.cr3 & CR3_FRAME) / XP_PAGE_BYTES;

	xp_scan_kernel(&space, xp_host_arch->kernel_text, HIGH_KERNEL_PAGES, out);
	// With KPTI, Linux's full tables are in the page before those that user code runs on.
	if (hvm && !out->banner && space.root % 2) {
		struct xp_guest_space full = space;
		struct xp_fingerprint found = { 0 };

		full.root--;
		xp_scan_kernel(&full, xp_host_arch->kernel_text, HIGH_KERNEL_PAGES, &found);
		if (found.banner) {
			space = full;
			*out = found;
		}
	}
	out->syscall_entry = vcpu.syscall_entry;
	out->page_fault_entry =
		hvm ? read_gate(&space, vcpu.idt, PAGE_FAULT_VECTOR) : vcpu.page_fault_entry;
	if (out->banner)
		return out->syscall_entry && out->page_fault_entry ? NULL : not_yet(domid);
	// A kexec leaves the last kernel's entry point set while loaders run.
	if (vcpu.ip < xp_host_arch->kernel_text &&
	    vcpu.syscall_entry >= xp_host_arch->kernel_text && !out->notes[0].address)
		return not_yet(domid);
	if (vcpu.in_kernel && vcpu.ip < xp_host_arch->kernel_text)
		xp_scan_kernel(&space, vcpu.ip - XP_MIN(vcpu.ip, UNIKERNEL_REACH),
		               2 * UNIKERNEL_REACH / XP_PAGE_BYTES, out);
	if (vcpu.in_kernel)
		hash_code(&space, &vcpu, out);
	return out->notes[0].address || out->code_hash ? NULL : not_yet(domid);
}
