// SPDX-License-Identifier: GPL-3.0-or-later
// The `perf` source: Linux samples itself, with no help from a hypervisor.
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "coordinator/perf/samples.h"
#include "coordinator/perf/times.h"
#include "coordinator/proc_field.h"

// A program's files can be found through /proc only while it runs.
#define DRAIN_NS (200 * XP_NS_PER_MS)
#define RECORDS_BYTES (64 * 1024)               // in one message
#define LONGEST_THROTTLE_NS (10 * XP_NS_PER_MS) // a tick. Any more of it, the thread slept
#define FIRST_PID_NAMESPACE 0xeffffffcU         // its inode

/** What is known of one event on one CPU. */
struct losses {
	uint64_t reported;     // by the ring's own records
	uint64_t throttled_ns; // since when, or 0
};

struct perf_source {
	struct xp_source base;
	struct xp_source_options options;
	struct xp_perf_plan plan;
	struct xp_perf_cpus *cpus; // from the start on
	struct xp_perf_times times;
	struct losses (*losses)[XENPROF_MAX_EVENTS]; // by CPU
	int process;                                 // a pidfd for --pid, or -1
	bool is_contained;                           // in a pid namespace
	bool has_stopped;
	struct xp_totals totals;
	XP_ARRAY(char) records;

	// During a drain:
	size_t cpu, event;
	xp_sample_fn *take;
	void *context;
	struct xp_perf_sample sample;
};

static struct perf_source *self_of(struct xp_source *source)
{
	return (struct perf_source *)source;
}

static uint64_t now(struct xp_source *source)
{
	(void)source;
	return xp_perf_now();
}

static void lose(struct perf_source *self, size_t event, uint64_t count)
{
	self->totals.taken += count;
	self->totals.lost += count;
	self->totals.lost_weight += event ? 0 : count;
}

static void end_throttle(struct perf_source *self, struct losses *losses, uint64_t time_ns)
{
	const uint64_t period_ns = self->base.events[self->event].period_ns;
	const uint64_t ns = XP_MIN(time_ns - losses->throttled_ns, LONGEST_THROTTLE_NS);

	// Of an event that is no clock, nobody knows how many there would have been.
	if (losses->throttled_ns)
		lose(self, self->event, XP_MAX(period_ns ? ns / period_ns : 0, 1));
	losses->throttled_ns = 0;
}

/** A thread that has been reaped has no id. One outside our container has 0, as the idle task does.
 */
static bool knows_thread(const struct perf_source *self, uint32_t pid)
{
	return pid != UINT32_MAX && (pid || !self->is_contained);
}

static void take_sample(void *context, const struct perf_event_header *record)
{
	struct perf_source *self = context;
	struct losses *losses = &self->losses[self->cpu][self->event];
	const uint64_t *words = (const void *)(record + 1);

	if (record->type == PERF_RECORD_LOST) {
		losses->reported += words[1];
		lose(self, self->event, words[1]);
	} else if (record->type == PERF_RECORD_THROTTLE || record->type == PERF_RECORD_UNTHROTTLE) {
		end_throttle(self, losses, xp_perf_stamp_of(record)->time);
		if (record->type == PERF_RECORD_THROTTLE)
			losses->throttled_ns = xp_perf_stamp_of(record)->time;
	} else if (record->type != PERF_RECORD_SAMPLE) {
		return;
	} else if (xp_perf_sample_parse(&self->cpus->events[self->event], record, &self->sample)) {
		if (!knows_thread(self, self->sample.capture.context.pid))
			self->sample.capture.flags &= ~XENPROF_CAPTURE_CONTEXT;
		self->sample.sample.event = self->event;
		self->sample.sample.vcpu = self->cpu;
		self->totals.taken++;
		self->take(self->context, self->cpu, &self->sample.sample, &self->sample.capture);
	} else {
		lose(self, self->event, 1);
	}
}

static void send_records(struct perf_source *self, uint64_t until_ns, uint32_t scan)
{
	self->base.take_records(self->base.records_context,
	                        (struct xenprof_records){ .until_ns = until_ns, .scan = scan },
	                        self->records.items, self->records.count);
	self->records.count = 0;
}

static void take_record(void *context, const struct perf_event_header *record)
{
	struct perf_source *self = context;

	if (record->type != PERF_RECORD_MMAP2 && record->type != PERF_RECORD_COMM &&
	    record->type != PERF_RECORD_FORK && record->type != PERF_RECORD_EXIT)
		return;
	if (self->records.count > RECORDS_BYTES)
		send_records(self, 0, 0);
	memcpy(XP_EXTEND(&self->records, record->size), record, record->size);
}

