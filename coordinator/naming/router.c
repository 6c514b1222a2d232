// SPDX-License-Identifier: GPL-3.0-or-later
// Sending each sample straight to the sink, or first to whoever can name it.
#include "coordinator/naming/router.h"

#include "coordinator/first_error.h"
#include "coordinator/naming/held_samples.h"

#define MAX_HELD_BYTES (48 << 20)
#define MAX_HELD_BARE_BYTES (32 << 20) // more, of samples without their captures

struct xp_router {
	const struct xp_domain_index *domains;
	struct xp_sites *sites;
	struct xp_source *source;
	struct xp_peers *peers;
	struct xp_router_hooks hooks;
	size_t held_bytes;
	uint32_t survey_effort;                 // 0 until sampling begins, and without stacks
	const struct xp_live_domain *releasing; // whose held samples are being routed, or NULL
	struct xp_error *failure;
};

static struct xp_live_domain *find_domain(const struct xp_router *router,
                                          const struct xenprof_sample *sample)
{
	const uint16_t domid = sample->domid % XP_NR_DOMIDS;
	struct xp_live_domain *domain = router->domains->by_domid[domid];

	if (!domain || (domain->info.end_ns && sample->time_ns > domain->info.end_ns))
		domain = router->hooks.discover(router->hooks.context, domid);
	while (domain->predecessor && sample->time_ns < domain->info.start_ns)
		domain = domain->predecessor;
	return domain;
}

/** Whether an image has anything to name: the kernel's own code, or its way into Xen. */
static bool has_kernel_part(const struct xenprof_sample *sample,
                            const struct xenprof_capture *capture)
{
	return sample->layer == XENPROF_LAYER_KERNEL || capture;
}

/** Without stacks a sample is to cost next to nothing, so a worker names only the kernel. */
static bool worker_names_all(const struct xp_router *router, const struct xp_live_domain *domain)
{
	return domain->fields && router->source->sees.stacks;
}

static struct xp_peer *worker_for(const struct xp_router *router,
                                  const struct xp_live_domain *domain,
                                  const struct xenprof_sample *sample,
                                  const struct xenprof_capture *capture)
{
	return worker_names_all(router, domain) || has_kernel_part(sample, capture) ? domain->worker
	                                                                            : NULL;
}

/** Whether more than a sample's address may go into its names: its process, and the time. */
static bool is_named_by_process(const struct xp_router *router, const struct xp_live_domain *domain)
{
	return domain->had_agent || domain->held || domain->changed_kernel ||
	       worker_names_all(router, domain);
}

void xp_router_need_worker(const struct xp_router *router, struct xp_live_domain *domain)
{
	if (!domain->worker && router->hooks.need_worker)
		router->hooks.need_worker(router->hooks.context, domain);
}

/** Have the domain's worker name what @peer does not, or else write the sample unnamed. */
static void fall_back(const struct xp_router *router, const struct xp_peer *peer,
                      const struct xp_unwound *unwound, const struct xenprof_capture *capture)
{
	struct xp_live_domain *domain = unwound->domain;

	xp_router_need_worker(router, domain);
	struct xp_peer *worker = worker_for(router, domain, &unwound->sample, capture);

	if (worker && worker != peer &&
	    xp_peer_ask(worker, unwound, capture,
	                domain->had_agent ? XP_QUESTION_FALLBACK : XP_QUESTION_FULL))
		return;
	xp_sites_write(router->sites, unwound, &(struct xp_naming){ .end = XENPROF_END_NO_ANSWER });
}

static void on_unanswered(void *router, const struct xp_peer *peer,
                          const struct xp_unwound *unwound)
{
	// Its capture went to the peer, so only the innermost function can still be named.
	fall_back(router, peer, unwound, NULL);
}

/** False if the sample is to be routed now. */
static bool hold(struct xp_router *router, uint32_t cpu, struct xp_live_domain *domain,
                 const struct xenprof_sample *sample, const struct xenprof_capture *capture)
{
	const bool is_full = router->held_bytes > MAX_HELD_BYTES &&
	                     !router->hooks.stop_holding(router->hooks.context);
	struct xp_unwound unwound;

	if (!domain->held)
		return false;
	if (!is_full || router->held_bytes <= MAX_HELD_BYTES + MAX_HELD_BARE_BYTES) {
		router->held_bytes +=
			xp_held_add(domain->held, cpu, sample, is_full ? NULL : capture);
		return true;
	}
	xp_sites_unwind(router->sites, cpu, domain, sample, &unwound);
	xp_sites_write(router->sites, &unwound,
	               &(struct xp_naming){ .end = XENPROF_END_NO_ANSWER });
	return true;
}

