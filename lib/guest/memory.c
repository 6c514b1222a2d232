// SPDX-License-Identifier: GPL-3.0-or-later
// Walking a guest's page tables, with a cache of frames and a limit on reading.
#include "lib/guest/memory.h"

#include <string.h>

#include "lib/arch/registry.h"
#include "lib/util/hash.h"

#define INDEX_BITS 9
#define ENTRIES (1 << INDEX_BITS)
#define CACHED_FRAMES 128
#define SLOTS (4 * CACHED_FRAMES)
#define BATCH_FRAMES (CACHED_FRAMES / 2)
#define READS_PER_FRAME 64 // of cached ones, at about the same cost
#define KNOWN_PAGE_BITS 6
#define LARGE_PAGE_BYTES ((uint64_t)ENTRIES * XP_PAGE_BYTES)
#define KEPT_LARGE_PAGES 64
#define KEPT_EPOCHS 256
#define HISTORY_FRAMES 256
#define GUESSED_FRAMES 7        // a request costs as much as fifteen frames more in it
#define MIN_FRAMES_TO_GUESS 512 // of the allowance

/** A translation. It lasts as the cached tables do. */
struct known_page {
	uint64_t epoch, root;
	struct xp_guest_page page;
};

struct range {
	uint64_t root, start, size;
};

/** The frames in the order of their first uses, with a 0 at each refresh. */
struct history {
	uint8_t next;
	uint8_t places[2 * HISTORY_FRAMES]; // by a frame's hash: where it was put last
	uint64_t frames[HISTORY_FRAMES];
};

struct xp_guest_memory {
	xp_frame_reader *read;
	void *context;
	uint64_t allowance; // in reads of cached frames
	// Frames fill the cache from its start, so that a small reading touches few pages of ours.
	size_t count;
	uint64_t frames[CACHED_FRAMES];
	uint8_t slots[SLOTS]; // by a frame's hash: its place plus one
	bool was_used[CACHED_FRAMES];
	uint8_t *bytes;
	uint64_t epoch; // counts the refreshes
	struct known_page known[1 << KNOWN_PAGE_BITS];
	struct range direct_map, lasting;
	struct known_page large[KEPT_LARGE_PAGES]; // the first page of each, in the lasting range
	bool guesses;
	struct history history;
};

struct walk {
	struct xp_guest_memory *memory;
	uint64_t next, left; // the next address, and how many pages remain from there
	size_t limit;
	xp_guest_pages *pages;
};

struct xp_guest_memory *xp_guest_memory_new(xp_frame_reader *read, void *context)
{
	struct xp_guest_memory *memory = xp_alloc(1, sizeof(*memory));

	memory->read = read;
	memory->context = context;
	memory->epoch = 1;
	xp_guest_memory_trim(memory);
	return memory;
}

void xp_guest_memory_drop(struct xp_guest_memory **memory)
{
	if (*memory)
		free((*memory)->bytes);
	free(XP_TAKE(*memory));
}

static uint8_t *place_in(struct history *history, uint64_t frame)
{
	return &history->places[frame % XP_COUNT(history->places)];
}

static void remember(struct history *history, uint64_t frame)
{
	*place_in(history, frame) = history->next;
	history->frames[history->next++] = frame;
}

void xp_guest_memory_refresh(struct xp_guest_memory *memory)
{
	if (!memory->count)
		return;
	remember(&memory->history, 0);
	memory->epoch++;
	memory->count = 0;
	memset(memory->slots, 0, sizeof(memory->slots));
}

void xp_guest_memory_trim(struct xp_guest_memory *memory)
{
	xp_guest_memory_refresh(memory);
	free(memory->bytes);
	// Not cleared, so that the pages that are not used take no memory.
	memory->bytes = xp_grow(NULL, &(size_t){ 0 }, CACHED_FRAMES, XP_PAGE_BYTES);
}

void xp_guest_memory_guess(struct xp_guest_memory *memory)
{
	memory->guesses = true;
}

void xp_guest_memory_set_direct_map(struct xp_guest_memory *memory, uint64_t root, uint64_t start,
                                    uint64_t size)
{
	memory->direct_map = (struct range){ .root = root, .start = start, .size = size };
}

