// SPDX-License-Identifier: GPL-3.0-or-later
// Fuzzes the import of perf's text and of folded stacks. Whatever it accepts must read back whole.
#include <assert.h>
#include <unistd.h>

#include "lib/recording/reader.h"
#include "pp/import/text.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	XP_AUTO_FREE char *path = xp_format("/dev/shm/xenprof-fuzz-%d", getpid());
	XP_AUTO(xp_recording) recording = NULL;
	FILE *in = fmemopen((void *)data, size, "r");
	struct xp_import_job job = { .name = "input", .output = path };

	assert(in);
	XP_AUTO(xp_error) error = xp_import_text(in, &job);

	fclose(in);
	if (error) {
		assert(error->remedy && access(path, F_OK));
		return 0;
	}
	error = xp_recording_read(path, NULL, NULL, &recording);
	unlink(path);
	assert(!error && recording->is_complete && recording->kept == job.samples);
	return 0;
}
