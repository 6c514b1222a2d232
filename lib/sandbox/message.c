// SPDX-License-Identifier: GPL-3.0-or-later
// Datagrams that carry descriptors.
#include "lib/sandbox/message.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#define MAX_FDS 2

union room {
	struct cmsghdr header;
	char bytes[CMSG_SPACE(MAX_FDS * sizeof(int))];
};

bool xp_datagram_send(int socket, const void *bytes, size_t size, const int *fds, size_t nr_fds)
{
	struct iovec piece = xp_piece(bytes, size);
	struct msghdr message = { .msg_iov = &piece, .msg_iovlen = 1 };
	union room room = { .bytes = { 0 } };

	if (nr_fds) {
		room.header = (struct cmsghdr){ .cmsg_len = CMSG_LEN(nr_fds * sizeof(int)),
			                        .cmsg_level = SOL_SOCKET,
			                        .cmsg_type = SCM_RIGHTS };
		memcpy(CMSG_DATA(&room.header), fds, nr_fds * sizeof(int));
		message.msg_control = &room;
		message.msg_controllen = room.header.cmsg_len;
	}
	// Whoever lets its queue fill up is not waited for.
	return sendmsg(socket, &message, MSG_DONTWAIT | MSG_NOSIGNAL) >= 0;
}

ssize_t xp_read_with_fds(int socket, void *bytes, size_t size, int *fds, size_t nr_fds)
{
	struct iovec piece = xp_piece(bytes, size);
	union room room;
	// Linux closes the descriptors that there is no room for.
	struct msghdr message = { .msg_iov = &piece,
		                  .msg_iovlen = 1,
		                  .msg_control = &room,
		                  .msg_controllen = nr_fds ? CMSG_LEN(nr_fds * sizeof(int)) : 0 };
	const ssize_t received = TEMP_FAILURE_RETRY(recvmsg(socket, &message, MSG_CMSG_CLOEXEC));

	for (size_t i = 0; i < nr_fds; i++)
		fds[i] = -1;
	if (nr_fds && received >= 0 && CMSG_FIRSTHDR(&message))
		memcpy(fds, CMSG_DATA(&room.header), room.header.cmsg_len - CMSG_LEN(0));
	return received;
}
