// SPDX-License-Identifier: GPL-3.0-or-later
// The Windows namer on the lab's PE guest, laid out in a buffer. The guest's code also runs here,
// one instruction at a time, which gives real stacks whose callers are known.
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "lib/windows/modules.h"
#include "lib/windows/namer.h"
#include "tests/lab/windows/layout.h"
#include "tests/lab/windows/loader.h"

#include <cmocka.h>

#define FIRST 1  // first.exe's thread
#define SECOND 2 // whose process lacks ntdll.dll's .pdata
#define STACK_WORDS 256
#define MAX_STEPS 256
#define MAX_CALLS 8
#define CODE_BYTES 0x2000 // of a module, with its header
#define ALLOWANCE 4096
#define TRAP_FRAME_WORDS (0x168 / 8)
#define USER_SP (USER_STACK_TOP - 0x1000)

struct rig {
	uint8_t *ram;
	struct boot boot;
	uint64_t cr3s[NR_THREADS][2], *running; // noted before a test can spoil the tables
	struct xp_guest guest;
	struct xp_guest_namer *namer;
	uint64_t frames_read, now;
	struct xp_description description;
};

/** A thread, stopped. In the kernel it has a stack in each mode. */
struct state {
	int thread;
	uint64_t regs[XENPROF_NR_REGS];
	struct stack {
		uint64_t address;
		size_t count;
		uint64_t words[STACK_WORDS];
	} kernel, user;
};

static struct {
	uint64_t start, last_ip, last_sp, top;
	size_t count, depth;
	uint64_t slots[MAX_CALLS]; // of the return addresses
	struct step {
		struct state state;
		size_t depth;
		uint64_t returns[MAX_CALLS]; // outermost first
	} steps[MAX_STEPS];
} trace;

static void read_frames(void *context, const uint64_t *frames, size_t count, uint8_t *bytes)
{
	struct rig *rig = context;

	rig->frames_read += count;
	for (size_t i = 0; i < count; i++, bytes += XP_PAGE_BYTES) {
		if (frames[i] < LOADER_END / XP_PAGE_BYTES)
			memcpy(bytes, rig->ram + frames[i] * XP_PAGE_BYTES, XP_PAGE_BYTES);
		else
			memset(bytes, 0, XP_PAGE_BYTES);
	}
}

static uint64_t *kernel_word(const struct rig *rig, uint64_t address)
{
	return loaded_at(rig->boot.cr3, address);
}

static uint64_t cr3_of(const struct rig *rig, int thread, bool in_kernel)
{
	return rig->cr3s[thread][in_kernel];
}

/** The vCPU is in user mode, where KVA shadow hides the kernel. */
static int set_up(void **state)
{
	struct rig *rig = *state = xp_alloc(1, sizeof(*rig));

	rig->ram = xp_alloc(1, LOADER_END);
	rig->boot = load_guest((uintptr_t)rig->ram);
	for (int i = 0; i < NR_THREADS; i++) {
		rig->cr3s[i][false] = *kernel_word(rig, PROCESS(i) + PROCESS_USER_CR3);
		rig->cr3s[i][true] = *kernel_word(rig, PROCESS(i) + PROCESS_CR3);
	}
	rig->running = kernel_word(rig, PCR + PCR_THREAD);
	*kernel_word(rig, PCR + PCR_KERNEL_CR3) = cr3_of(rig, FIRST, true);
	rig->guest = (struct xp_guest){
		.memory = xp_guest_memory_new(read_frames, rig),
		.cpu = { .root = cr3_of(rig, FIRST, false) / XP_PAGE_BYTES,
		         .syscall_entry = loaded_export(KERNEL_BASE, "KiSystemCall64Shadow"),
		         .per_cpu = PCR },
		.stacks = true,
	};
	return 0;
}

static void close_namer(struct rig *rig)
{
	if (rig->namer)
		rig->namer->ops->close(rig->namer);
	rig->namer = NULL;
}

static int tear_down(void **state)
{
	XP_AUTO_FREE struct rig *rig = *state;

	close_namer(rig);
	xp_guest_memory_drop(&rig->guest.memory);
	free(rig->ram);
	return 0;
}

