/* SPDX-License-Identifier: GPL-2.0-only */
/* Finding, listing and reusing the vCPUs' tallies. */
#include <xen/guest_access.h>
#include <xen/vmap.h>

#include "stat/tally.h"

#define MAX_DETAILED_KEYS 160
#define MAX_NUMBERED_KEYS 240
#define NR_BUCKETS 512
/* So that no hypercall takes long. */
#define TALLIES_AT_ONCE 32

/* Guards taking a spare, which may happen in an interrupt. */
static DEFINE_SPINLOCK(lock);
static struct tallies {
    struct tally *buckets[NR_BUCKETS];
    unsigned int nr_used, nr_allocated;
    struct tally *all[XENPROF_STAT_MAX_VCPUS]; /* the used, then the spares */
} * tallies;

static struct slot *probe(struct tally *tally, uint32_t key)
{
    unsigned int i = first_slot(key);

    while ( tally->slots[i].key && tally->slots[i].key != key )
        i = (i + 1) % NR_SLOTS;

    return &tally->slots[i];
}

struct slot *xenprof_tally_slot(struct tally *tally, uint32_t key)
{
    struct slot *slot = probe(tally, key);

    if ( !slot->key && tally->nr_keys >= MAX_DETAILED_KEYS )
        slot = probe(tally, key |= XENPROF_UNKNOWN);

    if ( !slot->key && tally->nr_keys >= MAX_NUMBERED_KEYS )
        slot = probe(tally, key |= KEY_NO_NUMBER << KEY_NUMBER_SHIFT);

    if ( !slot->key )
    {
        slot->key = key;
        tally->nr_keys++;
    }

    return slot;
}

static struct tally **bucket_of(domid_t domid, unsigned int vcpu_id)
{
    return &tallies->buckets[(domid * 37 + vcpu_id) % NR_BUCKETS];
}

static struct tally *find(domid_t domid, unsigned int vcpu_id)
{
    struct tally *tally = ACCESS_ONCE(*bucket_of(domid, vcpu_id));

    while ( tally && (tally->domid != domid || tally->vcpu_id != vcpu_id) )
        tally = ACCESS_ONCE(tally->next);

    return tally;
}

struct tally *xenprof_tally_of(domid_t domid, unsigned int vcpu_id)
{
    struct tally *tally = find(domid, vcpu_id);

    if ( likely(tally) )
        return tally;

    spin_lock(&lock);

    tally = find(domid, vcpu_id);
    if ( !tally && tallies->nr_used < tallies->nr_allocated )
    {
        tally = tallies->all[tallies->nr_used];
        tally->domid = domid;
        tally->vcpu_id = vcpu_id;
        tally->next = *bucket_of(domid, vcpu_id);
        smp_wmb(); /* find() and READ take no lock. */
        ACCESS_ONCE(*bucket_of(domid, vcpu_id)) = tally;
        ACCESS_ONCE(tallies->nr_used)++;
    }

    spin_unlock(&lock);

    return tally;
}

int xenprof_tallies_reserve(unsigned int count)
{
    unsigned int i;

    BUILD_BUG_ON(sizeof(struct tally) > XENPROF_STAT_VCPU_BYTES);

    if ( count > XENPROF_STAT_MAX_VCPUS )
        return -E2BIG;

    if ( !tallies && !(tallies = vzalloc(sizeof(*tallies))) )
        return -ENOMEM;

    for ( i = 0; tallies->nr_allocated < count; i++ )
    {
        if ( i == TALLIES_AT_ONCE )
            return -EAGAIN;

        tallies->all[tallies->nr_allocated] = xzalloc(struct tally);
        if ( !tallies->all[tallies->nr_allocated] )
            return -ENOMEM;

        smp_wmb();
        ACCESS_ONCE(tallies->nr_allocated)++;
    }

    return 0;
}

static struct xenprof_cause cause_of(uint32_t key)
{
    unsigned int number = (key >> KEY_NUMBER_SHIFT) & KEY_NO_NUMBER;

    return (struct xenprof_cause){ key >> KEY_KIND_SHIFT,
                                   number == KEY_NO_NUMBER ? XENPROF_UNKNOWN
                                                           : number,
                                   (uint16_t)key };
}

