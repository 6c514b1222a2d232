// SPDX-License-Identifier: GPL-3.0-or-later
// A small cache of files' pages, which reads ahead and remembers holes.
#include "lib/linux_process/resident_pages.h"

#include <string.h>
#include <zlib.h>

#include "lib/util/hash.h"

#define KEPT_PAGES 64
#define NEARBY_PAGES 2
#define GROUP_PAGES XP_MAX_COPIED_PAGES
#define MAX_GROUPS 128
#define IDLE_NS (15 * XP_NS_PER_S) // after which a group is given back
#define TOUCHES_FOR_GROUP 3
#define TOUCHED_BITS 9
#define MAX_FILE_PAGES (1 << 24)

/** Whose page a slot holds. An address space of 0 is nobody's. */
struct owner {
	uint64_t address_space, index;
	uint32_t contents, status;
};

/** Pages of a part of a file that is read here and there, as a large program's tables are. */
struct group {
	struct owner first;
	uint32_t present; // a bit for each page
	uint64_t used;    // the time of the last batch that did
	uint8_t *bytes;
};

/** The slots are used in turn. */
struct xp_resident_pages {
	struct xp_page_cache *cache;
	size_t next, last_found;
	struct owner owners[KEPT_PAGES];
	uint8_t *bytes;
	XP_ARRAY(struct group) groups;
	size_t last_group;
	uint64_t batch_ns;
	// The groups that slots have had pages of.
	struct touches {
		uint16_t hash, count;
	} touches[1 << TOUCHED_BITS];
};

struct xp_resident_pages *xp_resident_pages_new(struct xp_page_cache *cache)
{
	struct xp_resident_pages *pages = xp_alloc(1, sizeof(*pages));

	pages->cache = cache;
	pages->bytes = xp_alloc(KEPT_PAGES, XP_PAGE_BYTES);
	return pages;
}

void xp_resident_pages_drop(struct xp_resident_pages **pointer)
{
	XP_AUTO_FREE struct xp_resident_pages *pages = XP_TAKE(*pointer);

	if (!pages)
		return;
	for (size_t i = 0; i < pages->groups.count; i++)
		free(pages->groups.items[i].bytes);
	free(pages->groups.items);
	free(pages->bytes);
}

void xp_resident_pages_begin_batch(struct xp_resident_pages *pages)
{
	struct group *groups = pages->groups.items;

	pages->batch_ns = xp_monotonic_ns();
	for (size_t i = pages->groups.count; i--;)
		if (groups[i].used + IDLE_NS < pages->batch_ns) {
			free(groups[i].bytes);
			groups[i] = groups[--pages->groups.count];
		}
}

static struct owner owner_of(const struct xp_cached_file *file, uint64_t index)
{
	return (struct owner){ .address_space = file->address_space,
		               .index = index,
		               .contents = file->contents,
		               .status = file->status };
}

static struct group *find_group(struct xp_resident_pages *pages, const struct xp_cached_file *file,
                                uint64_t index)
{
	const struct owner wanted = owner_of(file, index - index % GROUP_PAGES);
	struct group *groups = pages->groups.items;

	if (pages->last_group < pages->groups.count &&
	    !memcmp(&groups[pages->last_group].first, &wanted, sizeof(wanted)))
		return &groups[pages->last_group];
	for (size_t i = 0; i < pages->groups.count; i++)
		if (groups[i].first.index == wanted.index &&
		    !memcmp(&groups[i].first, &wanted, sizeof(wanted)))
			return &groups[pages->last_group = i];
	return NULL;
}

static const uint8_t *find_kept(struct xp_resident_pages *pages, const struct xp_cached_file *file,
                                uint64_t index)
{
	const struct owner wanted = owner_of(file, index);

	// Code is read an instruction at a time.
	if (!memcmp(&pages->owners[pages->last_found], &wanted, sizeof(wanted)))
		return pages->bytes + pages->last_found * XP_PAGE_BYTES;
	struct group *group = find_group(pages, file, index);

	if (group && group->present >> index % GROUP_PAGES & 1) {
		group->used = pages->batch_ns;
		return group->bytes + index % GROUP_PAGES * XP_PAGE_BYTES;
	}
	for (size_t slot = 0; slot < KEPT_PAGES; slot++) {
		if (pages->owners[slot].index == index &&
		    !memcmp(&pages->owners[slot], &wanted, sizeof(wanted))) {
			pages->last_found = slot;
			return pages->bytes + slot * XP_PAGE_BYTES;
		}
	}
	return NULL;
}

/** A copy over the file can keep its size and mtime. Then its first page has another build-id. */
static bool is_unchanged(struct xp_resident_pages *pages, struct xp_resident_reader *reader)
{
	uint8_t page[XP_PAGE_BYTES];
	struct xp_cached_file now;

	if (reader->is_gone || !xp_page_cache_stat(pages->cache, reader->file.address_space, &now))
		return false;
	reader->is_gone = now.contents != reader->file.contents;
	if (reader->is_gone || now.status == reader->file.status)
		return !reader->is_gone;
	if (reader->has_first_page) {
		if (!xp_page_cache_copy(pages->cache, &now, 0, 1, page).copied)
			return false;
		reader->is_gone = crc32(0, page, sizeof(page)) != reader->first_page;
	}
	if (!reader->is_gone)
		reader->file.status = now.status;
	return !reader->is_gone;
}

static size_t count_from(const struct xp_cached_file *file, uint64_t first, size_t most)
{
	return XP_MIN((file->size - 1) / XP_PAGE_BYTES + 1 - first, most);
}

