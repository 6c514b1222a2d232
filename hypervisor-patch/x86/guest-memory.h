/* SPDX-License-Identifier: GPL-2.0-only */
/* Reading a 64-bit guest's memory with no effect on the guest. */
#ifndef XENPROF_GUEST_MEMORY_H
#define XENPROF_GUEST_MEMORY_H

#include "common/state.h"

/* Above the top table, the root stands in for an entry. */
#define ROOT_LEVEL 5

/* A page that is referenced and mapped, unless its key is NOT_HELD. */
struct held_page {
    unsigned long key;
    struct page_info *page;
    const void *data;
};
#define NOT_HELD (~0UL)

/* The entries that led to the last address in one part of the address space. */
struct table_path {
    unsigned long address;
    unsigned int level;               /* the lowest that has its entry here */
    uint64_t entries[ROOT_LEVEL + 1]; /* by level */
};

/*
 * The reads of one capture, during which the vCPU does not run. They share what
 * they find in its page tables, as reads through a TLB do.
 */
struct guest_walk {
    struct domain *domain;
    struct recent_frame *recent_frames; /* this CPU's */
    struct lasting_words *lasting;      /* likewise */
    unsigned int hash;                  /* of the domain */
    bool is_pv;
    unsigned long direct_map, direct_map_bytes;
    /* The user's, the kernel's, and one for the top 2 GiB, where Linux itself
     * is. */
    struct table_path paths[3];

    struct held_page table; /* the last that was read, by its gfn */
    struct held_page page;  /* likewise, by its address */
};

/* The roots are gfns. For @direct_map, see abi/fields.h. */
void xenprof_walk_begin(struct guest_walk *walk, struct domain *d,
                        struct sampler_cpu *c, unsigned long user_root,
                        unsigned long kernel_root, unsigned long direct_map);
void xenprof_walk_end(struct guest_walk *walk);

/* Valid until the walk's next read. NULL unless @gfn is the guest's RAM. */
const void *xenprof_map_frame(struct guest_walk *walk, unsigned long gfn);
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
