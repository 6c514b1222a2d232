// SPDX-License-Identifier: GPL-3.0-or-later
// Copying a stopped vCPU's words and stacks, as hypervisor-patch/x86/capture.c does in Xen.
#include "lib/guest/capture.h"

#include <string.h>

#include "lib/arch/registry.h"

#define MAX_PAGES (XENPROF_MAX_USER_STACK_BYTES / XP_PAGE_BYTES + 1)

struct draft {
	struct xp_guest_memory *memory;
	const struct xp_capture_request *request;
	uint64_t user_root, kernel_root;
	struct xp_capture_buffer *out;
};

static bool is_kernel(uint64_t address)
{
	return address >= xp_host_arch->kernel_space;
}

static uint64_t root_for(const struct draft *draft, uint64_t address)
{
	return is_kernel(address) ? draft->kernel_root : draft->user_root;
}

static bool translate(const struct draft *draft, uint64_t address, uint64_t *frame)
{
	struct xp_guest_page page;

	if (!xp_guest_translate(draft->memory, root_for(draft, address), address, &page))
		return false;
	*frame = page.frame;
	return true;
}

/** Returns how many bytes came before the first page that is not mapped RAM. */
static size_t read_bytes(const struct draft *draft, uint64_t address, void *bytes, size_t size)
{
	const struct xp_capture_request *request = draft->request;
	size_t done = 0;

	for (uint64_t frame; done < size;) {
		const uint64_t at = address + done;
		const size_t part = XP_MIN(size - done, XP_PAGE_BYTES - at % XP_PAGE_BYTES);

		if (!translate(draft, at, &frame) ||
		    !xp_guest_read(draft->memory, root_for(draft, at), at, (uint8_t *)bytes + done,
		                   part) ||
		    (request->is_ram && !request->is_ram(request->context, frame)))
			break;
		done += part;
	}
	return done;
}

static bool read_word(const struct draft *draft, uint64_t address, uint64_t *word)
{
	return read_bytes(draft, address, word, sizeof(*word)) == sizeof(*word);
}

static void set_word(struct xenprof_words *words, uint32_t index, uint64_t value)
{
	words->words[index] = value;
	words->known |= 1ULL << index;
}

static uint64_t address_of(const struct xenprof_words *words, const struct xenprof_field *field)
{
	const uint64_t base = words->words[field->base];

	return base ? (base << field->shift) + field->offset : 0;
}

static void find_ip_frame(const struct draft *draft, uint64_t ip, struct xenprof_words *words)
{
	const struct xp_capture_request *request = draft->request;
	uint64_t frame;

	if (request->fields->flags & XENPROF_FIELDS_IP_FRAME && ip && !is_kernel(ip) &&
	    translate(draft, ip, &frame) &&
	    (!request->own_frame || request->own_frame(request->context, &frame)))
		set_word(words, XENPROF_WORD_IP_FRAME, frame);
}

static void read_fields(const struct draft *draft, const struct xp_stopped_vcpu *vcpu,
                        struct xenprof_words *words)
{
	const struct xenprof_fields *fields = draft->request->fields;
	struct xenprof_context *context = &draft->out->capture.context;

	*words = (struct xenprof_words){ .id = fields->id };
	if (vcpu->per_cpu)
		set_word(words, XENPROF_WORD_PER_CPU, vcpu->per_cpu);
	if (vcpu->in_user)
		find_ip_frame(draft, vcpu->regs[XENPROF_REG_IP], words);
	for (uint32_t i = 0; i < fields->count; i++) {
		const uint64_t address = address_of(words, &fields->fields[i]);
		uint64_t value;

		if (!address || (vcpu->in_user && fields->fields[i].is_for_kernel) ||
		    !read_word(draft, address, &value))
			continue;
		set_word(words, XENPROF_FIRST_FIELD_WORD + i, value);
		if (!vcpu->in_user && XENPROF_FIRST_FIELD_WORD + i == fields->user_ip)
			find_ip_frame(draft, value, words);
	}
	if (fields->user_sp.base)
		context->user_sp_address = address_of(words, &fields->user_sp);
	if (fields->user_stack_end)
		context->user_stack_end = words->words[fields->user_stack_end];
}

