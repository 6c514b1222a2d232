// SPDX-License-Identifier: GPL-3.0-or-later
// Where samples and times come from. A source is one file that defines a struct xp_source_type, and
// a row in table.c. Nothing here needs Xen's headers.
#pragma once

#include "lib/protocol/perf.h"
#include "lib/recording/recording.h"
#include "lib/util/error.h"

#include "abi/stint.h"

#define XP_DEFAULT_HZ 499            // prime, and so out of step with any guest's tick
#define XP_DEFAULT_SCHEDULE_RATE 500 // which makes the schedule about as large as the samples
/** In a struct xp_runstate, for the states that a source cannot see. */
#define XP_NOT_MEASURED UINT64_MAX

struct xp_host;
struct xp_source;

/** What the user asked of a source. */
struct xp_source_options {
	const char *name;    // of a source, or "auto"
	const char **events; // ends in NULL; each item may hold several, separated by commas
	int hz;
	int no_stacks;
	int stack_bytes;
	int no_waits;
	int schedule_rate; // stints that are kept, for each CPU and second; other waits are merged
	int ring_pages;    // 0 to suit the rate
	bool refuses_drawbacks; // `auto` fails rather than settle for a source that has one
	// A source that needs no Xen samples this process, or the programs that we run, or else
	// all.
	int pid;
	bool follows_command;
};

/** A vCPU's time in each state, from any fixed origin. The idle domain's vCPUs are the CPUs. */
struct xp_runstate {
	uint32_t domid, vcpu;
	uint64_t running_ns, runnable_ns, blocked_ns, offline_ns;
	// Its present state, from a source that sees the schedule. See struct xenprof_runstate.
	uint64_t since_ns;
	uint16_t cpu;
	uint8_t state, held; // enum xp_vcpu_state; XENPROF_HELD_*
};

typedef XP_ARRAY(struct xp_runstate) xp_runstates;

/** What a domain's captures are to hold: only what its namer can use. */
struct xp_capture_policy {
	uint16_t domid;
	bool kernel_stack, user_stack;
	uint32_t nr_context_pages; // in which the guest's driver says which task runs
	const uint64_t *context_gfns;
	const struct xenprof_fields *fields; // a sealed guest's, or NULL. The source copies them
};

/** Takes a sample, which Xen's stack follows. @capture may be NULL. Neither outlasts the call. */
typedef void xp_sample_fn(void *context, uint32_t cpu, const struct xenprof_sample *sample,
                          const struct xenprof_capture *capture);

/** Takes a CPU's next stints, which do not outlast the call. */
typedef void xp_stints_fn(void *context, uint32_t cpu, const struct xenprof_stint *stints,
                          size_t count);

/** Takes the @size bytes of perf's @records of forks, execs, mappings and exits. */
typedef void xp_records_fn(void *context, struct xenprof_records head, const void *records,
                           size_t size);

struct xp_source_ops {
	struct xp_error *(*start)(struct xp_source *source);
	/** After this, one more drain() gets all that is left. */
	struct xp_error *(*stop)(struct xp_source *source);
	struct xp_error *(*drain)(struct xp_source *source, xp_sample_fn *take, void *context);
	/** This and the next are for a source that sees the schedule. *@lost is a total. */
	struct xp_error *(*drain_stints)(struct xp_source *source, xp_stints_fn *take,
	                                 void *context, uint64_t *lost);
	/** Whether a cap limits the domain, or else @was_capped if it is gone. */
	bool (*is_capped)(struct xp_source *source, uint16_t domid, bool was_capped);
	/** The samples' clock. */
	uint64_t (*now)(struct xp_source *source);
	/** Append every vCPU's times, and fill in @totals, which count undrained samples too. */
	struct xp_error *(*account)(struct xp_source *source, xp_runstates *out,
	                            struct xp_totals *totals);
	/** NULL if the source makes no captures. A domain has none until this asks for them. */
	struct xp_error *(*set_policy)(struct xp_source *source,
	                               const struct xp_capture_policy *policy);
	/** A bit for each event that has been seen to count. NULL for a clock, which always does.
	 */
	uint32_t (*advanced)(struct xp_source *source);
	/** Release all but the source's own allocation. */
	void (*release)(struct xp_source *source);
};

/** The first member of each source's own struct. */
struct xp_source {
	const struct xp_source_ops *ops;
	const char *name; // for people. Code asks what it sees
	char *reason;     // why `auto` passed over a better source, or NULL
	char *note;       // what it cannot see here, and the remedy; or NULL
	uint32_t traits;  // enum xp_source_trait, for the recording
	struct {
		bool stacks;        // callers, in this session
		bool current_task;  // from the context pages of a guest's driver
		bool new_processes; // it marks their captures, and then soon asks for a drain
		bool schedule;      // in this session
	} sees;
	uint32_t nr_events;
	struct xp_event events[XENPROF_MAX_EVENTS];
	bool periods_changed; // by account(); whoever records the events clears it
	// Call drain() when this is readable, or at this time on the monotonic clock.
	int fd;
	uint64_t due_ns;
	// For a source that needs no Xen.
	const char *agent_option;    // tells xenprof-agent what its samples are
	xp_records_fn *take_records; // its user sets these two before the start
	void *records_context;
	bool has_ended; // what it samples has gone
};

struct xp_source_type {
	const char *name;
	bool counts_events;   // those of -e. Any other source samples by the clock
	bool is_local;        // it samples this kernel from within, with no @host
	const char *drawback; // said when `auto` has to settle for it, or NULL
	/** XP_ERR_NOT_FOUND lets `auto` try the next source. */
	struct xp_error *(*open)(const struct xp_host *host,
	                         const struct xp_source_options *options, struct xp_source **out);
};

/** A source's own struct, of @size zeroed bytes, that is not yet due for draining. */
void *xp_source_new(size_t size, const struct xp_source_ops *ops, const char *name);
void xp_source_drop(struct xp_source **source);
/** Give @source its one event, a clock of @hz. */
XP_RESULT xp_source_set_clock(struct xp_source *source, int hz, int max_hz);
/** Fails if an event has not counted. Call a second after the start. */
XP_RESULT xp_source_check_advanced(struct xp_source *source);
