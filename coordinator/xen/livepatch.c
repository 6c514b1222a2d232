// SPDX-License-Identifier: GPL-3.0-or-later
// Putting the sampler into a running Xen as a live patch, and taking it out again.
#include "coordinator/xen/livepatch.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "coordinator/session/lock.h"
#include "coordinator/sources/ring_size.h"
#include "coordinator/xen/payload.h"
#include "coordinator/xen/sampler.h"
#include "lib/util/spawn.h"

#define LOCK_PATH XP_RUN_DIRECTORY "/livepatch.lock"
// How long Xen's CPUs wait for each other. It starts at Xen's default, and doubles on failure.
#define FIRST_RENDEZVOUS_NS (30 * XP_NS_PER_MS)
#define LAST_RENDEZVOUS_NS (960 * XP_NS_PER_MS)
#define PATIENCE_NS (20 * XP_NS_PER_S)
#define POLL_US 2000
#define GUARD_TRIES 3
#define GUARD_PAUSE_US 500000
#define CONSOLE_BYTES 16384
#define REBUILD "run `xenprof sampler build`; `xl dmesg` may say more"

#if XEN_DOMCTL_INTERFACE_VERSION >= 0x17 // Xen 4.19 added "force"
#define xc_livepatch_upload(...) xc_livepatch_upload(__VA_ARGS__, false)
#endif

// The name tells a later process whether the payload was meant to stay.
static char kept_name[] = "xenprof", session_name[] = "xenprof-session";

// Bytes of the lock file. Each user of the payload, a session or `stat`, shares the first. Its
// guard waits to have that alone, and then unloads what is left. The second is held to load or
// unload.
enum {
	USERS,
	CHANGING
};
static int session_lock = -1;
static pid_t guard;

typedef int action_fn(xc_interface *control, char *name, uint32_t timeout_ns, uint32_t flags);

/** LIVEPATCH_STATE_*, or 0 if Xen has no such payload. */
static unsigned int state_of(const struct xp_host *host, char *name)
{
	xen_livepatch_status_t status;

	return xc_livepatch_get(host->control, name, &status) ? 0 : status.state;
}

/** Xen acts later, when all its CPUs are idle. Returns 0 or an errno. */
static int attempt(const struct xp_host *host, char *name, action_fn *action, uint32_t timeout_ns)
{
	const uint64_t deadline = xp_monotonic_ns() + PATIENCE_NS;
	xen_livepatch_status_t status;

	// We put back the one function that we replace, so the vendor's patches may lie underneath.
	if (action(host->control, name, timeout_ns,
	           action == xc_livepatch_apply ? LIVEPATCH_ACTION_APPLY_NODEPS : 0))
		return errno;
	do {
		usleep(POLL_US);
		if (xc_livepatch_get(host->control, name, &status))
			return errno;
	} while (status.rc == -EAGAIN && xp_monotonic_ns() < deadline);
	return -status.rc;
}

/** Each try that a busy CPU spoils holds up all the others, so there are few, far apart. */
static int act(const struct xp_host *host, char *name, action_fn *action)
{
	int failure = EBUSY;

	for (uint32_t ns = FIRST_RENDEZVOUS_NS; failure == EBUSY && ns <= LAST_RENDEZVOUS_NS;
	     ns *= 2) {
		failure = attempt(host, name, action, ns);
		if (failure == EBUSY)
			usleep(2 * ns / 1000);
	}
	// A try that fails may swallow the watchdog's NMI. The next repairs that, however brief.
	if (failure == EBUSY && action == xc_livepatch_apply)
		failure = attempt(host, name, action, 1);
	errno = failure;
	return failure;
}

/** Xen reports the end of an action a moment before it will take the next. */
static int discard(const struct xp_host *host, char *name)
{
	const uint64_t deadline = xp_monotonic_ns() + PATIENCE_NS;

	while (xc_livepatch_unload(host->control, name, 0, 0)) {
		if (errno != EBUSY || xp_monotonic_ns() > deadline)
			return -1;
		usleep(POLL_US);
	}
	return 0;
}

static struct xp_error *await_no_user(const struct xp_host *host)
{
	struct xenprof_info info = { 0 };

