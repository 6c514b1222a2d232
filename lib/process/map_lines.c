// SPDX-License-Identifier: GPL-3.0-or-later
// START SIZE NAME, with the numbers in hexadecimal.
#include "lib/process/map_lines.h"

#include <ctype.h>
#include <string.h>

bool xp_map_line_parse(char *text, struct xp_map_line *out)
{
	char *size_text, *name;

	if (!strncmp(text, "\xef\xbb\xbf", 3))
		text += 3;
	out->start = strtoull(text, &size_text, 16);
	out->size = strtoull(size_text, &name, 16);
	if (size_text == text || !isblank(*size_text) || !out->size || !isblank(*name))
		return false;
	name += strspn(name, " \t");
	name[strcspn(name, "\r\n")] = '\0';
	out->name = name;
	return true;
}
