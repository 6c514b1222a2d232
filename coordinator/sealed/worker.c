// SPDX-License-Identifier: GPL-3.0-or-later
// The process that looks into one sealed guest, and then names its samples. All that it parses is
// hostile, so it has no files, and limits on its memory, its CPU time and its reading.
#include "coordinator/sealed/worker.h"

#include <malloc.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

#include "coordinator/passive/worker_link.h"
#include "coordinator/sealed/budget.h"
#include "coordinator/sealed/remote_guest.h"
#include "lib/guest/fingerprint.h"
#include "lib/guest/kernel_scan.h"
#include "lib/guest/kernel_watch.h"
#include "lib/linux_process/namer.h"
#include "lib/sandbox/privileges.h"
#include "lib/windows/namer.h"

#define MIB (1024 * 1024ULL)
#define MAX_PRIVATE_BYTES (256 * MIB)
#define MAX_MAPPED_BYTES (512 * MIB) // with the shared tables and the libraries
#define LARGE_BLOCK_BYTES (128 * 1024)
#define MAX_STEP_SECONDS 20 // of CPU time, for the look or for a few samples. Then it is killed

#define FRAMES_PER_OPENER (32 * 1024)
#define FRAMES_FOR_FINGERPRINT (3 * XP_MAX_SCANNED_PAGES)
#define FRAMES_PER_SECOND 4096
#define FRAMES_PER_SAMPLE 1

#define CPU_NS_PER_SECOND (XP_NS_PER_S / 4)
#define CPU_NS_PER_SAMPLE 20000
#define SAMPLES_PER_STEP 256

#define MAX_TEXT_BYTES 512
#define SET_CLOCK_EVERY_NS (60 * XP_NS_PER_S)

static const struct {
	xp_guest_namer_opener *open;
	enum xp_look look;
} systems[] = {
	{ .open = xp_windows_namer_open, .look = XP_LOOK_WINDOWS }, // turns others down unread
	{ .open = xp_linux_namer_open, .look = XP_LOOK_LINUX },
};

struct worker {
	struct xp_worker_link link;
	struct xp_remote_guest remote;
	struct xp_kernel_landmarks landmarks;
	struct xp_kernel_watch watch;
	struct xp_guest_namer *namer;
	struct xp_answerer *answerer;
	struct xp_frame_ref kernel_frame; // one of the namer's, in the kernel itself
	char *image;                      // the kernel's file, or NULL
	char note[MAX_TEXT_BYTES];        // as last sent
	const char *limit;                // the last that cost names, or NULL
	uint64_t batch_ns;                // samples up to this time belong to the current batch

	// The samples' clock and ours at one moment. Asking for it costs as much as a whole survey.
	uint64_t clock_ns, clock_monotonic_ns;

	// A step is the samples between two settlements of the budgets.
	struct xp_budget frames, cpu_ns;
	uint64_t allowed_frames, used_cpu_ns;
	uint32_t step_samples;

	struct xp_description description;
};

static void limit_step(void)
{
	setitimer(ITIMER_PROF, &(struct itimerval){ .it_value.tv_sec = MAX_STEP_SECONDS }, NULL);
}

static struct xp_error *confine(void)
{
#ifndef __SANITIZE_ADDRESS__ // which reserves terabytes
	// These fail only where the limit is lower already.
	setrlimit(RLIMIT_DATA, &(struct rlimit){ MAX_PRIVATE_BYTES, MAX_PRIVATE_BYTES });
	setrlimit(RLIMIT_AS, &(struct rlimit){ MAX_MAPPED_BYTES, MAX_MAPPED_BYTES });
#endif
	// Once set, this no longer rises, so the look's large buffers all go back to dom0.
	mallopt(M_MMAP_THRESHOLD, LARGE_BLOCK_BYTES);
	limit_step();
	return xp_confine();
}

static struct xp_error *open_namer(struct worker *worker, struct xp_look_result *result)
{
	const struct xp_guest *guest = &worker->remote.guest;

	for (size_t i = 0; i < XP_COUNT(systems); i++) {
		xp_guest_memory_allow(guest->memory, FRAMES_PER_OPENER);
		XP_AUTO(xp_error) error = systems[i].open(guest, &worker->namer);

		if (!error) {
			result->look = systems[i].look;
			result->fields = worker->namer->fields;
			result->text_start = worker->landmarks.text_start;
			result->text_end = worker->landmarks.text_end;
			return NULL;
		}
		worker->namer = NULL;
		if (error->code != XP_ERR_NOT_FOUND)
			return XP_TAKE(error);
	}
	return xp_error_new(XP_ERR_NOT_FOUND,
	                    "its memory holds no Linux with kallsyms, and no Windows");
}

static struct xp_error *look(struct worker *worker, const struct xp_worker_orders *orders,
                             struct xp_look_result *result)
{
	struct xp_guest *guest = &worker->remote.guest;

