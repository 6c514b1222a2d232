/* SPDX-License-Identifier: GPL-2.0-only */
/* Exact counting, which ends by itself if its owner dies. */
#include <xen/tasklet.h>
#include <xen/vmap.h>

#include "common/owner.h"
#include "stat/cpu.h"
#include "stat/stat.h"
#include "stat/wrappers.h"

/* The session's. The lock guards all of the below. */
static spinlock_t *lock;
static const cpumask_t *usable_cpus;

static struct timer supervisor_timer;
static struct tasklet cleaner;
static struct domain *owner; /* NULL unless it is open */
static evtchn_port_t port;
static s_time_t bind_deadline;
static unsigned int owner_pid;
static uint64_t id;

static int stat_open(struct xenprof_op *op)
{
    struct domain *d = current->domain;
    struct xenprof_info info = { 0 };
    int rc;

    if ( xenprof_stat_owner() || owner )
        return -EBUSY;

    rc = alloc_unbound_xen_event_channel(d, 0, d->domain_id, NULL);
    if ( rc < 0 )
        return rc;

    get_knownalive_domain(d);
    owner = d;
    port = op->u.stat.port = rc;
    bind_deadline = NOW() + BIND_GRACE;
    owner_pid = op->u.stat.pid;
    op->session = ++id;
    set_timer(&supervisor_timer, NOW() + OWNER_CHECK_PERIOD);

    xenprof_pmu_probe(&info);
    op->u.stat.pmu = info.pmu;

    return 0;
}

static int take_events(const struct xenprof_stat *op)
{
    struct xenprof_info info = { 0 };
    unsigned int i;

    if ( op->count > XENPROF_STAT_EVENTS )
        return -EINVAL;

    if ( op->count )
        xenprof_pmu_probe(&info);
    if ( !xenprof_pmu_accepts(op->events, op->count, info.pmu.free_counters) )
        return -EINVAL;

    xenprof_counting.nr_events = op->count;
    for ( i = 0; i < op->count; i++ )
    {
        xenprof_counting.events[i] = op->events[i];
        xenprof_counting.events[i].flags |= COUNTER_IS_SILENT;
    }

    return 0;
}

static uint64_t own_counters(void)
{
    return counters_of_all(xenprof_counting.events, xenprof_counting.nr_events);
}

static void stat_sync(struct xenprof_stat *op)
{
    unsigned int cpu;

    on_selected_cpus(usable_cpus, xenprof_stat_sync_here, NULL, 1);
    op->time_ns = NOW();
    op->lost = 0;
    for ( cpu = 0; cpu < nr_cpu_ids; cpu++ )
        op->lost += xenprof_counting.cpus[cpu].lost;
}

static int stat_start(struct xenprof_stat *op)
{
    struct stat_cpu *cpus;
    int rc = xenprof_tallies_reserve(0) ?: take_events(op);

    if ( rc )
        return rc;

    cpus = vzalloc(nr_cpu_ids * sizeof(*cpus));
    rc = cpus ? xenprof_wrappers_attach(&op->unseen) : -ENOMEM;
    if ( rc )
    {
        vfree(cpus);
        return rc;
    }

    xenprof_pmu_taken |= own_counters();
    ACCESS_ONCE(xenprof_counting.cpus) = cpus;
    stat_sync(op);

    return 0;
}

static void cf_check do_nothing(void *unused)
{
}

static int stat_close(void)
{
    struct stat_cpu *cpus = xenprof_counting.cpus;

    if ( cpus )
    {
        int rc = xenprof_wrappers_detach();

        if ( rc )
            return rc;

        on_selected_cpus(usable_cpus, xenprof_stat_stop_here, NULL, 1);
        xenprof_pmu_taken &= ~own_counters();

        /* A wrapper may have been under way. */
        ACCESS_ONCE(xenprof_counting.cpus) = NULL;
        on_each_cpu(do_nothing, NULL, 1);
        vfree(cpus);
    }

    xenprof_tallies_free();
    free_xen_event_channel(owner, port);
    put_domain(owner);
    owner = NULL;

    return 0;
}

int xenprof_stat_op(struct xenprof_op *op)
{
    struct xenprof_stat *stat = &op->u.stat;

    if ( stat->action == XENPROF_STAT_OPEN )
        return stat_open(op);

    if ( !owner || op->session != id )
        return -ESRCH;

    if ( stat->action == XENPROF_STAT_RESERVE )
        return xenprof_tallies_reserve(stat->count);

    if ( stat->action == XENPROF_STAT_CLOSE )
        return stat_close();

    if ( !xenprof_counting.cpus )
        return stat->action == XENPROF_STAT_START ? stat_start(stat) : -EINVAL;

    switch ( stat->action )
    {
    case XENPROF_STAT_SYNC:
        stat_sync(stat);
        return 0;

    case XENPROF_STAT_READ:
        return xenprof_tallies_read(stat);

    case XENPROF_STAT_FORGET:
        if ( stat->domid >= DOMID_FIRST_RESERVED )
            return -EINVAL;
        xenprof_tallies_hide(stat->domid);
        stat_sync(stat);
        /* A CPU on its way down may still be delivering an event. */
        on_each_cpu(do_nothing, NULL, 1);
        xenprof_tallies_recycle();
        return 0;

    default:
        return -EINVAL;
    }
}

static bool is_abandoned(void)
{
    return owner && owner_has_gone(owner, port, &bind_deadline);
}

unsigned int xenprof_stat_owner(void)
{
    if ( is_abandoned() )
        stat_close();

    return owner ? owner_pid : 0;
}

static void cf_check clear_away(void *unused)
{
    spin_lock(lock);
    xenprof_stat_owner();
    spin_unlock(lock);
}

/* A timer may run under locks that closing takes, so a tasklet does that. */
static void cf_check supervise(void *unused)
{
    bool goes_on = true;

    if ( spin_trylock(lock) )
    {
        if ( is_abandoned() )
            tasklet_schedule(&cleaner);
        goes_on = owner;
        spin_unlock(lock);
    }

    if ( goes_on )
        set_timer(&supervisor_timer, NOW() + OWNER_CHECK_PERIOD);
}

void xenprof_stat_init(spinlock_t *sessions_lock, const cpumask_t *cpus)
{
    lock = sessions_lock;
    usable_cpus = cpus;
    init_timer(&supervisor_timer, supervise, NULL, 0);
    tasklet_init(&cleaner, clear_away, NULL);
}

bool xenprof_stat_exit(void)
{
    if ( owner )
        return false;

    kill_timer(&supervisor_timer);
    tasklet_kill(&cleaner);

    return true;
}

void xenprof_stat_cpu_changes(unsigned int cpu, bool is_usable)
{
    if ( xenprof_counting.cpus )
        on_selected_cpus(cpumask_of(cpu),
                         is_usable ? xenprof_stat_sync_here
                                   : xenprof_stat_stop_here,
                         NULL, 1);
}