void xp_guest_memory_keep_large_pages(struct xp_guest_memory *memory, uint64_t root, uint64_t start,
                                      uint64_t size)
{
	memory->lasting = (struct range){ .root = root, .start = start, .size = size };
	memset(memory->large, 0, sizeof(memory->large));
}

void xp_guest_memory_allow(struct xp_guest_memory *memory, uint64_t frames)
{
	memory->allowance = XP_MIN(frames, UINT64_MAX / READS_PER_FRAME) * READS_PER_FRAME;
}

uint64_t xp_guest_memory_allowance(const struct xp_guest_memory *memory)
{
	return memory->allowance / READS_PER_FRAME;
}

static bool spend(struct xp_guest_memory *memory, uint64_t reads)
{
	const bool is_allowed = reads <= memory->allowance;

	memory->allowance -= XP_MIN(reads, memory->allowance);
	return is_allowed;
}

static uint8_t *slot_of(struct xp_guest_memory *memory, uint64_t frame)
{
	size_t i = frame % SLOTS;

	while (memory->slots[i] && memory->frames[memory->slots[i] - 1] != frame)
		i = (i + 1) % SLOTS;
	return &memory->slots[i];
}

/** At most BATCH_FRAMES. This may empty the cache first. */
static bool cache_frames(struct xp_guest_memory *memory, const uint64_t *frames, size_t count)
{
	if (memory->count + count > CACHED_FRAMES)
		xp_guest_memory_refresh(memory);
	const size_t first = memory->count;

	for (size_t i = 0; i < count; i++) {
		uint8_t *slot = slot_of(memory, frames[i]);

		if (*slot)
			continue;
		memory->was_used[memory->count] = false;
		memory->frames[memory->count++] = frames[i];
		*slot = memory->count;
	}
	if (!spend(memory, (memory->count - first) * READS_PER_FRAME)) {
		xp_guest_memory_refresh(memory);
		return false;
	}
	if (memory->count > first)
		memory->read(memory->context, memory->frames + first, memory->count - first,
		             memory->bytes + first * XP_PAGE_BYTES);
	return true;
}

/** Walks are repeated from batch to batch. So read with @frame those that came after it last time.
 */
static __attribute__((noinline)) bool cache_with_successors(struct xp_guest_memory *memory,
                                                            uint64_t frame)
{
	struct history *history = &memory->history;
	uint64_t frames[1 + GUESSED_FRAMES] = { frame };
	uint8_t place = *place_in(history, frame);
	size_t count = 1;

	if (memory->guesses && history->frames[place] == frame &&
	    xp_guest_memory_allowance(memory) >= MIN_FRAMES_TO_GUESS)
		while (count < XP_COUNT(frames) && ++place != history->next &&
		       history->frames[place])
			frames[count++] = history->frames[place];
	return cache_frames(memory, frames, count);
}

/** The bytes last until the next frame is asked for. */
static inline const uint8_t *get_frame(struct xp_guest_memory *memory, uint64_t frame)
{
	const uint8_t *slot = slot_of(memory, frame);

	if (!spend(memory, 1))
		return NULL;
	if (!*slot) {
		if (!cache_with_successors(memory, frame))
			return NULL;
		slot = slot_of(memory, frame);
	}
	const size_t place = *slot - 1;

	if (!memory->was_used[place])
		remember(&memory->history, frame);
	memory->was_used[place] = true;
	return memory->bytes + place * XP_PAGE_BYTES;
}

static uint64_t top_span(void)
{
	return 1ULL << INDEX_BITS * (xp_host_arch->page_table_levels - 1);
}

/** Follow the entry for @page's address in the table in its frame. Each entry spans @span pages. */
static struct xp_page_entry descend(struct xp_guest_memory *memory, struct xp_guest_page *page,
                                    uint64_t span)
{
	const uint64_t *table = (const uint64_t *)get_frame(memory, page->frame);
	const uint64_t number = page->address / XP_PAGE_BYTES;
	struct xp_page_entry entry =
		xp_host_arch->decode_page_entry(table ? table[number / span % ENTRIES] : 0);

	entry.is_leaf |= span == 1;
	page->frame = entry.is_leaf ? entry.frame / span * span + number % span : entry.frame;
	page->writable &= entry.writable;
	page->executable &= entry.executable;
	return entry;
}

