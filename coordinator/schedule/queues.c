// SPDX-License-Identifier: GPL-3.0-or-later
// Each CPU's stints, queued so that all can be taken in order of time.
#include "coordinator/schedule/queues.h"

#include <string.h>

void xp_queues_add(struct xp_stint_queues *queues, uint32_t cpu, const struct xenprof_stint *stints,
                   size_t count)
{
	if (!count)
		return;
	while (queues->by_cpu.count <= cpu)
		XP_PUSH(&queues->by_cpu, (struct xp_stint_queue){ 0 });
	struct xp_stint_queue *queue = &queues->by_cpu.items[cpu];

	// Only once most is spent, so that frequent drains move little.
	if (queue->next > queue->stints.count / 2) {
		queue->stints.count -= queue->next;
		memmove(queue->stints.items, queue->stints.items + queue->next,
		        queue->stints.count * sizeof(*stints));
		queue->next = 0;
	}
	memcpy(XP_EXTEND(&queue->stints, count), stints, count * sizeof(*stints));
	queues->latest_ns = XP_MAX(queues->latest_ns, stints[count - 1].start_ns);
}

uint64_t xp_queues_earliest_end(const struct xp_stint_queues *queues)
{
	uint64_t earliest_ns = UINT64_MAX;

	for (size_t cpu = 0; cpu < queues->by_cpu.count; cpu++) {
		const struct xp_stint_queue *queue = &queues->by_cpu.items[cpu];

		if (queue->next < queue->stints.count)
			earliest_ns = XP_MIN(earliest_ns,
			                     queue->stints.items[queue->stints.count - 1].start_ns);
	}
	return earliest_ns;
}

void xp_queues_clear(struct xp_stint_queues *queues)
{
	for (size_t cpu = 0; cpu < queues->by_cpu.count; cpu++)
		free(queues->by_cpu.items[cpu].stints.items);
	free(queues->by_cpu.items);
	free(queues->heap.items);
}

/** The heap counts from 1, and is followed by a head that is never the earliest. */
static inline void sift_down(struct xp_queue_head *heap, size_t count, size_t at,
                             struct xp_queue_head head)
{
	for (size_t child; (child = 2 * at) <= count; at = child) {
		child += heap[child + 1].start_ns < heap[child].start_ns;
		if (head.start_ns <= heap[child].start_ns)
			break;
		heap[at] = heap[child];
	}
	heap[at] = head;
}

static inline struct xp_queue_head head_of(const struct xp_stint_queue *queue, uint32_t cpu)
{
	return (struct xp_queue_head){ .start_ns =
		                               queue->next < queue->stints.count
		                                       ? queue->stints.items[queue->next].start_ns
		                                       : UINT64_MAX,
		                       .cpu = cpu };
}

void xp_queues_take(struct xp_stint_queues *queues, uint64_t limit_ns, xp_run_fn *take,
                    void *context)
{
	const size_t count = queues->by_cpu.count;

	queues->heap.count = 0;
	struct xp_queue_head *heap = XP_EXTEND(&queues->heap, count + 4);

	for (size_t at = count + 1; at < count + 4; at++)
		heap[at] = (struct xp_queue_head){ .start_ns = UINT64_MAX };
	for (size_t at = count; at; at--)
		sift_down(heap, count, at, head_of(&queues->by_cpu.items[at - 1], at - 1));
	while (heap[1].start_ns < limit_ns) {
		const uint32_t cpu = heap[1].cpu;
		const uint64_t others_ns = XP_MIN(heap[2].start_ns, heap[3].start_ns);
		const uint64_t until_ns = XP_MIN(others_ns, limit_ns);
		struct xp_stint_queue *queue = &queues->by_cpu.items[cpu];
		const struct xenprof_stint *first = queue->stints.items + queue->next;
		const struct xenprof_stint *last = queue->stints.items + queue->stints.count - 1;
		const struct xenprof_stint *end = first + 1;

		while (end <= last && end->start_ns < until_ns)
			end++;
		queue->next += end - first;
		take(context, cpu, first, end);
		sift_down(heap, count, 1, head_of(queue, cpu));
	}
}
