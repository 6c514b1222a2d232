// SPDX-License-Identifier: GPL-3.0-or-later
// The hypercalls of abi/control.h.
#include "coordinator/xen/sampler.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>
#include <xen/hypfs.h>

#include "coordinator/session/lock.h"
#include "coordinator/xen/platform.h"

#define CLOSE_PATIENCE_NS (20 * XP_NS_PER_S)
#define CLOSE_POLL_US 10000
#define MAX_FAULTS 8 // of one call

struct call_buffer {
	struct xenprof_op op, result;
	char path[sizeof("/" XENPROF_NODE)];
	uint64_t array[];
};

int xp_sampler_call_into(const struct xp_host *host, struct xenprof_op *op, uint64_t *address,
                         void *array, size_t size)
{
	struct call_buffer *buffer = xencall_alloc_buffer(host->call, sizeof(*buffer) + size);

	if (!buffer)
		return -1;
	op->version = XENPROF_CONTROL_VERSION;
	if (address)
		*address = (uintptr_t)buffer->array;
	op->result = (uintptr_t)&buffer->result;
	*buffer = (struct call_buffer){ .op = *op, .result = *op, .path = "/" XENPROF_NODE };
	// An operation may fill the array in several calls.
	if (size)
		memcpy(buffer->array, array, size);

	const int status = xencall5(host->call, __HYPERVISOR_hypfs_op, XEN_HYPFS_OP_write_contents,
	                            (uintptr_t)buffer->path, sizeof(buffer->path),
	                            (uintptr_t)&buffer->op, sizeof(buffer->op));
	const int os_error = errno;

	*op = buffer->result;
	if (size)
		memcpy(array, buffer->array, size);
	xencall_free_buffer(host->call, buffer);
	errno = os_error;
	return status ? -1 : 0;
}

int xp_sampler_call(const struct xp_host *host, struct xenprof_op *op)
{
	return xp_sampler_call_into(host, op, NULL, NULL, 0);
}

/**
 * Make an operation that only fills @bytes, and so can be repeated. A hypercall buffer would cost a
 * mapping and a second copy. All that it ensures is that Linux has the pages mapped, and when it
 * has not, Xen just fails the call.
 */
static bool read_in_place(const struct xp_host *host, struct xenprof_op *op, uint8_t *bytes,
                          size_t size)
{
	for (int faults = 0; faults < MAX_FAULTS; faults++) {
		const char path[] = "/" XENPROF_NODE;
		volatile uint8_t *target = bytes;

		op->version = XENPROF_CONTROL_VERSION;
		for (size_t i = 0; i < size; i += XC_PAGE_SIZE)
			target[i] = 0;
		target[size - 1] = 0;
		if (!xencall5(host->call, __HYPERVISOR_hypfs_op, XEN_HYPFS_OP_write_contents,
		              (uintptr_t)path, sizeof(path), (uintptr_t)op, sizeof(*op)))
			return true;
		if (errno != EFAULT)
			break;
	}
	return false;
}

bool xp_sampler_read_frames(const struct xp_host *host, uint16_t domid, const uint64_t *frames,
                            size_t count, void *bytes)
{
	for (size_t done = 0, part; done < count; done += part) {
		uint8_t *target = (uint8_t *)bytes + done * XC_PAGE_SIZE;
		// Beside the operation, on pages that are in use.
		uint64_t batch[XENPROF_MAX_READ_FRAMES];

		part = XP_MIN(count - done, XP_COUNT(batch));
		memcpy(batch, frames + done, part * sizeof(*batch));

		struct xenprof_op op = {
			.cmd = XENPROF_OP_READ_FRAMES,
			.u.read_frames = { .domid = domid,
			                   .count = part,
			                   .frames = (uintptr_t)batch,
			                   .bytes = (uintptr_t)target },
		};

		if (!read_in_place(host, &op, target, part * XC_PAGE_SIZE))
			return false;
	}
	return true;
}

bool xp_sampler_read_text(const struct xp_host *host, uint64_t address, void *bytes, size_t size)
{
	for (size_t done = 0, part; done < size; done += part) {
		uint8_t *target = (uint8_t *)bytes + done;

		part = XP_MIN(size - done, XENPROF_MAX_READ_TEXT);

		struct xenprof_op op = {
			.cmd = XENPROF_OP_READ_TEXT,
			.u.read_text = { .address = address + done,
			                 .bytes = (uintptr_t)target,
			                 .size = part },
		};

		if (!read_in_place(host, &op, target, part))
			return false;
	}
	return true;
}

bool xp_sampler_list_functions(const struct xp_host *host, struct xenprof_functions *out)
{
	struct xenprof_op op = { .cmd = XENPROF_OP_FUNCTIONS, .u.functions = (uintptr_t)out };

	return read_in_place(host, &op, (uint8_t *)out, sizeof(*out));
}

