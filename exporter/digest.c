// SPDX-License-Identifier: GPL-3.0-or-later
// Making a digest of a recording in a process of its own, which also gives its memory back.
#include "exporter/digest.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "exporter/metrics/figures.h"
#include "exporter/push/stores.h"
#include "lib/history/files.h"
#include "lib/history/parser.h"
#include "lib/profile/selection.h"
#include "lib/sandbox/fs.h"

enum {
	IS_OPEN = XP_FIRST_OWN_REQUEST,
	DIGEST
};

struct job {
	unsigned int kind;
	int output;
};

static struct xp_error *make_digest(const char *path, void *context)
{
	const struct job *job = context;
	static const struct xp_selection all,
		figures = { .needs = XP_NEED_WAITS,
		            .omissions = XP_OMIT_OFFSETS | XP_OMIT_CALLERS };
	XP_AUTO(xp_profile) profile = NULL;

	XP_TRY(xp_selection_load(job->kind == XP_DIGEST_FIGURES ? &figures : &all, path, NULL,
	                         &profile));
	FILE *out = fdopen(job->output, "w");

	if (out && job->kind == XP_DIGEST_FIGURES)
		xp_figures_write(profile, out);
	else if (out)
		xp_stores[job->kind]->write(profile, out);
	return !out || ferror(out) || fclose(out) ? xp_error_os("cannot digest %s", path) : NULL;
}

static bool run_job(const char *path, struct job *job)
{
	XP_AUTO(xp_error)
	error = xp_parse_recording(&(struct xp_parse){
		.path = path, .work = make_digest, .context = job, .kept_fd = job->output });

	if (!error)
		return true;
	if (error->os_error != ENOENT)
		xp_say("cannot export %s: %s", path, error->message);
	errno = error->os_error ?: EBADMSG;
	return false;
}

bool xp_digest_serve(void *directory, const struct xp_request *request, struct xp_reply *reply)
{
	const struct xp_history_file file = { .unix_ns = request->numbers[0],
		                              .kind = XP_HISTORY_RECORDING };
	XP_AUTO_FREE char *path = xp_history_path(directory, file);

	if (request->type == IS_OPEN)
		return xp_history_is_open(path);
	if (request->type != DIGEST || request->numbers[1] > XP_DIGEST_FIGURES)
		return false;
	reply->fd = memfd_create("digest", MFD_CLOEXEC);
	return reply->fd >= 0 &&
	       run_job(path, &(struct job){ .kind = request->numbers[1], .output = reply->fd });
}

bool xp_recording_is_open(uint64_t unix_ns)
{
	return xp_sandbox_call(&(struct xp_request){ .type = IS_OPEN, .numbers = { unix_ns } },
	                       NULL);
}

GBytes *xp_digest(uint64_t unix_ns, unsigned int kind)
{
	XP_AUTO_CLOSE int fd = xp_sandbox_call_for_fd(
		&(struct xp_request){ .type = DIGEST, .numbers = { unix_ns, kind } });
	size_t size;
	char *bytes = fd < 0 || lseek(fd, 0, SEEK_SET) ? NULL : xp_read_whole(fd, &size);

	return bytes ? g_bytes_new_take(bytes, size) : NULL;
}
