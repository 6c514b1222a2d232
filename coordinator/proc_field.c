// SPDX-License-Identifier: GPL-3.0-or-later
// One value from a file of /proc that has a label on each line.
#include "coordinator/proc_field.h"

#include <stdio.h>
#include <string.h>

#include "lib/util/base.h"

char *xp_proc_field(const char *path, const char *label)
{
	FILE *file = fopen(path, "re");
	XP_AUTO_FREE char *line = NULL;
	const size_t length = strlen(label);
	const char *value = NULL;
	size_t room = 0;

	// Read no more than is needed: /proc/cpuinfo is slow on many CPUs.
	while (file && !value && getline(&line, &room, file) > 0)
		if (!strncmp(line, label, length))
			value = line + length;
	if (file)
		(void)fclose(file);
	value = value ?: "";
	return xp_format("%.*s", (int)strcspn(value, "\n"), value);
}

char *xp_status_field(pid_t pid, const char *label)
{
	XP_AUTO_FREE char *path = xp_format("/proc/%d/status", pid);

	return xp_proc_field(path, label);
}
