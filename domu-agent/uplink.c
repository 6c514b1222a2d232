// SPDX-License-Identifier: GPL-3.0-or-later
// A vchan server or a socket, behind one non-blocking interface.
#include "domu-agent/uplink.h"

#include <errno.h>
#include <libxenvchan.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <xen/gntalloc.h>
#include <xentoollog.h>

#define QUESTION_RING_BYTES (1024 * 1024)
#define ANSWER_RING_BYTES (256 * 1024)
#define NO_CLIENT_YET 2

static void log_nothing(struct xentoollog_logger *logger, xentoollog_level level, int error,
                        const char *context, const char *format, va_list arguments)
{
	(void)logger, (void)level, (void)error, (void)context, (void)format, (void)arguments;
}

/**
 * libxenvchan has the kernel signal its event channel when the ring is unmapped, and so hold it
 * by number. After a restore that number is free or another driver's, which Linux would close.
 */
static void release_port_reference(const struct libxenvchan *vchan)
{
	struct ioctl_gntalloc_unmap_notify notify = {
		.index = offsetof(struct vchan_interface, srv_live),
		.action = UNMAP_NOTIFY_CLEAR_BYTE,
	};

	ioctl(xengntshr_fd(vchan->gntshr), IOCTL_GNTALLOC_SET_UNMAP_NOTIFY, &notify);
}

struct xp_error *xp_uplink_listen(const char *path, struct xp_uplink *out)
{
	static struct xentoollog_logger quiet = { .vmessage = log_nothing };
	struct libxenvchan *vchan =
		libxenvchan_server_init(&quiet, 0, path, QUESTION_RING_BYTES, ANSWER_RING_BYTES);

	if (!vchan)
		return xp_error_remedy(xp_error_os("cannot offer a channel to dom0"),
		                       "run as root, after `modprobe -a xen-evtchn xen-gntalloc`");
	vchan->blocking = 0;
	release_port_reference(vchan);
	*out = (struct xp_uplink){ libxenvchan_fd_for_select(vchan), vchan };
	return NULL;
}

void xp_uplink_close(struct xp_uplink *uplink)
{
	libxenvchan_close(XP_TAKE(uplink->vchan));
	uplink->fd = -1;
}

bool xp_uplink_has_peer(const struct xp_uplink *uplink)
{
	return libxenvchan_is_open(uplink->vchan) != NO_CLIENT_YET;
}

short xp_uplink_events(const struct xp_uplink *uplink, bool to_read, bool to_write)
{
	return uplink->vchan ? POLLIN : (to_read ? POLLIN : 0) | (to_write ? POLLOUT : 0);
}

void xp_uplink_acknowledge(const struct xp_uplink *uplink)
{
	if (uplink->vchan)
		libxenvchan_wait(uplink->vchan);
}

static ssize_t socket_result(ssize_t size)
{
	return size > 0 ? size : size && (errno == EAGAIN || errno == EINTR) ? 0 : -1;
}

ssize_t xp_uplink_read(const struct xp_uplink *uplink, void *bytes, size_t size)
{
	return uplink->vchan ? libxenvchan_read(uplink->vchan, bytes, size)
	                     : socket_result(recv(uplink->fd, bytes, size, MSG_DONTWAIT));
}

ssize_t xp_uplink_write(const struct xp_uplink *uplink, const void *bytes, size_t size)
{
	return uplink->vchan
	               ? libxenvchan_write(uplink->vchan, bytes, size)
	               : socket_result(send(uplink->fd, bytes, size, MSG_DONTWAIT | MSG_NOSIGNAL));
}
