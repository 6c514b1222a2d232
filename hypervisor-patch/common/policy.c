/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What to copy from each domain. Readers take no lock, so an entry is not freed
 * until the session has ended. It passes to another domain instead.
 */
#include <xen/guest_access.h>

#include "common/policy.h"

#define COPY_ANYTHING                                                          \
    (XENPROF_COPY_CONTEXT | XENPROF_COPY_KERNEL_STACK |                        \
     XENPROF_COPY_USER_STACK | XENPROF_COPY_WORDS)

static struct policy **bucket_of(struct domain_policies *all, domid_t domid)
{
    return &all->details[domid % ARRAY_SIZE(all->details)];
}

static struct policy *find(struct domain_policies *all, domid_t domid)
{
    struct policy *policy = ACCESS_ONCE(*bucket_of(all, domid));

    while ( policy && ACCESS_ONCE(policy->domid) != domid )
        policy = policy->next;

    return policy;
}

/* One in @domid's bucket whose domain has nothing copied, as when it ended. */
static struct policy *find_idle(struct domain_policies *all, domid_t domid)
{
    struct policy *policy = *bucket_of(all, domid);

    while ( policy && all->copy[policy->domid] )
        policy = policy->next;

    return policy;
}

struct policy *xenprof_find_policy(struct domain_policies *all, domid_t domid,
                                   unsigned int *sequence)
{
    struct policy *policy = find(all, domid);

    *sequence = policy ? ACCESS_ONCE(policy->sequence) : 0;
    smp_rmb(); /* Pairs with the second smp_wmb() in update(). */

    return policy && ACCESS_ONCE(policy->domid) == domid ? policy : NULL;
}

static void update(struct policy *policy, const struct xenprof_set_domain *set,
                   const struct xenprof_fields *fields)
{
    ACCESS_ONCE(policy->sequence)++;
    smp_wmb();

    if ( policy->domid != set->domid )
        memset(policy->processes, 0, sizeof(policy->processes));
    ACCESS_ONCE(policy->domid) = set->domid;
    policy->nr_context_pages = set->nr_context_pages;
    memcpy(policy->context_gfns, set->context_gfns, sizeof(set->context_gfns));
    policy->fields = *fields;

    smp_wmb();
    ACCESS_ONCE(policy->sequence)++;
}

int xenprof_set_domain(struct domain_policies *all,
                       const struct xenprof_set_domain *set)
{
    XEN_GUEST_HANDLE_PARAM(void)
    from = guest_handle_from_ptr(_p(set->fields), void);
    bool has_fields = set->copy & XENPROF_COPY_WORDS;
    bool needs_entry = set->nr_context_pages || has_fields;
    struct xenprof_fields fields = {};
    struct policy *policy;

    if ( set->domid >= DOMID_FIRST_RESERVED || (set->copy & ~COPY_ANYTHING) ||
         set->nr_context_pages > XENPROF_MAX_CONTEXT_PAGES )
        return -EINVAL;

    if ( has_fields && copy_from_guest(&fields, from, 1) )
        return -EFAULT;

    if ( !xenprof_fields_are_valid(&fields) )
        return -EINVAL;

    policy = find(all, set->domid);
    if ( !policy && needs_entry )
        policy = find_idle(all, set->domid);

    if ( policy )
        update(policy, set, &fields);
    else if ( needs_entry )
    {
        policy = xzalloc(struct policy);
        if ( !policy )
            return -ENOMEM;

        policy->next = *bucket_of(all, set->domid);
        update(policy, set, &fields);
        smp_wmb();
        ACCESS_ONCE(*bucket_of(all, set->domid)) = policy;
    }

    smp_wmb();
    ACCESS_ONCE(all->copy[set->domid]) = set->copy;

    return 0;
}

void xenprof_policies_free(struct domain_policies *all)
{
    unsigned int i;

    for ( i = 0; i < ARRAY_SIZE(all->details); i++ )
    {
        struct policy *policy, *next;

        for ( policy = all->details[i]; policy; policy = next )
        {
            next = policy->next;
            xfree(policy);
        }
    }

    xfree(all);
}
