// SPDX-License-Identifier: GPL-3.0-or-later
// A random scheduler that knows every wait and thief, against what a recording gives back.
#include <glib.h>
#include <math.h>
#include <unistd.h>

#include "coordinator/schedule/bucket.h"
#include "coordinator/schedule/tracker.h"
#include "lib/recording/reader.h"
#include "lib/recording/writer.h"
#include "lib/waits/lengths.h"
#include "lib/waits/merge.h"
#include "lib/waits/stored.h"
#include "lib/waits/waits.h"
#include "tests/unit/support/images.h"

#define NR_CPUS 5
#define NR_DOMAINS 6
#define NR_VCPUS (2 * NR_DOMAINS)
#define CAPPED 1  // a domid
#define STARVED 2 // one of whose vCPUs seldom gets a CPU
#define IDLE_DOMID 0x7fff
#define START_NS (7 * XP_NS_PER_S)
#define LENGTH_NS (4 * XP_NS_PER_S)

struct vcpu {
	struct xp_runstate now;
	uint64_t wait_ns; // so far
};

struct cpu {
	struct vcpu *current; // or NULL
	struct xenprof_stint stint;
	bool is_told, is_full;
	XP_ARRAY(struct xenprof_stint) ring;
};

struct host {
	bool loses, merges, reads_late;
	size_t most_rows;
	GRand *random;
	uint64_t time_ns;
	struct xp_merging merging;
	struct vcpu vcpus[NR_VCPUS];
	struct cpu cpus[NR_CPUS];
	struct xp_tracker *tracker;
	struct xp_writer *writer;
	// By domid, and then by the thief's domid or NR_DOMAINS plus its kind.
	double stolen_ns[NR_DOMAINS][NR_DOMAINS + XP_NR_THIEF_KINDS];
	XP_ARRAY(uint64_t) lengths[NR_DOMAINS];
	struct xp_waits whole, halves[2];
};

static uint32_t domain_id(void *context, uint16_t domid)
{
	(void)context;
	return domid + 1;
}

static bool is_capped(void *context, uint16_t domid, bool was_capped)
{
	(void)context, (void)was_capped;
	return domid == CAPPED;
}

static bool is_held_by_cap(const struct vcpu *vcpu)
{
	return vcpu->now.state == XP_OFFLINE && vcpu->now.held == XENPROF_HELD_NOT;
}

static void pass(struct host *host, uint64_t ns)
{
	host->time_ns += ns;
	for (struct vcpu *vcpu = host->vcpus; vcpu < host->vcpus + NR_VCPUS; vcpu++) {
		struct xp_runstate *now = &vcpu->now;
		uint64_t *sums[] = { &now->running_ns, &now->runnable_ns, &now->blocked_ns,
			             &now->offline_ns };
		const struct vcpu *thief = host->cpus[now->cpu].current;

		*sums[now->state] += ns;
		if (now->state != XP_RUNNABLE && !is_held_by_cap(vcpu))
			continue;
		vcpu->wait_ns += ns;
		host->stolen_ns[now->domid][is_held_by_cap(vcpu) ? NR_DOMAINS + XP_THIEF_CAP
		                            : thief              ? thief->now.domid
		                                    : NR_DOMAINS + XP_THIEF_XEN] += (double)ns;
	}
}

static void enter(const struct host *host, struct vcpu *vcpu, enum xp_vcpu_state state,
                  uint8_t held)
{
	vcpu->now.state = state;
	vcpu->now.held = held;
	vcpu->now.since_ns = host->time_ns;
}

static void end_wait(struct host *host, struct vcpu *vcpu)
{
	if (vcpu->wait_ns)
		XP_PUSH(&host->lengths[vcpu->now.domid], vcpu->wait_ns / 1000);
	vcpu->wait_ns = 0;
}

static void tell(struct host *host, struct cpu *cpu)
{
	if (cpu->is_told)
		return;
	cpu->is_told = true;
	if (cpu->is_full)
		return;
	cpu->is_full = host->loses && !g_rand_int_range(host->random, 0, 2000);
	XP_PUSH(&cpu->ring, cpu->stint);
	if (cpu->is_full)
		cpu->ring.items[cpu->ring.count - 1].domid = XENPROF_STINT_LOST;
}

