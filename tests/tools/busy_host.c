// SPDX-License-Identifier: GPL-3.0-or-later
// Writes the recording of a large, made-up host, through the real writer. A PATH that ends in a
// slash is a directory, and gets a history as `serve` keeps one.
#include <glib.h>
#include <stdio.h>

#include "lib/history/files.h"
#include "lib/profile/merge/summary.h"
#include "lib/recording/writer.h"

#define NR_CPUS 64
#define BUSY_CPUS 40
#define VCPUS_IN_GUEST 2
#define THREADS_IN_GUEST 4
#define NR_PROGRAMS 24
#define NR_FUNCTIONS 1500 // in a program
#define NR_PATHS 4096     // from main() to one of those
#define NR_ADDRESSES 8    // in a function
#define HOST_ID 1
#define START_NS (1000 * XP_NS_PER_S)
#define START_UNIX_NS (1798761600 * XP_NS_PER_S) // 2027-01-01 00:00:00 UTC
// For these seconds the last guest takes more CPUs, in one function.
#define SPIKE_S 5
#define SPIKE_CPUS 16
#define FILE_S 60 // in a history

struct path {
	uint16_t caller, function;
	bool is_kernel;
};

struct host {
	uint32_t nr_guests, nr_seconds, samples_a_second;
	uint64_t period_ns, random;
	struct xp_writer *writer;
	uint32_t epoch;
	struct path paths[NR_PROGRAMS][NR_PATHS];
	// Ids in this epoch, or 0. The last of each path's is that of its call to another.
	uint32_t stacks[NR_PROGRAMS][NR_PATHS][NR_ADDRESSES + 1];
	uint32_t (*threads)[THREADS_IN_GUEST];
	XP_ARRAY(struct xp_vcpu_time) vcpus; // the idle ones, and then the guests'
	uint32_t *counts;                    // of each guest's samples in this second
	struct xp_totals totals;
};

static uint32_t below(struct host *host, uint32_t limit)
{
	host->random = host->random * 6364136223846793005 + 1442695040888963407;
	return (host->random >> 32) * limit >> 32;
}

/** About as Zipf's law has it: each doubling of the number is as likely as the one before. */
static uint32_t skewed(struct host *host, uint32_t limit)
{
	const uint32_t low = 1U << below(host, g_bit_storage(limit - 1));

	return (low + below(host, low) - 1) % limit;
}

static void invent_programs(struct host *host)
{
	for (size_t program = 0; program < NR_PROGRAMS; program++)
		for (uint32_t i = 1; i < NR_PATHS; i++) {
			struct path *paths = host->paths[program];
			const uint16_t caller = i - 1 - below(host, i / 2 + 1);

			paths[i] = (struct path){
				.caller = caller,
				.function = below(host, NR_FUNCTIONS),
				.is_kernel =
					paths[caller].is_kernel || (i > 64 && !below(host, 16)),
			};
		}
}

static uint32_t string_of(struct host *host, const char *prefix, uint32_t number)
{
	char text[64];

	return xp_writer_string(host->writer, text,
	                        snprintf(text, sizeof(text), "%s_%u", prefix, number));
}

// NOLINTNEXTLINE(misc-no-recursion): a path has some tens of frames
static uint32_t stack_of(struct host *host, uint32_t program, uint32_t index, uint32_t address)
{
	const struct path *path = &host->paths[program][index];
	uint32_t *id = &host->stacks[program][index][address];

	if (*id)
		return *id;
	const uint32_t callers = index ? stack_of(host, program, path->caller, NR_ADDRESSES) : 0;
	const uint32_t function = path->function + (path->is_kernel ? 0 : program * NR_FUNCTIONS);
	const struct xp_frame frame = {
		.address = 0x400000 + function * 256 + address * 8,
		.offset = address * 8,
		.image = path->is_kernel ? xp_writer_string(host->writer, "vmlinux", 7)
		                         : string_of(host, "/usr/bin/program", program),
		.symbol =
			string_of(host, path->is_kernel ? "kernel_function" : "function", function),
		.layer = path->is_kernel ? XENPROF_LAYER_KERNEL : XENPROF_LAYER_USER,
	};

	return *id = xp_writer_stack(host->writer, callers, xp_writer_frame(host->writer, &frame));
}

