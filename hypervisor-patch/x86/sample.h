/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Taking one sample. This runs in NMIs, so it takes no lock, allocates nothing
 * and touches no guest memory. The cheapest case is inline; sample.c has the
 * rest.
 */
#ifndef XENPROF_SAMPLE_H
#define XENPROF_SAMPLE_H

#include "common/state.h"

void xenprof_count_lost(struct sampler_cpu *c, unsigned int event,
                        unsigned long weight);
void xenprof_sample_slowly(struct sampler_cpu *c,
                           const struct cpu_user_regs *regs, unsigned int event,
                           unsigned int weight, unsigned int irq_depth);

/* Have @v's state copied for @sample, if its domain's is wanted. */
void xenprof_want_capture(struct sampler_cpu *c, struct vcpu *v,
                          struct xenprof_sample *sample);

static inline unsigned long sampled_address_space(const struct vcpu *v)
{
    return is_hvm_vcpu(v) ? v->arch.hvm.guest_cr[3] & PADDR_MASK & PAGE_MASK
                          : pagetable_get_paddr(v->arch.guest_table);
}

/* All that is known of a sample before looking at what was running. */
static always_inline struct xenprof_sample
begin_sample(const struct sampler_cpu *c, const struct vcpu *v,
             unsigned int event, unsigned int weight)
{
    return (struct xenprof_sample){
        .time_ns = scale_tsc(c, rdtsc()) + ACCESS_ONCE(c->clock_offset),
        .domid = v->domain->domain_id,
        .vcpu = v->vcpu_id,
        .event = event,
        .weight = weight,
    };
}

static always_inline void describe_pv_guest(const struct cpu_user_regs *regs,
                                            const struct vcpu *v,
                                            struct xenprof_sample *sample)
{
    sample->ip = regs->rip;
    sample->address_space = pagetable_get_paddr(v->arch.guest_table);
    sample->layer =
        guest_kernel_mode(v, regs) ? XENPROF_LAYER_KERNEL : XENPROF_LAYER_USER;
}

/* @irq_depth is how many interrupts deep the sampler itself is. */
static always_inline void
xenprof_sample(struct sampler_cpu *c, const struct cpu_user_regs *regs,
               unsigned int event, unsigned int weight, unsigned int irq_depth)
{
    const struct vcpu *v = current;
    struct xenprof_sample sample;

    /* is_hvm_vcpu() would add a fence, which is needless here. */
    if ( regs != guest_cpu_user_regs() ||
         (v->domain->options & XEN_DOMCTL_CDF_hvm) ||
         xenprof.policies->copy[v->domain->domain_id] ||
         (xenprof.config.events[event].flags & XENPROF_COUNTER_SKIP_ALL) ||
         unlikely(c->samples.contiguous < sizeof(sample)) )
    {
        xenprof_sample_slowly(c, regs, event, weight, irq_depth);
        return;
    }

    c->header->taken++;
    sample = begin_sample(c, v, event, weight);
    describe_pv_guest(regs, v, &sample);
    *(struct xenprof_sample *)c->samples.next = sample;
    ring_commit(&c->samples, &c->header->sample_prod, sizeof(sample));
}

#endif /* XENPROF_SAMPLE_H */
