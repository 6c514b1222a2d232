// SPDX-License-Identifier: GPL-3.0-or-later
// The broker's policy. Even a compromised parser gets only programs, perf maps, what /proc says of
// processes, blocked threads' stacks, and the kernel's code. It never holds /proc/kcore or a device
// of Xen's.
#include "domu-agent/privsep/broker.h"

#include <errno.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "domu-agent/blocked/proc_threads.h"
#include "domu-agent/kernel/bpf.h"
#include "domu-agent/privsep/requests.h"
#include "domu-agent/processes/cgroups.h"
#include "domu-agent/processes/perf_map.h"
#include "domu-agent/processes/perf_ring.h"
#include "domu-agent/session/own_recording.h"
#include "domu-agent/system/driver.h"
#include "domu-agent/system/procfs.h"

static const char *const readable_files[] = {
	"/proc/modules",
	"/proc/kallsyms",
	"/proc/[0-9]*/cmdline",
	"/proc/[0-9]*/comm",
	"/proc/[0-9]*/maps",
	"/proc/[0-9]*/stat",
	"/proc/[0-9]*/task/[0-9]*/cgroup",
	"/proc/[0-9]*/task/[0-9]*/comm",
	(XP_MOVES_FORMAT),
	"/sys/module/*/notes/.note.gnu.build-id",
	"/sys/module/*/sections/*",
	"/sys/module/*/sections/.[!.]*",
	NULL,
};

static const char *const listable_directories[] = {
	"/proc", "/proc/[0-9]*/task", "/sys/module/*/sections", "/dev/shm/td3-[0-9]*", NULL,
};

/** No * matches a slash or a leading dot, and so none matches "..". */
static bool matches(const char *const *patterns, const char *path)
{
	for (; *patterns; patterns++)
		if (!fnmatch(*patterns, path, FNM_PATHNAME | FNM_PERIOD))
			return true;
	return false;
}

static bool is_input(void *context, const char *path)
{
	const struct xp_agent *agent = context;

	return matches(readable_files, path) || (agent->vmlinux && !strcmp(path, agent->vmlinux));
}

static bool may_read(void *context, const char *path, int fd)
{
	(void)context;
	(void)path;
	return xp_is_program(fd);
}

static bool give_fd(struct xp_reply *reply, int fd)
{
	reply->fd = fd;
	return fd >= 0;
}

static bool give_copy(struct xp_reply *reply, const void *bytes, size_t size)
{
	return bytes && give_fd(reply, memfd_create("reply", MFD_CLOEXEC)) &&
	       pwrite(reply->fd, bytes, size, 0) == (ssize_t)size;
}

/** Takes @bytes. */
static bool give_bytes(struct xp_reply *reply, void *bytes, const size_t *size)
{
	XP_AUTO_FREE void *owned = bytes;

	return give_copy(reply, owned, *size);
}

static bool give_kallsyms(struct xp_reply *reply, struct xp_kcore *kcore)
{
	XP_AUTO(xp_kernel_symbols) symbols = xp_kcore_read_kallsyms(kcore);
	size_t size = 0;
	const char *text = symbols ? xp_kernel_symbols_text(symbols, &size) : NULL;

	return give_copy(reply, text, size);
}

static bool give_listing(struct xp_reply *reply, const char *path)
{
	size_t size = 0;

	return matches(listable_directories, path) &&
	       give_bytes(reply, xp_proc_list(&size, "%s", path), &size);
}

static bool give_cgroup_path(struct xp_reply *reply, uint64_t id)
{
	char *path = xp_cgroup_path_of(id);

	return give_bytes(reply, path, &(size_t){ path ? strlen(path) : 0 });
}

static bool give_clock(struct xp_reply *reply)
{
	struct xp_guest_clock clock = { 0 };
	const bool is_read = xp_read_clock_by_hypercall(&clock);

	memcpy(reply->data, &clock, reply->size = sizeof(clock));
	return is_read;
}

static bool serve(void *context, const struct xp_request *request, struct xp_reply *reply)
{
	const uint64_t *numbers = request->numbers;
	struct xp_agent *agent = context;
	struct xp_kcore *kcore = xp_live_kernel_kcore(agent->kernel);
	size_t size = 0;

	switch (request->type) {
	case XP_REQUEST_BPF_FUNCTIONS:
		return give_bytes(reply, xp_bpf_list(&size), &size);
	case XP_REQUEST_CGROUP_PATH:
		return give_cgroup_path(reply, numbers[0]);
	case XP_REQUEST_CLOCK:
		return give_clock(reply);
	case XP_REQUEST_DRIVER:
		return give_fd(reply, xp_driver_open_device());
	case XP_REQUEST_KALLSYMS:
		return give_kallsyms(reply, kcore);
	case XP_REQUEST_KEEP_RECORDING:
		if (agent->output)
			xp_own_recording_keep_last(agent->output);
		return true;
	case XP_REQUEST_KERNEL_MEMORY:
		reply->size = XP_MIN(numbers[1], XP_MAX_REPLY_BYTES);
		return xp_kcore_read_for_parser(kcore, numbers[0], reply->data, reply->size);
	case XP_REQUEST_LISTING:
		return give_listing(reply, request->text);
	case XP_REQUEST_PERF_EVENT:
		return give_fd(reply, xp_perf_event_open((enum xp_perf_stream)numbers[0],
		                                         (int)numbers[1], numbers[2]));
	case XP_REQUEST_PERF_MAP:
		return give_fd(reply, xp_perf_map_open(numbers[0]));
	case XP_REQUEST_READY:
		agent->is_ready = true;
		return true;
	case XP_REQUEST_RUN_QUEUES:
	case XP_REQUEST_SLEEPER:
	case XP_REQUEST_THREAD_STATES:
		return xp_proc_threads_serve(request, reply);
	default:
		return false;
	}
}

struct xp_sandbox_policy xp_broker_policy(struct xp_agent *agent)
{
	return (struct xp_sandbox_policy){
		.context = agent,
		.is_input = is_input,
		.may_read = may_read,
		.output = agent->output,
		.serve = serve,
		.kept_fds = &agent->socket,
		.nr_kept_fds = 1,
	};
}
