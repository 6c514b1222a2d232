/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What is counted for each vCPU. A vCPU runs on one CPU at a time, so its
 * tally needs no lock, and a guest that fills its own spoils no other.
 *
 * Tallies are used with interrupts off. So once each CPU has taken an IPI,
 * none holds a tally that could no longer be found before it.
 */
#ifndef XENPROF_TALLY_H
#define XENPROF_TALLY_H

#include <xen/sched.h>

#include "abi/stat.h"

#define SLOT_BITS 8
#define NR_SLOTS (1U << SLOT_BITS)

/* A cause in 32 bits: its kind, number and detail. It is never 0. */
#define KEY_KIND_SHIFT 27
#define KEY_NUMBER_SHIFT 16
#define KEY_NO_NUMBER 0x7ffU

struct slot {
    uint32_t key, longest;
    uint64_t count, ticks;
};

struct tally {
    struct slot slots[NR_SLOTS]; /* a hash table, which is never full */
    unsigned int nr_keys;
    struct slot running, switches, counted[XENPROF_STAT_EVENTS];
    struct slot deliveries[XENPROF_NR_DELIVERIES]; /* from any CPU */

    struct tally *next;
    domid_t domid;
    unsigned int vcpu_id;
};

static always_inline uint32_t key_of(unsigned int kind, unsigned long number,
                                     uint16_t detail)
{
    return kind << KEY_KIND_SHIFT |
           min(number, KEY_NO_NUMBER + 0UL) << KEY_NUMBER_SHIFT | detail;
}

static always_inline unsigned int first_slot(uint32_t key)
{
    return (key * 0x9e3779b1U) >> (32 - SLOT_BITS);
}

/* In a crowded tally, a new cause loses its detail, and then its number. */
struct slot *xenprof_tally_slot(struct tally *tally, uint32_t key);

static always_inline void slot_note_longest(struct slot *slot, uint64_t ticks)
{
    if ( unlikely(ticks > slot->longest) )
        slot->longest = min(ticks, 0xffffffffUL);
}

static always_inline void slot_add(struct slot *slot, unsigned int count,
                                   uint64_t ticks)
{
    slot->count += count;
    slot->ticks += ticks;
    slot_note_longest(slot, ticks);
}

/* Takes a spare if the vCPU has none yet. NULL if there is no spare. */
struct tally *xenprof_tally_of(domid_t domid, unsigned int vcpu_id);

/* For the rest, the caller has the session's lock. */
int xenprof_tallies_reserve(unsigned int count);
int xenprof_tallies_read(struct xenprof_stat *op);
/* After this and an IPI, xenprof_tallies_recycle() makes them spares. */
void xenprof_tallies_hide(domid_t domid);
void xenprof_tallies_recycle(void);
void xenprof_tallies_free(void);

#endif /* XENPROF_TALLY_H */