	guest->stacks = orders->stacks;
	guest->landmarks = &worker->landmarks;
	XP_AUTO(xp_error) error = orders->names ? open_namer(worker, result) : NULL;

	xp_guest_memory_allow(guest->memory, FRAMES_FOR_FINGERPRINT);
	result->has_kernel =
		result->look != XP_LOOK_WINDOWS && xp_fingerprint_guest(guest, &result->kernel);
	xp_kernel_watch_begin(&worker->watch, guest);
	xp_remote_guest_end_look(&worker->remote);
	if (!worker->remote.is_gone || worker->namer)
		return XP_TAKE(error);
	result->has_kernel = false;
	return xp_error_new(XP_ERR_NOT_FOUND, XP_ENDED_EARLY);
}

/** Returns whether it has changed. */
static bool set_note(struct worker *worker, const char *text)
{
	char *note = worker->note;

	if (!strncmp(note, text ?: "", MAX_TEXT_BYTES - 1))
		return false;
	*stpncpy(note, text ?: "", MAX_TEXT_BYTES - 1) = '\0';
	return true;
}

static void update_note(struct worker *worker)
{
	if (set_note(worker, worker->limit ?: worker->namer->shortfall))
		xp_wire_put(&worker->link.replies, XENPROF_MSG_NOTE, worker->note,
		            strlen(worker->note), NULL, 0);
}

static uint64_t cpu_time_ns(void)
{
	struct timespec time;

	clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
	return time.tv_sec * XP_NS_PER_S + time.tv_nsec;
}

static void begin_step(struct worker *worker)
{
	struct xp_guest_memory *memory = worker->remote.guest.memory;
	const int64_t samples = worker->step_samples, now = (int64_t)cpu_time_ns();
	const int64_t read = (int64_t)(worker->allowed_frames - xp_guest_memory_allowance(memory));

	xp_budget_add(&worker->cpu_ns,
	              samples * CPU_NS_PER_SAMPLE - (now - (int64_t)worker->used_cpu_ns));
	xp_budget_add(&worker->frames, samples * FRAMES_PER_SAMPLE - read);
	worker->used_cpu_ns = now;
	worker->step_samples = 0;
	worker->allowed_frames = worker->remote.is_gone ? 0 : XP_MAX(worker->frames.left, 0);
	xp_guest_memory_allow(memory, worker->allowed_frames);
	limit_step();
}

static uint64_t set_clock(struct worker *worker)
{
	const struct xp_guest *guest = &worker->remote.guest;

	worker->clock_ns = guest->now(guest->context);
	worker->clock_monotonic_ns = xp_monotonic_ns();
	return worker->clock_ns;
}

/** @time_ns is that of its first sample. */
static void begin_batch(struct worker *worker, uint64_t time_ns)
{
	const uint64_t latest_ns = worker->link.latest_ns;

	worker->batch_ns = time_ns <= latest_ns ? latest_ns + 1 : set_clock(worker);
	xp_remote_guest_refresh(&worker->remote);
	begin_step(worker);
	worker->namer->ops->begin_batch(worker->namer);
}

static void name_with_path(const struct xp_frame_ref *ref, struct xp_named_frame *out)
{
	struct worker *worker = ref->owner;

	worker->kernel_frame.address = ref->address;
	worker->kernel_frame.name(&worker->kernel_frame, out);
	out->image = worker->image;
}

/** A report looks for source lines at the path that a frame gives. */
static void refer_to_image(struct worker *worker, struct xp_description *sample)
{
	for (struct xp_frame_ref *ref = sample->frames; ref < sample->frames + sample->depth;
	     ref++) {
		if (ref->image_id != XP_IMAGE_ID_KERNEL)
			continue;
		worker->kernel_frame = *ref;
		ref->name = name_with_path;
		ref->owner = worker;
	}
}

static void report(struct worker *worker, const struct xp_look_result *result, const char *text)
{
	set_note(worker, text);
	xp_wire_put(&worker->link.replies, XENPROF_MSG_LOOKED, result, sizeof(*result),
	            worker->note, strlen(worker->note));
}

