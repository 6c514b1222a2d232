// SPDX-License-Identifier: GPL-3.0-or-later
// opcontrol's settings: OProfile's spellings, checked when they are set, and kept as ours.
#include "pp/oprofile_control/settings.h"

#include <stdio.h>
#include <string.h>

#include "lib/image/image.h"
#include "lib/util/words.h"
#include "pp/oprofile/session_files.h"
#include "pp/oprofile_control/events.h"
#include "pp/oprofile_control/run_coordinator.h"

#define GROUP "opcontrol"

static struct {
	char **events;
	char *callgraph, *vmlinux, *xen, *session_dir, *active, *passive, *images;
	char *separate, *image, *kernel_range, *buffer_size, *watershed, *cpu_buffer_size;
	uintptr_t no_vmlinux;
} given;

#define SETTING(name, letter, field, help, value)                                                  \
	{                                                                                          \
		name, letter, POPT_ARG_STRING, &given.field, 0, help, value                        \
	}
#define NO_MEANING "has no meaning here"

const struct poptOption xp_opcontrol_setting_options[] = {
	{ "event", 'e', POPT_ARG_ARGV, &given.events, 0, "an event, TIMER or `default`",
	  XP_OP_EVENT_SYNTAX },
	SETTING("callgraph", 'c', callgraph, "record stacks, unless 0", "DEPTH"),
	SETTING("vmlinux", 0, vmlinux, "this domain's kernel image", "FILE"),
	{ "no-vmlinux", 0, POPT_ARG_NONE, &given.no_vmlinux, 0, "use /proc/kallsyms instead",
	  NULL },
	SETTING("xen", 0, xen, "Xen's image", "FILE"),
	SETTING("session-dir", 0, session_dir, "where samples go (" XP_OP_SESSION_DIR ")", "DIR"),
	SETTING("active-domains", 0, active, "domains that run opcontrol too", "LIST"),
	SETTING("passive-domains", 0, passive, "domains that do not", "LIST"),
	SETTING("domains", 0, passive, "the same", "LIST"),
	SETTING("passive-images", 0, images, "their kernel images", "LIST"),
	SETTING("separate", 'p', separate, "samples are always separated every way", "LIST"),
	SETTING("image", 'i', image, NO_MEANING, "LIST"),
	SETTING("kernel-range", 0, kernel_range, NO_MEANING, "START,END"),
	SETTING("buffer-size", 0, buffer_size, NO_MEANING, "N"),
	SETTING("buffer-watershed", 0, watershed, NO_MEANING, "N"),
	SETTING("cpu-buffer-size", 0, cpu_buffer_size, NO_MEANING, "N"),
	POPT_TABLEEND
};

static const char *const domain_keys[] = { "active-domains", "passive-domains", "passive-images" };

bool xp_settings_were_given(void)
{
	static const char nothing[sizeof(given)];

	return memcmp(&given, nothing, sizeof(given));
}

static char *settings_path(void)
{
	return g_build_filename(g_get_user_config_dir(), "xenprof", "opcontrol", NULL);
}

static struct xp_error *save(GKeyFile *settings)
{
	g_autofree char *path = settings_path();
	g_autofree char *directory = g_path_get_dirname(path);
	g_autoptr(GError) failure = NULL;

	g_mkdir_with_parents(directory, 0700);
	if (g_key_file_save_to_file(settings, path, &failure))
		return NULL;
	return xp_error_remedy(xp_error_new(XP_ERR_SYSTEM, "%s", failure->message),
	                       "set XDG_CONFIG_HOME to a directory that you can write");
}

static struct xp_error *bad_value(const char *option, const char *value, const char *remedy)
{
	return xp_error_remedy(xp_error_new(XP_ERR_USAGE, "--%s cannot be '%s'", option, value),
	                       "%s", remedy);
}

static struct xp_error *set_events(GKeyFile *settings)
{
	g_autofree char *list = NULL;

	XP_TRY(xp_op_translate_events((const char *const *)given.events, &list));
	g_auto(GStrv) events = xp_list_split(list);

	for (GStrv event = events; *event; event++)
		XP_TRY(xp_run_coordinator((const char *[]){ "events", *event, NULL }, false));
	g_key_file_set_string(settings, GROUP, "event", list);
	return NULL;
}

