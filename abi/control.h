/* SPDX-License-Identifier: MIT */
/*
 * How the control domain drives the sampler, and the rings that it reads.
 *
 * An operation is a hypfs_op hypercall that writes a struct xenprof_op to XENPROF_NODE. hypfs
 * serves a built-in sampler and a live patch alike, and needs no hypercall number. A session is
 * OPEN, ADD_CPU for each CPU, START, STOP and CLOSE.
 */
#ifndef XENPROF_ABI_CONTROL_H
#define XENPROF_ABI_CONTROL_H

#include "counters.h"
#include "sample.h"
#include "stat.h"
#include "stint.h"

#define XENPROF_NODE "xenprof"
#define XENPROF_CONTROL_VERSION 4 /* any other gets EACCES, as with domctl */

/* A live patch that does not fit Xen prints this and a name, and fails to apply with ENOEXEC. */
#define XENPROF_LAYOUT_MESSAGE "xenprof: this Xen differs from the payload's source in "

/* The section of a live patch that holds its XENPROF_CONTROL_VERSION, in 32 bits. */
#define XENPROF_VERSION_SECTION ".xenprof.version"

/* Needs no session. */
#define XENPROF_OP_INFO 0
struct xenprof_info {
	uint64_t time_ns;
	uint32_t nr_cpus; /* the highest CPU number, plus one */
	uint32_t cpu_khz;
	uint32_t owner_pid;     /* of the open session, or 0 */
	uint32_t is_closing;    /* the last session's memory has yet to be freed */
	struct xenprof_pmu pmu; /* not probed while a session is open */
	uint32_t stat_pid;      /* of the process that is counting, or 0 */
	uint32_t reserved;
};

/*
 * EBUSY while another session is open, EAGAIN while the last one is being cleared away. The caller
 * binds to the port. Xen signals it when a ring needs draining, and ends the session when it
 * closes.
 */
#define XENPROF_OP_OPEN 1
struct xenprof_open {
	uint32_t pid;  /* in; shown to whoever is refused */
	uint32_t port; /* out */
};

/*
 * Allocate a CPU's rings and list their frames, to be mapped from DOMID_XEN: a header page, the
 * sample pages, the capture pages, then the stint pages. One call allocates only a few, so repeat
 * it while it gives EAGAIN. ENODEV for a CPU that is not online; one that comes online later can be
 * added then.
 */
#define XENPROF_OP_ADD_CPU 2
struct xenprof_add_cpu {
	uint32_t cpu;
	uint32_t sample_pages;  /* a power of two */
	uint32_t capture_pages; /* likewise */
	uint32_t stint_pages;   /* likewise, or 0 to leave the schedule out */
	uint64_t frames;        /* address of an array of uint64_t */
};
#define XENPROF_MAX_RING_PAGES 2048

#define XENPROF_OP_START 3
struct xenprof_start_op {
	uint32_t source;
	uint32_t nr_events; /* 1 for the timer */
	uint32_t xen_stacks;
	uint32_t user_stack_bytes;
	struct xenprof_counter events[4];
	uint32_t wait_interval_us; /* between a CPU's samples of waits, on average; 0 for none */
	uint32_t reserved;
};
#define XENPROF_SOURCE_COUNTERS 1
#define XENPROF_SOURCE_TIMER 2
#define XENPROF_MAX_TIMER_RATE 10000 /* Xen's timers are 50 microseconds coarse */

#define XENPROF_OP_STOP 4 /* on return the rings are final */
#define XENPROF_OP_CLOSE 5

/* What to copy from a domain after each of its samples. */
#define XENPROF_OP_SET_DOMAIN 6
struct xenprof_set_domain {
	uint32_t domid;
	uint32_t copy; /* XENPROF_COPY_* */
	uint64_t context_gfns[XENPROF_MAX_CONTEXT_PAGES];
	uint32_t nr_context_pages;
	uint32_t reserved;
	uint64_t fields; /* with XENPROF_COPY_WORDS, the address of a struct xenprof_fields */
};
#define XENPROF_COPY_CONTEXT 1
#define XENPROF_COPY_KERNEL_STACK 2
#define XENPROF_COPY_USER_STACK 4
#define XENPROF_COPY_WORDS 8

