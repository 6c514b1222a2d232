/* SPDX-License-Identifier: GPL-2.0-only */
/* Listing the time that each vCPU has spent in each state. */
#include <xen/guest_access.h>

#include "common/runstates.h"
#include "common/schedule.h"

/* Returns 1 when the caller's array is full. */
static int put_runstate(struct xenprof_runstates *list, unsigned int room,
                        const struct vcpu *v)
{
    struct xenprof_runstate entry = { .domid = v->domain->domain_id,
                                      .vcpu = v->vcpu_id };
    struct vcpu_runstate_info state;
    XEN_GUEST_HANDLE_PARAM(void)
    to = guest_handle_from_ptr(_p(list->entries + list->count * sizeof(entry)),
                               void);

    if ( (((unsigned int)entry.domid << 16) | entry.vcpu) < list->first )
        return 0;

    vcpu_runstate_get(v, &state);
    entry.cpu = v->processor;
    entry.state = state.state;
    entry.held = xenprof_held_by(v);
    entry.since_ns = state.state_entry_time;
    entry.running_ns = state.time[RUNSTATE_running];
    entry.runnable_ns = state.time[RUNSTATE_runnable];
    entry.blocked_ns = state.time[RUNSTATE_blocked];
    entry.offline_ns = state.time[RUNSTATE_offline];

    if ( copy_to_guest(to, &entry, 1) )
        return -EFAULT;

    return ++list->count == room;
}

int xenprof_list_runstates(struct xenprof_runstates *list)
{
    unsigned int cpu, room = list->count;
    struct domain *d;
    const struct vcpu *v;
    int rc = 0;

    if ( !room || room > XENPROF_MAX_RUNSTATES )
        return -EINVAL;

    list->count = 0;
    list->time_ns = NOW();

    rcu_read_lock(&domlist_read_lock);
    for_each_domain (d)
    {
        if ( d->domain_id < (list->first >> 16) )
            continue;

        for ( v = d->vcpu[0]; v && !rc; v = v->next_in_list )
            rc = put_runstate(list, room, v);
    }
    rcu_read_unlock(&domlist_read_lock);

    for_each_online_cpu (cpu)
        if ( !rc )
            rc = put_runstate(list, room, idle_vcpu[cpu]);

    return min(rc, 0);
}