/** Store @list with each file's full path, since the daemon may start from elsewhere. */
static struct xp_error *set_images(GKeyFile *settings, const char *key, const char *list, bool many)
{
	g_auto(GStrv) files = many ? xp_list_split(list) : g_strsplit(list, ",", 1);

	for (GStrv file = files; *file; file++) {
		XP_AUTO_CLOSE int fd = -1;
		g_autofree char *full = g_canonicalize_filename(*file, NULL);

		g_free(*file);
		*file = many ? xp_list_escape(full) : g_strdup(full);
		XP_TRY(xp_error_wrap(xp_image_open_file(full, &fd), "--%s", key));
	}
	g_autofree char *joined = g_strjoinv(",", files);

	g_key_file_set_string(settings, GROUP, key, joined);
	return NULL;
}

static struct xp_error *explain_ignored_options(void)
{
	static const char *const kinds[] = { "none",   "lib", "library", "kernel",
		                             "thread", "cpu", "all",     NULL };
	const struct {
		const char *option, *value, *reason;
	} ignored[] = {
		{
			.option = "separate",
			.value = given.separate,
			.reason = "samples always keep their library, thread and CPU",
		},
		{
			.option = "image",
			.value = given.image,
			.reason = "every image is recorded; choose with opreport's image:",
		},
		{ .option = "kernel-range",
		  .value = given.kernel_range,
		  .reason = "the kernel's place is found by itself" },
		{ .option = "buffer-size",
		  .value = given.buffer_size,
		  .reason = "the rings are sized to the rate" },
		{ .option = "buffer-watershed",
		  .value = given.watershed,
		  .reason = "the rings are sized to the rate" },
		{ .option = "cpu-buffer-size",
		  .value = given.cpu_buffer_size,
		  .reason = "the rings are sized to the rate" },
	};
	g_auto(GStrv) separate = xp_list_split(given.separate);

	for (GStrv kind = separate; *kind; kind++)
		if (!g_strv_contains(kinds, *kind))
			return bad_value("separate", *kind,
			                 "use none, library, kernel, thread, cpu or all");
	for (size_t i = 0; i < XP_COUNT(ignored); i++)
		if (ignored[i].value)
			xp_say("--%s " NO_MEANING ": %s", ignored[i].option, ignored[i].reason);
	return NULL;
}

static struct xp_error *set_callgraph(GKeyFile *settings)
{
	guint64 depth;

	if (!g_ascii_string_to_unsigned(given.callgraph, 10, 0, UINT32_MAX, &depth, NULL))
		return bad_value("callgraph", given.callgraph, "give a depth, or 0");
	if (depth)
		xp_say("stacks will be recorded whole, whatever the depth");
	g_key_file_set_boolean(settings, GROUP, "callgraph", depth);
	return NULL;
}

static struct xp_error *set_xen(GKeyFile *settings)
{
	if (given.xen)
		XP_TRY(set_images(settings, "xen", given.xen, false));
	if (given.active)
		g_key_file_set_string(settings, GROUP, "active-domains", given.active);
	if (given.passive)
		g_key_file_set_string(settings, GROUP, "passive-domains", given.passive);
	return given.images ? set_images(settings, "passive-images", given.images, true) : NULL;
}

bool xp_settings_have_timer(GKeyFile *settings)
{
	g_autofree char *events = g_key_file_get_string(settings, GROUP, "event", NULL);

	return events && g_str_has_prefix(events, XP_OP_TIMER);
}

/** Any event but the timer is dom0's to choose. */
static struct xp_error *set_guests_events(GKeyFile *settings)
{
	if (g_str_has_prefix(given.events[0], "TIMER") ||
	    g_str_has_prefix(given.events[0], XP_OP_TIMER))
		return set_events(settings);
	g_key_file_remove_key(settings, GROUP, "event", NULL);
	return NULL;
}

