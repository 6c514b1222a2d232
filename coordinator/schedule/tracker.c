// SPDX-License-Identifier: GPL-3.0-or-later
// Turning the sampler's stints into a schedule. A vCPU's wait is the growth of its runnable time
// from one stint to the next, so waits add up to Xen's own account even when stints are lost.
#include "coordinator/schedule/tracker.h"

#include <string.h>

#include "coordinator/domains/domain.h"
#include "coordinator/schedule/queues.h"
#include "lib/waits/blame.h"

#define IDLE_DOMID (XP_NR_DOMIDS - 1)
// By then every CPU has reported a stint, though its timer be late.
#define SETTLED_NS (2ULL * XENPROF_STINT_DELAY_NS)
// No CPU takes this long to wake. credit2 leaves a vCPU runnable if it finds it over its cap.
#define IDLE_FOR_CAP_US 500
// Less is not worth a thief called [unknown] in nearly every report.
#define LEAST_LAST_WAIT_US 200

struct vcpu {
	uint64_t runnable_ns, offline_ns;        // Xen's sums, as far as they have been reported
	uint64_t start_ns;                       // of its last stint
	uint64_t reported_us, reported_until_us; // of the wait that is still open
	uint16_t running_ns;                     // as its next stint should have it
	uint8_t held;                            // XENPROF_HELD_*, when it left its CPU
};

struct guest {
	XP_ARRAY(struct vcpu *) vcpus;
	uint32_t id;
	uint64_t named_in, asked_in, listed_in; // the numbers of spans
	bool is_capped;
};

struct cpu {
	xp_stint_array stints; // some of earlier spans, and then this one's
	size_t first_in_span;
	uint64_t known_from_us;
	uint64_t switched_us;
	// The last stint, which is still going on unless the CPU is idle.
	bool is_busy, is_losing;
	struct vcpu *vcpu; // or NULL if it is unknown
};

struct xp_tracker {
	struct xp_tracker_hooks hooks;
	struct xp_stint_queues queues;
	XP_ARRAY(struct cpu) cpus;
	uint64_t start_us, span_from_us, span, switches;
	// Ends of spans, at least SETTLED_NS apart. Before the first, all waiting has been
	// reported.
	uint64_t reported_us, next_reported_us;
	uint32_t nr_losing;
	uint64_t lost_until_ns;
	xp_stint_array stints;
	xp_wait_array waits, ended_waits;
	XP_ARRAY(uint16_t) domids;
	struct guest *guests[XP_NR_DOMIDS];
};

static __attribute__((noinline)) void add_vcpu(struct xp_tracker *self, uint16_t domid,
                                               uint16_t vcpu)
{
	if (!self->guests[domid]) {
		self->guests[domid] = xp_alloc(1, sizeof(struct guest));
		self->guests[domid]->listed_in = self->span;
		XP_PUSH(&self->domids, domid);
	}
	while (self->guests[domid]->vcpus.count <= vcpu) {
		struct vcpu *added = xp_alloc(1, sizeof(*added));

		added->held = XENPROF_HELD_OTHER;
		XP_PUSH(&self->guests[domid]->vcpus, added);
	}
}

/** The guest, which then has @vcpu. */
static inline struct guest *guest_with(struct xp_tracker *self, uint16_t domid, uint16_t vcpu)
{
	if (!self->guests[domid] || self->guests[domid]->vcpus.count <= vcpu)
		add_vcpu(self, domid, vcpu);
	return self->guests[domid];
}

static inline uint32_t id_of(const struct xp_tracker *self, struct guest *guest, uint16_t domid)
{
	if (guest->named_in != self->span) {
		guest->named_in = self->span;
		guest->id = self->hooks.domain_id(self->hooks.context, domid);
	}
	return guest->id;
}

static bool is_capped(const struct xp_tracker *self, uint16_t domid)
{
	struct guest *guest = self->guests[domid];

	if (guest->asked_in != self->span) {
		guest->asked_in = self->span;
		guest->is_capped =
			self->hooks.is_capped(self->hooks.context, domid, guest->is_capped);
	}
	return guest->is_capped;
}

static struct cpu *cpu_at(struct xp_tracker *self, uint32_t number)
{
	while (self->cpus.count <= number)
		XP_PUSH(&self->cpus, (struct cpu){ .known_from_us = UINT64_MAX,
		                                   .switched_us = self->span_from_us });
	return &self->cpus.items[number];
}

static void keep_wait(void *tracker, const struct xp_wait *wait)
{
	XP_PUSH(&((struct xp_tracker *)tracker)->waits, *wait);
}