static bool look(struct rig *rig)
{
	close_namer(rig);
	xp_guest_memory_refresh(rig->guest.memory);
	xp_guest_memory_allow(rig->guest.memory, 4 * ALLOWANCE);
	XP_AUTO(xp_error) error = xp_windows_namer_open(&rig->guest, &rig->namer);

	assert_true(!error || error->code == XP_ERR_NOT_FOUND);
	return !error;
}

/** As Xen does. */
static void read_words(const struct rig *rig, struct xenprof_words *out)
{
	const struct xenprof_fields *fields = &rig->namer->fields;
	struct rig uncounted = { .ram = rig->ram };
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

static void add_segment(struct xenprof_capture *capture, int index, const struct stack *stack)
{
	const uint32_t size = stack->count * sizeof(uint64_t);

	capture->segments[index] =
		(struct xenprof_segment){ .address = stack->address, .size = size };
	memcpy((uint8_t *)capture + capture->size, stack->words, size);
	capture->size += size;
}

static const struct xp_description *describe(struct rig *rig, const struct state *state)
{
	const bool in_kernel = state->kernel.count;
	const struct xenprof_question question = {
		.time_ns = rig->now,
		.ip = state->regs[XENPROF_REG_IP],
		.address_space = cr3_of(rig, state->thread, in_kernel),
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

/** IMAGE!SYMBOL for each frame, innermost first. */
static const char *text_of(const struct xp_description *description)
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

static void assert_stack(struct rig *rig, const struct state *state, const char *text, int end)
{
	assert_string_equal(text_of(describe(rig, state)), text);
	assert_int_equal(rig->description.end, end);
}

// It reads a stack that ASan has marked.
static __attribute__((no_sanitize("address"))) void on_step(int number, siginfo_t *info,
                                                            void *context)
{
	static const int order[] = { REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
		                     REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
		                     REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP };
	const greg_t *regs = ((ucontext_t *)context)->uc_mcontext.gregs;
	const uint64_t ip = regs[REG_RIP], sp = regs[REG_RSP];
	const volatile uint64_t *stack = (const uint64_t *)sp;

	(void)number;
	(void)info;
	if (ip - trace.start >= CODE_BYTES || trace.count == MAX_STEPS)
		return;
	struct step *step = &trace.steps[trace.count++];

	trace.top = trace.top ?: sp;
	while (trace.depth && sp > trace.slots[trace.depth - 1])
		trace.depth--;
	// A call has pushed an address just past itself.
	if (sp == trace.last_sp - 8 && *stack - trace.last_ip - 2 < 6 && *stack != ip)
		trace.slots[trace.depth++] = sp;
	trace.last_ip = ip;
	trace.last_sp = sp;
	step->depth = trace.depth;
	for (size_t i = 0; i < trace.depth; i++)
		step->returns[i] = *(const uint64_t *)trace.slots[i];
	for (size_t i = 0; i < XP_COUNT(order); i++)
		step->state.regs[i] = regs[order[i]];
	step->state.user.address = sp;
	for (; sp + 8 * step->state.user.count < trace.top; step->state.user.count++)
		step->state.user.words[step->state.user.count] = stack[step->state.user.count];
	step->state.user.count++; // a return address of 0, as a thread's first function has
}

static void move_to_guest(uint64_t *words, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (words[i] - trace.start < CODE_BYTES)
			words[i] += PROGRAM_BASE - trace.start;
}

/** Run the program's export @name, and keep its state before each instruction. */
static void step_through(const struct rig *rig, const char *name)
{
	uint8_t *code = mmap(NULL, CODE_BYTES, PROT_READ | PROT_WRITE | PROT_EXEC,
	                     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	const struct sigaction action = { .sa_sigaction = on_step, .sa_flags = SA_SIGINFO };
	uint8_t *entry = code + (loaded_export(PROGRAM_BASE, name) - PROGRAM_BASE);

	memcpy(code, loaded_at(cr3_of(rig, FIRST, true), PROGRAM_BASE), CODE_BYTES);
	memset(&trace, 0, sizeof(trace));
	trace.start = (uintptr_t)code;
	sigaction(SIGTRAP, &action, NULL);
	__asm__ volatile("sub $256, %%rsp; pushf; pushf; orl $0x100, (%%rsp); popf\n"
	                 "sub $40, %%rsp; call *%0; add $40, %%rsp; popf; add $256, %%rsp"
	                 : "+a"(entry)
	                 :
	                 : "rcx", "rdx", "memory");
	munmap(code, CODE_BYTES);
	for (struct step *step = trace.steps; step < trace.steps + trace.count; step++) {
		step->state.thread = FIRST;
		move_to_guest(step->state.regs, XENPROF_NR_REGS);
		move_to_guest(step->state.user.words, step->state.user.count);
		move_to_guest(step->returns, step->depth);
	}
}

/** The address after the first @size @bytes in the export @name. */
static uint64_t after(const struct rig *rig, uint64_t base, const char *name, const char *bytes,
                      size_t size)
{
	const uint64_t start = loaded_export(base, name);
	const uint8_t *code = loaded_at(cr3_of(rig, FIRST, true), start);
	const uint8_t *found = memmem(code, 256, bytes, size);

	assert_non_null(found);
	return start + (found - code) + size;
}

/** A return address of a function whose frame is 0x28 bytes, as most in the guest are. */
static void add_caller(struct stack *stack, uint64_t address)
{
	stack->words[stack->count] = address;
	stack->count += 1 + 5;
}

/** @thread, at the start of Main. */
static struct state in_main(const struct rig *rig, int thread)
{
	struct state state = { .thread = thread, .user.address = USER_SP };

	state.regs[XENPROF_REG_IP] = loaded_export(PROGRAM_BASE, "Main");
	state.regs[XENPROF_REG_SP] = USER_SP;
	add_caller(&state.user, after(rig, NTDLL_BASE, "RtlUserThreadStart", "\xff\xd2", 2));
	state.user.count++;
	return state;
}

/** The same, but in a system call from there, and at the start of the driver. */
static struct state in_driver(const struct rig *rig)
{
	struct state state = in_main(rig, FIRST);
	struct stack *stack = &state.kernel;
	const uint64_t machine_frame[] = { state.regs[XENPROF_REG_IP], 0x33, 2, USER_SP, 0x2b };

	stack->address = state.regs[XENPROF_REG_SP] = KERNEL_STACKS;
	state.regs[XENPROF_REG_IP] = rig->boot.driver_entry;
	state.regs[XENPROF_REG_BP] = KERNEL_STACKS + 8 + 0x80;
	stack->words[0] = after(rig, KERNEL_BASE, "KiSystemCall64Shadow", "\xe8", 1) + 4;
	memcpy(&stack->words[1 + TRAP_FRAME_WORDS], machine_frame, sizeof(machine_frame));
	stack->count = 1 + TRAP_FRAME_WORDS + XP_COUNT(machine_frame);
	return state;
}

static const char user_frames[] = "first.exe!Main ntdll.dll!RtlUserThreadStart";
static const char all_frames[] = "planted.sys!DriverEntry ntoskrnl.exe!KiSystemCall64Shadow "
				 "first.exe!Main ntdll.dll!RtlUserThreadStart";

static void linux_is_turned_down_without_a_read(void **state)
{
	struct rig *rig = *state;

	rig->guest.cpu.syscall_entry = 0xffffffff81c00080;
	assert_false(look(rig));
	rig->guest.cpu.syscall_entry = 0;
	assert_false(look(rig));
	assert_int_equal(rig->frames_read, 0);
}

static void a_stack_runs_from_a_driver_to_its_threads_start(void **state)
{
	struct rig *rig = *state;
	const struct state sample = in_driver(rig);

	assert_true(look(rig));
	assert_null(rig->namer->shortfall);
	assert_int_equal(rig->namer->fields.kernel_root, rig->boot.cr3 / XP_PAGE_BYTES);
	assert_stack(rig, &sample, all_frames, XENPROF_END_COMPLETE);
	assert_true(rig->description.has_thread);
	assert_int_equal(rig->description.pid, PID(FIRST));
	assert_int_equal(rig->description.tid, TID(FIRST));
	assert_string_equal(rig->description.process_name, "first.exe");

	rig->frames_read = 0;
	assert_stack(rig, &sample, all_frames, XENPROF_END_COMPLETE);
	assert_int_equal(rig->frames_read, 0);
}

static void the_kernel_is_found_by_the_idt_if_a_driver_takes_system_calls(void **state)
{
	struct rig *rig = *state;
	const struct state sample = in_driver(rig);
	const uint64_t handler = loaded_export(KERNEL_BASE, "KiSoftwareInterrupt");

	rig->guest.cpu = (struct xp_guest_cpu){ .root = rig->boot.cr3 / XP_PAGE_BYTES,
		                                .syscall_entry = rig->boot.driver_entry,
		                                .idt = PCR + XP_PAGE_BYTES };
	*kernel_word(rig, rig->guest.cpu.idt) = (handler & 0xffff) | handler >> 16 << 48;
	*kernel_word(rig, rig->guest.cpu.idt + 8) = handler >> 32;
	assert_true(look(rig));
	assert_stack(rig, &sample, all_frames, XENPROF_END_COMPLETE);
}

static void modules_have_the_pdbs_that_binutils_reads(void **state)
{
	struct rig *rig = *state;
	const struct state sample = in_driver(rig);
	char keys[1024] = "";
	FILE *file = fopen("build/lab/pe-guest.pdbs", "r");

	assert_non_null(file);
	assert_true(fread(keys, 1, sizeof(keys) - 1, file));
	fclose(file);
	assert_true(look(rig));
	assert_int_equal(describe(rig, &sample)->depth, 4);
	for (uint32_t i = 0; i < rig->description.depth; i++) {
		XP_AUTO_FREE char *line =
			xp_format("%s\n", xp_frame_ref_name(&rig->description.frames[i]).build_id);
		char *found = strstr(keys, line);

		assert_true(found && (found == keys || found[-1] == '\n' || found[-1] == '-'));
		memset(found, '-', strlen(line));
	}
}

static void every_instruction_unwinds_to_its_true_callers(void **state)
{
	struct rig *rig = *state;
	size_t in_split = 0;

	assert_true(look(rig));
	step_through(rig, "Forms");
	assert_in_range(trace.count, 100, MAX_STEPS - 1);
	for (const struct step *step = trace.steps; step < trace.steps + trace.count; step++) {
		const struct xp_description *found = describe(rig, &step->state);

		if (found->end != XENPROF_END_COMPLETE || found->depth != step->depth + 1)
			fail_msg("at %#lx: %s, with end %d", (long)found->frames[0].address,
			         text_of(found), found->end);
		for (size_t i = 0; i < step->depth; i++)
			assert_int_equal(found->frames[step->depth - i].address,
			                 step->returns[i] - 1 - PROGRAM_BASE);
		in_split += !strncmp(text_of(found), "first.exe!Split ", 16);
	}
	// Its three parts have this many instructions.
	assert_int_equal(in_split, 11);
}

static void an_export_names_only_its_own_function(void **state)
{
	struct rig *rig = *state;
	struct state sample = in_main(rig, FIRST);
	const uint64_t export = loaded_export(KERNEL_BASE, "KiDispatchInterrupt");
	const uint64_t call = after(rig, KERNEL_BASE, "KiDispatchInterrupt", "\xe8", 1);
	int32_t distance;

	assert_true(look(rig));
	rig->guest.stacks = false;
	sample.regs[XENPROF_REG_IP] = export + 4;
	assert_stack(rig, &sample, "ntoskrnl.exe!KiDispatchInterrupt", XENPROF_END_NO_STACK);
	assert_int_equal(xp_frame_ref_name(rig->description.frames).offset, 4);
	// The function that it calls, which follows it.
	memcpy(&distance, loaded_at(rig->boot.cr3, call), sizeof(distance));
	assert_in_range(distance, 1, 32);
	sample.regs[XENPROF_REG_IP] = call + sizeof(distance) + distance + 9;
	assert_stack(rig, &sample, "ntoskrnl.exe!", XENPROF_END_NO_STACK);
	assert_int_equal(xp_frame_ref_name(rig->description.frames).offset, 9);
	// Nothing says where an exported leaf ends.
	sample.regs[XENPROF_REG_IP] = loaded_export(KERNEL_BASE, "PsGetProcessId") + 7;
	assert_stack(rig, &sample, "ntoskrnl.exe!", XENPROF_END_NO_STACK);
}

static void a_module_in_no_list_is_found_by_its_header(void **state)
{
	struct rig *rig = *state;
	struct state sample = in_main(rig, FIRST);
	struct xp_pe_header header;

	assert_true(look(rig));
	sample.regs[XENPROF_REG_IP] = loaded_export(PLUGIN_BASE, "PluginWork");
	assert_stack(rig, &sample, "plugin.dll!PluginWork ntdll.dll!RtlUserThreadStart",
	             XENPROF_END_COMPLETE);
	assert_true(xp_pe_parse_header(loaded_at(cr3_of(rig, FIRST, true), PLUGIN_BASE), &header));
	XP_AUTO_FREE char *key = xp_format("plugin.dll/%08X4000", header.timestamp);

	assert_string_equal(xp_frame_ref_name(rig->description.frames).build_id, key);
}

static void a_paged_out_table_is_taken_from_another_process(void **state)
{
	struct rig *rig = *state;
	const struct state first = in_main(rig, FIRST), second = in_main(rig, SECOND);

	assert_true(look(rig));
	assert_stack(rig, &second, "second.exe!Main ntdll.dll!", XENPROF_END_UNREADABLE);
	assert_int_equal(rig->description.frames[1].image_id, XP_IMAGE_ID_NONE);
	assert_stack(rig, &first, user_frames, XENPROF_END_COMPLETE);
	assert_stack(rig, &second, "second.exe!Main ntdll.dll!RtlUserThreadStart",
	             XENPROF_END_COMPLETE);
}

static void a_module_that_is_replaced_loses_its_name(void **state)
{
	struct rig *rig = *state;
	const uint64_t cr3 = cr3_of(rig, FIRST, true);
	struct state sample = in_main(rig, FIRST);

	assert_true(look(rig));
	rig->guest.stacks = false;
	sample.regs[XENPROF_REG_IP] = loaded_export(PLUGIN_BASE, "PluginWork");
	assert_stack(rig, &sample, "plugin.dll!PluginWork", XENPROF_END_NO_STACK);
	for (uint64_t at = 0; at < 0x4000; at += XP_PAGE_BYTES)
		*loaded_entry(cr3, PLUGIN_BASE + at) = *loaded_entry(cr3, NTDLL_BASE + at);
	rig->now++;
	// Nothing tells on which side of the change this batch was taken.
	assert_stack(rig, &sample, "!", XENPROF_END_NO_STACK);
	assert_stack(rig, &sample, "ntdll.dll!", XENPROF_END_NO_STACK);
	*loaded_entry(cr3, PLUGIN_BASE) = 0;
	rig->now++;
	assert_stack(rig, &sample, "!", XENPROF_END_NO_STACK);
}

static void the_tables_of_a_process_that_has_gone_are_not_read(void **state)
{
	struct rig *rig = *state;
	const struct state sample = in_main(rig, FIRST);

	assert_true(look(rig));
	memcpy(rig->ram + cr3_of(rig, FIRST, false), rig->ram + cr3_of(rig, SECOND, false),
	       XP_PAGE_BYTES);
	assert_stack(rig, &sample, "!", XENPROF_END_NO_UNWIND_DATA);
	assert_string_equal(rig->description.process_name, "first.exe");
}

static void an_attached_thread_has_no_user_frames(void **state)
{
	struct rig *rig = *state;
	const struct state sample = in_driver(rig);

	assert_true(look(rig));
	*kernel_word(rig, THREAD(FIRST) + THREAD_ATTACHED) = PROCESS(SECOND);
	assert_stack(rig, &sample, "planted.sys!DriverEntry ntoskrnl.exe!KiSystemCall64Shadow",
	             XENPROF_END_NO_USER);
	assert_int_equal(rig->description.pid, PID(FIRST));
}

static void a_word_that_follows_no_call_is_no_caller(void **state)
{
	struct rig *rig = *state;
	struct state sample = in_main(rig, FIRST);

	assert_true(look(rig));
	sample.user.words[0] = loaded_export(PROGRAM_BASE, "Outer") + 4;
	assert_stack(rig, &sample, "first.exe!Main", XENPROF_END_UNREADABLE);
}

static void an_accessor_of_another_form_gives_no_thread(void **state)
{
	struct rig *rig = *state;
	const struct state sample = in_driver(rig);

	*(uint8_t *)kernel_word(rig, loaded_export(KERNEL_BASE, "PsGetProcessId") + 7) = 0x90;
	assert_true(look(rig));
	assert_non_null(rig->namer->shortfall);
	assert_stack(rig, &sample, all_frames, XENPROF_END_COMPLETE);
	assert_false(rig->description.has_thread);
}

static void a_list_with_a_loop_is_read_once(void **state)
{
	struct rig *rig = *state;
	const struct state sample = in_driver(rig);
	const uint64_t first = *kernel_word(rig, loaded_export(KERNEL_BASE, "PsLoadedModuleList"));

	*kernel_word(rig, first) = first;
	assert_true(look(rig));
	assert_non_null(strstr(text_of(describe(rig, &sample)), "driver.sys!DriverEntry ntos"));
	assert_in_range(xp_guest_memory_allowance(rig->guest.memory), ALLOWANCE - 200, ALLOWANCE);
}

static void corrupt_guests_are_survived(void **state)
{
	struct rig *rig = *state;
	const struct state sample = in_driver(rig);
	XP_ARRAY(uint32_t *) words = { 0 };
	size_t changed = 0, whole = 0;

	for (uint32_t *word = (uint32_t *)(rig->ram + LOADER_START);
	     word < (uint32_t *)(rig->ram + LOADER_END); word++)
		if (*word && *word != 0xcccccccc)
			XP_PUSH(&words, word);
	step_through(rig, "Forms");
	srandom(1);
	for (int round = 0; round < 600; round++) {
		uint32_t *victims[8], originals[XP_COUNT(victims)];
		const bool was_open = round % 2 && look(rig);

		for (size_t i = 0; i < XP_COUNT(victims); i++) {
			const uint32_t values[] = { 0, UINT32_MAX, random(), random() % 0x5000,
				                    *words.items[random() % words.count] };

			victims[i] = words.items[random() % words.count];
			originals[i] = *victims[i];
			*victims[i] = values[random() % XP_COUNT(values)];
		}
		if (was_open || look(rig)) {
			const bool is_whole = !strcmp(text_of(describe(rig, &sample)), all_frames);

			whole += is_whole;
			changed += !is_whole;
			for (int i = 0; i < 8; i++)
				text_of(describe(rig, &trace.steps[random() % trace.count].state));
		}
		for (size_t i = XP_COUNT(victims); i--;)
			*victims[i] = originals[i];
	}
	free(words.items);
	assert_true(whole > 20 && changed > 20);
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
	const struct CMUnitTest tests[] = {
		TEST(linux_is_turned_down_without_a_read),
		TEST(a_stack_runs_from_a_driver_to_its_threads_start),
		TEST(the_kernel_is_found_by_the_idt_if_a_driver_takes_system_calls),
		TEST(modules_have_the_pdbs_that_binutils_reads),
		TEST(every_instruction_unwinds_to_its_true_callers),
		TEST(an_export_names_only_its_own_function),
		TEST(a_module_in_no_list_is_found_by_its_header),
		TEST(a_paged_out_table_is_taken_from_another_process),
		TEST(a_module_that_is_replaced_loses_its_name),
		TEST(the_tables_of_a_process_that_has_gone_are_not_read),
		TEST(an_attached_thread_has_no_user_frames),
		TEST(a_word_that_follows_no_call_is_no_caller),
		TEST(an_accessor_of_another_form_gives_no_thread),
		TEST(a_list_with_a_loop_is_read_once),
		TEST(corrupt_guests_are_survived),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
