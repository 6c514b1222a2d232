// SPDX-License-Identifier: GPL-3.0-or-later
// Real kernels, read from their memory, against what they said of themselves in /proc and /sys.
#include <glob.h>
#include <stdio.h>
#include <string.h>

#include "lib/image/image.h"
#include "lib/linux/module.h"
#include "lib/linux/notes.h"
#include "lib/linux/rodata.h"
#include "lib/linux/unnamed_data.h"
#include "lib/symbols/symtab_text.h"
#include "tests/unit/support/guest_kernel.h"
#include "tests/unit/support/images.h"

#define TEXT_STEP 4099 // a prime, so as to land anywhere in functions

struct truth {
	struct xp_test_kernel *test;
	struct xp_symtab *symbols;
	char *kallsyms;
};

/** Empty if there is no such file. */
static char *read_file(const struct xp_snapshot *snapshot, const char *name, size_t *size)
{
	XP_AUTO_FREE char *path = xp_snapshot_path(snapshot, name);
	FILE *file = fopen(path, "re");

	if (!file)
		return xp_alloc(1, 1);
	fseek(file, 0, SEEK_END);
	*size = ftell(file);
	rewind(file);
	char *text = xp_alloc(*size + 1, 1);

	assert_int_equal(fread(text, 1, *size, file), *size);
	fclose(file);
	return text;
}

static uint64_t symbol(const struct truth *truth, const char *name)
{
	return xp_symtab_find(truth->symbols, name);
}

static void is_identified(const struct truth *truth, const struct xp_kernel_landmarks *landmarks)
{
	struct xp_test_kernel *test = truth->test;
	size_t size = 0;
	XP_AUTO_FREE char *notes = read_file(test->snapshot, "notes", &size);
	XP_AUTO_FREE char *id = xp_notes_build_id(notes, size, NULL);
	const struct xp_named_frame frame = xp_test_kernel_name(test, symbol(truth, "schedule"));

	assert_string_equal(frame.image, "vmlinux");
	assert_string_equal(frame.build_id, id);
	assert_int_equal(frame.address,
	                 symbol(truth, "schedule") - symbol(truth, "_stext") + XP_TEST_TEXT);
	assert_int_equal(landmarks->text_start, symbol(truth, "_stext"));
	assert_memory_equal(xp_snapshot_at(test->snapshot, 0, landmarks->banner), "Linux", 5);
	assert_string_equal(xp_snapshot_at(test->snapshot, 0, landmarks->build_id_note + 12),
	                    "GNU");
	for (int cpu = 0; cpu < XP_SNAPSHOT_CPUS; cpu++)
		if (cpu != XP_SNAPSHOT_IDLE)
			assert_int_not_equal(landmarks->root,
			                     test->snapshot->cpus[cpu].state.root & -2);
}

static void names_its_text(const struct truth *truth)
{
	const uint64_t end = symbol(truth, "_etext");
	size_t named = 0;

	for (uint64_t address = symbol(truth, "_stext"); address < end; address += TEXT_STEP) {
		const struct xp_named_frame frame = xp_test_kernel_name(truth->test, address);
		struct xp_symbol expected;

		if (!xp_symtab_lookup(truth->symbols, address, &expected)) {
			assert_null(frame.symbol);
			continue;
		}
		assert_non_null(frame.symbol);
		assert_string_equal(frame.symbol, expected.name);
		assert_int_equal(frame.offset, address - expected.address);
		named++;
	}
	assert_true(named > 500);
	assert_int_equal(xp_linux_kernel_function(truth->test->kernel, "do_exit").address,
	                 symbol(truth, "do_exit"));
	assert_int_equal(xp_linux_kernel_symbol(truth->test->kernel, "do_exi"), 0);
}

static void check_module_file(const struct xp_snapshot *snapshot,
                              const struct xp_named_frame *frame, const char *module,
                              size_t *checked)
{
	XP_AUTO_FREE char *pattern =
		xp_format("%s/root/usr/lib/modules/*/%s.ko", snapshot->directory, module);
	XP_AUTO(xp_image) image = NULL;
	glob_t files;

	assert_non_null(frame->build_id);
	if (glob(pattern, 0, NULL, &files))
		return;
	xp_test_succeeds(xp_image_open(files.gl_pathv[0], &image));
	globfree(&files);
	assert_string_equal(frame->build_id, xp_image_build_id(image));
	++*checked;
}