static int put_row(struct xenprof_stat *op, const struct tally *tally,
                   struct slot *slot, struct xenprof_cause cause)
{
    XEN_GUEST_HANDLE_PARAM(void) to;
    struct xenprof_stat_row row = {
        .domid = tally->domid,
        .cause = cause,
        .count = ACCESS_ONCE(slot->count),
        .ticks = ACCESS_ONCE(slot->ticks),
    };

    if ( !row.count && !row.ticks )
        return 0;

    row.longest = xchg(&slot->longest, 0);
    to = guest_handle_from_ptr(_p(op->rows + op->count++ * sizeof(row)), void);

    return copy_to_guest(to, &row, 1) ? -EFAULT : 0;
}

static int put_rows(struct xenprof_stat *op, const struct tally *tally,
                    struct slot *slots, unsigned int count, unsigned int kind)
{
    unsigned int i;
    int rc = 0;

    for ( i = 0; i < count && !rc; i++ )
        rc = put_row(op, tally, &slots[i],
                     (struct xenprof_cause){ kind, i, XENPROF_UNKNOWN });

    return rc;
}

static int put_tally(struct xenprof_stat *op, struct tally *tally)
{
    struct slot *slot;
    int rc = put_rows(op, tally, &tally->running, 1, XENPROF_STAT_RUNNING);

    BUILD_BUG_ON(sizeof(*tally) / sizeof(*slot) > XENPROF_STAT_VCPU_ROWS);

    rc = rc ?: put_rows(op, tally, &tally->switches, 1, XENPROF_STAT_SWITCH);
    rc = rc
             ?: put_rows(op, tally, tally->counted, XENPROF_STAT_EVENTS,
                         XENPROF_STAT_COUNTER);
    rc = rc
             ?: put_rows(op, tally, tally->deliveries, XENPROF_NR_DELIVERIES,
                         XENPROF_STAT_DELIVERY);

    for ( slot = tally->slots; slot < tally->slots + NR_SLOTS && !rc; slot++ )
    {
        uint32_t key = ACCESS_ONCE(slot->key);

        if ( key )
            rc = put_row(op, tally, slot, cause_of(key));
    }

    return rc;
}

int xenprof_tallies_read(struct xenprof_stat *op)
{
    unsigned int i, room = op->count, used = ACCESS_ONCE(tallies->nr_used);
    int rc = 0;

    if ( room < XENPROF_STAT_VCPU_ROWS )
        return -EINVAL;

    smp_rmb();
    op->count = 0;

    for ( i = 0; i < TALLIES_AT_ONCE && op->cursor < used && !rc &&
                 room - op->count >= XENPROF_STAT_VCPU_ROWS;
          i++ )
        rc = put_tally(op, tallies->all[op->cursor++]);

    if ( op->cursor >= used )
        op->cursor = 0;

    return rc;
}

void xenprof_tallies_hide(domid_t domid)
{
    unsigned int i;

    spin_lock_irq(&lock);

    for ( i = 0; i < tallies->nr_used; i++ )
    {
        struct tally *tally = tallies->all[i], **link;

        if ( tally->domid != domid )
            continue;

        link = bucket_of(domid, tally->vcpu_id);
        while ( *link != tally )
            link = &(*link)->next;

        ACCESS_ONCE(*link) = tally->next;
        tally->domid = DOMID_INVALID;
    }

    spin_unlock_irq(&lock);
}

void xenprof_tallies_recycle(void)
{
    unsigned int i;

    for ( i = ACCESS_ONCE(tallies->nr_used); i--; )
    {
        struct tally *tally = tallies->all[i];

        if ( tally->domid != DOMID_INVALID )
            continue;

        memset(tally, 0, sizeof(*tally));

        spin_lock_irq(&lock);
        tallies->all[i] = tallies->all[--tallies->nr_used];
        tallies->all[tallies->nr_used] = tally;
        spin_unlock_irq(&lock);
    }
}

void xenprof_tallies_free(void)
{
    while ( tallies && tallies->nr_allocated )
        xfree(tallies->all[--tallies->nr_allocated]);

    vfree(tallies);
    tallies = NULL;
}
