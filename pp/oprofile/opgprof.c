// SPDX-License-Identifier: GPL-3.0-or-later
// `opgprof`: one program's samples and calls, for gprof.
#include "pp/oprofile/opgprof.h"

#include <elf.h>
#include <glib.h>
#include <unistd.h>

#include "lib/profile/images.h"
#include "lib/profile/labels.h"
#include "lib/profile/match.h"
#include "lib/util/words.h"
#include "pp/cli/confine.h"
#include "pp/oprofile/gmon.h"
#include "pp/oprofile/session.h"

static char *output_path;

static const struct poptOption opgprof_options[] = {
	{ "output-filename", 'o', POPT_ARG_STRING, &output_path, 0,
	  "the file to write (" XP_GMON_FILE ")", "FILE" },
	XP_OP_INCLUDE(xp_op_threshold_options),
	XP_OP_INCLUDE(xp_op_session_options),
	POPT_TABLEEND
};

struct program {
	struct xp_profile *profile;
	const char *name;       // a label
	struct xp_image *image; // or NULL, if it has no build-id and is not here
	const struct xp_frame *sampled;
	struct xp_gmon gmon;
};

static void clear_program(struct program *program)
{
	xp_gmon_clear(&program->gmon);
	xp_profile_drop(&program->profile);
}

/** Without either, its address is the one in the process. */
static bool has_link_address(const struct xp_frame *frame)
{
	return frame->build_id || frame->symbol;
}

static bool is_in_program(const struct program *program, const struct xp_frame *frame)
{
	return frame->image == program->sampled->image &&
	       frame->build_id == program->sampled->build_id && has_link_address(frame);
}

static bool is_of_program(struct xp_profile *profile, const struct xp_entry *entry, void *program)
{
	return entry->frame &&
	       is_in_program(program, xp_frame_at(profile->recording, entry->frame));
}

/** Of several builds with one path, the one whose file is at hand. */
static struct xp_error *choose_program(struct program *program)
{
	struct xp_profile *profile = program->profile;

	program->name = xp_op_image(profile, &profile->entries.items[0]);
	for (size_t i = 0; i < profile->entries.count; i++) {
		const struct xp_entry *entry = &profile->entries.items[i];
		const struct xp_frame *frame =
			entry->frame ? xp_frame_at(profile->recording, entry->frame) : NULL;

		if (xp_op_image(profile, entry) != program->name)
			return xp_error_remedy(
				xp_error_new(XP_ERR_USAGE,
			                     "gprof reads one binary, but both %s and %s match",
			                     program->name, xp_op_image(profile, entry)),
				"name one, as `opreport --long-filenames` lists it");
		if (program->image || !frame || !has_link_address(frame))
			continue;
		program->sampled = frame;
		program->image = xp_entry_image(profile, entry);
	}
	if (!program->sampled)
		return xp_error_remedy(xp_error_new(XP_ERR_NOT_FOUND,
		                                    "%s has neither symbols nor a build-id",
		                                    program->name),
		                       "name a binary that is not stripped");
	if (program->sampled->build_id && !program->image)
		return xp_error_remedy(
			xp_error_new(XP_ERR_NOT_FOUND, "the build of %s that ran (%s) is not here",
		                     program->name,
		                     xp_label_of_string(profile, program->sampled->build_id)),
			"give its directory with --image-path or --root, or profile it again");
	// Nothing but its path tells a file that has no build-id, and it can be done without.
	if (!program->image)
		xp_error_drop(&(struct xp_error *){
			xp_image_set_open(profile->images, program->name, &program->image) });
	xp_profile_filter(profile, is_of_program, program);
	return NULL;
}

static const char *path_of(const struct program *program)
{
	return program->image ? xp_image_path(program->image) : program->name;
}

static size_t address_bytes(const struct program *program)
{
	XP_AUTO_CLOSE int fd = -1;
	XP_AUTO(xp_error) error = xp_image_open_file(path_of(program), &fd);
	char start[EI_NIDENT];

	return !error && read(fd, start, sizeof(start)) == sizeof(start) &&
	                       !memcmp(start, ELFMAG, SELFMAG) && start[EI_CLASS] == ELFCLASS32
	               ? sizeof(uint32_t)
	               : sizeof(uint64_t);
}

