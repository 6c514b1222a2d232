/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Choosing waits in proportion to their length. Each chance is fixed before the
 * wait is seen, and a sample weighs its wait divided by that chance.
 */
#include "off-cpu/waits.h"
#include "x86/cause.h"
#include "x86/sample.h"

/* The period doubles whenever a CPU is so many more samples ahead. */
#define SAMPLES_PER_DOUBLING 4
#define MAX_DOUBLINGS 20

/* The slot that has @tag, or else the one to give it. */
struct departure *xenprof_find_departure(struct departure *set, uint32_t tag)
{
    struct departure *slot, *oldest = set;

    for ( slot = set; slot < set + WAIT_WAYS; slot++ )
    {
        if ( slot->vcpu == tag || !slot->vcpu )
            return slot;
        if ( (int32_t)(slot->stint - oldest->stint) < 0 )
            oldest = slot;
    }

    return oldest;
}

/* The vCPU has not run since the exit that sent it to its device model. */
static struct xenprof_cause qemu_cause(const struct vcpu *v)
{
    struct xenprof_cause cause = { .kind = XENPROF_CAUSE_QEMU };
#ifdef CONFIG_HVM
    unsigned long reason, port, address;
    bool is_port, is_memory;

    /* A failed VMREAD is a BUG, so only on the way back to the guest. */
    if ( xenprof_outermost_call((unsigned long)&port) != do_softirq )
        return cause;

    if ( cpu_has_svm )
    {
        const struct vmcb_struct *vmcb = v->arch.hvm.svm.vmcb;

        is_port = vmcb->exitcode == VMEXIT_IOIO;
        is_memory = vmcb->exitcode == VMEXIT_NPF;
        port = vmcb->exitinfo1;
        address = vmcb->exitinfo2;
    }
    else
    {
        __vmread(VM_EXIT_REASON, &reason);
        __vmread(EXIT_QUALIFICATION, &port);
        is_port = (uint16_t)reason == EXIT_REASON_IO_INSTRUCTION;
        is_memory = (uint16_t)reason == EXIT_REASON_EPT_VIOLATION;
        address = 0;
        if ( is_memory )
            __vmread(GUEST_PHYSICAL_ADDRESS, &address);
    }

    if ( is_memory && !(address >> 47) )
        return xenprof_qemu_memory(address);

    if ( is_port )
    {
        cause.kind = XENPROF_CAUSE_QEMU_PORT;
        cause.number = port >> 16;
    }
#endif

    return cause;
}

/* Returns the time that a sample of this wait stands for, or 0 for none. */
static uint64_t choose(struct cpu_waits *w, uint32_t length, s_time_t now)
{
    uint64_t interval = xenprof.config.wait_interval_us * MICROSECS(1);
    uint64_t ns =
        length * (((uint64_t)WAIT_SURE_TICKS << WAIT_TIME_SHIFT) / w->gap);
    uint64_t ahead = max(w->paid_until, now) - now, period;

    if ( !length || !interval )
        return 0;

    period = interval / XENPROF_SAMPLES_PER_WAIT
             << min_t(uint64_t, ahead / interval / SAMPLES_PER_DOUBLING,
                      MAX_DOUBLINGS);
    if ( ns <= wait_random(w, period) )
        return 0;

    w->paid_until = now + ahead + interval;

    return max(ns, period);
}

/* A wait that finds no room is left out. Reports share the total out. */
static void put_sample(struct sampler_cpu *c, struct vcpu *v,
                       struct xenprof_cause cause, uint64_t ns)
{
    struct xenprof_sample sample = begin_sample(c, v, 0, 0);

    sample.ip = ns;
    sample.cause = cause;
    sample.address_space = sampled_address_space(v);

    ACCESS_ONCE(c->waits.writing) = true;
    barrier();

    if ( ring_has_room(&c->samples, sizeof(sample)) )
    {
        xenprof_want_capture(c, v, &sample);
        ring_write(&c->samples, 0, &sample, sizeof(sample));
        ring_commit(&c->samples, &c->header->sample_prod, sizeof(sample));
    }

    barrier();
    ACCESS_ONCE(c->waits.writing) = false;
}

void xenprof_sample_wait(struct sampler_cpu *c)
{
    struct cpu_waits *w = &c->waits;
    struct vcpu *v = current;
    uint32_t tag = vcpu_tag(v), runnable, offline, held;
    struct departure left = *xenprof_find_departure(departure_set(tag), tag);
    s_time_t now = v->runstate.state_entry_time;
    uint64_t ns;

    runnable = (v->runstate.time[RUNSTATE_runnable] >> WAIT_TIME_SHIFT) -
               left.runnable;
    offline =
        (v->runstate.time[RUNSTATE_offline] >> WAIT_TIME_SHIFT) - left.offline;
    held = left.stint & WAIT_HELD_MASK;

    /* Another CPU may be taking the slot, or a new domain have the old's id. */
    if ( c->records_stints && left.vcpu == tag &&
         (uint64_t)runnable + offline <=
             (uint32_t)((now >> WAIT_TIME_SHIFT) - (left.stint - held)) )
    {
        if ( (ns = choose(w, runnable, now)) )
            put_sample(c, v,
                       (struct xenprof_cause){ .kind = XENPROF_CAUSE_WAITING },
                       ns);

        if ( held == XENPROF_HELD_NOT && (ns = choose(w, offline, now)) )
            put_sample(c, v,
                       (struct xenprof_cause){ .kind = XENPROF_CAUSE_CAPPED },
                       ns);

        if ( held == XENPROF_HELD_IN_XEN && is_hvm_vcpu(v) &&
             (ns = choose(w, offline, now)) )
            put_sample(c, v, qemu_cause(v), ns);
    }

    w->looks = false;
}