static uint8_t *end_of(struct xp_capture_buffer *buffer)
{
	return buffer->bytes + (buffer->capture.size - sizeof(buffer->capture));
}

/** Copy from @sp up to a page that is not mapped. Returns what should be the last word, or 0. */
static uint64_t copy_segment(const struct draft *draft, int index, uint64_t sp, size_t limit)
{
	struct xenprof_segment *segment = &draft->out->capture.segments[index];
	uint8_t *bytes = end_of(draft->out);
	uint64_t pages[MAX_PAGES], frame, last_word = 0;
	size_t count = 0;

	sp &= ~7ULL;
	limit &= ~7ULL;
	for (uint64_t at = sp; at - sp < limit && translate(draft, at, &frame);
	     at += XP_PAGE_BYTES - at % XP_PAGE_BYTES)
		pages[count++] = at;
	xp_guest_prefetch(draft->memory, root_for(draft, sp), pages, count);
	segment->address = sp;
	segment->size = read_bytes(draft, sp, bytes, limit);
	segment->flags = segment->size == limit ? XENPROF_SEGMENT_LIMITED : 0;
	draft->out->capture.size += segment->size;

	// Before Linux 5.2 an interrupt stack has no guard page. It seldom outgrows its last page.
	const size_t end =
		segment->flags ? XP_MIN(limit, XP_PAGE_BYTES - sp % XP_PAGE_BYTES) : segment->size;

	if (end)
		memcpy(&last_word, bytes + end - sizeof(last_word), sizeof(last_word));
	return last_word;
}

static void copy_user_stack(const struct draft *draft, uint64_t sp)
{
	struct xenprof_capture *capture = &draft->out->capture;
	const uint64_t used = capture->context.user_stack_end - sp;

	if (!draft->request->user_stack_bytes || !sp || is_kernel(sp))
		return;
	copy_segment(draft, XENPROF_SEGMENT_USER, sp,
	             xenprof_user_stack_bytes(used, draft->request->user_stack_bytes));
	if (capture->segments[XENPROF_SEGMENT_USER].size == (used & ~7ULL))
		capture->segments[XENPROF_SEGMENT_USER].flags = 0;
}

static void copy_stacks_from_kernel(const struct draft *draft, uint64_t sp)
{
	const uint64_t user_sp_address = draft->out->capture.context.user_sp_address;
	const uint64_t link =
		copy_segment(draft, XENPROF_SEGMENT_KERNEL, sp, XENPROF_KERNEL_STACK_BYTES);

	if (is_kernel(link))
		copy_segment(draft, XENPROF_SEGMENT_INTERRUPTED, link, XENPROF_KERNEL_STACK_BYTES);
	if (user_sp_address && read_word(draft, user_sp_address, &sp))
		copy_user_stack(draft, sp);
}

void xp_guest_capture(struct xp_guest_memory *memory, const struct xp_stopped_vcpu *vcpu,
                      const struct xp_capture_request *request, struct xp_capture_buffer *out)
{
	const struct xenprof_fields *fields = request->fields;
	const struct draft draft = {
		.memory = memory,
		.request = request,
		.user_root = vcpu->root,
		.kernel_root = vcpu->kernel_root ?: (fields ? fields->kernel_root : 0) ?: vcpu->root,
		.out = out,
	};
	struct xenprof_words words;

	out->capture = (struct xenprof_capture){
		.size = sizeof(out->capture),
		.flags = (vcpu->in_user ? XENPROF_CAPTURE_USER_MODE : 0) |
		         (fields ? XENPROF_CAPTURE_WORDS : 0),
	};
	memcpy(out->capture.regs, vcpu->regs, sizeof(vcpu->regs));
	if (fields)
		read_fields(&draft, vcpu, &words);
	if (vcpu->in_user)
		copy_user_stack(&draft, vcpu->regs[XENPROF_REG_SP]);
	else if (request->kernel_stack)
		copy_stacks_from_kernel(&draft, vcpu->regs[XENPROF_REG_SP]);
	if (fields) {
		memcpy(end_of(out), &words, XENPROF_WORDS_BYTES(fields->count));
		out->capture.size += XENPROF_WORDS_BYTES(fields->count);
	}
}
