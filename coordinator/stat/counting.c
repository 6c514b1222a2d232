// SPDX-License-Identifier: GPL-3.0-or-later
// Having Xen count, and following the domains that come and go meanwhile.
#include "coordinator/stat/counting.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "coordinator/domains/listing.h"
#include "coordinator/sources/ring_size.h"
#include "coordinator/xen/livepatch.h"
#include "coordinator/xen/sampler.h"
#include "lib/util/text.h"

// For the vCPUs of guests that start between two listings.
#define SPARE_VCPUS 128
#define BATCH_ROWS 2048
#define PATIENCE_NS (10 * XP_NS_PER_S)
#define RETRY_US 1000

/** @stat holds the action, and gets the results. Returns 0, or -1 with errno set. */
static int call(const struct xp_counting *counting, struct xenprof_stat *stat)
{
	const uint64_t deadline = xp_monotonic_ns() + PATIENCE_NS;
	struct xenprof_op op = { .cmd = XENPROF_OP_STAT, .session = counting->id, .u.stat = *stat };

	while (xp_sampler_call(counting->host, &op)) {
		if (errno != EAGAIN || xp_monotonic_ns() > deadline)
			return -1;
		if (stat->action != XENPROF_STAT_RESERVE)
			usleep(RETRY_US);
	}
	*stat = op.u.stat;
	return 0;
}

static struct xp_error *open_in_xen(struct xp_counting *counting, struct xenprof_info *info)
{
	struct xenprof_op op = { .cmd = XENPROF_OP_STAT,
		                 .u.stat = { .action = XENPROF_STAT_OPEN, .pid = getpid() } };

	XP_TRY(xp_sampler_info(counting->host, info));
	if (info->stat_pid)
		return xp_stat_is_busy(info->stat_pid);
	XP_TRY(xp_sampler_open(counting->host, &op, &op.u.stat.port, &counting->channel));
	counting->id = op.session;
	info->pmu = op.u.stat.pmu;
	return NULL;
}

static void describe(const struct xp_host *host, const xc_domaininfo_t *info,
                     struct xp_stat_domain *domain)
{
	// The toolstack writes the name some time after it has made the domain.
	if (domain->type && (!info->domain || !g_str_has_prefix(domain->name, "Domain-")))
		return;
	XP_AUTO_FREE char *name = xp_host_domain_name(host, info->domain);

	free(domain->name);
	domain->name = xp_printable(name, strlen(name));
	domain->type = xp_listed_type(info);
	xp_host_domain_uuid(host, info->handle, domain->uuid);
}

/** Returns through *@vcpus how many need room now. */
static struct xp_error *list_domains(struct xp_counting *counting, uint32_t *vcpus)
{
	struct xp_stat_counts *counts = &counting->interval.counts;
	xp_listing listing = { 0 };
	struct xp_error *error = xp_listing_read(counting->host, &listing);

	*vcpus = counting->host->nr_cpus;
	for (size_t i = 0; !error && i < listing.count; i++) {
		describe(counting->host, &listing.items[i],
		         xp_stat_domain_of(counts, listing.items[i].domain));
		*vcpus += listing.items[i].max_vcpu_id + 1;
	}
	for (size_t i = 0; !error && i < counts->domains.count; i++) {
		struct xp_stat_domain *domain = counts->domains.items[i];

		domain->has_gone = domain->domid != XP_STAT_IDLE_DOMID &&
		                   !xp_listing_find(&listing, domain->domid);
	}
	free(listing.items);
	return error;
}

static int reserve(struct xp_counting *counting, uint32_t vcpus)
{
	struct xenprof_stat stat = { .action = XENPROF_STAT_RESERVE,
		                     .count = XP_MIN(vcpus + SPARE_VCPUS, counting->most_room) };

	if (stat.count <= counting->room)
		return 0;
	if (call(counting, &stat))
		return -1;
	counting->room = stat.count;
	return 0;
}

/** As a session does, take at most a quarter of Xen's free memory. */
static struct xp_error *make_room(struct xp_counting *counting)
{
	struct xp_xen_memory memory = { 0 };
	uint32_t vcpus;

	XP_TRY(list_domains(counting, &vcpus));
	XP_TRY(xp_xen_memory_read(counting->host, &memory));
	counting->most_room = XP_MIN(memory.free_pages / 4 * XC_PAGE_SIZE / XENPROF_STAT_VCPU_BYTES,
	                             XENPROF_STAT_MAX_VCPUS);
	if (vcpus > XENPROF_STAT_MAX_VCPUS)
		return xp_error_new(XP_ERR_LIMIT, "cannot count for more than %u vCPUs",
		                    XENPROF_STAT_MAX_VCPUS);
	if (vcpus <= counting->most_room && !reserve(counting, vcpus))
		return NULL;
	return xp_error_remedy(xp_error_new(XP_ERR_LIMIT,
	                                    "Xen has too little free memory to count for %u vCPUs",
	                                    vcpus),
	                       "free %u MiB, as with `xl mem-set`",
	                       (4 * (vcpus + SPARE_VCPUS) * XENPROF_STAT_VCPU_BYTES >> 20) + 1);
}

