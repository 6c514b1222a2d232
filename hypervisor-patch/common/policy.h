/* SPDX-License-Identifier: GPL-2.0-only */
/* What to copy from each domain. */
#ifndef XENPROF_POLICY_H
#define XENPROF_POLICY_H

#include "common/state.h"

/* The caller has the session's lock. */
int xenprof_set_domain(const struct xenprof_set_domain *set);
void xenprof_policies_free(void);

/*
 * NULL if the domain has never had context pages or fields. This takes no lock,
 * so the policy may change while it is read: each member is then still in its
 * own range, but what was read is void unless policy_held() says otherwise.
 */
struct policy *xenprof_find_policy(domid_t domid, unsigned int *sequence);

static inline bool policy_held(const struct policy *policy,
                               unsigned int sequence)
{
    smp_rmb(); /* Pairs with the first smp_wmb() in update(). */

    return !(sequence & 1) && ACCESS_ONCE(policy->sequence) == sequence;
}

#endif /* XENPROF_POLICY_H */