/** The CPU's stints must have ended where the wait does. */
static void blame(struct xp_tracker *self, const struct xp_unblamed_wait *wait)
{
	const struct cpu *cpu = cpu_at(self, wait->cpu);
	const struct xp_cpu_stints stints = {
		.first = cpu->stints.items,
		.end = cpu->stints.count ? cpu->stints.items + cpu->stints.count : NULL,
		.known_from_us = cpu->known_from_us,
	};

	xp_blame(wait, &stints, keep_wait, self);
}

static enum xp_thief_kind idle_thief(const struct xp_tracker *self, uint16_t domid,
                                     uint64_t wait_us)
{
	return wait_us >= IDLE_FOR_CAP_US && self->guests[domid]->is_capped &&
	                       is_capped(self, domid)
	               ? XP_THIEF_CAP
	               : XP_THIEF_XEN;
}

static inline uint64_t growth(uint64_t now, uint64_t before)
{
	return now > before ? now - before : 0;
}

/** For how long before @until_us a cap held @vcpu, whose offline time is now @offline_ns. */
static uint64_t capped_part(const struct xp_tracker *self, uint16_t domid, const struct vcpu *vcpu,
                            uint64_t offline_ns, uint64_t until_us)
{
	const uint64_t offline_us = growth(offline_ns / 1000, vcpu->offline_ns / 1000);

	if (!offline_us || vcpu->held > XENPROF_HELD_BLOCKED || !is_capped(self, domid))
		return 0;
	return XP_MIN(offline_us, growth(until_us, self->start_us));
}

/** Whether a reader can share out the wait by itself, from the stints before it in the span. */
static inline bool is_in_reach(const struct xp_tracker *self, const struct cpu *cpu,
                               uint64_t from_us)
{
	const size_t count = cpu->stints.count;

	return from_us >= self->span_from_us &&
	       (count - cpu->first_in_span <= XP_MAX_STINTS_IN_WAIT ||
	        cpu->stints.items[count - XP_MAX_STINTS_IN_WAIT].start_us <= from_us);
}

/** Report a wait in rows of its own, if a stint cannot. Returns what is left for the stint. */
static __attribute__((noinline)) uint32_t end_unusual_wait(struct xp_tracker *self,
                                                           const struct xenprof_stint *record,
                                                           const struct xp_stint *stint,
                                                           uint64_t wait_us)
{
	struct vcpu *vcpu = self->guests[record->domid]->vcpus.items[record->vcpu];
	const bool missed_stints = (self->nr_losing || vcpu->start_ns <= self->lost_until_ns) &&
	                           self->lost_until_ns && record->running_ns != vcpu->running_ns;
	struct xp_unblamed_wait wait = {
		.from_us = stint->start_us - XP_MIN(wait_us, stint->start_us - self->start_us),
		.to_us = stint->start_us,
		.domain = stint->domain,
		.vcpu = stint->vcpu,
		.cpu = stint->cpu,
	};

	if (!missed_stints)
		wait.capped_us =
			capped_part(self, record->domid, vcpu, record->offline_ns, wait.from_us);
	wait.idle_is = idle_thief(self, record->domid, wait_us);
	wait.length_us = vcpu->reported_us + wait.capped_us + (wait.to_us - wait.from_us);

	if (missed_stints && wait_us) {
		const uint64_t since_us = XP_MAX(vcpu->start_ns / 1000, self->start_us);

		XP_PUSH(&self->waits, (struct xp_wait){ .from_us = XP_MIN(since_us, wait.from_us),
		                                        .to_us = wait.to_us,
		                                        .stolen_us = wait_us,
		                                        .domain = wait.domain,
		                                        .kind = XP_THIEF_UNKNOWN,
		                                        .vcpu = wait.vcpu,
		                                        .cpu = XP_SEVERAL });
	} else if (wait.length_us == wait_us && wait_us <= UINT32_MAX &&
	           wait.idle_is == XP_THIEF_XEN &&
	           is_in_reach(self, &self->cpus.items[stint->cpu], wait.from_us)) {
		return wait_us;
	} else {
		blame(self, &wait);
	}
	vcpu->reported_us = 0;
	return 0;
}

