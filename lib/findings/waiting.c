// SPDX-License-Identifier: GPL-3.0-or-later
// Findings about time off the CPU: neighbours, caps, a full host, disks and QEMU.
#include "lib/findings/waiting.h"

#include <glib.h>
#include <inttypes.h>
#include <math.h>

#include "lib/profile/off_cpu/sleep.h"

// Shares of the time that a domain had work.
#define MIN_WAITING 0.2
// Shares of the recording, and so of one vCPU.
#define MIN_DELAY 0.1
#define MIN_IO_WAIT 0.25
// A domain that seldom runs suffers from waits this long, however little they add up to.
#define LONG_WAIT_US 2000
#define MIN_LONG_WAITS 20
// Waking an idle CPU takes up to this long. On a healthy host that adds up, and is no trouble.
#define WAKE_UP_US 1000
// Shares of a domain's waiting.
#define MAIN_THIEF 0.3
// Shares of the host's CPUs, or of dom0's vCPUs.
#define FULL 0.95
#define BUSY_DOM0 0.85

struct delays {
	struct xp_wait_sum queued, capped;
	struct xp_wait_sum behind_xen;               // a part of the first
	XP_ARRAY(const struct xp_wait_cell *) cells; // of the first
};

struct thief {
	enum xp_thief_kind kind;
	uint32_t domain;
	uint32_t cpu; // or XP_SEVERAL
	double ns;
};

static double ms(double ns)
{
	return ns / XP_NS_PER_MS;
}

static double time_in(const struct xp_search *search, uint32_t domain, enum xp_vcpu_state state)
{
	return xp_time_in(&search->profile->domains[domain].times, state);
}

/** Xen's own account stands in, unless the schedule covers all of the domain's time. */
static double waited_ns(const struct xp_search *search, uint32_t domain,
                        const struct delays *delays)
{
	return xp_scheduled_share(search->profile, domain) == 1
	               ? delays->queued.ns
	               : time_in(search, domain, XP_RUNNABLE);
}

/** The share of the CPUs that domains used. NAN for several hosts. */
static double host_use(const struct xp_search *search)
{
	const struct xp_profile *profile = search->profile;
	double used = 0;

	for (uint32_t domain = 1; domain < profile->recording->domains.count; domain++)
		if (domain != profile->host)
			used += fmax(time_in(search, domain, XP_RUNNING), 0);
	return profile->merged.nr_hosts > 1
	               ? NAN
	               : fmin(used / search->ns / profile->recording->session.nr_cpus, 1);
}

static struct thief main_thief(const struct xp_profile *profile, const struct delays *delays)
{
	// Domains come first, and then the kinds that have none.
	const size_t nr_domains = profile->recording->domains.count;
	XP_AUTO_FREE struct thief *all = xp_alloc(nr_domains + XP_NR_THIEF_KINDS, sizeof(*all));
	struct thief most = { 0 };

	for (size_t i = 0; i < delays->cells.count; i++) {
		const struct xp_wait_cell *cell = delays->cells.items[i];
		struct thief *thief = &all[cell->key.thief ?: nr_domains + cell->key.kind];

		*thief = (struct thief){
			.kind = cell->key.kind,
			.domain = cell->key.thief,
			.cpu = !thief->ns || thief->cpu == cell->sum.cpu ? cell->sum.cpu
			                                                 : XP_SEVERAL,
			.ns = thief->ns + cell->sum.ns,
		};
		if (thief->ns > most.ns && thief->kind != XP_THIEF_UNKNOWN)
			most = *thief;
	}
	return most;
}

static const char *blame(struct xp_profile *profile, const struct delays *delays)
{
	const struct thief thief = main_thief(profile, delays);
	const double share = thief.ns / delays->queued.ns;
	const char *place =
		thief.cpu == XP_SEVERAL ? "" : xp_label_format(profile, " on CPU %u", thief.cpu);

	if (!(share >= MAIN_THIEF))
		return thief.ns ? ", behind no one domain" : "";
	return xp_label_format(profile, ", %.0f%% of that behind %s%s", 100 * share,
	                       thief.kind == XP_THIEF_XEN   ? "Xen"
	                       : thief.kind == XP_THIEF_OWN ? "its own other vCPUs"
	                                                    : profile->domains[thief.domain].label,
	                       place);
}

