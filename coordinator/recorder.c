// SPDX-License-Identifier: GPL-3.0-or-later
// Turning samples, with whatever names they got, into a recording's sites.
#include "coordinator/recorder.h"

#include <string.h>

#include "lib/intern.h"

#define RECENT_BITS 14
// Xen writes a page of stubs for each CPU, at the top of its 1 GiB.
#define XEN_STUBS_END 0xffff82d080000000
#define XEN_STUBS_START (XEN_STUBS_END - 16384 * 4096ULL)
#define GOLDEN_RATIO 0x9e3779b97f4a7c15ULL

/** A sample from its ip to its cause, which lie together. */
struct sample_key {
	uint64_t words[4];
};

_Static_assert(offsetof(struct xenprof_sample, ip) + sizeof(struct sample_key) ==
                       offsetof(struct xenprof_sample, capture),
               "the key must cover all that a site holds");

/** Stacks by the address of their one frame, or frames by address, to spare a symbol lookup. */
struct address_key {
	uint64_t address, domain;
};

struct xp_recorder {
	struct xp_writer *writer;
	const struct xp_xen_names *xen;
	struct xp_error *failure;
	uint64_t count;

	uint32_t epoch; // of the ids below
	struct xp_intern addresses;
	XP_ARRAY(uint32_t) ids; // by address
	struct recent {
		struct sample_key key;
		uint32_t domain, site;
	} recent[1 << RECENT_BITS];
};

struct xp_recorder *xp_recorder_new(struct xp_writer *writer, const struct xp_xen_names *xen)
{
	struct xp_recorder *recorder = xp_alloc(1, sizeof(*recorder));

	recorder->writer = writer;
	recorder->xen = xen;
	recorder->epoch = xp_writer_epoch(writer);
	recorder->addresses.key_size = sizeof(struct address_key);
	return recorder;
}

void xp_recorder_drop(struct xp_recorder **recorder)
{
	if (!*recorder)
		return;
	xp_error_drop(&(*recorder)->failure);
	xp_intern_clear(&(*recorder)->addresses);
	free((*recorder)->ids.items);
	free(XP_TAKE(*recorder));
}

struct xp_writer *xp_recorder_writer(const struct xp_recorder *recorder)
{
	return recorder->writer;
}

uint64_t xp_recorder_count(const struct xp_recorder *recorder)
{
	return recorder->count;
}

static void flush(struct xp_recorder *recorder)
{
	if (recorder->failure)
		return;
	recorder->failure = xp_writer_flush(recorder->writer);
	if (recorder->epoch == xp_writer_epoch(recorder->writer))
		return;
	recorder->epoch = xp_writer_epoch(recorder->writer);
	xp_intern_clear(&recorder->addresses);
	recorder->ids.count = 0;
	memset(recorder->recent, 0, sizeof(recorder->recent));
}

struct xp_error *xp_recorder_flush(struct xp_recorder *recorder)
{
	flush(recorder);
	return XP_TAKE(recorder->failure);
}

static void emit(struct xp_recorder *recorder, uint64_t time_ns, uint32_t cpu, uint32_t site)
{
	xp_writer_sample(recorder->writer, time_ns, cpu, site);
	recorder->count++;
	if (xp_writer_is_full(recorder->writer))
		flush(recorder);
}

/** A place that holds 0 at first. @domain is 0 for Xen. */
static uint32_t *remembered(struct xp_recorder *recorder, uint32_t domain, uint64_t address)
{
	const uint32_t id =
		xp_intern(&recorder->addresses, &(struct address_key){ address, domain });

	if (id > recorder->ids.count)
		XP_PUSH(&recorder->ids, 0);
	return &recorder->ids.items[id - 1];
}

static uint32_t string(struct xp_writer *writer, const char *text)
{
	return xp_writer_string(writer, text, strlen(text));
}

static uint32_t xen_frame(struct xp_recorder *recorder, uint64_t address)
{
	uint32_t *id = remembered(recorder, 0, address);
	struct xp_writer *writer = recorder->writer;
	struct xp_symbol symbol;

	if (*id)
		return *id;
	struct xp_frame frame = { .address = address,
		                  .image = string(writer, "xen"),
		                  .layer = XENPROF_LAYER_XEN };

	// What has no symbol is a live patch or a stub, which no file of Xen's would name.
	if (xp_symtab_lookup(recorder->xen->symbols, address, &symbol)) {
		frame.build_id = string(writer, recorder->xen->build_id);
		frame.symbol = string(writer, symbol.name);
		frame.offset = address - symbol.address;
	} else if (address >= XEN_STUBS_START && address < XEN_STUBS_END) {
		frame.symbol = string(writer, "[entry and emulation stubs]");
	}
	return *id = xp_writer_frame(writer, &frame);
}

