// SPDX-License-Identifier: GPL-3.0-or-later
// How requests, replies and descriptors cross a socket.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/socket.h>

#define XP_MAX_REQUEST_TEXT (32 * 1024)

/** A request as it is sent. Its two strings follow. */
struct xp_request_head {
	uint64_t type;
	uint64_t numbers[3];
};

union xp_descriptor_room {
	struct cmsghdr header;
	char bytes[CMSG_SPACE(sizeof(int))];
};

static inline struct iovec xp_piece(const void *bytes, size_t size)
{
	return (struct iovec){ .iov_base = (void *)bytes, .iov_len = size };
}

/** Send one datagram, with at most two descriptors. */
bool xp_datagram_send(int socket, const void *bytes, size_t size, const int *fds, size_t nr_fds);
/** As read(), with the descriptors that come. What @fds does not get is -1. */
ssize_t xp_read_with_fds(int socket, void *bytes, size_t size, int *fds, size_t nr_fds);

/** Wait for one datagram. False at the end, or unless it has @size bytes. */
static inline bool xp_datagram_receive(int socket, void *bytes, size_t size, int *fds,
                                       size_t nr_fds)
{
	return xp_read_with_fds(socket, bytes, size, fds, nr_fds) == (ssize_t)size;
}