static inline void begin_stint(struct xp_tracker *self, struct cpu *cpu,
                               const struct xenprof_stint *record, struct xp_stint *stint)
{
	struct guest *guest = guest_with(self, record->domid, record->vcpu);
	struct vcpu *vcpu = cpu->vcpu = guest->vcpus.items[record->vcpu];
	const uint64_t start_ns = record->start_ns,
		       wait_ns = record->runnable_ns - vcpu->runnable_ns;

	stint->domain = id_of(self, guest, record->domid);
	stint->vcpu = record->vcpu;
	// A drain that was held up can bring a vCPU's stints out of order.
	if (start_ns < vcpu->start_ns)
		return;
	// Rounded by its ends, as stints are, so that it meets them exactly.
	const uint64_t wait_us =
		wait_ns <= start_ns ? start_ns / 1000 - (start_ns - wait_ns) / 1000 : 0;
	const uint64_t unusual = (record->offline_ns ^ vcpu->offline_ns) | vcpu->reported_us |
	                         guest->is_capped | (record->running_ns ^ vcpu->running_ns) |
	                         wait_us >> 32;

	if (!unusual && is_in_reach(self, cpu, stint->start_us - wait_us))
		stint->wait_us = wait_us;
	else
		stint->wait_us = end_unusual_wait(self, record, stint, wait_us);
	vcpu->runnable_ns = record->runnable_ns;
	vcpu->offline_ns = record->offline_ns;
	vcpu->running_ns = record->running_ns;
	vcpu->start_ns = start_ns;
}

static inline void stretch_last_stint(struct cpu *cpu, uint64_t to_us)
{
	cpu->stints.items[cpu->stints.count - 1].length_us =
		XP_MIN(to_us - cpu->switched_us, UINT32_MAX);
}

static __attribute__((noinline)) void end_unknown(struct xp_tracker *self, struct cpu *cpu,
                                                  uint64_t end_ns)
{
	if (!cpu->is_losing)
		return;
	cpu->is_losing = false;
	self->nr_losing--;
	self->lost_until_ns = end_ns;
}

static __attribute__((noinline)) void begin_unknown(struct xp_tracker *self, struct cpu *cpu,
                                                    const struct xenprof_stint *record)
{
	cpu->vcpu = NULL;
	self->switches--;
	if (record->domid != XENPROF_STINT_LOST)
		return;
	cpu->is_losing = true;
	self->nr_losing++;
	self->lost_until_ns = record->start_ns;
}

/** What came before a CPU's first stint is unknown, and must not pass for idle time. */
static void begin_cpu(struct xp_tracker *self, struct cpu *cpu, uint32_t number)
{
	cpu->known_from_us = cpu->switched_us = self->span_from_us;
	cpu->is_busy = true;
	XP_PUSH(&cpu->stints, (struct xp_stint){ .start_us = self->span_from_us, .cpu = number });
}

static inline void end_stint(struct xp_tracker *self, struct cpu *cpu,
                             const struct xenprof_stint *next, uint64_t end_us)
{
	struct vcpu *vcpu = cpu->vcpu;

	stretch_last_stint(cpu, end_us);
	if (!vcpu) {
		end_unknown(self, cpu, next->start_ns);
		return;
	}
	vcpu->running_ns += next->start_ns - vcpu->start_ns;
	vcpu->held = next->previous_held;
}

static void take_run(void *tracker, uint32_t number, const struct xenprof_stint *record,
                     const struct xenprof_stint *end)
{
	struct xp_tracker *self = tracker;
	struct cpu *cpu = &self->cpus.items[number];

	self->switches += end - record;
	XP_RESERVE(&cpu->stints, end - record);
	for (; record < end; record++) {
		const uint64_t start_us = XP_MAX(record->start_ns / 1000, cpu->switched_us);
		struct xp_stint *stint = &cpu->stints.items[cpu->stints.count];

		if (cpu->is_busy)
			end_stint(self, cpu, record, start_us);
		cpu->switched_us = start_us;
		cpu->is_busy = record->domid != IDLE_DOMID;
		if (!cpu->is_busy)
			continue;
		*stint = (struct xp_stint){ .start_us = start_us, .cpu = number };
		if (record->domid < IDLE_DOMID)
			begin_stint(self, cpu, record, stint);
		else
			begin_unknown(self, cpu, record);
		cpu->stints.count++;
	}
}

struct xp_tracker *xp_tracker_new(const struct xp_tracker_hooks *hooks, const xp_runstates *states,
                                  uint64_t time_ns)
{
	struct xp_tracker *self = xp_alloc(1, sizeof(*self));

	self->hooks = *hooks;
	self->start_us = self->span_from_us = time_ns / 1000;
	self->span = 1;
	for (size_t i = 0; i < states->count; i++) {
		const struct xp_runstate *state = &states->items[i];

		if (state->domid >= IDLE_DOMID)
			continue;
		struct vcpu *vcpu =
			guest_with(self, state->domid, state->vcpu)->vcpus.items[state->vcpu];

		*vcpu = (struct vcpu){ .runnable_ns = state->runnable_ns,
			               .offline_ns = state->offline_ns,
			               .running_ns = state->running_ns,
			               .reported_until_us = self->start_us,
			               .held = state->held };
	}
	return self;
}

