// SPDX-License-Identifier: GPL-3.0-or-later
// Reading one version of a guest's file a few bytes at a time, with few trips to the guest.
#pragma once

#include "lib/linux_process/page_cache.h"

#define XP_KNOWN_HOLES 128

/** The pages that were read last, of all of one guest's files. */
struct xp_resident_pages;

/** It starts as zeros, with @file filled in. */
struct xp_resident_reader {
	struct xp_cached_file file;
	bool has_missed;      // a page, since the last retry
	bool may_come_unseen; // such a page, with no change in the file's nr_pages
	bool is_gone;         // the file was written, or another has its place
	bool has_first_page;
	uint32_t first_page;            // its hash
	uint64_t next_page;             // after those that were fetched last
	uint32_t holes[XP_KNOWN_HOLES]; // by a page's index: that plus one
};

/** @cache must outlive the result. */
struct xp_resident_pages *xp_resident_pages_new(struct xp_page_cache *cache);
void xp_resident_pages_drop(struct xp_resident_pages **pages);
/** Give back the pages that have long been unused. */
void xp_resident_pages_begin_batch(struct xp_resident_pages *pages);

/** False unless all the bytes are there. A page that was not is not sought again until a retry. */
bool xp_resident_pages_read(struct xp_resident_pages *pages, struct xp_resident_reader *reader,
                            uint64_t offset, void *bytes, size_t size);
/** Forget @reader's holes if pages may have come since, and return whether it did. */
bool xp_resident_pages_retry(struct xp_resident_pages *pages, struct xp_resident_reader *reader);