static void names_what_it_loaded(const struct truth *truth)
{
	size_t functions = 0, programs = 0, files = 0;
	char last[64] = "";

	for (const char *line = strstr(truth->kallsyms, "\t["); line;
	     line = strstr(line + 1, "\t[")) {
		const char *start =
			(char *)memrchr(truth->kallsyms, '\n', line - truth->kallsyms) + 1;
		const uint64_t address = strtoull(start, NULL, 16);
		XP_AUTO_FREE char *image = strndup(line + 1, strcspn(line + 1, "\n"));
		struct xp_symbol expected;

		if (!strchr("tT", start[17]) || !strncmp(image, "[__builtin", 10))
			continue;
		const struct xp_named_frame frame = xp_test_kernel_name(truth->test, address);

		assert_non_null(frame.symbol);
		assert_string_equal(frame.image, image);
		assert_int_equal(frame.offset, 0);
		if (!strcmp(image, "[bpf]")) {
			assert_memory_equal(frame.symbol, start + 19, line - start - 19);
			programs++;
			continue;
		}
		assert_true(xp_symtab_lookup(truth->symbols, address, &expected));
		assert_string_equal(frame.symbol, expected.name);
		if (strcmp(last, expected.module))
			check_module_file(truth->test->snapshot, &frame, expected.module, &files);
		snprintf(last, sizeof(last), "%s", expected.module);
		functions++;
	}
	assert_true(functions > 10 && programs && files);
}

/** The names in @trace from the outermost in, as one text. */
static char *trace_text(struct xp_test_kernel *test, const struct xp_trace *trace)
{
	char *text = xp_format(";");

	for (uint32_t i = 0; i < trace->depth; i++) {
		XP_AUTO_FREE char *inner = text;
		const char *name = xp_test_kernel_name(test, trace->addresses[i]).symbol;

		text = xp_format(";%s%s", name ?: "?", inner);
	}
	return text;
}

static void expect_stack(struct xp_test_kernel *test, int cpu, uint32_t end, const char *outer,
                         const char *inner)
{
	struct xp_user_regs user;
	struct xp_trace trace;

	xp_test_kernel_unwind_cpu(test, cpu, &trace, &user);
	XP_AUTO_FREE char *text = trace_text(test, &trace);

	if (trace.end != end || !strstr(text, outer) || !strstr(text, inner) || strchr(text, '?'))
		fail_msg("CPU %d: %s ends with %u", cpu, text, trace.end);
	if (end == XENPROF_END_NO_USER)
		assert_non_null(xp_snapshot_at(test->snapshot, test->snapshot->cpus[cpu].state.root,
		                               user.regs[XENPROF_REG_IP]));
}

static void unwinds_its_cpus(struct xp_test_kernel *test)
{
	expect_stack(test, XP_SNAPSHOT_BPF, XENPROF_END_NO_USER, "_sys_bpf;", "_planted;");
	expect_stack(test, XP_SNAPSHOT_MODULE, XENPROF_END_NO_USER, ";vfs_write;",
	             ";hash_sendmsg;");
	expect_stack(test, XP_SNAPSHOT_IDLE, XENPROF_END_COMPLETE, "", "");
}

static uint64_t word_at(struct xp_test_kernel *test, uint64_t address)
{
	const uint64_t *word = xp_snapshot_at(test->snapshot, 0, address);

	assert_non_null(word);
	return *word;
}

/** Each line of the kernel's own trace, which leaves out the scheduler, is among our callers. */
static void expect_callers(struct xp_test_kernel *test, const struct xp_trace *trace, char *lines)
{
	uint32_t next = 0;

	for (char *line; (line = strsep(&lines, "\n")) && *line; next++) {
		const uint64_t offset = strtoull(strchr(line, '+') + 1, NULL, 16);

		while (next < trace->depth &&
		       xp_test_kernel_name(test, trace->addresses[next]).offset != offset - 1)
			next++;
		if (next == trace->depth)
			fail_msg("%s is not in %s", line, trace_text(test, trace));
	}
	assert_int_equal(next, trace->depth);
}

