// SPDX-License-Identifier: GPL-3.0-or-later
// Questions for a worker, in memory that it shares. Its socket then carries only where they are,
// which spares two copies and most system calls. The coordinator never reads that memory.
#pragma once

#include <sys/types.h>

#include "lib/protocol/wire.h"

/** The coordinator's end. All zeros has no memory, and so no room. */
struct xp_batches {
	char *bytes;
	uint32_t announced, used;
	uint64_t last_id, latest_ns; // of the questions in it
	uint32_t touched, peak, ticks;
};

/** Pass the memory through @socket, between two messages. Without it there is never room. */
void xp_batches_open(struct xp_batches *batches, int socket);
void xp_batches_close(struct xp_batches *batches);

/** Room for the message of @question, or NULL. */
void *xp_batches_add(struct xp_batches *batches, const struct xenprof_question *question,
                     size_t size);
/** Queue a BATCH for what has been added since the last, if anything. */
void xp_batches_announce(struct xp_batches *batches, struct xp_wire *out);
/** Give back the pages that have not been needed lately. Call about once a second. */
void xp_batches_tick(struct xp_batches *batches);

/** Once the last question has its answer, the memory is used again from its start. */
static inline void xp_batches_answered(struct xp_batches *batches, uint64_t id)
{
	if (id >= batches->last_id && batches->announced == batches->used)
		batches->announced = batches->used = 0;
}

// The worker's end.

/** As read(), but if the memory comes with these bytes, *@shared is set to it. */
ssize_t xp_batches_read(int socket, void *bytes, size_t size, const char **shared);
/** The body of the BATCH @message, or NULL unless it lies within the memory. */
const struct xenprof_batch *xp_batch_of(const struct xp_message *message);
