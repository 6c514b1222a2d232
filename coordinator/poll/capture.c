// SPDX-License-Identifier: GPL-3.0-or-later
// Copying a polled vCPU's kernel stack, by the rules of abi/sample.h.
#include "coordinator/poll/capture.h"

#include <string.h>

#include "lib/arch/registry.h"

#define MAX_PAGES (XENPROF_KERNEL_STACK_BYTES / XP_PAGE_BYTES + 1)
#define CR3_ADDRESS 0x000ffffffffff000

struct copy {
	struct xenprof_segment *segment;
	uint8_t *bytes;
};

void xp_describe_vcpu(const vcpu_guest_context_t *vcpu, bool hvm, struct xenprof_sample *sample)
{
	const bool in_kernel = hvm ? (vcpu->user_regs.ss & 3) != 3 : vcpu->flags & VGCF_in_kernel;

	sample->ip = vcpu->user_regs.rip;
	sample->address_space = vcpu->ctrlreg[3] & CR3_ADDRESS;
	sample->layer = in_kernel ? XENPROF_LAYER_KERNEL : XENPROF_LAYER_USER;
}

static void append_page(void *context, uint64_t address, const uint8_t *bytes)
{
	const struct copy *copy = context;
	struct xenprof_segment *segment = copy->segment;
	const uint64_t offset = segment->address + segment->size - address;

	// A page before this one was no RAM.
	if (offset >= XP_PAGE_BYTES)
		return;
	const size_t size =
		XP_MIN(XP_PAGE_BYTES - offset, XENPROF_KERNEL_STACK_BYTES - segment->size);

	memcpy(copy->bytes + segment->size, bytes + offset, size);
	segment->size += size;
}

/** Copy from @sp up to the stack's guard page. Returns what should be its last word, or 0. */
static uint64_t copy_segment(const struct xp_guest_space *space, uint64_t sp, int index,
                             struct xp_kernel_capture *out)
{
	struct xenprof_segment *segment = &out->capture.segments[index];
	struct copy copy = { .segment = segment,
		             .bytes = out->bytes + out->capture.size - sizeof(out->capture) };
	struct xp_guest_pages pages = { 0 };
	size_t count = 0;
	uint64_t last_word = 0;

	segment->address = sp & ~7ULL;
	xp_space_list_pages(space, sp, MAX_PAGES, MAX_PAGES, &pages);
	while (count < pages.list.count &&
	       pages.list.items[count].address / XP_PAGE_BYTES == sp / XP_PAGE_BYTES + count)
		count++;
	xp_guest_visit_pages(space, pages.list.items, count, append_page, &copy);
	free(pages.list.items);

	out->capture.size += segment->size;
	if (segment->size == XENPROF_KERNEL_STACK_BYTES)
		segment->flags = XENPROF_SEGMENT_LIMITED;
	// Before Linux 5.2 an interrupt stack has no guard page. It seldom outgrows its last page.
	const size_t end =
		segment->flags ? XP_PAGE_BYTES - segment->address % XP_PAGE_BYTES : segment->size;

	if (end)
		memcpy(&last_word, copy.bytes + end - sizeof(last_word), sizeof(last_word));
	return last_word;
}

void xp_capture_kernel(struct xp_guest_space space, const vcpu_guest_context_t *vcpu,
                       struct xp_kernel_capture *out)
{
	const struct cpu_user_regs *r = &vcpu->user_regs;

	out->capture = (struct xenprof_capture){
		.size = sizeof(out->capture),
		.regs = { r->rax, r->rdx, r->rcx, r->rbx, r->rsi, r->rdi, r->rbp, r->rsp, r->r8,
		          r->r9, r->r10, r->r11, r->r12, r->r13, r->r14, r->r15, r->rip },
	};
	space.root = (vcpu->ctrlreg[3] & CR3_ADDRESS) / XP_PAGE_BYTES;

	const uint64_t interrupted = copy_segment(&space, r->rsp, XENPROF_SEGMENT_KERNEL, out);

	if (interrupted >= xp_host_arch->kernel_space)
		copy_segment(&space, interrupted, XENPROF_SEGMENT_INTERRUPTED, out);
}
