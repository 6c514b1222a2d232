// SPDX-License-Identifier: GPL-3.0-or-later
// Which guest pays for a sample that its agent says was work for another.
#include "coordinator/agents/billing.h"

#include "coordinator/agents/agent_state.h"
#include "coordinator/domains/following.h"
#include "coordinator/xen/host.h"

static struct xp_live_domain *client_with(const struct xp_domain_agent *agent, uint16_t domid)
{
	const struct xp_agents *agents = agent->agents;
	struct xp_live_domain *client = xp_domains_index(agents->domains)->by_domid[domid];

	// A QEMU works for its guest before that first runs. Only dom0's word adds a domain.
	if (!client && xp_agent_is_local(agent) && !agents->is_stopping)
		return xp_domains_discover(agents->domains, domid);
	return client;
}

void xp_agent_bill(void *owner, uint16_t serves, const struct xenprof_sample *sample,
                   struct xp_naming *naming)
{
	struct xp_domain_agent *agent = owner;
	const struct xp_agents *agents = agent->agents;
	struct xp_payer payer = { 0 };

	if (!agents->host)
		return;
	if (serves < DOMID_FIRST_RESERVED)
		payer.domain = client_with(agent, serves);
	else if (xp_agent_is_local(agent))
		payer = xp_bills_for_service(agents->bills, serves, naming->thread, sample);
	struct xp_live_domain *client =
		payer.domid ? client_with(agent, payer.domid) : payer.domain;

	if (!client || client == agent->domain ||
	    !xp_backends_serves(&agent->backends, agents->host, &agent->domain->info,
	                        &client->info))
		return;
	client->billed_ns = xp_domains_totals(agents->domains)->time_ns;
	naming->serves = client->info.id;
	naming->is_estimate = payer.is_estimate;
}
