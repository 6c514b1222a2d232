// SPDX-License-Identifier: GPL-3.0-or-later
// One step up a Go stack. The special cases are those of Go's runtime/traceback.go.
#include "lib/process/go_stack.h"

#include <string.h>

#include "lib/util/hash.h"

#define CACHE_BITS 12
#define PUSHED_LINK_BYTES 16

struct xp_go_rule {
	uint64_t address;
	uint32_t frame_size;
	bool is_outermost, sets_sp;
	bool is_injected; // no call led here: its return address is where its caller was stopped
	bool has_pushed_link; // a signal injected it, and on Arm64 saved the link register above it
};

void xp_go_unwinder_clear(struct xp_go_unwinder *unwinder)
{
	xp_go_table_drop(&unwinder->table);
	free(XP_TAKE(unwinder->rules));
}

static bool read_rule(struct xp_go_table *table, uint64_t address, struct xp_go_rule *out)
{
	struct xp_go_function function;
	uint32_t frame_size;

	if (!xp_go_table_function(table, address, &function) ||
	    !xp_go_table_frame_size(table, &function, address, &frame_size))
		return false;
	const char *name = xp_go_table_name(table, &function);

	if (!name)
		return false;
	// This one leaves a frame of the usual size on each of its two stacks.
	const bool is_callback = !strcmp(name, "runtime.cgocallback");
	const bool is_from_signal = !strcmp(name, "runtime.asyncPreempt") ||
	                            !strcmp(name, "runtime.sigpanic") ||
	                            !strcmp(name, "runtime.sigpanic0");

	*out = (struct xp_go_rule){
		.address = address,
		.frame_size = frame_size,
		.is_outermost = function.is_outermost,
		.sets_sp = function.sets_sp && !is_callback,
		.is_injected = is_callback || is_from_signal,
		.has_pushed_link = is_from_signal,
	};
	return true;
}

static bool end_with(struct xp_cfi_cursor *cursor, uint32_t end)
{
	cursor->end = end;
	return false;
}

static bool is_copied(const struct xp_cfi_cursor *cursor, uint64_t address)
{
	return cursor->stack_size >= sizeof(uint64_t) &&
	       address - cursor->stack_address <= cursor->stack_size - sizeof(uint64_t);
}

static uint64_t word_at(const struct xp_cfi_cursor *cursor, uint64_t address)
{
	uint64_t word;

	memcpy(&word, cursor->stack + (address - cursor->stack_address), sizeof(word));
	return word;
}

bool xp_go_step(struct xp_go_unwinder *unwinder, uint64_t address, bool is_innermost,
                struct xp_cfi_cursor *cursor)
{
	if (!unwinder->rules)
		unwinder->rules = xp_alloc(1 << CACHE_BITS, sizeof(*unwinder->rules));
	struct xp_go_rule *rule = &unwinder->rules[xp_hash_address(address, CACHE_BITS)];

	if (rule->address != address && !read_rule(unwinder->table, address, rule))
		return end_with(cursor, XENPROF_END_NO_UNWIND_DATA);
	if (rule->is_outermost)
		return end_with(cursor, XENPROF_END_COMPLETE);
	// The return address is above a frame on x86-64, and at its bottom on Arm64.
	const bool has_link = xp_go_table_has_link_register(unwinder->table);
	uint64_t slot = cursor->regs[XENPROF_REG_SP] + (has_link ? 0 : rule->frame_size);

	// The frame pointer is known only at the start and after C code, such as the vDSO's. It
	// shows whether this function's frame is on the stack that was copied.
	if (rule->sets_sp) {
		const uint64_t by_pointer = cursor->regs[XENPROF_REG_BP] + sizeof(uint64_t);
		const bool has_pointer = rule->frame_size && cursor->known >> XENPROF_REG_BP & 1;

		if (is_innermost && !(has_pointer && by_pointer == slot))
			return end_with(cursor, XENPROF_END_NO_UNWIND_DATA);
		if (!has_pointer || !is_copied(cursor, by_pointer))
			return end_with(cursor, XENPROF_END_COMPLETE);
		slot = by_pointer;
	}
	const uint64_t sp = slot + (has_link ? rule->frame_size : sizeof(uint64_t));
	const bool is_linked = has_link && !rule->frame_size;
	const bool pops_link = has_link && rule->has_pushed_link;

	if (is_linked && !(cursor->known >> XP_REG_LINK & 1))
		return end_with(cursor, XENPROF_END_UNREADABLE);
	if (!is_copied(cursor, slot) || (pops_link && !is_copied(cursor, sp)))
		return end_with(cursor, XENPROF_END_SIZE_LIMIT);
	cursor->regs[XENPROF_REG_IP] =
		is_linked ? cursor->regs[XP_REG_LINK] : word_at(cursor, slot);
	cursor->regs[XENPROF_REG_SP] = sp;
	cursor->known =
		1U << XENPROF_REG_IP | 1U << XENPROF_REG_SP; // Go's calls preserve no others
	cursor->interrupted = rule->is_injected;
	if (pops_link) {
		cursor->regs[XP_REG_LINK] = word_at(cursor, sp);
		cursor->regs[XENPROF_REG_SP] += PUSHED_LINK_BYTES;
		cursor->known |= 1U << XP_REG_LINK;
	}
	return true;
}
