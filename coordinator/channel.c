// SPDX-License-Identifier: GPL-3.0-or-later
// A byte stream to a peer that never blocks us.
#include "coordinator/channel.h"

#include <errno.h>
#include <fcntl.h>
#include <libxenvchan.h>
#include <poll.h>
#include <sys/socket.h>

#include "abi/agent.h"

struct xp_error *xp_channel_connect(const struct xp_host *host, uint32_t domid,
                                    struct xp_channel *out)
{
	XP_AUTO_FREE char *path = xp_format("/local/domain/%u/" XENPROF_KEY_CHANNEL, domid);

	out->vchan = libxenvchan_client_init(host->logger, domid, path);
	if (!out->vchan)
		return xp_error_new(XP_ERR_SYSTEM, "its channel cannot be mapped");
	out->vchan->blocking = false;
	out->fd = libxenvchan_fd_for_select(out->vchan);
	fcntl(out->fd, F_SETFL, O_NONBLOCK);
	return NULL;
}

void xp_channel_close(struct xp_channel *channel)
{
	if (channel->vchan)
		libxenvchan_close(XP_TAKE(channel->vchan));
	else
		xp_close(&channel->fd);
	channel->fd = -1;
}

short xp_channel_events(const struct xp_channel *channel, bool has_output)
{
	// A vchan's one event channel stands for both directions.
	return POLLIN | (has_output && !channel->vchan ? POLLOUT : 0);
}

void xp_channel_acknowledge(const struct xp_channel *channel)
{
	if (channel->vchan)
		libxenvchan_wait(channel->vchan);
}

ssize_t xp_channel_read(const struct xp_channel *channel, void *bytes, size_t size)
{
	if (channel->vchan) {
		// Asked first, so that what came just before the close is not missed.
		const bool open = libxenvchan_is_open(channel->vchan);
		const int got = libxenvchan_read(channel->vchan, bytes, size);

		return got || open ? got : -1;
	}
	const ssize_t got = recv(channel->fd, bytes, size, MSG_DONTWAIT);

	if (got < 0 && (errno == EAGAIN || errno == EINTR))
		return 0;
	return got ?: -1;
}

ssize_t xp_channel_write(const struct xp_channel *channel, const void *bytes, size_t size)
{
	if (channel->vchan)
		return libxenvchan_write(channel->vchan, bytes, size);
	const ssize_t sent = send(channel->fd, bytes, size, MSG_DONTWAIT | MSG_NOSIGNAL);

	return sent < 0 && (errno == EAGAIN || errno == EINTR) ? 0 : sent;
}