struct xp_error *xp_counting_open(const struct xp_host *host, const char *const *events,
                                  struct xp_counting **out)
{
	XP_AUTO(xp_counting) counting = xp_alloc(1, sizeof(*counting));
	struct xp_stat_interval *interval = &counting->interval;

	counting->host = host;
	interval->nr_cpus = host->nr_cpus;
	XP_TRY(xp_livepatch_begin_session(host));
	XP_TRY(open_in_xen(counting, &interval->info));
	XP_TRY(xp_stat_plan_events(events, &interval->info, &interval->events));
	XP_TRY(make_room(counting));
	*out = XP_TAKE(counting);
	return NULL;
}

void xp_counting_drop(struct xp_counting **pointer)
{
	struct xp_counting *counting = XP_TAKE(*pointer);

	if (!counting)
		return;
	if (counting->id)
		call(counting, &(struct xenprof_stat){ .action = XENPROF_STAT_CLOSE });
	xenevtchn_close(counting->channel);
	xp_livepatch_end_session(counting->host);
	xp_stat_counts_free(&counting->interval.counts);
	free(counting->interval.events.reason);
	free(counting);
}

struct xp_error *xp_counting_start(struct xp_counting *counting)
{
	const struct xp_stat_events *events = &counting->interval.events;
	struct xenprof_stat stat = { .action = XENPROF_STAT_START, .count = events->nr_counted };

	for (uint32_t i = 0; i < events->nr_counted; i++)
		stat.events[i] = events->items[i].counter;
	if (call(counting, &stat))
		return xp_error_remedy(
			xp_error_os("Xen will not start counting"),
			errno == EINVAL ? "use event codes without host, guest or any-thread "
					  "bits; or try again, if a session has just begun"
					: "try again");
	counting->start_ns = stat.time_ns;
	counting->interval.unseen = stat.unseen;
	return NULL;
}

static struct xp_error *read_totals(struct xp_counting *counting)
{
	struct xenprof_stat sync = { .action = XENPROF_STAT_SYNC };
	struct xenprof_op op = { .cmd = XENPROF_OP_STAT,
		                 .session = counting->id,
		                 .u.stat.action = XENPROF_STAT_READ };
	XP_AUTO_FREE struct xenprof_stat_row *batch = xp_alloc(BATCH_ROWS, sizeof(*batch));
	g_autoptr(GArray) rows = g_array_new(false, false, sizeof(*batch));

	if (call(counting, &sync))
		return xp_error_os("cannot bring Xen's counts up to date");
	do {
		op.u.stat.count = BATCH_ROWS;
		if (xp_sampler_call_into(counting->host, &op, &op.u.stat.rows, batch,
		                         BATCH_ROWS * sizeof(*batch)))
			return xp_error_os("cannot read Xen's counts");
		g_array_append_vals(rows, batch, op.u.stat.count);
	} while (op.u.stat.cursor);
	xp_stat_counts_update(&counting->interval.counts, (void *)rows->data, rows->len);
	counting->interval.to_ns = sync.time_ns - counting->start_ns;
	counting->lost = sync.lost;
	counting->interval.lost = sync.lost - counting->lost_before;
	return NULL;
}

/** Read the last of each domain that has gone, and have Xen use its room again. */
static struct xp_error *forget_the_gone(struct xp_counting *counting)
{
	const struct xp_stat_counts *counts = &counting->interval.counts;
	bool has_read = false;

	for (size_t i = 0; i < counts->domains.count; i++) {
		struct xp_stat_domain *domain = counts->domains.items[i];
		struct xenprof_stat stat = { .action = XENPROF_STAT_FORGET,
			                     .domid = domain->domid };

		if (!domain->has_gone || domain->is_forgotten)
			continue;
		if (!has_read)
			XP_TRY(read_totals(counting));
		has_read = true;
		if (call(counting, &stat))
			return xp_error_os("cannot have Xen forget domain %u", domain->domid);
		domain->is_forgotten = true;
	}
	return NULL;
}

struct xp_error *xp_counting_follow_domains(struct xp_counting *counting)
{
	uint32_t vcpus;

	XP_TRY(list_domains(counting, &vcpus));
	// What then finds no room is counted as lost.
	reserve(counting, vcpus);
	return forget_the_gone(counting);
}

struct xp_error *xp_counting_read(struct xp_counting *counting)
{
	uint32_t vcpus;

	XP_TRY(read_totals(counting));
	return list_domains(counting, &vcpus);
}

void xp_counting_next_interval(struct xp_counting *counting)
{
	counting->lost_before = counting->lost;
	counting->interval.from_ns = counting->interval.to_ns;
	xp_stat_counts_next_interval(&counting->interval.counts);
}