static bool takes_live_patches(const struct xp_host *host)
{
	char name[] = XENPROF_NODE;
	xen_livepatch_status_t status;

	return *host->build_id &&
	       (!xc_livepatch_get(host->control, name, &status) || errno != ENOSYS);
}

struct xp_error *xp_sampler_check_live_patching(const struct xp_host *host)
{
	if (takes_live_patches(host))
		return NULL;
	return xp_platform_sampler_remedy(
		xp_error_new(XP_ERR_UNSUPPORTED, "this Xen takes no live patches"),
		xp_platform_at(""), false, host->build_id);
}

struct xp_error *xp_sampler_info(const struct xp_host *host, struct xenprof_info *out)
{
	struct xenprof_op op = { .cmd = XENPROF_OP_INFO };

	if (!xp_sampler_call(host, &op)) {
		*out = op.u.info;
		return NULL;
	}
	if (errno == ENOENT || errno == ENOSYS)
		return xp_platform_sampler_remedy(
			xp_error_new(XP_ERR_NOT_FOUND, "this Xen (%s) has no sampler",
		                     host->version),
			xp_platform_at(""), takes_live_patches(host), host->build_id);
	if (errno == EACCES)
		return xp_error_remedy(
			xp_error_new(XP_ERR_MISMATCH, "Xen's sampler is of another version"),
			"run `xenprof sampler unload` and `xenprof sampler build`; if it is built "
			"into Xen, build Xen with this release's");
	return xp_error_remedy(xp_error_os("cannot reach the sampler"), "run this as root in dom0");
}

struct xp_error *xp_sampler_open(const struct xp_host *host, struct xenprof_op *op,
                                 const uint32_t *port, xenevtchn_handle **channel)
{
	*channel = xenevtchn_open(host->logger, 0);
	if (!*channel)
		return xp_error_remedy(xp_error_os("cannot open /dev/xen/evtchn"),
		                       "run `modprobe xen-evtchn`");
	if (xp_sampler_call(host, op))
		return xp_error_remedy(xp_error_os("cannot open a session with the sampler"),
		                       "see `xenprof check`");
	if (xenevtchn_bind_interdomain(*channel, DOMID_SELF, *port) < 0)
		return xp_error_os("cannot bind to the sampler's event channel");
	return NULL;
}

struct xp_error *xp_sampler_await_idle(const struct xp_host *host)
{
	const uint64_t deadline = xp_monotonic_ns() + CLOSE_PATIENCE_NS;
	struct xenprof_info info = { 0 };

	for (;; usleep(CLOSE_POLL_US)) {
		XP_TRY(xp_sampler_info(host, &info));
		if (info.owner_pid)
			return xp_session_is_busy(info.owner_pid);
		if (!info.is_closing)
			return NULL;
		if (xp_monotonic_ns() > deadline)
			return xp_error_remedy(
				xp_error_new(XP_ERR_BUSY,
			                     "Xen has yet to clear the last session away"),
				"try again once xen-livepatch or xen-ucode is done");
	}
}

struct xp_error *xp_sampler_check_counters(const struct xenprof_info *info)
{
	static const struct {
		const char *cause, *remedy;
	} reasons[] = {
		[XENPROF_PMU_ABSENT] = { "this CPU has no performance counters that Xen can use",
		                         "under another hypervisor, turn on its virtual PMU" },
		[XENPROF_PMU_VPMU] = { "vpmu= gives the performance counters to guests",
		                       "remove vpmu= from Xen's command line" },
		[XENPROF_PMU_IN_USE] = { "firmware, xenoprof or another xenprof is using the "
		                         "performance counters",
		                         "stop the other, or turn off the firmware's power "
		                         "monitoring" },
		[XENPROF_PMU_STUCK] = { "the cycle counter does not advance",
		                        "under another hypervisor, turn on its virtual PMU" },
	};

	if (info->pmu.status == XENPROF_PMU_USABLE)
		return NULL;
	const size_t i =
		info->pmu.status < XP_COUNT(reasons) ? info->pmu.status : XENPROF_PMU_ABSENT;

	return xp_error_remedy(xp_error_new(XP_ERR_UNSUPPORTED, "%s", reasons[i].cause),
	                       "%s; or use --source=timer", reasons[i].remedy);
}

struct xp_error *xp_stat_is_busy(unsigned int pid)
{
	return xp_error_remedy(
		xp_error_new(XP_ERR_BUSY, "`xenprof stat` is already counting, as pid %u", pid),
		"wait for it, or end it with `kill %u`", pid);
}
