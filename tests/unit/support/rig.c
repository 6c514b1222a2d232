// SPDX-License-Identifier: GPL-3.0-or-later
// The coordinator's way from a ring to a recording, with the test in the places of Xen and agents.
#include "tests/unit/support/rig.h"

#include <err.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#define FIRST_INDEX 0xfffff000

struct peer {
	struct xp_rig *rig;
	uint32_t domid;
};

static void must(struct xp_error *error)
{
	if (xp_error_report(error))
		abort();
}

static char *map_twice(size_t size)
{
	XP_AUTO_CLOSE int fd = memfd_create("ring", 0);
	char *ring = mmap(NULL, 2 * size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	for (int i = 0; i < 2; i++)
		if (ftruncate(fd, size) || mmap(ring + i * size, size, PROT_READ | PROT_WRITE,
		                                MAP_SHARED | MAP_FIXED, fd, 0) == MAP_FAILED)
			err(1, "cannot map a ring");
	return ring;
}

static uint64_t now(struct xp_source *source)
{
	(void)source;
	return 1;
}

static bool read_no_code(const void *context, uint64_t address, void *bytes, size_t size)
{
	(void)context, (void)address, (void)bytes, (void)size;
	return false;
}

struct xp_rig *xp_rig_new(const char *path, uint32_t nr_domains, uint32_t ring_bytes)
{
	static const struct xp_source_ops clock_only = { .now = now };
	struct xp_rig *rig = xp_alloc(1, sizeof(*rig));

	must(xp_writer_create(path, 0, &rig->writer));
	rig->sink = xp_recording_sink_new(rig->writer, path);
	xp_writer_session(
		rig->writer,
		&(struct xp_session_info){
			.host = "rig",
			.source = "timer",
			.nr_cpus = 1,
			.nr_events = 1,
			.events = { { .name = "cpu-clock", .period = 1000, .period_ns = 1000 } },
		});
	rig->xen.running = xp_symtab_new();
	xp_symtab_add(rig->xen.running, XP_RIG_XEN_TEXT, 0x100000, 'T', "do_mmu_update", NULL);
	xp_symtab_finish(rig->xen.running);
	rig->xen.symbols = rig->xen.running;
	rig->xen.build_id = "";
	rig->xen.unwinder = xp_code_rules_new(rig->xen.symbols, read_no_code, NULL);

	rig->nr_domains = nr_domains;
	rig->domains = xp_alloc(nr_domains, sizeof(*rig->domains));
	rig->agents = xp_alloc(nr_domains, sizeof(struct xp_peer *));
	for (uint32_t domid = 0; domid < nr_domains; domid++) {
		rig->domains[domid].info = (struct xp_domain_info){
			.id = domid + 1,
			.domid = domid,
			.mode = XP_DOMAIN_ACTIVE,
			.name = "guest",
			.type = "pv",
			.note = "",
		};
		rig->index.by_domid[domid] = &rig->domains[domid];
		xp_writer_domain(rig->writer, &rig->domains[domid].info);
	}
	rig->source.ops = &clock_only;
	rig->sites = xp_sites_new(rig->sink, &rig->xen);
	rig->router = xp_router_new(&rig->source, &rig->index, rig->sites,
	                            &(struct xp_router_hooks){ 0 });
	rig->peers = xp_router_peers(rig->router);
	rig->ring = (struct xp_ring){
		.header = xp_alloc(1, sizeof(*rig->ring.header)),
		.samples = map_twice(ring_bytes),
		.captures = map_twice(ring_bytes),
		.sample_bytes = ring_bytes,
		.capture_bytes = ring_bytes,
	};
	*rig->ring.header = (struct xenprof_ring_header){
		.sample_prod = FIRST_INDEX,
		.sample_cons = FIRST_INDEX,
		.capture_prod = FIRST_INDEX,
		.capture_cons = FIRST_INDEX,
	};
	return rig;
}

void xp_rig_finish(struct xp_rig *rig)
{
	xp_peers_close(rig->peers);
	must(xp_sites_flush(rig->sites));
	must(xp_writer_finish(rig->writer));
	xp_router_drop(&rig->router);
	xp_sites_drop(&rig->sites);
	xp_sink_drop(&rig->sink);
	xp_code_rules_drop(&rig->xen.unwinder);
	xp_symtab_drop(&rig->xen.running);
	munmap((void *)rig->ring.samples, 2 * (size_t)rig->ring.sample_bytes);
	munmap((void *)rig->ring.captures, 2 * (size_t)rig->ring.capture_bytes);
	free(rig->ring.header);
	free(rig->agents);
	free(rig->domains);
	free(rig);
}

static struct {
	struct xp_sink_ops ops;
	const struct xp_sink_ops *real;
	uint64_t *count;
} counting;

static void count_sample(struct xp_sink *sink, uint64_t time_ns, uint32_t cpu, uint32_t site)
{
	++*counting.count;
	counting.real->sample(sink, time_ns, cpu, site);
}

void xp_rig_count(struct xp_rig *rig, uint64_t *count)
{
	counting.real = rig->sink->ops;
	counting.ops = *counting.real;
	counting.ops.sample = count_sample;
	counting.count = count;
	rig->sink->ops = &counting.ops;
}

static struct xp_error *on_hello(void *owner, const struct xenprof_hello *hello)
{
	const struct peer *peer = owner;

	return xp_router_set_agent(peer->rig->router, &peer->rig->domains[peer->domid],
	                           peer->rig->agents[peer->domid], hello);
}

static void on_closed(void *owner, const struct xp_error *why)
{
	XP_AUTO_FREE struct peer *peer = owner;

	peer->rig->agents[peer->domid] = NULL;
	xp_router_remove_agent(peer->rig->router, &peer->rig->domains[peer->domid]);
	snprintf(peer->rig->dropped, sizeof(peer->rig->dropped), "%s", why ? why->message : "left");
}

void xp_rig_link(struct xp_rig *rig, struct xp_channel channel, uint32_t domid)
{
	static const struct xp_peer_ops ops = { .hello = on_hello, .closed = on_closed };
	struct peer *peer = xp_alloc(1, sizeof(*peer));

	*peer = (struct peer){ .rig = rig, .domid = domid };
	rig->agents[domid] = xp_peer_open(rig->peers, channel, &ops, peer);
}

int xp_rig_connect(struct xp_rig *rig, uint32_t domid)
{
	int pair[2];

	if (socketpair(AF_UNIX, SOCK_STREAM, 0, pair))
		err(1, "cannot make a socket");
	xp_rig_link(rig, (struct xp_channel){ .fd = pair[0] }, domid);
	return pair[1];
}

void xp_rig_serve(struct xp_rig *rig, int timeout_ms)
{
	const size_t count = xp_peers_count(rig->peers);
	XP_AUTO_FREE struct pollfd *fds = xp_alloc(count, sizeof(*fds));

	xp_peers_prepare(rig->peers, fds);
	poll(fds, count, timeout_ms);
	xp_peers_serve(rig->peers, fds, count);
}

static void *reserve(const char *ring, uint32_t ring_bytes, uint32_t *prod, uint32_t cons,
                     uint32_t size)
{
	if (*prod - cons + size > ring_bytes)
		return NULL;
	*prod += size;
	return (char *)ring + ((*prod - size) & (ring_bytes - 1));
}

bool xp_rig_put_sample(struct xp_rig *rig, const struct xenprof_sample *sample)
{
	struct xenprof_ring_header *header = rig->ring.header;
	struct xenprof_sample *slot =
		reserve(rig->ring.samples, rig->ring.sample_bytes, &header->sample_prod,
	                header->sample_cons, sizeof(*sample) + sample->xen_stack_bytes);

	if (slot) {
		*slot = *sample;
		memset(slot + 1, 0, sample->xen_stack_bytes);
	}
	return slot;
}

bool xp_rig_put_capture(struct xp_rig *rig, uint32_t id, uint32_t stack_bytes)
{
	struct xenprof_ring_header *header = rig->ring.header;
	struct xenprof_capture *slot =
		reserve(rig->ring.captures, rig->ring.capture_bytes, &header->capture_prod,
	                header->capture_cons, sizeof(*slot) + stack_bytes);

	if (slot)
		*slot = (struct xenprof_capture){ .id = id, .size = sizeof(*slot) + stack_bytes };
	header->captures_done = id;
	return slot;
}
