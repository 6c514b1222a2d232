// SPDX-License-Identifier: GPL-3.0-or-later
// The sink that writes one recording.
#pragma once

#include "coordinator/sinks/sink.h"
#include "lib/recording/writer.h"

struct xp_recording_sink {
	struct xp_sink base;
	struct xp_writer *writer;
	const char *path;
};

/** It takes @writer, which writes to @path. @path must outlive it. */
struct xp_sink *xp_recording_sink_new(struct xp_writer *writer, const char *path);
