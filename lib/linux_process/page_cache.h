// SPDX-License-Identifier: GPL-3.0-or-later
// The pages of files that a guest's Linux has in its memory.
#pragma once

#include "lib/linux/kernel.h"

#define XP_MAX_COPIED_PAGES 16

/** A file as it was when it was looked at. */
struct xp_cached_file {
	uint64_t address_space; // the address of its struct, which another file may have later
	uint64_t inode;         // likewise
	uint64_t size, nr_pages, mtime[2];
	uint32_t contents; // a hash that a write changes, or another file in its place
	uint32_t status;   // a hash of its ctime, which a chmod or an unlink changes too
	bool may_grow;     // set by its reader: a write only adds to it, and so spoils no copy
};

struct xp_page_cache;

/** NULL if @btf lacks what is needed. @root maps the kernel. */
struct xp_page_cache *xp_page_cache_new(struct xp_guest_memory *memory, uint64_t root,
                                        const struct xp_btf *btf);
void xp_page_cache_drop(struct xp_page_cache **cache);

/** The address space of the struct file at @file, or 0. */
uint64_t xp_page_cache_of_file(struct xp_page_cache *cache, uint64_t file);
/** The address space that holds the guest's page @pfn as its page @index, or 0. */
uint64_t xp_page_cache_of_page(struct xp_page_cache *cache, uint64_t pfn, uint64_t *index);
bool xp_page_cache_stat(struct xp_page_cache *cache, uint64_t address_space,
                        struct xp_cached_file *out);

/** A bit for each page that was asked for. */
struct xp_copied_pages {
	uint32_t copied;
	uint32_t absent; // those that stay so until the file's nr_pages changes
};

/** Copy those that are there of @count pages from @first, each to its place in @bytes. */
struct xp_copied_pages xp_page_cache_copy(struct xp_page_cache *cache,
                                          const struct xp_cached_file *file, uint64_t first,
                                          size_t count, uint8_t *bytes);