static void switch_to(struct host *host, struct cpu *cpu, struct vcpu *next)
{
	struct vcpu *previous = cpu->current;
	const int how = g_rand_int_range(host->random, 0, 8);

	tell(host, cpu);
	if (previous && previous->now.domid == CAPPED && how < 2)
		enter(host, previous, XP_OFFLINE, XENPROF_HELD_NOT);
	else if (previous && how == 2)
		enter(host, previous, XP_OFFLINE, XENPROF_HELD_IN_XEN);
	else if (previous && (how < 5 || !next))
		enter(host, previous, XP_BLOCKED, XENPROF_HELD_BLOCKED);
	else if (previous)
		enter(host, previous, XP_RUNNABLE, XENPROF_HELD_NOT);
	cpu->stint = (struct xenprof_stint){ .start_ns = host->time_ns,
		                             .domid = IDLE_DOMID,
		                             .previous_held = previous ? previous->now.held : 0 };
	cpu->is_told = false;
	cpu->current = next;
	if (!next)
		return;
	end_wait(host, next);
	enter(host, next, XP_RUNNING, XENPROF_HELD_NOT);
	cpu->stint.domid = next->now.domid;
	cpu->stint.vcpu = next->now.vcpu;
	cpu->stint.runnable_ns = next->now.runnable_ns;
	cpu->stint.offline_ns = next->now.offline_ns;
	cpu->stint.running_ns = next->now.running_ns;
}

static void step(struct host *host)
{
	struct vcpu *vcpu = &host->vcpus[g_rand_int_range(host->random, 0, NR_VCPUS)];
	struct cpu *cpu = &host->cpus[vcpu->now.cpu];
	const bool starves = vcpu->now.domid == STARVED && vcpu->now.vcpu;

	pass(host, 1000ULL * g_rand_int_range(host->random, 1, 200));
	if (vcpu->now.state == XP_RUNNING) {
		switch_to(host, cpu, NULL);
	} else if (vcpu->now.state != XP_RUNNABLE) {
		enter(host, vcpu, XP_RUNNABLE, XENPROF_HELD_NOT);
		vcpu->now.cpu = g_rand_int_range(host->random, 0, NR_CPUS);
	} else if (!starves || !g_rand_int_range(host->random, 0, 1200)) {
		switch_to(host, cpu, vcpu);
	}
}

static void drain(struct host *host)
{
	for (uint32_t i = 0; i < NR_CPUS; i++) {
		struct cpu *cpu = &host->cpus[i];

		xp_tracker_queue(host->tracker, i, cpu->ring.items, cpu->ring.count);
		cpu->ring.count = 0;
		cpu->is_full = false;
	}
	xp_tracker_advance(host->tracker);
}

static xp_runstates read_states(const struct host *host)
{
	xp_runstates states = { 0 };

	for (size_t i = 0; i < NR_VCPUS; i++)
		XP_PUSH(&states, host->vcpus[i].now);
	return states;
}

static void end_span(struct host *host, bool is_last)
{
	const xp_runstates states = read_states(host);
	struct xp_schedule schedule;

	drain(host);
	if (xp_tracker_end_span(host->tracker, &states, host->time_ns, is_last, &schedule)) {
		if (host->merges) {
			schedule = xp_merge_schedule(&schedule, host->most_rows, &host->merging);
			assert_true(schedule.nr_waits <=
			            XP_MAX(host->most_rows, 2 * NR_DOMAINS * (NR_DOMAINS + 3)));
		}
		xp_writer_schedule(host->writer, &schedule);
		xp_test_succeeds(xp_writer_flush(host->writer));
	}
	free(states.items);
}

static void begin(struct host *host, const char *path)
{
	const struct xp_tracker_hooks hooks = { .domain_id = domain_id, .is_capped = is_capped };

	host->time_ns = START_NS;
	xp_test_succeeds(xp_writer_create(path, 0, &host->writer));
	xp_writer_session(host->writer, &(struct xp_session_info){ .nr_events = 1 });
	for (uint32_t i = 0; i < NR_VCPUS; i++) {
		host->vcpus[i].now =
			(struct xp_runstate){ .domid = i / 2,
			                      .vcpu = i % 2,
			                      .runnable_ns = 1000ULL * g_rand_int(host->random),
			                      .state = XP_BLOCKED,
			                      .held = XENPROF_HELD_BLOCKED };
		xp_writer_domain(host->writer, &(struct xp_domain_info){ .id = i / 2 + 1 });
	}
	for (size_t i = 0; i < NR_CPUS; i++)
		host->cpus[i].stint = (struct xenprof_stint){ .domid = IDLE_DOMID };
	const xp_runstates states = read_states(host);

	host->tracker = xp_tracker_new(&hooks, &states, host->time_ns);
	free(states.items);
}

