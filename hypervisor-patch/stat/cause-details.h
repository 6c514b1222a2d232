/* SPDX-License-Identifier: GPL-2.0-only */
/* The details of hypercalls and exits, for samples and exact counts alike. */
#ifndef XENPROF_CAUSE_DETAILS_H
#define XENPROF_CAUSE_DETAILS_H

#include <xen/hypercall.h>

#include <public/hvm/e820.h>

#include "common/state.h"

#define NR_HYPERCALL_SLOTS 64

/* The hypercalls whose first argument is an operation. */
#define CALLS_WITH_OPERATIONS                                                  \
    (1UL << __HYPERVISOR_memory_op | 1UL << __HYPERVISOR_grant_table_op |      \
     1UL << __HYPERVISOR_sched_op | 1UL << __HYPERVISOR_event_channel_op |     \
     1UL << __HYPERVISOR_vcpu_op | 1UL << __HYPERVISOR_physdev_op |            \
     1UL << __HYPERVISOR_hvm_op | 1UL << __HYPERVISOR_xen_version)

static always_inline uint16_t hypercall_detail(unsigned long number,
                                               unsigned long argument)
{
    if ( number >= NR_HYPERCALL_SLOTS ||
         !((CALLS_WITH_OPERATIONS >> number) & 1) )
        return XENPROF_UNKNOWN;

    /* memory_op and grant_table_op continue through the upper bits. */
    return argument &
           (number == __HYPERVISOR_memory_op ? MEMOP_CMD_MASK : 0xfff);
}

#ifdef CONFIG_HVM
static inline uint16_t msr_detail(uint32_t msr, unsigned int flags)
{
    static const uint32_t ranges[] = { XENPROF_MSR_RANGES };
    unsigned int i;

    for ( i = 0; i < ARRAY_SIZE(ranges); i++ )
        if ( !((msr - ranges[i]) >> XENPROF_MSR_RANGE_BITS) )
            return flags | i << XENPROF_MSR_RANGE_BITS | (msr - ranges[i]);

    return XENPROF_UNKNOWN;
}

/* The VGA window, and the least that the toolstack leaves for devices. */
static inline uint16_t mmio_detail(paddr_t address)
{
    return (address >= 0xa0000 && address < 0xc0000) ||
                   (address >= HVM_BELOW_4G_MMIO_START && address < GB(4))
               ? address >> XENPROF_MMIO_SHIFT
               : XENPROF_UNKNOWN;
}

static inline uint16_t svm_detail(const struct vmcb_struct *vmcb)
{
    switch ( vmcb->exitcode )
    {
    case VMEXIT_IOIO:
        return vmcb->exitinfo1 >> 16;

    case VMEXIT_MSR:
        return msr_detail(guest_cpu_user_regs()->rcx,
                          vmcb->exitinfo1 ? XENPROF_MSR_WRITE : 0);

    case VMEXIT_NPF:
        return mmio_detail(vmcb->exitinfo2);

    default:
        return XENPROF_UNKNOWN;
    }
}

static inline uint16_t vmx_detail(unsigned int reason, bool regs_are_saved)
{
    unsigned long value;

    switch ( reason )
    {
    case EXIT_REASON_IO_INSTRUCTION:
        __vmread(EXIT_QUALIFICATION, &value);
        return value >> 16;

    case EXIT_REASON_MSR_READ:
    case EXIT_REASON_MSR_WRITE:
        /* Unlike SVM, VMX lets an NMI in before %rcx has been saved. */
        return regs_are_saved ? msr_detail(guest_cpu_user_regs()->rcx, 0)
                              : XENPROF_UNKNOWN;

    case EXIT_REASON_EPT_VIOLATION:
    case EXIT_REASON_EPT_MISCONFIG:
        __vmread(GUEST_PHYSICAL_ADDRESS, &value);
        return mmio_detail(value);

    default:
        return XENPROF_UNKNOWN;
    }
}
#endif /* CONFIG_HVM */

#endif /* XENPROF_CAUSE_DETAILS_H */
