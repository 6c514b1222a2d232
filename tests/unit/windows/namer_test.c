// SPDX-License-Identifier: GPL-3.0-or-later
// The Windows namer on the lab's PE guest.
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "lib/windows/modules.h"
#include "tests/unit/windows/single_step.h"

#include <cmocka.h>

static void assert_stack(struct pe_rig *rig, const struct pe_state *state, const char *text,
                         int end)
{
	assert_string_equal(pe_text_of(pe_describe(rig, state)), text);
	assert_int_equal(rig->description.end, end);
}

static const char user_frames[] = "first.exe!Main ntdll.dll!RtlUserThreadStart";
static const char all_frames[] = "planted.sys!DriverEntry ntoskrnl.exe!KiSystemCall64Shadow "
				 "first.exe!Main ntdll.dll!RtlUserThreadStart";

static void linux_is_turned_down_without_a_read(void **state)
{
	struct pe_rig *rig = *state;

	rig->guest.cpu.syscall_entry = 0xffffffff81c00080;
	assert_false(pe_look(rig));
	rig->guest.cpu.syscall_entry = 0;
	assert_false(pe_look(rig));
	assert_int_equal(rig->frames_read, 0);
}

static void a_stack_runs_from_a_driver_to_its_threads_start(void **state)
{
	struct pe_rig *rig = *state;
	const struct pe_state sample = pe_in_driver(rig);

	assert_true(pe_look(rig));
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
	struct pe_rig *rig = *state;
	const struct pe_state sample = pe_in_driver(rig);
	const uint64_t handler = loaded_export(KERNEL_BASE, "KiSoftwareInterrupt");

	rig->guest.cpu = (struct xp_guest_cpu){ .root = rig->boot.cr3 / XP_PAGE_BYTES,
		                                .syscall_entry = rig->boot.driver_entry,
		                                .idt = PCR + XP_PAGE_BYTES };
	*pe_kernel_word(rig, rig->guest.cpu.idt) = (handler & 0xffff) | handler >> 16 << 48;
	*pe_kernel_word(rig, rig->guest.cpu.idt + 8) = handler >> 32;
	assert_true(pe_look(rig));
	assert_stack(rig, &sample, all_frames, XENPROF_END_COMPLETE);
}

static void modules_have_the_pdbs_that_binutils_reads(void **state)
{
	struct pe_rig *rig = *state;
	const struct pe_state sample = pe_in_driver(rig);
	char keys[1024] = "";
	FILE *file = fopen("build/lab/pe-guest.pdbs", "r");

	assert_non_null(file);
	assert_true(fread(keys, 1, sizeof(keys) - 1, file));
	fclose(file);
	assert_true(pe_look(rig));
	assert_int_equal(pe_describe(rig, &sample)->depth, 4);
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
	struct pe_rig *rig = *state;
	size_t in_split = 0, nr_steps;
	const struct pe_step *steps = pe_step_through(rig, "Forms", &nr_steps);

	assert_true(pe_look(rig));
	assert_in_range(nr_steps, 100, MAX_STEPS - 1);
	for (const struct pe_step *step = steps; step < steps + nr_steps; step++) {
		const struct xp_description *found = pe_describe(rig, &step->state);

		if (found->end != XENPROF_END_COMPLETE || found->depth != step->depth + 1)
			fail_msg("at %#lx: %s, with end %d", (long)found->frames[0].address,
			         pe_text_of(found), found->end);
		for (size_t i = 0; i < step->depth; i++)
			assert_int_equal(found->frames[step->depth - i].address,
			                 step->returns[i] - 1 - PROGRAM_BASE);
		in_split += !strncmp(pe_text_of(found), "first.exe!Split ", 16);
	}
	// Its three parts have this many instructions.
	assert_int_equal(in_split, 11);
}

static void an_export_names_only_its_own_function(void **state)
{
	struct pe_rig *rig = *state;
	struct pe_state sample = pe_in_main(rig, FIRST);
	const uint64_t export = loaded_export(KERNEL_BASE, "KiDispatchInterrupt");
	const uint64_t call = pe_after(rig, KERNEL_BASE, "KiDispatchInterrupt", "\xe8", 1);
	int32_t distance;

	assert_true(pe_look(rig));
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
	struct pe_rig *rig = *state;
	struct pe_state sample = pe_in_main(rig, FIRST);
	struct xp_pe_header header;

	assert_true(pe_look(rig));
	sample.regs[XENPROF_REG_IP] = loaded_export(PLUGIN_BASE, "PluginWork");
	assert_stack(rig, &sample, "plugin.dll!PluginWork ntdll.dll!RtlUserThreadStart",
	             XENPROF_END_COMPLETE);
	assert_true(
		xp_pe_parse_header(loaded_at(pe_cr3_of(rig, FIRST, true), PLUGIN_BASE), &header));
	XP_AUTO_FREE char *key = xp_format("plugin.dll/%08X4000", header.timestamp);

	assert_string_equal(xp_frame_ref_name(rig->description.frames).build_id, key);
}