static void take_schedule(void *context, const struct xp_recording *recording,
                          const struct xp_schedule *schedule)
{
	struct host *host = context;
	const uint64_t middle_us = (START_NS + LENGTH_NS / 3) / 1000;

	(void)recording;
	xp_waits_add(&host->whole, schedule, 0, UINT64_MAX);
	xp_waits_add(&host->halves[0], schedule, 0, middle_us);
	xp_waits_add(&host->halves[1], schedule, middle_us, UINT64_MAX);
}

static void record(struct host *host, guint32 seed)
{
	g_autofree char *path = NULL;
	XP_AUTO(xp_recording) recording = NULL;
	uint64_t tick_ns = 0;

	close(g_file_open_tmp(NULL, &path, NULL));
	host->random = g_rand_new_with_seed(seed);
	begin(host, path);
	while (host->time_ns < START_NS + LENGTH_NS) {
		step(host);
		for (size_t i = 0; host->time_ns > tick_ns && i < NR_CPUS; i++)
			tell(host, &host->cpus[i]);
		if (host->time_ns > tick_ns)
			tick_ns = host->time_ns + XENPROF_STINT_DELAY_NS;
		if (!g_rand_int_range(host->random, 0, 300))
			drain(host);
		if (!g_rand_int_range(host->random, 0, 4000))
			end_span(host, false);
	}
	drain(host);
	pass(host, 1000);
	for (struct cpu *cpu = host->cpus; cpu < host->cpus + NR_CPUS; cpu++) {
		tell(host, cpu);
		XP_PUSH(&cpu->ring, (struct xenprof_stint){ .start_ns = host->time_ns,
		                                            .domid = XENPROF_STINT_STOPPED });
	}
	for (size_t i = 0; i < NR_VCPUS; i++)
		end_wait(host, &host->vcpus[i]);
	if (host->reads_late)
		pass(host, 20 * XP_NS_PER_MS);
	end_span(host, true);
	xp_test_succeeds(xp_writer_finish(host->writer));
	xp_test_succeeds(xp_recording_read_with(
		path, &(struct xp_read_options){ .on_schedule = take_schedule, .context = host },
		&recording));
	unlink(path);
}

static void clear_host(struct host *host)
{
	for (size_t i = 0; i < NR_CPUS; i++)
		free(host->cpus[i].ring.items);
	for (size_t i = 0; i < NR_DOMAINS; i++)
		free(host->lengths[i].items);
	xp_waits_clear(&host->whole);
	xp_waits_clear(&host->halves[0]);
	xp_waits_clear(&host->halves[1]);
	free(host->merging.rows.items);
	xp_tracker_drop(&host->tracker);
	xp_writer_drop(&host->writer);
	g_rand_free(host->random);
}

#define ANY_THIEF SIZE_MAX
#define AUTO_SUM __attribute__((cleanup(xp_wait_sum_clear))) struct xp_wait_sum

static struct xp_wait_sum sum_of(const struct xp_waits *waits, uint32_t domid, size_t thief)
{
	struct xp_wait_sum sum = { 0 };

	for (size_t i = 0; i < waits->cells.count; i++) {
		const struct xp_wait_key *key = &waits->cells.items[i].key;

		assert_int_equal(key->kind == XP_THIEF_OWN, key->thief == key->domain);
		if (key->domain == domid + 1 &&
		    (thief == ANY_THIEF ||
		     thief == (key->thief ? key->thief - 1 : NR_DOMAINS + (size_t)key->kind)))
			xp_wait_sum_add(&sum, &waits->cells.items[i].sum);
	}
	return sum;
}

static void assert_near(double value, double expected, double fraction)
{
	if (!(fabs(value - expected) <= fraction * expected))
		fail_msg("%.1f is not within %g of %.1f", value, fraction, expected);
}

static int compare_lengths(const void *left, const void *right)
{
	return (*(uint64_t *)left > *(uint64_t *)right) - (*(uint64_t *)left < *(uint64_t *)right);
}

static double all_stolen_ns(const struct host *host, uint32_t domid)
{
	double ns = 0;

	for (size_t thief = 0; thief < XP_COUNT(host->stolen_ns[domid]); thief++)
		ns += host->stolen_ns[domid][thief];
	return ns;
}

