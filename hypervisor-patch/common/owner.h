/* SPDX-License-Identifier: GPL-2.0-only */
/* Telling that the process which asked for something has ended. */
#ifndef XENPROF_OWNER_H
#define XENPROF_OWNER_H

#include <xen/event.h>

#define OWNER_CHECK_PERIOD MILLISECS(250)
#define BIND_GRACE SECONDS(5)

/* The kernel closes a process's event channels however the process ends. */
static inline bool owner_has_gone(struct domain *d, evtchn_port_t port,
                                  s_time_t *bind_deadline)
{
    if ( d->is_dying )
        return true;

    if ( evtchn_from_port(d, port)->state != ECS_INTERDOMAIN )
        return NOW() > *bind_deadline;

    *bind_deadline = 0;

    return false;
}

#endif /* XENPROF_OWNER_H */