static void drop_guest(struct xp_tracker *self, uint16_t domid)
{
	for (size_t i = 0; i < self->guests[domid]->vcpus.count; i++) {
		struct vcpu *vcpu = self->guests[domid]->vcpus.items[i];

		for (size_t cpu = 0; cpu < self->cpus.count; cpu++)
			if (self->cpus.items[cpu].vcpu == vcpu)
				self->cpus.items[cpu].vcpu = NULL;
		free(vcpu);
	}
	free(self->guests[domid]->vcpus.items);
	free(XP_TAKE(self->guests[domid]));
}

void xp_tracker_drop(struct xp_tracker **tracker)
{
	struct xp_tracker *self = XP_TAKE(*tracker);

	if (!self)
		return;
	for (size_t i = 0; i < self->domids.count; i++)
		drop_guest(self, self->domids.items[i]);
	for (size_t i = 0; i < self->cpus.count; i++)
		free(self->cpus.items[i].stints.items);
	xp_queues_clear(&self->queues);
	free(self->domids.items);
	free(self->cpus.items);
	free(self->stints.items);
	free(self->waits.items);
	free(self->ended_waits.items);
	free(self);
}

void xp_tracker_queue(void *tracker, uint32_t cpu, const struct xenprof_stint *stints, size_t count)
{
	struct xp_tracker *self = tracker;

	if (cpu_at(self, cpu)->known_from_us == UINT64_MAX)
		begin_cpu(self, &self->cpus.items[cpu], cpu);
	xp_queues_add(&self->queues, cpu, stints, count);
}

void xp_tracker_advance(struct xp_tracker *self)
{
	xp_queues_take(&self->queues, growth(self->queues.latest_ns, SETTLED_NS), take_run, self);
}

/** A vCPU that never gets a CPU has no stint to report its wait. */
static void report_open_wait(struct xp_tracker *self, const struct xp_runstate *state,
                             uint64_t to_us, bool is_last)
{
	struct guest *guest = guest_with(self, state->domid, state->vcpu);
	struct vcpu *vcpu = guest->vcpus.items[state->vcpu];
	const uint64_t from_us = XP_MAX(state->since_ns / 1000, vcpu->reported_until_us);
	struct xp_unblamed_wait wait = {
		.from_us = to_us, .to_us = to_us, .vcpu = state->vcpu, .cpu = state->cpu
	};

	guest->listed_in = self->span;
	if (from_us >= to_us || state->since_ns < vcpu->start_ns)
		return;
	if (state->held > XENPROF_HELD_BLOCKED) {
		vcpu->held = state->held;
		return;
	}
	if (state->state == XP_RUNNABLE) {
		wait.from_us = from_us;
		wait.capped_us = capped_part(self, state->domid, vcpu, state->offline_ns, from_us);
		vcpu->runnable_ns += (to_us - from_us) * 1000;
		vcpu->offline_ns = state->offline_ns;
	} else if (state->state == XP_OFFLINE) {
		wait.capped_us = capped_part(self, state->domid, vcpu,
		                             vcpu->offline_ns + (to_us - from_us) * 1000, to_us);
		vcpu->offline_ns += wait.capped_us * 1000;
	}
	if (wait.from_us == to_us && !wait.capped_us)
		return;
	vcpu->reported_us += wait.capped_us + (to_us - wait.from_us);
	vcpu->reported_until_us = to_us;
	wait.domain = id_of(self, guest, state->domid);
	wait.length_us = is_last ? vcpu->reported_us : 0;
	wait.idle_is = idle_thief(self, state->domid, vcpu->reported_us);
	blame(self, &wait);
}