static void check_domain(const struct host *host, uint32_t domid, double median_error)
{
	AUTO_SUM all = sum_of(&host->whole, domid, ANY_THIEF);
	AUTO_SUM early = sum_of(&host->halves[0], domid, ANY_THIEF);
	AUTO_SUM late = sum_of(&host->halves[1], domid, ANY_THIEF);
	uint64_t *lengths = host->lengths[domid].items;
	const size_t count = host->lengths[domid].count;

	// A capped domain's long waits for an idle CPU are taken to be for its cap.
	for (size_t thief = 0; thief < (domid == CAPPED ? NR_DOMAINS : XP_COUNT(*host->stolen_ns));
	     thief++) {
		AUTO_SUM sum = sum_of(&host->whole, domid, thief);

		assert_near(sum.ns, host->stolen_ns[domid][thief], 0);
	}
	qsort(lengths, count, sizeof(*lengths), compare_lengths);
	assert_near(all.ns, all_stolen_ns(host, domid), 0);
	assert_in_range(count, 500, 10000);
	assert_int_equal(all.count, count);
	assert_int_equal(all.longest_us, lengths[count - 1]);
	const size_t middle = (count - 1) / 2;

	assert_near(xp_wait_quantile_us(&all, 0.5), (double)lengths[middle], median_error);
	assert_near(early.ns + late.ns, all.ns, 1e-9);
	assert_near((double)(early.count + late.count), (double)count, host->merges ? 0.02 : 0);
	assert_near(early.ns, all.ns / 3, 0.2);
}

static void every_wait_and_thief_comes_back_exactly(void **state)
{
	(void)state;
	for (guint32 seed = 1; seed <= 5; seed++) {
		__attribute__((cleanup(clear_host))) struct host host = { 0 };

		record(&host, seed);
		for (uint32_t domid = 0; domid < NR_DOMAINS; domid++)
			check_domain(&host, domid, 0.02);
		AUTO_SUM cap = sum_of(&host.whole, CAPPED, NR_DOMAINS + XP_THIEF_CAP);
		AUTO_SUM starved = sum_of(&host.whole, STARVED, ANY_THIEF);

		assert_true(cap.ns >= host.stolen_ns[CAPPED][NR_DOMAINS + XP_THIEF_CAP]);
		assert_true(starved.longest_us > 1000000);
	}
}

static void merging_keeps_times_counts_and_the_longest(void **state)
{
	static const struct {
		size_t most_rows;
		double median_error;
	} cases[] = { { 100000, 0.05 }, { 600, 0.15 }, { 0, 0.6 } };

	(void)state;
	for (size_t i = 0; i < XP_COUNT(cases); i++) {
		__attribute__((cleanup(clear_host))) struct host host = {
			.merges = true, .most_rows = cases[i].most_rows
		};

		record(&host, 6 + i);
		for (uint32_t domid = 0; domid < NR_DOMAINS; domid++)
			check_domain(&host, domid, cases[i].median_error);
	}
}

static void loss_hides_thieves_but_no_time(void **state)
{
	(void)state;
	for (guint32 seed = 1; seed <= 3; seed++) {
		__attribute__((cleanup(clear_host))) struct host host = { .loses = true,
			                                                  .reads_late = true };

		record(&host, seed);
		for (uint32_t domid = STARVED + 1; domid < NR_DOMAINS; domid++) {
			AUTO_SUM all = sum_of(&host.whole, domid, ANY_THIEF);
			AUTO_SUM unknown =
				sum_of(&host.whole, domid, NR_DOMAINS + XP_THIEF_UNKNOWN);

			assert_near(all.ns, all_stolen_ns(&host, domid), 0);
			assert_true(unknown.ns > 0 && all.count < host.lengths[domid].count);
			for (size_t thief = 0; thief < NR_DOMAINS; thief++) {
				AUTO_SUM sum = sum_of(&host.whole, domid, thief);

				assert_true(sum.ns <= host.stolen_ns[domid][thief]);
			}
		}
	}
}

static void a_stint_that_seems_to_start_late_keeps_its_blame(void **state)
{
	const struct xp_stint stints[] = {
		{ .start_us = 0, .length_us = 1300, .domain = 1 },
		{ .start_us = 1300, .length_us = 700, .domain = 2 },
		{ .start_us = 2000, .length_us = 10, .wait_us = 1000, .domain = 1 },
	};
	__attribute__((cleanup(xp_waits_clear))) struct xp_waits waits = { 0 };

	(void)state;
	xp_waits_add(&waits,
	             &(struct xp_schedule){
			     .span.to_us = 3000, .stints = stints, .nr_stints = XP_COUNT(stints) },
	             0, UINT64_MAX);
	AUTO_SUM sum = sum_of(&waits, 0, 1);

	assert_near(sum.ns, 1000000, 0);
}