static const char *lengths(struct xp_profile *profile, const struct xp_wait_sum *sum)
{
	if (!sum->count)
		return "";
	return xp_label_format(profile, " in %" PRIu64 " waits (median %.1f ms, longest %.1f ms)",
	                       sum->count, xp_wait_quantile_us(sum, 0.5) / 1000,
	                       (double)sum->longest_us / 1000);
}

/** Returns whether it waited much. */
static bool find_neighbours(struct xp_search *search, uint32_t domain, const struct delays *delays,
                            double use)
{
	struct xp_profile *profile = search->profile;
	const struct xp_wait_sum *queued = &delays->queued;
	const double ns = waited_ns(search, domain, delays);
	const double running = time_in(search, domain, XP_RUNNING);
	const double share = ns / (ns + delays->capped.ns + running);
	const double undue = ns - fmin(delays->behind_xen.ns,
	                               1000.0 * WAKE_UP_US * (double)delays->behind_xen.count);
	const bool is_late =
		queued->count >= MIN_LONG_WAITS && xp_wait_quantile_us(queued, 0.5) >= LONG_WAIT_US;

	if (!(undue / (undue + delays->capped.ns + running) >= MIN_WAITING) ||
	    (undue < MIN_DELAY * search->ns && !is_late))
		return false;
	const char *label = profile->domains[domain].label;
	const char *host =
		isnan(use)
			? ""
			: xp_label_format(profile, " Domains used %.0f%% of the host.", 100 * use);

	if (xp_is_subject(search, domain))
		XP_PUSH(&search->found,
		        (struct xp_finding){
				.kind = "waiting",
				.domain = label,
				.text = xp_label_format(
					profile,
					"%s waited for a CPU for %.0f%% of the time "
					"that it had work%s.",
					label, 100 * share, blame(profile, delays)),
				.evidence = xp_label_format(
					profile, "It ran for %.0f ms, and waited for %.0f ms%s.%s",
					ms(running), ms(ns), lengths(profile, queued), host),
				.command =
					xp_report_command_for(search, domain,
		                                              xp_waits_are_known(profile, domain)
		                                                      ? "--waiting --by=thief,cpu"
		                                                      : "--waiting"),
				.ns = ns,
			});
	return true;
}

static void find_cap(struct xp_search *search, uint32_t domain, const struct delays *delays)
{
	struct xp_profile *profile = search->profile;
	const char *label = profile->domains[domain].label;
	const double ns = delays->capped.ns, running = time_in(search, domain, XP_RUNNING);

	if (ns < MIN_DELAY * search->ns)
		return;
	XP_PUSH(&search->found,
	        (struct xp_finding){
			.kind = "cap",
			.domain = label,
			.text = xp_label_format(
				profile,
				"%s is held by its cap, for %.0f%% of the time that it had work.",
				label, 100 * ns / (ns + delays->queued.ns + running)),
			.evidence = xp_label_format(
				profile, "It ran for %.0f ms, and was held for %.0f ms%s.",
				ms(running), ms(ns), lengths(profile, &delays->capped)),
			.command =
				xp_report_command_for(search, domain, "--waiting --by=vcpu,thief"),
			.ns = ns,
		});
}

static void add_sleep(struct xp_search *search, uint32_t domain, const char *kind,
                      const char *for_what, double ns)
{
	struct xp_profile *profile = search->profile;
	const char *label = profile->domains[domain].label;
	const double running = time_in(search, domain, XP_RUNNING);
	const double share = ns / (ns + running + fmax(time_in(search, domain, XP_RUNNABLE), 0));

	if (!(share >= MIN_WAITING))
		return;
	XP_PUSH(&search->found,
	        (struct xp_finding){
			.kind = kind,
			.domain = label,
			.text = xp_label_format(
				profile,
				"%s waited for %s for %.0f%% of the time that it had work.", label,
				for_what, 100 * share),
			.evidence = xp_label_format(profile,
	                                            "It ran for %.0f ms, and waited for %.0f ms.",
	                                            ms(running), ms(ns)),
			.command = xp_report_command_for(search, domain, "--blocked"),
			.ns = ns,
		});
}

