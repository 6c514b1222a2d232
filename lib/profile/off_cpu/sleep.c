// SPDX-License-Identifier: GPL-3.0-or-later
// The states' names, and the division of Xen's "blocked" by what the guest's kernel counted.
#include "lib/profile/off_cpu/sleep.h"

#include <inttypes.h>
#include <math.h>

unsigned int xp_shown_for(const struct xenprof_cause *cause)
{
	if (!XENPROF_CAUSE_IS_OFF_CPU(cause->kind))
		return XP_SHOW_RUNNING;
	if (cause->kind == XENPROF_CAUSE_WAITING || cause->kind == XENPROF_CAUSE_CAPPED)
		return XP_SHOW_WAITING;
	return cause->kind == XENPROF_CAUSE_BLOCKED || XENPROF_CAUSE_IS_QEMU(cause->kind)
	               ? XP_SHOW_BLOCKED
	               : 0;
}

const char *xp_state_name(const struct xenprof_cause *cause)
{
	switch (cause->kind) {
	case XENPROF_CAUSE_WAITING:
		return "waiting";
	case XENPROF_CAUSE_CAPPED:
		return "capped";
	case XENPROF_CAUSE_BLOCKED:
		return "blocked";
	default:
		return XENPROF_CAUSE_IS_QEMU(cause->kind) ? "qemu" : "running";
	}
}

char *xp_device_name(const struct xenprof_cause *cause)
{
	if (cause->kind >= XENPROF_CAUSE_QEMU_MEMORY)
		return xp_format("mmio 0x%" PRIx64, xenprof_qemu_address(cause));
	return cause->kind == XENPROF_CAUSE_QEMU_PORT ? xp_format("port 0x%x", cause->number)
	                                              : NULL;
}

char *xp_state_frame_name(const struct xenprof_cause *cause, unsigned int shown)
{
	XP_AUTO_FREE char *device = xp_device_name(cause);

	if ((cause->kind == XENPROF_CAUSE_WAITING || cause->kind == XENPROF_CAUSE_BLOCKED) &&
	    shown == xp_shown_for(cause))
		return NULL;
	return xp_format("[%s%s%s]", xp_state_name(cause), device ? " " : "", device ?: "");
}

double xp_scheduled_share(const struct xp_profile *profile, uint32_t domain)
{
	const struct xp_off_cpu_times *times = &profile->domains[domain].off_cpu;

	return times->existed_ns ? times->scheduled_ns / times->existed_ns
	                         : profile->waits.is_known;
}

struct xp_sleep xp_sleep_of(const struct xp_profile *profile, uint32_t domain)
{
	const struct xp_off_cpu_times *times = &profile->domains[domain].off_cpu;
	const double blocked_ns = xp_time_in(&profile->domains[domain].times, XP_BLOCKED);
	const double known_ns =
		blocked_ns * fmin(times->io_surveyed_ns / fmax(times->existed_ns, 1), 1);
	// The guest's count goes on until the woken vCPU has a CPU.
	const double io_wait_ns = times->io_surveyed_ns ? fmin(times->io_wait_ns, known_ns) : NAN;

	return (struct xp_sleep){
		.idle_ns = known_ns - io_wait_ns,
		.io_wait_ns = io_wait_ns,
		.unknown_ns = blocked_ns - known_ns,
		.qemu_ns = xp_waits_are_known(profile, domain) ? times->qemu_ns : NAN,
		.threads_ns = times->surveyed_ns ? times->threads_ns : NAN,
		.threads = times->surveyed_ns ? times->threads_ns / times->surveyed_ns : NAN,
	};
}

const char *xp_why_unsurveyed(const struct xp_profile *profile, uint32_t domain)
{
	const struct xp_domain_info *info = &profile->recording->domains.items[domain].info;

	if (profile->domains[domain].off_cpu.surveyed_ns)
		return NULL;
	if (xp_mode_is_counted_only(info->mode))
		return xp_mode_name(info->mode);
	if (!profile->recording->session.stacks)
		return "recorded with --no-stacks";
	if (info->mode == XP_DOMAIN_ACTIVE || !info->domid)
		return "no agent of this release answered";
	if (info->look == XP_LOOK_WINDOWS)
		return "Windows";
	if (info->look != XP_LOOK_LINUX)
		return "not looked into";
	return strstr(info->note, "BTF") ? "its kernel lacks BTF" : "not surveyed";
}
