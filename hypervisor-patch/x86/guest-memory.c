/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Reading a 64-bit guest's memory with no effect on the guest.
 *
 * Xen's own copy routines will not do: they populate on demand, set accessed
 * bits and share state with the MMIO emulator, and can crash the guest. Every
 * table entry here is the guest's to forge, so each frame is looked up as the
 * guest's own RAM, and no reference outlasts one capture.
 */
#include <xen/domain_page.h>
#include <xen/guest_access.h>
#include <xen/mm.h>
#include <xen/nospec.h>

#include <asm/p2m.h>

#include "x86/guest-memory.h"

/* Takes a reference to @gfn's page, if it is the domain's own RAM. */
static struct page_info *get_ram(struct domain *d, unsigned long gfn)
{
    p2m_type_t type;
    struct page_info *page;

    if ( gfn > (PADDR_MASK >> PAGE_SHIFT) )
        return NULL;

    /* get_page() would log each foreign page that a PV stack runs into. */
    if ( !paging_mode_translate(d) &&
         (!mfn_valid(_mfn(gfn)) ||
          page_get_owner(mfn_to_page(_mfn(gfn))) != d) )
        return NULL;

    page = get_page_from_gfn(d, gfn, &type, 0);

    /* Not a grant or a foreign mapping, which is another domain's memory. */
    if ( !page || evaluate_nospec(p2m_is_ram(type)) )
        return page;

    put_page(page);

    return NULL;
}

bool xenprof_read_frame(struct domain *d, unsigned long gfn,
                        unsigned int offset, void *out, unsigned int size)
{
    struct page_info *page = get_ram(d, gfn);
    const void *data;

    if ( !page )
        return false;

    data = __map_domain_page(page);
    memcpy(out, data + offset, size);
    unmap_domain_page(data);
    put_page(page);

    return true;
}

static int give_frame(struct domain *d, unsigned long gfn, uint64_t address)
{
    XEN_GUEST_HANDLE_PARAM(void) to = guest_handle_from_ptr(_p(address), void);
    struct page_info *page = d->is_dying ? NULL : get_ram(d, gfn);
    const uint8_t *data =
        page ? __map_domain_page(page) : (const void *)zero_page;
    int rc = copy_to_guest(to, data, PAGE_SIZE) ? -EFAULT : 0;

    if ( page )
    {
        unmap_domain_page(data);
        put_page(page);
    }

    return rc;
}

int xenprof_read_frames(const struct xenprof_read_frames *op)
{
    XEN_GUEST_HANDLE_PARAM(void)
    list = guest_handle_from_ptr(_p(op->frames), void);
    uint64_t gfns[XENPROF_MAX_READ_FRAMES];
    struct domain *d;
    unsigned int i;
    int rc = 0;

    if ( op->count > XENPROF_MAX_READ_FRAMES ||
         op->domid >= DOMID_FIRST_RESERVED )
        return -EINVAL;

    d = rcu_lock_domain_by_id(op->domid);
    if ( !d )
        return -ESRCH;

    if ( copy_from_guest(gfns, list, op->count) )
        rc = -EFAULT;

    for ( i = 0; !rc && i < op->count; i++ )
        rc = give_frame(d, gfns[i], op->bytes + i * PAGE_SIZE);

    rcu_unlock_domain(d);

    return rc;
}

static always_inline struct page_info *get_if_at(const struct domain *d,
                                                 mfn_t mfn, unsigned long gfn)
{
    struct page_info *page;

    if ( get_gpfn_from_mfn(mfn_x(mfn)) != gfn )
        return NULL;

    page = mfn_to_page(mfn);

    /* Even a brief reference could fail another domain's exchange of it. */
    if ( page_get_owner(page) != d || (page->count_info & PGC_broken) )
        return NULL;

    return get_page(page, d) ? page : NULL;
}

/*
 * Captures keep coming back to the same few frames, and most of what they cost
 * would be walks of the p2m. So a CPU remembers frames, without holding them.
 * One that is still the domain's, and has this gfn in the M2P, is still right.
 *
 * Populate-on-demand leaves the M2P alone when it takes back a page of zeros,
 * until it uses the page again. xenprof_walk_begin() bounds how long such a
 * page can hide its successor.
 */
static always_inline struct page_info *
get_recent_ram(const struct guest_walk *walk, unsigned long gfn, mfn_t *mfn)
{
    /* Guests that run the same kernel use the same gfns. */
    unsigned int hash = (gfn ^ (gfn >> 7)) + walk->domain->domain_id * 37;
    mfn_t *pair = &walk->recent_frames[hash * 2 % NR_RECENT_FRAMES];
    struct page_info *page;

    if ( walk->is_pv )
    {
        *mfn = _mfn(gfn);
        return get_ram(walk->domain, gfn);
    }

    if ( (page = get_if_at(walk->domain, *mfn = pair[0], gfn)) ||
         (page = get_if_at(walk->domain, *mfn = pair[1], gfn)) )
        return page;

    page = get_ram(walk->domain, gfn);
    if ( page )
    {
        pair[1] = pair[0];
        pair[0] = *mfn = page_to_mfn(page);
    }

    return page;
}

static always_inline void release(struct held_page *held)
{
    if ( held->key == NOT_HELD )
        return;

    unmap_domain_page(held->data);
    put_page(held->page);
    held->key = NOT_HELD;
}