/** The last accounting comes after the CPUs have stopped, and long after if dom0 was preempted. */
static void report_last_waits(struct xp_tracker *self, const struct xp_runstate *state,
                              uint64_t to_us, uint64_t read_us)
{
	struct guest *guest = self->guests[state->domid];
	const struct vcpu *vcpu = guest->vcpus.items[state->vcpu];
	const uint64_t unreported_us = growth(state->runnable_ns, vcpu->runnable_ns) / 1000;
	const uint64_t after_us = XP_MIN(unreported_us, growth(read_us, to_us));
	const uint64_t before_us = XP_MIN(unreported_us - after_us, to_us - self->start_us);

	if (unreported_us < LEAST_LAST_WAIT_US)
		return;
	const uint32_t domain = id_of(self, guest, state->domid);

	blame(self, &(struct xp_unblamed_wait){ .from_us = to_us - before_us,
	                                        .to_us = to_us,
	                                        .length_us = vcpu->reported_us + unreported_us,
	                                        .domain = domain,
	                                        .vcpu = state->vcpu,
	                                        .cpu = state->cpu,
	                                        .idle_is = XP_THIEF_XEN });
	XP_PUSH(&self->waits, (struct xp_wait){ .from_us = to_us,
	                                        .to_us = to_us,
	                                        .stolen_us = after_us,
	                                        .domain = domain,
	                                        .kind = XP_THIEF_UNKNOWN,
	                                        .vcpu = state->vcpu,
	                                        .cpu = state->cpu });
}

static void forget_unlisted_guests(struct xp_tracker *self)
{
	for (size_t i = self->domids.count; i--;) {
		const uint16_t domid = self->domids.items[i];

		if (self->guests[domid]->listed_in + 2 > self->span)
			continue;
		drop_guest(self, domid);
		self->domids.items[i] = self->domids.items[--self->domids.count];
	}
}

/** Move out the span's stints, but keep the latest for waits that have yet to end. */
static void end_cpus_span(struct xp_tracker *self, struct cpu *cpu, uint64_t to_us)
{
	xp_stint_array *stints = &cpu->stints;
	const size_t count = stints->count - cpu->first_in_span;
	size_t kept = stints->count;

	cpu->switched_us = to_us;
	if (!stints->count)
		return;
	if (count)
		memcpy(XP_EXTEND(&self->stints, count), stints->items + cpu->first_in_span,
		       count * sizeof(*stints->items));
	cpu->known_from_us = XP_MAX(cpu->known_from_us, self->reported_us);
	for (size_t step = kept; step;) {
		step = XP_MIN(step, kept);
		if (step && stints->items[kept - step].start_us > cpu->known_from_us)
			kept -= step;
		else
			step /= 2;
	}
	kept -= kept > 0;
	stints->count -= kept;
	memmove(stints->items, stints->items + kept, stints->count * sizeof(*stints->items));
	cpu->first_in_span = stints->count;
	if (cpu->is_busy) {
		struct xp_stint rest = stints->items[stints->count - 1];

		rest.start_us = to_us;
		rest.length_us = rest.wait_us = 0;
		XP_PUSH(stints, rest);
	}
}

bool xp_tracker_end_span(struct xp_tracker *self, const xp_runstates *states, uint64_t time_ns,
                         bool is_last, struct xp_schedule *out)
{
	const uint64_t stop_ns = xp_queues_earliest_end(&self->queues);
	uint64_t to_us = (is_last ? XP_MIN(stop_ns, time_ns) : growth(time_ns, SETTLED_NS)) / 1000;

	xp_queues_take(&self->queues, to_us * 1000, take_run, self);
	// If a drain came long after the reading, it has been worked through further.
	for (size_t i = 0; i < self->cpus.count; i++)
		to_us = XP_MAX(to_us, self->cpus.items[i].switched_us);
	if (to_us <= self->span_from_us)
		return false;
	for (size_t i = 0; i < self->cpus.count; i++)
		if (self->cpus.items[i].is_busy)
			stretch_last_stint(&self->cpus.items[i], to_us);
	for (size_t i = 0; i < states->count; i++)
		if (states->items[i].domid < IDLE_DOMID)
			report_open_wait(self, &states->items[i], to_us, is_last);
	for (size_t i = 0; is_last && i < states->count; i++)
		if (states->items[i].domid < IDLE_DOMID)
			report_last_waits(self, &states->items[i], to_us, time_ns / 1000);
	if (to_us >= self->next_reported_us + SETTLED_NS / 1000) {
		self->reported_us = self->next_reported_us;
		self->next_reported_us = to_us;
	}
	self->stints.count = 0;
	for (size_t i = 0; i < self->cpus.count; i++)
		end_cpus_span(self, &self->cpus.items[i], to_us);
	forget_unlisted_guests(self);

	const xp_wait_array waits = self->waits;

	*out = (struct xp_schedule){
		.span = { .from_us = self->span_from_us,
		          .to_us = to_us,
		          .switches = self->switches,
		          .has_stints = true },
		.stints = self->stints.items,
		.nr_stints = self->stints.count,
		.waits = waits.items,
		.nr_waits = waits.count,
	};
	self->waits = self->ended_waits;
	self->waits.count = self->switches = 0;
	self->ended_waits = waits;
	self->span_from_us = to_us;
	self->span++;
	return true;
}
