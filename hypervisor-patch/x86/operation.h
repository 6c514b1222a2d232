/* SPDX-License-Identifier: GPL-2.0-only */
/* What a hypercall of the control domain does, and to which guest. */
#ifndef XENPROF_OPERATION_H
#define XENPROF_OPERATION_H

#include <xen/sched.h>

#include <public/domctl.h>
#include <public/memory.h>
#include <public/sysctl.h>

#include "x86/guest-memory.h"

/* In the NMI, keep the argument that tells, if the hypercall has one. */
static inline void note_operation(struct sampler_cpu *c,
                                  struct xenprof_cause cause)
{
    const struct cpu_user_regs *regs = guest_cpu_user_regs();

    switch ( cause.number )
    {
    case __HYPERVISOR_domctl:
    case __HYPERVISOR_sysctl:
        c->control_op = regs->rdi;
        break;

    case __HYPERVISOR_mmu_update: /* how a PV dom0 maps a guest's pages */
        c->control_op = regs->r10;
        break;

    case __HYPERVISOR_memory_op: /* the address of the domid itself */
        if ( cause.detail == XENMEM_populate_physmap )
            c->control_op =
                regs->rsi + offsetof(struct xen_memory_reservation, domid);
        else if ( cause.detail == XENMEM_add_to_physmap_batch )
            c->control_op =
                regs->rsi + offsetof(struct xen_add_to_physmap_batch, u);
        else
            return;
        break;

    default:
        return;
    }

    c->control_call = cause.number;
}

/* In the capture that follows, read what it points to. */
static inline void read_operation(const struct sampler_cpu *c,
                                  struct guest_walk *walk,
                                  struct xenprof_capture *capture)
{
    unsigned long argument = c->control_op, head = 0, target = 0;
    bool is_read = true;

    BUILD_BUG_ON(offsetof(struct xen_domctl, cmd) ||
                 offsetof(struct xen_sysctl, cmd) ||
                 offsetof(struct xen_domctl, domain) != sizeof(head));

    /* Another domain's would be refused, and could name any target. */
    if ( !is_control_domain(walk->domain) )
        return;

    switch ( c->control_call )
    {
    case __HYPERVISOR_domctl:
        is_read = read_guest_word(walk, argument + sizeof(head), &target);
        fallthrough;
    case __HYPERVISOR_sysctl:
        is_read = is_read && read_guest_word(walk, argument, &head);
        break;

    case __HYPERVISOR_mmu_update:
        target = argument;
        break;

    case __HYPERVISOR_memory_op:
        is_read = read_guest_word(walk, argument & ~7UL, &target);
        target >>= 8 * (argument & 7);
        break;
    }

    if ( !is_read )
        return;

    capture->operation = min((uint32_t)head, XENPROF_UNKNOWN + 0U);
    capture->target = (domid_t)target < DOMID_FIRST_RESERVED ? target : 0;
    capture->flags |= XENPROF_CAPTURE_OPERATION;
}

#endif /* XENPROF_OPERATION_H */