static void add_sample(struct host *host, uint64_t time_ns, uint32_t guest, uint32_t path)
{
	const uint32_t thread = skewed(host, THREADS_IN_GUEST);
	const uint32_t program = (guest + thread / 2) % NR_PROGRAMS;
	uint32_t *thread_id = &host->threads[guest][thread];

	if (!*thread_id)
		*thread_id = xp_writer_thread(
			host->writer,
			&(struct xp_thread){ .pid = 100 + thread / 2 * 2,
		                             .tid = 100 + thread,
		                             .process_name = string_of(host, "program", program) });
	const struct xp_site site = {
		.domain = HOST_ID + 1 + guest,
		.thread = *thread_id,
		.stack = stack_of(host, program, path, skewed(host, NR_ADDRESSES)),
		.vcpu = thread % VCPUS_IN_GUEST,
		.weight = 1,
		.layer = host->paths[program][path].is_kernel ? XENPROF_LAYER_KERNEL
		                                              : XENPROF_LAYER_USER,
		.guest_end = XENPROF_END_COMPLETE,
	};

	xp_writer_sample(host->writer, time_ns, below(host, NR_CPUS),
	                 xp_writer_site(host->writer, &site));
	host->counts[guest]++;
}

static uint32_t vcpus_of(const struct host *host, uint32_t guest)
{
	// The busiest guests take several CPUs.
	return guest < 4 || guest + 1 == host->nr_guests ? 2 * SPIKE_CPUS : VCPUS_IN_GUEST;
}

static void run_vcpus(struct xp_vcpu_time *vcpus, uint32_t count, uint64_t running_ns,
                      enum xp_vcpu_state otherwise)
{
	for (uint32_t i = 0; i < count; i++) {
		vcpus[i].running_ns += running_ns / count;
		vcpus[i].ns[otherwise] += XP_NS_PER_S - running_ns / count;
	}
}

static void account(struct host *host)
{
	struct xp_vcpu_time *vcpus = host->vcpus.items + NR_CPUS;
	uint64_t busy_ns = 0;

	for (uint32_t guest = 0; guest < host->nr_guests; guest++) {
		const uint32_t count = vcpus_of(host, guest);
		const uint64_t running_ns =
			XP_MIN(host->counts[guest] * host->period_ns + below(host, 100000),
		               count * XP_NS_PER_S);

		run_vcpus(vcpus, count, running_ns, XP_BLOCKED);
		vcpus += count;
		busy_ns += running_ns;
		host->totals.taken += host->counts[guest];
		host->counts[guest] = 0;
	}
	run_vcpus(host->vcpus.items, NR_CPUS, NR_CPUS * XP_NS_PER_S - busy_ns, XP_RUNNABLE);
	host->totals.time_ns += XP_NS_PER_S;
	xp_writer_progress(host->writer, &host->totals, host->vcpus.items, host->vcpus.count);
}

static void run_second(struct host *host, uint32_t second)
{
	const bool has_spike = second - host->nr_seconds / 4 * 3 < SPIKE_S;
	const uint64_t step_ns = XP_NS_PER_S / host->samples_a_second;

	if (xp_writer_epoch(host->writer) != host->epoch) {
		memset(host->stacks, 0, sizeof(host->stacks));
		memset(host->threads, 0, host->nr_guests * sizeof(*host->threads));
		host->epoch = xp_writer_epoch(host->writer);
	}
	for (uint32_t i = 0; i < host->samples_a_second; i++) {
		const uint64_t time_ns = host->totals.time_ns + i * step_ns;

		add_sample(host, time_ns, below(host, 8) ? below(host, host->nr_guests) : i % 4,
		           skewed(host, NR_PATHS));
		if (has_spike && i % BUSY_CPUS < SPIKE_CPUS)
			add_sample(host, time_ns, host->nr_guests - 1, 1);
	}
	account(host);
}

