// SPDX-License-Identifier: GPL-3.0-or-later
// Reading a 64-bit guest's virtual memory from dom0, through its own untrusted page tables.
#pragma once

#include "coordinator/xen/frame_set.h"

#define XP_PAGE_BYTES 4096

struct xp_guest_space {
	xenforeignmemory_handle *memory;
	uint32_t domid;
	uint64_t root; // the frame of the top table
	// If not NULL, read through this host's sampler, which populates nothing on demand.
	const struct xp_host *sampler;
	// If not NULL, read through this, whose owner unmaps it. Then only the root is needed.
	struct xp_frame_set *frames;
};

struct xp_guest_page {
	uint64_t address, frame;
	bool writable, executable;
};

struct xp_guest_pages {
	XP_ARRAY(struct xp_guest_page) list;
};

/** Append the pages that are mapped among the @count from @start, until @pages holds @limit. */
void xp_space_list_pages(const struct xp_guest_space *space, uint64_t start, uint64_t count,
                         size_t limit, struct xp_guest_pages *pages);

typedef void xp_page_visitor(void *context, uint64_t address, const uint8_t *bytes);

/** Call @visit with each of @pages that is RAM. The guest may change @bytes meanwhile. */
void xp_guest_visit_pages(const struct xp_guest_space *space, const struct xp_guest_page *pages,
                          size_t count, xp_page_visitor *visit, void *context);

/** Copy bytes that lie within one page. */
bool xp_space_read(const struct xp_guest_space *space, uint64_t address, void *bytes, size_t size);
