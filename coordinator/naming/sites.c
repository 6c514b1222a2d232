// SPDX-License-Identifier: GPL-3.0-or-later
// Turning samples, with whatever names they got, into a sink's sites.
#include "coordinator/naming/sites.h"

#include <glib.h>
#include <string.h>

#include "lib/arch/registry.h"
#include "lib/symbols/symtab_text.h"
#include "lib/util/intern.h"

#define CACHE_BITS 14
#define SAMPLES_PER_FULL_CHECK 256 // among those that define nothing
#define GOLDEN_RATIO 0x9e3779b97f4a7c15ULL

/** A sample from its ip to its cause, which lie together. */
struct __attribute__((may_alias)) sample_key {
	uint64_t words[4];
};

_Static_assert(offsetof(struct xenprof_sample, ip) + sizeof(struct sample_key) ==
                       offsetof(struct xenprof_sample, capture),
               "the key must cover all that a site holds");

_Static_assert(XENPROF_MAX_FRAMES + XP_MAX_TRACE_DEPTH <= XP_MAX_STACK_DEPTH,
               "no answer may make a stack too deep to read");

/** Stacks by the address of their one frame, or frames by address, to spare a symbol lookup. */
struct address_key {
	uint64_t address, domain;
};

struct xp_sites {
	struct xp_sink *sink;
	const struct xp_xen_names *xen;
	struct xp_symtab *dom0_symbols; // or NULL
	bool has_read_dom0;
	struct xp_error *failure;
	uint64_t unanswered;
	uint32_t nr_cached; // samples written from the cache

	uint32_t epoch; // of the ids below
	struct xp_intern addresses;
	XP_ARRAY(uint32_t) ids; // by address
	struct cached_site {
		struct sample_key key;
		uint32_t domain, site;
	} cache[1 << CACHE_BITS];
};

struct xp_sites *xp_sites_new(struct xp_sink *sink, const struct xp_xen_names *xen)
{
	struct xp_sites *sites = xp_alloc(1, sizeof(*sites));

	sites->sink = sink;
	sites->xen = xen;
	sites->epoch = sink->epoch;
	sites->addresses.key_size = sizeof(struct address_key);
	return sites;
}

void xp_sites_drop(struct xp_sites **sites)
{
	if (!*sites)
		return;
	xp_error_drop(&(*sites)->failure);
	xp_symtab_drop(&(*sites)->dom0_symbols);
	xp_intern_clear(&(*sites)->addresses);
	free((*sites)->ids.items);
	free(XP_TAKE(*sites));
}

struct xp_sink *xp_sites_sink(const struct xp_sites *sites)
{
	return sites->sink;
}

/** dom0 cannot be paused for a fingerprint, but its symbols are at hand, and can be trusted. */
void xp_sites_name_dom0(struct xp_sites *sites)
{
	XP_AUTO(xp_symtab) symbols = NULL;
	g_autofree char *text = NULL;
	size_t size;

	if (sites->has_read_dom0)
		return;
	sites->has_read_dom0 = true;
	if (!g_file_get_contents("/proc/kallsyms", &text, &size, NULL))
		return;
	symbols = xp_symtab_new();
	XP_AUTO(xp_error) error = xp_symtab_parse(symbols, text, size);

	xp_symtab_finish(symbols);
	if (!error)
		sites->dom0_symbols = XP_TAKE(symbols);
}

uint64_t xp_sites_unanswered(const struct xp_sites *sites)
{
	return sites->unanswered;
}

static void flush(struct xp_sites *sites)
{
	if (sites->failure)
		return;
	sites->failure = sites->sink->ops->flush(sites->sink);
	if (sites->epoch == sites->sink->epoch)
		return;
	sites->epoch = sites->sink->epoch;
	xp_intern_clear(&sites->addresses);
	sites->ids.count = 0;
	memset(sites->cache, 0, sizeof(sites->cache));
}

struct xp_error *xp_sites_flush(struct xp_sites *sites)
{
	flush(sites);
	return XP_TAKE(sites->failure);
}

static void flush_if_full(struct xp_sites *sites)
{
	if (sites->sink->ops->is_full(sites->sink))
		flush(sites);
}

