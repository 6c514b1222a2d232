// SPDX-License-Identifier: GPL-3.0-or-later
// Starting a process again when it ends, less often the more often it fails.
#include "pp/serve/child.h"

#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define FIRST_DELAY_NS XP_NS_PER_S
// Each session that loads the live patch stops all CPUs for a moment.
#define LAST_DELAY_NS (300 * XP_NS_PER_S)
#define USAGE_STATUS 2

static void prepare(gpointer parent)
{
	sigset_t none;

	// Ctrl-C would reach it twice, and a session takes the second signal as an order to hurry.
	setsid();
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	if (prctl(PR_SET_PDEATHSIG, SIGTERM) || getppid() != GPOINTER_TO_INT(parent))
		_exit(EXIT_FAILURE);
}

static void retry_later(struct xp_child *child, const char *why)
{
	const uint64_t now = xp_monotonic_ns();

	child->delay_ns = now - child->started_ns > LAST_DELAY_NS ? 0 : 2 * child->delay_ns;
	child->delay_ns = CLAMP(child->delay_ns, FIRST_DELAY_NS, LAST_DELAY_NS);
	child->due_ns = now + child->delay_ns;
	xp_say("%s ended: %s; it starts again in %llu s", child->title, why,
	       child->delay_ns / XP_NS_PER_S);
}

void xp_child_start_if_due(struct xp_child *child)
{
	g_autoptr(GError) failure = NULL;

	if (child->pid || xp_monotonic_ns() < child->due_ns)
		return;
	child->started_ns = xp_monotonic_ns();
	child->starts++;
	if (!g_spawn_async(NULL, child->arguments, NULL, G_SPAWN_DO_NOT_REAP_CHILD, prepare,
	                   GINT_TO_POINTER(getpid()), &child->pid, &failure))
		retry_later(child, failure->message);
}

struct xp_error *xp_child_reap(struct xp_child *child, bool *has_failed)
{
	int status;

	if (!child->pid || waitpid(child->pid, &status, WNOHANG) <= 0)
		return NULL;
	child->pid = 0;
	*has_failed |= status != 0;
	if (WIFEXITED(status) && WEXITSTATUS(status) == USAGE_STATUS && child->starts == 1)
		return xp_error_new(XP_ERR_USAGE, "%s cannot start with these settings",
		                    child->title);
	if (status)
		retry_later(child, WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "it failed");
	else
		child->due_ns = child->may_finish ? UINT64_MAX : child->started_ns + FIRST_DELAY_NS;
	return NULL;
}

void xp_child_signal(const struct xp_child *child, int number)
{
	if (child->pid)
		kill(child->pid, number);
}
