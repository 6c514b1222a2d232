// SPDX-License-Identifier: GPL-3.0-or-later
// The domains of a merged profile.
#include "lib/profile/merge/domains.h"

#include "lib/profile/merge/hosts.h"

struct guest_key {
	uint8_t uuid[16];
	enum {
		BY_UUID,
		XEN,
		DOM0,
		BY_DOMID
	} kind;
	uint32_t domid;
	const char *host;
};

struct instance_key {
	const char *host;
	uint32_t domain, domid;
};

void xp_merged_domains_init(struct xp_merged_domains *domains)
{
	*domains = (struct xp_merged_domains){
		.guests.key_size = sizeof(struct guest_key),
		.instances.key_size = sizeof(struct instance_key),
		.vcpus.key_size = offsetof(struct xp_vcpu_times, times),
	};
	XP_PUSH(&domains->totals, (struct xp_domain_totals){ 0 });
}

void xp_merged_domains_clear(struct xp_merged_domains *domains)
{
	xp_intern_clear(&domains->guests);
	xp_intern_clear(&domains->instances);
	xp_intern_clear(&domains->vcpus);
	free(domains->totals.items);
}

static struct guest_key key_of(const struct xp_domain_copy *copy, uint32_t domain)
{
	const struct xp_domain_info *info = &copy->part->recording->domains.items[domain].info;
	struct guest_key key = { .kind = BY_UUID };

	if (domain == copy->part->host)
		return (struct guest_key){ .kind = XEN };
	if (copy->part->has_host && !info->domid)
		return (struct guest_key){ .kind = DOM0 };
	if (!memcmp(info->uuid, key.uuid, sizeof(key.uuid)))
		return (struct guest_key){ .kind = BY_DOMID,
			                   .domid = info->domid,
			                   .host = copy->host };
	memcpy(key.uuid, info->uuid, sizeof(key.uuid));
	return key;
}

/** When it was seen to exist, in the time since 1970. */
static struct xp_span lifetime_of(const struct xp_profile *part, uint32_t domain)
{
	const struct xp_domain_info *info = &part->recording->domains.items[domain].info;
	const struct xp_span span = xp_profile_span(part);
	const uint64_t from_ns = XP_MIN(XP_MAX(info->start_ns, span.from_ns), span.to_ns);
	const uint64_t to_ns = XP_MAX(XP_MIN(info->end_ns ?: span.to_ns, span.to_ns), from_ns);

	return xp_clock_shown(&part->recording->clock, (struct xp_span){ from_ns, to_ns });
}

static const char *kept_text(struct xp_profile *merged, const char *old, const char *text)
{
	return old && !strcmp(old, text) ? old : xp_merged_text(merged, xp_format("%s", text));
}

/** The instance that was seen last describes the domain, since a migration renames the old one. */
static void describe(struct xp_domain_copy *copy, uint32_t domain, struct xp_domain_info *info)
{
	const struct xp_domain_info *own = &copy->part->recording->domains.items[domain].info;
	const struct xp_span life = lifetime_of(copy->part, domain);
	const struct xp_domain_info old = *info;

	if (!old.name || life.to_ns >= old.end_ns) {
		*info = *own;
		info->id = old.id;
		info->owner = old.owner;
		info->mode = domain == copy->part->host ? XP_DOMAIN_HOST : own->mode;
		info->name = kept_text(copy->merged, old.name, own->name);
		info->type = kept_text(copy->merged, old.type, own->type);
		info->note = kept_text(copy->merged, old.note, own->note);
		info->end_ns = life.to_ns;
	}
	info->start_ns = old.name ? XP_MIN(old.start_ns, life.from_ns) : life.from_ns;
}

static void add_domain(struct xp_domain_copy *copy, uint32_t domain)
{
	struct xp_recording *recording = copy->merged->recording;
	const struct guest_key guest = key_of(copy, domain);
	const uint32_t id = xp_intern(&copy->domains->guests, &guest);
	const struct instance_key instance = {
		.host = copy->host,
		.domain = id,
		.domid = copy->part->recording->domains.items[domain].info.domid,
	};

	if (id == recording->domains.count) {
		XP_PUSH(&recording->domains, (struct xp_domain){ .info.id = id });
		XP_PUSH(&copy->domains->totals, (struct xp_domain_totals){ 0 });
	}
	describe(copy, domain, &recording->domains.items[id].info);
	copy->domain_of[domain] = id;
	copy->instance_of[domain] = xp_intern(&copy->domains->instances, &instance);
	if (copy->instance_of[domain] > copy->merged->merged.instances.count)
		XP_PUSH(&copy->merged->merged.instances,
		        (struct xp_instance){
				.host = copy->host, .domain = id, .domid = instance.domid });
}

