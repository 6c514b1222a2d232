// SPDX-License-Identifier: GPL-3.0-or-later
// The settings of `serve`: any bytes give settings that can be printed, or an error with a remedy.
#include <assert.h>

#include "lib/history/config.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	XP_AUTO(xp_config) config = NULL;
	XP_AUTO(xp_error) error = xp_config_parse("fuzz", (const char *)data, size, &config);
	XP_AUTO_FREE char *text = NULL;

	assert(!error || error->remedy);
	if (error)
		return 0;
	FILE *out = open_memstream(&text, &size);

	xp_config_print(config, out);
	fclose(out);
	return 0;
}