static void unwinds_its_sleeping_tasks(struct xp_test_kernel *test)
{
	const uint64_t first = xp_linux_kernel_symbol(test->kernel, "init_task");
	const int32_t list = xp_btf_offset(test->btf, "task_struct", "tasks");
	size_t compared = 0, threads = 0;

	for (uint64_t task = first; (task = word_at(test, task + list) - list) != first;) {
		const uint64_t sp =
			word_at(test, task + xp_btf_offset(test->btf, "task_struct", "thread.sp"));
		const uint64_t bp = sp + xp_btf_offset(test->btf, "inactive_task_frame", "bp");
		const int32_t on_cpu = xp_btf_offset(test->btf, "task_struct", "on_cpu");
		const bool is_user =
			word_at(test, task + xp_btf_offset(test->btf, "task_struct", "mm"));
		const uint32_t *pid = xp_snapshot_at(
			test->snapshot, 0, task + xp_btf_offset(test->btf, "task_struct", "pid"));
		XP_AUTO_FREE char *name = xp_format("stacks/%u", *pid);
		XP_AUTO_FREE char *lines = read_file(test->snapshot, name, &(size_t){ 0 });
		struct xp_user_regs user;
		struct xp_trace trace;

		if (*(uint8_t *)xp_snapshot_at(test->snapshot, 0, task + on_cpu))
			continue;
		xp_test_kernel_unwind(test, word_at(test, bp + 8), bp + 16, word_at(test, bp),
		                      &trace, &user);
		if (trace.end != (is_user ? XENPROF_END_NO_USER : XENPROF_END_COMPLETE))
			fail_msg("%u: %s ends with %u", *pid, trace_text(test, &trace), trace.end);
		threads += !is_user;
		if (strstr(lines, "do_epoll_wait")) {
			expect_callers(test, &trace, lines);
			compared++;
		}
	}
	assert_true(compared && threads > 10);
}

static void has_layouts(const struct truth *truth)
{
	struct xp_test_kernel *test = truth->test;
	const uint64_t task = xp_linux_kernel_symbol(test->kernel, "init_task");
	const struct xp_btf *btf = test->btf;

	assert_string_equal(
		xp_snapshot_at(test->snapshot, 0, task + xp_btf_offset(btf, "task_struct", "comm")),
		"swapper/0");
	assert_int_equal(xp_btf_size(btf, "task_struct", "comm"), 16);
	assert_int_equal(xp_btf_offset(btf, "file", "f_path.dentry"),
	                 xp_btf_offset(btf, "file", "f_path") + 8);
	assert_int_equal(xp_btf_offset(btf, "page", "mapping"), 24); // in anonymous members
	assert_int_equal(xp_btf_offset(btf, "task_struct", "com"), -1);
	assert_int_equal(xp_btf_offset(btf, "task_struct", "in_execve"), -1); // a bit field
	assert_int_equal(xp_btf_enumerator(btf, "module_state", "MODULE_STATE_GOING"), 2);
	// Debian's 5.10 describes no variables.
	if (strstr(test->snapshot->directory, "/5.10"))
		return;
	for (int cpu = 0; cpu < XP_SNAPSHOT_CPUS; cpu++) {
		const uint64_t base = test->snapshot->cpus[cpu].per_cpu;

		assert_int_equal(word_at(test, base + xp_btf_per_cpu(btf, "this_cpu_off")), base);
	}
}

static struct xp_kernel_space space_of(struct xp_test_kernel *test)
{
	return (struct xp_kernel_space){ .memory = test->snapshot->guest.memory,
		                         .root = xp_linux_kernel_root(test->kernel) };
}

static void infers_what_btf_says_of_modules(struct xp_test_kernel *test)
{
	const struct xp_kernel_space space = space_of(test);
	const uint64_t head = xp_linux_kernel_symbol(test->kernel, "modules");
	struct xp_module_layout told, inferred;

	assert_true(xp_module_layout_from_btf(test->btf, &told));
	for (uint64_t node = head; (node = word_at(test, node)) != head;) {
		assert_true(xp_module_layout_infer(&space, node, &inferred));
		assert_memory_equal(&told, &inferred, sizeof(told));
	}
}

static bool lookup(void *symbols, uint64_t address, struct xp_symbol *out)
{
	return xp_symtab_lookup(symbols, address, out);
}