/** gprof gives a whole bin to a function that starts in its second byte. */
static uint64_t place_in_bin(const struct program *program, const struct xp_frame *frame)
{
	struct xp_symbol next;

	if (program->image && frame->offset && frame->address % XP_GMON_BIN_BYTES == 0 &&
	    xp_image_lookup(program->image, frame->address + 1, &next) &&
	    next.address == frame->address + 1)
		return frame->address - 1;
	return frame->address;
}

/**
 * gprof shares a function's time among its callers by the counts of their calls. So those count
 * just the samples that are in the histogram, and step over other images, as from qsort().
 */
static void add_calls(struct program *program, const struct xp_entry *entry)
{
	const struct xp_recording *recording = program->profile->recording;
	const struct xp_frame *callee = xp_frame_at(recording, entry->frame);
	uint32_t stack = xp_entry_site(program->profile, entry)->stack;

	while ((stack = xp_stack_at(recording, stack)->callers)) {
		const struct xp_frame *caller =
			xp_frame_at(recording, xp_stack_at(recording, stack)->frame);

		if (!is_in_program(program, caller))
			continue;
		// A return address may be past the end of its function.
		xp_gmon_add_call(
			&program->gmon,
			(struct xp_gmon_count){ .caller = caller->address - (caller->offset > 0),
		                                .address = callee->address - callee->offset,
		                                .samples = entry->amount.samples });
		callee = caller;
	}
}

static struct xp_error *count(struct program *program, double threshold)
{
	struct xp_profile *profile = program->profile;
	const struct xp_recording *recording = profile->recording;
	XP_AUTO_FREE uint64_t *of_symbol = xp_alloc(recording->strings.count + 1, sizeof(uint64_t));
	const double least = threshold / 100 * profile->selected[profile->event].samples;

	for (size_t i = 0; i < profile->entries.count; i++)
		of_symbol[xp_frame_at(recording, profile->entries.items[i].frame)->symbol] +=
			profile->entries.items[i].amount.samples;
	for (size_t i = 0; i < profile->entries.count; i++) {
		const struct xp_entry *entry = &profile->entries.items[i];
		const struct xp_frame *frame = xp_frame_at(recording, entry->frame);

		if (of_symbol[frame->symbol] < least)
			continue;
		xp_gmon_add_hit(&program->gmon, place_in_bin(program, frame),
		                entry->amount.samples);
		add_calls(program, entry);
	}
	if (program->gmon.hits.all.count)
		return NULL;
	return xp_error_remedy(xp_error_new(XP_ERR_NOT_FOUND,
	                                    "no function of %s has %g%% of its samples",
	                                    program->name, threshold),
	                       "give a lower --threshold");
}

/** gprof skips local symbols that have a dot, and gives their samples to the function before. */
static void warn_of_clones(const struct program *program)
{
	struct xp_profile *profile = program->profile;

	for (size_t i = 0; i < profile->entries.count; i++) {
		const char *name = xp_op_symbol(profile, &profile->entries.items[i]);

		if (!name[xp_length_without_clone(name)])
			continue;
		XP_AUTO_FREE char *file = xp_shell_word(path_of(program));

		xp_say("gprof would misname clones such as %s; run `nm %s >symbols`, and give "
		       "gprof `-S symbols`",
		       name, file);
		return;
	}
}

static struct xp_error *run_opgprof(const char *const *operands)
{
	__attribute__((cleanup(clear_program))) struct program program = { 0 };
	const char *path = output_path ?: XP_GMON_FILE;
	XP_AUTO(xp_output) output = NULL;
	double threshold;

	XP_TRY(xp_op_threshold(&threshold));
	XP_TRY(xp_op_load(operands, false, &program.profile));
	XP_TRY(choose_program(&program));
	XP_TRY(count(&program, threshold));
	program.gmon.address_bytes = address_bytes(&program);
	XP_TRY(xp_check_distinct(path, program.name));
	XP_TRY(xp_op_open_output(program.profile, path, &output));
	xp_gmon_write(&program.gmon, stdout);
	XP_TRY(xp_output_finish(output));
	warn_of_clones(&program);
	if (!program.gmon.calls.all.count)
		xp_say("the samples have no callers in %s, so give gprof -p", program.name);
	return NULL;
}

const struct xp_command xp_opgprof_command = {
	.name = "opgprof",
	.summary = "write one binary's samples for gprof",
	.operands = "IMAGE " XP_OP_SELECTORS,
	.options = opgprof_options,
	.max_operands = -1,
	.run = run_opgprof,
};