static void find_sleep(struct xp_search *search, uint32_t domain)
{
	const struct xp_sleep sleep = xp_sleep_of(search->profile, domain);

	if (sleep.io_wait_ns >= MIN_IO_WAIT * search->ns)
		add_sleep(search, domain, "io", "its disks", sleep.io_wait_ns);
	if (sleep.qemu_ns >= MIN_DELAY * search->ns)
		add_sleep(search, domain, "qemu", "QEMU's emulated devices", sleep.qemu_ns);
}

static void find_busy_dom0(struct xp_search *search, uint32_t domain)
{
	struct xp_profile *profile = search->profile;
	const char *label = profile->domains[domain].label;
	const double existed = xp_time_existed(&profile->domains[domain].times);
	const double running = time_in(search, domain, XP_RUNNING);

	if (!xp_is_dom0(search, domain) || !(running / existed >= BUSY_DOM0))
		return;
	XP_PUSH(&search->found,
	        (struct xp_finding){
			.kind = "dom0-busy",
			.domain = label,
			.text = xp_label_format(profile,
	                                        "%s's vCPUs are %.0f%% busy, so guests' disks and "
	                                        "networks may queue for them.",
	                                        label, 100 * running / existed),
			.evidence = xp_label_format(profile, "They ran for %.0f of their %.0f ms.",
	                                            ms(running), ms(existed)),
			.command = xp_report_command_for(search, domain, "--by=serves,thread"),
			.ns = running,
		});
}

static void find_full_host(struct xp_search *search, double use, size_t nr_waiting, double ns)
{
	struct xp_profile *profile = search->profile;

	if (!(use >= FULL) || !nr_waiting)
		return;
	XP_PUSH(&search->found,
	        (struct xp_finding){
			.kind = "host-full",
			.domain = profile->domains[profile->host].label,
			.text = "The host has no CPU to spare.",
			.evidence = xp_label_format(profile,
	                                            "Domains used %.0f%% of it, while %.1f vCPUs "
	                                            "were waiting on average.",
	                                            100 * use, ns / search->ns),
			.command =
				xp_report_command_for(search, profile->host, "--by=domain,process"),
			.ns = ns + 1, // before the domains that it explains
		});
}

void xp_find_waiting(struct xp_search *search)
{
	const struct xp_profile *profile = search->profile;
	const size_t nr_domains = profile->recording->domains.count;
	XP_AUTO_FREE struct delays *all = xp_alloc(nr_domains, sizeof(*all));
	const double use = host_use(search);
	size_t nr_waiting = 0;
	double waited = 0;

	for (size_t i = 0; i < profile->waits.cells.count; i++) {
		const struct xp_wait_cell *cell = &profile->waits.cells.items[i];
		struct delays *delays = &all[cell->key.domain];

		xp_wait_sum_add(cell->key.kind == XP_THIEF_CAP ? &delays->capped : &delays->queued,
		                &cell->sum);
		if (cell->key.kind == XP_THIEF_XEN)
			xp_wait_sum_add(&delays->behind_xen, &cell->sum);
		if (cell->key.kind != XP_THIEF_CAP)
			XP_PUSH(&delays->cells, cell); // NOLINT(bugprone-sizeof-expression)
	}
	for (uint32_t domain = 0; domain < nr_domains; domain++) {
		if (domain && domain != profile->host) {
			nr_waiting += find_neighbours(search, domain, &all[domain], use);
			waited += fmax(waited_ns(search, domain, &all[domain]), 0);
		}
		if (domain && xp_is_subject(search, domain)) {
			find_cap(search, domain, &all[domain]);
			find_sleep(search, domain);
			find_busy_dom0(search, domain);
		}
		xp_wait_sum_clear(&all[domain].queued);
		xp_wait_sum_clear(&all[domain].capped);
		xp_wait_sum_clear(&all[domain].behind_xen);
		free(all[domain].cells.items);
	}
	find_full_host(search, use, nr_waiting, waited);
}
