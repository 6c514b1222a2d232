// SPDX-License-Identifier: GPL-3.0-or-later
// Finding the setting behind a refusal. Linux gives the same few error numbers for all of them.
#include "coordinator/perf/refusal.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "lib/perf/ring.h"

#define PARANOID "perf_event_paranoid"
#define NO_SETTING LONG_MIN
// The highest values of that setting with which an ordinary user may sample each.
#define OWN_CODE 2
#define KERNEL 1
#define ALL_PROCESSES 0

long xp_kernel_setting(const char *name, long otherwise)
{
	XP_AUTO_FREE char *path = xp_format("/proc/sys/kernel/%s", name);
	g_autofree char *text = NULL;

	return g_file_get_contents(path, &text, NULL, NULL) ? strtol(text, NULL, 10) : otherwise;
}

static struct xp_error *too_paranoid(const char *what, int needed)
{
	struct xp_error *error =
		xp_error_new(XP_ERR_UNSUPPORTED, "%s, as kernel." PARANOID " is %ld", what,
	                     xp_kernel_setting(PARANOID, 0));

	// In a container, root has no capabilities to speak of.
	return xp_error_remedy(error, "%s, or %sset `sysctl kernel." PARANOID "=%d`",
	                       geteuid() ? "run as root" : "give the container CAP_PERFMON",
	                       geteuid() ? "" : "on its host ", needed);
}

static bool may_sample(pid_t pid, int cpu)
{
	XP_AUTO_CLOSE int fd = xp_perf_open(xp_perf_dummy(false, 0), pid, cpu);

	return fd >= 0;
}

static struct xp_error *denial(pid_t pid, int os_error)
{
	const long paranoid = xp_kernel_setting(PARANOID, NO_SETTING);
	const bool may_at_all = may_sample(0, -1);

	if (may_at_all && pid > 0)
		return xp_error_remedy(
			xp_error_new(XP_ERR_UNSUPPORTED,
		                     "process %d is another user's, or forbids tracing", pid),
			"run as root");
	if (may_at_all && pid < 0 && paranoid > ALL_PROCESSES)
		return xp_error_remedy(
			too_paranoid("the whole machine cannot be profiled", ALL_PROCESSES),
			"%s; or profile one command with `xenprof record -- COMMAND`",
			geteuid() ? "run as root, or set `sysctl kernel." PARANOID "=0`"
				  : "give the container CAP_PERFMON");
	// The setting gives EACCES, and a filter whatever it likes.
	if (!may_at_all && os_error != EACCES && prctl(PR_GET_SECCOMP) > 0)
		return xp_error_remedy(
			xp_error_new(XP_ERR_UNSUPPORTED,
		                     "a seccomp filter forbids perf_event_open, as containers' do"),
			"run the container with `--cap-add PERFMON` or `--security-opt "
			"seccomp=unconfined`, or profile it from its host");
	if (paranoid == NO_SETTING)
		return xp_error_remedy(
			xp_error_new(XP_ERR_UNSUPPORTED, "this kernel has no perf events"),
			"run one that is built with CONFIG_PERF_EVENTS");
	if (paranoid > OWN_CODE)
		return too_paranoid("no process can be profiled", OWN_CODE);
	errno = os_error;
	return xp_error_remedy(xp_error_os("a security module forbids perf events"),
	                       "allow perf_event in the policy of SELinux or AppArmor; the audit "
	                       "log names the rule");
}

struct xp_error *xp_perf_refusal(pid_t pid)
{
	const int os_error = errno;
	struct rlimit files = { 0 };

	if (os_error == EACCES || os_error == EPERM || os_error == ENOSYS)
		return denial(pid, os_error);
	if (os_error == ESRCH)
		return xp_error_remedy(
			xp_error_new(XP_ERR_NOT_FOUND, "there is no process %d", pid),
			"find its id with `pgrep`");
	if (os_error != EMFILE)
		return xp_error_remedy(xp_error_os("cannot open a perf event"),
		                       os_error == EBUSY
		                               ? "end the other profiler that holds the counters, "
		                                 "or give -e cpu-clock"
		                               : "run Linux 4.19 or later; or give -e cpu-clock");
	getrlimit(RLIMIT_NOFILE, &files);
	return xp_error_remedy(
		xp_error_new(
			XP_ERR_LIMIT,
			"each thread needs two files for each CPU, and `ulimit -Hn` allows %llu",
			(unsigned long long)files.rlim_max),
		"raise that; or as root record the whole machine, and select with `xenprof report "
		"--process`");
}

struct xp_error *xp_perf_kernel_refusal(void)
{
	if (xp_kernel_setting(PARANOID, KERNEL) > KERNEL)
		return too_paranoid("the kernel is not sampled", KERNEL);
	return xp_error_remedy(
		xp_error_new(
			XP_ERR_UNSUPPORTED,
			"the kernel is not sampled, as lockdown or a security module forbids it"),
		"see /sys/kernel/security/lockdown and the audit log");
}

struct xp_error *xp_perf_ring_refusal(size_t bytes)
{
	if (errno != EPERM)
		return xp_error_remedy(xp_error_os("cannot map perf's rings"), "free some memory");
	return xp_error_remedy(
		xp_error_new(XP_ERR_LIMIT,
	                     "cannot lock %zu KiB for each CPU: kernel.perf_event_mlock_kb is %ld, "
	                     "which all of a user's profilers share",
	                     bytes / 1024, xp_kernel_setting("perf_event_mlock_kb", 0)),
		"end the others, raise that setting or `ulimit -l`, or give --no-stacks");
}

struct xp_error *xp_perf_check_kallsyms(void)
{
	XP_AUTO_CLOSE int fd = open("/proc/kallsyms", O_RDONLY | O_CLOEXEC);
	char text[4096] = "";
	bool shows_addresses = false;

	if (read(fd, text, sizeof(text) - 1) <= 0)
		return xp_error_remedy(
			xp_error_os("the kernel has no names, as /proc/kallsyms cannot be read"),
			"run a kernel that is built with CONFIG_KALLSYMS");
	// The first may be a per-CPU variable's, which is 0.
	for (const char *line = text; line && !shows_addresses; line = strchr(line + 1, '\n'))
		shows_addresses = strtoull(line, NULL, 16);
	if (shows_addresses)
		return NULL;
	if (!xp_kernel_setting("kptr_restrict", 0))
		return xp_error_remedy(too_paranoid("the kernel has no names", KERNEL),
		                       "add CAP_SYSLOG, or set `sysctl kernel." PARANOID "=1`");
	return xp_error_remedy(
		xp_error_new(XP_ERR_UNSUPPORTED,
	                     "the kernel has no names, as kernel.kptr_restrict is %ld",
	                     xp_kernel_setting("kptr_restrict", 0)),
		geteuid() ? "set `sysctl kernel.kptr_restrict=0`"
			  : "set `sysctl kernel.kptr_restrict=1`, and keep CAP_SYSLOG");
}
