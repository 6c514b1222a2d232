/* SPDX-License-Identifier: GPL-2.0-only */
/* Reading a 64-bit guest's memory with no effect on the guest. */
#ifndef XENPROF_GUEST_MEMORY_H
#define XENPROF_GUEST_MEMORY_H

#include "common/state.h"

#define WALK_CACHE_SLOTS 16

/*
 * The reads of one capture, during which the vCPU does not run. They share what
 * they find in its page tables, as reads through a TLB do.
 */
struct guest_walk {
    struct domain *domain;
    bool is_pv;
    unsigned long user_root, kernel_root; /* gfns, for the two halves */

    /* Entries above the last level. A tag has the address and the level. */
    unsigned long tags[WALK_CACHE_SLOTS];
    uint64_t entries[WALK_CACHE_SLOTS];

    /* The page of the last read, which is held; data is NULL if none. */
    unsigned long address;
    struct page_info *page;
    const uint8_t *data;
};

/* The caller then sets the roots. */
void xenprof_walk_begin(struct guest_walk *walk, struct domain *d);
void xenprof_walk_end(struct guest_walk *walk);

bool xenprof_read_frame(struct domain *d, unsigned long gfn,
                        unsigned int offset, void *out, unsigned int size);
int xenprof_read_frames(const struct xenprof_read_frames *op);
/* The word need not be aligned. */
bool xenprof_read_word(struct guest_walk *walk, unsigned long address,
                       unsigned long *out);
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
