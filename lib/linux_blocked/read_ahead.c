// SPDX-License-Identifier: GPL-3.0-or-later
// Only frames' numbers last from round to round. Page tables are read and walked again each time.
#include "lib/linux_blocked/read_ahead.h"

#include <string.h>

#define KEPT_ROUNDS 4

static size_t place_of(const struct xp_read_ahead *view, uint64_t frame)
{
	size_t i = 0;

	while (i < view->count && view->pages[i].frame != frame)
		i++;
	return i;
}

static void fetch(struct xp_read_ahead *view, const struct xp_guest_page *pages, size_t count,
                  uint8_t *bytes)
{
	if (!count || xp_guest_copy_pages(view->source, pages, count, bytes))
		return;
	memset(bytes, 0, count * XP_PAGE_BYTES);
	view->has_failed = true;
}

static void read_frames(void *context, const uint64_t *frames, size_t count, uint8_t *bytes)
{
	struct xp_read_ahead *view = context;
	struct xp_guest_page missing[XP_READ_AHEAD_FRAMES];
	size_t run = 0; // of missing frames, just before this one

	view->nr_read += count;
	for (size_t i = 0; i < count; i++) {
		const size_t place = place_of(view, frames[i]);

		if (view->learns && place == view->count && place < XP_READ_AHEAD_FRAMES)
			view->pages[view->count++].frame = frames[i];
		if (place < view->count)
			view->unused_rounds[place] = 0;
		if (place < view->nr_loaded || run == XP_COUNT(missing)) {
			fetch(view, missing, run, bytes + (i - run) * XP_PAGE_BYTES);
			run = 0;
		}
		if (place < view->nr_loaded)
			memcpy(bytes + i * XP_PAGE_BYTES, view->bytes + place * XP_PAGE_BYTES,
			       XP_PAGE_BYTES);
		else
			missing[run++].frame = frames[i];
	}
	fetch(view, missing, run, bytes + (count - run) * XP_PAGE_BYTES);
}

void xp_read_ahead_init(struct xp_read_ahead *view, struct xp_guest_memory *source)
{
	*view = (struct xp_read_ahead){ .memory = xp_guest_memory_new(read_frames, view),
		                        .source = source,
		                        .bytes = xp_alloc(XP_READ_AHEAD_FRAMES, XP_PAGE_BYTES) };
}

void xp_read_ahead_clear(struct xp_read_ahead *view)
{
	xp_guest_memory_drop(&view->memory);
	free(XP_TAKE(view->bytes));
}

void xp_read_ahead_begin(struct xp_read_ahead *view)
{
	size_t kept = 0;

	for (size_t i = 0; i < view->count; i++) {
		if (view->unused_rounds[i] >= KEPT_ROUNDS)
			continue;
		view->pages[kept] = view->pages[i];
		view->unused_rounds[kept++] = view->unused_rounds[i] + 1;
	}
	view->count = view->nr_loaded = kept;
	view->learns = true;
	view->has_failed = false;
	if (view->nr_read > XP_READ_AHEAD_FRAMES)
		xp_guest_memory_trim(view->memory);
	view->nr_read = 0;
	xp_guest_memory_refresh(view->memory);
	xp_guest_memory_allow(view->memory, xp_guest_memory_allowance(view->source));
	fetch(view, view->pages, kept, view->bytes);
}
