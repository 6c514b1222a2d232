// SPDX-License-Identifier: GPL-3.0-or-later
// One domain's agent, from its greeting until it leaves.
#include "coordinator/agents/agent.h"

#include "coordinator/agents/billing.h"
#include "coordinator/domains/accounting.h"
#include "coordinator/domains/notes.h"
#include "coordinator/first_error.h"

static struct xp_error *on_hello(void *owner, const struct xenprof_hello *hello)
{
	struct xp_domain_agent *agent = owner;
	const struct xp_agents *agents = agent->agents;
	struct xp_live_domain *domain = agent->domain;

	XP_TRY(xp_router_set_agent(agents->router, domain, agent->peer, hello));
	if (domain->info.mode != XP_DOMAIN_ACTIVE)
		xp_domains_set_active(agents->domains, domain);
	xp_peer_start(agent->peer, domain->info.name);
	agent->running_at_hello_ns = xp_domain_running_ns(domain);
	if (!agents->host)
		return NULL;
	if (hello->nr_context_pages && agents->source->sees.current_task)
		xp_domains_note(agents->domains, domain, "%s",
		                agent->said_missing ? "its agent came late" : "");
	else
		xp_domains_note(
			agents->domains, domain,
			"no driver: processes come from the kernel's context-switch records");
	return NULL;
}

static void on_looked(void *owner)
{
	struct xp_domain_agent *agent = owner;

	agent->agents->local_look_due_ns = 0;
}

void xp_agent_report_dropped(struct xp_domain_agent *agent, const struct xp_error *why)
{
	xp_domains_note(agent->agents->domains, agent->domain, "its agent was dropped: %s",
	                why->message);
	if (!agent->said_dropped)
		xp_say("dropped the agent of %s: %s", agent->domain->info.name, why->message);
	agent->said_dropped = true;
}

void xp_agent_do_without(struct xp_domain_agent *agent, struct xp_error *why)
{
	struct xp_agents *agents = agent->agents;

	if (agents->vmlinux || !agents->host) {
		xp_keep_first_error(&agents->failure, why);
		return;
	}
	xp_say("%s; dom0 keeps only its kernel's names", why->message);
	if (why->remedy)
		xp_say("remedy: %s", why->remedy);
	xp_domains_note(agents->domains, agent->domain, "no agent: %s", why->message);
	agent->said_missing = true;
	xp_router_need_worker(agents->router, agent->domain);
	xp_error_drop(&why);
}

static void on_closed(void *owner, const struct xp_error *why)
{
	struct xp_domain_agent *agent = owner;
	struct xp_agents *agents = agent->agents;
	struct xp_live_domain *domain = agent->domain;
	const bool had_greeted = domain->agent;

	agent->peer = NULL;
	xp_router_remove_agent(agents->router, domain);
	if (why)
		xp_agent_report_dropped(agent, why);
	if (agents->is_stopping || !xp_domain_is_alive(domain))
		return;
	if (xp_agent_is_local(agent) && domain->had_agent)
		agents->must_restart = true;
	else if (xp_agent_is_local(agent) && !agent->said_missing)
		xp_agent_do_without(agent, xp_local_agent_failure(&agents->local));
	if (!had_greeted)
		return;
	if (!why)
		xp_domains_note(agents->domains, domain, "its agent left before the end");
	xp_router_need_worker(agents->router, domain);
}

void xp_agent_open_peer(struct xp_domain_agent *agent, struct xp_channel channel)
{
	static const struct xp_peer_ops in_guest = { .hello = on_hello,
		                                     .serves = XP_HAS_XEN ? xp_agent_bill : NULL,
		                                     .closed = on_closed };
	static const struct xp_peer_ops in_dom0 = { .is_child = true,
		                                    .looked = on_looked,
		                                    .hello = on_hello,
		                                    .serves = XP_HAS_XEN ? xp_agent_bill : NULL,
		                                    .closed = on_closed };

	agent->peer = xp_peer_open(xp_router_peers(agent->agents->router), channel,
	                           xp_agent_is_local(agent) ? &in_dom0 : &in_guest, agent);
}

void xp_agent_close_peer(const struct xp_domain_agent *agent)
{
	if (agent && agent->peer)
		xp_peer_close(agent->peer, NULL);
}

bool xp_agent_report_missing(struct xp_domain_agent *agent)
{
	struct xp_live_domain *domain = agent->domain;

	if (domain->info.mode != XP_DOMAIN_ACTIVE || domain->had_agent || agent->said_missing)
		return false;
	agent->said_missing = true;
	xp_say("%s has no agent; after 5 s, a guest is named from its memory", domain->info.name);
	xp_say("remedy: start xenprof-agent in %s, at any time, or list it as passive",
	       domain->info.name);
	xp_domains_note(agent->agents->domains, domain, "no agent");
	return true;
}
