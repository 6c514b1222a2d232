/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Reading a 64-bit guest's memory with no effect on the guest.
 *
 * Xen's own copy routines will not do: they populate on demand, set accessed
 * bits and share state with the MMIO emulator, and can crash the guest. Every
 * table entry here is the guest's to forge, so each frame is looked up as the
 * guest's own RAM, and no reference outlasts one read.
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

static bool translate(struct guest_walk *walk, unsigned long address,
                      unsigned long *gfn)
{
    unsigned long l1_base = address >> L2_PAGETABLE_SHIFT;
    bool cached = walk->l1_gfn && walk->l1_base == l1_base;
    unsigned int level = cached ? 1 : 4;

    if ( !is_canonical_address(address) ||
         (is_pv_domain(walk->domain) && address >= HYPERVISOR_VIRT_START &&
          address < HYPERVISOR_VIRT_END) )
        return false;

    for ( *gfn = cached ? walk->l1_gfn : walk->root_gfn; level; level-- )
    {
        unsigned int shift = (level - 1) * PAGETABLE_ORDER;
        unsigned int slot =
            (PFN_DOWN(address) >> shift) & (L1_PAGETABLE_ENTRIES - 1);
        uint64_t entry;

        if ( level == 1 )
        {
            walk->l1_base = l1_base;
            walk->l1_gfn = *gfn;
        }

        if ( !xenprof_read_frame(walk->domain, *gfn, slot * sizeof(entry),
                                 &entry, sizeof(entry)) ||
             !(entry & _PAGE_PRESENT) )
            return false;

        *gfn = PFN_DOWN(entry & PADDR_MASK);

        if ( (level == 2 || level == 3) && (entry & _PAGE_PSE) )
        {
            unsigned long inside = (1UL << shift) - 1;

            *gfn = (*gfn & ~inside) | (PFN_DOWN(address) & inside);
            break;
        }
    }

    return true;
}

bool xenprof_read_word(struct guest_walk *walk, unsigned long address,
                       unsigned long *out)
{
    unsigned long gfn;

    return IS_ALIGNED(address, sizeof(*out)) &&
           translate(walk, address, &gfn) &&
           xenprof_read_frame(walk->domain, gfn, PAGE_OFFSET(address), out,
                              sizeof(*out));
}

unsigned int xenprof_copy_guest(struct guest_walk *walk, unsigned long address,
                                const struct ring *ring, unsigned int offset,
                                unsigned int size, unsigned long *last_word)
{
    unsigned int done = 0;

    while ( done < size )
    {
        unsigned int start = PAGE_OFFSET(address + done);
        unsigned int part = min_t(unsigned int, size - done, PAGE_SIZE - start);
        struct page_info *page;
        const void *data;
        unsigned long gfn;

        if ( !translate(walk, address + done, &gfn) ||
             !(page = get_ram(walk->domain, gfn)) )
            break;

        data = __map_domain_page(page);
        ring_write(ring, offset + done, data + start, part);
        *last_word = ((const unsigned long *)(data + start + part))[-1];
        unmap_domain_page(data);
        put_page(page);
        done += part;
    }

    return done;
}
