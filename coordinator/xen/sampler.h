// SPDX-License-Identifier: GPL-3.0-or-later
// The hypercalls of abi/control.h.
#pragma once

#include <xenevtchn.h>

#include "coordinator/xen/host.h"

#include "abi/control.h"

/** Fills in the version. Returns 0, or -1 with errno set. */
int xp_sampler_call(const struct xp_host *host, struct xenprof_op *op);
/** The same, for an operation whose *@address field, within @op, takes an array to fill. */
int xp_sampler_call_into(const struct xp_host *host, struct xenprof_op *op, uint64_t *address,
                         void *array, size_t size);

/**
 * Copy @count of a guest's @frames, in any order, to @bytes, which may be any writable memory. A
 * frame with no RAM reads as zeros, and is not populated. Any thread may call this, with or
 * without a session. False, with errno set, if the domain is gone or Xen has no sampler.
 */
bool xp_sampler_read_frames(const struct xp_host *host, uint16_t domid, const uint64_t *frames,
                            size_t count, void *bytes);
/** Copy Xen's running code. False unless all of the range is code. */
bool xp_sampler_read_text(const struct xp_host *host, uint64_t address, void *bytes, size_t size);
/** False if the sampler is not in Xen as a live patch. */
bool xp_sampler_list_functions(const struct xp_host *host, struct xenprof_functions *out);

/** Why this Xen cannot take the sampler as a live patch, or NULL. */
XP_RESULT xp_sampler_check_live_patching(const struct xp_host *host);
/** XP_ERR_NOT_FOUND means that this Xen has no sampler. */
XP_RESULT xp_sampler_info(const struct xp_host *host, struct xenprof_info *out);
/**
 * Make @op, which opens a session or exact counting, and bind to the *@port within it. Xen ends
 * what was opened when *@channel is closed, which is the caller's to do even after a failure.
 */
XP_RESULT xp_sampler_open(const struct xp_host *host, struct xenprof_op *op, const uint32_t *port,
                          xenevtchn_handle **channel);
/** Wait until Xen has freed the last session. XP_ERR_BUSY if one is open. */
XP_RESULT xp_sampler_await_idle(const struct xp_host *host);
/** Why the counters cannot be used, or NULL if they can. */
XP_RESULT xp_sampler_check_counters(const struct xenprof_info *info);
/** The refusal of a second session. */
XP_RESULT xp_stat_is_busy(unsigned int pid);
