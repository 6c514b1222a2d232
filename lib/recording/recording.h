// SPDX-License-Identifier: GPL-3.0-or-later
// What a recording holds. docs/internals/format.md gives the bytes. Ids count from 1, and 0 is
// none.
#pragma once

#include "lib/arch/arch.h"
#include "lib/recording/fingerprint.h"
#include "lib/recording/traits.h"
#include "lib/util/base.h"

#include "abi/agent.h"
#include "abi/off_cpu.h"

#define XP_MAX_STACK_DEPTH 2048
#define XP_MAX_CPUS 16384

/** How much memory a reader spends on definitions, which a writer keeps within. */
extern const uint64_t xp_max_defined_bytes;

struct xp_event {
	const char *name;
	uint64_t period;    // events, or nanoseconds, to one unit of weight
	uint64_t period_ns; // the nominal time of that; 0 for an event that is no clock
};

struct xp_session_info {
	const char *host;
	const char *xen_version;
	const char *cpu_model;
	const char *source;        // counters, timer, poll, or perf for an import
	const char *source_reason; // why `auto` chose it, or ""
	uint64_t start_ns;         // on the samples' clock
	uint64_t start_unix_ns;
	uint32_t nr_cpus;
	uint32_t cpu_khz;
	bool stacks;
	uint32_t nr_events;
	struct xp_event events[XENPROF_MAX_EVENTS];
	enum xp_architecture architecture; // of the sampled machine
	uint32_t traits;                   // enum xp_source_trait
};

enum xp_domain_mode {
	XP_DOMAIN_HOST, // Xen itself: owns the idle vCPUs, one to a physical CPU
	XP_DOMAIN_ACTIVE,
	XP_DOMAIN_PASSIVE,
	XP_DOMAIN_UNLISTED,
	XP_DOMAIN_PRIVATE, // as unlisted, but by the user's order, and for the rest of the session
};

const char *xp_mode_name(enum xp_domain_mode mode);

/** Whether a domain's own code is only counted. Its memory must then never be read or mapped. */
static inline bool xp_mode_is_counted_only(enum xp_domain_mode mode)
{
	return mode == XP_DOMAIN_UNLISTED || mode == XP_DOMAIN_PRIVATE;
}

/** What came of looking into a guest's memory for its names. */
enum xp_look {
	XP_LOOK_NONE,    // none was over by the end, or the recording is too old to say
	XP_LOOK_FAILED,  // no system was understood. The domain's note says why
	XP_LOOK_LINUX,   // the note says what is still unnamed, if anything
	XP_LOOK_WINDOWS, // likewise
	XP_NR_LOOKS
};

/** How the note of a passive domain begins, if the session had no image for it. */
#define XP_NOTE_NO_IMAGE "no image"

/** One instance of a domain: a reboot or a restore makes another. A later record replaces it. */
struct xp_domain_info {
	uint32_t id;
	uint32_t owner; // the domain that a stub domain serves
	uint16_t domid;
	uint8_t uuid[16];
	enum xp_domain_mode mode;
	const char *name;
	const char *type;          // pv, pvh or hvm
	const char *note;          // for the report's header: what limits its names, or ""
	uint64_t start_ns, end_ns; // end_ns is 0 until it ends
	struct xp_fingerprint kernel;
	enum xp_look look;
	bool has_unused_agent; // it offered one, and was not listed as active
};

struct xp_frame {
	uint64_t address; // link-time in an image with a build-id or a symbol, else as sampled
	uint32_t image, build_id, symbol; // strings
	uint32_t offset; // from the symbol; with none, from its function if that is known
	uint32_t layer;  // XENPROF_LAYER_*
	uint32_t reserved;
};

/** A stack is its innermost frame and the stack of that frame's callers. */
struct xp_stack {
	uint32_t callers, frame;
};

#define XP_UNKNOWN_ID UINT32_MAX

struct xp_thread {
	uint32_t pid, tid;                  // or XP_UNKNOWN_ID, in an import
	uint32_t process_name, thread_name; // strings
	uint32_t cgroup;                    // a string: its path, "/" for the root; 0 if unknown
	uint32_t reserved;
};

/** All that a sample says but its time and CPU. Samples share sites, so reports count sites. */
struct xp_site {
	uint64_t address_space;
	uint32_t domain; // whose vCPU was running, whatever the cause
	uint32_t serves; // the domain that this work was for, if that is another
	uint32_t thread;
	uint32_t stack; // user frames, kernel frames, Xen's; 0 in an unlisted domain's own code
	struct xenprof_cause cause;
	uint16_t vcpu;
	uint16_t weight;
	uint8_t layer; // XENPROF_LAYER_*; reports tell idle apart
	uint8_t event;
	uint8_t guest_end, xen_end; // XENPROF_END_*, for the two parts of the stack
	uint16_t target : 15;       // the domid that a hypercall of dom0's worked on, or 0
	uint16_t is_estimate : 1;   // @serves is
};

struct xp_sample {
	uint64_t time_us;
	uint32_t cpu, site;
};

/** Time off the CPU. Its site's cause says of which kind, and no xp_sample has that site. */
struct xp_off_cpu_sample {
	uint64_t time_us;
	uint64_t ns;      // of a vCPU or of threads. For XENPROF_CAUSE_SURVEY, of I/O wait
	uint64_t span_us; // it is spread over so long before its time; 0 for a moment
	uint32_t cpu;     // that the vCPU got at last; 0 for what a survey found
	uint32_t site;
};

enum xp_vcpu_state {
	XP_RUNNING,
	XP_RUNNABLE,
	XP_BLOCKED,
	XP_OFFLINE, // paused, over its cap, unplugged, or waiting for its device model
	XP_UNKNOWN, // any of the states that were not measured
	XP_NR_STATES
};

#define XP_STATE_BIT(state) (1U << (state))
#define XP_ALL_STATES (XP_STATE_BIT(XP_NR_STATES) - 1)

/** A vCPU's time by Xen's accounting, since the session began. */
struct xp_vcpu_time {
	uint32_t domain, vcpu;
	union {
		struct {
			uint64_t running_ns, runnable_ns, blocked_ns, offline_ns, unknown_ns;
		};
		uint64_t ns[XP_NR_STATES];
	};
	// A bit for each state that was measured; running always is. With XP_UNKNOWN's bit, the
	// states add up to the time that the vCPU existed.
	uint64_t measured;
};

/** Counts since the session began, in samples. Those kept are the ones in the file. */
struct xp_totals {
	uint64_t time_ns;
	uint64_t taken, lost;
	uint64_t lost_weight; // of the first event
	uint64_t paused_ns;   // how long `poll` held vCPUs
};

_Static_assert(sizeof(struct xp_frame) == 32 && sizeof(struct xp_site) == 40,
               "interned keys must have no padding");
