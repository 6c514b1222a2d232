// SPDX-License-Identifier: GPL-3.0-or-later
// lib/process on a machine that is made of plain buffers. Each test runs in a child that is killed
// by any system call but those for memory and for hash tables' seeds.
#include <dwarf.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/process/user_stack.h"

#include <cmocka.h>

#define PID 7
#define RBX 3
#define APP 0x400000           // has a file
#define LIBRARY 0x7f0000000000 // is only in memory
#define JIT 0x10000
#define STACK 0x7ffc00000000
// In each binary, as linked.
#define FUNCTION(n) (0x1000 + 0x100 * (n))
#define INDEX 0x8000
#define EH_FRAME 0x9000

// A report of cmocka's would be a system call. The child leaves the line for its parent.
#define EXPECT(condition) ((condition) ? (void)0 : fail_at(__LINE__))

enum {
	START,
	OUTER,
	INNER,
	TRAMPOLINE, // keeps its frame in RBX
	SAVER,      // saves RBX
	OF_V8,
	NR_FUNCTIONS
};

static const char *const names[NR_FUNCTIONS] = { "start",      "outer", "inner",
	                                         "trampoline", "saver", "v8::Compile" };

/** Only the index leads past @terminator to the FDEs. */
static struct eh_frame {
	struct {
		uint32_t length, id;
		uint8_t version, augmentation, code_alignment, data_alignment, return_register;
		uint8_t rules[11];
	} cie;
	uint64_t terminator;
	struct fde {
		uint32_t length, cie_distance;
		uint64_t start, size;
		uint8_t rules[8];
	} fdes[NR_FUNCTIONS];
} eh_frame = {
	.cie = { .length = sizeof(eh_frame.cie) - 4,
	         .version = 1,
	         .code_alignment = 1,
	         .data_alignment = 0x78, // -8
	         .return_register = XENPROF_REG_IP,
	         .rules = { DW_CFA_def_cfa, XENPROF_REG_SP, 8, DW_CFA_offset | XENPROF_REG_IP,
	                    1 } },
	.fdes = { [START].rules = { DW_CFA_undefined, XENPROF_REG_IP },
	          [OUTER].rules = { DW_CFA_def_cfa_offset, 16 },
	          [TRAMPOLINE].rules = { DW_CFA_def_cfa, RBX, 8 },
	          [SAVER].rules = { DW_CFA_def_cfa_offset, 16, DW_CFA_offset | RBX, 2 } },
};

static struct {
	uint8_t version, encodings[3];
	uint32_t eh_frame, count;
	int32_t table[NR_FUNCTIONS][2];
} eh_frame_hdr = {
	.version = 1,
	.encodings = { DW_EH_PE_udata4, DW_EH_PE_udata4, DW_EH_PE_datarel | DW_EH_PE_sdata4 },
	.eh_frame = EH_FRAME,
	.count = NR_FUNCTIONS,
};

static const char *perf_map = "";
static int nr_open, nr_opened;

static bool address_of_offset(struct xp_binary *binary, uint64_t offset, uint64_t *address)
{
	(void)binary;
	*address = offset;
	return true;
}

static bool lookup(struct xp_binary *binary, uint64_t address, struct xp_symbol *out)
{
	const uint64_t n = (address - FUNCTION(0)) / 0x100;

	(void)binary;
	if (n < NR_FUNCTIONS)
		*out = (struct xp_symbol){ .name = names[n], .address = FUNCTION(n) };
	return n < NR_FUNCTIONS;
}

static bool copy_section(struct xp_binary *binary, const char *name, uint8_t *bytes,
                         struct xp_section *out)
{
	(void)binary;
	if (!strcmp(name, ".eh_frame"))
		*out = (struct xp_section){ .address = EH_FRAME,
			                    .size = sizeof(eh_frame),
			                    .bytes = (void *)&eh_frame };
	else if (!strcmp(name, ".eh_frame_hdr"))
		*out = (struct xp_section){ .address = INDEX,
			                    .size = sizeof(eh_frame_hdr),
			                    .bytes = (void *)&eh_frame_hdr };
	else
		return false;
	if (bytes)
		memcpy(bytes, out->bytes, out->size);
	return true;
}

static bool read_loaded(struct xp_binary *binary, uint64_t address, void *bytes, size_t size)
{
	struct xp_section section;

	copy_section(binary, address < EH_FRAME ? ".eh_frame_hdr" : ".eh_frame", NULL, &section);
	if (address - section.address + size > section.size)
		return false;
	memcpy(bytes, section.bytes + (address - section.address), size);
	return true;
}

