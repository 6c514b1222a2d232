// SPDX-License-Identifier: GPL-3.0-or-later
// The distribution that dom0 runs, and the remedies that work on it.
#include "coordinator/xen/platform.h"

#include <unistd.h>

#define OR_POLL "--source=poll needs no sampler, but cannot see into Xen"
#define BUILD_INTO_XEN "boot a Xen built with the sampler"

static const struct xp_platform platforms[] = {
	{
		.name = "XCP-ng or XenServer",
		.marker = "/etc/xensource-inventory",
		.builds_elsewhere = true,
		.patch_xen = "boot the platform's own Xen, which takes live patches",
		.get_driver = "build the xenprof driver on a machine with this kernel's "
			      "kernel-devel, and install it here",
	},
	{
		.name = "Qubes OS",
		.marker = "/etc/qubes-release",
		.build_options = " --source=DIR",
		.patch_xen = "Qubes builds Xen without live patching, so add the sampler to its "
			     "vmm-xen package",
		.get_driver = "run `sudo qubes-dom0-update kernel-devel gcc make`, and build the "
			      "xenprof driver",
	},
	{
		.name = "Debian",
		.marker = "/etc/debian_version",
		.patch_xen = BUILD_INTO_XEN,
		.get_driver = "install xenprof-dkms and this kernel's linux-headers",
	},
	{
		.name = "another Linux",
		.build_options = " --source=DIR --config=FILE",
		.patch_xen = BUILD_INTO_XEN,
		.get_driver = "install the xenprof driver through DKMS",
	},
};

const struct xp_platform *xp_platform_at(const char *root)
{
	const struct xp_platform *platform = platforms;

	for (; platform->marker; platform++) {
		XP_AUTO_FREE char *path = xp_format("%s%s", root, platform->marker);

		if (!access(path, F_OK))
			break;
	}
	return platform;
}

struct xp_error *xp_platform_sampler_remedy(struct xp_error *error,
                                            const struct xp_platform *platform,
                                            bool takes_live_patches, const char *build_id)
{
	if (!takes_live_patches)
		return xp_error_remedy(error, "%s; " OR_POLL, platform->patch_xen);
	if (platform->builds_elsewhere)
		return xp_error_remedy(
			error,
			"on a machine with this Xen's xen-lp-devel_VERSION_RELEASE package, "
			"run `xenprof sampler build --build-id=%s FILE`, "
			"then `xenprof sampler install FILE` on each host of the pool; " OR_POLL,
			build_id);
	return xp_error_remedy(error,
	                       "run `xenprof sampler build%s` to make a live patch; " OR_POLL,
	                       platform->build_options ?: "");
}