static void drain_records(struct perf_source *self, uint64_t until_ns)
{
	bool is_whole = true;

	for (size_t i = 0; i < self->cpus->count; i++)
		is_whole &= xp_perf_ring_drain(&self->cpus->items[i].streams[XP_PERF_TASKS].ring,
		                               until_ns, take_record, self);
	send_records(self, until_ns, is_whole ? 0 : XENPROF_SCAN_ALL);
}

static void drain_cpu(struct perf_source *self, size_t cpu, uint64_t until_ns)
{
	self->cpu = cpu;
	for (self->event = 0; self->event < self->base.nr_events; self->event++) {
		struct xp_perf_stream *stream = &self->cpus->items[cpu].streams[self->event];
		struct losses *losses = &self->losses[cpu][self->event];

		xp_perf_ring_drain(&stream->ring, until_ns, take_sample, self);
		if (!self->has_stopped)
			continue;
		// The ring tells of a loss only when another sample follows it.
		const uint64_t lost = xp_perf_stream_counts(stream).lost;

		lose(self, self->event, lost - XP_MIN(lost, losses->reported));
		losses->reported = lost;
		end_throttle(self, losses, until_ns);
	}
}

static bool process_has_ended(const struct perf_source *self)
{
	// Before Linux 5.3, one that has yet to be waited for seems to go on.
	if (self->process < 0)
		return self->options.pid && kill(self->options.pid, 0) && errno == ESRCH;
	return poll(&(struct pollfd){ .fd = self->process, .events = POLLIN }, 1, 0) > 0;
}

static struct xp_error *drain(struct xp_source *source, xp_sample_fn *take, void *context)
{
	struct perf_source *self = self_of(source);
	struct epoll_event ready[64];

	if (!self->cpus)
		return NULL;
	epoll_wait(source->fd, ready, XP_COUNT(ready), 0);
	const uint64_t until_ns = xp_perf_now();

	self->take = take;
	self->context = context;
	if (self->cpus->pid >= 0)
		drain_records(self, until_ns);
	for (size_t cpu = 0; cpu < self->cpus->count; cpu++)
		drain_cpu(self, cpu, until_ns - 1);
	source->has_ended = process_has_ended(self);
	source->due_ns = self->has_stopped ? UINT64_MAX : xp_monotonic_ns() + DRAIN_NS;
	return NULL;
}

static void follow_hotplug(struct perf_source *self)
{
	for (size_t cpu = 0; cpu < self->cpus->count; cpu++) {
		if (xp_perf_cpu_is_alive(self->cpus, cpu))
			continue;
		if (self->take)
			drain_cpu(self, cpu, UINT64_MAX);
		xp_perf_times_restart(&self->times, cpu);
		memset(self->losses[cpu], 0, sizeof(self->losses[cpu]));
		xp_perf_cpu_reopen(self->cpus, cpu);
	}
}

/** How long a period of cycles has really taken, so that a report knows what time has no sample. */
static void correct_periods(struct perf_source *self, const xp_runstates *times)
{
	double running_ns = 0;

	for (size_t i = 0; i < times->count; i++)
		running_ns += times->items[i].running_ns;
	for (uint32_t i = 0; i < self->base.nr_events; i++) {
		struct xp_event *event = &self->base.events[i];
		uint64_t cycles = 0;

		if (!event->period_ns || self->plan.events[i].type != PERF_TYPE_HARDWARE)
			continue;
		for (size_t cpu = 0; cpu < self->cpus->count; cpu++)
			cycles += xp_perf_stream_counts(&self->cpus->items[cpu].streams[i]).events;
		if (cycles < event->period)
			continue;
		event->period_ns = XP_MAX(running_ns * event->period / cycles, 1);
		self->base.periods_changed = true;
	}
}

static struct xp_error *account(struct xp_source *source, xp_runstates *out,
                                struct xp_totals *totals)
{
	struct perf_source *self = self_of(source);

	if (self->cpus) {
		// So that the totals count what the rings hold.
		if (self->take)
			XP_TRY(drain(source, self->take, self->context));
		xp_perf_times_read(&self->times, self->cpus, source->traits & XP_SOURCE_IS_TIMER,
		                   self->has_stopped, out);
		if (self->cpus->pid < 0 && !self->has_stopped)
			follow_hotplug(self);
		if (self->cpus->pid >= 0 && self->has_stopped)
			correct_periods(self, out);
	}
	*totals = self->totals;
	totals->time_ns = xp_perf_now();
	return NULL;
}

