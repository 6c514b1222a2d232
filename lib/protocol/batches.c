// SPDX-License-Identifier: GPL-3.0-or-later
// The memory is filled from its start, so that only as much of it is touched as a batch needs.
#include "lib/protocol/batches.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "lib/sandbox/message.h"

#define SHARED_BYTES (16U << 20)
#define TICKS_PER_TRIM 8
#define TRIM_STEP_BYTES (64U << 10)

static bool send_memory(int socket, int fd)
{
	const struct {
		struct xenprof_message header;
		struct xenprof_batch batch;
	} empty = { .header = { .type = XENPROF_MSG_BATCH, .size = sizeof(empty) } };

	// A Unix stream takes so few bytes whole or not at all.
	return xp_datagram_send(socket, &empty, sizeof(empty), &fd, 1);
}

void xp_batches_open(struct xp_batches *batches, int socket)
{
	XP_AUTO_CLOSE int fd = memfd_create("xenprof-questions", MFD_CLOEXEC | MFD_ALLOW_SEALING);

	// A worker that could shrink the file could kill us with SIGBUS.
	if (fd < 0 || ftruncate(fd, SHARED_BYTES) ||
	    fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL))
		return;
	void *bytes = mmap(NULL, SHARED_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (bytes == MAP_FAILED)
		return;
	batches->bytes = bytes;
	// They hold a guest's stacks.
	if (madvise(bytes, SHARED_BYTES, MADV_DONTFORK) || !send_memory(socket, fd))
		xp_batches_close(batches);
}

void xp_batches_close(struct xp_batches *batches)
{
	if (batches->bytes)
		munmap(batches->bytes, SHARED_BYTES);
	*batches = (struct xp_batches){ 0 };
}

void *xp_batches_add(struct xp_batches *batches, const struct xenprof_question *question,
                     size_t size)
{
	if (!batches->bytes || size > SHARED_BYTES - batches->used)
		return NULL;
	batches->last_id = question->id;
	batches->latest_ns = XP_MAX(batches->latest_ns, question->time_ns);
	batches->used += size;
	batches->peak = XP_MAX(batches->peak, batches->used);
	return batches->bytes + batches->used - size;
}

void xp_batches_announce(struct xp_batches *batches, struct xp_wire *out)
{
	const struct xenprof_batch batch = { .offset = batches->announced,
		                             .size = batches->used - batches->announced,
		                             .latest_ns = batches->latest_ns };

	if (batch.size)
		xp_wire_put(out, XENPROF_MSG_BATCH, &batch, sizeof(batch), NULL, 0);
	batches->announced = batches->used;
}

void xp_batches_tick(struct xp_batches *batches)
{
	if (++batches->ticks % TICKS_PER_TRIM)
		return;
	const uint32_t kept = (batches->peak + batches->peak / 2 + TRIM_STEP_BYTES - 1) /
	                      TRIM_STEP_BYTES * TRIM_STEP_BYTES;

	batches->touched = XP_MAX(batches->touched, batches->peak);
	if (batches->touched > kept) {
		madvise(batches->bytes + kept, SHARED_BYTES - kept, MADV_REMOVE);
		batches->touched = kept;
	}
	batches->peak = batches->used;
}

ssize_t xp_batches_read(int socket, void *bytes, size_t size, const char **shared)
{
	XP_AUTO_CLOSE int fd = -1;
	const ssize_t received = xp_read_with_fds(socket, bytes, size, &fd, 1);

	if (fd < 0)
		return received;
	const void *mapped = mmap(NULL, SHARED_BYTES, PROT_READ, MAP_SHARED, fd, 0);

	if (mapped == MAP_FAILED)
		return -1;
	*shared = mapped;
	return received;
}

const struct xenprof_batch *xp_batch_of(const struct xp_message *message)
{
	const struct xenprof_batch *batch = message->body;

	if (message->size < sizeof(*batch) || batch->offset % 8 ||
	    (uint64_t)batch->offset + batch->size > SHARED_BYTES)
		return NULL;
	return batch;
}