static void emit(struct xp_sites *sites, const struct xp_unwound *unwound, uint32_t site)
{
	sites->sink->ops->sample(sites->sink, unwound->sample.time_ns, unwound->cpu, site);
	flush_if_full(sites);
}

/** It holds 0 at first. @domain is 0 for Xen. */
static uint32_t *id_for_address(struct xp_sites *sites, uint32_t domain, uint64_t address)
{
	const uint32_t id = xp_intern(
		&sites->addresses, &(struct address_key){ .address = address, .domain = domain });

	if (id > sites->ids.count)
		XP_PUSH(&sites->ids, 0);
	return &sites->ids.items[id - 1];
}

static uint32_t string(struct xp_sink *sink, const char *text)
{
	return sink->ops->string(sink, text, strlen(text));
}

static uint32_t xen_frame(struct xp_sites *sites, uint64_t address)
{
	uint32_t *id = id_for_address(sites, 0, address);
	struct xp_sink *sink = sites->sink;
	struct xp_symbol symbol;

	if (*id)
		return *id;
	struct xp_frame frame = { .address = address,
		                  .image = string(sink, "xen"),
		                  .layer = XENPROF_LAYER_XEN };

	// What has no symbol is a live patch or a stub, which no file of Xen's would name.
	if (xp_symtab_lookup(sites->xen->symbols, address, &symbol)) {
		frame.build_id = string(sink, sites->xen->build_id);
		frame.symbol = string(sink, symbol.name);
		frame.offset = address - symbol.address;
	} else if (sites->xen->sampler && xp_symtab_lookup(sites->xen->sampler, address, &symbol)) {
		frame.symbol = string(sink, symbol.name);
	} else if (address >= xp_host_arch->xen_stubs_start &&
	           address < xp_host_arch->xen_stubs_end) {
		frame.symbol = string(sink, "[entry and emulation stubs]");
	}
	return *id = sink->ops->frame(sink, &frame);
}

void xp_sites_unwind(const struct xp_sites *sites, uint32_t cpu, struct xp_live_domain *domain,
                     const struct xenprof_sample *sample, struct xp_unwound *out)
{
	out->sample = *sample;
	out->domain = domain;
	out->cpu = cpu;
	out->xen_end = XENPROF_END_NO_STACK;
	out->xen_depth =
		sample->layer == XENPROF_LAYER_XEN && !XENPROF_CAUSE_IS_OFF_CPU(sample->cause.kind);
	out->xen_addresses[0] = sample->ip;
	if (sample->xen_stack_bytes) {
		struct xp_trace trace;

		xp_unwind_xen(sites->xen->unwinder, sample->ip, (const void *)(sample + 1),
		              sample->xen_stack_bytes, &trace);
		out->xen_end = trace.end;
		out->xen_depth = trace.depth;
		memcpy(out->xen_addresses, trace.addresses, trace.depth * sizeof(uint64_t));
	}
}

static struct xenprof_cause kept_cause(const struct xp_unwound *unwound)
{
	struct xenprof_cause cause = unwound->sample.cause;

	// An exit's port, MSR or address is the guest's.
	if (unwound->domain->info.mode == XP_DOMAIN_PRIVATE &&
	    (cause.kind == XENPROF_CAUSE_SVM_EXIT || cause.kind == XENPROF_CAUSE_VMX_EXIT))
		cause.detail = XENPROF_UNKNOWN;
	return cause;
}

/** All of a site but its stack and address space. */
static struct xp_site bare_site(const struct xp_unwound *unwound, const struct xp_naming *naming)
{
	const struct xenprof_sample *sample = &unwound->sample;

	return (struct xp_site){
		.domain = unwound->domain->info.id,
		.serves = naming->serves,
		.thread = naming->thread,
		.cause = kept_cause(unwound),
		.vcpu = sample->vcpu,
		.weight = sample->weight,
		.layer = sample->layer,
		.event = sample->event,
		.guest_end = naming->end,
		.xen_end = unwound->xen_end,
		.target = sample->target,
		.is_estimate = naming->is_estimate,
	};
}

