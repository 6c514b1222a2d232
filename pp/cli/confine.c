// SPDX-License-Identifier: GPL-3.0-or-later
// What a reading command that root has started may open. A recording or an image chooses most of
// the paths, so beyond those that were typed, it gets only code.
#include "pp/cli/confine.h"

#include <fnmatch.h>
#include <glib.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/history/files.h"
#include "lib/profile/merge/inputs.h"
#include "lib/recording/format.h"
#include "lib/util/words.h"
#include "pp/cli/debuginfod.h"
#include "pp/cli/inputs.h"
#include "pp/cli/output.h"
#include "pp/cli/selection_options.h"

// Images that are compressed, or copies that oparchive has made of them.
#define IMAGE_NAMES "@(vmlinu[xz]*|*.ko.*|*.debug)"
#define SOURCE_NAMES                                                                               \
	"*.@([chsdm]|[ch][ch]|[chit]pp|[ch]xx|[ch]++|tcc|inc|inl|def|asm|mm|cu|rs|go|zig|swift|"   \
	"ml|hs|"                                                                                   \
	"ad[bs]|pas|f|f[0-9][0-9]|pyx|[ly])"

struct confinement {
	struct xp_sandbox_policy policy;
	GPtrArray *inputs;
	GPtrArray *directories; // the real paths of the inputs that hold recordings
	unsigned int access;    // enum xp_access
	xp_sandbox_work *work;
	void *context;
};

// A command's handler takes no context.
static const struct xp_command *chosen;
static unsigned int chosen_access;

static bool is_input(void *context, const char *path)
{
	const struct confinement *confinement = context;

	return g_ptr_array_find_with_equal_func(confinement->inputs, path, g_str_equal, NULL);
}

static bool has_name(const char *path, const char *pattern)
{
	return !fnmatch(pattern, basename(path), FNM_EXTMATCH | FNM_CASEFOLD);
}

static bool is_recording(int fd)
{
	struct xp_file_header header;

	return pread(fd, &header, sizeof(header), 0) == sizeof(header) &&
	       !memcmp(header.magic, XP_FORMAT_MAGIC, sizeof(header.magic));
}

/** A user can give a secret another name, by a link or a mount in a namespace of its own. */
static bool is_only_name(const char *path, int fd)
{
	struct stat named, opened;

	return !lstat(path, &named) && !fstat(fd, &opened) && opened.st_nlink == 1 &&
	       named.st_dev == opened.st_dev && named.st_ino == opened.st_ino;
}

static bool is_in_history(const struct confinement *confinement, const char *path, int fd)
{
	g_autofree char *directory = g_path_get_dirname(path);

	return xp_is_input_name(basename(path)) &&
	       g_ptr_array_find_with_equal_func(confinement->directories, directory, g_str_equal,
	                                        NULL) &&
	       (is_recording(fd) || is_only_name(path, fd));
}

static bool may_read(void *context, const char *path, int fd)
{
	const struct confinement *confinement = context;
	const bool is_named_as_code =
		has_name(path, IMAGE_NAMES) ||
		(confinement->access & XP_READS_SOURCES && has_name(path, SOURCE_NAMES));

	return xp_is_program(fd) || (is_named_as_code && is_only_name(path, fd)) ||
	       (confinement->access & XP_READS_SESSIONS && has_name(path, "*.xenprof") &&
	        is_recording(fd)) ||
	       is_in_history(confinement, path, fd);
}

static struct xp_error *work_and_flush(void *context)
{
	const struct confinement *confinement = context;

	XP_TRY(confinement->work(confinement->context));
	return fflush(stdout) || ferror(stdout) ? xp_output_failure() : NULL;
}

static struct xp_error *confine(struct confinement *confinement)
{
	if (!xp_is_privileged())
		return confinement->work(confinement->context);
	confinement->policy.context = confinement;
	confinement->policy.is_input = is_input;
	confinement->policy.may_read = may_read;
	return xp_sandbox_run(&confinement->policy, work_and_flush);
}

static void add_list(GPtrArray *inputs, const char *list)
{
	g_auto(GStrv) items = xp_list_split(list);

	for (char **item = items; *item; item++) {
		const char *equals = strchr(*item, '=');

		g_ptr_array_add(inputs, g_strdup(*item));
		if (equals) // DOMAIN=FILE
			g_ptr_array_add(inputs, g_strdup(equals + 1));
	}
}

static void add_recordings(struct confinement *confinement, const char *path)
{
	g_ptr_array_add(confinement->inputs, g_strdup(path));
	if (g_file_test(path, G_FILE_TEST_IS_DIR))
		g_ptr_array_add(confinement->directories,
		                realpath(path, NULL) ?: xp_format("%s", ""));
}

struct xp_error *xp_run_confined(const char *input, int kept_fd, xp_sandbox_work *work,
                                 void *context)
{
	g_autoptr(GPtrArray) inputs = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GPtrArray) directories = g_ptr_array_new_with_free_func(free);
	struct confinement confinement = { .policy = { .kept_fds = &kept_fd, .nr_kept_fds = 1 },
		                           .inputs = inputs,
		                           .directories = directories,
		                           .work = work,
		                           .context = context };

	add_recordings(&confinement, input);
	return confine(&confinement);
}

/** -o is what a command writes. */
static void find_output(struct xp_sandbox_policy *policy, const struct poptOption *option)
{
	for (; option && (option->longName || option->arg); option++) {
		const char *path = option->shortName == 'o' ? *(char **)option->arg : NULL;

		if (path && strcmp(path, "-"))
			*(strcmp(option->argDescrip, "DIR") ? &policy->output
			                                    : &policy->output_directory) = path;
	}
}

static struct xp_error *run_chosen(void *operands)
{
	return chosen->run(operands);
}

static struct xp_error *confine_chosen(const char *const *operands)
{
	const struct xp_image_options images = xp_given_images();
	g_autoptr(GPtrArray) inputs = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GPtrArray) directories = g_ptr_array_new_with_free_func(free);
	struct confinement confinement = {
		.policy.output = chosen_access & XP_WRITES_GMON ? XP_GMON_FILE : NULL,
		.policy.serve = images.search.fetch ? xp_serve_fetch : NULL,
		.inputs = inputs,
		.directories = directories,
		.access = chosen_access,
		.work = run_chosen,
		.context = (void *)operands,
	};

	find_output(&confinement.policy, chosen->options);
	for (const char *const *operand = operands; *operand; operand++) {
		g_auto(GStrv) items = xp_split_operand(*operand);

		for (char **item = items; *item; item++)
			add_recordings(&confinement, *item);
	}
	add_recordings(&confinement, XP_DEFAULT_RECORDING);
	if (!*operands)
		add_recordings(&confinement, XP_HISTORY_DIRECTORY);
	g_ptr_array_add(inputs, g_strdup(images.xen ?: ""));
	g_ptr_array_add(inputs, g_strdup(images.vmlinux ?: ""));
	add_list(inputs, images.passive);
	add_list(inputs, images.binaries);
	add_list(inputs, images.perf_maps);
	return confine(&confinement);
}

struct xp_error *xp_command_run_confined(const struct xp_command *command, unsigned int access,
                                         const char *title, int argc, const char **argv)
{
	struct xp_command wrapped = *command;

	chosen = command;
	chosen_access = access;
	wrapped.run = confine_chosen;
	return xp_command_run(&wrapped, title, argc, argv);
}
