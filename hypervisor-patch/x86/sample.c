/* SPDX-License-Identifier: GPL-2.0-only */
/* Samples of Xen, of HVM guests, and of guests whose state is wanted. */
#include <xen/kernel.h>
#include <xen/softirq.h>

#include <asm/apic.h>
#include <asm/hvm/nestedhvm.h>

#include "x86/cause.h"
#include "x86/operation.h"
#include "x86/sample.h"

void xenprof_count_lost(struct sampler_cpu *c, unsigned int event,
                        unsigned long weight)
{
    c->header->lost++;
    if ( !event )
        c->header->lost_weight += weight;
}

void xenprof_want_capture(struct sampler_cpu *c, struct vcpu *v,
                          struct xenprof_sample *sample)
{
    unsigned int copy = xenprof.policies->copy[sample->domid];

    if ( likely(!copy) || (sample->layer == XENPROF_LAYER_USER &&
                           copy == XENPROF_COPY_KERNEL_STACK) )
        return;

    /* All samples of one stay in Xen share a capture. */
    if ( c->capture_vcpu != v )
    {
        c->capture_id = (c->capture_id + 1) ?: 1;
        c->capture_vcpu = v;
        c->control_call = 0;
    }

    /* The first, as a debug Xen spoils the argument once the call is over. */
    if ( sample->cause.kind == XENPROF_CAUSE_HYPERCALL && !c->control_call )
        note_operation(c, sample->cause);

    sample->capture = c->capture_id;
    raise_softirq(xenprof.softirq);
}

#ifdef CONFIG_HVM
/* Xen's only STGI on an empty stack is the one after VMRUN. */
static bool follows_stgi(const struct cpu_user_regs *regs)
{
    const uint8_t *code = _p(regs->rip - 3);

    return regs->rsp == (unsigned long)guest_cpu_user_regs() &&
           is_kernel_text(code) && code[0] == 0x0f && code[1] == 0x01 &&
           code[2] == 0xdc;
}

/* Returns false if it was Xen that was running. */
static bool describe_hvm_guest(const struct cpu_user_regs *regs, struct vcpu *v,
                               struct xenprof_sample *sample)
{
    unsigned int cpl;

    if ( regs == guest_cpu_user_regs() )
    {
        /* VMX's exit handler called us, so the VMCS is loaded. */
        sample->ip = regs->rip;
        cpl = vmx_get_cpl();
    }
    else if ( follows_stgi(regs) )
    {
        /* SVM holds the event back until here; the guest is in the VMCB. */
        const struct vmcb_struct *vmcb = v->arch.hvm.svm.vmcb;

        if ( vmcb->exitcode != VMEXIT_NMI && vmcb->exitcode != VMEXIT_INTR )
            return false;

        sample->ip = vmcb->rip;
        cpl = vmcb_get_cpl(vmcb);
        if ( paging_mode_hap(v->domain) )
            sample->address_space = vmcb_get_cr3(vmcb) & PADDR_MASK & PAGE_MASK;
    }
    else
        return false;

    sample->layer = cpl == 3 ? XENPROF_LAYER_USER : XENPROF_LAYER_KERNEL;

    /* A nested guest's address would get a name from the wrong kernel. */
    if ( nestedhvm_enabled(v->domain) && nestedhvm_vcpu_in_guestmode(v) )
        sample->ip = 0;

    return true;
}
#else
#define describe_hvm_guest(regs, v, sample) false
#endif

static void copy_xen_stack(struct ring *ring, const struct cpu_user_regs *regs,
                           struct xenprof_sample *sample)
{
    const struct xenprof_xen_stack stack = { .sp = regs->rsp, .bp = regs->rbp };
    /* Around SYSCALL and SYSRET, the stack pointer is the guest's. */
    unsigned int size = is_live_stack(regs->rsp)
                            ? (unsigned long)guest_cpu_user_regs() - regs->rsp
                            : 0;

    /* In a nearly full ring the sample is worth more than its stack. */
    if ( !ring_has_room(ring, sizeof(*sample) + sizeof(stack) + size) )
        return;

    ring_write(ring, sizeof(*sample), &stack, sizeof(stack));
    ring_write(ring, sizeof(*sample) + sizeof(stack), _p(regs->rsp), size);
    sample->xen_stack_bytes = sizeof(stack) + size;
}

static void describe_xen(struct sampler_cpu *c,
                         const struct cpu_user_regs *regs,
                         struct xenprof_sample *sample, unsigned int irq_depth)
{
    sample->layer = XENPROF_LAYER_XEN;
    sample->ip = xenprof_resolve_thunk(regs);
    sample->cause = xenprof_cause(regs, sample->ip, irq_depth);

    if ( xenprof.config.xen_stacks )
        copy_xen_stack(&c->samples, regs, sample);
}

void xenprof_sample_slowly(struct sampler_cpu *c,
                           const struct cpu_user_regs *regs, unsigned int event,
                           unsigned int weight, unsigned int irq_depth)
{
    struct vcpu *v = current;
    /* Built aside, so that nothing is read back from where dom0 can write. */
    struct xenprof_sample sample = begin_sample(c, v, event, weight);

    if ( unlikely(ACCESS_ONCE(c->waits.writing)) )
        return;

    if ( is_hvm_vcpu(v) )
    {
        sample.address_space = v->arch.hvm.guest_cr[3] & PADDR_MASK & PAGE_MASK;
        if ( !describe_hvm_guest(regs, v, &sample) )
            describe_xen(c, regs, &sample, irq_depth);
    }
    else if ( regs == guest_cpu_user_regs() )
        describe_pv_guest(regs, v, &sample);
    else
    {
        sample.address_space = pagetable_get_paddr(v->arch.guest_table);
        describe_xen(c, regs, &sample, irq_depth);
    }

    /* The counters can tell only rings apart, and a PV kernel runs in ring 3.
     */
    if ( xenprof.config.events[event].flags &
         XENPROF_COUNTER_SKIP(sample.layer) )
        return;

    c->header->taken++;

    if ( !ring_has_room(&c->samples, sizeof(sample)) )
    {
        xenprof_count_lost(c, event, weight);
        return;
    }

    if ( XENPROF_CAUSE_IS_DOMAINS(sample.cause.kind) )
        xenprof_want_capture(c, v, &sample);

    /* With interrupts off, Xen may be past its last look at softirqs. */
    if ( sample.capture && sample.layer == XENPROF_LAYER_XEN &&
         !(regs->eflags & X86_EFLAGS_IF) )
    {
        send_IPI_self(EVENT_CHECK_VECTOR);
        /* Xen may have just found the ICR idle, for an IPI of its own. */
        apic_wait_icr_idle();
    }

    ring_write(&c->samples, 0, &sample, sizeof(sample));
    ring_commit(&c->samples, &c->header->sample_prod,
                sizeof(sample) + sample.xen_stack_bytes);
}
