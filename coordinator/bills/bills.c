// SPDX-License-Identifier: GPL-3.0-or-later
// Which guest pays for work that no backend claims.
#include "coordinator/bills/bills.h"

#include "coordinator/bills/ring_daemons.h"
#include "coordinator/bills/scrubbing.h"
#include "coordinator/bills/toolstack.h"

struct xp_bills {
	const struct xp_host *host;
	const struct xp_source *source;
	const struct xp_sink *sink;
	const struct xp_symtab *xen;
	xp_clients clients;
	struct xp_ring_daemon daemons[XP_NR_RING_KINDS];
	struct xp_toolstack toolstack;
	struct xp_scrubbing scrubbing;
};

struct xp_bills *xp_bills_new(const struct xp_host *host, const struct xp_source *source,
                              const struct xp_sink *sink, const struct xp_symtab *xen)
{
	struct xp_bills *bills = xp_alloc(1, sizeof(*bills));

	*bills = (struct xp_bills){ .host = host, .source = source, .sink = sink, .xen = xen };
	for (enum xp_ring_kind kind = 0; kind < XP_NR_RING_KINDS; kind++)
		bills->daemons[kind].kind = kind;
	return bills;
}

void xp_bills_drop(struct xp_bills **bills)
{
	if (*bills)
		free((*bills)->clients.items);
	free(XP_TAKE(*bills));
}

void xp_bills_start(struct xp_bills *bills)
{
	for (enum xp_ring_kind kind = 0; kind < XP_NR_RING_KINDS; kind++)
		xp_ring_daemon_find(&bills->daemons[kind]);
	for (size_t i = 0; i < bills->clients.count; i++)
		xp_ring_client_begin(bills->host, &bills->clients.items[i]);
}

void xp_bills_domain_started(struct xp_bills *bills, struct xp_live_domain *domain)
{
	struct xp_client client = { .domain = domain };

	if (!domain->info.domid)
		return;
	// After a kexec or a change of mode, the rings and the pages pass to the new instance.
	for (size_t i = 0; domain->predecessor && i < bills->clients.count; i++)
		if (bills->clients.items[i].domain == domain->predecessor) {
			bills->clients.items[i].is_destroyed = true;
			xp_ring_client_begin(bills->host, &client);
		}
	XP_PUSH(&bills->clients, client);
}

void xp_bills_domain_expired(struct xp_bills *bills, const struct xp_live_domain *domain)
{
	xp_clients *clients = &bills->clients;

	for (size_t i = clients->count; i--;)
		if (clients->items[i].domain == domain)
			clients->items[i] = clients->items[--clients->count];
}

struct xp_payer xp_bills_for_service(struct xp_bills *bills, uint16_t serves, uint32_t thread,
                                     const struct xenprof_sample *sample)
{
	const uint16_t target = xp_toolstack_target(sample);

	if (serves == XENPROF_SERVES_STORE || serves == XENPROF_SERVES_CONSOLE) {
		const enum xp_ring_kind kind =
			serves == XENPROF_SERVES_STORE ? XP_RING_STORE : XP_RING_CONSOLE;

		return (struct xp_payer){
			.domain = xp_ring_daemon_payer(&bills->daemons[kind], bills->host,
			                               &bills->clients),
			.is_estimate = true,
		};
	}
	if (serves != XENPROF_SERVES_ONE_TARGET || !thread)
		return (struct xp_payer){ .domid = target };
	return (struct xp_payer){
		.domid = xp_toolstack_follow(&bills->toolstack,
		                             (uint64_t)bills->sink->epoch << 32 | thread, sample),
		.is_estimate = !target,
	};
}

bool xp_bills_for_xen(struct xp_bills *bills, const struct xp_unwound *unwound,
                      struct xp_naming *naming)
{
	const struct xenprof_sample *sample = &unwound->sample;

	if (!xp_is_scrubbing(bills->xen, unwound))
		return false;
	struct xp_live_domain *payer = xp_scrubbing_payer(
		&bills->scrubbing, bills->host, &bills->clients, sample->time_ns,
		sample->event ? 0 : sample->weight * bills->source->events[0].period_ns);

	if (payer) {
		payer->billed_ns = XP_MAX(payer->billed_ns, sample->time_ns);
		naming->serves = payer->info.id;
		naming->is_estimate = true;
	}
	return true;
}
