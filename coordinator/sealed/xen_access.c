// SPDX-License-Identifier: GPL-3.0-or-later
// Reading one instance of a domain through Xen, without changing it.
#include "coordinator/sealed/xen_access.h"

#include <string.h>
#include <sys/mman.h>
#include <xen/hvm/save.h>

#include "coordinator/domains/listing.h"
#include "coordinator/xen/sampler.h"

#define PAGE_FAULT_VECTOR 14
#define CR0_PAGING (1ULL << 31)
#define CR3_FRAME 0x000ffffffffff000
#define EFER_LONG_MODE_ACTIVE (1 << 10)
#define RFLAGS_INTERRUPTS (1 << 9)
// Reads come in runs. No domain is destroyed and another built under its id in so short a time.
#define STILL_THERE_NS XP_NS_PER_MS
#define SEGMENT_DPL(attributes) ((attributes) >> 5 & 3)

struct xen_access {
	struct xp_guest_access base;
	const struct xp_host *host;
	struct xp_source *source;
	xen_domain_handle_t uuid;
	uint64_t seen_ns; // when it was last found to be there
	uint16_t domid;
	bool hvm, has_sampler;
};

static uint64_t root_of(uint64_t cr3)
{
	return (cr3 & CR3_FRAME) / XP_PAGE_BYTES;
}

static struct xp_error *not_yet(void)
{
	return xp_error_new(XP_ERR_NOT_FOUND, XP_NO_KERNEL_YET);
}

static struct xp_error *not_64_bit(void)
{
	return xp_error_remedy(
		xp_error_new(XP_ERR_UNSUPPORTED, "it runs a 32-bit kernel"),
		"only 64-bit kernels can be named; its time is still counted by layer");
}

static struct xp_error *read_pv_state(xc_interface *xen, uint32_t domid, struct xp_guest_cpu *out)
{
	vcpu_guest_context_any_t any;
	const vcpu_guest_context_x86_64_t *context = &any.x64;
	unsigned int width;

	if (xc_domain_get_guest_width(xen, domid, &width) ||
	    xc_vcpu_getcontext(xen, domid, 0, &any))
		return not_yet();
	if (width != 8)
		return not_64_bit();
	*out = (struct xp_guest_cpu){
		.ip = context->user_regs.rip,
		.sp = context->user_regs.rsp,
		.root = root_of(context->ctrlreg[3]),
		.per_cpu = context->gs_base_kernel,
		.syscall_entry = context->syscall_callback_eip,
		.page_fault_entry = context->trap_ctxt[PAGE_FAULT_VECTOR].address,
		.is_pv = true,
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

static struct xp_error *read_hvm_state(xc_interface *xen, uint32_t domid, struct xp_guest_cpu *out)
{
	struct hvm_hw_cpu cpu;

	if (xc_domain_hvm_getcontext_partial(xen, domid, HVM_SAVE_CODE(CPU), 0, &cpu, sizeof(cpu)))
		return not_yet();
	// Loaders run low, and 32-bit kernels high.
	if (!(cpu.msr_efer & EFER_LONG_MODE_ACTIVE))
		return cpu.cr0 & CR0_PAGING && cpu.idtr_base >> 31 ? not_64_bit() : not_yet();
	// UEFI, boot loaders and Linux's decompressor could all be taken for a unikernel.
	if (!cpu.msr_lstar && boots_through_firmware(xen, domid))
		return not_yet();
	*out = (struct xp_guest_cpu){
		.ip = cpu.rip,
		.sp = cpu.rsp,
		.root = root_of(cpu.cr3),
		.per_cpu = xenprof_kernel_gs_base(cpu.gs_base, cpu.shadow_gs,
		                                  SEGMENT_DPL(cpu.ss_arbytes),
		                                  cpu.rflags & RFLAGS_INTERRUPTS),
		.idt = cpu.idtr_base,
		.syscall_entry = cpu.msr_lstar,
		.in_kernel = !SEGMENT_DPL(cpu.ss_arbytes),
	};
	return NULL;
}

/** Its domid may be another's before the session learns that it has ended. */
static bool is_there(struct xen_access *self)
{
	const uint64_t now_ns = xp_monotonic_ns();
	xc_domaininfo_t info;

	if (self->seen_ns && now_ns - self->seen_ns < STILL_THERE_NS)
		return true;
	if (!xp_listing_read_one(self->host, self->domid, &info) ||
	    !xp_host_is_same_handle(self->uuid, info.handle))
		return false;
	self->seen_ns = now_ns;
	return true;
}

/** Mapping a page would populate it, and Xen crashes a guest whose cache for that has run out. */
static bool may_map(const struct xen_access *self)
{
	return !self->hvm || !xp_host_populates_on_demand(self->host, self->domid);
}

static struct xp_error *read_cpu(struct xp_guest_access *access, struct xp_guest_cpu *out)
{
	struct xen_access *self = (struct xen_access *)access;
	XP_AUTO(xp_error) no_sampler = xp_sampler_info(self->host, &(struct xenprof_info){ 0 });

	self->has_sampler = !no_sampler;
	if (!is_there(self))
		return xp_error_new(XP_ERR_NOT_FOUND, XP_ENDED_EARLY);
	if (no_sampler && !may_map(self))
		return xp_error_remedy(
			xp_error_new(XP_ERR_UNSUPPORTED,
		                     "it populates its memory on demand, so only the sampler can "
		                     "search it for its kernel"),
			"record with the sampler, or boot the guest with memory equal to maxmem");
	return (self->hvm ? read_hvm_state : read_pv_state)(self->host->control, self->domid, out);
}

static bool copy_by_mapping(const struct xen_access *self, const uint64_t *frames, size_t count,
                            uint8_t *bytes)
{
	int errors[XP_WINDOW_FRAMES];
	uint8_t *mapped = xenforeignmemory_map(self->host->memory, self->domid, PROT_READ, count,
	                                       frames, errors);

	if (!mapped)
		return false;
	for (size_t i = 0; i < count; i++)
		if (errors[i])
			memset(bytes + i * XP_PAGE_BYTES, 0, XP_PAGE_BYTES);
		else
			memcpy(bytes + i * XP_PAGE_BYTES, mapped + i * XP_PAGE_BYTES,
			       XP_PAGE_BYTES);
	xenforeignmemory_unmap(self->host->memory, mapped, count);
	return true;
}

static bool read_frames(struct xp_guest_access *access, const uint64_t *frames, size_t count,
                        uint8_t *bytes)
{
	struct xen_access *self = (struct xen_access *)access;

	if (!is_there(self))
		return false;
	// A session that polls does not keep the sampler from being unloaded.
	if (self->has_sampler &&
	    xp_sampler_read_frames(self->host, self->domid, frames, count, bytes))
		return true;
	return may_map(self) && copy_by_mapping(self, frames, count, bytes);
}

static uint64_t now(struct xp_guest_access *access)
{
	struct xp_source *source = ((struct xen_access *)access)->source;

	return source->ops->now(source);
}

struct xp_guest_access *xp_xen_access_new(const struct xp_host *host, struct xp_source *source,
                                          const struct xp_live_domain *domain)
{
	if (xp_mode_is_counted_only(domain->info.mode) || !domain->info.domid)
		return NULL;
	struct xen_access *self = xp_alloc(1, sizeof(*self));

	*self = (struct xen_access){
		.base = { .read_cpu = read_cpu, .read_frames = read_frames, .now = now },
		.host = host,
		.source = source,
		.domid = domain->info.domid,
		.hvm = domain->hvm,
	};
	memcpy(self->uuid, domain->info.uuid, sizeof(self->uuid));
	return &self->base;
}
