/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Only a call's target changes, so no instruction is added or moved, and a
 * vendor's live patch of the function that is called still takes effect.
 */
#include <xen/cpu.h>
#include <xen/mm.h>
#include <xen/sched.h>
#include <xen/symbols.h>
#include <xen/vmap.h>

#include "stat/redirect.h"

#define CALL_OPCODE 0xe8
#define JMP_OPCODE 0xe9
#define ENDBR_BYTES 4

unsigned long xenprof_function_size(const void *function)
{
    char name[KSYM_NAME_LEN + 1];
    unsigned long size = 0, offset;

    symbols_lookup((unsigned long)function, &size, &offset, name);

    return size;
}

static int32_t displacement(const void *site, const void *target)
{
    return target - (site + sizeof(int32_t));
}

bool xenprof_find_call(struct redirect *redirect, const void *code,
                       unsigned long size)
{
    const uint8_t *bytes = code;
    unsigned int i, found = 0;

    /* A function that a live patch has replaced no longer makes its calls. */
    if ( !size && (bytes[0] == JMP_OPCODE || bytes[ENDBR_BYTES] == JMP_OPCODE) )
        return false;

    size = size ?: xenprof_function_size(code);
    for ( i = 1; i + sizeof(int32_t) <= size; i++ )
    {
        int32_t wanted = displacement(bytes + i, redirect->from);

        if ( bytes[i - 1] == CALL_OPCODE &&
             !memcmp(bytes + i, &wanted, sizeof(wanted)) )
        {
            redirect->site = (void *)bytes + i;
            found++;
        }
    }

    return found == 1;
}

bool xenprof_find_pointer(struct redirect *redirect, const void *table,
                          unsigned int count)
{
    const void *const *pointers = table;
    unsigned int i, found = 0;

    redirect->is_pointer = true;
    for ( i = 0; table && redirect->from && i < count; i++ )
    {
        if ( pointers[i] == redirect->from )
        {
            redirect->site = (void *)&pointers[i];
            found++;
        }
    }

    return found == 1;
}

/* Xen's own mapping is read-only. A displacement may lie across two pages. */
static void *map_site(const void *site)
{
    const mfn_t frames[] = { _mfn(__virt_to_mfn(site)),
                             _mfn(__virt_to_mfn(site + sizeof(int32_t) - 1)) };
    void *pages = vmap(frames, mfn_eq(frames[0], frames[1]) ? 1 : 2);

    return pages ? pages + PAGE_OFFSET(site) : NULL;
}

struct rendezvous {
    const struct redirect *redirects;
    unsigned int count, writer;
    bool on, is_written;
    atomic_t nr_absent;
};

static void write_site(const struct redirect *redirect, bool on)
{
    const void *target = on ? redirect->to : redirect->from;

    if ( redirect->is_pointer )
        *(const void *volatile *)redirect->alias = target;
    else
        *(volatile int32_t *)redirect->alias =
            displacement(redirect->site, target);
}

static void cf_check write_or_wait(void *data)
{
    struct rendezvous *r = data;
    unsigned int i;

    atomic_dec(&r->nr_absent);

    if ( smp_processor_id() == r->writer )
    {
        while ( atomic_read(&r->nr_absent) )
            cpu_relax();

        for ( i = 0; i < r->count; i++ )
            write_site(&r->redirects[i], r->on);

        smp_wmb();
        ACCESS_ONCE(r->is_written) = true;
    }

    while ( !ACCESS_ONCE(r->is_written) )
        cpu_relax();

    /* Serialises, which is how a CPU learns that its code has changed. */
    cpuid_eax(0);
}

int xenprof_redirect(struct redirect *redirects, unsigned int count, bool on)
{
    struct rendezvous r = { .redirects = redirects,
                            .count = count,
                            .writer = smp_processor_id(),
                            .on = on };
    unsigned int mapped = 0;

    if ( !get_cpu_maps() )
        return -EAGAIN;

    while ( mapped < count &&
            (redirects[mapped].alias = map_site(redirects[mapped].site)) )
        mapped++;

    if ( mapped == count )
    {
        atomic_set(&r.nr_absent, num_online_cpus());
        on_each_cpu(write_or_wait, &r, 1);
    }

    while ( mapped-- )
        vunmap(redirects[mapped].alias - PAGE_OFFSET(redirects[mapped].alias));

    put_cpu_maps();

    return r.is_written ? 0 : -ENOMEM;
}