static void close_binary(struct xp_binary *binary)
{
	nr_open--;
	free(binary);
}

/** A provider has the binaries whose paths start with its @context. */
static struct xp_binary *find_binary(void *context, const struct xp_binary_query *query)
{
	static const struct xp_binary_ops ops = {
		.address_of_offset = address_of_offset,
		.lookup = lookup,
		.copy_section = copy_section,
		.read = read_loaded,
		.close = close_binary,
	};

	if (strncmp(query->mapping->name, context, strlen(context)))
		return NULL;
	struct xp_binary *binary = xp_alloc(1, sizeof(*binary));

	*binary = (struct xp_binary){
		.ops = &ops, .path = context, .build_id = "", .is_64_bit = true
	};
	nr_open++;
	nr_opened++;
	return binary;
}

static bool process_exists(void *context, uint32_t pid)
{
	(void)context;
	return pid == PID;
}

static int open_perf_map(void *context, const struct xp_process *process)
{
	(void)context;
	nr_open++;
	return process->pid;
}

static bool stat_file(void *context, int file, struct xp_file_status *out)
{
	(void)context;
	*out = (struct xp_file_status){ .size = strlen(perf_map) };
	return file == PID;
}

static ssize_t read_file(void *context, int file, void *bytes, size_t size, uint64_t offset)
{
	(void)context;
	(void)file;
	if (offset + size > strlen(perf_map))
		return -1;
	memcpy(bytes, perf_map + offset, size);
	return size;
}

static void close_file(void *context, int file)
{
	(void)context;
	(void)file;
	nr_open--;
}

static const struct xp_memory_provider memory = {
	.context = (void *)"/lib",
	.process_exists = process_exists,
	.find_binary = find_binary,
};
static const struct xp_files_provider files = {
	.context = (void *)"/bin",
	.find_binary = find_binary,
	.open_perf_map = open_perf_map,
	.stat = stat_file,
	.read = read_file,
	.close = close_file,
};

static struct xp_tasks tasks = { .providers = { .memory = &memory, .files = &files } };
static struct xp_user_context context = { .tasks = &tasks,
	                                  .when = { .earliest = 5, .latest = 5 },
	                                  .now = 6 };
static struct xp_description found;
static int *failed_line; // shared with the child

static _Noreturn void fail_at(int line)
{
	*failed_line = line;
	_exit(1);
}

static void make_machine(void)
{
	for (int n = 0; n < NR_FUNCTIONS; n++) {
		struct fde *fde = &eh_frame.fdes[n];
		const int offset = (char *)fde - (char *)&eh_frame;

		fde->length = sizeof(*fde) - 4;
		fde->cie_distance = offset + 4;
		fde->start = FUNCTION(n);
		fde->size = 0x100;
		eh_frame_hdr.table[n][0] = FUNCTION(n) - INDEX;
		eh_frame_hdr.table[n][1] = EH_FRAME + offset - INDEX;
	}
	context.binaries = xp_binaries_new(&tasks);
	context.process = xp_tasks_add(&tasks, PID, PID, "app")->process;
	xp_regions_add(&context.process->mappings, APP, 0x2000, 0, "/bin/app");
	xp_regions_add(&context.process->mappings, LIBRARY, 0x2000, 0, "/lib/library");
	xp_regions_add(&context.process->mappings, JIT, 0x1000, 0, "//anon");
}

#define ALLOW(call)                                                                                \
	BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##call, 0, 1),                                     \
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)

/** Returns the child's status. */
static int run_confined(void (*test)(void))
{
	// With no way to open a file, mmap() can give only memory. ASan asks sigaltstack() on exit.
	static struct sock_filter filter[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		ALLOW(mmap),
		ALLOW(munmap),
		ALLOW(madvise),
		ALLOW(getrandom),
		ALLOW(sigaltstack),
		ALLOW(exit_group),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
	};
	int status;

	failed_line =
		mmap(NULL, sizeof(int), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	const pid_t child = fork();

	if (!child) {
		EXPECT(!prctl(PR_SET_DUMPABLE, 0) && !prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) &&
		       !prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
		              &(struct sock_fprog){ .len = XP_COUNT(filter), .filter = filter }));
		make_machine();
		test();
		xp_binaries_drop(&context.binaries);
		xp_tasks_clear(&tasks);
		EXPECT(!nr_open);
		_exit(0);
	}
	assert_int_equal(waitpid(child, &status, 0), child);
	if (*failed_line)
		fail_msg("failed at line %d", *failed_line);
	return status;
}

