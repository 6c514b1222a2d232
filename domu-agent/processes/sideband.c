// SPDX-License-Identifier: GPL-3.0-or-later
// Merging the CPUs' side-band records in order of time, and starting afresh after a gap in them.
#include "domu-agent/processes/sideband.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/sysinfo.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "domu-agent/kernel/bpf.h"
#include "domu-agent/processes/local_providers.h"
#include "domu-agent/processes/proc_scan.h"
#include "domu-agent/system/guest_clock.h"
#include "domu-agent/system/procfs.h"

#define MAX_RING_BYTES (1024 * 1024)
#define MIN_RING_BYTES (32 * 1024)
#define ALL_RINGS_BYTES (4 * 1024 * 1024) // of each kind
#define UEVENTS_PATH "/sys/kernel/uevent_seqnum"
#define KTHREADD_PID 2
#define ALL_RUNS (384 * 1024)

union record {
	struct perf_event_header header;
	struct {
		struct perf_event_header header;
		uint32_t pid, parent_pid, tid, parent_tid;
	} task;
	struct {
		struct perf_event_header header;
		uint32_t pid, tid;
		char name[];
	} comm;
	struct {
		struct perf_event_header header;
		uint32_t pid, tid;
		uint64_t start, size, offset;
		uint32_t major, minor;
		uint64_t inode, generation;
		uint32_t protection, flags;
		char path[];
	} mmap;
	struct {
		struct perf_event_header header;
		uint64_t start;
		uint32_t size;
		uint16_t type, flags;
		char name[];
	} symbol;
	struct {
		struct perf_event_header header;
		uint64_t id;
		char path[];
	} cgroup;
	struct {
		struct perf_event_header header;
		struct xp_perf_stamp stamp;
		uint64_t cgroup;
	} exiting;
	struct {
		struct perf_event_header header;
		struct xp_perf_stamp stamp;
		uint32_t size;
		char raw[];
	} move;
};

static void add_mapping(struct xp_tasks *tasks, const union record *record, uint64_t time)
{
	struct xp_process *process = xp_tasks_process(tasks, record->mmap.pid);

	if (!process)
		return;
	struct xp_region *region = xp_regions_add(&process->mappings, record->mmap.start,
	                                          record->mmap.size, time, record->mmap.path);

	region->device = makedev(record->mmap.major, record->mmap.minor);
	region->inode = record->mmap.inode;
	region->offset = region->inode ? record->mmap.offset : 0;
}

static void add_thread(struct xp_tasks *tasks, const union record *record, uint64_t time)
{
	struct xp_task *task = xp_tasks_fork(tasks, record->task.parent_tid, record->task.pid,
	                                     record->task.tid, time);

	// In later kernels, such as 6.12, it is born with its name, and no record tells that.
	if (task && task->process->is_kernel && record->task.parent_tid == KTHREADD_PID)
		xp_proc_name_kernel_thread(task);
}

static void take_sample(struct xp_sideband *sideband, const union record *record, uint64_t time)
{
	uint32_t tid;

	if (record->header.size == sizeof(record->exiting)) {
		xp_cgroups_exiting(&sideband->cgroups,
		                   xp_tasks_newest(&sideband->tasks, record->exiting.stamp.tid),
		                   record->exiting.cgroup, time);
	} else if (sideband->moved_tid_offset &&
	           sideband->moved_tid_offset + sizeof(tid) <= record->move.size) {
		memcpy(&tid, record->move.raw + sideband->moved_tid_offset, sizeof(tid));
		const struct xp_task *task = xp_tasks_newest(&sideband->tasks, tid);

		if (task)
			task->process->moved = time;
	}
}