/* List vCPUs' run times in order, the idle domain's last. Needs no session. */
#define XENPROF_OP_RUNSTATES 7
struct xenprof_runstates {
	uint32_t first;   /* in: start at this domid << 16 | vcpu */
	uint32_t count;   /* in: room, at most XENPROF_MAX_RUNSTATES; out: filled */
	uint64_t entries; /* address of an array of struct xenprof_runstate */
	uint64_t time_ns; /* out */
};
#define XENPROF_MAX_RUNSTATES 1024

struct xenprof_runstate {
	uint16_t domid, vcpu;
	uint16_t cpu;  /* where it runs, is queued, or last ran */
	uint8_t state; /* Xen's RUNSTATE_* */
	uint8_t held;  /* XENPROF_HELD_* */
	uint64_t since_ns;
	uint64_t running_ns, runnable_ns, blocked_ns, offline_ns;
};

/*
 * Copy frames of a guest. Unlike a foreign mapping, this populates nothing: a frame with no
 * RAM behind it reads as zeros. Needs no session.
 */
#define XENPROF_OP_READ_FRAMES 8
struct xenprof_read_frames {
	uint32_t domid;
	uint32_t count;  /* at most XENPROF_MAX_READ_FRAMES */
	uint64_t frames; /* address of an array of count gfns, each a uint64_t */
	uint64_t bytes;  /* address of an array of count pages */
};
#define XENPROF_MAX_READ_FRAMES 64

/* Copy Xen's code or the sampler's, as it runs. EINVAL for any other address. Needs no session. */
#define XENPROF_OP_READ_TEXT 9
struct xenprof_read_text {
	uint64_t address;
	uint64_t bytes; /* address of the copy */
	uint32_t size;  /* at most XENPROF_MAX_READ_TEXT */
	uint32_t reserved;
};
#define XENPROF_MAX_READ_TEXT 65536

/* Where a live patch's own functions are. ENOENT if it is built in. Needs no session. */
#define XENPROF_OP_FUNCTIONS 10
struct xenprof_functions {
	uint64_t first; /* the address of the first in the list */
	/* A line for each, with its offset in the patch and its size in hexadecimal. */
	char list[16376];
};

/* Exact counts; stat.h has the actions. Its OPEN gives a number of its own for `session`. */
#define XENPROF_OP_STAT 15

struct xenprof_op {
	uint32_t version;
	uint32_t cmd;
	uint64_t session; /* out from OPEN; in for the rest, which get ESRCH with another */
	uint64_t result;  /* address for a copy of this op with its outputs, or 0 */
	union {
		struct xenprof_info info;
		struct xenprof_open open;
		struct xenprof_add_cpu add_cpu;
		struct xenprof_start_op start;
		struct xenprof_set_domain set_domain;
		struct xenprof_runstates runstates;
		struct xenprof_read_frames read_frames;
		struct xenprof_read_text read_text;
		uint64_t functions; /* address for a struct xenprof_functions */
		struct xenprof_stat stat;
		uint8_t pad[232];
	} u;
};

/*
 * Indices count bytes and run freely. A record may wrap, so a reader does best to map a ring twice
 * in a row. Xen reads the consumer indices from here and nothing else.
 */
struct xenprof_ring_header {
	uint32_t sample_prod, capture_prod;
	uint32_t captures_done; /* captures up to this id are in the ring, or will never be */
	uint32_t cpus_onlined;  /* CPU 0's: how often a CPU without rings has come online */
	uint64_t taken, lost;
	uint64_t lost_weight; /* of the first event */
	union {
		struct xenprof_counter_status counters;
		uint8_t pad[88];
	};

	uint32_t sample_cons, capture_cons;

	uint32_t stint_prod, stint_cons;
	uint64_t stints_lost;
};

_Static_assert(sizeof(struct xenprof_op) == 256, "xenprof_op is ABI");
_Static_assert(sizeof(struct xenprof_ring_header) == 152, "xenprof_ring_header is ABI");

#endif
