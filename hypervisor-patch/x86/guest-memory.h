/* SPDX-License-Identifier: GPL-2.0-only */
/* Reading a 64-bit guest's memory with no effect on the guest. */
#ifndef XENPROF_GUEST_MEMORY_H
#define XENPROF_GUEST_MEMORY_H

#include "common/state.h"

#define WALK_CACHE_SLOTS 16

/* A page that is referenced and mapped, unless its key is NOT_HELD. */
struct held_page {
    unsigned long key;
    struct page_info *page;
    const void *data;
};
#define NOT_HELD (~0UL)

/*
 * The reads of one capture, during which the vCPU does not run. They share what
 * they find in its page tables, as reads through a TLB do.
 */
struct guest_walk {
    struct domain *domain;
    mfn_t *recent_frames; /* this CPU's */
    bool is_pv;
    unsigned long user_root, kernel_root; /* gfns, for the two halves */

    /* Entries above the last level. A tag has the address and the level. */
    unsigned long tags[WALK_CACHE_SLOTS];
    uint64_t entries[WALK_CACHE_SLOTS];

    struct held_page table; /* the last that was read, by its gfn */
    struct held_page page;  /* likewise, by its address */
};

/* The caller then sets the roots. */
void xenprof_walk_begin(struct guest_walk *walk, struct domain *d,
                        struct sampler_cpu *c);
void xenprof_walk_end(struct guest_walk *walk);

bool xenprof_read_frame(struct domain *d, unsigned long gfn,
                        unsigned int offset, void *out, unsigned int size);
int xenprof_read_frames(const struct xenprof_read_frames *op);
bool xenprof_read_word_slowly(struct guest_walk *walk, unsigned long address,
                              unsigned long *out);

/* The word need not be aligned. */
static always_inline bool read_guest_word(struct guest_walk *walk,
                                          unsigned long address,
                                          unsigned long *out)
{
    if ( walk->page.key != (address & PAGE_MASK) ||
         PAGE_OFFSET(address) > PAGE_SIZE - sizeof(*out) )
        return xenprof_read_word_slowly(walk, address, out);

    memcpy(out, walk->page.data + PAGE_OFFSET(address), sizeof(*out));

    return true;
}

/* The number by which the guest's kernel knows the frame at @address. */
bool xenprof_guests_own_frame(struct guest_walk *walk, unsigned long address,
                              unsigned long *out);
/*
 * Copies whole words into the ring's next record, at @offset. Returns how many
 * bytes came before the first page that is not mapped RAM, and the last word.
 */
unsigned int xenprof_copy_guest(struct guest_walk *walk, unsigned long address,
                                const struct ring *ring, unsigned int offset,
                                unsigned int size, unsigned long *last_word);

#endif /* XENPROF_GUEST_MEMORY_H */