static void apply(struct xp_sideband *sideband, const union record *record)
{
	const uint64_t time = xp_perf_stamp_of(&record->header)->time;
	struct xp_tasks *tasks = &sideband->tasks;

	switch (record->header.type) {
	case PERF_RECORD_FORK:
		add_thread(tasks, record, time);
		break;
	case PERF_RECORD_EXIT:
		xp_tasks_exit(tasks, record->task.tid, time);
		break;
	case PERF_RECORD_COMM:
		xp_tasks_rename(tasks, record->comm.pid, record->comm.tid, record->comm.name,
		                record->header.misc & PERF_RECORD_MISC_COMM_EXEC, time);
		break;
	case PERF_RECORD_MMAP2:
		add_mapping(tasks, record, time);
		break;
	case PERF_RECORD_SAMPLE:
		take_sample(sideband, record, time);
		break;
	case PERF_RECORD_CGROUP:
		xp_cgroups_created(&sideband->cgroups, record->cgroup.id, record->cgroup.path,
		                   time);
		break;
	case PERF_RECORD_KSYMBOL:
		if (record->symbol.flags & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER)
			xp_regions_remove(&sideband->generated, record->symbol.start,
			                  record->symbol.size, time);
		else
			xp_regions_add(&sideband->generated, record->symbol.start,
			               record->symbol.size, time, record->symbol.name);
		break;
	default:
		break;
	}
}

static void collect(void *context, const struct perf_event_header *record)
{
	struct xp_sideband *sideband = context;

	XP_PUSH(&sideband->order, sideband->records.count);
	memcpy(XP_EXTEND(&sideband->records, record->size), record, record->size);
}

static int by_time(const void *left, const void *right, void *records)
{
	const size_t a = *(const size_t *)left, b = *(const size_t *)right;
	const uint64_t a_time = xp_perf_stamp_of((const void *)((char *)records + a))->time;
	const uint64_t b_time = xp_perf_stamp_of((const void *)((char *)records + b))->time;

	return XP_ORDER(a_time, b_time) ?: XP_ORDER(a, b);
}

static void apply_in_order(struct xp_sideband *sideband)
{
	if (sideband->order.count && sideband->nr_cpus != 1)
		qsort_r(sideband->order.items, sideband->order.count, sizeof(size_t), by_time,
		        sideband->records.items);
	for (size_t i = 0; i < sideband->order.count; i++)
		apply(sideband, (const void *)(sideband->records.items + sideband->order.items[i]));
	sideband->records.count = sideband->order.count = 0;
}

struct switch_context {
	struct xp_switches *log;
	size_t limit;
};

static void log_switch(void *opaque, const struct perf_event_header *record)
{
	const struct switch_context *context = opaque;
	const struct xp_perf_stamp *stamp = xp_perf_stamp_of(record);

	if (record->type != PERF_RECORD_SWITCH_CPU_WIDE)
		return;
	if (record->misc & PERF_RECORD_MISC_SWITCH_OUT)
		xp_switches_leave(context->log, stamp->time);
	else
		xp_switches_enter(context->log, stamp->pid, stamp->tid, stamp->time,
		                  context->limit);
}

/** A CPU that never switches would not say what it runs, so cause a switch there. */
static void force_switch(size_t cpu)
{
	cpu_set_t before, only;

	CPU_ZERO(&only);
	CPU_SET(cpu, &only);
	if (sched_getaffinity(0, sizeof(before), &before) ||
	    sched_setaffinity(0, sizeof(only), &only))
		return;
	usleep(1);
	sched_setaffinity(0, sizeof(before), &before);
}

static struct xp_error *open_ring(struct xp_sideband *sideband, struct xp_perf_feed *feed,
                                  enum xp_perf_stream stream, size_t cpu)
{
	XP_TRY(xp_perf_feed_open(feed, stream, cpu, sideband->ring_size));
	if (epoll_ctl(sideband->fd, EPOLL_CTL_ADD, feed->fd,
	              &(struct epoll_event){ .events = EPOLLIN | EPOLLET }))
		return xp_error_os("cannot wait for side-band records");
	return NULL;
}

