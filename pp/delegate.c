// SPDX-License-Identifier: GPL-3.0-or-later
// Handing a command to the coordinator that was built for the running Xen, or to the one that needs
// none.
#include "pp/delegate.h"

#include <string.h>
#include <unistd.h>

#include "lib/arch/registry.h"
#include "lib/history/service.h"
#include "lib/util/command.h"
#include "lib/util/hypervisor.h"

#define FIRST_MINOR 17
#define LAST_MINOR 40

static char *coordinator_for(const char *series)
{
	XP_AUTO_FREE char *name = xp_format("xenprof-coordinator-%s", series);

	return xp_program_path(name);
}

struct xp_error *xp_find_xen_coordinator(bool any_will_do, char **path)
{
	XP_AUTO_FREE char *series = xp_xen_series();

	*path = series ? coordinator_for(series) : NULL;
	for (int i = LAST_MINOR; !*path && any_will_do && i >= FIRST_MINOR; i--) {
		XP_AUTO_FREE char *other = xp_format("4.%d", i);

		*path = coordinator_for(other);
	}
	if (*path)
		return NULL;
	if (xp_host_arch->id != XP_ARCH_X86_64)
		return xp_error_remedy(
			xp_error_new(XP_ERR_UNSUPPORTED, "Xen can be sampled only on x86-64"),
			"use `xenprof record` or `xenprof top`, which see this Linux");
	if (!series)
		return xp_error_remedy(
			xp_error_new(XP_ERR_UNSUPPORTED, "this machine is not running on Xen"),
			"run this in the dom0 of a Xen host; `xenprof record` and `xenprof top` "
			"work anywhere");
	return xp_error_remedy(
		xp_error_new(XP_ERR_NOT_FOUND, "xenprof-coordinator-%s is not installed", series),
		"in dom0, build xenprof against Xen %s's libraries and install it; in a guest, "
		"run xenprof-agent or `xenprof record`",
		series);
}

static struct xp_error *find_local_coordinator(char **path)
{
	*path = coordinator_for("linux");
	return *path ? NULL
	             : xp_error_remedy(xp_error_new(XP_ERR_NOT_FOUND,
	                                            "xenprof-coordinator-linux is not installed"),
	                               "install xenprof again");
}

struct xp_error *xp_find_coordinator(bool any_will_do, char **path)
{
	return xp_is_dom0() ? xp_find_xen_coordinator(any_will_do, path)
	                    : find_local_coordinator(path);
}

static bool needs_xen(const char *command)
{
	return !strcmp(command, "stat") || !strcmp(command, "sampler") ||
	       !strcmp(command, XP_SERVE_PAUSE);
}

struct xp_error *xp_delegate(const char **argv, bool any_will_do)
{
	XP_AUTO_FREE char *path = NULL;

	for (const char **word = argv + 2; *word && strcmp(*word, "--"); word++)
		any_will_do |= !strcmp(*word, "--help") || !strcmp(*word, "-?") ||
		               !strcmp(*word, "--usage");
	struct xp_error *error = needs_xen(argv[1]) ? xp_find_xen_coordinator(any_will_do, &path)
	                                            : xp_find_coordinator(any_will_do, &path);

	if (!path)
		return error;
	argv[0] = "xenprof";
	execv(path, (char *const *)argv);
	return xp_error_remedy(xp_error_os("cannot run %s", path), "install xenprof again");
}
