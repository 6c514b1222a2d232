// SPDX-License-Identifier: GPL-3.0-or-later
// Searching a kernel's mapped memory for the parts of its fingerprint.
#pragma once

#include "coordinator/xen/guest_pages.h"
#include "lib/recording/fingerprint.h"

#define XP_MAX_SCANNED_PAGES (128 * 1024 * 1024 / XP_PAGE_BYTES)

/** Fill in @out's notes, banner and functions from the @count pages at @start. */
void xp_scan_kernel(const struct xp_guest_space *space, uint64_t start, uint64_t count,
                    struct xp_fingerprint *out);