static struct xp_error *apply(GKeyFile *settings, enum xp_op_machine machine)
{
	XP_TRY(explain_ignored_options());
	if (machine == XP_OP_DOM0)
		XP_TRY(set_xen(settings));
	else if (given.active || given.passive || given.images)
		return xp_error_remedy(
			xp_error_new(XP_ERR_USAGE, "only Xen's dom0 chooses the domains"),
			"give the lists to opcontrol there");
	else if (given.xen)
		xp_say("--xen has no meaning outside dom0");
	if (given.events)
		XP_TRY(machine == XP_OP_GUEST ? set_guests_events(settings) : set_events(settings));
	if (given.callgraph)
		XP_TRY(set_callgraph(settings));
	if (machine == XP_OP_GUEST && (given.events || given.callgraph) &&
	    !xp_settings_have_timer(settings))
		xp_say("dom0 chooses a guest's events and stacks; --event=TIMER profiles it "
		       "without dom0");

	if (given.vmlinux && given.no_vmlinux)
		return bad_value("vmlinux", given.vmlinux, "leave out it or --no-vmlinux");
	if (given.vmlinux)
		XP_TRY(set_images(settings, "vmlinux", given.vmlinux, false));
	if (given.no_vmlinux)
		g_key_file_remove_key(settings, GROUP, "vmlinux", NULL);
	if (given.session_dir) {
		g_autofree char *directory = g_canonicalize_filename(given.session_dir, NULL);

		if (g_mkdir_with_parents(directory, 0700))
			return xp_error_remedy(xp_error_os("cannot make %s", directory),
			                       "give another --session-dir");
		g_key_file_set_string(settings, GROUP, "session-dir", directory);
	}
	return NULL;
}

struct xp_error *xp_settings_update(enum xp_op_machine machine, GKeyFile **out)
{
	g_autofree char *path = settings_path();
	g_autoptr(GKeyFile) settings = g_key_file_new();
	g_autoptr(GError) failure = NULL;

	if (!g_key_file_load_from_file(settings, path, 0, &failure) &&
	    failure->domain != G_FILE_ERROR)
		return xp_error_remedy(
			xp_error_new(XP_ERR_MALFORMED, "%s: %s", path, failure->message),
			"delete that file, and give the settings again");
	XP_TRY(apply(settings, machine));
	if (xp_settings_were_given())
		XP_TRY(save(settings));
	*out = g_steal_pointer(&settings);
	return NULL;
}

struct xp_error *xp_settings_forget_domains(GKeyFile *settings)
{
	bool changed = false;

	for (size_t i = 0; i < XP_COUNT(domain_keys); i++)
		changed |= g_key_file_remove_key(settings, GROUP, domain_keys[i], NULL);
	return changed ? save(settings) : NULL;
}

char *xp_settings_directory(GKeyFile *settings)
{
	return g_key_file_get_string(settings, GROUP, "session-dir", NULL)
	               ?: g_strdup(XP_OP_SESSION_DIR);
}

static void add_option(GKeyFile *settings, const char *key, GStrvBuilder *arguments)
{
	g_autofree char *value = g_key_file_get_string(settings, GROUP, key, NULL);
	g_autofree char *option = g_strdup_printf("--%s=%s", key, value ?: "");

	if (value && *value)
		g_strv_builder_add(arguments, option);
}

void xp_settings_add_arguments(GKeyFile *settings, bool is_for_start, GStrvBuilder *arguments)
{
	g_autofree char *directory = xp_settings_directory(settings);
	XP_AUTO_FREE char *recording = xp_op_session_file(directory, "current", 0);

	g_strv_builder_add_many(arguments, "--output", recording, NULL);
	add_option(settings, "vmlinux", arguments);
	if (!is_for_start)
		return;
	add_option(settings, "event", arguments);
	add_option(settings, "xen", arguments);
	for (size_t i = 0; i < XP_COUNT(domain_keys); i++)
		add_option(settings, domain_keys[i], arguments);
	if (!g_key_file_get_boolean(settings, GROUP, "callgraph", NULL))
		g_strv_builder_add(arguments, "--no-stacks");
}

void xp_settings_print(GKeyFile *settings)
{
	g_auto(GStrv) keys = g_key_file_get_keys(settings, GROUP, NULL, NULL);

	for (GStrv key = keys; key && *key; key++) {
		g_autofree char *value = g_key_file_get_value(settings, GROUP, *key, NULL);

		printf("%s: %s\n", *key, *value ? value : "default");
	}
}