/** Returns a bit for each page that was copied, and notes the others as holes. */
static uint32_t copy_pages(struct xp_resident_pages *pages, struct xp_resident_reader *reader,
                           uint64_t first, size_t count, uint8_t *bytes)
{
	struct xp_copied_pages result = { 0 };

	if (reader->file.may_grow || is_unchanged(pages, reader))
		result = xp_page_cache_copy(pages->cache, &reader->file, first, count, bytes);
	for (size_t i = 0; i < count; i++) {
		if (result.copied >> i & 1)
			continue;
		reader->holes[(first + i) % XP_KNOWN_HOLES] = first + i + 1;
		reader->may_come_unseen |= !(result.absent >> i & 1);
	}
	if (!first && result.copied & 1 && !reader->has_first_page) {
		reader->first_page = crc32(0, bytes, XP_PAGE_BYTES);
		reader->has_first_page = true;
	}
	return result.copied;
}

static void fetch_to_slots(struct xp_resident_pages *pages, struct xp_resident_reader *reader,
                           uint64_t first, size_t most)
{
	const size_t count = count_from(&reader->file, first, most);

	if (pages->next + count > KEPT_PAGES)
		pages->next = 0;
	const uint32_t copied =
		copy_pages(pages, reader, first, count, pages->bytes + pages->next * XP_PAGE_BYTES);

	for (size_t i = 0; i < count; i++)
		pages->owners[pages->next + i] =
			copied >> i & 1 ? owner_of(&reader->file, first + i) : (struct owner){ 0 };
	pages->last_found = pages->next;
	pages->next += copied ? count : 0;
	reader->next_page = first + count;
}

/** A new one, or else the one that was used longest ago. */
static struct group *take_group(struct xp_resident_pages *pages)
{
	if (pages->groups.count < MAX_GROUPS) {
		// Not cleared, as its holes then take no memory.
		uint8_t *bytes = xp_grow(NULL, &(size_t){ 0 }, GROUP_PAGES, XP_PAGE_BYTES);

		XP_PUSH(&pages->groups, (struct group){ .bytes = bytes });
		return &pages->groups.items[pages->groups.count - 1];
	}
	struct group *oldest = pages->groups.items;

	for (struct group *group = oldest; group < pages->groups.items + MAX_GROUPS; group++)
		if (group->used < oldest->used)
			oldest = group;
	return oldest;
}

static void fetch_group(struct xp_resident_pages *pages, struct xp_resident_reader *reader,
                        uint64_t first)
{
	struct group *group = take_group(pages);

	group->present = copy_pages(pages, reader, first,
	                            count_from(&reader->file, first, GROUP_PAGES), group->bytes);
	group->first = owner_of(&reader->file, first);
	group->used = pages->batch_ns;
}

/** A table that is read through is not kept. A few other pages of a group bring the rest. */
static void fetch(struct xp_resident_pages *pages, struct xp_resident_reader *reader,
                  uint64_t index)
{
	const uint64_t key = xp_hash_mix(reader->file.address_space, index / GROUP_PAGES);
	struct touches *touches = &pages->touches[key >> (64 - TOUCHED_BITS)];

	if (index && index == reader->next_page) {
		fetch_to_slots(pages, reader, index, XP_MAX_COPIED_PAGES);
		return;
	}
	if (touches->hash != (uint16_t)key)
		*touches = (struct touches){ .hash = key };
	if (++touches->count < TOUCHES_FOR_GROUP || find_group(pages, &reader->file, index)) {
		fetch_to_slots(pages, reader, index, NEARBY_PAGES);
		return;
	}
	touches->count = 0;
	fetch_group(pages, reader, index - index % GROUP_PAGES);
}

static const uint8_t *get_page(struct xp_resident_pages *pages, struct xp_resident_reader *reader,
                               uint64_t index)
{
	const uint8_t *page = find_kept(pages, &reader->file, index);

	// The first page is hashed as it is fetched.
	if (page && (index || reader->has_first_page))
		return page;
	if (reader->holes[index % XP_KNOWN_HOLES] != index + 1)
		fetch(pages, reader, index);
	page = find_kept(pages, &reader->file, index);
	reader->has_missed |= !page;
	return page;
}

bool xp_resident_pages_read(struct xp_resident_pages *pages, struct xp_resident_reader *reader,
                            uint64_t offset, void *bytes, size_t size)
{
	const uint64_t end = XP_MIN(reader->file.size, (uint64_t)MAX_FILE_PAGES * XP_PAGE_BYTES);

	if (offset > end || size > end - offset)
		return false;
	for (size_t done = 0, part; done < size; done += part) {
		const size_t start = (offset + done) % XP_PAGE_BYTES;
		const uint8_t *page = get_page(pages, reader, (offset + done) / XP_PAGE_BYTES);

		if (!page)
			return false;
		part = XP_MIN(size - done, XP_PAGE_BYTES - start);
		memcpy((uint8_t *)bytes + done, page + start, part);
	}
	return true;
}

bool xp_resident_pages_retry(struct xp_resident_pages *pages, struct xp_resident_reader *reader)
{
	struct xp_cached_file now;

	if (reader->is_gone ||
	    !xp_page_cache_stat(pages->cache, reader->file.address_space, &now) ||
	    (now.nr_pages == reader->file.nr_pages && !reader->may_come_unseen))
		return false;
	reader->file.nr_pages = now.nr_pages;
	reader->has_missed = reader->may_come_unseen = false;
	memset(reader->holes, 0, sizeof(reader->holes));
	return true;
}