void xp_recorder_unwind(const struct xp_recorder *recorder, uint32_t cpu,
                        struct xp_live_domain *domain, const struct xenprof_sample *sample,
                        struct xp_taken *out)
{
	out->sample = *sample;
	out->domain = domain;
	out->cpu = cpu;
	out->xen_end = XENPROF_END_NO_STACK;
	out->xen_depth = sample->layer == XENPROF_LAYER_XEN;
	out->xen_addresses[0] = sample->ip;
	if (sample->xen_stack_bytes) {
		struct xp_trace trace;

		xp_unwind_xen(recorder->xen->unwinder, sample->ip, (const void *)(sample + 1),
		              sample->xen_stack_bytes, &trace);
		out->xen_end = trace.end;
		out->xen_depth = trace.depth;
		memcpy(out->xen_addresses, trace.addresses, trace.depth * sizeof(uint64_t));
	}
}

static uint32_t site_of(struct xp_recorder *recorder, const struct xp_taken *taken,
                        const struct xp_naming *naming)
{
	const struct xenprof_sample *sample = &taken->sample;
	const bool listed = taken->domain->info.mode != XP_DOMAIN_UNLISTED;
	struct xp_writer *writer = recorder->writer;
	uint32_t stack = naming->stack;

	if (!stack && listed && sample->layer != XENPROF_LAYER_XEN) {
		const struct xp_frame bare = { .address = sample->ip, .layer = sample->layer };

		stack = xp_writer_stack(writer, 0, xp_writer_frame(writer, &bare));
	}
	for (size_t i = taken->xen_depth; i--;)
		stack = xp_writer_stack(writer, stack,
		                        xen_frame(recorder, taken->xen_addresses[i]));

	const struct xp_site site = {
		.address_space = listed ? sample->address_space : 0,
		.domain = taken->domain->info.id,
		.serves = naming->serves,
		.thread = naming->thread,
		.stack = stack,
		.cause = sample->cause,
		.vcpu = sample->vcpu,
		.weight = sample->weight,
		.layer = sample->layer,
		.event = sample->event,
		.guest_end = naming->end,
		.xen_end = taken->xen_end,
	};

	return xp_writer_site(writer, &site);
}

void xp_recorder_write(struct xp_recorder *recorder, const struct xp_taken *taken,
                       const struct xp_naming *naming)
{
	emit(recorder, taken->sample.time_ns, taken->cpu, site_of(recorder, taken, naming));
}

static struct recent *recent_slot(struct xp_recorder *recorder, const struct xenprof_sample *sample,
                                  struct sample_key *key)
{
	memcpy(key, &sample->ip, sizeof(*key));
	const uint64_t mixed = (key->words[0] ^ key->words[1] << 7) * GOLDEN_RATIO +
	                       (key->words[2] ^ key->words[3] << 3);

	return &recorder->recent[mixed * GOLDEN_RATIO >> (64 - RECENT_BITS)];
}

static void write_and_remember(struct xp_recorder *recorder, const struct xp_taken *taken,
                               const struct xp_naming *naming)
{
	struct sample_key key;
	struct recent *slot = recent_slot(recorder, &taken->sample, &key);

	*slot = (struct recent){ key, taken->domain->info.id, site_of(recorder, taken, naming) };
	emit(recorder, taken->sample.time_ns, taken->cpu, slot->site);
}

void xp_recorder_write_plain(struct xp_recorder *recorder, const struct xp_taken *taken,
                             const struct xp_naming *naming)
{
	if (naming->stack && taken->sample.layer == XENPROF_LAYER_KERNEL)
		*remembered(recorder, taken->domain->info.id, taken->sample.ip) = naming->stack;
	write_and_remember(recorder, taken, naming);
}

static __attribute__((noinline)) bool repeat_address(struct xp_recorder *recorder, uint32_t cpu,
                                                     struct xp_live_domain *domain,
                                                     const struct xenprof_sample *sample)
{
	struct xp_naming naming = { 0 };
	struct xp_taken taken;

	if (sample->layer != XENPROF_LAYER_KERNEL)
		return false;
	const uint32_t id = xp_intern_find(&recorder->addresses,
	                                   &(struct address_key){ sample->ip, domain->info.id });

	if (!id)
		return false;
	naming.stack = recorder->ids.items[id - 1];
	xp_recorder_unwind(recorder, cpu, domain, sample, &taken);
	write_and_remember(recorder, &taken, &naming);
	return true;
}

bool xp_recorder_repeat(struct xp_recorder *recorder, uint32_t cpu, struct xp_live_domain *domain,
                        const struct xenprof_sample *sample)
{
	struct sample_key key;
	const struct recent *slot = recent_slot(recorder, sample, &key);

	if (slot->domain != domain->info.id || memcmp(&slot->key, &key, sizeof(key)))
		return repeat_address(recorder, cpu, domain, sample);
	emit(recorder, sample->time_ns, cpu, slot->site);
	return true;
}
