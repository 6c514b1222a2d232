// SPDX-License-Identifier: GPL-3.0-or-later
// Describing a Windows guest's sample: its thread, and one stack through kernel and user code.
#include "lib/windows/namer.h"

#include "lib/guest/fields.h"
#include "lib/windows/kernel.h"
#include "lib/windows/spaces.h"

#define ALL_REGISTERS ((1U << XENPROF_NR_REGS) - 1)
#define PROCESS_NAME_BYTES 15

struct windows_namer {
	struct xp_guest_namer namer;
	const struct xp_guest *guest;
	struct xp_windows_kernel kernel;
	struct xp_pe_modules *modules;
	struct xp_windows_spaces *spaces;
	uint64_t now; // the time of the latest sample

	// Of the sample that is being described.
	struct xp_windows_process process;
	bool is_attached;
	char process_name[PROCESS_NAME_BYTES + 1];
	struct xp_pe_location locations[XENPROF_MAX_FRAMES];
};

static uint64_t word_at(const struct xenprof_words *words, uint32_t index)
{
	return words && index ? words->words[index] : 0;
}

static bool has_word(const struct xenprof_words *words, uint32_t index)
{
	return words && index && xp_word_is_known(words, index);
}

static void describe_thread(struct windows_namer *windows, const struct xenprof_question *question,
                            const struct xenprof_words *words, struct xp_description *out)
{
	const struct xp_windows_words *at = &windows->kernel.words;

	windows->process = (struct xp_windows_process){
		.root = question->address_space / XP_PAGE_BYTES,
		.pid = word_at(words, at->pid),
		.peb = word_at(words, at->peb),
	};
	windows->is_attached = at->owner && at->attached &&
	                       word_at(words, at->owner) != word_at(words, at->attached);
	out->has_thread = has_word(words, at->pid) && has_word(words, at->tid);
	out->pid = word_at(words, at->pid);
	out->tid = word_at(words, at->tid);
	out->process_name = out->thread_name = out->cgroup = NULL;
	if (has_word(words, at->name) && has_word(words, at->name + 1)) {
		memcpy(windows->process_name, &words->words[at->name], PROCESS_NAME_BYTES);
		out->process_name = *windows->process_name ? windows->process_name : NULL;
	}
}

static bool is_kernels(uint64_t address)
{
	return address >= xp_host_arch->kernel_space;
}

static void name_layer_only(const struct xp_frame_ref *ref, struct xp_named_frame *out)
{
	out->layer = is_kernels(ref->address) ? XENPROF_LAYER_KERNEL : XENPROF_LAYER_USER;
}

/** Add the frame at @address. Returns what is known of it, or NULL if it is in no module. */
static const struct xp_pe_location *add_frame(struct windows_namer *windows, uint64_t address,
                                              bool interrupted, struct xp_description *out)
{
	const struct xp_pe_mapping *mapping =
		xp_windows_spaces_find(windows->spaces, &windows->process, address, windows->now);
	struct xp_pe_location *location = &windows->locations[out->depth];
	struct xp_frame_ref *frame = &out->frames[out->depth++];

	if (!mapping) {
		*frame = (struct xp_frame_ref){ .address = address, .name = name_layer_only };
		return NULL;
	}
	xp_pe_modules_locate(windows->modules, mapping, address, interrupted, windows->now,
	                     location);
	*frame = xp_pe_location_frame(location);
	return location;
}

/** Add frames until the stack ends, or goes from the kernel to user code: that is NO_USER. */
static uint32_t walk(struct windows_namer *windows, const struct xp_stack_copy *stack,
                     struct xp_pe_cursor *cursor, struct xp_description *out)
{
	const bool in_kernel = is_kernels(cursor->regs[XENPROF_REG_IP]);

	for (bool was_assumed = false; out->depth < XENPROF_MAX_FRAMES;) {
		const struct xp_pe_location *location =
			add_frame(windows, cursor->regs[XENPROF_REG_IP] - !cursor->interrupted,
		                  cursor->interrupted, out);

		// A return address must follow a call. Where the code cannot be seen, the rule
		// that gave it has to be a sure one.
		if (!cursor->interrupted && !(location && location->is_call) &&
		    (was_assumed || (location && !location->is_paged_out))) {
			out->depth--;
			return was_assumed ? XENPROF_END_NO_UNWIND_DATA : XENPROF_END_UNREADABLE;
		}
		if (!location || !location->has_rule)
			return location && location->is_paged_out ? XENPROF_END_UNREADABLE
			                                          : XENPROF_END_NO_UNWIND_DATA;
		const uint32_t end = xp_pe_step(&location->rule, stack, cursor);

		if (end)
			return end;
		if (is_kernels(cursor->regs[XENPROF_REG_IP]) != in_kernel)
			return in_kernel && cursor->interrupted ? XENPROF_END_NO_USER
			                                        : XENPROF_END_UNREADABLE;
		was_assumed = location->rule.is_assumed;
	}
	return XENPROF_END_DEPTH_LIMIT;
}