/** The one frame of a guest's sample that no peer has named. */
static uint32_t unnamed_frame(struct xp_sites *sites, const struct xenprof_sample *sample)
{
	struct xp_frame frame = { .address = sample->ip, .layer = sample->layer };
	struct xp_symbol symbol;

	// A module may have been replaced since the symbols were read.
	if (!sample->domid && sample->layer == XENPROF_LAYER_KERNEL && sites->dom0_symbols &&
	    xp_symtab_lookup(sites->dom0_symbols, sample->ip, &symbol) && !symbol.module) {
		frame.image = string(sites->sink, "vmlinux");
		frame.symbol = string(sites->sink, symbol.name);
		frame.offset = sample->ip - symbol.address;
	}
	return sites->sink->ops->frame(sites->sink, &frame);
}

static struct xp_site site_of(struct xp_sites *sites, const struct xp_unwound *unwound,
                              const struct xp_naming *naming)
{
	const struct xenprof_sample *sample = &unwound->sample;
	const bool listed = !xp_mode_is_counted_only(unwound->domain->info.mode);
	struct xp_sink *sink = sites->sink;
	struct xp_site site = bare_site(unwound, naming);

	site.address_space = listed ? sample->address_space : 0;
	site.stack = naming->stack;
	if (!site.stack && listed && sample->layer != XENPROF_LAYER_XEN)
		site.stack = sink->ops->stack(sink, 0, unnamed_frame(sites, sample));
	for (size_t i = unwound->xen_depth; i--;)
		site.stack = sink->ops->stack(sink, site.stack,
		                              xen_frame(sites, unwound->xen_addresses[i]));
	return site;
}

static uint32_t xen_function(struct xp_sites *sites, uint64_t address)
{
	struct xp_sink *sink = sites->sink;
	struct xp_frame frame = { .image = string(sink, "xen"), .layer = XENPROF_LAYER_XEN };
	struct xp_symbol symbol;

	if (xp_symtab_lookup(sites->xen->symbols, address, &symbol))
		frame.symbol = string(sink, symbol.name);
	return sink->ops->stack(sink, 0, sink->ops->frame(sink, &frame));
}

static uint8_t cut_short(uint8_t end)
{
	return end == XENPROF_END_NO_STACK || end == XENPROF_END_NO_ANSWER
	               ? end
	               : XENPROF_END_DEPTH_LIMIT;
}

/** For a guest that has used up its share of the sink. */
static struct xp_site coarse_site_of(struct xp_sites *sites, const struct xp_unwound *unwound,
                                     const struct xp_naming *naming, enum xp_detail detail)
{
	struct xp_site site = bare_site(unwound, naming);

	// An interrupt that comes while the guest runs is not its doing.
	if (detail == XP_DETAIL_FUNCTIONS || !XENPROF_CAUSE_IS_DOMAINS(site.cause.kind)) {
		site.stack = unwound->xen_depth ? xen_function(sites, unwound->xen_addresses[0])
		                                : naming->stack;
		site.guest_end = cut_short(site.guest_end);
		site.xen_end = cut_short(site.xen_end);
		return site;
	}
	site.thread = 0;
	site.guest_end = XENPROF_END_NO_ANSWER;
	site.xen_end = XENPROF_END_NO_STACK;
	// The guest chooses which hypercalls it makes, real or not.
	if (site.cause.kind != XENPROF_CAUSE_NONE)
		site.cause.number = site.cause.detail = XENPROF_UNKNOWN;
	return site;
}

static void write_wait(struct xp_sites *sites, const struct xp_unwound *unwound,
                       const struct xp_naming *naming, enum xp_detail detail)
{
	const struct xenprof_sample *sample = &unwound->sample;
	const enum xp_domain_mode mode = unwound->domain->info.mode;
	struct xp_sink *sink = sites->sink;
	struct xp_site site = bare_site(unwound, naming);

	site.stack = naming->stack;
	site.layer = XENPROF_LAYER_KERNEL;
	if (detail == XP_DETAIL_FULL && !xp_mode_is_counted_only(mode))
		site.address_space = sample->address_space;
	// The port or the address is the guest's to choose.
	if (XENPROF_CAUSE_IS_QEMU(site.cause.kind) &&
	    (detail != XP_DETAIL_FULL || mode == XP_DOMAIN_PRIVATE))
		site.cause = (struct xenprof_cause){ .kind = XENPROF_CAUSE_QEMU };
	sink->ops->off_cpu(sink,
	                   &(struct xp_off_cpu_sample){ .time_us = sample->time_ns / 1000,
	                                                .ns = sample->ip,
	                                                .cpu = unwound->cpu,
	                                                .site = sink->ops->site(sink, &site) });
	flush_if_full(sites);
}