static struct xp_guest_page top_table(uint64_t root, uint64_t address)
{
	return (struct xp_guest_page){ .address = address - address % XP_PAGE_BYTES,
		                       .frame = root,
		                       .writable = true,
		                       .executable = true };
}

/** Returns how many pages its entry spans, or 0 if it is not mapped. */
static uint64_t walk_to_page(struct xp_guest_memory *memory, uint64_t root, uint64_t address,
                             struct xp_guest_page *out)
{
	// The bits above the tables' reach repeat the last one within it.
	const uint64_t half = top_span() * ENTRIES * XP_PAGE_BYTES / 2;

	*out = top_table(root, address);
	for (uint64_t span = top_span(); address + half < 2 * half; span /= ENTRIES) {
		const struct xp_page_entry entry = descend(memory, out, span);

		if (!entry.present || entry.is_leaf)
			return entry.present ? span : 0;
	}
	return 0;
}

static bool holds(const struct range *range, uint64_t root, uint64_t address)
{
	return address - range->start < range->size && root == range->root;
}

static bool translate_lasting(struct xp_guest_memory *memory, uint64_t root, uint64_t address,
                              struct xp_guest_page *out)
{
	struct known_page *large = &memory->large[address / LARGE_PAGE_BYTES % KEPT_LARGE_PAGES];
	const uint64_t inside = address / XP_PAGE_BYTES % ENTRIES;

	if (large->epoch && memory->epoch - large->epoch < KEPT_EPOCHS &&
	    address - large->page.address < LARGE_PAGE_BYTES) {
		*out = large->page;
		out->address += inside * XP_PAGE_BYTES;
		out->frame += inside;
		return spend(memory, 1);
	}
	const uint64_t span = walk_to_page(memory, root, address, out);

	if (span >= ENTRIES) {
		*large = (struct known_page){ .epoch = memory->epoch, .page = *out };
		large->page.address -= inside * XP_PAGE_BYTES;
		large->page.frame -= inside;
	}
	return span;
}

static __attribute__((noinline)) bool translate_by_tables(struct xp_guest_memory *memory,
                                                          uint64_t root, uint64_t address,
                                                          struct xp_guest_page *out)
{
	struct known_page *known =
		&memory->known[xp_hash_address(address / XP_PAGE_BYTES, KNOWN_PAGE_BITS)];

	if (known->epoch == memory->epoch && known->root == root &&
	    address - known->page.address < XP_PAGE_BYTES) {
		*out = known->page;
		return spend(memory, xp_host_arch->page_table_levels);
	}
	if (!(holds(&memory->lasting, root, address) ? translate_lasting(memory, root, address, out)
	                                             : walk_to_page(memory, root, address, out)))
		return false;
	*known = (struct known_page){ .epoch = memory->epoch, .root = root, .page = *out };
	return true;
}

bool xp_guest_translate(struct xp_guest_memory *memory, uint64_t root, uint64_t address,
                        struct xp_guest_page *out)
{
	if (!holds(&memory->direct_map, root, address))
		return translate_by_tables(memory, root, address, out);
	*out = (struct xp_guest_page){ .address = address - address % XP_PAGE_BYTES,
		                       .frame =
		                               (address - memory->direct_map.start) / XP_PAGE_BYTES,
		                       .writable = true };
	// As much as by the tables, so that an endless walk ends as soon.
	return spend(memory, xp_host_arch->page_table_levels);
}

/** How many of @frame's entries from @first on are empty, as most of an upper table's are. */
static size_t count_empty(struct xp_guest_memory *memory, uint64_t frame, size_t first)
{
	const uint64_t *table = (const uint64_t *)get_frame(memory, frame);
	size_t end = first;

	while (end < ENTRIES && (!table || !table[end]))
		end++;
	spend(memory, (end - first) / INDEX_BITS);
	return end - first;
}