static void unwind(uint64_t ip, const uint64_t *stack, size_t size)
{
	struct xp_cfi_cursor cursor = {
		.known = ~0U,
		.regs = { [XENPROF_REG_IP] = ip,
		          [XENPROF_REG_SP] = STACK,
		          [XENPROF_REG_BP] = STACK + 8 },
		.stack_address = STACK,
		.stack_size = size,
		.stack = (const void *)stack,
	};

	found.depth = 0;
	xp_user_stack(&context, &cursor, &found);
}

/** @symbol may be NULL. */
static bool frame_is(uint32_t index, const char *image, const char *symbol)
{
	const struct xp_named_frame frame = xp_frame_ref_name(&found.frames[index]);

	return index < found.depth && !strcmp(frame.image, image) &&
	       !strcmp(frame.symbol ?: "", symbol ?: "");
}

static const uint64_t mixed_stack[] = {
	JIT + 0x21, // inner's return address
	0,          // the generated code's frame, with the caller's frame pointer
	APP + FUNCTION(OUTER) + 9,
	0,
	APP + FUNCTION(START) + 9,
};

static void a_stack_crosses_memory_generated_code_and_a_file(void)
{
	struct xp_wire wire = { 0 };
	XP_AUTO(xp_answerer) answerer = xp_answerer_new(&wire);

	perf_map = "10000 40 compiled\n";
	unwind(LIBRARY + FUNCTION(INNER), mixed_stack, sizeof(mixed_stack));
	EXPECT(found.depth == 4 && found.end == XENPROF_END_COMPLETE);
	EXPECT(frame_is(0, "/lib", "inner") && frame_is(1, "[jit]", "compiled"));
	EXPECT(frame_is(2, "/bin", "outer") && frame_is(3, "/bin", "start"));
	EXPECT(found.frames[3].address == FUNCTION(START) + 8);
	xp_description_answer(&found, 1, answerer);
	EXPECT(memmem(xp_wire_data(&wire), xp_wire_size(&wire), "compiled", 8));
	xp_wire_clear(&wire);
}

static void memory_alone_gives_what_it_has(void)
{
	tasks.providers.files = NULL;
	unwind(LIBRARY + FUNCTION(INNER), mixed_stack, sizeof(mixed_stack));
	EXPECT(found.depth == 2 && found.end == XENPROF_END_NO_UNWIND_DATA);
	EXPECT(frame_is(0, "/lib", "inner") && frame_is(1, "[anon]", NULL));
	unwind(APP + FUNCTION(INNER), mixed_stack, sizeof(mixed_stack));
	EXPECT(found.depth == 1 && frame_is(0, "/bin/app", NULL));
}

static void a_stripped_builtin_is_passed_before_any_generated_code_has_run(void)
{
	static const uint64_t stack[] = { APP + FUNCTION(NR_FUNCTIONS) + 9, 0,
		                          APP + FUNCTION(START) + 9 };

	perf_map = "401600 40 Builtin:CEntry\n";
	unwind(APP + FUNCTION(INNER), stack, sizeof(stack));
	EXPECT(found.end == XENPROF_END_NO_UNWIND_DATA && !context.process->jit);
	unwind(APP + FUNCTION(OF_V8), stack, sizeof(stack));
	EXPECT(found.end == XENPROF_END_COMPLETE && frame_is(1, "[jit]", "Builtin:CEntry"));
}

