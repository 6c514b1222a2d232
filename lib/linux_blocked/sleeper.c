// SPDX-License-Identifier: GPL-3.0-or-later
// A task's stacks are copied between two copies of its state, which show whether it ran meanwhile.
#include "lib/linux_blocked/sleeper.h"

#include <string.h>

#include "lib/arch/registry.h"
#include "lib/linux_task/vma.h"

#define TASK_UNINTERRUPTIBLE 0x2
#define TASK_DEAD 0x80
#define TASK_NOLOAD 0x400

#define STACK_BYTES XENPROF_KERNEL_STACK_BYTES
#define FRED_PADDING_BYTES 16 // above the user's registers, in a kernel that is built for FRED
#define USER_STACK_BYTES 16384
#define MAX_PAGES (3 * 2 + (STACK_BYTES + USER_STACK_BYTES) / XP_PAGE_BYTES + 2)

/** A range of the guest's addresses, and its place in a copy. */
struct part {
	uint64_t start, end;
	size_t offset;
};

struct copy {
	const struct xp_linux_reader *reader;
	size_t nr_pages;
	struct xp_guest_page pages[MAX_PAGES];
	struct part before, sp, kernel, user, after;
	uint8_t bytes[MAX_PAGES * XP_PAGE_BYTES];
};

bool xp_sleeper_layout_find(const struct xp_btf *btf, struct xp_sleeper_layout *out)
{
	const int32_t state = xp_btf_offset(btf, "task_struct", "__state");

	*out = (struct xp_sleeper_layout){
		.state = state >= 0 ? state : xp_btf_offset(btf, "task_struct", "state"),
		.on_cpu = xp_btf_offset(btf, "task_struct", "on_cpu"),
		.on_rq = xp_btf_offset(btf, "task_struct", "on_rq"),
		.nvcsw = xp_btf_offset(btf, "task_struct", "nvcsw"),
		.sp = xp_btf_offset(btf, "task_struct", "thread.sp"),
		.bp = xp_btf_offset(btf, "inactive_task_frame", "bp"),
		.ret_addr = xp_btf_offset(btf, "inactive_task_frame", "ret_addr"),
		.frame_size = xp_btf_size(btf, "inactive_task_frame", NULL),
	};
	return out->state >= 0 && out->on_cpu >= 0 && out->on_rq >= 0 && out->nvcsw >= 0 &&
	       out->sp >= 0 && out->bp >= 0 && out->ret_addr >= 0 && out->frame_size > 0;
}

/** A task sets its state before it leaves the CPU. The two flags are bytes in later kernels. */
static bool is_blocked(uint32_t state, uint8_t on_cpu, uint8_t on_rq)
{
	return (state & (TASK_UNINTERRUPTIBLE | TASK_NOLOAD)) == TASK_UNINTERRUPTIBLE && !on_cpu &&
	       !on_rq;
}

enum xp_thread_state xp_sleeper_state(const struct xp_linux_reader *reader,
                                      const struct xp_sleeper_layout *layout, uint64_t task)
{
	const uint32_t state = xp_linux_u32(reader, task, layout->state);
	const uint64_t stack = xp_linux_word(reader, task, reader->at.task.stack);

	if (state & TASK_DEAD || stack < xp_host_arch->kernel_space || stack % XP_PAGE_BYTES)
		return XP_THREAD_GONE;
	if (!is_blocked(state, xp_linux_u32(reader, task, layout->on_cpu),
	                xp_linux_u32(reader, task, layout->on_rq)))
		return XP_THREAD_OTHER;
	// Its memory may hold something else by now.
	return xp_linux_word(reader, task, layout->sp) - stack < STACK_BYTES ? XP_THREAD_BLOCKED
	                                                                     : XP_THREAD_GONE;
}

/** Plan to copy the whole pages from @start to @end, as far as they are mapped. */
static struct part add_part(struct copy *copy, uint64_t root, uint64_t start, uint64_t end)
{
	struct part part = { .start = start - start % XP_PAGE_BYTES,
		             .offset = copy->nr_pages * XP_PAGE_BYTES };

	for (part.end = part.start;
	     part.end < end && copy->nr_pages < MAX_PAGES &&
	     xp_guest_translate(copy->reader->memory, root, part.end, &copy->pages[copy->nr_pages]);
	     part.end += XP_PAGE_BYTES)
		copy->nr_pages++;
	return part;
}

static bool holds(const struct part *part, uint64_t address, uint64_t size)
{
	return address >= part->start && address <= part->end && size <= part->end - address;
}

/** 0 if @part does not hold it. */
static uint64_t value_in(const struct copy *copy, const struct part *part, uint64_t address,
                         size_t size)
{
	uint64_t value = 0;

	if (holds(part, address, size))
		memcpy(&value, copy->bytes + part->offset + (address - part->start), size);
	return value;
}

static bool shows_blocked(const struct copy *copy, const struct part *part,
                          const struct xp_sleeper_layout *layout, uint64_t task)
{
	return is_blocked(value_in(copy, part, task + layout->state, 4),
	                  value_in(copy, part, task + layout->on_cpu, 1),
	                  value_in(copy, part, task + layout->on_rq, 1)) &&
	       holds(part, task + layout->nvcsw, 8);
}

