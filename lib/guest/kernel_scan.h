// SPDX-License-Identifier: GPL-3.0-or-later
// Searching a kernel's mapped memory for the parts of its fingerprint.
#pragma once

#include "lib/guest/namer.h"
#include "lib/recording/fingerprint.h"

#define XP_MAX_SCANNED_PAGES (128 * 1024 * 1024 / XP_PAGE_BYTES)

/** Fill in @out's notes, banner and functions from the @count pages at @start. */
void xp_scan_kernel(struct xp_guest_memory *memory, uint64_t root, uint64_t start, uint64_t count,
                    struct xp_fingerprint *out);
/** The same for a kernel that has been searched already. False if that found too little. */
bool xp_scan_landmarks(struct xp_guest_memory *memory, const struct xp_kernel_landmarks *kernel,
                       struct xp_fingerprint *out);