static __attribute__((noinline)) void route_new(struct xp_router *router, uint32_t cpu,
                                                struct xp_live_domain *domain,
                                                const struct xenprof_sample *sample,
                                                const struct xenprof_capture *capture, bool is_flat)
{
	const bool in_kernel = has_kernel_part(sample, capture);
	const bool is_domains = XENPROF_CAUSE_IS_DOMAINS(sample->cause.kind);
	// An agent knows nothing of the samples that were held before it came.
	struct xp_peer *agent =
		domain == router->releasing && domain->worker ? NULL : domain->agent;

	if (domain->held && is_domains && !agent && hold(router, cpu, domain, sample, capture))
		return;
	struct xp_peer *peer = agent ?: worker_for(router, domain, sample, capture);
	// A worker that reads the guest's memory makes up for its agent.
	const bool agent_left =
		domain->had_agent && !domain->agent && !worker_names_all(router, domain);
	struct xp_naming naming = { 0 };
	struct xp_unwound unwound;

	if (agent && XENPROF_CAUSE_IS_OFF_CPU(sample->cause.kind) && !xp_peer_knows_waits(agent))
		peer = NULL;
	xp_sites_unwind(router->sites, cpu, domain, sample, &unwound);
	if (peer && is_domains) {
		if (!xp_peer_ask(peer, &unwound, capture,
		                 agent_left ? XP_QUESTION_FALLBACK
		                 : is_flat  ? XP_QUESTION_FLAT
		                            : XP_QUESTION_FULL))
			fall_back(router, peer, &unwound, capture);
		return;
	}
	if (sample->cause.kind == XENPROF_CAUSE_IDLE_VCPU && router->hooks.bill &&
	    router->hooks.bill(router->hooks.context, &unwound, &naming))
		is_flat = false;
	if (agent_left && is_domains) {
		naming.end = XENPROF_END_NO_ANSWER;
	} else if (sample->capture && !capture) {
		naming.end = XENPROF_END_NOT_CAPTURED;
	} else if (is_flat && (!in_kernel || xp_mode_is_counted_only(domain->info.mode))) {
		// A listed kernel's bare address is not cached: its image may yet turn up.
		xp_sites_write_flat(router->sites, &unwound, &naming);
		return;
	}
	xp_sites_write(router->sites, &unwound, &naming);
}

void xp_route(void *context, uint32_t cpu, const struct xenprof_sample *sample,
              const struct xenprof_capture *capture)
{
	struct xp_router *router = context;
	struct xp_live_domain *domain = find_domain(router, sample);
	const bool is_flat = !sample->capture && !sample->xen_stack_bytes &&
	                     !XENPROF_CAUSE_IS_OFF_CPU(sample->cause.kind) &&
	                     (!is_named_by_process(router, domain) ||
	                      !XENPROF_CAUSE_IS_DOMAINS(sample->cause.kind));

	if (!is_flat || !xp_sites_write_cached(router->sites, cpu, domain, sample))
		route_new(router, cpu, domain, sample, capture, is_flat);
}

/** @hello is that of the domain's agent, or NULL if it has none. */
static struct xp_error *set_policy(const struct xp_router *router,
                                   const struct xp_live_domain *domain,
                                   const struct xenprof_hello *hello)
{
	struct xp_source *source = router->source;
	const bool stacks = source->sees.stacks && xp_domain_is_alive(domain);
	const struct xenprof_fields *fields = stacks ? domain->fields : NULL;
	const struct xp_capture_policy policy = {
		.domid = domain->info.domid,
		.kernel_stack = stacks && (hello || domain->worker || domain->held),
		.user_stack = stacks && (hello || fields || domain->held),
		.nr_context_pages = hello ? hello->nr_context_pages : 0,
		.context_gfns = hello ? hello->context_gfns : NULL,
		.fields = !hello && fields && fields->count ? fields : NULL,
	};

	return source->ops->set_policy ? source->ops->set_policy(source, &policy) : NULL;
}

