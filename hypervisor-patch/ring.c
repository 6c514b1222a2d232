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
#include <xen/vmap.h>

#include "private.h"

static bool is_ring_size(unsigned int pages)
{
    return pages && pages <= XENPROF_MAX_RING_PAGES && !(pages & (pages - 1));
}

static bool map_twice(struct ring *ring, const mfn_t *frames,
                      unsigned int pages)
{
    mfn_t *twice = xmalloc_array(mfn_t, 2 * pages);

    if ( !twice )
        return false;

    memcpy(twice, frames, pages * sizeof(*frames));
    memcpy(twice + pages, frames, pages * sizeof(*frames));
    *ring = (struct ring){ .data = vmap(twice, 2 * pages),
                           .size = pages << PAGE_SHIFT,
                           .mask = (pages << PAGE_SHIFT) - 1,
                           .signalled_cons = ~0U };
    xfree(twice);

    return ring->data;
}

int xenprof_rings_alloc(struct sampler_cpu *c,
                        const struct xenprof_add_cpu *add)
{
    XEN_GUEST_HANDLE_PARAM(void)
    list = guest_handle_from_ptr(_p(add->frames), void);
    unsigned int total = 1 + add->sample_pages + add->capture_pages;
    unsigned int flags = MEMF_no_refcount | MEMF_node(cpu_to_node(add->cpu));
    int rc = -ENOMEM;

    if ( !is_ring_size(add->sample_pages) || !is_ring_size(add->capture_pages) )
        return -EINVAL;

    if ( c->header )
        return -EEXIST;

    c->frames = xmalloc_array(mfn_t, total);
    if ( !c->frames )
        return -ENOMEM;

    while ( c->nr_frames < total )
    {
        struct page_info *page = alloc_domheap_page(dom_xen, flags);

        if ( !page )
            goto fail;

        clear_domain_page(page_to_mfn(page));
        c->frames[c->nr_frames++] = page_to_mfn(page);
    }

    c->header = vmap(c->frames, 1);
    if ( !c->header ||
         !map_twice(&c->samples, c->frames + 1, add->sample_pages) ||
         !map_twice(&c->captures, c->frames + 1 + add->sample_pages,
                    add->capture_pages) )
        goto fail;

    rc = -EFAULT;
    if ( copy_to_guest(list, c->frames, total) )
        goto fail;

    c->capture_id = 0;

    return 0;

fail:
    xenprof_rings_free(c);

    return rc;
}

void xenprof_rings_free(struct sampler_cpu *c)
{
    if ( c->header )
        vunmap(c->header);
    if ( c->samples.data )
        vunmap(c->samples.data);
    if ( c->captures.data )
        vunmap(c->captures.data);

    c->header = NULL;
    c->samples.data = c->captures.data = NULL;

    while ( c->nr_frames )
    {
        mfn_t frame = c->frames[--c->nr_frames];
        struct page_info *page = mfn_to_page(frame);

        /* They held stacks, and Xen scrubs only a dead domain's pages. */
        clear_domain_page(frame);
        if ( test_and_clear_bit(_PGC_allocated, &page->count_info) )
            put_page(page);
    }

    XFREE(c->frames);
}

/* True once for each drain after which the ring gets a quarter full. */
static bool needs_draining(struct ring *ring, unsigned int cons)
{
    if ( ring->prod - cons < ring->size / 4 || ring->signalled_cons == cons )
        return false;

    ring->signalled_cons = cons;

    return true;
}

void xenprof_rings_signal(struct sampler_cpu *c)
{
    if ( needs_draining(&c->samples, ACCESS_ONCE(c->header->sample_cons)) ||
         needs_draining(&c->captures, ACCESS_ONCE(c->header->capture_cons)) )
        notify_via_xen_event_channel(xenprof.owner, xenprof.port);
}
