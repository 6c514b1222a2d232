/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Watching the scheduler, from the softirqs that enter it.
 *
 * A context switch does not return, so nothing of ours can follow one. But
 * every vCPU leaves its CPU through these softirqs, and until then its runstate
 * tells when it came, and how long it had waited.
 */
#include "common/ring-pages.h"
#include "common/schedule.h"
#include "off-cpu/waits.h"
#include "stat/cpu.h"

static softirq_handler xens_schedule, xens_sched_slave;

/* Records are of one size, which divides a page's. So none is ever split. */
static always_inline void put_stint(struct sampler_cpu *c, unsigned int domid,
                                    const struct vcpu *v, s_time_t start)
{
    struct xenprof_stint *stint = c->stints.next;

    BUILD_BUG_ON(PAGE_SIZE % sizeof(*stint));

    stint->start_ns = start;
    stint->runnable_ns = v->runstate.time[RUNSTATE_runnable];
    stint->offline_ns = v->runstate.time[RUNSTATE_offline];
    stint->running_ns = v->runstate.time[RUNSTATE_running];
    stint->domid = domid;
    stint->vcpu = v->vcpu_id;
    stint->previous_held = c->held;
    ring_commit(&c->stints, &c->header->stint_prod, sizeof(*stint));
}

/* The ring's last record is kept to say when a loss began. */
static noinline void put_stint_slowly(struct sampler_cpu *c, unsigned int domid,
                                      const struct vcpu *v, s_time_t start)
{
    unsigned int room =
        xenprof_ring_room(&c->stints) / sizeof(struct xenprof_stint);

    if ( room < 2 && domid != XENPROF_STINT_STOPPED )
    {
        c->header->stints_lost++;
        domid = XENPROF_STINT_LOST;
    }

    if ( room )
        put_stint(c, domid, v, start);

    xenprof_rings_signal(c);
}

static always_inline void note_stint(struct sampler_cpu *c,
                                     const struct vcpu *v)
{
    s_time_t start = v->runstate.state_entry_time;

    if ( start == c->stint_start && v == c->stint_vcpu )
        return;

    c->stint_start = start;
    c->stint_vcpu = v;

    if ( likely(c->stints.contiguous >= 2 * sizeof(struct xenprof_stint)) )
        put_stint(c, v->domain->domain_id, v, start);
    else
        put_stint_slowly(c, v->domain->domain_id, v, start);
}

/*
 * The current vCPU may be about to lose this CPU, or may keep it. Its state is
 * still loaded, and no lock is held.
 */
static void before_schedule(void)
{
    const struct vcpu *v = current;
    struct sampler_cpu *c;

    /* Stopping is by an IPI. */
    local_irq_disable();
    c = this_sampler_cpu();
    if ( c && c->records_stints )
    {
        note_stint(c, v);
        c->held = xenprof_held_by(v);
        xenprof_note_departure(c, v);
    }
    xenprof_stat_note_scheduling();
    local_irq_enable();
}

static void cf_check schedule_softirq(void)
{
    before_schedule();
    xens_schedule();
}

/* With core scheduling, a CPU also switches at its sibling's request. */
static void cf_check sched_slave_softirq(void)
{
    before_schedule();
    xens_sched_slave();
}

void xenprof_schedule_attach(softirq_handler *handlers)
{
    xens_schedule = xchg(&handlers[SCHEDULE_SOFTIRQ], schedule_softirq);
    xens_sched_slave =
        xchg(&handlers[SCHED_SLAVE_SOFTIRQ], sched_slave_softirq);
}

void xenprof_schedule_detach(softirq_handler *handlers)
{
    handlers[SCHEDULE_SOFTIRQ] = xens_schedule;
    handlers[SCHED_SLAVE_SOFTIRQ] = xens_sched_slave;
}

void xenprof_schedule_start(struct sampler_cpu *c)
{
    c->records_stints = c->stints.size;
    c->stint_vcpu = NULL;
    c->held = XENPROF_HELD_OTHER;
}

/* A stint that never enters the scheduler has to be told of too. */
void xenprof_schedule_tick(struct sampler_cpu *c)
{
    /* An IPI can come in mid-switch, when the state is that of leaving. */
    if ( c->records_stints && current->runstate.state == RUNSTATE_running )
        note_stint(c, current);
}

void xenprof_schedule_stop(struct sampler_cpu *c)
{
    xenprof_schedule_tick(c);
    if ( c->records_stints )
        put_stint_slowly(c, XENPROF_STINT_STOPPED, current, NOW());
    c->records_stints = false;
}
