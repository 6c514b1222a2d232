// SPDX-License-Identifier: GPL-3.0-or-later
// The privileged half of a sealed guest's worker: a thread that copies that one guest's frames for
// it. It parses only the worker's requests.
#pragma once

#include "coordinator/sealed/requests.h"

/** The way to one guest. It is one allocation, and only its reader's thread calls it. */
struct xp_guest_access {
	/** This pauses a vCPU, and comes first. XP_ERR_NOT_FOUND means: try later. */
	struct xp_error *(*read_cpu)(struct xp_guest_access *access, struct xp_guest_cpu *out);
	/** At most XP_WINDOW_FRAMES. False if the guest has gone, or cannot safely be read. */
	bool (*read_frames)(struct xp_guest_access *access, const uint64_t *frames, size_t count,
	                    uint8_t *bytes);
	uint64_t (*now)(struct xp_guest_access *access);
};

struct xp_reader;
struct xp_readers; // all of a session's

struct xp_readers *xp_readers_new(void);
/** End each reader first. This waits for their threads and their workers. */
void xp_readers_drop(struct xp_readers **readers);
/** Free the readers that have been ended, if that takes no waiting. Call about once a second. */
void xp_readers_reap(struct xp_readers *readers);
/** Continue any worker that a signal has stopped. */
void xp_readers_continue(const struct xp_readers *readers);

/**
 * Start a worker and its reader, which takes @access. The worker speaks abi/agent.h on *@channel,
 * which is non-blocking: it sends HELLO and LOOKED, and leaves unless it has a namer.
 */
XP_RESULT xp_reader_start(struct xp_readers *readers, struct xp_guest_access *access,
                          struct xp_worker_orders orders, int *channel, struct xp_reader **out);
/** Read no more of the guest. Its worker may go on with what it knows. */
void xp_reader_revoke(struct xp_reader *reader);
/** Kill the worker, without waiting. The caller must forget @reader. */
void xp_reader_end(struct xp_reader *reader);
