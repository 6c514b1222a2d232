// SPDX-License-Identifier: GPL-3.0-or-later
// Capturing a polled vCPU, through foreign mappings that last for one pause.
#include "coordinator/poll/capture.h"

#include <string.h>

#define CR3_ADDRESS 0x000ffffffffff000
#define FLAG_INTERRUPTS 0x200
#define M2P_PAGE_ENTRIES (XP_PAGE_BYTES / sizeof(uint64_t))
#define M2P_EXTENT_PAGES 512
#define MAX_M2P_EXTENTS 32768 // one for each GiB of the host

static void read_frames(void *context, const uint64_t *frames, size_t count, uint8_t *bytes)
{
	struct xp_frame_set *set = ((struct xp_poll_reader *)context)->frames;

	for (size_t i = 0; i < count; i++)
		xp_frame_set_add(set, frames[i]);
	for (size_t i = 0; i < count; i++, bytes += XP_PAGE_BYTES) {
		const uint8_t *mapped = xp_frame_set_get(set, frames[i]);

		if (mapped)
			memcpy(bytes, mapped, XP_PAGE_BYTES);
		else
			memset(bytes, 0, XP_PAGE_BYTES);
	}
}

static bool is_ram(void *context, uint64_t frame)
{
	return xp_frame_set_get(((struct xp_poll_reader *)context)->frames, frame);
}

static bool own_frame(void *context, uint64_t *frame)
{
	struct xp_poll_reader *reader = context;
	const uint64_t page = *frame / M2P_PAGE_ENTRIES, extent = page / M2P_EXTENT_PAGES;

	if (extent >= reader->m2p_extents.count || !is_ram(reader, *frame))
		return false;
	const uint64_t *entries = (const uint64_t *)xp_frame_set_get(
		&reader->m2p, reader->m2p_extents.items[extent] + page % M2P_EXTENT_PAGES);

	if (!entries)
		return false;
	*frame = entries[*frame % M2P_PAGE_ENTRIES];
	return (int64_t)*frame >= 0;
}

/** If Xen will not tell, PV guests' captures lack one word. */
static void find_m2p(struct xp_poll_reader *reader, const struct xp_host *host)
{
	struct {
		struct xen_machphys_mfn_list list;
		xen_pfn_t extents[MAX_M2P_EXTENTS];
	} *buffer = xencall_alloc_buffer(host->call, sizeof(*buffer));

	if (!buffer)
		return;
	buffer->list = (struct xen_machphys_mfn_list){ .max_extents = MAX_M2P_EXTENTS,
		                                       .extent_start.p = buffer->extents };
	if (!xencall2(host->call, __HYPERVISOR_memory_op, XENMEM_machphys_mfn_list,
	              (uintptr_t)&buffer->list))
		for (size_t i = 0; i < buffer->list.nr_extents; i++)
			XP_PUSH(&reader->m2p_extents, buffer->extents[i]);
	xencall_free_buffer(host->call, buffer);
}

void xp_poll_reader_init(struct xp_poll_reader *reader, const struct xp_host *host)
{
	*reader = (struct xp_poll_reader){
		.memory = xp_guest_memory_new(read_frames, reader),
		.m2p = { .memory = host->memory, .domid = DOMID_XEN },
	};
	find_m2p(reader, host);
}

void xp_poll_reader_clear(struct xp_poll_reader *reader)
{
	xp_guest_memory_drop(&reader->memory);
	xp_frame_set_clear(&reader->m2p);
	free(reader->m2p_extents.items);
}

void xp_poll_reader_begin(struct xp_poll_reader *reader, struct xp_frame_set *frames)
{
	reader->frames = frames;
	xp_guest_memory_refresh(reader->memory);
	xp_frame_set_map(frames);
	xp_frame_set_map(&reader->m2p);
}

void xp_poll_reader_end(struct xp_poll_reader *reader)
{
	xp_frame_set_unmap(reader->frames);
	xp_frame_set_unmap(&reader->m2p);
}

static bool is_in_kernel(const vcpu_guest_context_t *vcpu, bool hvm)
{
	return hvm ? (vcpu->user_regs.ss & 3) != 3 : vcpu->flags & VGCF_in_kernel;
}

void xp_describe_vcpu(const vcpu_guest_context_t *vcpu, bool hvm, struct xenprof_sample *sample)
{
	sample->ip = vcpu->user_regs.rip;
	sample->address_space = vcpu->ctrlreg[3] & CR3_ADDRESS;
	sample->layer = is_in_kernel(vcpu, hvm) ? XENPROF_LAYER_KERNEL : XENPROF_LAYER_USER;
}

/** Xen calls an HVM vCPU's active base the kernel's when it is in ring 0, even before SWAPGS. */
static uint64_t hvm_per_cpu(const vcpu_guest_context_t *vcpu)
{
	const bool in_ring_0 = !(vcpu->user_regs.cs & 3);

	return xenprof_kernel_gs_base(in_ring_0 ? vcpu->gs_base_kernel : vcpu->gs_base_user,
	                              in_ring_0 ? vcpu->gs_base_user : vcpu->gs_base_kernel,
	                              !is_in_kernel(vcpu, true),
	                              vcpu->user_regs.rflags & FLAG_INTERRUPTS);
}

void xp_capture_vcpu(struct xp_poll_reader *reader, const vcpu_guest_context_t *vcpu, bool hvm,
                     struct xp_capture_request request, struct xp_capture_buffer *out)
{
	const struct cpu_user_regs *r = &vcpu->user_regs;
	const bool in_user = !is_in_kernel(vcpu, hvm);
	const struct xp_stopped_vcpu stopped = {
		.regs = { r->rax, r->rdx, r->rcx, r->rbx, r->rsi, r->rdi, r->rbp, r->rsp, r->r8,
		          r->r9, r->r10, r->r11, r->r12, r->r13, r->r14, r->r15, r->rip },
		.in_user = in_user,
		// Xen gives a PV vCPU's user table as CR1.
		.root = (vcpu->ctrlreg[!hvm && in_user ? 1 : 3] & CR3_ADDRESS) / XP_PAGE_BYTES,
		.kernel_root = hvm ? 0 : (vcpu->ctrlreg[3] & CR3_ADDRESS) / XP_PAGE_BYTES,
		.per_cpu = hvm ? hvm_per_cpu(vcpu) : vcpu->gs_base_kernel,
	};

	request.context = reader;
	request.is_ram = is_ram;
	request.own_frame = hvm ? NULL : own_frame;
	xp_guest_memory_allow(reader->memory, XP_CAPTURE_FRAMES);
	xp_guest_capture(reader->memory, &stopped, &request, out);
}
