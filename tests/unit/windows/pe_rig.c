// SPDX-License-Identifier: GPL-3.0-or-later
// Standing in for Xen and a worker, around the Windows namer.
#include "tests/unit/windows/pe_rig.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>

#define TRAP_FRAME_WORDS (0x168 / 8)
#define USER_SP (USER_STACK_TOP - 0x1000)

static void read_frames(void *context, const uint64_t *frames, size_t count, uint8_t *bytes)
{
	struct pe_rig *rig = context;

	rig->frames_read += count;
	for (size_t i = 0; i < count; i++, bytes += XP_PAGE_BYTES) {
		if (frames[i] < LOADER_END / XP_PAGE_BYTES)
			memcpy(bytes, rig->ram + frames[i] * XP_PAGE_BYTES, XP_PAGE_BYTES);
		else
			memset(bytes, 0, XP_PAGE_BYTES);
	}
}

uint64_t *pe_kernel_word(const struct pe_rig *rig, uint64_t address)
{
	return loaded_at(rig->boot.cr3, address);
}

uint64_t pe_cr3_of(const struct pe_rig *rig, int thread, bool in_kernel)
{
	return rig->cr3s[thread][in_kernel];
}

int pe_set_up(void **state)
{
	struct pe_rig *rig = *state = xp_alloc(1, sizeof(*rig));

	rig->ram = xp_alloc(1, LOADER_END);
	rig->boot = load_guest((uintptr_t)rig->ram);
	for (int i = 0; i < NR_THREADS; i++) {
		rig->cr3s[i][false] = *pe_kernel_word(rig, PROCESS(i) + PROCESS_USER_CR3);
		rig->cr3s[i][true] = *pe_kernel_word(rig, PROCESS(i) + PROCESS_CR3);
	}
	rig->running = pe_kernel_word(rig, PCR + PCR_THREAD);
	*pe_kernel_word(rig, PCR + PCR_KERNEL_CR3) = pe_cr3_of(rig, FIRST, true);
	rig->guest = (struct xp_guest){
		.memory = xp_guest_memory_new(read_frames, rig),
		.cpu = { .root = pe_cr3_of(rig, FIRST, false) / XP_PAGE_BYTES,
		         .syscall_entry = loaded_export(KERNEL_BASE, "KiSystemCall64Shadow"),
		         .per_cpu = PCR },
		.stacks = true,
	};
	return 0;
}

static void close_namer(struct pe_rig *rig)
{
	if (rig->namer)
		rig->namer->ops->close(rig->namer);
	rig->namer = NULL;
}

int pe_tear_down(void **state)
{
	XP_AUTO_FREE struct pe_rig *rig = *state;

	close_namer(rig);
	xp_guest_memory_drop(&rig->guest.memory);
	free(rig->ram);
	return 0;
}

bool pe_look(struct pe_rig *rig)
{
	close_namer(rig);
	xp_guest_memory_refresh(rig->guest.memory);
	xp_guest_memory_allow(rig->guest.memory, 4 * ALLOWANCE);
	XP_AUTO(xp_error) error = xp_windows_namer_open(&rig->guest, &rig->namer);

	assert_true(!error || error->code == XP_ERR_NOT_FOUND);
	return !error;
}

/** As Xen does. */
static void read_words(const struct pe_rig *rig, struct xenprof_words *out)
{
	const struct xenprof_fields *fields = &rig->namer->fields;
	struct pe_rig uncounted = { .ram = rig->ram };
	XP_AUTO(xp_guest_memory) memory = xp_guest_memory_new(read_frames, &uncounted);

	assert_true(xenprof_fields_are_valid(fields));
	xp_guest_memory_allow(memory, ALLOWANCE);
	*out = (struct xenprof_words){ .id = fields->id, .known = 1, .words = { PCR } };
	for (uint32_t i = 0, word = XENPROF_FIRST_FIELD_WORD; i < fields->count; i++, word++)
		out->known |=
			xp_guest_read(memory, fields->kernel_root,
		                      out->words[fields->fields[i].base] + fields->fields[i].offset,
		                      &out->words[word], sizeof(uint64_t))
			<< word;
}

static void add_segment(struct xenprof_capture *capture, int index, const struct pe_stack *stack)
{
	const uint32_t size = stack->count * sizeof(uint64_t);

	capture->segments[index] =
		(struct xenprof_segment){ .address = stack->address, .size = size };
	memcpy((uint8_t *)capture + capture->size, stack->words, size);
	capture->size += size;
}