/** Open the rings of the CPUs that are online and have none, and say if there were any. */
static struct xp_error *open_rings(struct xp_sideband *sideband, bool *opened)
{
	for (size_t i = 0; i < sideband->nr_cpus; i++) {
		struct xp_sideband_cpu *cpu = &sideband->cpus[i];

		if (cpu->task_feed.ring.page && xp_perf_is_alive(cpu->task_feed.fd))
			continue;
		xp_perf_feed_close(&cpu->task_feed);
		xp_perf_feed_close(&cpu->switch_feed);
		XP_AUTO(xp_error) error = open_ring(sideband, &cpu->task_feed, XP_PERF_TASKS, i);

		if (error && error->os_error == ENODEV)
			continue;
		XP_TRY(XP_TAKE(error));
		*opened = true;
		sideband->cgroups.sees_moves &= cpu->task_feed.moves_fd >= 0;
		cpu->switches.runs.count = 0;
		if (sideband->follows_switches) {
			XP_TRY(open_ring(sideband, &cpu->switch_feed, XP_PERF_SWITCHES, i));
			force_switch(i);
		}
	}
	return NULL;
}

/** The count of device events is a cheap sign that a CPU may have come or gone. */
static bool has_new_uevents(struct xp_sideband *sideband)
{
	const uint64_t before = sideband->uevents;
	char text[32] = "";

	if (pread(sideband->uevents_fd, text, sizeof(text) - 1, 0) > 0)
		sideband->uevents = strtoull(text, NULL, 10);
	return sideband->uevents != before;
}

static void scan(struct xp_sideband *sideband)
{
	xp_proc_scan(&sideband->tasks);
	xp_bpf_scan(&sideband->generated);
}

/** 0 if there is no such tracepoint. */
static size_t find_moved_tid(void)
{
	static const char field[] = "field:int pid;\toffset:";
	XP_AUTO_FREE char *format = xp_proc_read(NULL, XP_MOVES_FORMAT);
	const char *found = format ? strstr(format, field) : NULL;

	return found ? strtoul(found + strlen(field), NULL, 10) : 0;
}

struct xp_error *xp_sideband_open(bool follow_switches, struct xp_sideband **out)
{
	XP_AUTO(xp_sideband) sideband = xp_alloc(1, sizeof(*sideband));
	bool opened;

	sideband->tasks.providers = xp_local_providers;
	sideband->follows_switches = follow_switches;
	sideband->nr_cpus = get_nprocs_conf();
	sideband->cpus = xp_alloc(sideband->nr_cpus, sizeof(*sideband->cpus));
	sideband->ring_size = MAX_RING_BYTES;
	while (sideband->ring_size > XP_MAX(MIN_RING_BYTES, (size_t)getpagesize()) &&
	       sideband->ring_size * get_nprocs() > ALL_RINGS_BYTES)
		sideband->ring_size /= 2;
	sideband->fd = epoll_create1(EPOLL_CLOEXEC);
	sideband->uevents_fd = open(UEVENTS_PATH, O_RDONLY | O_CLOEXEC);
	has_new_uevents(sideband);
	sideband->moved_tid_offset = find_moved_tid();
	sideband->cgroups.sees_moves = sideband->moved_tid_offset;
	// The rings come first, so that nothing falls between the scan and the records.
	XP_TRY(open_rings(sideband, &opened));
	scan(sideband);
	*out = XP_TAKE(sideband);
	return NULL;
}

struct xp_sideband *xp_sideband_new_fed(void)
{
	struct xp_sideband *sideband = xp_alloc(1, sizeof(*sideband));

	sideband->tasks.providers = xp_local_providers;
	sideband->fd = -1;
	sideband->uevents_fd = open(UEVENTS_PATH, O_RDONLY | O_CLOEXEC);
	return sideband;
}