static void add_segment(const struct copy *copy, const struct part *part, int index, uint64_t sp,
                        uint64_t end, struct xp_capture_buffer *out)
{
	struct xenprof_segment *segment = &out->capture.segments[index];

	segment->address = sp & ~7ULL;
	if (!holds(part, segment->address, 8) || end < segment->address)
		return;
	segment->size = (XP_MIN(end, part->end) - segment->address) & ~7ULL;
	memcpy(out->bytes + (out->capture.size - sizeof(out->capture)),
	       copy->bytes + part->offset + (segment->address - part->start), segment->size);
	out->capture.size += segment->size;
}

/** The user's registers end in its stack segment, whose low bits are its privilege level. */
static uint64_t end_of_user_regs(const struct xp_linux_reader *reader, uint64_t top)
{
	return xp_linux_word(reader, top, -8) % 4 == 3 ? top : top - FRED_PADDING_BYTES;
}

/** Above a main thread's frames lies its environment, which stays in the guest. */
static uint64_t end_of_user_stack(const struct xp_running_task *task, uint64_t sp)
{
	return sp + XP_MIN(task->words[XP_TASK_START_STACK] - sp, USER_STACK_BYTES);
}

bool xp_sleeper_capture(const struct xp_linux_reader *reader, struct xp_guest_memory *source,
                        const struct xp_sleeper_layout *layout, struct xp_running_task *task,
                        struct xp_capture_buffer *out)
{
	const struct xp_linux_layout *at = &reader->at;
	const uint64_t address = task->words[XP_TASK], root = reader->root;
	const uint64_t top = xp_linux_word(reader, address, at->task.stack) + STACK_BYTES;
	const uint64_t head = address + XP_MIN(layout->state, layout->nvcsw);
	const uint64_t tail =
		address + XP_MAX(XP_MAX(layout->on_cpu, layout->on_rq), layout->nvcsw) + 8;
	const uint64_t user_root = task->is_kernel ? 0 : xp_mm_root(reader, task);
	const uint64_t regs = end_of_user_regs(reader, top);
	uint64_t user_sp = user_root ? xp_linux_word(reader, regs, at->user_regs.sp) : 0;
	uint64_t sp = xp_linux_word(reader, address, layout->sp);
	struct copy copy;

	if (top - sp > STACK_BYTES)
		return false;
	copy.reader = reader;
	copy.nr_pages = 0;
	copy.before = add_part(&copy, root, head, tail);
	copy.sp = add_part(&copy, root, address + layout->sp, address + layout->sp + 8);
	copy.kernel = add_part(&copy, root, sp, top);
	copy.user = add_part(&copy, user_root, user_sp,
	                     user_sp && user_sp < xp_host_arch->kernel_space
	                             ? end_of_user_stack(task, user_sp)
	                             : 0);
	copy.after = add_part(&copy, root, head, tail);
	if (!xp_guest_copy_pages(source, copy.pages, copy.nr_pages, copy.bytes) ||
	    !shows_blocked(&copy, &copy.before, layout, address) ||
	    !shows_blocked(&copy, &copy.after, layout, address) ||
	    value_in(&copy, &copy.before, address + layout->nvcsw, 8) !=
	            value_in(&copy, &copy.after, address + layout->nvcsw, 8))
		return false;

	// This may be a later sleep than the one that chose the pages.
	sp = value_in(&copy, &copy.sp, address + layout->sp, 8);
	if (!holds(&copy.kernel, sp, layout->frame_size))
		return false;
	out->capture = (struct xenprof_capture){
		.size = sizeof(out->capture),
		.regs = { [XENPROF_REG_IP] =
		                  value_in(&copy, &copy.kernel, sp + layout->ret_addr, 8),
		          [XENPROF_REG_SP] = sp + layout->frame_size,
		          [XENPROF_REG_BP] = value_in(&copy, &copy.kernel, sp + layout->bp, 8) },
	};
	add_segment(&copy, &copy.kernel, XENPROF_SEGMENT_KERNEL, sp + layout->frame_size, top, out);
	task->words[XP_TASK_USER_IP] = value_in(&copy, &copy.kernel, regs + at->user_regs.ip, 8);
	// The threads that io_uring and vhost add to a process never leave the kernel.
	task->is_kernel |= !task->words[XP_TASK_USER_IP];
	task->has_own_tables = user_root;
	user_sp = value_in(&copy, &copy.kernel, regs + at->user_regs.sp, 8);
	const uint64_t user_end = end_of_user_stack(task, user_sp);

	add_segment(&copy, &copy.user, XENPROF_SEGMENT_USER, user_sp, user_end, out);
	if (out->capture.segments[XENPROF_SEGMENT_USER].size == USER_STACK_BYTES)
		out->capture.segments[XENPROF_SEGMENT_USER].flags = XENPROF_SEGMENT_LIMITED;
	return true;
}