	XP_TRY(xp_sampler_info(host, &info));
	return info.stat_pid ? xp_stat_is_busy(info.stat_pid) : xp_sampler_await_idle(host);
}

static struct xp_error *unload(const struct xp_host *host, char *name)
{
	const unsigned int state = state_of(host, name);

	if (!state)
		return NULL;
	XP_AUTO(xp_error) not_idle = state == LIVEPATCH_STATE_APPLIED ? await_no_user(host) : NULL;

	// A sampler of another version does not answer, and must come out all the same.
	if (not_idle && not_idle->code == XP_ERR_BUSY)
		return XP_TAKE(not_idle);
	if ((state == LIVEPATCH_STATE_APPLIED && act(host, name, xc_livepatch_revert)) ||
	    discard(host, name))
		return xp_error_remedy(
			xp_error_os("cannot unload the live patch %s", name),
			"revert any patch after it in `xen-livepatch list`, then run "
			"`xenprof sampler unload`");
	return NULL;
}

static struct xp_error *upload(const struct xp_host *host, char *name, const char *path)
{
	g_autoptr(GBytes) payload = NULL;

	XP_TRY(xp_sampler_check_live_patching(host));
	XP_TRY(xp_payload_read(path, host->build_id, &payload));
	if (!xc_livepatch_upload(host->control, name, (void *)g_bytes_get_data(payload, NULL),
	                         g_bytes_get_size(payload)))
		return NULL;
	if (errno == ENOMEM) {
		XP_TRY(xp_ring_size_default(host, &(struct xp_xen_memory){ 0 },
		                            &(struct xp_ring_size){ 0 }));
		errno = ENOMEM;
	}
	return xp_error_remedy(xp_error_os("Xen refuses %s", path), REBUILD);
}

/** The last line in which the payload told Xen's console why it will not attach, or NULL. */
static char *read_refusal(const struct xp_host *host)
{
	g_autoptr(GString) console = g_string_new("");
	XP_AUTO_FREE char *part = xp_alloc(1, CONSOLE_BYTES);
	unsigned int size = CONSOLE_BYTES;

	for (uint32_t index = 0;
	     size == CONSOLE_BYTES &&
	     !xc_readconsolering(host->control, part, &size, false, true, &index);)
		g_string_append_len(console, part, size);
	const char *line = g_strrstr(console->str, XENPROF_LAYOUT_MESSAGE);

	if (!line)
		return NULL;
	line += strlen(XENPROF_LAYOUT_MESSAGE);
	return g_strndup(line, strcspn(line, "\n"));
}

static struct xp_error *cannot_apply(const struct xp_host *host, const char *path)
{
	if (errno == EBUSY)
		return xp_error_remedy(
			xp_error_new(XP_ERR_BUSY,
		                     "Xen's CPUs were too busy to stop for a live patch"),
			"try again once migrations and xen-livepatch are done, or use "
			"--source=poll");
	if (errno != ENOEXEC)
		return xp_error_remedy(xp_error_os("Xen cannot apply %s", path), REBUILD);
	XP_AUTO_FREE char *what = read_refusal(host);

	return xp_error_remedy(
		xp_error_new(XP_ERR_MISMATCH,
	                     "%s was built from a source that differs from the running Xen's in %s",
	                     path, what ?: "what `xl dmesg` names"),
		"run `xenprof sampler build --source=DIR --config=FILE` with the exact tree, "
		"patches and all; or use --source=poll");
}

static struct xp_error *load(const struct xp_host *host, char *name, const char *path)
{
	// What a killed process left behind.
	XP_TRY(unload(host, name));
	XP_TRY(upload(host, name, path));
	if (!act(host, name, xc_livepatch_apply))
		return NULL;

	struct xp_error *error = cannot_apply(host, path);

	discard(host, name);
	return error;
}

static bool lacks_sampler(const struct xp_host *host)
{
	struct xenprof_info info;
	XP_AUTO(xp_error) error = xp_sampler_info(host, &info);

	return error && error->code == XP_ERR_NOT_FOUND;
}

