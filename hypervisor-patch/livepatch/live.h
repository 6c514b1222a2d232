/* SPDX-License-Identifier: GPL-2.0-only */
/* What only the live patch needs. */
#ifndef XENPROF_LIVE_H
#define XENPROF_LIVE_H

#include "common/state.h"

/*
 * Each names the first thing that the running Xen lays out otherwise than the
 * payload's source does, or returns NULL. They run in dom0's hypercall, and
 * the second relies on the first.
 */
const char *xenprof_check_offsets(void);
const char *xenprof_check_objects(void);

#endif /* XENPROF_LIVE_H */
