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

static always_inline void release(struct held_page *held)
{
    if ( held->key == NOT_HELD )
        return;

    if ( unlikely(held->data != page_to_virt(held->page)) )
        unmap_domain_page(held->data);
    put_page(held->page);
    held->key = NOT_HELD;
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
static noinline bool hold_slowly(struct domain *d, struct held_page *held,
                                 unsigned long gfn, struct recent_frame *pair)
{
    struct page_info *page = get_ram(d, gfn);
    mfn_t mfn;

    if ( !page )
        return false;

    block_speculation();
    mfn = page_to_mfn(page);
    held->page = page;
    held->data = map_domain_page(mfn);

    /* Only what every vCPU's tables map for good. */
    if ( held->data == page_to_virt(page) &&
         (unsigned long)held->data < HYPERVISOR_VIRT_END &&
         mfn_x(mfn) <= UINT_MAX )
    {
        pair[1] = pair[0];
        pair[0] = (struct recent_frame){ .mfn = mfn_x(mfn),
                                         .index = page - frame_table };
    }

    return true;
}

static always_inline bool is_at(const struct guest_walk *walk,
                                const struct recent_frame *frame,
                                unsigned long gfn)
{
    unsigned long mfn = frame->mfn;

    return (walk->is_pv ? mfn : get_gpfn_from_mfn(mfn)) == gfn;
}

static always_inline bool get_own_page(struct page_info *page,
                                       const struct domain *d)
{
    const struct domain *owner;

    /* Even a brief reference could fail another domain's exchange of it. */
    if ( page_get_owner(page) != d || (page->count_info & PGC_broken) )
        return false;

    owner = page_get_owner_and_reference(page);
    if ( unlikely(owner != d) && owner )
        put_page(page);

    return owner == d;
}

static always_inline bool hold(const struct guest_walk *walk,
                               struct held_page *held, unsigned long key,
                               unsigned long gfn)
{
    unsigned int hash = (gfn ^ (gfn >> 7)) + walk->hash;
    struct recent_frame *pair =
        &walk->recent_frames[hash * 2 % NR_RECENT_FRAMES];
    const struct recent_frame *frame = pair;

    release(held);

    if ( likely((is_at(walk, frame, gfn) || is_at(walk, ++frame, gfn)) &&
                get_own_page(&frame_table[frame->index], walk->domain)) )
    {
        block_speculation();
        held->page = &frame_table[frame->index];
        held->data = page_to_virt(held->page);
    }
    else if ( !hold_slowly(walk->domain, held, gfn, pair) )
        return false;

    held->key = key;

    return true;
}

static void begin_path(struct table_path *path, unsigned long root)
{
    path->address = 0;
    path->level = ROOT_LEVEL;
    path->entries[ROOT_LEVEL] = root << PAGE_SHIFT;
}

void xenprof_walk_begin(struct guest_walk *walk, struct domain *d,
                        struct sampler_cpu *c, unsigned long user_root,
                        unsigned long kernel_root, unsigned long direct_map)
{
    /* Frame 0 is no guest's, so it stands for none. */
    if ( !(c->capture_id % NR_RECENT_FRAMES) )
        memset(c->recent_frames, 0, sizeof(c->recent_frames));

    walk->domain = d;
    walk->recent_frames = c->recent_frames;
    walk->lasting = c->lasting;
    /* Guests that run the same kernel use the same gfns. */
    walk->hash = d->domain_id * 37;
    walk->is_pv = is_pv_domain(d);
    walk->direct_map = direct_map;
    walk->direct_map_bytes =
        direct_map && !walk->is_pv ? XENPROF_DIRECT_MAP_BYTES : 0;
    begin_path(&walk->paths[0], user_root);
    begin_path(&walk->paths[1], kernel_root);
    begin_path(&walk->paths[2], kernel_root);
    walk->table.key = walk->page.key = NOT_HELD;
}

void xenprof_walk_end(struct guest_walk *walk)
{
    release(&walk->table);
    release(&walk->page);
}

const void *xenprof_map_frame(struct guest_walk *walk, unsigned long gfn)
{
    /* The M2P's marks, which no RAM has, would match. */
    if ( gfn > PFN_DOWN(PADDR_MASK) || !hold(walk, &walk->table, gfn, gfn) )
        return NULL;

    return walk->table.data;
}

static unsigned int shift_of(unsigned int level)
{
    return PAGE_SHIFT + (level - 1) * PAGETABLE_ORDER;
}

static bool translate(struct guest_walk *walk, unsigned long address,
                      unsigned long *gfn)
{
    struct table_path *path =
        &walk->paths[((long)address < 0) + (address >= -GB(2))];
    unsigned long inside, change = address ^ path->address;
    unsigned int level = path->level;
    uint64_t entry;

    if ( !is_canonical_address(address) ||
         (walk->is_pv && address >= HYPERVISOR_VIRT_START &&
          address < HYPERVISOR_VIRT_END) )
        return false;

    while ( level < ROOT_LEVEL && (change >> shift_of(level)) )
        level++;

    path->address = address;
    path->level = level;
    entry = path->entries[level];

    while ( level > 1 && !(level <= 3 && (entry & _PAGE_PSE)) )
    {
        unsigned long table = PFN_DOWN(entry & PADDR_MASK);
        unsigned int index =
            (address >> shift_of(--level)) & (L1_PAGETABLE_ENTRIES - 1);

        if ( walk->table.key != table &&
             !hold(walk, &walk->table, table, table) )
            return false;

        entry = ACCESS_ONCE(((const uint64_t *)walk->table.data)[index]);
        if ( !(entry & _PAGE_PRESENT) )
            return false;

        path->entries[level] = entry;
        path->level = level;
    }

    inside = (1UL << shift_of(level)) - 1;
    *gfn = PFN_DOWN((entry & PADDR_MASK & ~inside) | (address & inside));

    return true;
}

/* The rest of the page can be read from the result, until the next call. */
static always_inline const uint8_t *byte_at(struct guest_walk *walk,
                                            unsigned long address)
{
    unsigned long key = address & PAGE_MASK;
    unsigned long gfn = PFN_DOWN(address - walk->direct_map);

    if ( walk->page.key != key &&
         !((address - walk->direct_map < walk->direct_map_bytes ||
            translate(walk, address, &gfn)) &&
           hold(walk, &walk->page, key, gfn)) )
        return NULL;

    return walk->page.data + PAGE_OFFSET(address);
}

static noinline bool read_split_word(struct guest_walk *walk,
                                     unsigned long address, unsigned long *out)
{
    unsigned int shift = 8 * (address & 7);
    unsigned long low, high;

    if ( !xenprof_read_word_slowly(walk, address & ~7UL, &low) ||
         !xenprof_read_word_slowly(walk, (address & ~7UL) + 8, &high) )
        return false;

    *out = (low >> shift) | (high << (BITS_PER_LONG - shift));

    return true;
}

bool xenprof_read_word_slowly(struct guest_walk *walk, unsigned long address,
                              unsigned long *out)
{
    const uint8_t *data;

    if ( unlikely(PAGE_OFFSET(address) > PAGE_SIZE - sizeof(*out)) )
        return read_split_word(walk, address, out);

    data = byte_at(walk, address);
    if ( data )
        memcpy(out, data, sizeof(*out));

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
