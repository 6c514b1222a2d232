// SPDX-License-Identifier: GPL-3.0-or-later
// Reading perf's listings as streams, which fail if perf does, and go back by running it again.
#include "pp/perf_data/stream.h"

#include <unistd.h>

#include "pp/import/text.h"

struct stream {
	struct xp_perf_runner *runner;
	enum xp_perf_listing listing;
	struct xp_import_job *job;
	FILE *file;
	int text; // or -1, before the start
	bool has_ended;
	struct xp_perf_outcome outcome; // the last
	char *line;
	size_t line_room;
	uint64_t nr_lines; // that have been read
};

static ssize_t read_stream(void *cookie, char *bytes, size_t size)
{
	struct stream *stream = cookie;

	if (stream->has_ended)
		return 0;
	if (stream->text < 0)
		stream->text = xp_perf_start(stream->runner, stream->listing, &stream->outcome);
	const ssize_t count = read(stream->text, bytes, size);

	if (count)
		return count;
	stream->has_ended = true;
	if (!xp_perf_finish(stream->runner, stream->listing, &stream->outcome))
		return -1;
	stream->job->least_lost = stream->outcome.lost;
	if (stream->outcome.is_cut)
		stream->job->note = "its file was cut short; this is the part that was written";
	return 0;
}

/** It is asked only where it is before the first read, and to go back there. */
static int rewind_stream(void *cookie, off64_t *offset, int whence)
{
	struct stream *stream = cookie;

	(void)whence;
	xp_close(&stream->text);
	stream->has_ended = false;
	stream->nr_lines = 0;
	return *offset ? -1 : 0;
}

static bool open_stream(struct stream *stream)
{
	stream->file = fopencookie(
		stream, "r", (cookie_io_functions_t){ .read = read_stream, .seek = rewind_stream });
	return stream->file;
}

static void close_stream(struct stream *stream)
{
	if (stream->file)
		fclose(stream->file);
	xp_close(&stream->text);
	free(stream->line);
}

/** Most imports never ask, and so never run perf for this. */
static const char *sampled_frame(void *context, uint64_t index)
{
	struct stream *frames = context;

	if (index < frames->nr_lines)
		rewind(frames->file);
	for (; frames->nr_lines <= index; frames->nr_lines++)
		if (frames->outcome.has_failed ||
		    getline(&frames->line, &frames->line_room, frames->file) < 0)
			return NULL;
	return frames->line;
}

struct xp_error *xp_import_perf_data(struct xp_perf_runner *runner, struct xp_import_job *job)
{
	__attribute__((cleanup(close_stream))) struct stream samples = {
		.runner = runner, .listing = XP_PERF_SAMPLES, .job = job, .text = -1
	};
	__attribute__((cleanup(close_stream))) struct stream frames = {
		.runner = runner, .listing = XP_PERF_FRAMES, .job = job, .text = -1
	};
	const struct xp_perf_outcome *outcome = &samples.outcome;

	if (!open_stream(&samples) || !open_stream(&frames))
		return xp_error_os("cannot read %s", job->name);
	job->shows_loss = true;
	job->sampled_frame = sampled_frame;
	job->context = &frames;
	XP_AUTO(xp_error) error = xp_import_text(samples.file, job);

	job->sampled_frame = NULL;
	job->context = NULL;
	if (outcome->has_failed) {
		struct xp_error *failure = xp_error_new(XP_ERR_MALFORMED, "%s", outcome->cause);

		return *outcome->remedy ? xp_error_remedy(failure, "%s", outcome->remedy) : failure;
	}
	if (outcome->is_cut)
		xp_say("%s was cut short; its whole records are taken", job->name);
	else if (*outcome->cause)
		xp_say("perf says: %s", outcome->cause);
	if (error && error->code == XP_ERR_NOT_FOUND && !job->events)
		return xp_error_remedy(XP_TAKE(error), "record again, while the program is busy");
	return XP_TAKE(error);
}