static void a_paged_out_table_is_taken_from_another_process(void **state)
{
	struct pe_rig *rig = *state;
	const struct pe_state first = pe_in_main(rig, FIRST), second = pe_in_main(rig, SECOND);

	assert_true(pe_look(rig));
	assert_stack(rig, &second, "second.exe!Main ntdll.dll!", XENPROF_END_UNREADABLE);
	assert_int_equal(rig->description.frames[1].image_id, XP_IMAGE_ID_NONE);
	assert_stack(rig, &first, user_frames, XENPROF_END_COMPLETE);
	assert_stack(rig, &second, "second.exe!Main ntdll.dll!RtlUserThreadStart",
	             XENPROF_END_COMPLETE);
}

static void a_module_that_is_replaced_loses_its_name(void **state)
{
	struct pe_rig *rig = *state;
	const uint64_t cr3 = pe_cr3_of(rig, FIRST, true);
	struct pe_state sample = pe_in_main(rig, FIRST);

	assert_true(pe_look(rig));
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
	struct pe_rig *rig = *state;
	const struct pe_state sample = pe_in_main(rig, FIRST);

	assert_true(pe_look(rig));
	memcpy(rig->ram + pe_cr3_of(rig, FIRST, false), rig->ram + pe_cr3_of(rig, SECOND, false),
	       XP_PAGE_BYTES);
	assert_stack(rig, &sample, "!", XENPROF_END_NO_UNWIND_DATA);
	assert_string_equal(rig->description.process_name, "first.exe");
}

static void an_attached_thread_has_no_user_frames(void **state)
{
	struct pe_rig *rig = *state;
	const struct pe_state sample = pe_in_driver(rig);

	assert_true(pe_look(rig));
	*pe_kernel_word(rig, THREAD(FIRST) + THREAD_ATTACHED) = PROCESS(SECOND);
	assert_stack(rig, &sample, "planted.sys!DriverEntry ntoskrnl.exe!KiSystemCall64Shadow",
	             XENPROF_END_NO_USER);
	assert_int_equal(rig->description.pid, PID(FIRST));
}

static void a_word_that_follows_no_call_is_no_caller(void **state)
{
	struct pe_rig *rig = *state;
	struct pe_state sample = pe_in_main(rig, FIRST);

	assert_true(pe_look(rig));
	sample.user.words[0] = loaded_export(PROGRAM_BASE, "Outer") + 4;
	assert_stack(rig, &sample, "first.exe!Main", XENPROF_END_UNREADABLE);
}

static void an_accessor_of_another_form_gives_no_thread(void **state)
{
	struct pe_rig *rig = *state;
	const struct pe_state sample = pe_in_driver(rig);

	*(uint8_t *)pe_kernel_word(rig, loaded_export(KERNEL_BASE, "PsGetProcessId") + 7) = 0x90;
	assert_true(pe_look(rig));
	assert_non_null(rig->namer->shortfall);
	assert_stack(rig, &sample, all_frames, XENPROF_END_COMPLETE);
	assert_false(rig->description.has_thread);
}

static void a_list_with_a_loop_is_read_once(void **state)
{
	struct pe_rig *rig = *state;
	const struct pe_state sample = pe_in_driver(rig);
	const uint64_t first =
		*pe_kernel_word(rig, loaded_export(KERNEL_BASE, "PsLoadedModuleList"));

	*pe_kernel_word(rig, first) = first;
	assert_true(pe_look(rig));
	assert_non_null(
		strstr(pe_text_of(pe_describe(rig, &sample)), "driver.sys!DriverEntry ntos"));
	assert_in_range(xp_guest_memory_allowance(rig->guest.memory), ALLOWANCE - 200, ALLOWANCE);
}

static void corrupt_guests_are_survived(void **state)
{
	struct pe_rig *rig = *state;
	const struct pe_state sample = pe_in_driver(rig);
	XP_ARRAY(uint32_t *) words = { 0 };
	size_t changed = 0, whole = 0, nr_steps;
	const struct pe_step *steps = pe_step_through(rig, "Forms", &nr_steps);

	for (uint32_t *word = (uint32_t *)(rig->ram + LOADER_START);
	     word < (uint32_t *)(rig->ram + LOADER_END); word++)
		if (*word && *word != 0xcccccccc)
			XP_PUSH(&words, word);
	srandom(1);
	for (int round = 0; round < 600; round++) {
		uint32_t *victims[8], originals[XP_COUNT(victims)];
		const bool was_open = round % 2 && pe_look(rig);

		for (size_t i = 0; i < XP_COUNT(victims); i++) {
			const uint32_t values[] = { 0, UINT32_MAX, random(), random() % 0x5000,
				                    *words.items[random() % words.count] };

			victims[i] = words.items[random() % words.count];
			originals[i] = *victims[i];
			*victims[i] = values[random() % XP_COUNT(values)];
		}
		if (was_open || pe_look(rig)) {
			const bool is_whole =
				!strcmp(pe_text_of(pe_describe(rig, &sample)), all_frames);

			whole += is_whole;
			changed += !is_whole;
			for (int i = 0; i < 8; i++)
				pe_text_of(pe_describe(rig, &steps[random() % nr_steps].state));
		}
		for (size_t i = XP_COUNT(victims); i--;)
			*victims[i] = originals[i];
	}
	free(words.items);
	assert_true(whole > 20 && changed > 20);
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, pe_set_up, pe_tear_down)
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