static void python_trampolines_are_passed_at_each_instruction(void)
{
	static const struct {
		const char *map;
		uint8_t at_top[3],
			moved[3]; // offsets of instructions, by where the stack pointer is
	} forms[] = {
		{ .map = "10000 b py::sub\n", .at_top = { 0, 0, 10 }, .moved = { 4, 6, 6 } },
		{ .map = "10000 f py::endbr_sub\n",
		  .at_top = { 0, 4, 14 },
		  .moved = { 8, 10, 10 } },
		{ .map = "10000 8 py::push\n", .at_top = { 0, 0, 7 }, .moved = { 1, 4, 6 } },
		{ .map = "10000 c py::endbr_push\n",
		  .at_top = { 0, 4, 11 },
		  .moved = { 5, 8, 10 } },
	};
	static const uint64_t stack[] = { 0, APP + FUNCTION(INNER) + 9, APP + FUNCTION(START) + 9 };

	for (size_t i = 0; i < XP_COUNT(forms); i++) {
		perf_map = forms[i].map;
		xp_jit_drop(&context.process->jit);
		for (size_t k = 0; k < 3; k++) {
			unwind(JIT + forms[i].at_top[k], stack + 1, sizeof(stack) - 8);
			EXPECT(found.end == XENPROF_END_COMPLETE && frame_is(1, "/bin", "inner"));
			unwind(JIT + forms[i].moved[k], stack, sizeof(stack));
			EXPECT(found.end == XENPROF_END_COMPLETE && frame_is(1, "/bin", "inner"));
		}
	}
}

static void the_latest_line_of_a_long_map_names_each_address(void)
{
	enum {
		LINES = 30000,
		ADDRESSES = 1 << 19
	};
	static char text[LINES * 20];
	static uint16_t latest[ADDRESSES + 64];
	XP_AUTO(xp_jit) jit = xp_jit_new(&tasks.jits, &files, context.process);
	unsigned int seed = 1;
	char *end = text;

	for (unsigned int line = 1; line <= LINES; line++) {
		const unsigned int start = rand_r(&seed) % ADDRESSES, size = 1 + rand_r(&seed) % 32;

		end += sprintf(end, "%x %x %u\n", start, size, line);
		for (unsigned int address = start; address < start + size; address++)
			latest[address] = line;
	}
	perf_map = text;
	for (uint64_t address = 0; address < XP_COUNT(latest); address++) {
		const struct xp_region *symbol = xp_jit_find(jit, address, xp_time_exactly(0), 1);

		EXPECT((symbol ? strtoul(symbol->name, NULL, 10) : 0) == latest[address]);
	}
}

static ssize_t read_nothing(void *unused, int file, void *bytes, size_t size, uint64_t offset)
{
	(void)unused, (void)file, (void)bytes, (void)size, (void)offset;
	return 0;
}

static bool is_named_now(struct xp_jit *jit, uint64_t address)
{
	xp_jit_expire(jit);
	return xp_jit_find(jit, address, xp_time_exactly(0), 1);
}

static void a_map_that_cannot_be_read_for_a_while_keeps_its_names(void)
{
	struct xp_files_provider failing = files;
	XP_AUTO(xp_jit) jit = xp_jit_new(&tasks.jits, &failing, context.process);

	perf_map = "100 10 first\n";
	EXPECT(is_named_now(jit, 0x100));
	perf_map = "100 10 first\n200 10 second\n";
	failing.read = read_nothing;
	EXPECT(is_named_now(jit, 0x100) && !is_named_now(jit, 0x200));
	failing.read = files.read;
	EXPECT(is_named_now(jit, 0x100) && is_named_now(jit, 0x200));
	perf_map = "300 10 shorter\n";
	EXPECT(!is_named_now(jit, 0x100) && is_named_now(jit, 0x300));
}

static unsigned int traits_of_code(void *unused, const struct xp_process *process, uint64_t address)
{
	(void)unused, (void)process;
	return address < JIT + 0x1000 ? XP_RUNTIME_UNDECIDED : XP_RUNTIME_KEEPS_FRAME_POINTERS;
}

static void a_runtime_is_judged_by_its_first_sample_in_a_new_page(void)
{
	struct xp_files_provider judging = files;
	XP_AUTO(xp_jit) jit = xp_jit_new(&tasks.jits, &judging, context.process);

	judging.runtime_traits = traits_of_code;
	for (uint64_t address = JIT; address <= JIT + 0x1000; address += 16) {
		xp_jit_find(jit, address, xp_time_exactly(0), 1);
		EXPECT(xp_jit_has_trait(jit, XP_RUNTIME_KEEPS_FRAME_POINTERS) ==
		       (address == JIT + 0x1000));
	}
}

static void a_deep_stack_ends_at_the_limit(void)
{
	static uint64_t stack[XENPROF_MAX_FRAMES + 1];

	for (size_t depth = XENPROF_MAX_FRAMES - 1; depth <= XENPROF_MAX_FRAMES + 1; depth++) {
		for (size_t i = 0; i < depth - 1; i++)
			stack[i] = APP + FUNCTION(i < depth - 2 ? INNER : START) + 9;
		unwind(APP + FUNCTION(INNER), stack, sizeof(stack));
		EXPECT(found.depth == XP_MIN(depth, XENPROF_MAX_FRAMES));
		EXPECT(found.end ==
		       (depth == found.depth ? XENPROF_END_COMPLETE : XENPROF_END_DEPTH_LIMIT));
	}
}

