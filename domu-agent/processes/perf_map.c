// SPDX-License-Identifier: GPL-3.0-or-later
// The checks on a perf map: whose it is, how old, and whether it holds for earlier samples.
#include "domu-agent/processes/perf_map.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "domu-agent/privsep/requests.h"
#include "domu-agent/system/guest_clock.h"
#include "domu-agent/system/procfs.h"
#include "lib/sandbox/fs.h"

// A file's times come from a clock that lags by up to a tick.
#define MTIME_SLACK_NS (20 * XP_NS_PER_MS)

/** The last number on a line of /proc/PID/status. */
static unsigned long last_field(const char *status, const char *label, unsigned long fallback)
{
	const char *line = strstr(status, label);
	const char *end = line ? strchrnul(line + 1, '\n') : NULL;
	const char *tab = line ? memrchr(line, '\t', end - line) : NULL;

	return tab ? strtoul(tab, NULL, 10) : fallback;
}

static int64_t process_age_ns(uint32_t pid, uint64_t forked)
{
	if (forked)
		return xp_guest_now() - forked;
	XP_AUTO_FREE char *stat = xp_proc_read(NULL, "/proc/%u/stat", pid);
	const char *field = stat ? strrchr(stat, ')') : NULL;
	struct timespec now;

	for (int i = 2; field && i < 22; i++) // up to starttime
		field = strchr(field + 1, ' ');
	if (!field)
		return 0;
	clock_gettime(CLOCK_BOOTTIME, &now);
	return now.tv_sec * XP_NS_PER_S + now.tv_nsec -
	       strtoull(field, NULL, 10) * (XP_NS_PER_S / sysconf(_SC_CLK_TCK));
}

int xp_perf_map_open(uint32_t pid)
{
	if (xp_is_sandboxed())
		return xp_sandbox_call_for_fd(
			&(struct xp_request){ .type = XP_REQUEST_PERF_MAP, .numbers = { pid } });
	XP_AUTO_FREE char *about = xp_proc_read(NULL, "/proc/%u/status", pid);
	// A runtime in a container uses its own /tmp, and the pid that it sees.
	XP_AUTO_FREE char *path = about ? xp_format("/proc/%u/root/tmp/perf-%lu.map", pid,
	                                            last_field(about, "\nNSpid:", pid))
	                                : xp_format("/tmp/perf-%u.map", pid);
	struct stat status;
	int fd = xp_fs_open_regular(path, O_NOFOLLOW, &status);

	if (fd < 0)
		return -1;
	const uid_t user = about ? last_field(about, "\nUid:", 0) : status.st_uid;

	// It may be another user's forgery. Or its user may have linked or mounted a secret there.
	if (status.st_nlink > 1 ||
	    (status.st_uid != user && (status.st_uid || !(status.st_mode & S_IROTH)))) {
		xp_close(&fd);
		errno = EPERM;
	}
	return fd;
}

int xp_perf_map_open_current(const struct xp_process *process)
{
	int fd = xp_perf_map_open(process->pid);
	struct stat status;

	if (fd >= 0 &&
	    (fstat(fd, &status) ||
	     xp_file_age_ns(status.st_mtim) >
	             process_age_ns(process->pid, process->forked) + (int64_t)MTIME_SLACK_NS))
		xp_close(&fd);
	return fd;
}

unsigned int xp_runtime_traits(const struct xp_process *process)
{
	static const struct {
		const char *on, *off;
		enum xp_runtime_trait trait;
	} options[] = {
		{ .on = "-XX:+PreserveFramePointer",
		  .off = "-XX:-PreserveFramePointer",
		  .trait = XP_RUNTIME_KEEPS_FRAME_POINTERS },
		{ .on = "-XX:-MethodFlushing",
		  .off = "-XX:+MethodFlushing",
		  .trait = XP_RUNTIME_KEEPS_CODE },
	};
	size_t size = 0;
	XP_AUTO_FREE char *words = xp_proc_read(&size, "/proc/%u/cmdline", process->pid);
	unsigned int traits = 0;

	for (size_t at = 0; words && at < size; at += strlen(words + at) + 1) {
		for (size_t i = 0; i < XP_COUNT(options); i++) {
			if (!strcmp(words + at, options[i].on))
				traits |= options[i].trait;
			else if (!strcmp(words + at, options[i].off))
				traits &= ~options[i].trait;
		}
	}
	return traits;
}
