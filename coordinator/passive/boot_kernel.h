// SPDX-License-Identifier: GPL-3.0-or-later
// The file that the toolstack booted a guest from.
#pragma once

#include "coordinator/xen/host.h"

/** By records that no guest can write. NULL if it boots from its own disk. */
char *xp_boot_kernel(const struct xp_host *host, uint32_t domid, const xen_domain_handle_t handle);
