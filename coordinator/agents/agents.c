// SPDX-License-Identifier: GPL-3.0-or-later
// The agents of all living domains, and the supervision of dom0's, which we start.
#include "coordinator/agents/agents.h"

#include "coordinator/agents/offers.h"
#include "coordinator/domains/accounting.h"

#define GUEST_HELLO_NS (3 * XP_NS_PER_S)
#define LOCAL_LOOK_NS (2 * XP_NS_PER_S)
#define LOCAL_HELLO_NS (10 * XP_NS_PER_S)
#define MISSING_AFTER_NS (5 * XP_NS_PER_S)
#define MAX_LOCAL_RESTARTS 5

static struct xp_error *start_local(struct xp_domain_agent *agent)
{
	struct xp_agents *agents = agent->agents;
	struct xp_channel channel = { 0 };

	xp_local_agent_end(&agents->local);
	XP_TRY(xp_local_agent_start(&agents->local, agents->vmlinux, &channel.fd));
	xp_agent_open_peer(agent, channel);
	return NULL;
}

static void restart_local(struct xp_domain_agent *agent)
{
	const char *title = xp_local_agent_title(&agent->agents->local);

	if (agent->agents->restarts++ == MAX_LOCAL_RESTARTS) {
		xp_say("%s has died too often; %s", title,
		       agent->agents->host ? "dom0 keeps only its kernel's names"
		                           : "later samples have no names");
		return;
	}
	XP_AUTO(xp_error) error = start_local(agent);

	xp_say("%s died; %s", title, error ? error->message : "it has been started again");
}

static void supervise_local(struct xp_agents *agents, struct xp_domain_agent *agent)
{
	if (agents->must_restart) {
		agents->must_restart = false;
		agents->has_missed_records = true;
		restart_local(agent);
	}
	// It stays connected, in case it is only slow. An image can take long to check.
	if (agent->peer && !agent->domain->had_agent && !agent->said_missing && !agents->vmlinux &&
	    xp_monotonic_ns() > agents->local_due_ns)
		xp_agent_do_without(agent, xp_error_new(XP_ERR_BUSY, "%s does not answer",
		                                        xp_local_agent_title(&agents->local)));
}

static void free_agent(void *pointer)
{
	struct xp_domain_agent *agent = pointer;

	if (XP_HAS_XEN)
		xp_backends_clear(&agent->backends);
	free(agent->token);
	free(agent);
}

struct xp_agents *xp_agents_new(const struct xp_host *host, const struct xp_source *source,
                                struct xp_domains *domains, struct xp_router *router,
                                struct xp_bills *bills, const char *vmlinux)
{
	struct xp_agents *agents = xp_alloc(1, sizeof(*agents));

	*agents = (struct xp_agents){
		.host = host,
		.source = source,
		.domains = domains,
		.router = router,
		.bills = bills,
		.vmlinux = vmlinux,
		.local.perf_option = source->agent_option,
		.by_id = g_hash_table_new_full(NULL, NULL, NULL, free_agent),
	};
	return agents;
}

void xp_agents_drop(struct xp_agents **pointer)
{
	struct xp_agents *agents = XP_TAKE(*pointer);

	if (!agents)
		return;
	for (size_t i = 0; XP_HAS_XEN && i < agents->all.count; i++)
		xp_offers_remove_notice(agents->all.items[i]);
	xp_local_agent_end(&agents->local);
	g_hash_table_unref(agents->by_id);
	xp_error_drop(&agents->failure);
	free(agents->all.items);
	free(agents);
}

void xp_agents_domain_started(struct xp_agents *agents, struct xp_live_domain *domain)
{
	struct xp_domain_agent *agent = xp_alloc(1, sizeof(*agent));

	*agent = (struct xp_domain_agent){ .agents = agents, .domain = domain };
	XP_PUSH(&agents->all, agent);
	g_hash_table_insert(agents->by_id, GUINT_TO_POINTER(domain->info.id), agent);
	if (XP_HAS_XEN && !xp_agent_is_local(agent)) {
		xp_offers_watch(agent, true);
		agents->offers_have_changed = agent->offer_has_changed = true;
		return;
	}
	agents->dom0 = agent;
	agents->local_due_ns = xp_monotonic_ns() + LOCAL_HELLO_NS;
	agents->local_look_due_ns = xp_monotonic_ns() + LOCAL_LOOK_NS;
	struct xp_error *error = start_local(agent);

	if (error)
		xp_agent_do_without(agent, error);
}

