/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The memory that a CPU shares with dom0.
 *
 * The pages belong to dom_xen and are reference counted, so each goes back to
 * the heap when both Xen and dom0 have let go of it, in whichever order.
 */
#include <xen/event.h>
#include <xen/guest_access.h>
#include <xen/mm.h>

#include "common/ring-pages.h"

/* A fifth of a millisecond's work, for which no vCPU can have this CPU. */
#define PAGES_AT_ONCE 128
/* Beyond 5 TiB, memory is not in the direct map while a PV guest runs. */
#define ADDRESS_BITS 42

static bool is_ring_size(unsigned int pages)
{
    return pages && pages <= XENPROF_MAX_RING_PAGES && !(pages & (pages - 1));
}

/* Single pages, as a host's spare memory is often in small pieces. */
static int add_page(struct sampler_cpu *c, const struct xenprof_add_cpu *add)
{
    XEN_GUEST_HANDLE_PARAM(void)
    to = guest_handle_from_ptr(_p(add->frames + c->nr_pages * sizeof(uint64_t)),
                               void);
    struct page_info *page =
        alloc_domheap_page(dom_xen, MEMF_no_refcount | MEMF_bits(ADDRESS_BITS) |
                                        MEMF_node(cpu_to_node(add->cpu)));
    uint64_t frame;

    if ( !page )
        return -ENOMEM;

    frame = mfn_x(page_to_mfn(page));
    if ( copy_to_guest(to, &frame, 1) )
    {
        xenprof_free_page(page);
        return -EFAULT;
    }

    c->pages[c->nr_pages] = page_to_virt(page);
    clear_page(c->pages[c->nr_pages++]);

    return 0;
}

int xenprof_rings_alloc(struct sampler_cpu *c,
                        const struct xenprof_add_cpu *add)
{
    unsigned int i,
        total = 1 + add->sample_pages + add->capture_pages + add->stint_pages;

    if ( !is_ring_size(add->sample_pages) ||
         !is_ring_size(add->capture_pages) ||
         (add->stint_pages && !is_ring_size(add->stint_pages)) )
        return -EINVAL;

    if ( c->header )
        return -EEXIST;

    if ( !c->pages )
    {
        /* Whole pages, or Xen's timer heaps grow into the gaps and pin them. */
        c->pages =
            xmalloc_array(void *, ROUNDUP(total, PAGE_SIZE / sizeof(void *)));
        if ( !c->pages )
            return -ENOMEM;

        c->samples = xenprof_new_ring(c->pages + 1, add->sample_pages);
        c->captures = xenprof_new_ring(c->samples.pages + add->sample_pages,
                                       add->capture_pages);
        c->stints = xenprof_new_ring(c->captures.pages + add->capture_pages,
                                     add->stint_pages);
    }
    else if ( PFN_DOWN(c->samples.size) != add->sample_pages ||
              PFN_DOWN(c->captures.size) != add->capture_pages ||
              PFN_DOWN(c->stints.size) != add->stint_pages )
        return -EINVAL;

    for ( i = 0; c->nr_pages < total; i++ )
    {
        int rc = i < PAGES_AT_ONCE ? add_page(c, add) : -EAGAIN;

        if ( rc )
            return rc;
    }

    c->header = c->pages[0];
    c->samples.cons = &c->header->sample_cons;
    c->captures.cons = &c->header->capture_cons;
    c->stints.cons = &c->header->stint_cons;
    c->capture_id = 0;

    return 0;
}

void xenprof_rings_free(struct sampler_cpu *c)
{
    unsigned int i;

    c->header = NULL;

    for ( i = 0; c->nr_pages; i++ )
    {
        void *page;

        if ( i == PAGES_AT_ONCE )
            return;

        /* They held stacks, and Xen scrubs only a dead domain's pages. */
        page = c->pages[--c->nr_pages];
        clear_page(page);
        xenprof_free_page(virt_to_page(page));
    }

    XFREE(c->pages);
}

void xenprof_rings_signal(struct sampler_cpu *c)
{
    if ( xenprof_ring_needs_draining(&c->samples) ||
         xenprof_ring_needs_draining(&c->captures) ||
         (c->stints.size && xenprof_ring_needs_draining(&c->stints)) )
        notify_via_xen_event_channel(xenprof.owner, xenprof.port);
}
