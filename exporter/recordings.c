// SPDX-License-Identifier: GPL-3.0-or-later
// Following the history's recordings.
#include "exporter/recordings.h"

#include "exporter/digest.h"
#include "lib/history/files.h"
#include "lib/history/gaps.h"

struct xp_error *xp_recordings_list(struct xp_recordings *recordings, int fd)
{
	XP_AUTO_HISTORY_FILES files = { 0 };

	XP_TRY(xp_history_list(fd, &files));
	const uint64_t now_ns = xp_real_time_ns();
	struct xp_intern outdated = { .key_size = sizeof(uint64_t) };

	recordings->closed.count = 0;
	for (size_t i = 0; i < files.count; i++) {
		const uint64_t unix_ns = files.items[i].unix_ns;

		if (files.items[i].kind != XP_HISTORY_RECORDING)
			continue;
		if (xp_intern_find(&recordings->outdated, &unix_ns) ||
		    (unix_ns > now_ns && !xp_recording_is_open(unix_ns)))
			xp_intern(&outdated, &unix_ns);
		else if (unix_ns <= now_ns)
			XP_PUSH(&recordings->closed, unix_ns);
	}
	xp_intern_clear(&recordings->outdated);
	recordings->outdated = outdated;
	recordings->open = xp_recordings_last(recordings);
	recordings->closed.count -= recordings->open != 0;
	xp_recordings_refresh(recordings);
	return NULL;
}

void xp_recordings_clear(struct xp_recordings *recordings)
{
	free(recordings->closed.items);
	xp_intern_clear(&recordings->outdated);
}

void xp_recordings_refresh(struct xp_recordings *recordings)
{
	if (!recordings->open || xp_recording_is_open(recordings->open))
		return;
	XP_PUSH(&recordings->closed, recordings->open);
	recordings->open = 0;
}

size_t xp_recordings_after(const struct xp_recordings *recordings, uint64_t unix_ns)
{
	size_t index = recordings->closed.count;

	while (index && recordings->closed.items[index - 1] > unix_ns)
		index--;
	return index;
}

uint64_t xp_recordings_last(const struct xp_recordings *recordings)
{
	return recordings->closed.count ? recordings->closed.items[recordings->closed.count - 1]
	                                : 0;
}
