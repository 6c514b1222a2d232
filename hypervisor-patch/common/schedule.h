/* SPDX-License-Identifier: GPL-2.0-only */
/* Watching the scheduler, from the softirqs that enter it. */
#ifndef XENPROF_SCHEDULE_H
#define XENPROF_SCHEDULE_H

#include <xen/softirq.h>

#include "common/state.h"

/* @handlers is Xen's table. No other CPU may be running softirqs. */
void xenprof_schedule_attach(softirq_handler *handlers);
void xenprof_schedule_detach(softirq_handler *handlers);

/* These run on @c's own CPU, with interrupts off. */
void xenprof_schedule_start(struct sampler_cpu *c);
void xenprof_schedule_tick(struct sampler_cpu *c);
void xenprof_schedule_stop(struct sampler_cpu *c);

/* One of XENPROF_HELD_*. */
static inline unsigned int xenprof_held_by(const struct vcpu *v)
{
    unsigned long flags = ACCESS_ONCE(v->pause_flags);

    if ( flags & VPF_blocked_in_xen )
        return XENPROF_HELD_IN_XEN;

    /* credit2 parks a vCPU that is over its cap, and credit pauses it alone. */
    if ( (flags & ~(VPF_blocked | VPF_parked)) ||
         atomic_read(&v->domain->pause_count) )
        return XENPROF_HELD_OTHER;

    return flags & VPF_blocked ? XENPROF_HELD_BLOCKED : XENPROF_HELD_NOT;
}

#endif /* XENPROF_SCHEDULE_H */