static void a_frame_in_another_register_is_found_with_warm_caches_too(void)
{
	static const uint64_t stack[] = { STACK + 32, APP + FUNCTION(TRAMPOLINE) + 9, 0, 0,
		                          APP + FUNCTION(START) + 9 };

	for (int round = 0; round < 2; round++) {
		unwind(APP + FUNCTION(SAVER), stack, sizeof(stack));
		EXPECT(found.end == XENPROF_END_COMPLETE && frame_is(2, "/bin", "start"));
	}
}

static void a_caller_gets_the_mapping_of_its_time(void)
{
	static const uint64_t stack[] = { APP + FUNCTION(START) + 9 };

	// Over the caller alone.
	xp_regions_add(&context.process->mappings, APP + FUNCTION(START), 0x100, 10, "/other");
	unwind(APP + FUNCTION(INNER), stack, sizeof(stack));
	EXPECT(frame_is(1, "/bin", "start"));
	context.when = xp_time_exactly(20);
	unwind(APP + FUNCTION(INNER), stack, sizeof(stack));
	EXPECT(frame_is(1, "/other", NULL));
}

static void a_binary_that_was_closed_is_opened_again(void)
{
	enum {
		COUNT = 300
	};
	struct xp_regions **mappings = &context.process->mappings;

	for (uint64_t i = 1; i <= COUNT; i++) {
		xp_regions_add(mappings, i << 32, 0x2000, 0, i % 2 ? "/bin/odd" : "/lib/even");
		xp_binaries_trim(context.binaries);
		unwind((i << 32) + FUNCTION(START), NULL, 0);
	}
	EXPECT(nr_opened == COUNT && nr_open < COUNT - 40);
	for (uint64_t i = COUNT; i; i--) {
		unwind((i << 32) + FUNCTION(START), NULL, 0);
		EXPECT(frame_is(0, i % 2 ? "/bin" : "/lib", "start"));
	}
	EXPECT(nr_open == COUNT);
}

static void a_leader_that_has_exited_stays_while_its_process_exists(void)
{
	for (uint32_t pid = PID; pid <= PID + 10; pid += 10) {
		xp_tasks_add(&tasks, pid, pid, "leader");
		xp_tasks_fork(&tasks, pid, pid, pid + 1, 1);
		xp_tasks_exit(&tasks, pid, 2);
	}
	xp_tasks_reap(&tasks, 3);
	EXPECT(xp_tasks_process(&tasks, PID) && !xp_tasks_process(&tasks, PID + 10));
}

static void passes_with_no_system_call(void **state)
{
	assert_int_equal(run_confined((void (*)(void)) * state), 0);
}

static void make_a_system_call(void)
{
	getppid();
}

static void a_system_call_is_noticed(void **state)
{
	(void)state;
	assert_int_equal(WTERMSIG(run_confined(make_a_system_call)), SIGSYS);
}

#define CONFINED(test)                                                                             \
	{                                                                                          \
		.name = #test, .test_func = passes_with_no_system_call, .initial_state = (test)    \
	}

int main(void)
{
	const struct CMUnitTest tests[] = {
		CONFINED(a_stack_crosses_memory_generated_code_and_a_file),
		CONFINED(memory_alone_gives_what_it_has),
		CONFINED(a_stripped_builtin_is_passed_before_any_generated_code_has_run),
		CONFINED(python_trampolines_are_passed_at_each_instruction),
		CONFINED(the_latest_line_of_a_long_map_names_each_address),
		CONFINED(a_map_that_cannot_be_read_for_a_while_keeps_its_names),
		CONFINED(a_runtime_is_judged_by_its_first_sample_in_a_new_page),
		CONFINED(a_deep_stack_ends_at_the_limit),
		CONFINED(a_frame_in_another_register_is_found_with_warm_caches_too),
		CONFINED(a_caller_gets_the_mapping_of_its_time),
		CONFINED(a_binary_that_was_closed_is_opened_again),
		CONFINED(a_leader_that_has_exited_stays_while_its_process_exists),
		cmocka_unit_test(a_system_call_is_noticed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
