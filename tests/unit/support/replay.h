// SPDX-License-Identifier: GPL-3.0-or-later
// A real worker and its reader, on a snapshot, with the caller in the place of the session's loop.
// The program's main() must return xp_launcher_main() when it is run as the launcher.
#pragma once

#include <stdatomic.h>

#include "coordinator/sealed/reader.h"
#include "lib/protocol/wire.h"
#include "tests/unit/support/snapshot.h"

/** Set the snapshot; the rest may start as zeros. It must outlive the readers. */
struct xp_replay {
	struct xp_snapshot *snapshot;       // may be changed between questions
	int cpu;                            // whose state the look starts from
	int64_t saved_frames, saved_cpu_ns; // in place of a session's

	struct xp_reader *reader;
	int channel;
	struct xp_wire in;
	struct xp_look_result result;
	char note[512];
	uint64_t later_ns;      // how far its clock is ahead
	struct xp_wire strings; // that it has defined, one to a line
	atomic_ulong reads, frames_read, pauses;
};

XP_RESULT xp_replay_start(struct xp_replay *replay, struct xp_readers *readers, bool names);
/** Wait for a message of this @type, and keep any result or note. Its body is NULL at the end. */
struct xp_message xp_replay_await(struct xp_replay *replay, uint32_t type);
/** Ask about a sample of what the snapshot's @cpu was doing, taken now, and await the answer. */
struct xp_message xp_replay_ask(struct xp_replay *replay, int cpu);
void xp_replay_end(struct xp_replay *replay);
