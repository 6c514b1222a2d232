/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Writing to a ring, which has one producer. Its pages are used where the
 * direct map has them: taking down a mapping of their own would flush every
 * CPU's TLB once for each page.
 */
#ifndef XENPROF_RING_H
#define XENPROF_RING_H

#include <xen/sched.h>

struct ring {
    void *next;              /* where prod points, unless contiguous is 0 */
    unsigned int contiguous; /* bytes known to be free there, in one page */
    unsigned int prod;
    void *const *pages;
    const uint32_t *cons; /* dom0's */
    unsigned int size;
    unsigned int signalled_cons;
    unsigned int hurried_prod, hurried_ticks; /* see xenprof_ring_hurry() */
};

/* @count is a power of two. The caller sets cons. */
struct ring xenprof_new_ring(void *const *pages, unsigned int count);
/* True once for each drain after which the ring is a quarter full or overdue.
 */
bool xenprof_ring_needs_draining(struct ring *ring);
/* Make the ring overdue at the second tick from now, unless it is drained. */
void xenprof_ring_hurry(struct ring *ring);
void xenprof_ring_tick(struct ring *ring);
/* The free bytes. Whatever dom0 has written, they are inside the ring. */
unsigned int xenprof_ring_room(struct ring *ring);
void xenprof_ring_write_split(const struct ring *ring, unsigned int offset,
                              const void *data, unsigned int size);

static always_inline bool ring_has_room(struct ring *ring, unsigned int size)
{
    return likely(ring->contiguous >= size) || xenprof_ring_room(ring) >= size;
}

/* Writes to the next record, for which there must be room. */
static always_inline void ring_write(const struct ring *ring,
                                     unsigned int offset, const void *data,
                                     unsigned int size)
{
    if ( likely(offset + size <= ring->contiguous) )
        memcpy(ring->next + offset, data, size);
    else
        xenprof_ring_write_split(ring, offset, data, size);
}

static always_inline void ring_commit(struct ring *ring, uint32_t *prod,
                                      unsigned int size)
{
    unsigned int next = ring->prod + size;

    ring->next += size;
    ring->contiguous -= min(ring->contiguous, size);
    ring->prod = next;
    smp_wmb(); /* Pairs with the coordinator's acquiring load of *prod. */
    ACCESS_ONCE(*prod) = next;
}

#endif /* XENPROF_RING_H */
