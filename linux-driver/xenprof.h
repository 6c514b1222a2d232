/* SPDX-License-Identifier: GPL-2.0-only */
/* What the driver's files share. */
#ifndef XENPROF_H
#define XENPROF_H

#include <linux/percpu.h>
#include <linux/types.h>
#include <xen/xen-ops.h>

#include "abi/driver.h"

#define XENPROF_NR_CONTEXTS (XENPROF_MAX_CONTEXT_PAGES * XENPROF_CONTEXTS_PER_PAGE)

extern struct xenprof_context *xenprof_contexts;

/* This vCPU's entry, with preemption off. The mask keeps an id that is not yet set in bounds. */
static inline struct xenprof_context *xenprof_this_context(void)
{
	return &xenprof_contexts[__this_cpu_read(xen_vcpu_id) % XENPROF_NR_CONTEXTS];
}

struct tracepoint *xenprof_find_tracepoint(const char *name);

int xenprof_context_start(void);
void xenprof_context_stop(void);
void xenprof_netback_start(void);
void xenprof_netback_stop(void);

#endif
