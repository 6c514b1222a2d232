// SPDX-License-Identifier: GPL-3.0-or-later
// Telling a container from the path of a cgroup, as each runtime names them.
#include "lib/symbolize/containers.h"

#include <glib.h>
#include <string.h>

#include "lib/util/base.h"

#define ID_LENGTH 64
#define SHORT_ID_LENGTH 12 // as `docker ps` shows it

/** A cgroup's name is a prefix, the container's id or name, and a suffix. */
static const struct form {
	const char *parent; // if it matters
	const char *prefix, *suffix;
	bool is_name;
	bool is_escaped; // as systemd writes '-' in a unit's name
} forms[] = {
	// With the cgroupfs driver: /docker/ID, /kubepods/burstable/podUID/ID, /NAMESPACE/ID.
	{ .prefix = "", .suffix = "" },
	{ .prefix = "crio-", .suffix = "" },
	{ .prefix = "libpod-", .suffix = "" },
	{ .prefix = "libpod-payload-", .suffix = "" }, // podman within a service
	// With the systemd driver. The monitors, crio-conmon-ID and libpod-conmon-ID, fit no row.
	{ .prefix = "docker-", .suffix = ".scope" },
	{ .prefix = "cri-containerd-", .suffix = ".scope" },
	{ .prefix = "nerdctl-", .suffix = ".scope" },
	{ .prefix = "crio-", .suffix = ".scope" },
	{ .prefix = "libpod-", .suffix = ".scope" },
	// LXC from 4.0, in 3, and before; Proxmox has kept the oldest.
	{ .prefix = "lxc.payload.", .suffix = "", .is_name = true },
	{ .parent = "lxc.payload", .prefix = "", .suffix = "", .is_name = true },
	{ .parent = "lxc", .prefix = "", .suffix = "", .is_name = true },
	{ .prefix = "systemd-nspawn@", .suffix = ".service", .is_name = true },
	{
		.parent = "machine.slice",
		.prefix = "machine-",
		.suffix = ".scope",
		.is_name = true,
		.is_escaped = true,
	},
};

static bool is_id(const char *text)
{
	return strspn(text, "0123456789abcdef") == ID_LENGTH && !text[ID_LENGTH];
}

static char *container_in(const struct form *form, const char *parent, const char *name)
{
	const size_t around = strlen(form->prefix) + strlen(form->suffix);

	if (strlen(name) <= around || !g_str_has_prefix(name, form->prefix) ||
	    !g_str_has_suffix(name, form->suffix) || (form->parent && strcmp(form->parent, parent)))
		return NULL;
	g_autoptr(GString) inner =
		g_string_new_len(name + strlen(form->prefix), (gssize)(strlen(name) - around));

	if (form->is_escaped)
		g_string_replace(inner, "\\x2d", "-", 0);
	return form->is_name || is_id(inner->str) ? xp_format("%s", inner->str) : NULL;
}

char *xp_container_of(const char *cgroup)
{
	g_auto(GStrv) names = g_strsplit(cgroup, "/", -1);

	for (size_t i = g_strv_length(names); i-- > 1;) {
		// A cgroupfs driver that is given systemd's SLICE:RUNTIME:ID takes it as a name.
		const char *colon = strrchr(names[i], ':');

		for (size_t form = 0; form < XP_COUNT(forms); form++) {
			char *container = container_in(&forms[form], names[i - 1],
			                               colon ? colon + 1 : names[i]);

			if (container)
				return container;
		}
	}
	return NULL;
}

size_t xp_container_shown_length(const char *container)
{
	return is_id(container) ? SHORT_ID_LENGTH : strlen(container);
}
