// SPDX-License-Identifier: GPL-3.0-or-later
// `xenprof check`: what this host can do, and the remedy for what it cannot. It changes nothing.
#include "coordinator/commands/check.h"

#include <glib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "coordinator/commands/verdicts.h"
#include "coordinator/session/lock.h"
#include "coordinator/sources/ring_size.h"
#include "coordinator/xen/payload.h"
#include "coordinator/xen/platform.h"
#include "coordinator/xen/sampler.h"

#include "abi/agent.h"

/** Returns whether a session would have the sampler. */
static bool check_sources(const struct xp_host *host)
{
	XP_AUTO_FREE char *payload = xp_payload_path(host->build_id);
	struct xenprof_info info;
	struct xp_error *error = xp_sampler_info(host, &info);
	const bool can_load = error && error->code == XP_ERR_NOT_FOUND && !access(payload, R_OK);
	const bool has_sampler = !error || can_load;

	if (can_load) {
		xp_error_drop(&error);
		xp_check_judge("sampler", NULL, "`record` will load %s", payload);
		xp_check_judge("timer", NULL, "everything but code with interrupts off");
		xp_check_line("counters", "maybe",
		              "known only with the sampler in: `xenprof sampler load`");
	} else if (xp_check_judge("sampler", error, "in the running Xen")) {
		xp_check_judge("timer", NULL, "everything but code with interrupts off");
		if (info.owner_pid)
			xp_check_judge("counters", xp_session_is_busy(info.owner_pid), "%s", "");
		else
			xp_check_judge("counters", xp_sampler_check_counters(&info),
			               "%u events at once", info.pmu.nr_counters);
	}
	xp_check_judge("poll", NULL,
	               "guests' processes, functions and stacks, but not dom0 or Xen");
	return has_sampler;
}

static void check_memory(const struct xp_host *host)
{
	struct xp_ring_size size;
	struct xp_xen_memory memory = { 0 };
	struct xp_error *error = xp_ring_size_default(host, &memory, &size);

	xp_check_judge("memory", error, "a session takes %.1f of Xen's %.1f MiB free",
	               xp_session_pages(&memory, size) / 256.0, memory.free_pages / 256.0);
}

static bool has_driver(void)
{
	struct utsname system;
	g_autofree char *modules = NULL;

	uname(&system);
	XP_AUTO_FREE char *list = xp_format("/lib/modules/%s/modules.dep", system.release);

	return !access("/sys/module/xenprof", F_OK) ||
	       (g_file_get_contents(list, &modules, NULL, NULL) && strstr(modules, "/xenprof.ko"));
}

static void check_dom0(const struct xp_platform *platform)
{
	XP_AUTO_FREE char *found = xp_program_path("xenprof-agent");
	g_autofree char *agent = found ? g_canonicalize_filename(found, NULL) : NULL;
	g_autofree char *restriction = NULL;

	g_file_get_contents("/proc/sys/kernel/kptr_restrict", &restriction, NULL, NULL);
	xp_check_judge(
		"dom0's agent",
		xp_check_lack(agent, "xenprof-agent is not installed", "install it in dom0 too"),
		"%s", agent ?: "");
	xp_check_judge("dom0's symbols",
	               xp_check_lack(g_strcmp0(restriction, "2\n"),
	                             "kernel.kptr_restrict hides them",
	                             "set it to 1, or give --vmlinux"),
	               "/proc/kallsyms");
	xp_check_judge("dom0's driver",
	               xp_check_lack(has_driver(), "without it, kernel samples have no user stack",
	                             platform->get_driver),
	               "exact processes, and user stacks under kernel samples");
	xp_check_judge("channels",
	               xp_check_lack(!access("/dev/xen/gntdev", F_OK) &&
	                                     !access("/dev/xen/gntalloc", F_OK) &&
	                                     !access("/dev/xen/evtchn", F_OK),
	                             "/dev/xen/gntdev, gntalloc or evtchn is missing",
	                             "run `modprobe -a xen-gntdev xen-gntalloc xen-evtchn`"),
	               "guests' agents can be reached");
}

/** A guest may be one that sessions keep private, so this reads none of its memory. */
static struct xp_error *check_readable(const struct xp_host *host, const xc_domaininfo_t *guest,
                                       bool has_sampler)
{
	unsigned int width = sizeof(uint64_t);

	if (guest->flags & XEN_DOMINF_hvm_guest)
		return xp_check_lack(
			has_sampler || !xp_host_populates_on_demand(host, guest->domain),
			"no names: it populates its memory on demand, so only the sampler can "
			"read it",
			"build the sampler, or boot the guest with memory equal to maxmem");
	xc_domain_get_guest_width(host->control, guest->domain, &width);
	return xp_check_lack(width == sizeof(uint64_t), "no names: it runs a 32-bit kernel",
	                     "boot a 64-bit one");
}

static void check_guest(const struct xp_host *host, const xc_domaininfo_t *guest, bool has_sampler)
{
	XP_AUTO_FREE char *name = xp_host_domain_name(host, guest->domain);
	XP_AUTO_FREE char *topic = xp_format("guest %s", name);
	XP_AUTO_FREE char *agent =
		xp_host_read(host, "/local/domain/%u/" XENPROF_KEY_AGENT, guest->domain);

	if (agent)
		xp_check_judge(topic, NULL, "has an agent: record with --active-domains=all");
	else
		xp_check_judge(topic, check_readable(host, guest, has_sampler),
		               "`record` will read its memory, to name Linux or Windows");
}

static struct xp_error *run_check(const char *const *operands)
{
	const struct xp_platform *platform = xp_platform_at("");
	XP_AUTO(xp_host) host = NULL;
	xc_domaininfo_t guest = { .domain = 0 };

	(void)operands;
	XP_TRY(xp_host_open(&host));
	xp_check_judge("Xen", NULL, "%s on %u CPUs, build-id %s", host->version, host->nr_cpus,
	               host->build_id);
	xp_check_judge("dom0", NULL, "%s", platform->name);
	const bool has_sampler = check_sources(host);

	check_memory(host);
	check_dom0(platform);
	while (xc_domain_getinfolist(host->control, guest.domain + 1, 1, &guest) == 1)
		check_guest(host, &guest, has_sampler);
	xp_check_judge("xenstore",
	               xp_check_lack(!xp_store_is_late(host->xenstore),
	                             "xenstored does not answer, so guests have no names",
	                             "continue or restart it"),
	               "answers");
	return NULL;
}

const struct xp_command xp_check_command = {
	.name = "check",
	.summary = "say what this host can do, and the remedy for what it cannot",
	.run = run_check,
};
