// SPDX-License-Identifier: GPL-3.0-or-later
// The guest's end of abi/channel.h.
#include "domu-agent/transport/uplink.h"

#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>
#include <xentoollog.h>

#include "lib/protocol/grants.h"

#include "abi/agent.h"

#define XENBUS_PATH "/dev/xen/xenbus"
#define LINGER_NS (5 * XP_NS_PER_S)
#define LINGER_STEP_MS 50

/** Send a request for @path, and do not wait for the reply. @rest follows the path's NUL. */
static bool send_request(int xenbus, uint32_t type, const char *path, const char *rest, size_t size)
{
	struct {
		struct xsd_sockmsg header;
		char body[64];
	} request = { .header = { .type = type, .len = strlen(path) + 1 + size } };

	memcpy(stpcpy(request.body, path) + 1, rest, size);
	return write(xenbus, &request, sizeof(request.header) + request.header.len) > 0;
}

/**
 * The static libxenstore has no reader thread: it offers nothing to poll, and fails a request if
 * an event comes before the reply. So a watch has a connection of its own, whose bytes are only a
 * signal. Linux sets the watch again after a restore, and so it fires.
 */
struct xp_error *xp_watch_open(const char *path, int *watch)
{
	*watch = open(XENBUS_PATH, O_RDWR | O_NONBLOCK | O_CLOEXEC);
	if (*watch < 0 || !send_request(*watch, XS_WATCH, path, "any", sizeof("any")))
		return xp_error_os("cannot watch xenstore");
	return NULL;
}

void xp_watch_acknowledge(int watch)
{
	char events[1024];

	while (read(watch, events, sizeof(events)) == sizeof(events))
		;
}

static bool touch_key(const struct xp_uplink *uplink, const char *key)
{
	return xs_write(uplink->store, XBT_NULL, key, "", 0);
}

static bool share(struct xp_uplink *uplink)
{
	static xentoollog_logger *quiet;

	quiet = quiet ?: (void *)xtl_createlogger_stdiostream(stderr, XTL_NUM_LEVELS, 0);
	uplink->grants = xengnttab_open(quiet, 0);
	uplink->sharer = uplink->grants ? xengntshr_open(quiet, 0) : NULL;
	if (uplink->sharer)
		uplink->side->header = xp_grants_share(uplink->sharer, 0, XENPROF_ANSWER_PAGES);
	return uplink->side->header;
}

struct xp_error *xp_uplink_listen(struct xs_handle *store, struct xp_uplink *out)
{
	*out = (struct xp_uplink){ .fd = -1,
		                   .xenbus = open(XENBUS_PATH, O_RDWR | O_NONBLOCK | O_CLOEXEC),
		                   .side = xp_alloc(1, sizeof(*out->side)),
		                   .store = store };
	if (out->xenbus < 0 || !share(out))
		return xp_error_remedy(xp_error_os("cannot offer a channel to dom0"),
		                       "run as root, after `modprobe -a xen-gntalloc xen-gntdev`");
	xp_stream_begin(out->side, (uint64_t)arc4random() << 32 | arc4random() | 1);

	XP_AUTO_FREE char *text = xp_grants_address(out->side);

	if (!touch_key(out, XENPROF_KEY_NOTIFY_AGENT) ||
	    !xs_write(store, XBT_NULL, XENPROF_KEY_CHANNEL, text, strlen(text)))
		return xp_error_remedy(
			xp_error_os("cannot write " XENPROF_KEY_CHANNEL " in xenstore"),
			"have the toolstack make the domain's data/ writable, as xl does");
	return xp_watch_open(XENPROF_KEY_NOTIFY_AGENT, &out->fd);
}

/** Our pages go when we do, and the coordinator has no mapping that would keep them. */
static void linger(const struct xp_uplink *uplink)
{
	const uint64_t deadline = xp_monotonic_ns() + LINGER_NS;
	bool has_unread = xp_stream_close(uplink->side);

	touch_key(uplink, XENPROF_KEY_NOTIFY_COORDINATOR);
	while (has_unread && xp_monotonic_ns() < deadline) {
		if (poll(&(struct pollfd){ .fd = uplink->fd, .events = POLLIN }, 1,
		         LINGER_STEP_MS) > 0)
			xp_watch_acknowledge(uplink->fd);
		has_unread = xp_stream_close(uplink->side);
	}
}

void xp_uplink_close(struct xp_uplink *uplink)
{
	if (!uplink->side)
		return;
	if (uplink->side->header) {
		linger(uplink);
		xp_grants_unshare(uplink->sharer, uplink->side->header);
	}
	xengntshr_close(uplink->sharer);
	xengnttab_close(uplink->grants);
	xp_close(&uplink->fd);
	xp_close(&uplink->xenbus);
	free(XP_TAKE(uplink->side));
}

void xp_uplink_notify(struct xp_uplink *uplink)
{
	char reply[64];

	if (uplink->is_notifying && read(uplink->xenbus, reply, sizeof(reply)) > 0)
		uplink->is_notifying = false;
	if (uplink->side->must_notify && !uplink->is_notifying) {
		uplink->is_notifying = send_request(uplink->xenbus, XS_WRITE,
		                                    XENPROF_KEY_NOTIFY_COORDINATOR, "", 0);
		uplink->side->must_notify = false;
	}
}

void xp_uplink_acknowledge(const struct xp_uplink *uplink)
{
	struct xp_shared_side *side = uplink->side;
	uint64_t nonce;

	xp_watch_acknowledge(uplink->fd);
	XP_AUTO_FREE char *address = side->is_connected ? NULL
	                                                : xs_read(uplink->store, XBT_NULL,
	                                                          XENPROF_KEY_NOTIFY_AGENT, NULL);

	// A coordinator that has already left is found out by the first read.
	if (address && xp_grants_aim(side, uplink->grants, 0, address, &nonce) &&
	    nonce == side->header->state.nonce)
		xp_stream_connect(side);
}
