// SPDX-License-Identifier: GPL-3.0-or-later
// Opening perf events, and draining their rings.
#include "lib/perf/ring.h"

#include <limits.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define MAX_TASK_RECORD_BYTES (PATH_MAX + 256)

uint64_t xp_perf_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC_RAW, &now);
	return now.tv_sec * XP_NS_PER_S + now.tv_nsec;
}

int xp_perf_open(struct perf_event_attr event, pid_t tid, int cpu)
{
	event.size = sizeof(event);
	event.sample_type |= PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
	event.sample_id_all = 1;
	event.use_clockid = 1;
	event.clockid = CLOCK_MONOTONIC_RAW;
	return syscall(SYS_perf_event_open, &event, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

struct perf_event_attr xp_perf_dummy(bool follows_tasks, size_t ring_size)
{
	return (struct perf_event_attr){
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
		.exclude_kernel = 1, // which asks for less privilege
		.watermark = 1,
		.wakeup_watermark = ring_size / 4,
		.mmap = follows_tasks,
		.mmap2 = follows_tasks,
		.comm = follows_tasks,
		.comm_exec = follows_tasks,
		.task = follows_tasks,
	};
}

bool xp_perf_read_times(int fd, uint64_t *enabled_ns, uint64_t *running_ns)
{
	struct {
		uint64_t count, enabled_ns, running_ns;
	} reading;

	if (read(fd, &reading, sizeof(reading)) != sizeof(reading))
		return false;
	*enabled_ns = reading.enabled_ns;
	*running_ns = reading.running_ns;
	return true;
}

bool xp_perf_is_alive(int fd)
{
	uint64_t first, second, unused;

	return xp_perf_read_times(fd, &first, &unused) &&
	       xp_perf_read_times(fd, &second, &unused) && second > first;
}

bool xp_perf_ring_map(struct xp_perf_ring *ring, int fd, size_t size)
{
	void *page = mmap(NULL, getpagesize() + size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (page == MAP_FAILED)
		return false;
	ring->page = page;
	ring->size = size;
	return true;
}

void xp_perf_ring_unmap(struct xp_perf_ring *ring)
{
	if (ring->page)
		munmap(XP_TAKE(ring->page), getpagesize() + ring->size);
}

bool xp_perf_ring_drain(struct xp_perf_ring *ring, uint64_t until, xp_perf_record_fn *take,
                        void *context)
{
	if (!ring->page)
		return true;
	const char *data = (const char *)ring->page + getpagesize();
	const uint64_t head = __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE);
	uint64_t tail = ring->page->data_tail, joined[(UINT16_MAX + 1) / sizeof(uint64_t)];
	// The kernel reports a loss only with the next record that fits, which may come late.
	bool is_whole = head - tail + MAX_TASK_RECORD_BYTES < ring->size;

	while (tail != head) {
		const size_t at = tail & (ring->size - 1), room = ring->size - at;
		const struct perf_event_header *record = (const void *)(data + at);
		const size_t size = record->size;
		const size_t skip = ring->has_addresses && record->type == PERF_RECORD_SAMPLE
		                            ? sizeof(uint64_t)
		                            : 0;

		if (size < sizeof(*record) + skip + sizeof(struct xp_perf_stamp)) {
			is_whole = false;
			tail = head;
			break;
		}
		if (size > room) {
			memcpy(mempcpy(joined, record, room), data, size - room);
			record = (const void *)joined;
		}
		const struct xp_perf_stamp *stamp =
			(const void *)((const char *)xp_perf_stamp_of(record) + skip);

		if (stamp->time > until)
			break;
		is_whole &= record->type != PERF_RECORD_LOST;
		take(context, record);
		tail += size;
	}
	__atomic_store_n(&ring->page->data_tail, tail, __ATOMIC_RELEASE);
	return is_whole;
}
