// SPDX-License-Identifier: GPL-3.0-or-later
// Offering a channel through xenstore, and offering another when it ends or the domain is restored.
#include "domu-agent/offer.h"

#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <poll.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>
#include <xenstore.h>

#define LOCK_PATH "/run/xenprof-agent.lock"
#define OUR_KEYS "data/xenprof"

struct offer {
	struct xs_handle *store;
	int watch;
	char token[17];
	char *notice; // the last one printed
};

/** The lock lasts as the process does. */
static struct xp_error *take_lock(void)
{
	const int fd = open(LOCK_PATH, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
	struct flock lock = { .l_type = F_WRLCK };

	if (fd < 0)
		return xp_error_remedy(xp_error_os("cannot open " LOCK_PATH),
		                       "run the agent as root");
	if (!fcntl(fd, F_SETLK, &lock))
		return NULL;
	fcntl(fd, F_GETLK, &lock);
	close(fd);
	return xp_error_remedy(
		xp_error_new(XP_ERR_BUSY,
	                     "another agent, with pid %d, already speaks for this domain",
	                     lock.l_pid),
		"stop it first, with `systemctl stop xenprof-agent` or `kill %d`", lock.l_pid);
}

static struct xp_error *open_store(struct offer *offer)
{
	offer->store = xs_open(0);
	XP_AUTO_FREE char *domid =
		offer->store ? xs_read(offer->store, XBT_NULL, "domid", NULL) : NULL;

	if (!domid)
		return xp_error_remedy(xp_error_os("cannot reach xenstore"),
		                       "run the agent as root, in a Xen guest");
	if (!strcmp(domid, "0"))
		return xp_error_remedy(xp_error_new(XP_ERR_UNSUPPORTED, "dom0 needs no agent"),
		                       "run `xenprof record`, which starts its own");
	return xp_watch_open(OUR_KEYS, &offer->watch);
}

/** Print a new notice, and tell if the offer is gone, as it is in a restored domain. */
static bool is_withdrawn(void *context)
{
	struct offer *offer = context;

	xp_watch_acknowledge(offer->watch);
	XP_AUTO_FREE char *token = xs_read(offer->store, XBT_NULL, XENPROF_KEY_AGENT, NULL);
	char *notice = xs_read(offer->store, XBT_NULL, XENPROF_KEY_NOTICE, NULL);

	if (notice && (!offer->notice || strcmp(notice, offer->notice)))
		xp_say("%s", notice);
	free(offer->notice);
	offer->notice = notice;
	return !token || strcmp(token, offer->token);
}

static struct xp_error *announce(struct offer *offer)
{
	snprintf(offer->token, sizeof(offer->token), "%08x%08x", arc4random(), arc4random());
	if (!xs_write(offer->store, XBT_NULL, XENPROF_KEY_AGENT, offer->token,
	              strlen(offer->token)))
		return xp_error_os("cannot write " XENPROF_KEY_AGENT " in xenstore");
	return NULL;
}

static bool is_signalled(const struct xp_agent *agent)
{
	return poll(&(struct pollfd){ agent->signals, POLLIN, 0 }, 1, 0) > 0;
}

static bool await_peer(const struct xp_agent *agent, const struct xp_uplink *uplink)
{
	struct pollfd fds[] = { { uplink->fd, POLLIN, 0 },
		                { agent->signals, POLLIN, 0 },
		                { agent->watch, POLLIN, 0 } };

	while (!is_withdrawn(agent->context) && !fds[1].revents) {
		if (xp_uplink_has_peer(uplink))
			return true;
		if (poll(fds, XP_COUNT(fds), -1) > 0 && fds[0].revents)
			xp_uplink_acknowledge(uplink);
	}
	return false;
}

static struct xp_error *offer_once(const struct xp_agent *agent, struct offer *offer)
{
	__attribute__((cleanup(xp_uplink_close))) struct xp_uplink uplink = { 0 };

	XP_TRY(xp_uplink_listen(offer->store, &uplink));
	XP_TRY(announce(offer));
	struct xp_error *error = await_peer(agent, &uplink) ? xp_agent_serve(agent, &uplink) : NULL;

	// The token goes first, so that no coordinator finds it with no channel behind it.
	xs_rm(offer->store, XBT_NULL, XENPROF_KEY_AGENT);
	// The next coordinator may be a better one.
	if (error && error->code == XP_ERR_MALFORMED)
		xp_error_report(XP_TAKE(error));
	return error;
}

struct xp_error *xp_agent_offer(struct xp_agent *agent)
{
	struct offer offer = { .watch = -1 };

	XP_TRY(take_lock());
	struct xp_error *error = open_store(&offer);

	agent->watch = offer.watch;
	agent->is_broken = is_withdrawn;
	agent->context = &offer;
	// Reading kallsyms is most of what a short session would cost, so it is done beforehand.
	if (!error)
		xp_live_kernel_prepare(agent->kernel, (struct xp_when){ 0 });
	while (!error && !is_signalled(agent)) {
		malloc_trim(0);
		error = offer_once(agent, &offer);
	}
	xp_close(&offer.watch);
	agent->context = NULL;
	xs_close(offer.store);
	free(offer.notice);
	return error;
}