/** How many of 200 seconds stay whole, with 50,000 stints in each. */
static int count_whole_spans(struct xp_schedule_bounds bounds)
{
	struct xp_schedule_bucket bucket = xp_schedule_bucket_for(&bounds, 0);
	struct xp_schedule schedule = { .span = { .to_us = 1000000, .has_stints = true },
		                        .nr_stints = 50000 };
	XP_AUTO_FREE struct xp_stint *stints = xp_alloc(schedule.nr_stints, sizeof(*stints));
	int whole = 0;

	schedule.stints = stints;
	for (int i = 0; i < 200; i++)
		whole += (int)xp_bound_schedule(&bucket, &schedule).span.has_stints;
	free(bucket.merging.rows.items);
	return whole;
}

static void a_long_recording_keeps_only_its_rate_of_stints(void **state)
{
	(void)state;
	assert_int_equal(count_whole_spans((struct xp_schedule_bounds){ 128, 500, 0 }), 200);
	// The burst pays for 83, and the rate for a tenth.
	assert_in_range(count_whole_spans((struct xp_schedule_bounds){ 10, 500, 0 }), 102, 104);
	assert_in_range(count_whole_spans((struct xp_schedule_bounds){ 10, 500, 8 << 20 }), 20, 22);
	assert_int_equal(count_whole_spans((struct xp_schedule_bounds){ 128, 0, 0 }), 0);
}

static uint64_t any_number(GRand *random)
{
	const uint64_t bits = (uint64_t)g_rand_int(random) << 32 | g_rand_int(random);

	return bits >> (g_rand_int_range(random, 0, 20) ? 62 : g_rand_int_range(random, 0, 64));
}

static void any_rows_are_refused_or_stay_within_their_span(void **state)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	const uint32_t ids[] = { 7, 8, 9, 0 };
	struct xp_span_rows rows = { 0 };
	int accepted = 0;

	(void)state;
	for (int i = 0; i < 20000; i++) {
		const struct xp_schedule_span span = { .from_us = any_number(random),
			                               .to_us = 20 + any_number(random) };
		__attribute__((cleanup(xp_waits_clear))) struct xp_waits waits = { .keeps_rows =
			                                                                   true };
		struct xp_schedule schedule;

		for (int row = 0; row < 3; row++) {
			struct xp_stint stint = { .start_us = any_number(random) };

			stint.length_us = any_number(random);
			stint.wait_us = any_number(random);
			stint.domain = any_number(random);
			stint.cpu = any_number(random) / 3;
			assert_true(xp_span_rows_add_stints(&rows, &stint, 1));
		}
		if (!xp_span_rows_take(&rows, &span, (struct xp_domain_ids){ ids, XP_COUNT(ids) },
		                       &schedule))
			continue;
		accepted++;
		xp_waits_add(&waits, &schedule, 0, UINT64_MAX);
		for (size_t row = 0; row < waits.rows.count; row++) {
			assert_in_range(waits.rows.items[row].domain, 7, 9);
			assert_in_range(waits.rows.items[row].from_us, span.from_us, span.to_us);
			assert_in_range(xp_wait_end_us(&waits.rows.items[row]), span.from_us,
			                span.to_us);
		}
	}
	assert_in_range(accepted, 500, 19000);
	free(rows.stints.items);
}

static void buckets_are_within_two_percent(void **state)
{
	(void)state;
	for (uint64_t us = 0; us < UINT64_MAX / 2; us += us / 50 + 1)
		assert_near(xp_bucket_length(xp_length_bucket(us)), (double)us,
		            us < 64 ? 0 : 0.016);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_wait_and_thief_comes_back_exactly),
		cmocka_unit_test(merging_keeps_times_counts_and_the_longest),
		cmocka_unit_test(loss_hides_thieves_but_no_time),
		cmocka_unit_test(a_stint_that_seems_to_start_late_keeps_its_blame),
		cmocka_unit_test(a_long_recording_keeps_only_its_rate_of_stints),
		cmocka_unit_test(any_rows_are_refused_or_stay_within_their_span),
		cmocka_unit_test(buckets_are_within_two_percent),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
