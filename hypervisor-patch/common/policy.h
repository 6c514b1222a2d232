/* SPDX-License-Identifier: GPL-2.0-only */
/* What to copy from each domain. */
#ifndef XENPROF_POLICY_H
#define XENPROF_POLICY_H

#include <xen/sched.h>

#include "abi/control.h"

/* What a domain's captures need, beyond its byte in domain_policies. */
struct policy {
    struct policy *next;
    domid_t domid;
    unsigned int sequence; /* odd while the rest is being changed */
    unsigned int nr_context_pages;
    uint64_t context_gfns[XENPROF_MAX_CONTEXT_PAGES];
    struct xenprof_fields fields;
    /* A hash of each process that has lately had a capture. CPUs may race. */
    uint32_t processes[256];
};

/* By domid. */
struct domain_policies {
    uint8_t copy[DOMID_FIRST_RESERVED];
    struct policy *details[128]; /* a hash table */
};

/* The caller has the session's lock. */
int xenprof_set_domain(struct domain_policies *all,
                       const struct xenprof_set_domain *set);
void xenprof_policies_free(struct domain_policies *all);

/*
 * May be NULL if the domain has no context pages or fields. This takes no lock,
 * so the policy may change while it is read: each member is then still in its
 * own range, but what was read is void unless policy_held() says otherwise.
 */
struct policy *xenprof_find_policy(struct domain_policies *all, domid_t domid,
                                   unsigned int *sequence);

static inline bool policy_held(const struct policy *policy,
                               unsigned int sequence)
{
    smp_rmb(); /* Pairs with the first smp_wmb() in update(). */

    return !(sequence & 1) && ACCESS_ONCE(policy->sequence) == sequence;
}

#endif /* XENPROF_POLICY_H */
