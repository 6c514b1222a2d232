// SPDX-License-Identifier: GPL-3.0-or-later
// A small cache of files' pages, which reads ahead and remembers holes.
#include "lib/linux_process/resident_pages.h"

#include <string.h>
#include <zlib.h>

#define KEPT_PAGES 64
#define NEARBY_PAGES 2
#define MAX_FILE_PAGES (1 << 24)

/** Whose page a slot holds. An address space of 0 is nobody's. */
struct owner {
	uint64_t address_space, index;
	uint32_t contents, status;
};

/** The slots are used in turn. */
struct xp_resident_pages {
	struct xp_page_cache *cache;
	size_t next, last_found;
	struct owner owners[KEPT_PAGES];
	uint8_t *bytes;
};

struct xp_resident_pages *xp_resident_pages_new(struct xp_page_cache *cache)
{
	struct xp_resident_pages *pages = xp_alloc(1, sizeof(*pages));

	pages->cache = cache;
	pages->bytes = xp_alloc(KEPT_PAGES, XP_PAGE_BYTES);
	return pages;
}

void xp_resident_pages_drop(struct xp_resident_pages **pages)
{
	if (*pages)
		free((*pages)->bytes);
	free(XP_TAKE(*pages));
}

static struct owner owner_of(const struct xp_cached_file *file, uint64_t index)
{
	return (struct owner){ .address_space = file->address_space,
		               .index = index,
		               .contents = file->contents,
		               .status = file->status };
}

static const uint8_t *find_kept(struct xp_resident_pages *pages, const struct xp_cached_file *file,
                                uint64_t index)
{
	const struct owner wanted = owner_of(file, index);

	for (size_t i = 0; i < KEPT_PAGES; i++) {
		const size_t slot = (pages->last_found + i) % KEPT_PAGES;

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

static void fetch(struct xp_resident_pages *pages, struct xp_resident_reader *reader,
                  uint64_t first)
{
	const uint64_t left = (reader->file.size - 1) / XP_PAGE_BYTES + 1 - first;
	const size_t most =
		first && first == reader->next_page ? XP_MAX_COPIED_PAGES : NEARBY_PAGES;
	const size_t count = XP_MIN(left, most);
	struct xp_copied_pages result = { 0 };

	if (pages->next + count > KEPT_PAGES)
		pages->next = 0;
	uint8_t *bytes = pages->bytes + pages->next * XP_PAGE_BYTES;

	if (is_unchanged(pages, reader))
		result = xp_page_cache_copy(pages->cache, &reader->file, first, count, bytes);
	for (size_t i = 0; i < count; i++) {
		const bool is_copied = result.copied >> i & 1;

		pages->owners[pages->next + i] =
			is_copied ? owner_of(&reader->file, first + i) : (struct owner){ 0 };
		if (is_copied)
			continue;
		reader->holes[(first + i) % XP_KNOWN_HOLES] = first + i + 1;
		reader->may_come_unseen |= !(result.absent >> i & 1);
	}
	if (!first && result.copied & 1 && !reader->has_first_page) {
		reader->first_page = crc32(0, bytes, XP_PAGE_BYTES);
		reader->has_first_page = true;
	}
	pages->last_found = pages->next;
	pages->next += result.copied ? count : 0;
	reader->next_page = first + count;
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