/** Whether @record, with @size bytes to go, has the fields of its type, and an end to its text. */
static bool is_sound(const union record *record, size_t size)
{
	const size_t stamp = sizeof(struct xp_perf_stamp);
	size_t text = 0;

	if (size < sizeof(record->header) || record->header.size > size || record->header.size % 8)
		return false;
	size = record->header.size;
	if (record->header.type == PERF_RECORD_MMAP2)
		text = offsetof(union record, mmap.path);
	else if (record->header.type == PERF_RECORD_COMM)
		text = offsetof(union record, comm.name);
	else
		return (record->header.type == PERF_RECORD_FORK ||
		        record->header.type == PERF_RECORD_EXIT) &&
		       size >= sizeof(record->task) + stamp;
	return size > text + stamp &&
	       memchr((const char *)record + text, '\0', size - text - stamp);
}

bool xp_sideband_feed(struct xp_sideband *sideband, const struct xenprof_records *head, size_t size)
{
	for (const char *at = (const char *)(head + 1), *end = at + size; at < end;) {
		const union record *record = (const void *)at;

		if (!is_sound(record, end - at))
			return false;
		collect(sideband, &record->header);
		at += record->header.size;
	}
	if (!head->until_ns)
		return true;
	sideband->tasks.updated = sideband->updated = head->until_ns;
	if (head->scan == XENPROF_SCAN_ALL) {
		sideband->records.count = sideband->order.count = 0;
		xp_proc_scan(&sideband->tasks);
	} else if (head->scan) {
		xp_proc_scan_process(&sideband->tasks, head->scan);
	}
	apply_in_order(sideband);
	return true;
}

void xp_sideband_drop(struct xp_sideband **pointer)
{
	struct xp_sideband *sideband = XP_TAKE(*pointer);

	if (!sideband)
		return;
	for (size_t i = 0; i < sideband->nr_cpus; i++) {
		xp_perf_feed_close(&sideband->cpus[i].task_feed);
		xp_perf_feed_close(&sideband->cpus[i].switch_feed);
		free(sideband->cpus[i].switches.runs.items);
	}
	xp_tasks_clear(&sideband->tasks);
	xp_cgroups_clear(&sideband->cgroups);
	xp_regions_drop(&sideband->generated);
	xp_close(&sideband->fd);
	xp_close(&sideband->uevents_fd);
	free(sideband->cpus);
	free(sideband->records.items);
	free(sideband->order.items);
	free(sideband);
}

void xp_sideband_update(struct xp_sideband *sideband, uint64_t horizon)
{
	struct epoll_event ready[16];
	bool has_gap = false;

	if (xp_sideband_is_fed(sideband)) {
		has_new_uevents(sideband);
		xp_tasks_reap(&sideband->tasks, horizon);
		return;
	}
	epoll_wait(sideband->fd, ready, XP_COUNT(ready), 0);
	// Whatever caused a record of before this time was itself recorded by then, on any CPU.
	sideband->tasks.updated = sideband->updated = xp_guest_now();
	sideband->records.count = sideband->order.count = 0;
	for (size_t i = 0; i < sideband->nr_cpus; i++) {
		struct xp_sideband_cpu *cpu = &sideband->cpus[i];
		struct switch_context context = { .log = &cpu->switches,
			                          .limit = ALL_RUNS / sideband->nr_cpus };

		has_gap |= !xp_perf_ring_drain(&cpu->task_feed.ring, sideband->updated, collect,
		                               sideband);
		xp_switches_forget(&cpu->switches, horizon);
		if (!xp_perf_ring_drain(&cpu->switch_feed.ring, sideband->updated, log_switch,
		                        &context))
			cpu->switches.runs.count = 0;
	}
	if (has_new_uevents(sideband))
		xp_error_report(open_rings(sideband, &has_gap));
	if (has_gap) {
		scan(sideband);
		return;
	}
	apply_in_order(sideband);
	xp_tasks_reap(&sideband->tasks, horizon);
}