uint32_t xp_copy_domain(struct xp_domain_copy *copy, uint32_t domain)
{
	if (copy->instance_of[domain])
		return copy->instance_of[domain] - 1;
	const uint32_t owner = copy->part->recording->domains.items[domain].info.owner;

	add_domain(copy, domain);
	if (owner && !copy->instance_of[owner])
		add_domain(copy, owner);
	if (owner && copy->domain_of[owner] != copy->domain_of[domain])
		copy->merged->recording->domains.items[copy->domain_of[domain]].info.owner =
			copy->domain_of[owner];
	return copy->instance_of[domain] - 1;
}

struct xp_domain_copy xp_domain_copy_begin(struct xp_merged_domains *domains,
                                           struct xp_profile *merged, const struct xp_profile *part,
                                           const char *host)
{
	const size_t count = part->recording->domains.count;
	struct xp_domain_copy copy = { .domains = domains,
		                       .part = part,
		                       .merged = merged,
		                       .host = host,
		                       .instance_of = xp_alloc(count, sizeof(uint32_t)),
		                       .domain_of = xp_alloc(count, sizeof(uint32_t)) };

	for (uint32_t domain = 1; domain < count - !part->has_host; domain++)
		if (xp_span_ns(lifetime_of(part, domain)))
			xp_copy_domain(&copy, domain);
	// A wait in scope may have a thief that ended just before it.
	for (size_t i = 0; i < part->waits.cells.count; i++) {
		const struct xp_wait_key *key = &part->waits.cells.items[i].key;

		if (key->domain)
			xp_copy_domain(&copy, key->domain);
		if (key->thief)
			xp_copy_domain(&copy, key->thief);
	}
	return copy;
}

void xp_copy_domain_totals(struct xp_domain_copy *copy, const uint8_t *events)
{
	const struct xp_profile *part = copy->part;
	struct xp_profile *merged = copy->merged;

	for (size_t i = 0; i < part->vcpu_times.count; i++) {
		const struct xp_vcpu_times *own = &part->vcpu_times.items[i];
		const struct xp_vcpu_times key = { .domain = copy->domain_of[own->domain],
			                           .vcpu = own->vcpu };

		if (!key.domain)
			continue;
		const uint32_t index = xp_intern(&copy->domains->vcpus, &key) - 1;

		if (index == merged->vcpu_times.count)
			XP_PUSH(&merged->vcpu_times, key);
		xp_times_add(&merged->vcpu_times.items[index].times, &own->times);
	}
	for (size_t domain = 1; domain < part->recording->domains.count; domain++) {
		const struct xp_domain_totals *own = &part->domains[domain];
		struct xp_domain_totals *sum =
			&copy->domains->totals.items[copy->domain_of[domain]];

		if (!copy->domain_of[domain])
			continue;
		sum->has_threads |= own->has_threads;
		xp_times_add(&sum->times, &own->times);
		xp_off_cpu_times_add(&sum->off_cpu, &own->off_cpu);
		for (size_t event = 0; event < part->recording->session.nr_events; event++) {
			sum->samples[events[event]] += own->samples[event];
			sum->weight[events[event]] += own->weight[event];
		}
	}
}

void xp_domain_copy_end(struct xp_domain_copy *copy)
{
	free(copy->instance_of);
	free(copy->domain_of);
}

void xp_merged_domains_finish(const struct xp_merged_domains *domains, struct xp_profile *merged)
{
	struct xp_recording *recording = merged->recording;

	memcpy(merged->domains, domains->totals.items,
	       domains->totals.count * sizeof(*merged->domains));
	xp_sort_vcpus(merged);
	for (size_t i = 0; i < merged->vcpu_times.count; i++) {
		const struct xp_vcpu_times *vcpu = &merged->vcpu_times.items[i];
		struct xp_vcpu_time row = { .domain = vcpu->domain,
			                    .vcpu = vcpu->vcpu,
			                    .measured = vcpu->times.measured };

		for (size_t state = 0; state < XP_NR_STATES; state++)
			row.ns[state] = XP_MIN(vcpu->times.ns[state], 0x1p63);
		XP_PUSH(&recording->vcpus, row);
		recording->domains.items[vcpu->domain].accounted_until_ns = recording->end_ns;
	}
}