/** False if the guest needs another look, and so another worker. */
static bool answer(struct worker *worker, const struct xenprof_question *question,
                   const struct xenprof_capture *capture)
{
	struct xp_description *sample = &worker->description;

	if (worker->step_samples >= SAMPLES_PER_STEP)
		begin_step(worker);
	if (question->time_ns >= worker->batch_ns && worker->cpu_ns.left > 0)
		begin_batch(worker, question->time_ns);
	if (xp_kernel_was_replaced(&worker->watch, worker->remote.guest.memory, question)) {
		report(worker,
		       &(struct xp_look_result){ .look = XP_LOOK_FAILED, .may_retry = true },
		       "it went on to another kernel");
		return false;
	}
	worker->step_samples++;
	memset(sample, 0, offsetof(struct xp_description, frames));
	sample->serves = XENPROF_UNKNOWN;
	if (worker->cpu_ns.left > 0) {
		worker->namer->ops->describe(worker->namer, question, capture, sample);
	} else {
		sample->end = XENPROF_END_NO_ANSWER;
		worker->limit =
			"naming it took more than its share of dom0's time, so some samples "
			"have no names";
	}
	if (sample->end != XENPROF_END_COMPLETE && !worker->remote.is_gone &&
	    !xp_guest_memory_allowance(worker->remote.guest.memory)) {
		sample->end = XENPROF_END_NO_ANSWER;
		worker->limit =
			"naming it took more reading than is allowed, so some samples are not "
			"fully named";
	}
	// Without stacks the coordinator gives this answer to every sample at the address.
	sample->has_thread &= worker->remote.guest.stacks;
	if (worker->image)
		refer_to_image(worker, sample);
	xp_description_answer(sample, question->id, worker->answerer);
	update_note(worker);
	return true;
}

static uint64_t survey_now(void *context)
{
	struct worker *worker = context;

	if (!worker->clock_monotonic_ns ||
	    xp_monotonic_ns() - worker->clock_monotonic_ns > SET_CLOCK_EVERY_NS)
		return set_clock(worker);
	return worker->clock_ns + xp_monotonic_ns() - worker->clock_monotonic_ns;
}

static bool begin_survey(void *context)
{
	struct worker *worker = context;

	xp_guest_memory_refresh(worker->remote.guest.memory);
	begin_step(worker);
	worker->namer->ops->begin_batch(worker->namer);
	return worker->cpu_ns.left > 0;
}

static void answer_survey(void *context, struct xp_description *thread)
{
	struct worker *worker = context;

	if (worker->image)
		refer_to_image(worker, thread);
	xp_description_answer(thread, XENPROF_SURVEY_ANSWER_ID, worker->answerer);
}

static bool handle(void *context, const struct xp_message *message)
{
	struct worker *worker = context;

	if (message->type == XENPROF_MSG_SAMPLE && message->size >= sizeof(struct xenprof_question))
		return answer(worker, message->body, xp_capture_of(message));
	if (message->type == XENPROF_MSG_SURVEY &&
	    message->size >= sizeof(struct xenprof_survey_order)) {
		xp_survey_order(worker->link.survey,
		                ((const struct xenprof_survey_order *)message->body)->effort);
		return true;
	}
	if (message->type == XENPROF_MSG_STOP)
		xp_survey_order(worker->link.survey, 0);
	if (message->type != XENPROF_MSG_IMAGE)
		return false;
	free(worker->image);
	worker->image = xp_format("%.*s", (int)message->size, (const char *)message->body);
	return true;
}

void xp_sealed_worker_run(const struct xp_worker_orders *orders, int channel, int requests,
                          const struct xp_error *failure)
{
	static struct worker worker;
	struct xp_look_result result = { .look = XP_LOOK_FAILED };
	const pid_t pid = getpid();
	XP_AUTO(xp_error)
	unconfined = failure ? xp_error_new(failure->code, "%s", failure->message) : confine();

	worker.link.socket = channel;
	worker.remote =
		(struct xp_remote_guest){ .socket = requests, .hash_seed = orders->hash_seed };
	XP_AUTO(xp_error) error = xp_remote_guest_open(&worker.remote, pid);

	xp_worker_link_greet(&worker.link);
	if (!unconfined && !error)
		error = look(&worker, orders, &result);
	const struct xp_error *why = unconfined ?: error;
	const char *shortfall = worker.namer ? worker.namer->shortfall : NULL;

	result.may_retry = !why || why->code == XP_ERR_NOT_FOUND;
	report(&worker, &result, why ? why->message : shortfall);
	if (!xp_worker_link_flush(&worker.link) || !worker.namer)
		return;
	malloc_trim(0);
	// A PV dom0 pays dearly for each page that the heap gives back and takes again.
	mallopt(M_TRIM_THRESHOLD, 4 * LARGE_BLOCK_BYTES);
	worker.answerer = xp_answerer_new(&worker.link.replies);
	worker.link.survey =
		xp_survey_new(&(struct xp_survey_host){ .threads = worker.namer->threads,
	                                                .out = &worker.link.replies,
	                                                .context = &worker,
	                                                .now = survey_now,
	                                                .begin = begin_survey,
	                                                .answer = answer_survey });
	worker.frames = xp_budget_new(orders->saved_frames, FRAMES_PER_SECOND);
	worker.cpu_ns = xp_budget_new(orders->saved_cpu_ns, CPU_NS_PER_SECOND);
	worker.used_cpu_ns = cpu_time_ns();
	xp_guest_memory_allow(worker.remote.guest.memory, 0);
	xp_worker_link_run(&worker.link, handle, &worker);
}