void xp_sites_write(struct xp_sites *sites, const struct xp_unwound *unwound,
                    const struct xp_naming *naming)
{
	const enum xp_detail detail =
		sites->sink->ops->detail(sites->sink, unwound->domain->info.id);

	if (XENPROF_CAUSE_IS_OFF_CPU(unwound->sample.cause.kind)) {
		write_wait(sites, unwound, naming, detail);
		return;
	}
	const struct xp_site site = detail == XP_DETAIL_FULL
	                                    ? site_of(sites, unwound, naming)
	                                    : coarse_site_of(sites, unwound, naming, detail);

	sites->unanswered += site.guest_end == XENPROF_END_NO_ANSWER;
	emit(sites, unwound, sites->sink->ops->site(sites->sink, &site));
}

static const struct sample_key *key_of(const struct xenprof_sample *sample)
{
	return (const struct sample_key *)&sample->ip;
}

static struct cached_site *cache_slot(struct xp_sites *sites, const struct sample_key *key)
{
	const uint64_t mixed = (key->words[0] ^ key->words[1] << 7) * GOLDEN_RATIO +
	                       (key->words[2] ^ key->words[3] << 3);

	return &sites->cache[mixed * GOLDEN_RATIO >> (64 - CACHE_BITS)];
}

static void write_and_cache(struct xp_sites *sites, const struct xp_unwound *unwound,
                            const struct xp_naming *naming)
{
	const struct sample_key *key = key_of(&unwound->sample);
	struct cached_site *slot = cache_slot(sites, key);
	const struct xp_site site = site_of(sites, unwound, naming);

	*slot = (struct cached_site){ .key = *key,
		                      .domain = unwound->domain->info.id,
		                      .site = sites->sink->ops->site(sites->sink, &site) };
	emit(sites, unwound, slot->site);
}

static bool has_full_detail(const struct xp_sites *sites, const struct xp_live_domain *domain)
{
	return sites->sink->ops->detail(sites->sink, domain->info.id) == XP_DETAIL_FULL;
}

void xp_sites_write_flat(struct xp_sites *sites, const struct xp_unwound *unwound,
                         const struct xp_naming *naming)
{
	if (!has_full_detail(sites, unwound->domain)) {
		xp_sites_write(sites, unwound, naming);
		return;
	}
	if (naming->stack && unwound->sample.layer == XENPROF_LAYER_KERNEL)
		*id_for_address(sites, unwound->domain->info.id, unwound->sample.ip) =
			naming->stack;
	write_and_cache(sites, unwound, naming);
}

static __attribute__((noinline)) bool write_by_address(struct xp_sites *sites, uint32_t cpu,
                                                       struct xp_live_domain *domain,
                                                       const struct xenprof_sample *sample)
{
	struct xp_naming naming = { 0 };
	struct xp_unwound unwound;

	if (sample->layer != XENPROF_LAYER_KERNEL || !has_full_detail(sites, domain))
		return false;
	const uint32_t id = xp_intern_find(
		&sites->addresses,
		&(struct address_key){ .address = sample->ip, .domain = domain->info.id });

	if (!id)
		return false;
	naming.stack = sites->ids.items[id - 1];
	xp_sites_unwind(sites, cpu, domain, sample, &unwound);
	write_and_cache(sites, &unwound, &naming);
	return true;
}

bool xp_sites_write_cached(struct xp_sites *sites, uint32_t cpu, struct xp_live_domain *domain,
                           const struct xenprof_sample *sample)
{
	const struct sample_key *key = key_of(sample);
	const struct cached_site *slot = cache_slot(sites, key);

	if (slot->domain != domain->info.id || memcmp(&slot->key, key, sizeof(*key)))
		return write_by_address(sites, cpu, domain, sample);
	sites->sink->ops->sample(sites->sink, sample->time_ns, cpu, slot->site);
	if (++sites->nr_cached % SAMPLES_PER_FULL_CHECK == 0)
		flush_if_full(sites);
	return true;
}