static uint32_t unwind(struct windows_namer *windows, const struct xenprof_capture *capture,
                       struct xp_description *out)
{
	const struct xp_stack_copy kernel = xp_stack_of_capture(capture);
	const struct xp_stack_copy user = {
		.segments = { capture->segments[XENPROF_SEGMENT_USER] },
		.bytes = { kernel.bytes[1] + kernel.segments[1].size },
	};
	struct xp_pe_cursor cursor = { .known = ALL_REGISTERS, .interrupted = true };

	memcpy(cursor.regs, capture->regs, sizeof(cursor.regs));
	if (!(capture->flags & XENPROF_CAPTURE_USER_MODE)) {
		const uint32_t end = walk(windows, &kernel, &cursor, out);

		// An attached thread's user stack is in an address space that is not loaded.
		if (end != XENPROF_END_NO_USER || !user.segments->size || windows->is_attached)
			return end;
	}
	return walk(windows, &user, &cursor, out);
}

static void open_spaces(struct windows_namer *windows)
{
	windows->spaces =
		xp_windows_spaces_new(windows->guest->memory, windows->modules, &windows->kernel);
}

/** Start again, if the guest has shown more than is kept. */
static void limit_memory(struct windows_namer *windows)
{
	const bool has_too_many_modules = xp_pe_modules_are_full(windows->modules);

	if (!has_too_many_modules && !xp_windows_spaces_are_full(windows->spaces))
		return;
	xp_windows_spaces_drop(&windows->spaces);
	if (has_too_many_modules) {
		xp_pe_modules_drop(&windows->modules);
		windows->modules = xp_pe_modules_new(windows->guest->memory);
	}
	open_spaces(windows);
}

static void describe(struct xp_guest_namer *namer, const struct xenprof_question *question,
                     const struct xenprof_capture *capture, struct xp_description *out)
{
	struct windows_namer *windows = (struct windows_namer *)namer;

	limit_memory(windows);
	windows->now = XP_MAX(windows->now, question->time_ns);
	describe_thread(windows, question, xp_capture_words(capture, &namer->fields), out);
	out->serves = XENPROF_UNKNOWN;
	out->depth = 0;
	out->end = windows->guest->stacks ? XENPROF_END_NOT_CAPTURED : XENPROF_END_NO_STACK;
	if (windows->guest->stacks && capture)
		out->end = unwind(windows, capture, out);
	else if (question->layer != XENPROF_LAYER_XEN)
		add_frame(windows, question->ip, true, out);
}

static void begin_batch(struct xp_guest_namer *namer)
{
	xp_windows_spaces_begin_batch(((struct windows_namer *)namer)->spaces);
}

static void close_namer(struct xp_guest_namer *namer)
{
	struct windows_namer *windows = (struct windows_namer *)namer;

	xp_windows_spaces_drop(&windows->spaces);
	xp_pe_modules_drop(&windows->modules);
	free(windows);
}

static const struct xp_guest_namer_ops ops = {
	.begin_batch = begin_batch,
	.describe = describe,
	.close = close_namer,
};

static const char *shortfall_of(const struct xp_windows_words *words)
{
	if (!words->pid || !words->tid)
		return "its kernel does not show where it keeps the running thread, so processes "
		       "are told apart only by address space";
	return words->name ? NULL : "its kernel does not show where it keeps processes' names";
}

struct xp_error *xp_windows_namer_open(const struct xp_guest *guest, struct xp_guest_namer **out)
{
	if (!xp_windows_is_possible(&guest->cpu))
		return xp_error_new(XP_ERR_NOT_FOUND, "it does not run 64-bit Windows");
	struct windows_namer *windows = xp_alloc(1, sizeof(*windows));

	windows->namer.ops = &ops;
	windows->guest = guest;
	windows->modules = xp_pe_modules_new(guest->memory);
	struct xp_error *error = xp_windows_find_kernel(guest, windows->modules,
	                                                &windows->namer.fields, &windows->kernel);

	if (error) {
		close_namer(&windows->namer);
		return error;
	}
	open_spaces(windows);
	windows->namer.shortfall = shortfall_of(&windows->kernel.words);
	*out = &windows->namer;
	return NULL;
}
