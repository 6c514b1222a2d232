// SPDX-License-Identifier: GPL-3.0-or-later
// Walking a guest's page tables, through the sampler or through read-only foreign mappings. Only
// those of a frame set outlive a call.
#include "coordinator/xen/guest_pages.h"

#include <string.h>
#include <sys/mman.h>

#include "coordinator/xen/sampler.h"
#include "lib/arch/registry.h"

#define INDEX_BITS 9
#define ENTRIES (1 << INDEX_BITS)
#define BATCH_PAGES 512

struct walk {
	const struct xp_guest_space *space;
	uint64_t next, left; // the next address, and how many pages remain from there
	size_t limit;
	struct xp_guest_pages *pages;
};

static void visit_copies(const struct xp_guest_space *space, const struct xp_guest_page *pages,
                         size_t count, xp_page_visitor *visit, void *context)
{
	XP_AUTO_FREE uint8_t *bytes =
		xp_alloc(XP_MIN(count, XENPROF_MAX_READ_FRAMES), XP_PAGE_BYTES);

	for (size_t done = 0, run; done < count; done += run) {
		uint64_t frames[XENPROF_MAX_READ_FRAMES];

		run = XP_MIN(count - done, XP_COUNT(frames));
		for (size_t i = 0; i < run; i++)
			frames[i] = pages[done + i].frame;
		if (!xp_sampler_read_frames(space->sampler, space->domid, frames, run, bytes))
			return;
		for (size_t i = 0; i < run; i++)
			visit(context, pages[done + i].address, bytes + i * XP_PAGE_BYTES);
	}
}

static void visit_frame_set(struct xp_frame_set *set, const struct xp_guest_page *pages,
                            size_t count, xp_page_visitor *visit, void *context)
{
	for (size_t i = 0; i < count; i++)
		xp_frame_set_add(set, pages[i].frame);
	for (size_t i = 0; i < count; i++) {
		const uint8_t *bytes = xp_frame_set_get(set, pages[i].frame);

		if (bytes)
			visit(context, pages[i].address, bytes);
	}
}

void xp_guest_visit_pages(const struct xp_guest_space *space, const struct xp_guest_page *pages,
                          size_t count, xp_page_visitor *visit, void *context)
{
	if (space->frames) {
		visit_frame_set(space->frames, pages, count, visit, context);
		return;
	}
	if (space->sampler) {
		visit_copies(space, pages, count, visit, context);
		return;
	}
	for (size_t done = 0; done < count; done += BATCH_PAGES) {
		const size_t batch = XP_MIN(count - done, BATCH_PAGES);
		xen_pfn_t frames[BATCH_PAGES];
		int errors[BATCH_PAGES];

		for (size_t i = 0; i < batch; i++)
			frames[i] = pages[done + i].frame;
		uint8_t *bytes = xenforeignmemory_map(space->memory, space->domid, PROT_READ, batch,
		                                      frames, errors);

		if (!bytes)
			return;
		for (size_t i = 0; i < batch; i++)
			if (!errors[i])
				visit(context, pages[done + i].address, bytes + i * XP_PAGE_BYTES);
		xenforeignmemory_unmap(space->memory, bytes, batch);
	}
}

static void copy_page(void *context, uint64_t address, const uint8_t *bytes)
{
	uint8_t **copy = context;

	(void)address;
	memcpy(XP_TAKE(*copy), bytes, XP_PAGE_BYTES);
}

static bool read_frame(const struct xp_guest_space *space, uint64_t frame, void *copy)
{
	xp_guest_visit_pages(space, &(struct xp_guest_page){ .frame = frame }, 1, copy_page, &copy);
	return !copy;
}

/** The entries of the table in @frame, which may be put in @copy, or NULL. */
static const uint64_t *read_table(const struct xp_guest_space *space, uint64_t frame,
                                  uint64_t *copy)
{
	if (space->frames)
		return (const uint64_t *)xp_frame_set_get(space->frames, frame);
	return read_frame(space, frame, copy) ? copy : NULL;
}

/** Walk what is left of the table in @parent's frame, whose entries each span @span pages. */
static void walk_table(struct walk *walk, struct xp_guest_page parent, uint64_t span)
{
	uint64_t copy[ENTRIES];
	const uint64_t *entries = read_table(walk->space, parent.frame, copy);

	for (size_t i = walk->next / XP_PAGE_BYTES / span % ENTRIES;
	     i < ENTRIES && walk->left && walk->pages->list.count < walk->limit; i++) {
		const uint64_t skipped = walk->next / XP_PAGE_BYTES % span;
		const uint64_t count = XP_MIN(span - skipped, walk->left);
		const struct xp_page_entry entry =
			xp_host_arch->decode_page_entry(entries ? entries[i] : 0);
		struct xp_guest_page page = {
			.address = walk->next,
			.frame = entry.frame,
			.writable = parent.writable && entry.writable,
			.executable = parent.executable && entry.executable,
		};

		if (entry.present && span > 1 && !entry.is_leaf) {
			walk_table(walk, page, span / ENTRIES);
			continue;
		}
		page.frame = page.frame / span * span + skipped;
		for (uint64_t n = 0;
		     entry.present && n < count && walk->pages->list.count < walk->limit;
		     n++, page.frame++, page.address += XP_PAGE_BYTES)
			XP_PUSH(&walk->pages->list, page);
		walk->next += count * XP_PAGE_BYTES;
		walk->left -= count;
	}
}

void xp_space_list_pages(const struct xp_guest_space *space, uint64_t start, uint64_t count,
                         size_t limit, struct xp_guest_pages *pages)
{
	struct walk walk = { space, start - start % XP_PAGE_BYTES, count, limit, pages };

	walk_table(&walk, (struct xp_guest_page){ 0, space->root, true, true },
	           1ULL << INDEX_BITS * (xp_host_arch->page_table_levels - 1));
}

bool xp_space_read(const struct xp_guest_space *space, uint64_t address, void *bytes, size_t size)
{
	struct xp_guest_pages pages = { 0 };
	uint8_t page[XP_PAGE_BYTES];

	xp_space_list_pages(space, address, 1, 1, &pages);
	const bool found = pages.list.count && address % XP_PAGE_BYTES + size <= XP_PAGE_BYTES &&
	                   read_frame(space, pages.list.items[0].frame, page);

	if (found)
		memcpy(bytes, page + address % XP_PAGE_BYTES, size);
	free(pages.list.items);
	return found;
}
