/* SPDX-License-Identifier: GPL-2.0-only */
/* The life of the one session, which ends by itself if its owner dies. */
#include <xen/cpu.h>
#include <xen/event.h>
#include <xen/tasklet.h>
#include <xen/vmap.h>

#include "common/cpu.h"
#include "common/owner.h"
#include "common/policy.h"
#include "common/ring-pages.h"
#include "common/session.h"
#include "stat/stat.h"
#include "x86/counters.h"
#include "x86/nmi.h"
#include "x86/pmu.h"

/* An overflow's NMI can arrive well after its counter is disabled. */
#define NMI_LINGER MILLISECS(100)
/* No vCPU runs on a CPU that has a tasklet queued, so the cleaner pauses. */
#define CLEANER_PAUSE MILLISECS(1)

/* Guards all of the below. Never taken in an interrupt or a CPU's timers. */
static DEFINE_SPINLOCK(lock);
static enum {
    NO_SESSION,
    OPEN,
    RUNNING,
    STOPPED,
    CLOSING
} state;
static uint64_t session_id;
static unsigned int owner_pid;
static s_time_t bind_deadline, linger_deadline;
/* Unlike cpu_online_map, this leaves out a CPU that is on its way down. */
static cpumask_t usable_cpus;

static struct timer supervisor_timer;
static struct tasklet cleaner;

static bool owner_is_gone(void)
{
    return owner_has_gone(xenprof.owner, xenprof.port, &bind_deadline);
}

static uint64_t sessions_counters(void)
{
    return xenprof.config.source == XENPROF_SOURCE_COUNTERS
               ? counters_of_all(xenprof.config.events,
                                 xenprof.config.nr_events)
               : 0;
}

static void session_stop(void)
{
    xenprof_cpus_stop(&usable_cpus);
    if ( state == RUNNING )
        xenprof_pmu_taken &= ~sessions_counters();
    state = STOPPED;
}

static void session_close(void)
{
    session_stop();
    state = CLOSING;
    linger_deadline = NOW() + NMI_LINGER;
    set_timer(&supervisor_timer, linger_deadline);
}

static void cf_check do_nothing(void *unused)
{
}

static void free_tables(void)
{
    struct sampler_cpu *cpus = xenprof.cpus;

    /* Wait for NMIs that found our callback, and then for other interrupts. */
    on_each_cpu(do_nothing, NULL, 1);
    ACCESS_ONCE(xenprof.cpus) = NULL;
    on_each_cpu(do_nothing, NULL, 1);
    vfree(cpus);
    if ( xenprof.policies )
        xenprof_policies_free(xenprof.policies);
    xenprof.policies = NULL;
}

/* Frees a few pages a call, so that no guest is held up. */
static void clear_away(void)
{
    unsigned int cpu;

    if ( !xenprof_nmi_release() )
    {
        set_timer(&supervisor_timer, NOW() + NMI_LINGER);
        return;
    }

    for ( cpu = 0; cpu < nr_cpu_ids; cpu++ )
    {
        if ( !xenprof.cpus[cpu].pages )
            continue;

        xenprof_rings_free(&xenprof.cpus[cpu]);
        set_timer(&supervisor_timer, NOW() + CLEANER_PAUSE);
        return;
    }

    free_tables();
    free_xen_event_channel(xenprof.owner, xenprof.port);
    put_domain(xenprof.owner);
    xenprof.owner = NULL;
    state = NO_SESSION;
}

static void cf_check clear_away_some(void *unused)
{
    spin_lock(&lock);
    if ( state == CLOSING )
        clear_away();
    spin_unlock(&lock);
}

static void cf_check supervise(void *unused)
{
    /* The holder may be waiting for this CPU's timers. */
    if ( !spin_trylock(&lock) )
    {
        set_timer(&supervisor_timer, NOW() + CLEANER_PAUSE);
        return;
    }

    if ( state == CLOSING )
    {
        /* This may have been on its way when the session closed. */
        if ( NOW() < linger_deadline )
            set_timer(&supervisor_timer, linger_deadline);
        else
            tasklet_schedule(&cleaner);
    }
    else if ( state != NO_SESSION )
    {
        if ( owner_is_gone() )
            session_close();
        else
            set_timer(&supervisor_timer, NOW() + OWNER_CHECK_PERIOD);
    }

    spin_unlock(&lock);
}

static int session_open(struct xenprof_op *op)
{
    struct domain *d = current->domain;
    int port;

    if ( state != NO_SESSION )
        return state == CLOSING ? -EAGAIN : -EBUSY;

    xenprof.cpus = vzalloc(nr_cpu_ids * sizeof(*xenprof.cpus));
    xenprof.policies = xzalloc(struct domain_policies);
    port = xenprof.cpus && xenprof.policies
               ? alloc_unbound_xen_event_channel(d, 0, d->domain_id, NULL)
               : -ENOMEM;
    if ( port < 0 )
    {
        free_tables();
        return port;
    }

    get_knownalive_domain(d);
    xenprof.owner = d;
    xenprof.port = op->u.open.port = port;
    op->session = ++session_id;
    owner_pid = op->u.open.pid;
    bind_deadline = NOW() + BIND_GRACE;
    state = OPEN;
    set_timer(&supervisor_timer, NOW() + OWNER_CHECK_PERIOD);

    return 0;
}