static bool hold(const struct guest_walk *walk, struct held_page *held,
                 unsigned long key, unsigned long gfn)
{
    mfn_t mfn;

    release(held);

    held->page = get_recent_ram(walk, gfn, &mfn);
    if ( !held->page )
        return false;

    block_speculation();
    held->key = key;
    held->data = map_domain_page(mfn);

    return true;
}

void xenprof_walk_begin(struct guest_walk *walk, struct domain *d,
                        struct sampler_cpu *c)
{
    /* Frame 0 is no guest's, so it stands for none. */
    if ( !(c->capture_id % NR_RECENT_FRAMES) )
        memset(c->recent_frames, 0, sizeof(c->recent_frames));

    walk->domain = d;
    walk->recent_frames = c->recent_frames;
    walk->is_pv = is_pv_domain(d);
    walk->table.key = walk->page.key = NOT_HELD;
    memset(walk->tags, 0, sizeof(walk->tags));
}

void xenprof_walk_end(struct guest_walk *walk)
{
    release(&walk->table);
    release(&walk->page);
}

static unsigned int shift_of(unsigned int level)
{
    return (level - 1) * PAGETABLE_ORDER;
}

/* Never 0. */
static unsigned long tag_of(unsigned long address, unsigned int level)
{
    return (PFN_DOWN(address) >> shift_of(level)) << 3 | level;
}

static unsigned int slot_of(unsigned long tag)
{
    return (tag * 0x9e3779b97f4a7c15UL) >> (BITS_PER_LONG - 4);
}

static always_inline bool read_entry(struct guest_walk *walk,
                                     unsigned long table, unsigned long address,
                                     unsigned int level, uint64_t *entry)
{
    unsigned int index =
        (PFN_DOWN(address) >> shift_of(level)) & (L1_PAGETABLE_ENTRIES - 1);

    if ( walk->table.key != table && !hold(walk, &walk->table, table, table) )
        return false;

    *entry = ACCESS_ONCE(((const uint64_t *)walk->table.data)[index]);

    return *entry & _PAGE_PRESENT;
}

static bool translate(struct guest_walk *walk, unsigned long address,
                      unsigned long *gfn)
{
    /* Above the top level, the root stands in for an entry. */
    uint64_t entry = ((long)address < 0 ? walk->kernel_root : walk->user_root)
                     << PAGE_SHIFT;
    unsigned long inside, tag;
    unsigned int level;

    BUILD_BUG_ON(WALK_CACHE_SLOTS != 1 << 4);

    if ( !is_canonical_address(address) ||
         (walk->is_pv && address >= HYPERVISOR_VIRT_START &&
          address < HYPERVISOR_VIRT_END) )
        return false;

    for ( level = 2; level <= 4; level++ )
    {
        tag = tag_of(address, level);
        if ( walk->tags[slot_of(tag)] == tag )
        {
            entry = walk->entries[slot_of(tag)];
            break;
        }
    }

    while ( level > 1 && !(level <= 3 && (entry & _PAGE_PSE)) )
    {
        if ( !read_entry(walk, PFN_DOWN(entry & PADDR_MASK), address, --level,
                         &entry) )
            return false;

        if ( level > 1 )
        {
            tag = tag_of(address, level);
            walk->tags[slot_of(tag)] = tag;
            walk->entries[slot_of(tag)] = entry;
        }
    }

    inside = (1UL << shift_of(level)) - 1;
    *gfn =
        (PFN_DOWN(entry & PADDR_MASK) & ~inside) | (PFN_DOWN(address) & inside);

    return true;
}

/* The rest of the page can be read from the result, until the next call. */
static const uint8_t *byte_at(struct guest_walk *walk, unsigned long address)
{
    unsigned long key = address & PAGE_MASK, gfn;

    if ( walk->page.key != key && !(translate(walk, address, &gfn) &&
                                    hold(walk, &walk->page, key, gfn)) )
        return NULL;

    return walk->page.data + PAGE_OFFSET(address);
}

bool xenprof_read_word_slowly(struct guest_walk *walk, unsigned long address,
                              unsigned long *out)
{
    unsigned int part = PAGE_SIZE - PAGE_OFFSET(address);
    const uint8_t *data = byte_at(walk, address);

    if ( !data )
        return false;

    if ( likely(part >= sizeof(*out)) )
    {
        memcpy(out, data, sizeof(*out));
        return true;
    }

    memcpy(out, data, part);
    data = byte_at(walk, address + part);
    if ( data )
        memcpy((uint8_t *)out + part, data, sizeof(*out) - part);

    return data;
}

bool xenprof_guests_own_frame(struct guest_walk *walk, unsigned long address,
                              unsigned long *out)
{
    struct page_info *page;

    if ( !translate(walk, address, out) )
        return false;

    if ( !walk->is_pv )
        return true;

    page = get_ram(walk->domain, *out);
    if ( !page )
        return false;

    *out = get_gpfn_from_mfn(mfn_x(page_to_mfn(page)));
    put_page(page);

    return VALID_M2P(*out);
}

unsigned int xenprof_copy_guest(struct guest_walk *walk, unsigned long address,
                                const struct ring *ring, unsigned int offset,
                                unsigned int size, unsigned long *last_word)
{
    unsigned int done = 0;

    while ( done < size )
    {
        unsigned int part = min_t(unsigned int, size - done,
                                  PAGE_SIZE - PAGE_OFFSET(address + done));
        const uint8_t *data = byte_at(walk, address + done);

        if ( !data )
            break;

        ring_write(ring, offset + done, data, part);
        *last_word = ((const unsigned long *)(data + part))[-1];
        done += part;
    }

    return done;
}
