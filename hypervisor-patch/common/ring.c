/* SPDX-License-Identifier: GPL-2.0-only */
/* Writing to a ring. This needs nothing of Xen's, so it is tested as a process.
 */
#include "common/ring.h"

#define OVERDUE_TICKS 3 /* hurried_ticks begins at 1 */

struct ring xenprof_new_ring(void *const *pages, unsigned int count)
{
    return (struct ring){ .pages = pages,
                          .size = count << PAGE_SHIFT,
                          .signalled_cons = ~0U };
}

static void *byte_at(const struct ring *ring, unsigned int index)
{
    return ring->pages[(index & (ring->size - 1)) >> PAGE_SHIFT] +
           PAGE_OFFSET(index);
}

static unsigned int left_in_page(unsigned int index)
{
    return PAGE_SIZE - PAGE_OFFSET(index);
}

unsigned int xenprof_ring_room(struct ring *ring)
{
    unsigned int used = ring->prod - ACCESS_ONCE(*ring->cons);
    unsigned int room = used < ring->size ? ring->size - used : 0;

    ring->next = byte_at(ring, ring->prod);
    ring->contiguous = min(room, left_in_page(ring->prod));

    return room;
}

void xenprof_ring_write_split(const struct ring *ring, unsigned int offset,
                              const void *data, unsigned int size)
{
    unsigned int index = ring->prod + offset;

    while ( size )
    {
        unsigned int part = min(size, left_in_page(index));

        memcpy(byte_at(ring, index), data, part);
        index += part;
        data += part;
        size -= part;
    }
}

static bool is_hurried(struct ring *ring)
{
    if ( ring->hurried_ticks &&
         (int)(ACCESS_ONCE(*ring->cons) - ring->hurried_prod) >= 0 )
        ring->hurried_ticks = 0;

    return ring->hurried_ticks;
}

void xenprof_ring_hurry(struct ring *ring)
{
    if ( !is_hurried(ring) )
        ring->hurried_ticks = 1;
    ring->hurried_prod = ACCESS_ONCE(ring->prod);
}

void xenprof_ring_tick(struct ring *ring)
{
    if ( is_hurried(ring) && ring->hurried_ticks < OVERDUE_TICKS )
        ring->hurried_ticks++;
}

bool xenprof_ring_needs_draining(struct ring *ring)
{
    unsigned int cons = ACCESS_ONCE(*ring->cons);

    if ( ring->signalled_cons == cons ||
         (ring->prod - cons < ring->size / 4 &&
          !(ring->hurried_ticks == OVERDUE_TICKS && is_hurried(ring))) )
        return false;

    ring->signalled_cons = cons;

    return true;
}
