// SPDX-License-Identifier: GPL-3.0-or-later
// What Linux says of the hypervisor underneath it.
#include "lib/util/hypervisor.h"

#include <stdio.h>
#include <string.h>

#define FEATURE_DOM0 (1U << 11) // XENFEAT_dom0

/** Empty if there is no such file. */
static char *first_line(const char *path)
{
	FILE *file = fopen(path, "re");
	char line[128] = "";

	if (file) {
		if (fgets(line, sizeof(line), file))
			*strchrnul(line, '\n') = '\0';
		fclose(file);
	}
	return xp_format("%s", line);
}

char *xp_xen_series(void)
{
	XP_AUTO_FREE char *major = first_line("/sys/hypervisor/version/major");
	XP_AUTO_FREE char *minor = first_line("/sys/hypervisor/version/minor");

	return *major && *minor ? xp_format("%s.%s", major, minor) : NULL;
}

bool xp_is_dom0(void)
{
#ifndef __x86_64__
	return false;
#endif
	XP_AUTO_FREE char *features = first_line("/sys/hypervisor/properties/features");
	XP_AUTO_FREE char *capabilities = first_line("/proc/xen/capabilities");
	const size_t length = strlen(features);

	// The first word of the features comes last.
	return strtoul(features + length - XP_MIN(length, 8), NULL, 16) & FEATURE_DOM0 ||
	       strstr(capabilities, "control_d");
}