static void walk_table(struct walk *walk, struct xp_guest_page table, uint64_t span)
{
	for (size_t i = walk->next / XP_PAGE_BYTES / span % ENTRIES;
	     i < ENTRIES && walk->left && walk->pages->count < walk->limit; i++) {
		struct xp_guest_page page = table;

		page.address = walk->next;
		const struct xp_page_entry entry = descend(walk->memory, &page, span);

		if (entry.present && !entry.is_leaf) {
			walk_table(walk, page, span / ENTRIES);
			continue;
		}
		const size_t nr_empty =
			entry.present ? 0 : count_empty(walk->memory, table.frame, i + 1);
		const uint64_t count = XP_MIN(
			(1 + nr_empty) * span - walk->next / XP_PAGE_BYTES % span, walk->left);

		i += nr_empty;
		for (uint64_t n = 0; entry.present && n < count && walk->pages->count < walk->limit;
		     n++, page.frame++, page.address += XP_PAGE_BYTES)
			XP_PUSH(walk->pages, page);
		walk->next += count * XP_PAGE_BYTES;
		walk->left -= count;
	}
}

void xp_guest_list_pages(struct xp_guest_memory *memory, uint64_t root, uint64_t start,
                         uint64_t count, size_t limit, xp_guest_pages *pages)
{
	const struct xp_guest_page top = top_table(root, start);
	struct walk walk = {
		.memory = memory, .next = top.address, .left = count, .limit = limit, .pages = pages
	};

	walk_table(&walk, top, top_span());
}

bool xp_guest_read(struct xp_guest_memory *memory, uint64_t root, uint64_t address, void *bytes,
                   size_t size)
{
	for (size_t done = 0, part; done < size; done += part) {
		const size_t start = (address + done) % XP_PAGE_BYTES;
		struct xp_guest_page page;
		const uint8_t *frame = xp_guest_translate(memory, root, address + done, &page)
		                               ? get_frame(memory, page.frame)
		                               : NULL;

		if (!frame)
			return false;
		part = XP_MIN(size - done, XP_PAGE_BYTES - start);
		memcpy((uint8_t *)bytes + done, frame + start, part);
	}
	return true;
}

void xp_guest_prefetch(struct xp_guest_memory *memory, uint64_t root, const uint64_t *addresses,
                       size_t count)
{
	uint64_t frames[BATCH_FRAMES];
	struct xp_guest_page page;
	size_t found = 0;

	for (size_t i = 0; i < count && found < BATCH_FRAMES; i++)
		if (xp_guest_translate(memory, root, addresses[i], &page))
			frames[found++] = page.frame;
	cache_frames(memory, frames, found);
}

bool xp_guest_copy_pages(struct xp_guest_memory *memory, const struct xp_guest_page *pages,
                         size_t count, uint8_t *bytes)
{
	if (!spend(memory, count * READS_PER_FRAME))
		return false;
	XP_AUTO_FREE uint64_t *frames = xp_alloc(count + 1, sizeof(*frames));

	for (size_t i = 0; i < count; i++)
		frames[i] = pages[i].frame;
	if (count)
		memory->read(memory->context, frames, count, bytes);
	return true;
}

bool xp_guest_copy(struct xp_guest_memory *memory, uint64_t root, uint64_t address, void *bytes,
                   size_t size)
{
	const size_t head = XP_MIN(size, -address % XP_PAGE_BYTES);
	const size_t count = (size - head) / XP_PAGE_BYTES, tail = head + count * XP_PAGE_BYTES;
	xp_guest_pages pages = { 0 };

	if (count > xp_guest_memory_allowance(memory))
		return false;
	xp_guest_list_pages(memory, root, address + head, count, count, &pages);
	const bool is_whole =
		pages.count == count && xp_guest_read(memory, root, address, bytes, head) &&
		xp_guest_copy_pages(memory, pages.items, count, (uint8_t *)bytes + head) &&
		xp_guest_read(memory, root, address + tail, (uint8_t *)bytes + tail, size - tail);

	free(pages.items);
	return is_whole;
}
