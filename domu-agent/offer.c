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

struct offer {
	struct xs_handle *store;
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

static struct xp_error *open_store(struct offer *offer, int *watch)
{
	// The static libxenstore has no reader thread, so xs_fileno() would never become readable.
	// Its connection is what to poll, and that gets the lowest free descriptor.
	*watch = open("/", O_PATH);
	close(*watch);
	offer->store = xs_open(0);
	XP_AUTO_FREE char *domid =
		offer->store ? xs_read(offer->store, XBT_NULL, "domid", NULL) : NULL;

	if (!domid)
		return xp_error_remedy(xp_error_os("cannot reach xenstore"),
		                       "run the agent as root, in a Xen guest");
	if (!strcmp(domid, "0"))
		return xp_error_remedy(xp_error_new(XP_ERR_UNSUPPORTED, "dom0 needs no agent"),
		                       "run `xenprof record`, which starts its own");
	// Linux sets these again after a restore, and so they fire.
	if (!xs_watch(offer->store, XENPROF_KEY_AGENT, "") ||
	    !xs_watch(offer->store, XENPROF_KEY_NOTICE, ""))
		return xp_error_os("cannot watch xenstore");
	return NULL;
}

static bool take_events(struct xs_handle *store)
{
	bool any = false;

	for (char **event; (event = xs_check_watch(store)); any = true)
		free(event);
	return any;
}

/** Print a new notice, and tell if the offer is gone, as it is in a restored domain. */
static bool is_withdrawn(void *context)
{
	struct offer *offer = context;
	bool withdrawn;

	take_events(offer->store);
	// Events that come during a request are queued in the library, where no poll sees them.
	do {
		XP_AUTO_FREE char *token = xs_read(offer->store, XBT_NULL, XENPROF_KEY_AGENT, NULL);
		char *notice = xs_read(offer->store, XBT_NULL, XENPROF_KEY_NOTICE, NULL);

		withdrawn = !token || strcmp(token, offer->token);
		if (notice && (!offer->notice || strcmp(notice, offer->notice)))
			xp_say("%s", notice);
		free(offer->notice);
		offer->notice = notice;
	} while (take_events(offer->store));
	return withdrawn;
}

static struct xp_error *announce(struct offer *offer)
{
	snprintf(offer->token, sizeof(offer->token), "%08x%08x", arc4random(), arc4random());
	if (!xs_write(offer->store, XBT_NULL, XENPROF_KEY_AGENT, offer->token,
	              strlen(offer->token)))
		return xp_error_remedy(
			xp_error_os("cannot write " XENPROF_KEY_AGENT " in xenstore"),
			"have the toolstack make the domain's data/ writable, as xl does");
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

	XP_TRY(xp_uplink_listen(XENPROF_KEY_CHANNEL, &uplink));
	XP_TRY(announce(offer));
	if (!await_peer(agent, &uplink))
		return NULL;
	struct xp_error *error = xp_agent_serve(agent, &uplink);

	// The next coordinator may be a better one.
	if (error && error->code == XP_ERR_MALFORMED)
		xp_error_report(XP_TAKE(error));
	return error;
}

struct xp_error *xp_agent_offer(struct xp_agent *agent)
{
	struct offer offer = { 0 };

	XP_TRY(take_lock());
	struct xp_error *error = open_store(&offer, &agent->watch);

	agent->is_broken = is_withdrawn;
	agent->context = &offer;
	// Reading kallsyms is most of what a short session would cost, so it is done beforehand.
	if (!error)
		xp_live_kernel_prepare(agent->kernel, (struct xp_when){ 0 });
	while (!error && !is_signalled(agent)) {
		malloc_trim(0);
		error = offer_once(agent, &offer);
	}
	if (*offer.token)
		xs_rm(offer.store, XBT_NULL, XENPROF_KEY_AGENT);
	agent->context = NULL;
	xs_close(offer.store);
	free(offer.notice);
	return error;
}