struct xp_error *xp_livepatch_load(const struct xp_host *host, const char *path)
{
	XP_TRY(unload(host, session_name));
	if (!lacks_sampler(host))
		return xp_error_remedy(xp_error_new(XP_ERR_BUSY, "this Xen already has a sampler"),
		                       "go on to `xenprof record`");
	return load(host, kept_name, path);
}

struct xp_error *xp_livepatch_unload(const struct xp_host *host)
{
	if (!state_of(host, session_name) && !state_of(host, kept_name))
		return xp_error_remedy(
			xp_error_new(XP_ERR_NOT_FOUND, "the sampler is not loaded as a live patch"),
			"nothing needs doing; see `xen-livepatch list`");
	XP_TRY(unload(host, session_name));
	return unload(host, kept_name);
}

/** The holder keeps it until it dies or closes @fd. A failure leaves what it held. */
static int set_lock(int fd, int command, off_t byte, short type)
{
	const struct flock lock = { .l_type = type, .l_start = byte, .l_len = 1 };

	return TEMP_FAILURE_RETRY(fcntl(fd, command, &lock));
}

static struct xp_error *take_lock(int *fd, short type)
{
	(void)mkdir(XP_RUN_DIRECTORY, 0700);
	*fd = open(LOCK_PATH, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
	if (*fd < 0 || set_lock(*fd, F_OFD_SETLKW, USERS, type) ||
	    set_lock(*fd, F_OFD_SETLKW, CHANGING, F_WRLCK))
		return xp_error_remedy(xp_error_os("cannot lock " LOCK_PATH), "run this as root");
	return NULL;
}

struct xp_error *xp_livepatch_guard(void)
{
	XP_AUTO(xp_host) host = NULL;
	XP_AUTO_CLOSE int lock = -1;
	sigset_t all;

	// Out of the way of what ends the session: `pkill xenprof`, a logout, the OOM killer.
	prctl(PR_SET_NAME, "sampler-guard");
	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, NULL);
	XP_AUTO_CLOSE int oom = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);

	dprintf(oom, "-1000");
	XP_TRY(take_lock(&lock, F_WRLCK));
	XP_TRY(xp_host_open(&host));
	// A dying process may give up its lock a moment before its session.
	for (int tries = GUARD_TRIES;; usleep(GUARD_PAUSE_US)) {
		XP_AUTO(xp_error) error = unload(host, session_name);

		if (!error || !--tries)
			return XP_TAKE(error);
	}
}

static struct xp_error *start_guard(void)
{
	static const char *const arguments[] = { "/proc/self/exe", "sampler", XP_GUARD_ACTION,
		                                 NULL };
	XP_AUTO_CLOSE int null = open("/dev/null", O_RDWR | O_CLOEXEC);

	return xp_spawn(arguments, &(struct xp_spawn_helper){ .input = null, .error = null },
	                &guard);
}

static struct xp_error *load_for_session(const struct xp_host *host)
{
	XP_AUTO_FREE char *path = xp_payload_path(host->build_id);

	if (!lacks_sampler(host))
		return state_of(host, session_name) ? start_guard() : NULL;
	if (access(path, F_OK))
		return NULL;
	XP_TRY(start_guard());
	// Xen holds one copy of a payload, even one that is not applied.
	XP_TRY(unload(host, kept_name));
	return load(host, session_name, path);
}

struct xp_error *xp_livepatch_begin_session(const struct xp_host *host)
{
	// The guard of a killed session may be at work.
	XP_TRY(take_lock(&session_lock, F_RDLCK));
	struct xp_error *error = load_for_session(host);

	set_lock(session_lock, F_OFD_SETLK, CHANGING, F_UNLCK);
	return error;
}

void xp_livepatch_end_session(const struct xp_host *host)
{
	if (session_lock < 0)
		return;
	set_lock(session_lock, F_OFD_SETLKW, CHANGING, F_WRLCK);
	const bool is_shared = set_lock(session_lock, F_OFD_SETLK, USERS, F_WRLCK);

	// If this fails, the guard goes on trying.
	if ((is_shared || xp_error_report(unload(host, session_name)) == EXIT_SUCCESS) && guard) {
		kill(guard, SIGKILL);
		waitpid(guard, NULL, 0);
	}
	guard = 0;
	xp_close(&session_lock);
}
