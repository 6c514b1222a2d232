// SPDX-License-Identifier: GPL-3.0-or-later
// opcontrol's settings: OProfile's spellings, checked when they are set, and kept as ours.
#include "pp/oprofile/settings.h"

#include <stdio.h>
#include <string.h>

#include "lib/image/image.h"
#include "lib/util/words.h"
#include "pp/oprofile/run_coordinator.h"

#define GROUP "opcontrol"
#define DEFAULT_SESSION_DIR "/var/lib/oprofile"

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
	{ "event", 'e', POPT_ARG_ARGV, &given.events, 0, "an event, or `default`",
	  "NAME:COUNT[:UNITMASK[:KERNEL[:USER]]]" },
	SETTING("callgraph", 'c', callgraph, "record stacks, unless 0", "DEPTH"),
	SETTING("vmlinux", 0, vmlinux, "this domain's kernel image", "FILE"),
	{ "no-vmlinux", 0, POPT_ARG_NONE, &given.no_vmlinux, 0, "use /proc/kallsyms instead",
	  NULL },
	SETTING("xen", 0, xen, "Xen's image", "FILE"),
	SETTING("session-dir", 0, session_dir, "where samples go (" DEFAULT_SESSION_DIR ")", "DIR"),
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

/** To NAME[:LAYERS]:COUNT. */
static struct xp_error *translate_event(const char *text, GStrvBuilder *events)
{
	g_auto(GStrv) fields = g_strsplit(text, ":", 0);
	const guint count = g_strv_length(fields);

	if (count < 2 || count > 5 ||
	    !g_ascii_string_to_unsigned(fields[1], 10, 1, UINT64_MAX, NULL, NULL))
		return bad_value("event", text, "write NAME:COUNT, with a name from ophelp");
	const char *kernel = count > 3 ? fields[3] : "1", *user = count > 4 ? fields[4] : "1";
	g_autofree char *modes = g_strconcat(kernel, ":", user, NULL);
	// OProfile's kernel is ring 0, so it takes in Xen.
	const char *layers = !strcmp(modes, "1:1")   ? ""
	                     : !strcmp(modes, "1:0") ? ":kh"
	                     : !strcmp(modes, "0:1") ? ":u"
	                                             : NULL;

	if (!layers)
		return bad_value("event", text,
		                 "give KERNEL and USER as 0 or 1, and not both as 0");
	// These names bring their unit masks with them.
	const char *own_mask = !strcmp(fields[0], "LLC_MISSES")                  ? "0x41"
	                       : !strcmp(fields[0], "LLC_REFS")                  ? "0x4f"
	                       : !strcmp(fields[0], "UNHALTED_REFERENCE_CYCLES") ? "1"
	                       : !strcmp(fields[0], "GLOBAL_POWER_EVENTS")       ? "1"
	                                                                         : "0";
	char *end = NULL;
	const unsigned long mask = count > 2 ? strtoul(fields[2], &end, 0) : 0;

	if ((end && *end) || (mask && mask != strtoul(own_mask, NULL, 0)))
		return bad_value("event", text,
		                 "give the unit mask in a raw code, as in r412e:10000");
	g_autofree char *event = g_strdup_printf("%s%s:%s", fields[0], layers, fields[1]);

	XP_TRY(xp_run_coordinator((const char *[]){ "events", event, NULL }, false));
	g_strv_builder_add(events, event);
	return NULL;
}

static struct xp_error *set_events(GKeyFile *settings)
{
	g_autoptr(GStrvBuilder) builder = g_strv_builder_new();

	for (char **event = given.events; *event; event++)
		if (strcmp(*event, "default"))
			XP_TRY(translate_event(*event, builder));
	g_auto(GStrv) events = g_strv_builder_end(builder);
	g_autofree char *list = g_strjoinv(",", events);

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

static struct xp_error *apply_to_session(GKeyFile *settings)
{
	guint64 depth;

	if (given.events)
		XP_TRY(set_events(settings));
	if (given.callgraph) {
		if (!g_ascii_string_to_unsigned(given.callgraph, 10, 0, UINT32_MAX, &depth, NULL))
			return bad_value("callgraph", given.callgraph, "give a depth, or 0");
		if (depth)
			xp_say("stacks will be recorded whole, whatever the depth");
		g_key_file_set_boolean(settings, GROUP, "callgraph", depth);
	}
	if (given.xen)
		XP_TRY(set_images(settings, "xen", given.xen, false));
	if (given.active)
		g_key_file_set_string(settings, GROUP, "active-domains", given.active);
	if (given.passive)
		g_key_file_set_string(settings, GROUP, "passive-domains", given.passive);
	return given.images ? set_images(settings, "passive-images", given.images, true) : NULL;
}

static struct xp_error *apply(GKeyFile *settings, bool is_dom0)
{
	XP_TRY(explain_ignored_options());
	if (is_dom0)
		XP_TRY(apply_to_session(settings));
	else if (given.active || given.passive || given.images)
		return xp_error_remedy(xp_error_new(XP_ERR_USAGE, "only dom0 chooses the domains"),
		                       "give the lists to opcontrol there");
	else if (given.events || given.callgraph || given.xen)
		xp_say("--event, --callgraph and --xen have no meaning in a guest: dom0 chooses "
		       "them");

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

struct xp_error *xp_settings_update(bool is_dom0, GKeyFile **out)
{
	g_autofree char *path = settings_path();
	g_autoptr(GKeyFile) settings = g_key_file_new();
	g_autoptr(GError) failure = NULL;

	if (!g_key_file_load_from_file(settings, path, 0, &failure) &&
	    failure->domain != G_FILE_ERROR)
		return xp_error_remedy(
			xp_error_new(XP_ERR_MALFORMED, "%s: %s", path, failure->message),
			"delete that file, and give the settings again");
	XP_TRY(apply(settings, is_dom0));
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

char *xp_settings_recording(GKeyFile *settings, const char *name)
{
	g_autofree char *directory = g_key_file_get_string(settings, GROUP, "session-dir", NULL);

	return xp_format("%s/samples/%s.xenprof", directory ?: DEFAULT_SESSION_DIR, name);
}

static void add_option(GKeyFile *settings, const char *key, GStrvBuilder *arguments)
{
	g_autofree char *value = g_key_file_get_string(settings, GROUP, key, NULL);
	g_autofree char *option = g_strdup_printf("--%s=%s", key, value ?: "");

	if (value && *value)
		g_strv_builder_add(arguments, option);
}

void xp_settings_add_arguments(GKeyFile *settings, bool is_dom0, GStrvBuilder *arguments)
{
	XP_AUTO_FREE char *recording = xp_settings_recording(settings, "current");

	g_strv_builder_add_many(arguments, "--output", recording, NULL);
	add_option(settings, "vmlinux", arguments);
	if (!is_dom0)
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