static uint64_t find_symbol(void *symbols, const char *name)
{
	return xp_symtab_find(symbols, name);
}

static void finds_its_data_with_no_names(const struct truth *truth)
{
	static const struct xp_kernel_provider provider = { .lookup = lookup,
		                                            .find_symbol = find_symbol };
	static const char *const names[] = {
		"linux_banner",
		"__start_BTF",
		"__stop_BTF",
		"__start_orc_unwind_ip",
		"__stop_orc_unwind_ip",
		"__start_orc_unwind",
		"modules",
		"bpf_kallsyms",
		"init_task",
		"this_cpu_off",
		"vmemmap_base",
		"__per_cpu_offset",
	};
	const struct xp_kernel_space space = space_of(truth->test);
	struct xp_kernel_code code = { .provider = &provider, .context = truth->symbols };
	__attribute__((cleanup(xp_rodata_clear))) struct xp_rodata rodata;
	XP_AUTO(xp_symtab) found = xp_symtab_new();

	xp_guest_memory_allow(space.memory, UINT32_MAX);
	xp_kernel_code_find_text(&code);
	assert_true(xp_rodata_find(&truth->test->snapshot->guest, &rodata));
	assert_int_equal(xp_rodata_lasting_root(&rodata, 0), space.root);
	xp_rodata_load(&rodata, SIZE_MAX);
	xp_find_by_code(&space, &code, found);
	xp_find_in_rodata(&rodata.section, &code, found);
	for (size_t i = 0; i < XP_COUNT(names); i++)
		if (xp_symtab_find(found, names[i]) != symbol(truth, names[i]))
			fail_msg("%s is at %lx, not %lx", names[i], symbol(truth, names[i]),
			         xp_symtab_find(found, names[i]));
	assert_in_range(xp_symtab_find(found, "__start_notes"), symbol(truth, "__start_notes"),
	                symbol(truth, "__stop_notes"));
}

static void is_read_as_it_says(void **state)
{
	XP_TEST_KERNEL test = { .snapshot = XP_SNAPSHOT_OR_SKIP((const char *)*state) };
	if (!test.snapshot)
		return;
	struct xp_kernel_landmarks landmarks = { 0 };
	size_t size = 0;
	XP_AUTO_FREE char *kallsyms = read_file(test.snapshot, "kallsyms", &size);
	XP_AUTO(xp_symtab) symbols = xp_symtab_new();
	const struct truth truth = { .test = &test, .symbols = symbols, .kallsyms = kallsyms };

	xp_test_succeeds(xp_symtab_parse(symbols, kallsyms, size));
	xp_symtab_add(symbols, UINT64_MAX, 0, 'd', "", NULL);
	xp_symtab_finish(symbols);
	// From KPTI's table for user mode.
	test.snapshot->guest.cpu = test.snapshot->cpus[XP_SNAPSHOT_CHAIN].state;
	test.snapshot->guest.landmarks = &landmarks;
	xp_test_kernel_open(&test);
	xp_test_succeeds(XP_TAKE(test.error));
	assert_int_equal(!test.btf, !strcmp(*state, "no-btf"));
	print_message("the look read %lu frames in %lu requests\n", test.snapshot->frames_read,
	              test.snapshot->reads);
	assert_in_range(test.snapshot->frames_read, 1, 4096);
	assert_in_range(test.snapshot->reads, 1, 200);
	xp_test_kernel_batch(&test, XP_NS_PER_S);

	is_identified(&truth, &landmarks);
	names_its_text(&truth);
	names_what_it_loaded(&truth);
	unwinds_its_cpus(&test);
	if (test.btf) {
		has_layouts(&truth);
		unwinds_its_sleeping_tasks(&test);
		infers_what_btf_says_of_modules(&test);
	}
	if (symbol(&truth, "init_task"))
		finds_its_data_with_no_names(&truth);
}

int main(void)
{
	static const char *const kernels[] = { XP_SNAPSHOT_KERNELS };
	struct CMUnitTest tests[XP_COUNT(kernels)];

	for (size_t i = 0; i < XP_COUNT(kernels); i++)
		tests[i] = (struct CMUnitTest){ .name = kernels[i],
			                        .test_func = is_read_as_it_says,
			                        .initial_state = (void *)kernels[i] };
	return cmocka_run_group_tests(tests, NULL, NULL);
}
