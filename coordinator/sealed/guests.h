// SPDX-License-Identifier: GPL-3.0-or-later
// Finding which kernel each guest runs, and the file that is its image.
#pragma once

#include "coordinator/passive/pool.h"

struct xp_kernels;

/** The arguments must outlive the result. */
struct xp_kernels *xp_kernels_new(const struct xp_host *host, struct xp_domains *domains,
                                  struct xp_router *router, struct xp_pool *pool);
void xp_kernels_drop(struct xp_kernels **kernels);

/**
 * Record the fingerprint of a listed guest's kernel, now or when it has one, and name a passive
 * guest from its image. Before sampling, the look is put off unless the user named the image.
 */
void xp_kernels_domain_started(struct xp_kernels *kernels, struct xp_live_domain *domain);
void xp_kernels_domain_ended(struct xp_kernels *kernels, struct xp_live_domain *domain);
void xp_kernels_domain_expired(struct xp_kernels *kernels, const struct xp_live_domain *domain);
/** Name from its image the samples that no agent names. Later calls cost little. */
void xp_kernels_name(struct xp_kernels *kernels, struct xp_live_domain *domain);

bool xp_kernels_have_deferred(const struct xp_kernels *kernels);
/** Take one of the looks that were put off, if any is left. */
void xp_kernels_look_at_deferred(struct xp_kernels *kernels);
/** Look again at domains that had no kernel yet. Call about once a second. */
void xp_kernels_tick(struct xp_kernels *kernels);

/** The kernel that the toolstack booted a domain from, by records that no guest can write. */
char *xp_boot_kernel(const struct xp_host *host, uint32_t domid, const xen_domain_handle_t handle);