static void note_late_threads(struct xp_source *source, size_t count)
{
	XP_AUTO_FREE char *earlier = source->note;

	source->note = xp_format("%s%sup to %zu of the threads may be missing, as they began while "
	                         "xenprof attached; record the whole machine to be sure of them",
	                         earlier ?: "", earlier ? ". Also, " : "", count);
}

/** The events are opened only now, as a command's are inherited by whatever we start. */
static struct xp_error *start(struct xp_source *source)
{
	struct perf_source *self = self_of(source);
	xp_runstates first = { 0 };

	XP_TRY(xp_perf_cpus_open(&self->options, &self->plan, source->nr_events, source->fd,
	                         &self->cpus));
	if (self->cpus->nr_late_threads)
		note_late_threads(source, self->cpus->nr_late_threads);
	self->losses = xp_alloc(self->cpus->count, sizeof(*self->losses));
	xp_perf_times_read(&self->times, self->cpus, source->traits & XP_SOURCE_IS_TIMER, false,
	                   &first);
	free(first.items);
	if (self->cpus->pid && prctl(PR_TASK_PERF_EVENTS_ENABLE))
		return xp_error_os("cannot enable perf's events");
	if (self->cpus->pid > 0)
		send_records(self, xp_perf_now(), self->cpus->pid);
	source->due_ns = 0;
	return NULL;
}

static struct xp_error *stop(struct xp_source *source)
{
	self_of(source)->has_stopped = true;
	return prctl(PR_TASK_PERF_EVENTS_DISABLE) ? xp_error_os("cannot disable perf's events")
	                                          : NULL;
}

static void release(struct xp_source *source)
{
	struct perf_source *self = self_of(source);

	xp_perf_cpus_drop(&self->cpus);
	xp_close(&self->process);
	xp_close(&source->fd);
	free(self->times.cpus);
	free(self->losses);
	free(self->records.items);
}

static bool is_in_pid_namespace(void)
{
	struct stat status;

	return !stat("/proc/self/ns/pid", &status) && status.st_ino != FIRST_PID_NAMESPACE;
}

static struct xp_error *check_is_process(int pid)
{
	XP_AUTO_FREE char *group = xp_status_field(pid, "Tgid:\t");
	const long process = *group ? strtol(group, NULL, 10) : pid;

	if (process == pid)
		return NULL;
	return xp_error_remedy(
		xp_error_new(XP_ERR_USAGE, "%d is a thread of process %ld", pid, process),
		"give --pid=%ld, and tell its threads apart with `xenprof report --by=tid`",
		process);
}

static struct xp_error *open_perf(const struct xp_host *host,
                                  const struct xp_source_options *options, struct xp_source **out)
{
	static const struct xp_source_ops ops = {
		.start = start,
		.stop = stop,
		.drain = drain,
		.now = now,
		.account = account,
		.release = release,
	};
	struct perf_source *self = xp_source_new(sizeof(*self), &ops, "perf");
	XP_AUTO(xp_source) source = &self->base;
	const bool is_all = !options->pid && !options->follows_command;

	(void)host;
	self->options = *options;
	self->is_contained = is_in_pid_namespace();
	self->process = options->pid ? pidfd_open(options->pid, 0) : -1;
	source->sees.stacks = !options->no_stacks;
	source->traits |= is_all ? 0 : XP_SOURCE_FOLLOWS_PROCESSES;
	source->agent_option = is_all ? "--perf=all" : "--perf=fed";
	source->fd = epoll_create1(EPOLL_CLOEXEC);
	if (source->fd < 0)
		return xp_error_os("cannot wait for perf's rings");
	if (self->process >= 0)
		epoll_ctl(source->fd, EPOLL_CTL_ADD, self->process,
		          &(struct epoll_event){ .events = EPOLLIN | EPOLLET });
	if (options->pid)
		XP_TRY(check_is_process(options->pid));
	XP_TRY(xp_perf_plan(options, &self->plan, source));
	// Before the agent tries the same, and fails with fewer words.
	if (is_all)
		XP_TRY(xp_perf_check_all_processes());
	*out = XP_TAKE(source);
	return NULL;
}

const struct xp_source_type xp_perf_source = {
	.name = "perf",
	.counts_events = true,
	.is_local = true,
	.open = open_perf,
};
