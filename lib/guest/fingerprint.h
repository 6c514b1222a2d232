// SPDX-License-Identifier: GPL-3.0-or-later
// Reading from a guest's memory what identifies its kernel.
#pragma once

#include "coordinator/xen/host.h"
#include "lib/recording/fingerprint.h"

/**
 * @hvm is true for PVH too. XP_ERR_NOT_FOUND means that no kernel runs yet: try later.
 * XP_ERR_UNSUPPORTED is for a guest that will never have a fingerprint.
 */
XP_RESULT xp_fingerprint_domain(const struct xp_host *host, uint32_t domid, bool hvm,
                                struct xp_fingerprint *out);
