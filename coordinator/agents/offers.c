// SPDX-License-Identifier: GPL-3.0-or-later
// The channels that guests' agents offer in xenstore.
#include "coordinator/agents/offers.h"

#include <errno.h>
#include <string.h>

#include "coordinator/session/name_list.h"
#include "coordinator/domains/notes.h"
#include "coordinator/xen/host.h"
#include "lib/util/words.h"

#define WATCH_PREFIX "agent-"
// However often a guest makes an offer.
#define RETRY_NS XP_NS_PER_S

static char *key_path(const struct xp_domain_agent *agent, const char *key)
{
	return xp_format("/local/domain/%u/%s", agent->domain->info.domid, key);
}

void xp_offers_watch(const struct xp_domain_agent *agent, bool is_wanted)
{
	void (*change)(struct xp_store *, const char *, const char *) =
		is_wanted ? xp_store_watch : xp_store_unwatch;
	XP_AUTO_FREE char *offer = key_path(agent, XENPROF_KEY_AGENT);
	XP_AUTO_FREE char *notification = key_path(agent, XENPROF_KEY_NOTIFY_COORDINATOR);
	XP_AUTO_FREE char *token = xp_format(WATCH_PREFIX "%u", agent->domain->info.id);

	change(agent->agents->host->xenstore, offer, token);
	if (agent->domain->admits_agent)
		change(agent->agents->host->xenstore, notification, token);
}

void xp_offers_watch_fired(struct xp_agents *agents, const char *path, const char *token)
{
	if (!g_str_has_prefix(token, WATCH_PREFIX))
		return;
	struct xp_domain_agent *agent =
		xp_agent_find(agents, strtoul(token + strlen(WATCH_PREFIX), NULL, 10));

	if (!agent)
		return;
	if (++agent->watch_events == XP_WATCH_EVENTS_PER_TICK)
		xp_offers_watch(agent, false);
	if (!g_str_has_suffix(path, XENPROF_KEY_NOTIFY_COORDINATOR))
		agents->offers_have_changed = agent->offer_has_changed = true;
	else if (agent->peer)
		xp_peer_mark_notified(agent->peer);
}

/** The domain's name if that is its own, and can be typed as it is; else its id. */
static char *word_for(const struct xp_domain_agent *agent)
{
	const struct xp_domain_info *domain = &agent->domain->info;
	const struct xp_agents *agents = agent->agents;
	const char *name = domain->name;
	bool is_usable = !name[strspn(name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-_.")] &&
	                 !xp_name_is_reserved(name, domain->domid);

	for (size_t i = 0; is_usable && i < agents->all.count; i++)
		is_usable = agents->all.items[i] == agent ||
		            strcmp(agents->all.items[i]->domain->info.name, name) != 0;
	return is_usable ? xp_format("%s", name) : xp_format("%u", domain->domid);
}

/** Adds the domain to @unused, once, unless the user chose to do without its agent. */
static void refuse(struct xp_domain_agent *agent, struct xp_name_list *unused)
{
	const struct xp_domain_info *domain = &agent->domain->info;
	XP_AUTO_FREE char *path = key_path(agent, XENPROF_KEY_NOTICE);
	XP_AUTO_FREE char *word = word_for(agent);
	XP_AUTO_FREE char *notice =
		domain->mode == XP_DOMAIN_PRIVATE
			? xp_format("a session is running, but this domain is private in it")
			: xp_format("a session is running, but this domain is %s in it; to admit "
	                            "this agent, "
	                            "record with --active-domains=%s in dom0",
	                            domain->mode == XP_DOMAIN_PASSIVE ? "passive" : "unlisted",
	                            word);

	xp_store_write(agent->agents->host->xenstore, path, notice);
	agent->has_notice = true;
	if (domain->mode == XP_DOMAIN_PRIVATE || agent->domain->is_listed_by_name ||
	    domain->has_unused_agent)
		return;
	xp_domains_set_unused_agent(agent->agents->domains, agent->domain);
	xp_name_list_add(unused, domain);
}

void xp_offers_remove_notice(const struct xp_domain_agent *agent)
{
	XP_AUTO_FREE char *path = key_path(agent, XENPROF_KEY_NOTICE);

	if (agent->has_notice)
		xp_store_remove(agent->agents->host->xenstore, path);
}

static void read_offer(struct xp_domain_agent *agent, struct xp_name_list *unused)
{
	const struct xp_host *host = agent->agents->host;
	const uint16_t domid = agent->domain->info.domid;
	char *token = xp_host_read(host, "/local/domain/%u/" XENPROF_KEY_AGENT, domid);
	const bool is_new = token && g_strcmp0(token, agent->token);
	struct xp_channel channel;

	// The watch fires again when xenstored is back.
	if (!token && errno == ETIMEDOUT)
		return;
	free(agent->token);
	agent->token = token;
	if (!is_new)
		return;
	// An agent that was killed never closed its channel; its successor's offer tells us.
	xp_agent_close_peer(agent);
	if (!agent->domain->admits_agent) {
		refuse(agent, unused);
		return;
	}
	XP_AUTO(xp_error) error = xp_channel_connect(host, domid, &channel);

	if (!error)
		xp_agent_open_peer(agent, channel);
	else if (xp_store_is_late(host->xenstore))
		free(XP_TAKE(agent->token));
	else
		xp_agent_report_dropped(agent, error);
}

void xp_offers_read(struct xp_agents *agents)
{
	const uint64_t now = xp_monotonic_ns();
	XP_AUTO(xp_name_list) unused = xp_name_list_new(XP_FEW_NAMES);

	agents->offers_have_changed = false;
	for (size_t i = 0; i < agents->all.count; i++) {
		struct xp_domain_agent *agent = agents->all.items[i];

		if (!agent->offer_has_changed)
			continue;
		if (now < agent->next_try_ns) {
			agents->offers_have_changed = true;
			continue;
		}
		agent->offer_has_changed = false;
		agent->next_try_ns = now + RETRY_NS;
		read_offer(agent, unused);
	}
	// Once is enough, as the report lists them all.
	if (unused->count && !agents->said_unused)
		xp_say("xenprof-agent runs in %s, but is not used; --active-domains=all would use "
		       "it",
		       xp_name_list_text(unused));
	agents->said_unused |= unused->count;
}
