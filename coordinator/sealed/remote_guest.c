// SPDX-License-Identifier: GPL-3.0-or-later
// In a worker: its guest, by way of requests to the reader.
#include "coordinator/sealed/remote_guest.h"

#include <err.h>
#include <malloc.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

// A new program fills the cache and the window. Their pages go back after so many small batches, or
// so long. It is not sooner, as in a PV dom0 a page costs more to take again than to fill.
#define QUIET_BATCHES 160
#define QUIET_FRAMES 32
#define QUIET_NS (15 * XP_NS_PER_S)

/** Without its reader a worker has no more to do. @fd may be NULL. */
static struct xp_reader_reply call(const struct xp_remote_guest *remote,
                                   const struct xp_reader_request *request, int *fd)
{
	struct xp_reader_reply reply;

	if (!xp_datagram_send(remote->socket, request, sizeof(*request), NULL, 0) ||
	    !xp_datagram_receive(remote->socket, &reply, sizeof(reply), fd, !!fd))
		_exit(EXIT_FAILURE);
	return reply;
}

static void note_presence(struct xp_remote_guest *remote, const struct xp_reader_reply *reply)
{
	remote->is_gone = reply->failed;
	if (remote->is_gone)
		xp_guest_memory_allow(remote->guest.memory, 0);
}

static const uint8_t *saved_root(const struct xp_remote_guest *remote, uint64_t frame)
{
	const uint64_t root = remote->guest.cpu.root;

	if (!remote->roots || (frame != root && frame != (root & ~1ULL)))
		return NULL;
	return remote->roots + (frame == root ? XP_PAGE_BYTES : 0);
}

static void read_frames(void *context, const uint64_t *frames, size_t count, uint8_t *bytes)
{
	struct xp_remote_guest *remote = context;
	struct xp_reader_request request = { .op = XP_READER_READ };

	remote->batch_frames += count;
	for (size_t done = 0; done < count; done += request.count) {
		request.count = XP_MIN(count - done, XP_WINDOW_FRAMES);
		memcpy(request.frames, frames + done, request.count * sizeof(*frames));
		const struct xp_reader_reply reply = call(remote, &request, NULL);

		note_presence(remote, &reply);
		if (remote->is_gone) {
			memset(bytes + done * XP_PAGE_BYTES, 0, (count - done) * XP_PAGE_BYTES);
			return;
		}
		for (size_t i = 0; i < request.count; i++)
			memcpy(bytes + (done + i) * XP_PAGE_BYTES,
			       saved_root(remote, frames[done + i])
			               ?: remote->window + i * XP_PAGE_BYTES,
			       XP_PAGE_BYTES);
	}
}

static uint64_t now(void *remote)
{
	const struct xp_reader_reply reply =
		call(remote, &(struct xp_reader_request){ .op = XP_READER_NOW }, NULL);

	note_presence(remote, &reply);
	return reply.time_ns;
}

/** A descriptor for what should be the same bytes, or -1. */
static int find_table(const struct xp_remote_guest *remote, const void *bytes, size_t size)
{
	const XXH128_hash_t hash = XXH3_128bits_withSeed(bytes, size, remote->hash_seed);
	const struct xp_reader_request find = {
		.op = XP_READER_FIND,
		.key = { .size = size, .hash = { hash.low64, hash.high64 } },
	};
	int fd;

	if (!call(remote, &find, &fd).is_draft || fd < 0)
		return fd;
	const bool is_written = write(fd, bytes, size) == (ssize_t)size;

	xp_close(&fd);
	if (is_written)
		call(remote, &(struct xp_reader_request){ .op = XP_READER_PUBLISH }, &fd);
	return fd;
}

static const void *share(void *remote, void *bytes, size_t size)
{
	XP_AUTO_FREE void *own = bytes;
	XP_AUTO_CLOSE int fd = find_table(remote, own, size);
	void *table = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);

	if (table != MAP_FAILED && !memcmp(table, own, size))
		return table;
	if (table != MAP_FAILED)
		munmap(table, size);
	if (posix_memalign(&table, XP_PAGE_BYTES, size + 1))
		errx(EXIT_FAILURE, "out of memory");
	return memcpy(table, own, size);
}

struct xp_error *xp_remote_guest_open(struct xp_remote_guest *remote, pid_t pid)
{
	XP_AUTO_CLOSE int window = -1;
	const struct xp_reader_reply reply = call(
		remote, &(struct xp_reader_request){ .op = XP_READER_BEGIN, .pid = pid }, &window);

	if (reply.failed)
		return xp_error_new(reply.code, "%s", reply.message);
	remote->window = mmap(NULL, XP_WINDOW_BYTES, PROT_READ, MAP_SHARED, window, 0);
	if (remote->window == MAP_FAILED)
		return xp_error_os("cannot map the window for its frames");
	remote->roots = memcpy(xp_alloc(2, XP_PAGE_BYTES), remote->window, 2 * XP_PAGE_BYTES);
	remote->guest = (struct xp_guest){
		.memory = xp_guest_memory_new(read_frames, remote),
		.cpu = reply.cpu,
		.share = share,
		.now = now,
		.context = remote,
	};
	xp_guest_memory_guess(remote->guest.memory);
	return NULL;
}

static void trim(const struct xp_remote_guest *remote)
{
	const struct xp_reader_request request = { .op = XP_READER_TRIM };

	xp_guest_memory_trim(remote->guest.memory);
	malloc_trim(0);
	xp_datagram_send(remote->socket, &request, sizeof(request), NULL, 0);
}

void xp_remote_guest_end_look(struct xp_remote_guest *remote)
{
	free(XP_TAKE(remote->roots));
	trim(remote);
}

void xp_remote_guest_refresh(struct xp_remote_guest *remote)
{
	xp_guest_memory_refresh(remote->guest.memory);
	const uint64_t now_ns = xp_monotonic_ns();

	if (remote->batch_frames > QUIET_FRAMES) {
		remote->trim_ns = now_ns + QUIET_NS;
		remote->quiet_batches = 0;
	} else if (remote->trim_ns &&
	           (now_ns >= remote->trim_ns || ++remote->quiet_batches == QUIET_BATCHES)) {
		remote->trim_ns = 0;
		trim(remote);
	}
	remote->batch_frames = 0;
}
