// SPDX-License-Identifier: GPL-3.0-or-later
// A guest's virtual memory, through its own page tables. All of it is hostile, and changes as it
// is read. Each call to the frame reader is slow, so frames are cached and asked for in batches.
#pragma once

#include "lib/util/base.h"

#define XP_PAGE_BYTES 4096

/** Copy @count of the guest's @frames to @bytes. A frame with no RAM reads as zeros. */
typedef void xp_frame_reader(void *context, const uint64_t *frames, size_t count, uint8_t *bytes);

struct xp_guest_memory;

struct xp_guest_page {
	uint64_t address, frame;
	bool writable, executable;
};

typedef XP_ARRAY(struct xp_guest_page) xp_guest_pages;

struct xp_guest_memory *xp_guest_memory_new(xp_frame_reader *read, void *context);
void xp_guest_memory_drop(struct xp_guest_memory **memory);
/** Read with each frame those that followed it last time. The reader must be of one guest alone. */
void xp_guest_memory_guess(struct xp_guest_memory *memory);

/**
 * From now on take the @size bytes from @start in @root's tables to be all frames, in order, and
 * read no table for them. An address with no RAM then reads as zeros.
 */
void xp_guest_memory_set_direct_map(struct xp_guest_memory *memory, uint64_t root, uint64_t start,
                                    uint64_t size);
/** Let the large pages of one such range outlast many refreshes, as they hardly ever move. */
void xp_guest_memory_keep_large_pages(struct xp_guest_memory *memory, uint64_t root, uint64_t start,
                                      uint64_t size);

/** Forget the cached frames, so that later reads see the guest as it is now. */
void xp_guest_memory_refresh(struct xp_guest_memory *memory);
/** The same, and give the cache's pages back, after a large reading. */
void xp_guest_memory_trim(struct xp_guest_memory *memory);
/**
 * Set how many more frames may be read; a read of a cached one counts as a small part of one.
 * Past that every read fails, which ends any walk that the guest has made endless.
 */
void xp_guest_memory_allow(struct xp_guest_memory *memory, uint64_t frames);
/** What is left of that. With none, a failed read says nothing of the guest. */
uint64_t xp_guest_memory_allowance(const struct xp_guest_memory *memory);

// Below, @root is the frame of the top page table.

bool xp_guest_translate(struct xp_guest_memory *memory, uint64_t root, uint64_t address,
                        struct xp_guest_page *out);
/** Append the pages that are mapped among the @count from @start, until @pages holds @limit. */
void xp_guest_list_pages(struct xp_guest_memory *memory, uint64_t root, uint64_t start,
                         uint64_t count, size_t limit, xp_guest_pages *pages);

/** Copy a few bytes, through the cache. False unless all are mapped. */
bool xp_guest_read(struct xp_guest_memory *memory, uint64_t root, uint64_t address, void *bytes,
                   size_t size);
/** Cache the pages at @addresses in one batch, ahead of reading them. */
void xp_guest_prefetch(struct xp_guest_memory *memory, uint64_t root, const uint64_t *addresses,
                       size_t count);
/** Copy whole @pages to @bytes in one batch, past the cache. */
bool xp_guest_copy_pages(struct xp_guest_memory *memory, const struct xp_guest_page *pages,
                         size_t count, uint8_t *bytes);
/** Copy a large range, past the cache. False unless all of it is mapped. */
bool xp_guest_copy(struct xp_guest_memory *memory, uint64_t root, uint64_t address, void *bytes,
                   size_t size);