const struct xp_description *pe_describe(struct pe_rig *rig, const struct pe_state *state)
{
	const bool in_kernel = state->kernel.count;
	const struct xenprof_question question = {
		.time_ns = rig->now,
		.ip = state->regs[XENPROF_REG_IP],
		.address_space = pe_cr3_of(rig, state->thread, in_kernel),
		.layer = in_kernel ? XENPROF_LAYER_KERNEL : XENPROF_LAYER_USER,
	};
	XP_AUTO_FREE struct xenprof_capture *capture =
		xp_alloc(1, sizeof(*capture) + sizeof(*state) + sizeof(struct xenprof_words));

	capture->size = sizeof(*capture);
	capture->flags = XENPROF_CAPTURE_WORDS | (in_kernel ? 0 : XENPROF_CAPTURE_USER_MODE);
	memcpy(capture->regs, state->regs, sizeof(capture->regs));
	add_segment(capture, XENPROF_SEGMENT_KERNEL, &state->kernel);
	add_segment(capture, XENPROF_SEGMENT_USER, &state->user);
	*rig->running = THREAD(state->thread);
	read_words(rig, (void *)((uint8_t *)capture + capture->size));
	capture->size += XENPROF_WORDS_BYTES(rig->namer->fields.count);

	xp_guest_memory_refresh(rig->guest.memory);
	xp_guest_memory_allow(rig->guest.memory, ALLOWANCE);
	rig->namer->ops->begin_batch(rig->namer);
	rig->namer->ops->describe(rig->namer, &question, capture, &rig->description);
	return &rig->description;
}

const char *pe_text_of(const struct xp_description *description)
{
	static char text[1024];
	size_t used = 0;

	*text = 0;
	for (uint32_t i = 0; i < description->depth; i++) {
		const struct xp_named_frame frame = xp_frame_ref_name(&description->frames[i]);

		used += snprintf(text + used, sizeof(text) - used, "%s%s!%s", i ? " " : "",
		                 frame.image ?: "", frame.symbol ?: "");
		used = XP_MIN(used, sizeof(text) - 1);
	}
	return text;
}

uint64_t pe_after(const struct pe_rig *rig, uint64_t base, const char *name, const char *bytes,
                  size_t size)
{
	const uint64_t start = loaded_export(base, name);
	const uint8_t *code = loaded_at(pe_cr3_of(rig, FIRST, true), start);
	const uint8_t *found = memmem(code, 256, bytes, size);

	assert_non_null(found);
	return start + (found - code) + size;
}

/** A return address of a function whose frame is 0x28 bytes, as most in the guest are. */
static void add_caller(struct pe_stack *stack, uint64_t address)
{
	stack->words[stack->count] = address;
	stack->count += 1 + 5;
}

struct pe_state pe_in_main(const struct pe_rig *rig, int thread)
{
	struct pe_state state = { .thread = thread, .user.address = USER_SP };

	state.regs[XENPROF_REG_IP] = loaded_export(PROGRAM_BASE, "Main");
	state.regs[XENPROF_REG_SP] = USER_SP;
	add_caller(&state.user, pe_after(rig, NTDLL_BASE, "RtlUserThreadStart", "\xff\xd2", 2));
	state.user.count++;
	return state;
}

struct pe_state pe_in_driver(const struct pe_rig *rig)
{
	struct pe_state state = pe_in_main(rig, FIRST);
	struct pe_stack *stack = &state.kernel;
	const uint64_t machine_frame[] = { state.regs[XENPROF_REG_IP], 0x33, 2, USER_SP, 0x2b };

	stack->address = state.regs[XENPROF_REG_SP] = KERNEL_STACKS;
	state.regs[XENPROF_REG_IP] = rig->boot.driver_entry;
	state.regs[XENPROF_REG_BP] = KERNEL_STACKS + 8 + 0x80;
	stack->words[0] = pe_after(rig, KERNEL_BASE, "KiSystemCall64Shadow", "\xe8", 1) + 4;
	memcpy(&stack->words[1 + TRAP_FRAME_WORDS], machine_frame, sizeof(machine_frame));
	stack->count = 1 + TRAP_FRAME_WORDS + XP_COUNT(machine_frame);
	return state;
}