static void add_domain(struct host *host, const struct xp_domain_info *domain, uint32_t nr_vcpus)
{
	xp_writer_domain(host->writer, domain);
	for (uint32_t vcpu = 0; vcpu < nr_vcpus; vcpu++)
		XP_PUSH(&host->vcpus, (struct xp_vcpu_time){ .domain = domain->id,
		                                             .vcpu = vcpu,
		                                             .measured = XP_ALL_STATES });
}

static void describe(struct host *host)
{
	const struct xp_session_info session = {
		.host = "big",
		.xen_version = "4.17.7",
		.source = "counters",
		.start_ns = START_NS,
		.start_unix_ns = START_UNIX_NS,
		.nr_cpus = NR_CPUS,
		.stacks = true,
		.nr_events = 1,
		.events = { { .name = "cycles", .period = 1, .period_ns = host->period_ns } },
	};

	xp_writer_session(host->writer, &session);
	add_domain(host, &(struct xp_domain_info){ .id = HOST_ID, .mode = XP_DOMAIN_HOST },
	           NR_CPUS);
	for (uint32_t guest = 0; guest < host->nr_guests; guest++) {
		XP_AUTO_FREE char *name = guest ? xp_format("guest%u", guest) : NULL;
		const struct xp_domain_info domain = { .id = HOST_ID + 1 + guest,
			                               .domid = guest,
			                               .uuid = { guest, guest >> 8 },
			                               .mode = XP_DOMAIN_PASSIVE,
			                               .name = name ?: "Domain-0",
			                               .type = "hvm",
			                               .start_ns = START_NS };

		add_domain(host, &domain, vcpus_of(host, guest));
	}
	host->totals.time_ns = START_NS;
}

static struct xp_error *record(struct host *host, const char *path)
{
	XP_TRY(xp_writer_create(path, 0, &host->writer));
	describe(host);
	for (uint32_t second = 0; second < host->nr_seconds; second++) {
		run_second(host, second);
		XP_TRY(xp_writer_flush(host->writer));
	}
	return xp_writer_finish(host->writer);
}

static struct xp_error *record_file(struct host *host, const char *directory, uint32_t first)
{
	const uint64_t unix_ns = START_UNIX_NS + first * XP_NS_PER_S;
	XP_AUTO_FREE char *path = xp_history_path(
		directory, (struct xp_history_file){ unix_ns, XP_HISTORY_RECORDING });

	XP_TRY(first ? xp_writer_next_file(host->writer, path, unix_ns)
	             : xp_writer_create(path, 0, &host->writer));
	if (!first)
		describe(host);
	for (uint32_t second = first; second < XP_MIN(first + FILE_S, host->nr_seconds); second++) {
		run_second(host, second);
		XP_TRY(xp_writer_flush(host->writer));
	}
	XP_TRY(xp_writer_end_file(host->writer));
	return xp_summary_write(path);
}

static struct xp_error *record_history(struct host *host, const char *directory)
{
	g_mkdir_with_parents(directory, 0700);
	for (uint32_t second = 0; second < host->nr_seconds; second += FILE_S)
		XP_TRY(record_file(host, directory, second));
	return NULL;
}

int main(int argc, char **argv)
{
	static struct host host;

	if (argc != 5) {
		fprintf(stderr, "usage: %s PATH SAMPLES DOMAINS SECONDS\n", argv[0]);
		return 2;
	}
	host.nr_guests = strtoul(argv[3], NULL, 10);
	host.nr_seconds = strtoul(argv[4], NULL, 10) ?: 1;
	host.samples_a_second = (strtoull(argv[2], NULL, 10) - 1) / host.nr_seconds + 1;
	host.period_ns = BUSY_CPUS * XP_NS_PER_S / host.samples_a_second;
	host.threads = xp_alloc(host.nr_guests, sizeof(*host.threads));
	host.counts = xp_alloc(host.nr_guests, sizeof(*host.counts));
	invent_programs(&host);
	return xp_error_report(
		(g_str_has_suffix(argv[1], "/") ? record_history : record)(&host, argv[1]));
}
