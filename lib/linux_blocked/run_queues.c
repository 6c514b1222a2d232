// SPDX-License-Identifier: GPL-3.0-or-later
// The sums that Linux makes for its load average and for /proc/stat.
#include "lib/linux_blocked/run_queues.h"

#define MAX_THREADS (4 << 20)
#define CPUS_AT_ONCE 32

static int64_t per_cpu_member(const struct xp_linux_kernel *kernel, const struct xp_btf *btf,
                              const char *variable, const char *type, const char *member)
{
	const int32_t offset = xp_btf_offset(btf, type, member);
	const int64_t start = offset < 0 ? -1 : xp_linux_per_cpu(kernel, btf, variable);

	return start == -1 ? -1 : (int64_t)((uint64_t)start + offset);
}

bool xp_linux_run_queues_find(const struct xp_linux_kernel *kernel, const struct xp_btf *btf,
                              struct xp_linux_run_queues *out)
{
	*out = (struct xp_linux_run_queues){
		.bases = xp_linux_kernel_symbol(kernel, "__per_cpu_offset"),
		.online = xp_linux_kernel_symbol(kernel, "__cpu_online_mask"),
		.nr_cpus = xp_linux_kernel_symbol(kernel, "nr_cpu_ids"),
		.nr_uninterruptible =
			per_cpu_member(kernel, btf, "runqueues", "rq", "nr_uninterruptible"),
		.idle_sleeptime = per_cpu_member(kernel, btf, "tick_cpu_sched", "tick_sched",
		                                 "idle_sleeptime"),
		.iowait_sleeptime = per_cpu_member(kernel, btf, "tick_cpu_sched", "tick_sched",
		                                   "iowait_sleeptime"),
	};
	return out->bases && out->online && out->nr_cpus && out->nr_uninterruptible != -1;
}

static uint64_t base_of(const struct xp_linux_run_queues *queues,
                        const struct xp_linux_reader *reader, uint32_t cpu)
{
	return xp_linux_word(reader, queues->bases, 8L * cpu);
}

/** An HVM guest may have 128 possible CPUs, and a request for each would be dear. */
static void prefetch(const struct xp_linux_run_queues *queues, const struct xp_linux_reader *reader,
                     uint32_t first, uint32_t nr_cpus)
{
	uint64_t addresses[CPUS_AT_ONCE];
	const uint32_t count = XP_MIN(nr_cpus - first, CPUS_AT_ONCE);

	for (uint32_t i = 0; i < count; i++)
		addresses[i] = base_of(queues, reader, first + i) + queues->nr_uninterruptible;
	xp_guest_prefetch(reader->memory, reader->root, addresses, count);
}

/** A thread is counted where it blocks and uncounted where it wakes, so offline CPUs matter too. */
static bool choose_cpus(struct xp_linux_run_queues *queues, const struct xp_linux_reader *reader)
{
	const uint32_t count = xp_linux_u32(reader, queues->nr_cpus, 0);

	if (!count || count > XP_MAX_RUN_QUEUES)
		return false;
	for (uint32_t cpu = 0; cpu < count; cpu++) {
		if (!queues->has_cpus && cpu % CPUS_AT_ONCE == 0)
			prefetch(queues, reader, cpu, count);
		if (xp_linux_u32(reader, queues->online, 4L * (cpu / 32)) >> cpu % 32 & 1 ||
		    (!queues->has_cpus && xp_linux_u32(reader, base_of(queues, reader, cpu),
		                                       queues->nr_uninterruptible)))
			queues->cpus[cpu / 64] |= 1ULL << cpu % 64;
	}
	queues->has_cpus = true;
	return true;
}

uint32_t xp_linux_run_queues_read(struct xp_linux_run_queues *queues,
                                  const struct xp_linux_reader *reader, struct xp_run_queues *out)
{
	uint32_t nr_read = 0, sum = 0;

	if (!choose_cpus(queues, reader))
		return 0;
	for (uint32_t word = 0; word < XP_COUNT(queues->cpus); word++)
		for (uint64_t bits = queues->cpus[word]; bits; bits &= bits - 1, nr_read++) {
			const uint64_t base =
				base_of(queues, reader, 64 * word + __builtin_ctzll(bits));
			uint32_t count;

			if (!xp_guest_read(reader->memory, reader->root,
			                   base + queues->nr_uninterruptible, &count,
			                   sizeof(count)))
				return 0;
			sum += count;
			out->io_wait_ns += xp_linux_word(reader, base, queues->iowait_sleeptime);
			// With nohz=off, neither time is kept.
			out->has_io_wait |=
				xp_linux_word(reader, base, queues->idle_sleeptime) != 0;
		}
	out->has_io_wait &= queues->iowait_sleeptime != -1;
	// A thread that moves between two of the reads can make the sum negative.
	out->nr_blocked = (int32_t)sum < 0 ? 0 : sum;
	return out->nr_blocked <= MAX_THREADS ? nr_read : 0;
}
