// SPDX-License-Identifier: GPL-3.0-or-later
// The pages of abi/channel.h, through Xen's grant tables.
#pragma once

#include <xengnttab.h>

#include "lib/protocol/stream.h"

/** Grant @domid a header and a ring, to read. Returns NULL and sets errno on failure. */
struct xenprof_channel *xp_grants_share(xengntshr_handle *sharer, uint32_t domid,
                                        uint32_t ring_pages);
void xp_grants_unshare(xengntshr_handle *sharer, struct xenprof_channel *header);

/** The text by which the peer finds @side. The caller frees it. */
char *xp_grants_address(const struct xp_shared_side *side);
/** Make @side copy from the pages of @domid at @address. False if that is no address. */
bool xp_grants_aim(struct xp_shared_side *side, xengnttab_handle *grants, uint32_t domid,
                   const char *address, uint64_t *nonce);