/** Only a worker that reads the guest's memory can, and it leaves that to an agent. */
static void order_surveys(const struct xp_router *router, const struct xp_live_domain *domain)
{
	if (!router->survey_effort || !xp_domain_is_alive(domain))
		return;
	if (domain->agent)
		xp_peer_order_surveys(domain->agent, &domain->info, router->survey_effort);
	if (domain->worker && domain->fields)
		xp_peer_order_surveys(domain->worker, &domain->info,
		                      domain->agent ? 0 : router->survey_effort);
}

void xp_router_start_surveys(struct xp_router *router, const xp_domain_array *living)
{
	const struct xp_source *source = router->source;
	const uint64_t hz = XP_NS_PER_S / (source->events[0].period_ns ?: XP_NS_PER_S);

	if (source->sees.stacks)
		router->survey_effort = XP_MIN(XP_MAX((hz + XP_DEFAULT_HZ / 2) / XP_DEFAULT_HZ, 1),
		                               XENPROF_MAX_SURVEY_EFFORT);
	for (size_t i = 0; i < living->count; i++)
		order_surveys(router, living->items[i]);
}

struct xp_error *xp_router_set_agent(struct xp_router *router, struct xp_live_domain *domain,
                                     struct xp_peer *agent, const struct xenprof_hello *hello)
{
	XP_TRY(set_policy(router, domain, hello));
	domain->agent = agent;
	domain->had_agent = true;
	order_surveys(router, domain);
	return NULL;
}

/** The domid of a domain that has ended may be another's. */
static void update_policy(struct xp_router *router, const struct xp_live_domain *domain)
{
	if (!domain->agent && xp_domain_is_alive(domain))
		xp_keep_first_error(&router->failure, set_policy(router, domain, NULL));
}

void xp_router_remove_agent(struct xp_router *router, struct xp_live_domain *domain)
{
	domain->agent = NULL;
	update_policy(router, domain);
	order_surveys(router, domain);
}

void xp_router_set_worker(struct xp_router *router, struct xp_live_domain *domain,
                          struct xp_peer *worker, const struct xenprof_fields *fields)
{
	domain->worker = worker;
	domain->fields = fields;
	if (worker)
		xp_peer_set_marks_processes(worker, fields && fields->process &&
		                                            router->source->sees.new_processes);
	update_policy(router, domain);
	if (!domain->agent)
		order_surveys(router, domain);
}

void xp_router_domain_ended(struct xp_router *router, const struct xp_live_domain *domain)
{
	xp_keep_first_error(&router->failure, set_policy(router, domain, NULL));
}

void xp_router_hold(struct xp_router *router, struct xp_live_domain *domain)
{
	if (domain->held)
		return;
	domain->held = xp_held_new();
	update_policy(router, domain);
}

void xp_router_release(struct xp_router *router, struct xp_live_domain *domain)
{
	struct xp_held_samples *held = XP_TAKE(domain->held);

	if (!held)
		return;
	update_policy(router, domain);
	router->releasing = domain;
	const size_t released = xp_held_release(held, xp_route, router);

	router->releasing = NULL;
	router->held_bytes -= released;
}

struct xp_error *xp_router_take_failure(struct xp_router *router)
{
	return XP_TAKE(router->failure);
}

struct xp_router *xp_router_new(struct xp_source *source, const struct xp_domain_index *domains,
                                struct xp_sites *sites, const struct xp_router_hooks *hooks)
{
	struct xp_router *router = xp_alloc(1, sizeof(*router));

	*router = (struct xp_router){
		.domains = domains,
		.sites = sites,
		.source = source,
		.peers = xp_peers_new(source, sites, on_unanswered, router),
		.hooks = *hooks,
	};
	return router;
}

void xp_router_drop(struct xp_router **router)
{
	if (!*router)
		return;
	xp_peers_drop(&(*router)->peers);
	xp_error_drop(&(*router)->failure);
	free(XP_TAKE(*router));
}

struct xp_peers *xp_router_peers(const struct xp_router *router)
{
	return router->peers;
}
