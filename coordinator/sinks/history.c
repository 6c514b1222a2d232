// SPDX-License-Identifier: GPL-3.0-or-later
// The sink of `serve`. It is the recording sink, whose writer it moves from file to file.
#include "coordinator/sinks/history.h"

#include <errno.h>
#include <sys/stat.h>

#include "coordinator/sinks/recording.h"
#include "lib/history/files.h"
#include "lib/history/gaps.h"

#define FILE_NS (60 * XP_NS_PER_S)
#define RETRY_NS (5 * XP_NS_PER_S)

struct history_sink {
	struct xp_recording_sink recording; // whose path is the directory
	struct xp_sink_ops ops;
	const struct xp_sink_ops *plain;
	uint64_t file_bytes;

	// These are by the clock.
	uint64_t totals_ns, saved_ns; // of the last totals, and of the last that were written
	uint64_t file_ns;             // when the last file began, or was to
	char *path;                   // of the open file, or NULL
	char *failure;                // why nothing has been written since saved_ns, or NULL
};

static struct history_sink *history_of(struct xp_sink *sink)
{
	return (struct history_sink *)sink;
}

static char *path_at(const char *directory, uint64_t unix_ns)
{
	return xp_history_path(directory, (struct xp_history_file){ .unix_ns = unix_ns,
	                                                            .kind = XP_HISTORY_RECORDING });
}

static void put_times(struct xp_sink *sink, const struct xp_totals *totals,
                      const struct xp_vcpu_time *times, size_t count)
{
	history_of(sink)->totals_ns = xp_real_time_ns();
	history_of(sink)->plain->times(sink, totals, times, count);
}

static void write_gap(const struct history_sink *self)
{
	// A gap sorts before a recording of the same time.
	xp_gap_write(self->recording.path, self->saved_ns + XP_NS_PER_MS, self->failure);
}

/** Takes @error, which is how a write went. */
static void note_result(struct history_sink *self, struct xp_error *error)
{
	if (error && !self->failure) {
		const bool is_full = error->os_error == ENOSPC || error->os_error == EDQUOT;

		xp_say("%s; samples are dropped until that passes", error->message);
		self->failure = xp_format("%s", is_full ? XP_GAP_FULL_DISK : error->message);
		write_gap(self);
	} else if (!error && self->failure) {
		xp_say("the history goes on, after a gap of %.0f s",
		       (double)(int64_t)(self->file_ns - self->saved_ns) / XP_NS_PER_S);
		// There may have been no room for it at the time.
		write_gap(self);
		free(XP_TAKE(self->failure));
	}
	if (!error)
		self->saved_ns = self->totals_ns;
	xp_error_drop(&error);
}

static struct xp_error *end_file(struct history_sink *self)
{
	free(XP_TAKE(self->path));
	return xp_writer_end_file(self->recording.writer);
}

static bool begin_file(struct history_sink *self)
{
	XP_AUTO_FREE char *path = path_at(self->recording.path, self->totals_ns);
	struct xp_error *error = xp_writer_next_file(self->recording.writer, path, self->totals_ns);

	self->file_ns = self->totals_ns;
	if (error)
		note_result(self, error);
	else
		self->path = XP_TAKE(path);
	return self->path;
}

static bool is_file_over(const struct history_sink *self)
{
	struct stat status;

	// The next one needs a name of its own.
	if (self->totals_ns / XP_NS_PER_MS == self->file_ns / XP_NS_PER_MS)
		return false;
	return self->totals_ns / FILE_NS != self->file_ns / FILE_NS ||
	       (self->file_bytes && !stat(self->path, &status) &&
	        (uint64_t)status.st_size >= self->file_bytes);
}

static struct xp_error *flush(struct xp_sink *sink)
{
	struct history_sink *self = history_of(sink);

	if (self->path)
		note_result(self, is_file_over(self) ? end_file(self) : self->plain->flush(sink));
	// A file has its name from its first flush, and readers are never to find none open.
	if (!self->path && !self->failure && begin_file(self))
		note_result(self, self->plain->flush(sink));
	if (self->failure) {
		XP_AUTO(xp_error) dropped = end_file(self);

		// If the clock was set back, the difference is huge.
		if (self->totals_ns - self->file_ns >= RETRY_NS)
			begin_file(self);
	}
	sink->epoch = xp_writer_epoch(self->recording.writer);
	return NULL;
}

static struct xp_error *finish(struct xp_sink *sink)
{
	struct history_sink *self = history_of(sink);

	if (self->path)
		note_result(self, end_file(self));
	return NULL;
}

static const char *location(const struct xp_sink *sink)
{
	return ((const struct xp_recording_sink *)sink)->path;
}

static void release(struct xp_sink *sink)
{
	history_of(sink)->plain->release(sink);
	free(history_of(sink)->path);
	free(history_of(sink)->failure);
}

struct xp_error *xp_history_sink_open(const char *directory, uint64_t file_bytes,
                                      struct xp_sink **out)
{
	const uint64_t now_ns = xp_real_time_ns();
	XP_AUTO_FREE char *path = path_at(directory, now_ns);
	struct xp_writer *writer;

	xp_gap_explain_last(directory);
	XP_TRY(xp_error_remedy(xp_writer_create(path, 0, &writer), "make room for %s", directory));
	XP_AUTO_FREE struct xp_sink *plain = xp_recording_sink_new(writer, directory);
	struct history_sink *self = xp_alloc(1, sizeof(*self));

	*self = (struct history_sink){
		.recording = *(struct xp_recording_sink *)plain,
		.ops = *plain->ops,
		.plain = plain->ops,
		.file_bytes = file_bytes,
		.totals_ns = now_ns,
		.saved_ns = now_ns,
		.file_ns = now_ns,
		.path = XP_TAKE(path),
	};
	self->ops.times = put_times;
	self->ops.flush = flush;
	self->ops.finish = finish;
	self->ops.location = location;
	self->ops.release = release;
	self->recording.base.ops = &self->ops;
	*out = &self->recording.base;
	return NULL;
}