void xp_agents_domain_resetting(struct xp_agents *agents, const struct xp_live_domain *domain)
{
	// Its agent has gone with the old kernel, and will answer nothing more.
	xp_agent_close_peer(xp_agent_find(agents, domain->info.id));
}

/** A notice is left where it is, since the domid may be another's by now. */
void xp_agents_domain_ended(struct xp_agents *agents, const struct xp_live_domain *domain)
{
	const struct xp_domain_agent *agent = xp_agent_find(agents, domain->info.id);

	if (!agent)
		return;
	xp_offers_watch(agent, false);
	xp_agent_close_peer(agent);
	for (size_t i = 0; i < agents->all.count; i++)
		if (agents->all.items[i] == agent)
			agents->all.items[i] = agents->all.items[--agents->all.count];
	if (agents->dom0 == agent)
		agents->dom0 = NULL;
	g_hash_table_remove(agents->by_id, GUINT_TO_POINTER(domain->info.id));
}

void xp_agents_watch_fired(struct xp_agents *agents, const char *path, const char *token)
{
	xp_offers_watch_fired(agents, path, token);
}

void xp_agents_forward_records(void *context, struct xenprof_records head, const void *records,
                               size_t size)
{
	struct xp_agents *agents = context;
	struct xp_peer *peer = agents->dom0->domain->agent;

	if (agents->has_missed_records)
		head.scan = XENPROF_SCAN_ALL;
	if (!peer || !xp_peer_send_records(peer, &head, records, size))
		agents->has_missed_records = true;
	else if (head.until_ns)
		agents->has_missed_records = false;
}

struct xp_error *xp_agents_update(struct xp_agents *agents)
{
	if (agents->dom0 && !agents->is_stopping)
		supervise_local(agents, agents->dom0);
	if (XP_HAS_XEN && agents->offers_have_changed && !agents->is_stopping)
		xp_offers_read(agents);
	return XP_TAKE(agents->failure);
}

void xp_agents_tick(struct xp_agents *agents, uint64_t start_ns)
{
	const uint64_t now = xp_domains_totals(agents->domains)->time_ns;

	for (size_t i = 0; i < agents->all.count; i++) {
		struct xp_domain_agent *agent = agents->all.items[i];

		if (now >= XP_MAX(agent->domain->info.start_ns, start_ns) + MISSING_AFTER_NS &&
		    xp_agent_report_missing(agent))
			xp_router_need_worker(agents->router, agent->domain);
		// A new watch fires at once, so nothing is missed.
		if (XP_HAS_XEN && agent->watch_events >= XP_WATCH_EVENTS_PER_TICK)
			xp_offers_watch(agent, true);
		agent->watch_events = 0;
	}
}

void xp_agents_stop(struct xp_agents *agents, bool has_sampled)
{
	if (agents->is_stopping)
		return;
	agents->is_stopping = true;
	for (size_t i = 0; i < agents->all.count; i++) {
		struct xp_domain_agent *agent = agents->all.items[i];

		if (has_sampled)
			xp_agent_report_missing(agent);
		if (agent->peer)
			xp_peer_stop(agent->peer, xp_domains_totals(agents->domains)->time_ns,
			             xp_domain_running_ns(agent->domain) -
			                     agent->running_at_hello_ns);
	}
}

const struct xp_live_domain *xp_agents_expected(const struct xp_agents *agents, uint64_t waited_ns)
{
	for (size_t i = 0; i < agents->all.count; i++) {
		const struct xp_domain_agent *agent = agents->all.items[i];

		if (agent->peer && !agent->domain->agent &&
		    (xp_agent_is_local(agent) ? !agent->said_missing : waited_ns < GUEST_HELLO_NS))
			return agent->domain;
	}
	return NULL;
}

bool xp_agents_are_starting(const struct xp_agents *agents)
{
	return agents->dom0 && agents->dom0->peer && xp_monotonic_ns() < agents->local_look_due_ns;
}

const struct xp_live_domain *xp_agents_connected(const struct xp_agents *agents)
{
	for (size_t i = 0; i < agents->all.count; i++)
		if (agents->all.items[i]->peer)
			return agents->all.items[i]->domain;
	return NULL;
}

void xp_agents_continue(const struct xp_agents *agents)
{
	xp_local_agent_continue(&agents->local);
}
