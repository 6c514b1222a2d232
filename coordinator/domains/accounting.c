// SPDX-License-Identifier: GPL-3.0-or-later
// The domains' time, by Xen's accounting.
#include "coordinator/domains/accounting.h"

#include "coordinator/domains/following.h"
#include "coordinator/domains/instances.h"
#include "lib/util/hypervisor.h"

struct xp_error *xp_domains_account(struct xp_domains *domains)
{
	xp_runstates *states = &domains->runstates;
	XP_ARRAY(struct xp_vcpu_time) changed = { 0 };
	struct xp_totals totals = { 0 };

	states->count = 0;
	struct xp_error *error = domains->source->ops->account(domains->source, states, &totals);
	const struct xp_interval interval = { .from_ns = domains->totals.time_ns,
		                              .to_ns = totals.time_ns };

	for (size_t i = 0; !error && i < states->count; i++) {
		const struct xp_runstate *state = &states->items[i];
		struct xp_live_domain *domain = domains->index.by_domid[state->domid];

		if (XP_HAS_XEN && (!domain || domain->info.end_ns) && state->running_ns)
			domain = xp_domains_look_up(domains, state->domid);
		// Xen lists a domain that has ended for as long as anything holds its memory.
		if (!domain || (domain->info.end_ns && domain->info.end_ns < totals.time_ns))
			continue;
		const struct xp_vcpu_time *time = xp_account_vcpu(&xp_instance_of(domain)->vcpus,
		                                                  &domain->info, state, interval);

		if (time)
			XP_PUSH(&changed, *time);
	}
	if (!error) {
		domains->totals = totals;
		domains->sink->ops->times(domains->sink, &totals, changed.items, changed.count);
	}
	free(changed.items);
	return error;
}

const xp_runstates *xp_domains_runstates(const struct xp_domains *domains)
{
	return &domains->runstates;
}

uint64_t xp_domain_running_ns(const struct xp_live_domain *domain)
{
	const xp_vcpu_accounts *vcpus = &xp_instance_of(domain)->vcpus;
	uint64_t sum = 0;

	for (size_t i = 0; i < vcpus->count; i++)
		sum += vcpus->items[i].total.running_ns;
	return sum;
}