static bool config_is_valid(const struct xenprof_start_op *config)
{
    unsigned int i;

    if ( config->user_stack_bytes > XENPROF_MAX_USER_STACK_BYTES )
        return false;

    if ( config->source == XENPROF_SOURCE_TIMER )
        return config->nr_events == 1 &&
               config->events[0].period >= SECONDS(1) / XENPROF_MAX_TIMER_RATE;

    if ( config->source != XENPROF_SOURCE_COUNTERS || !config->nr_events ||
         config->nr_events > MAX_EVENTS )
        return false;

    for ( i = 0; i < config->nr_events; i++ )
    {
        const struct xenprof_counter *event = &config->events[i];

        if ( event->period < XENPROF_MIN_PERIOD ||
             event->period > XENPROF_MAX_PERIOD || !event->max_rate ||
             event->max_rate > XENPROF_MAX_RATE )
            return false;
    }

    return true;
}

static int session_start(const struct xenprof_start_op *config)
{
    if ( !config_is_valid(config) )
        return -EINVAL;

    xenprof.config = *config;

    if ( config->source == XENPROF_SOURCE_COUNTERS )
    {
        int rc = xenprof_counters_check() ?: xenprof_nmi_claim();

        if ( rc )
            return rc;
    }

    xenprof_pmu_taken |= sessions_counters();
    xenprof_cpus_start(&usable_cpus);
    state = RUNNING;

    return 0;
}

/* Siblings that smt=0 has parked are present, but never online. */
static int add_cpu(const struct xenprof_add_cpu *add)
{
    int rc;

    if ( add->cpu >= nr_cpu_ids || !cpumask_test_cpu(add->cpu, &usable_cpus) )
        return -ENODEV;

    rc = xenprof_rings_alloc(&xenprof.cpus[add->cpu], add);
    if ( !rc && state == RUNNING )
        xenprof_cpus_start(cpumask_of(add->cpu));

    return rc;
}

static void get_info(struct xenprof_info *info)
{
    *info = (struct xenprof_info){
        .nr_cpus = nr_cpu_ids,
        .cpu_khz = cpu_khz,
        .is_closing = state == CLOSING,
        .stat_pid = xenprof_stat_owner(),
    };

    if ( state == NO_SESSION || state == CLOSING )
        xenprof_pmu_probe(info);
    else
        info->owner_pid = owner_pid;

    info->time_ns = NOW();
}

static int dispatch(struct xenprof_op *op)
{
    if ( state != NO_SESSION && state != CLOSING && owner_is_gone() )
        session_close();

    if ( op->cmd == XENPROF_OP_INFO )
    {
        get_info(&op->u.info);
        return 0;
    }

    if ( op->cmd == XENPROF_OP_STAT )
        return xenprof_stat_op(op);

    if ( op->cmd == XENPROF_OP_OPEN )
        return session_open(op);

    if ( state == NO_SESSION || state == CLOSING || op->session != session_id )
        return -ESRCH;

    switch ( op->cmd )
    {
    case XENPROF_OP_ADD_CPU:
        return state == STOPPED ? -EINVAL : add_cpu(&op->u.add_cpu);

    case XENPROF_OP_START:
        return state == OPEN ? session_start(&op->u.start) : -EINVAL;

    case XENPROF_OP_STOP:
        if ( state != RUNNING )
            return -EINVAL;
        session_stop();
        return 0;

    case XENPROF_OP_CLOSE:
        session_close();
        return 0;

    case XENPROF_OP_SET_DOMAIN:
        return xenprof_set_domain(xenprof.policies, &op->u.set_domain);

    default:
        return -EOPNOTSUPP;
    }
}

int xenprof_session_op(struct xenprof_op *op)
{
    int rc;

    spin_lock(&lock);
    rc = dispatch(op);
    spin_unlock(&lock);

    return rc;
}

static void cpu_came_online(unsigned int cpu)
{
    __cpumask_set_cpu(cpu, &usable_cpus);
    xenprof_stat_cpu_changes(cpu, true);

    if ( state == RUNNING )
        xenprof_cpus_start(cpumask_of(cpu));

    if ( (state == OPEN || state == RUNNING) && !xenprof.cpus[cpu].header &&
         xenprof.cpus[0].header )
    {
        xenprof.cpus[0].header->cpus_onlined++;
        notify_via_xen_event_channel(xenprof.owner, xenprof.port);
    }
}

static int cf_check cpu_callback(struct notifier_block *block,
                                 unsigned long action, void *hcpu)
{
    unsigned int cpu = (unsigned long)hcpu;

    /* The other actions come with interrupts off, when the lock is not safe. */
    switch ( action )
    {
    case CPU_ONLINE:
    case CPU_DOWN_FAILED:
        spin_lock(&lock);
        cpu_came_online(cpu);
        spin_unlock(&lock);
        break;

    case CPU_DOWN_PREPARE:
        spin_lock(&lock);
        if ( state == RUNNING )
            xenprof_cpus_stop(cpumask_of(cpu));
        xenprof_stat_cpu_changes(cpu, false);
        __cpumask_clear_cpu(cpu, &usable_cpus);
        spin_unlock(&lock);
        break;
    }

    return NOTIFY_DONE;
}

struct notifier_block xenprof_cpu_notifier = { .notifier_call = cpu_callback };

/* No CPU may come or go between this and adding xenprof_cpu_notifier. */
void xenprof_init(unsigned int softirq)
{
    xenprof.softirq = softirq;
    cpumask_copy(&usable_cpus, &cpu_online_map);
    /* CPU 0 never goes offline. */
    init_timer(&supervisor_timer, supervise, NULL, 0);
    tasklet_init(&cleaner, clear_away_some, NULL);
    xenprof_stat_init(&lock, &usable_cpus);
}

/* Nothing may be running in the sampler, nor able to enter it. */
int xenprof_exit(void)
{
    if ( state != NO_SESSION || !xenprof_stat_exit() )
        return -EBUSY;

    kill_timer(&supervisor_timer);
    tasklet_kill(&cleaner);

    return 0;
}
